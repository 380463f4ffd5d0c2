//! Sessions, seats and ends outlive their manager.

use seshen_core::{Error, Login, Reason, SeatLimit};

use crate::check::{Checked, ensure, same};
use crate::cluster::{COUNT, End, GRACE, IDLE, LEASE, Node, SAVE_PERIOD, holds_nothing};
use crate::rig::Rig;
use crate::testing::TestPlatform;

fn start(rig: &Rig, platform: &TestPlatform) -> Checked<Node> {
    Node::start(rig, platform, 0, |settings| settings)
}

/// Drops the manager with no farewell, reopens the store, and starts another.
async fn restart(rig: &mut Rig, node: Node) -> Checked<Node> {
    let platform = node.sessions.platform().clone();
    drop(node);
    rig.reopen().await?;
    start(rig, &platform)
}

pub(super) async fn login_and_seat_survive(rig: &mut Rig) -> Checked {
    rig.promise(
        "After a restart a session has its last values, its login and its seat.",
        "What `swap` writes before it returns, for sessions and for accounts.",
    );
    let login = Login::new("ada").limit(SeatLimit::Refuse(1));
    let node = start(rig, &TestPlatform::default())?;
    let client = node.member(&login).await?;
    node.open(&client).update(COUNT, |_| 7).await?;

    let node = restart(rig, node).await?;
    let refused = matches!(node.try_login(None, &login).await?, Err(Error::SeatsTaken(_)));
    ensure!(refused, "a second login took the only seat");
    ensure!(node.is_logged_in(&client).await?, "the session was not logged in");
    node.serves(&client, Some(7)).await
}

pub(super) async fn logout_and_old_token_stay_dead(rig: &mut Rig) -> Checked {
    rig.promise(
        "A restart brings back neither a session that logged out nor a token that was replaced.",
        "Recovery: it must find each record's last write, and no earlier one.",
    );
    let node = start(rig, &TestPlatform::default())?;
    let guest = node.guest().await?;
    let member = node.try_login(Some(&guest), &"ada".into()).await??;
    let node = restart(rig, node).await?;
    node.serves(&guest, None).await?;
    node.serves(&member, Some(0)).await?;
    node.open(&member).logout().await?;

    let node = restart(rig, node).await?;
    node.serves(&member, None).await?;
    node.serves(&guest, None).await?;
    same("the length of the account's list", node.sessions.list("ada").await?.len(), 0)
}

pub(super) async fn session_that_expired_meanwhile_is_swept(rig: &mut Rig) -> Checked {
    rig.promise(
        "A session that expires while no manager runs is found by a sweep, and gives its event.",
        "Opening: it must restore the due index.",
    );
    let platform = TestPlatform::default();
    let node = start(rig, &platform)?;
    let client = node.member(&"ada".into()).await?;
    platform.clock.advance(IDLE + SAVE_PERIOD + GRACE);
    let node = restart(rig, node).await?;
    sweep_delivers(rig, &node, End::of(&client, Reason::Expired)).await?;
    node.serves(&client, None).await
}

pub(super) async fn undelivered_end_is_delivered_afterwards(rig: &mut Rig) -> Checked {
    rig.promise(
        "A destroyed event that was unheard at a crash is delivered after the restart.",
        "Recovery: a record's due time is that of its last write, even if it is earlier.",
    );
    let platform = TestPlatform::default();
    let node = start(rig, &platform)?;
    let client = node.guest().await?;
    let unheard = node.sessions.subscribe();
    node.open(&client).logout().await?;
    // Nothing runs the manager's housekeeping, so dropping the listener deletes nothing.
    drop(unheard);
    platform.clock.advance(LEASE + GRACE);
    let node = restart(rig, node).await?;
    sweep_delivers(rig, &node, End { redelivery: true, ..End::of(&client, Reason::Logout) }).await
}

async fn sweep_delivers(rig: &Rig, node: &Node, end: End) -> Checked {
    let mut listener = [node.sessions.subscribe()];
    node.sessions.sweep().await?;
    same("the listener", &End::heard(&mut listener)?[..], &[end])?;
    node.sessions.sweep().await?;
    holds_nothing(rig).await
}
