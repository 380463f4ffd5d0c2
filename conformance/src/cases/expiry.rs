//! A session lasts while it is used on any node, and no longer.

use alloc::vec::Vec;
use core::pin::pin;
use core::time::Duration;

use futures_util::future::{Either, select};
use seshen_core::{Limits, Reason};

use crate::check::{Checked, same};
use crate::cluster::{Cluster, End, GRACE, IDLE, Node, SAVE_PERIOD, holds_nothing};
use crate::rig::{Rig, TICK};
use crate::testing::TestPlatform;
use crate::turns::yield_now;

pub(super) async fn idle_limit_holds_to_the_millisecond(rig: &Rig) -> Checked {
    rig.promise(
        "A session is served until its idle deadline and not at it, and reading counts as use.",
        "`load` and `touch`: the last access that they store and return.",
    );
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(0).guest().await?;
    for round in 1..=4 {
        cluster.wait(IDLE + SAVE_PERIOD - TICK);
        cluster.node(round).serves(&client, Some(0)).await?;
    }
    cluster.wait(IDLE + SAVE_PERIOD);
    cluster.serves(&client, None).await
}

pub(super) async fn absolute_limit_ends_a_busy_session(rig: &Rig) -> Checked {
    rig.promise(
        "A session ends at its own absolute limit on every node, however much it is used.",
        "`load`: a node with an older copy must be given the record.",
    );
    let cluster = Cluster::start(rig)?;
    let client = cluster.node(1).guest().await?;
    let request = cluster.node(0).open(&client);
    request.set_limits(Limits::new(IDLE, 2 * IDLE)).await?;
    request.commit().await?;
    for step in [IDLE, IDLE - TICK] {
        cluster.wait(step);
        cluster.serves(&client, Some(0)).await?;
    }
    cluster.wait(TICK);
    cluster.serves(&client, None).await
}

pub(super) async fn busy_session_is_not_expired_by_the_other_node(rig: &Rig) -> Checked {
    rig.promise(
        "A session in use on one node is not expired by another, whose copy looks idle.",
        "`load`, `touch` and `Expect::Untouched`: every node must see the same last access.",
    );
    let cluster = Cluster::start(rig)?;
    let [busy, idle] = &cluster.nodes;
    let mut listener = [idle.sessions.subscribe()];
    let client = idle.guest().await?;
    for _ in 0..8 {
        cluster.wait(IDLE / 2);
        idle.sessions.sweep().await?;
        busy.serves(&client, Some(0)).await?;
        same("the idle node's listener", &End::heard(&mut listener)?[..], &[])?;
    }
    cluster.serves(&client, Some(0)).await
}

pub(super) async fn each_expiry_gives_one_event_and_leaves_nothing(rig: &Rig) -> Checked {
    rig.promise(
        "Sessions that no node has cached expire with one event each, and leave the store empty.",
        "`due`: paging while two sweeps change the records.",
    );
    let cluster = Cluster::start(rig)?;
    let (gone, mut expected) = (cluster.fresh_node()?, Vec::new());
    // One record is the lease's.
    for _ in 1..rig.limits.records {
        expected.push(End::of(&gone.guest().await?, Reason::Expired));
    }
    drop(gone);
    let mut listeners = cluster.nodes.each_ref().map(|node| node.sessions.subscribe());
    let mut heard = Vec::new();
    cluster.wait(IDLE + SAVE_PERIOD + GRACE);
    for _ in 0..2 {
        // A sweep pauses for listeners that are behind, so they must keep up.
        let listening = async {
            loop {
                heard.extend(End::heard(&mut listeners)?);
                cluster.platform.clock.advance(short_pause(&cluster));
                yield_now().await;
            }
        };
        let (sweep, listening) = (pin!(cluster.sweep()), pin!(listening));
        let (Either::Left((outcome, _)) | Either::Right((outcome, _))) =
            select(sweep, listening).await;
        outcome?;
    }
    heard.extend(End::heard(&mut listeners)?);
    heard.sort_unstable();
    expected.sort_unstable();
    same("the count of destroyed events", heard.len(), expected.len())?;
    heard
        .iter()
        .zip(&expected)
        .try_for_each(|(heard, expected)| same("an event", heard, expected))?;
    holds_nothing(rig).await
}

/// The wait of a paused sweep, which is far shorter than the timeout of a call to the store.
fn short_pause(cluster: &Cluster<'_>) -> Duration {
    cluster.platform.clock.next_wake().filter(|wake| *wake <= 10 * TICK).unwrap_or_default()
}

pub(super) async fn lone_manager_keeps_a_session_past_its_cache(rig: &Rig) -> Checked {
    rig.promise(
        "With one manager, a session outlives its cached copy, and then expires from the store.",
        "`is_shared`, and `touch`: a manager that trusts its cache touches without loading.",
    );
    let platform = TestPlatform::default();
    let node = Node::start(rig, &platform, 0, |settings| settings)?;
    let client = node.member(&"ada".into()).await?;
    // A sweep tidies the record after its login, and only a later one evicts it.
    platform.clock.advance(IDLE / 6);
    node.sessions.sweep().await?;
    node.serves(&client, Some(0)).await?;
    for evict in [false, true, false, true] {
        platform.clock.advance(IDLE);
        if evict {
            node.sessions.sweep().await?;
            same("the count of cached sessions", node.sessions.stats().active, 0)?;
        }
        node.serves(&client, Some(0)).await?;
    }
    platform.clock.advance(IDLE + SAVE_PERIOD + GRACE);
    node.sessions.sweep().await?;
    holds_nothing(rig).await
}
