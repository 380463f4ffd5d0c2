//! Which cookie is read, and when one is sent.

use std::time::Duration;

use seshen_tokio::{CookieSettings, Limits, SameSite, Settings};
use tokio::time::{advance, sleep};

use crate::Serve;
use crate::rig::{Rig, token};

const ATTRIBUTES: &str = "Path=/; Secure; HttpOnly; SameSite=Lax";

pub async fn an_unused_session_costs_no_store_call_and_no_header(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    rig.reset_counts().await;
    for request in [rig.request(), rig.cookie(&cookie)] {
        let page = request.run(async |_| Ok("static")).await;
        assert_eq!(page.status, 200);
        for name in ["set-cookie", "vary", "cache-control"] {
            assert_eq!(page.header(name), None);
        }
    }
    assert_eq!(rig.faults.total(), 0);
    rig.cookie(&cookie).read().await;
    assert_eq!(rig.faults.total(), 1, "a read is one round trip");
}

pub async fn a_read_creates_nothing(serve: Serve) {
    let rig = Rig::new(serve);
    rig.reset_counts().await;
    let page = rig.request().read().await;
    assert_eq!((page.answer(), page.header("set-cookie")), ((200, "None"), None));
    assert_eq!(rig.faults.total(), 0);
}

pub async fn the_first_write_sets_the_cookie_and_later_ones_do_not(serve: Serve) {
    let rig = Rig::new(serve);
    let first = rig.request().write(1).await;
    let (cookie, line) = (first.cookie(), first.header("set-cookie").unwrap());
    assert_eq!(line, format!("__Host-session={}; {ATTRIBUTES}", token(&cookie)));
    assert!(!format!("{first:?}").contains(token(&cookie)), "the header is marked sensitive");
    assert_eq!(rig.cookie(&cookie).write(2).await.header("set-cookie"), None);
    assert_eq!(rig.cookie(&cookie).read().await.text, "Some(2)");
}

pub async fn the_cookie_and_its_removal_follow_the_settings(serve: Serve) {
    let cookie = CookieSettings::default().path("/shop").domain("example.com");
    let cookie = cookie.same_site(SameSite::None).partitioned(true).http_only(false);
    let rig = Rig::with(serve, Settings::default().cookie(cookie).route_id("node7"));
    let attributes = "Path=/shop; Domain=example.com; Secure; SameSite=None; Partitioned";
    let page = rig.request().write(1).await;
    let cookie = page.cookie();
    assert!(cookie.starts_with("__Secure-session=") && cookie.ends_with(".node7"), "{cookie}");
    assert_eq!(page.header("set-cookie").unwrap(), format!("{cookie}; {attributes}"));
    assert_eq!(rig.cookie(&cookie).read().await.text, "Some(1)");
    let removal = format!("__Secure-session=; {attributes}; Max-Age=0");
    assert_eq!(rig.cookie(&cookie).logout().await.header("set-cookie").unwrap(), removal);
}

pub async fn many_changes_of_token_set_one_cookie(serve: Serve) {
    let rig = Rig::new(serve);
    let old = rig.visitor(1).await;
    let page = rig.cookie(&old).run(async |session| {
        session.rotate().await?;
        session.commit().await?;
        session.logout().await?;
        session.insert("n", 2).await?;
        session.login("ada").await?;
        session.rotate().await
    });
    let page = page.await;
    assert_eq!(page.all("set-cookie").len(), 1);
    assert_eq!(rig.cookie(&page.cookie()).read().await.text, "Some(2)");
    assert_eq!(rig.cookie(&old).read().await.text, "None");
}

pub async fn only_a_logout_removes_the_cookie(serve: Serve) {
    let rig = Rig::new(serve);
    let (leaving, idle) = (rig.visitor(1).await, rig.visitor(2).await);
    let page = rig.cookie(&leaving).logout().await;
    let removal = format!("__Host-session=; {ATTRIBUTES}; Max-Age=0");
    assert_eq!(page.header("set-cookie").unwrap(), removal);
    advance(Duration::from_mins(31)).await;
    for cookie in [leaving, idle] {
        let page = rig.cookie(&cookie).read().await;
        assert_eq!((page.answer(), page.header("set-cookie")), ((200, "None"), None));
    }
}

pub async fn a_token_that_a_login_replaced_is_anonymous_and_leaves_the_cookie(serve: Serve) {
    let rig = Rig::new(serve);
    let old = rig.visitor(1).await;
    let new = rig.cookie(&old).login("ada").await.cookie();
    assert_ne!(new, old);
    let (read, write) = (rig.cookie(&old).read().await, rig.cookie(&old).write(2).await);
    assert_eq!((read.answer(), read.header("set-cookie")), ((200, "None"), None));
    assert_eq!((write.status, write.header("set-cookie")), (409, None));
    assert_eq!(rig.cookie(&old).login("ada").await.cookie(), new, "a double click");
    assert_eq!(rig.cookie(&new).read().await.text, "Some(1)");
}

pub async fn a_periodic_rotation_reaches_the_client_on_a_read(serve: Serve) {
    let rig = Rig::with(serve, Settings::default().rotate_every(Duration::from_mins(5)));
    let old = rig.visitor(1).await;
    advance(Duration::from_secs(299)).await;
    assert_eq!(rig.cookie(&old).read().await.header("set-cookie"), None);
    advance(Duration::from_secs(1)).await;
    let new = rig.cookie(&old).read().await.cookie();
    assert_ne!(new, old);
    assert_eq!(rig.cookie(&old).read().await.cookie(), new, "the response may have been lost");
    advance(Duration::from_secs(30)).await;
    assert_eq!(rig.cookie(&old).read().await.text, "None");
    assert_eq!(rig.cookie(&new).read().await.text, "Some(1)");
}

pub async fn a_persistent_cookie_is_renewed_before_it_lapses(serve: Serve) {
    let persistent = CookieSettings::default().max_age(Duration::from_mins(10));
    let rig = Rig::with(serve, Settings::default().cookie(persistent));
    let cookie = rig.request().write(1).await.cookie();
    let line = format!("{cookie}; {ATTRIBUTES}; Max-Age=600");
    // Three times its life, so that only renewal keeps it in a browser.
    for _ in 0..30 {
        sleep(Duration::from_secs(59)).await;
        assert_eq!(rig.cookie(&cookie).read().await.header("set-cookie"), None);
        sleep(Duration::from_secs(1)).await;
        assert_eq!(rig.cookie(&cookie).read().await.header("set-cookie"), Some(&*line));
    }
}

pub async fn a_remembered_cookie_lasts_as_long_as_its_session(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    advance(Duration::from_secs(100)).await;
    let limits = Limits::new(Duration::from_secs(500), Duration::from_secs(1000));
    for (limits, age) in [(limits.remembered(), "; Max-Age=900"), (limits, "")] {
        let page = rig.cookie(&cookie).run(async move |session| session.set_limits(limits).await);
        assert_eq!(
            page.await.header("set-cookie").unwrap(),
            format!("{cookie}; {ATTRIBUTES}{age}")
        );
    }
}

pub async fn a_malformed_neighbour_hides_no_token(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    let neighbours: [&[u8]; 9] = [
        b"",
        b"=",
        b"bare",
        b"quote=\"open",
        b"json={\"a\": [1, 2]}",
        b"percent=%zz",
        b"bytes=\xff\xfe",
        "name=é日本".as_bytes(),
        b"__Host-session2=x",
    ];
    for neighbour in neighbours {
        for pair in [[neighbour, cookie.as_bytes()], [cookie.as_bytes(), neighbour]] {
            let one_header = rig.request().header("cookie", pair.join(&b"; "[..]));
            let two_headers = rig.request().header("cookie", pair[0]).header("cookie", pair[1]);
            for request in [one_header, two_headers] {
                assert_eq!(request.read().await.text, "Some(1)", "{}", neighbour.escape_ascii());
            }
        }
    }
}

pub async fn a_stale_duplicate_hides_no_token(serve: Serve) {
    let rig = Rig::new(serve);
    let (ended, replaced) = (rig.visitor(0).await, rig.visitor(1).await);
    rig.cookie(&ended).logout().await;
    let live = rig.cookie(&replaced).login("ada").await.cookie();
    for stale in [&ended, &replaced, "__Host-session=", "__Host-session=garbage"] {
        for [first, second] in [[stale, &live], [&live, stale]] {
            let one_header = rig.cookie(&format!("{first}; {second}"));
            for request in [one_header, rig.cookie(first).header("cookie", second)] {
                let page = request.read().await;
                assert_eq!((page.answer(), page.header("set-cookie")), ((200, "Some(1)"), None));
            }
        }
    }
}

pub async fn a_garbage_token_is_no_session_and_costs_no_store_call(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    let live = token(&cookie);
    rig.reset_counts().await;
    for garbage in ["", "x", "../../etc", &live[1..], &format!("{live}A"), &"A".repeat(8000)] {
        let page = rig.cookie(&format!("__Host-session={garbage}")).read().await;
        assert_eq!(page.answer(), (200, "None"));
    }
    assert_eq!(rig.faults.total(), 0);
}

pub async fn a_token_from_elsewhere_is_never_adopted(serve: Serve) {
    let foreign = Rig::new(serve).visitor(1).await;
    let rig = Rig::new(serve);
    assert_ne!(rig.cookie(&foreign).write(2).await.cookie(), foreign);
    assert_eq!(rig.cookie(&foreign).read().await.text, "None");
}
