//! Only the token that the server issued opens a session, and the store never holds it.

use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use seshen_core::store::{Key, Loaded, Store};

use crate::check::{Checked, Happened, ensure};
use crate::cluster::{COUNT, Client, Cluster, SAVE_PERIOD};
use crate::rig::Rig;

pub(super) async fn token_from_before_a_login_never_gains_it(rig: &Rig) -> Checked {
    rig.promise(
        "Login changes the token. The old one opens nothing, even on a node that had it cached.",
        "`load`: it may answer `Unchanged` only to the current version.",
    );
    let cluster = Cluster::start(rig)?;
    let guest = cluster.node(1).guest().await?;
    let member = cluster.node(0).try_login(Some(&guest), &"ada".into()).await??;
    cluster.serves(&guest, None).await?;
    cluster.serves(&member, Some(0)).await?;
    cluster.serves(&guest, None).await
}

pub(super) async fn wrong_secret_reads_extends_and_ends_nothing(rig: &Rig) -> Checked {
    rig.promise(
        "A token with a real id and a wrong secret is not adopted, and changes nothing.",
        "`load`: it may touch only when asked to.",
    );
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(0).guest().await?;
    let mut bytes = decode(&client)?;
    bytes.iter_mut().rev().take(1).for_each(|byte| *byte ^= 1);
    let forger = Client { token: URL_SAFE_NO_PAD.encode(bytes), id: client.id };
    let key = Key { id: client.id, ..rig.key() };
    let before = rig.store().load(&key, None).await?;

    cluster.wait(2 * SAVE_PERIOD);
    cluster.serves(&forger, None).await?;
    for node in &cluster.nodes {
        node.open(&forger).logout().await?;
        let request = node.open(&forger);
        request.update(COUNT, |_| 9).await?;
        ensure!(request.start().await? != client.id, "a write adopted the forged token's id");
    }
    ensure!(rig.store().load(&key, None).await? == before, "the session's record changed");
    cluster.serves(&client, Some(0)).await
}

pub(super) async fn stored_record_holds_no_token(rig: &Rig) -> Checked {
    rig.promise(
        "A session's record holds neither its token nor the one before, as text or as bytes.",
        "The manager, which must hash a secret before it is stored.",
    );
    let cluster = Cluster::start(rig)?;
    let guest = cluster.node(0).guest().await?;
    let member = cluster.node(0).try_login(Some(&guest), &"ada".into()).await??;
    let Loaded::Found(record) = rig.store().load(&Key { id: member.id, ..rig.key() }, None).await?
    else {
        return Err(Happened("the session is not stored under its id".into()));
    };
    for client in [guest, member] {
        // A token ends with its secret.
        for token in [client.token.as_bytes(), &decode(&client)?] {
            let secret = &token[token.len() - 8..];
            ensure!(
                !record.data.windows(8).any(|part| part == secret),
                "the record holds a secret"
            );
        }
    }
    Ok(())
}

fn decode(client: &Client) -> Checked<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(&client.token).map_err(|_| Happened("a token is not base64url".into()))
}
