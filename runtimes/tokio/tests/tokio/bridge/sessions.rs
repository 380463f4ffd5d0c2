use futures_util::future::join_all;
use http::StatusCode;
use seshen_conformance::testing::{Call, Calls, Fault, ManualClock};
use seshen_tokio::{Attribute, Postcard, Settings};
use time::{Duration, OffsetDateTime};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tower_sessions::{Expiry, Session};

use super::{PAUSE, REMOVAL, Site};

fn site() -> Site {
    Site::new(Settings::default())
}

#[tokio::test(start_paused = true)]
async fn overlapping_requests_keep_each_others_writes_and_removals() {
    let site = site();
    let cookie = site.guest().await;
    let requests = (0..8).map(|i| {
        site.visit(&cookie, move |session: Session| async move {
            session.insert(&format!("k{i}"), i).await.unwrap();
            if i == 0 {
                session.remove_value("cart").await.unwrap();
            }
            sleep(PAUSE * (i + 1)).await;
        })
    });
    assert!(join_all(requests).await.iter().all(|page| page.status == 200));
    assert_eq!(site.names(&cookie).await.unwrap(), "k0 k1 k2 k3 k4 k5 k6 k7 theme");
}

#[tokio::test]
async fn nothing_is_created_until_there_is_something_to_keep() {
    let site = site();
    let page = site.visit("", async |session: Session| {
        session.remove_value("flash").await.unwrap();
        session.set_expiry(Some(Expiry::OnSessionEnd));
        session.cycle_id().await.unwrap();
        format!("{:?}", session.id())
    });
    let page = page.await;
    assert_eq!((page.answer(), page.header("set-cookie")), ((200, "None"), None));
    assert!(site.sessions.page(None, 10).await.unwrap().sessions.is_empty());
}

#[tokio::test]
async fn the_id_is_stable_and_opens_nothing() {
    let site = site();
    let first = site.visit("", async |session: Session| {
        session.save().await.unwrap();
        session.id().unwrap().to_string()
    });
    let first = first.await;
    let show = async |session: Session| session.id().map(|id| id.to_string()).unwrap_or_default();
    assert_eq!(site.visit(&first.cookie(), show).await.text, first.text);
    assert_ne!(site.visit(&site.guest().await, show).await.text, first.text);
    assert_eq!(site.visit(&format!("__Host-session={}", first.text), show).await.text, "");
}

#[tokio::test]
async fn cycle_id_replaces_the_token_and_keeps_the_session() {
    let site = site();
    let old = site.guest().await;
    let id = site.info(&old).await.unwrap().id();
    let page = site.visit(&old, async |session: Session| session.cycle_id().await.unwrap()).await;
    assert_eq!(site.names(&old).await, None);
    assert_eq!(site.names(&page.cookie()).await.unwrap(), "cart theme");
    assert_eq!(site.info(&page.cookie()).await.unwrap().id(), id);
}

/// Runs the calls on a guest's session, and returns what the client is left with.
async fn after(calls: &'static str, status: StatusCode) -> Option<String> {
    let site = site();
    let old = site.guest().await;
    let id = site.info(&old).await.unwrap().id();
    let page = site.visit(&old, move |session: Session| async move {
        for call in calls.split(' ') {
            match call {
                "clear" => session.clear().await,
                "cycle" => session.cycle_id().await.unwrap(),
                "delete" => session.delete().await.unwrap(),
                "flush" => session.flush().await.unwrap(),
                "load" => session.load().await.unwrap(),
                "save" => session.save().await.unwrap(),
                "theme" => session.insert("theme", "dark").await.unwrap(),
                name => session.insert(name, 1).await.unwrap(),
            }
        }
        status
    });
    let page = page.await;
    assert_eq!(page.status, status.as_u16(), "{calls}");
    let cookie = page.header("set-cookie").map_or(old, |_| page.cookie());
    let survived = site.sessions.inspect(id).await.unwrap().is_some();
    let Some(names) = site.names(&cookie).await else {
        assert!(!survived && cookie == REMOVAL, "{calls}");
        return None;
    };
    Some(format!("{}: {names}", if survived { "same" } else { "new" }))
}

#[tokio::test]
async fn every_way_to_end_a_session_ends_it() {
    for calls in [
        "flush",
        "delete",
        "a save flush",
        "cycle flush",
        "cycle clear",
        "cycle save flush",
        "clear save cycle flush",
        "flush a save flush",
        "flush a save cycle flush",
    ] {
        for status in [StatusCode::OK, StatusCode::INTERNAL_SERVER_ERROR] {
            assert_eq!(after(calls, status).await, None, "{calls}, {status}");
        }
    }
}

#[tokio::test]
async fn calls_in_one_request_compose() {
    for (calls, expected) in [
        ("clear", "same: "),
        ("clear theme", "same: theme"),
        ("clear a save b", "same: a b"),
        ("a load b", "same: b cart theme"),
        ("a save cycle b", "same: a b cart theme"),
        ("cycle save cycle a", "same: a cart theme"),
        ("delete a", "new: a"),
        ("flush theme", "new: theme"),
        ("flush a cycle", "new: a"),
        ("cycle flush theme", "new: theme"),
        ("clear a save flush a", "new: a"),
    ] {
        assert_eq!(after(calls, StatusCode::OK).await.as_deref(), Some(expected), "{calls}");
    }
}

#[tokio::test]
async fn a_server_error_keeps_only_what_was_saved() {
    let left = after("a save b cycle", StatusCode::BAD_GATEWAY).await;
    assert_eq!(left.unwrap(), "same: a cart theme");
}

#[tokio::test(start_paused = true)]
async fn a_running_request_does_not_undo_a_flush() {
    let site = site();
    let cookie = site.guest().await;
    let slow = site.visit(&cookie, async |session: Session| {
        session.insert("late", true).await.unwrap();
        sleep(PAUSE).await;
    });
    let flush = site.visit(&cookie, async |session: Session| session.flush().await.unwrap());
    let (slow, flush) = tokio::join!(biased; slow, flush);
    assert_eq!((slow.status, slow.header("set-cookie")), (401, None));
    assert_eq!(flush.cookie(), REMOVAL);
    assert!(site.sessions.page(None, 10).await.unwrap().sessions.is_empty());
}

#[tokio::test]
async fn a_just_replaced_token_can_flush_and_nothing_else() {
    let site = site();
    let old = site.guest().await;
    let new = site.visit(&old, async |session: Session| session.cycle_id().await.unwrap()).await;
    let take =
        async |session: Session| format!("{:?}", session.remove_value("cart").await.unwrap());
    let page = site.visit(&old, take).await;
    assert_eq!((page.answer(), page.header("set-cookie")), ((200, "None"), None));
    let write = async |session: Session| session.insert("a", 1).await.unwrap();
    assert_eq!(site.visit(&old, write).await.status, 409);
    assert_eq!(site.names(&new.cookie()).await.unwrap(), "cart theme");
    site.visit(&old, async |session: Session| session.flush().await.unwrap()).await;
    assert_eq!(site.names(&new.cookie()).await, None);
}

#[tokio::test]
async fn set_expiry_becomes_the_sessions_limits() {
    let start =
        OffsetDateTime::UNIX_EPOCH + Duration::milliseconds(ManualClock::START.as_millis() as i64);
    // It is set an hour into a life of 24. Each row gives the minutes left, and of the cookie.
    for (expiry, session_minutes, cookie_minutes) in [
        (Expiry::OnSessionEnd, 120, None),
        (Expiry::OnInactivity(Duration::minutes(5)), 5, Some(23 * 60)),
        (Expiry::OnInactivity(Duration::days(30)), 30 * 24 * 60, Some(30 * 24 * 60)),
        (Expiry::AtDateTime(start + Duration::hours(5)), 240, Some(240)),
    ] {
        let two_hours = std::time::Duration::from_hours(2);
        let settings = Settings::default().max_idle(two_hours).max_idle_for_new(two_hours);
        let site = Site::new(settings.save_period(std::time::Duration::ZERO));
        let cookie = site.guest().await;
        site.clock.advance(two_hours / 2);
        let set = move |session: Session| async move { session.set_expiry(Some(expiry)) };
        let page = site.visit(&cookie, set).await;
        let age = page.header("set-cookie").and_then(|line| line.split("Max-Age=").nth(1));
        assert_eq!(age.map(|age| age.parse::<u64>().unwrap() / 60), cookie_minutes, "{expiry:?}");
        site.clock.advance(std::time::Duration::from_secs(session_minutes * 60 - 1));
        assert!(site.info(&cookie).await.is_some(), "{expiry:?}");
        site.clock.advance(std::time::Duration::from_secs(1));
        assert!(site.info(&cookie).await.is_none(), "{expiry:?}");
    }
}

#[tokio::test]
async fn an_expiry_that_has_passed_ends_the_session_and_an_endless_one_does_not() {
    let site = site();
    for (expiry, lives) in [
        (Expiry::AtDateTime(OffsetDateTime::UNIX_EPOCH - Duration::DAY), false),
        (Expiry::OnInactivity(Duration::ZERO), false),
        (Expiry::OnInactivity(Duration::MIN), false),
        (Expiry::OnInactivity(Duration::MAX), true),
    ] {
        let cookie = site.guest().await;
        let set = move |session: Session| async move { session.set_expiry(Some(expiry)) };
        assert_eq!(site.visit(&cookie, set).await.status, 200, "{expiry:?}");
        assert_eq!(site.info(&cookie).await.is_some(), lives, "{expiry:?}");
    }
}

#[tokio::test]
async fn a_failure_is_its_status_and_stores_no_part() {
    let site = Site::new(Settings::default().max_session_size(200));
    let cookie = site.guest().await;
    let oversized = site.visit(&cookie, async |session: Session| {
        session.remove_value("cart").await.unwrap();
        session.insert("essay", "x".repeat(200)).await.unwrap();
    });
    assert_eq!(oversized.await.status, 413);
    for calls in [Calls::all(), Calls::of(Call::Swap)] {
        let _outage = site.faults.inject(calls, Fault::Refuse);
        let write = async |session: Session| session.insert("a", 1).await.unwrap();
        let page = site.visit(&cookie, write).await;
        assert_eq!((page.status, page.header("set-cookie")), (503, None));
    }
    assert_eq!(site.names(&cookie).await.unwrap(), "cart theme");
}

#[tokio::test]
async fn ported_and_unported_handlers_share_a_session() {
    const LEVEL: Attribute<u8, Postcard> = Attribute::postcard("level", 1);
    let site = site();
    let cookie = site.guest().await;
    let ported = site.visit(&cookie, async |session: seshen_tokio::Session| {
        session.insert(LEVEL, 3).await.unwrap();
        session
            .update("cart", |cart: Option<Vec<u32>>| [cart.unwrap(), vec![8]].concat())
            .await
            .unwrap();
    });
    assert_eq!(ported.await.status, 200);
    let unported = site.visit(&cookie, async |session: Session| {
        let cart = session.remove::<Vec<u32>>("cart").await.unwrap();
        format!("{cart:?} {:?}", session.get_value("level").await.unwrap())
    });
    assert_eq!(unported.await.text, "Some([7, 8]) None");
    assert_eq!(site.names(&cookie).await.unwrap(), "level theme");
}

#[tokio::test]
async fn a_handle_saves_and_flushes_after_the_response() {
    let site = site();
    let cookie = site.guest().await;
    let (keep, mut kept) = mpsc::unbounded_channel();
    site.visit(&cookie, move |session: Session| async move { keep.send(session).unwrap() }).await;
    let session = kept.recv().await.unwrap();
    session.insert("a", 1).await.unwrap();
    session.save().await.unwrap();
    assert_eq!(site.names(&cookie).await.unwrap(), "a cart theme");
    session.flush().await.unwrap();
    assert_eq!(site.names(&cookie).await, None);
}

#[tokio::test(start_paused = true)]
async fn after_a_clear_another_user_gets_even_a_value_that_the_last_one_had() {
    let mut site = Site::new(Settings::default());
    site.layer = site.layer.login_key("user");
    let log_in = |name: &'static str| {
        move |session: tower_sessions::Session| async move {
            session.get_value("user").await.unwrap();
            session.clear().await;
            session.insert("user", name).await.unwrap();
            session.insert("role", "member").await.unwrap();
        }
    };
    let ada = site.visit("", log_in("ada")).await.cookie();
    let bob = site.visit(&ada, log_in("bob")).await.cookie();
    assert_eq!(site.names(&bob).await.unwrap(), "role user");
}
