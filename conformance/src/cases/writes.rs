//! No write is lost, and a value reads back as written.

use alloc::vec::Vec;

use futures_util::future::try_join_all;
use seshen_core::{Attribute, Error, Postcard};

use crate::check::{Checked, ensure, same};
use crate::cluster::{COUNT, Cluster, Node, number};
use crate::rig::Rig;

pub(super) async fn commit_is_seen_at_once_on_the_other_node(rig: &Rig) -> Checked {
    rig.promise(
        "Once a commit has returned, every node reads it, whatever it had cached.",
        "`load`: it must not answer from a replica or a cache of its own.",
    );
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(0).guest().await?;
    for count in 1..=4 {
        let request = cluster.node(count as usize).open(&client);
        request.insert(COUNT, count).await?;
        request.commit().await?;
        cluster.serves(&client, Some(count)).await?;
    }
    Ok(())
}

pub(super) async fn overlapping_writes_all_take_effect(rig: &Rig) -> Checked {
    rig.promise(
        "Overlapping requests on two nodes that set different attributes all take effect.",
        "`swap`: a conflict must change nothing, and return the record as it is now.",
    );
    let names = &["a", "b", "c", "d", "e", "f", "g", "h"][..rig.limits.concurrency.min(8)];
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(0).guest().await?;
    for round in 0..8 {
        let mut requests = Vec::new();
        for (index, name) in names.iter().enumerate() {
            requests.push(cluster.node(index).open(&client));
            requests[index].insert(number(name), round).await?;
        }
        try_join_all(requests.iter().map(|request| request.commit())).await?;
        let request = cluster.node(round as usize).open(&client);
        for name in names {
            same("an attribute that was committed", request.get(number(name)).await?, Some(round))?;
        }
    }
    Ok(())
}

pub(super) async fn every_increment_counts(rig: &Rig) -> Checked {
    rig.promise(
        "Simultaneous updates on two nodes each apply once: 1,000 increments give 1,000.",
        "`swap`: it must be atomic, and never be sent twice.",
    );
    const EACH: usize = 5;
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(0).guest().await?;
    let workers = (0..rig.limits.concurrency).map(async |worker| {
        for _ in 0..EACH {
            let request = cluster.node(worker).open(&client);
            request.update(COUNT, |count| count.unwrap_or(0) + 1).await?;
        }
        Ok::<_, Error>(())
    });
    try_join_all(workers).await?;
    cluster.serves(&client, Some((rig.limits.concurrency * EACH) as u32)).await
}

pub(super) async fn one_use_value_is_taken_once(rig: &Rig) -> Checked {
    rig.promise(
        "Of simultaneous takes on two nodes, exactly one gets the value.",
        "`swap`: the check and the write must be one atomic step.",
    );
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(0).guest().await?;
    for round in 0..8 {
        cluster.node(round).open(&client).update(COUNT, |_| 7).await?;
        let takers = (0..rig.limits.concurrency.min(16))
            .map(async |taker| cluster.node(taker).open(&client).take(COUNT).await);
        let taken: Vec<_> = try_join_all(takers).await?.into_iter().flatten().collect();
        same("the takes", &taken[..], &[7])?;
    }
    Ok(())
}

pub(super) async fn largest_value_reads_back_and_is_never_misread(rig: &Rig) -> Checked {
    rig.promise(
        "A binary value of up to 1 MiB reads back on another node. A misreading is an error.",
        "Buffer and column sizes, and the encoding of `data`.",
    );
    const BLOB: Attribute<Vec<u8>, Postcard> = Attribute::postcard("blob", 1);
    let mut blob = alloc::vec![0; (rig.limits.record_size - 200).min((1 << 20) - 64)];
    rig.rng.fill_bytes(&mut blob);
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(0).guest().await?;
    let request = cluster.node(0).open(&client);
    request.insert(BLOB, blob.clone()).await?;
    request.commit().await?;

    let request = cluster.node(1).open(&client);
    let misread = request.get(Attribute::<u32, _>::postcard("blob", 2)).await;
    ensure!(matches!(misread, Err(Error::Value { .. })), "another type read it as {misread:?}");
    ensure!(request.get(BLOB).await? == Some(blob), "the value came back changed");
    cluster.serves(&client, Some(0)).await
}

pub(super) async fn other_namespace_knows_no_session(rig: &Rig) -> Checked {
    rig.promise(
        "A manager in another namespace can neither read nor end a session.",
        "How a key is stored, and the filter in `due`.",
    );
    let (cluster, elsewhere) = (Cluster::start(rig)?, rig.other_namespace()?);
    let client = cluster.node(0).member(&"ada".into()).await?;
    let stranger = Node::start(rig, &cluster.platform, 1, |set| set.namespace(elsewhere))?;
    stranger.serves(&client, None).await?;
    same("ending an account's sessions there", stranger.sessions.revoke_all("ada").await?, 0)?;
    same("ending all sessions there", stranger.sessions.revoke_everyone().await?, 0)?;
    cluster.serves(&client, Some(0)).await
}
