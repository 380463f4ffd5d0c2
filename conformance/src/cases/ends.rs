//! An end is final, and is heard of once.

use futures_util::future::{join, try_join};
use seshen_core::{Error, Reason};

use crate::check::{Checked, ensure, same};
use crate::cluster::{COUNT, Client, Cluster, End, GRACE, LEASE, holds_nothing};
use crate::rig::{Rig, TICK};
use crate::turns::after;

pub(super) async fn logout_is_final_even_against_a_running_request(rig: &Rig) -> Checked {
    rig.promise(
        "After a logout no node accepts the token, and no running request brings the session back.",
        "`swap` and `touch`: neither may create a record that was expected to be there.",
    );
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(0).member(&"ada".into()).await?;
    let running = cluster.node(1).open(&client);
    running.insert(COUNT, 1).await?;
    cluster.node(0).open(&client).logout().await?;
    let late = running.commit().await;
    ensure!(matches!(late, Err(Error::Ended)), "the running request's commit gave {late:?}");
    cluster.serves(&client, None).await?;
    cluster.sweep().await?;
    holds_nothing(rig).await
}

pub(super) async fn revocation_beats_a_write_or_rotation_in_flight(rig: &Rig) -> Checked {
    rig.promise(
        "Once a revocation has returned, no token works, not even one that a race handed out.",
        "`swap`: the check and the write must be one atomic step.",
    );
    let cluster = Cluster::start(rig)?;
    for round in 0..16 {
        let client = cluster.node(0).member(&"ada".into()).await?;
        let running = cluster.node(1).open(&client);
        running.insert(COUNT, 1).await?;
        if round % 2 == 1 {
            running.rotate().await?;
        }
        let revocation = cluster.node(0).sessions.revoke(client.id);
        let (revoked, committed) = join(revocation, after(round / 2, running.commit())).await;
        same("the revocation", revoked?, true)?;
        let token = match committed {
            Err(Error::Ended) => None,
            committed => committed?.token().map(|token| token.expose().into()),
        };
        cluster.serves(&client, None).await?;
        if let Some(token) = token {
            cluster.serves(&Client { token, ..client }, None).await?;
        }
        cluster.sweep().await?;
    }
    holds_nothing(rig).await
}

pub(super) async fn racing_logouts_give_one_event(rig: &Rig) -> Checked {
    rig.promise(
        "A session that two nodes end at once gives one destroyed event, with its attributes.",
        "`swap`: only one of two swaps of one version may apply.",
    );
    let cluster = Cluster::start(rig)?;
    let mut listeners = cluster.nodes.each_ref().map(|node| node.sessions.subscribe());
    for round in 0..8 {
        let client = cluster.node(round).guest().await?;
        cluster.serves(&client, Some(0)).await?;
        let [a, b] = cluster.nodes.each_ref().map(|node| node.open(&client));
        try_join(a.logout(), b.logout()).await?;
        same(
            "the listeners",
            &End::heard(&mut listeners)?[..],
            &[End::of(&client, Reason::Logout)],
        )?;
        cluster.sweep().await?;
    }
    cluster.wait(LEASE + GRACE);
    cluster.sweep().await?;
    same("the listeners, later,", &End::heard(&mut listeners)?[..], &[])?;
    holds_nothing(rig).await
}

pub(super) async fn another_node_delivers_for_one_that_stalls(rig: &Rig) -> Checked {
    rig.promise(
        "If the node that ended a session stalls, another delivers the event as a redelivery.",
        "`swap` and `due`: a tombstone is due earlier than the session that it replaces.",
    );
    let cluster = Cluster::start(rig)?;
    let [stalled, healthy] = &cluster.nodes;
    let (_never_read, mut listener) =
        (stalled.sessions.subscribe(), [healthy.sessions.subscribe()]);
    let client = stalled.guest().await?;
    stalled.open(&client).logout().await?;

    cluster.wait(LEASE - TICK);
    healthy.sessions.sweep().await?;
    same("the other node, within the lease,", &End::heard(&mut listener)?[..], &[])?;
    cluster.wait(GRACE);
    healthy.sessions.sweep().await?;
    let again = End { redelivery: true, ..End::of(&client, Reason::Logout) };
    same("the other node", &End::heard(&mut listener)?[..], &[again])?;
    healthy.sessions.sweep().await?;
    holds_nothing(rig).await
}
