//! What is stored by the time of the response, and what a handle can do after it.

use std::time::Duration;

use futures_util::future::join_all;
use seshen_conformance::testing::{Call, Calls, Fault};
use seshen_tokio::store::Kind;
use seshen_tokio::{Error, SeatLimit, Settings};
use tokio::time::{sleep, timeout};

use crate::Serve;
use crate::rig::{Rig, status, token};

const SECOND: Duration = Duration::from_secs(1);

pub async fn the_response_waits_for_the_store(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    let held = rig.faults.inject(Calls::of(Call::Swap).on(Kind::Session), Fault::Hold);
    let mut response = Box::pin(rig.cookie(&cookie).write(2));
    assert!(timeout(SECOND, &mut response).await.is_err());
    assert_eq!(held.hits(), 1);
    drop(held);
    assert_eq!(response.await.status, 200);
    assert_eq!(rig.neighbour().cookie(&cookie).read().await.text, "Some(2)");
}

pub async fn overlapping_requests_on_two_nodes_lose_no_write(serve: Serve) {
    let first = Rig::new(serve);
    let nodes = [first.neighbour(), first];
    let cookie = nodes[0].visitor(0).await;
    let requests = (0..8).map(|i| {
        nodes[i % 2].cookie(&cookie).run(async move |session| {
            session.insert(format!("key{i}"), i).await?;
            sleep(SECOND).await;
            session.update("n", |n: Option<u32>| n.unwrap() + 1).await
        })
    });
    assert!(join_all(requests).await.iter().all(|page| page.status == 200));
    let info = nodes[0].sessions.open(Some(token(&cookie))).info().await.unwrap().unwrap();
    assert_eq!((info.names().count(), info.get("n").unwrap()), (9, Some(8)));
}

pub async fn a_running_request_does_not_undo_a_logout(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    let slow = rig.cookie(&cookie).run(async |session| {
        session.insert("n", 2).await?;
        sleep(2 * SECOND).await;
        Ok("saved")
    });
    let (slow, _) = tokio::join!(slow, async {
        sleep(SECOND).await;
        rig.neighbour().cookie(&cookie).logout().await
    });
    assert_eq!((slow.answer(), slow.header("set-cookie")), ((401, "the session has ended"), None));
    assert_eq!(rig.cookie(&cookie).read().await.text, "None");
}

pub async fn a_server_error_discards_pending_changes(serve: Serve) {
    let table = [(false, 499, 2), (false, 500, 1), (false, 503, 1), (true, 500, 2)];
    for (commit_anyway, code, expected) in table {
        let rig = Rig::with(serve, Settings::default().commit_on_server_error(commit_anyway));
        let cookie = rig.visitor(1).await;
        let fail = async move |session: seshen_tokio::Session| {
            session.insert("n", 2).await.map(|()| status(code))
        };
        assert_eq!(rig.cookie(&cookie).respond(fail).await.answer(), (code, "from the handler"));
        assert_eq!(rig.cookie(&cookie).read().await.text, format!("Some({expected})"));
        let newcomer = rig.request().respond(fail).await;
        assert_eq!(newcomer.header("set-cookie").is_some(), expected == 2);
    }
}

pub async fn a_server_error_still_delivers_a_login_and_a_logout(serve: Serve) {
    let rig = Rig::new(serve);
    let old = rig.visitor(1).await;
    let page =
        rig.cookie(&old).respond(async |session| session.login("ada").await.map(|_| status(500)));
    let new = page.await.cookie();
    assert_eq!(rig.cookie(&new).read().await.text, "Some(1)");
    let page =
        rig.cookie(&new).respond(async |session| session.logout().await.map(|()| status(500)));
    assert_eq!(page.await.cookie(), "__Host-session=");
}

pub async fn a_dropped_request_stores_nothing_and_blocks_nobody(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    let held = rig.faults.inject(Calls::of(Call::Swap).on(Kind::Session), Fault::Hold);
    assert!(timeout(SECOND, rig.cookie(&cookie).write(2)).await.is_err());
    drop(held);
    assert_eq!(rig.cookie(&cookie).read().await.text, "Some(1)");
    assert_eq!(rig.cookie(&cookie).write(3).await.status, 200);
}

pub async fn an_error_becomes_its_status_and_a_plain_line(serve: Serve) {
    let settings = Settings::default().max_session_size(100).realm("default", SeatLimit::Refuse(1));
    let rig = Rig::with(serve, settings);
    let cookie = rig.visitor(1).await;
    rig.request().login("ada").await;
    let oversized =
        rig.cookie(&cookie).run(async |session| session.insert("n", vec![0; 100]).await);
    let mistyped = rig.cookie(&cookie).run(async |session| session.get::<bool>("n").await);
    for (page, expected) in [
        (oversized.await, (413, "too large for the session")),
        (mistyped.await, (500, "the session could not be used")),
        (rig.cookie(&cookie).login("ada").await, (409, "the account has no free seat")),
    ] {
        assert_eq!((page.answer(), page.header("set-cookie")), (expected, None));
        assert_eq!(page.header("content-type"), Some("text/plain; charset=utf-8"));
    }
    assert_eq!(rig.cookie(&cookie).read().await.text, "Some(1)");
}

pub async fn a_handle_reads_and_commits_after_the_response(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    let (page, session) = rig.cookie(&cookie).keep().await;
    assert_eq!(page.text, "Some(1)");
    rig.neighbour().cookie(&cookie).write(2).await;
    assert_eq!(session.get("n").await.unwrap(), Some(2));
    session.insert("n", 3).await.unwrap();
    assert!(session.commit().await.unwrap().token().is_none());
    assert_eq!(rig.cookie(&cookie).read().await.text, "Some(3)");
}

pub async fn a_kept_handle_learns_of_a_logout_within_a_second(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    let (_, session) = rig.cookie(&cookie).keep().await;
    let mut ended = Box::pin(session.ended());
    assert!(timeout(10 * SECOND, &mut ended).await.is_err());
    rig.neighbour().cookie(&cookie).logout().await;
    timeout(SECOND, ended).await.unwrap();
    assert!(matches!(session.insert("n", 2).await, Err(Error::Ended)));
}
