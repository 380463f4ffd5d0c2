//! A failing store is a 503, never a success and never a logout.

use std::time::Duration;

use http::Response;
use seshen_conformance::testing::{Call, Calls, Fault};
use seshen_tokio::store::Kind;
use seshen_tokio::{CookieSettings, Settings};
use tokio::time::{Instant, advance};

use crate::rig::Rig;
use crate::{Page, Serve};

#[track_caller]
fn assert_unavailable(page: &Page) {
    assert_eq!(page.answer(), (503, "sessions are unavailable; try again shortly"));
    assert_eq!(page.header("set-cookie"), None);
}

pub async fn a_failed_commit_replaces_the_response(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    for fault in [Fault::Refuse, Fault::Full, Fault::Hang, Fault::LoseReply] {
        let _failing = rig.faults.inject(Calls::of(Call::Swap).on(Kind::Session), fault);
        for request in [rig.cookie(&cookie), rig.request()] {
            let page = request.respond(async |session| {
                session.insert("n", 2).await?;
                let response = Response::builder().status(303).header("location", "/thanks");
                Ok(response.header("set-cookie", "ordered=1").body("saved".into()).unwrap())
            });
            let page = page.await;
            assert_unavailable(&page);
            assert_eq!(page.header("location"), None);
        }
    }
}

pub async fn an_outage_leaves_the_cookie_and_the_session(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    let outage = rig.faults.inject(Calls::all(), Fault::Refuse);
    assert_unavailable(&rig.cookie(&cookie).read().await);
    assert_unavailable(&rig.cookie(&cookie).write(2).await);
    assert_unavailable(&rig.cookie(&cookie).login("ada").await);
    assert_unavailable(&rig.cookie(&cookie).logout().await);
    assert_eq!(rig.cookie(&cookie).run(async |_| Ok("static")).await.status, 200);
    drop(outage);
    assert_eq!(rig.cookie(&cookie).read().await.text, "Some(1)");
}

pub async fn a_silent_store_is_answered_at_the_store_timeout(serve: Serve) {
    let limit = Duration::from_secs(2);
    let rig = Rig::with(serve, Settings::default().store_timeout(limit));
    let cookie = rig.visitor(1).await;
    let outage = rig.faults.inject(Calls::all(), Fault::Hang);
    let start = Instant::now();
    // Requests that queue for one session do not wait a timeout each.
    let pages = futures_util::future::join_all((0..4).map(|n| rig.cookie(&cookie).write(n))).await;
    pages.iter().for_each(assert_unavailable);
    assert_eq!(start.elapsed(), limit);
    drop(outage);
    assert_eq!(rig.cookie(&cookie).read().await.text, "Some(1)");
}

pub async fn a_login_that_fails_at_any_step_keeps_the_old_cookie(serve: Serve) {
    for step in 0..3 {
        let rig = Rig::new(serve);
        let cookie = rig.visitor(1).await;
        rig.reset_counts().await;
        let outage = rig.faults.inject(Calls::of(Call::Swap).skip(step), Fault::Refuse);
        assert_unavailable(&rig.cookie(&cookie).login("ada").await);
        drop(outage);
        let page = rig
            .cookie(&cookie)
            .run(async |session| Ok((session.get::<u32>("n").await?, session.account().await?)));
        assert_eq!(page.await.text, "(Some(1), None)");
    }
}

pub async fn a_failed_commit_after_a_login_still_delivers_the_token(serve: Serve) {
    let rig = Rig::new(serve);
    let (old, faults) = (rig.visitor(1).await, rig.faults.clone());
    let page = rig.cookie(&old).run(async move |session| {
        session.login("ada").await?;
        // The fault must outlive this handler, and lifts itself after one call.
        std::mem::forget(faults.inject(Calls::of(Call::Swap).take(1), Fault::Refuse));
        session.insert("n", 2).await
    });
    let page = page.await;
    assert_eq!(page.status, 503);
    assert_eq!(rig.cookie(&page.cookie()).read().await.text, "Some(1)");
}

pub async fn a_failed_renewal_does_not_fail_a_read(serve: Serve) {
    let persistent = CookieSettings::default().max_age(Duration::from_mins(10));
    let rig = Rig::with(serve, Settings::default().cookie(persistent));
    let cookie = rig.visitor(1).await;
    advance(Duration::from_mins(5)).await;
    let outage = rig.faults.inject(Calls::of(Call::Swap), Fault::Refuse);
    let page = rig.cookie(&cookie).read().await;
    assert_eq!((page.answer(), page.header("set-cookie")), ((200, "Some(1)"), None));
    drop(outage);
    assert_eq!(rig.cookie(&cookie).read().await.cookie(), cookie);
}
