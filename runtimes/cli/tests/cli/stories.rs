//! Each story runs on files and on Redis.

use std::collections::BTreeSet;
use std::iter;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use seshen_tokio::{Attribute, EventKind, Id, Postcard, Reason};

use crate::rig::{Site, log_in};

macro_rules! on_each_store {
    ($($story:ident),* $(,)?) => {
        mod files {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $story() {
                super::$story(super::Site::on_files()).await;
            }
        )*}
        mod redis {$(
            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs Redis, run by cargo xtask test"]
            async fn $story() {
                super::$story(super::Site::on_redis()).await;
            }
        )*}
    };
}

on_each_store!(
    list_and_stats_show_the_living,
    show_gives_attributes_exactly,
    stored_text_cannot_drive_the_terminal,
    a_server_delivers_the_events_of_what_is_revoked,
    a_sweep_ends_only_what_has_expired,
    everyone_spans_many_pages_and_needs_a_yes,
);

/// The destroyed events that a server's sweep delivers, a quarter of an hour on.
async fn delivered(site: &Site) -> Vec<(Id, Reason)> {
    let app = site.app_hours_from_now(0.25).await;
    let mut events = app.subscribe();
    app.sweep().await.unwrap();
    let ends = iter::from_fn(|| events.try_next()).filter_map(|event| match event.kind {
        EventKind::Destroyed { reason, redelivery } => {
            assert!(!redelivery && event.session.account().is_some());
            Some((event.session.id(), reason))
        }
        _ => None,
    });
    let mut ends = Vec::from_iter(ends);
    ends.sort_by_key(|(id, _)| *id);
    ends
}

async fn list_and_stats_show_the_living(site: Site) {
    log_in(&site.app_hours_from_now(-3.0).await, "expired").await;
    // Alive only under the file's `max_idle`.
    let (older, _) = log_in(&site.app_hours_from_now(-1.0).await, "ada").await;
    let (newer, token) = log_in(&site.app_hours_from_now(-0.1).await, "ada").await;
    let guest = site.app().await.open(None);
    guest.insert("cart", "tea").await.unwrap();
    let guest_id = guest.start().await.unwrap();
    drop(guest);

    let before = site.json("list");
    assert_eq!(site.ids("list"), [guest_id, newer, older]);
    assert_eq!(site.ids("list --account ada --realm merchant"), [newer, older]);
    assert_eq!(site.ids("list --account ada --realm merchant --limit 1"), [newer]);
    assert_eq!(site.ids("list --limit 2").len(), 2);
    assert!(site.run("list --account ada", 0).contains(r#"of "ada" in realm "default""#));
    assert!(site.run("list --namespace other", 0).contains("No live session in namespace other"));

    let table = site.run("list", 0);
    let lines = Vec::from_iter(table.lines());
    assert!(lines.len() == 4 && lines[2].starts_with(&newer.to_string()), "{table}");
    assert_eq!(lines[0].find("REALM"), lines[2].find("merchant"));
    assert!(!site.run(&format!("show {newer}"), 0).contains(&token));

    let stats = site.json("stats");
    let counts = ["live", "new", "normal", "logged_in", "accounts", "records"].map(|n| &stats[n]);
    assert_eq!(counts, [3, 1, 2, 2, 1, 4]);
    assert_eq!((&stats["bytes"], &stats["oldest"]), (&before[0]["size"], &before[2]["created"]));
    assert!(site.run("stats", 0).contains("live sessions"));
    assert_eq!(site.json("list"), before, "looking is not use");
}

async fn show_gives_attributes_exactly(site: Site) {
    const LEVEL: Attribute<u8, Postcard> = Attribute::postcard("level", 1);
    let cart = json!({ "items": [{ "sku": "tea", "n": 2 }], "note": null });
    let session = site.app().await.open(None);
    session.insert("cart", &cart).await.unwrap();
    session.insert("big", [u128::MAX]).await.unwrap();
    session.insert(LEVEL, 7).await.unwrap();
    let show = format!("show {}", session.start().await.unwrap());
    drop(session);

    let shown = site.json(&show);
    assert_eq!((&shown["attributes"]["cart"], &shown["opaque"]), (&cart, &json!(["level"])));
    let text = site.run(&show, 0);
    assert!(text.contains("\n        \"sku\": \"tea\"\n") && text.contains("level"), "{text}");
    assert!(text.contains(&u128::MAX.to_string()));
    assert!(site.run(&format!("show {}", "0".repeat(32)), 1).contains("no live session"));
}

async fn stored_text_cannot_drive_the_terminal(site: Site) {
    const TEXT: &str = "é\x1b[2J\u{9b}1m\x07\x7f\r\n\t\u{202e}x";
    let session = site.app().await.open_request([("user-agent", TEXT.as_bytes())], None);
    session.insert(TEXT, [TEXT]).await.unwrap();
    let id = session.login(seshen_tokio::Account::new(TEXT, TEXT)).await.unwrap().id;
    session.commit().await.unwrap();
    drop(session);

    for line in
        ["list".into(), "list --json".into(), format!("show {id}"), format!("show {id} --json")]
    {
        let text = site.run(&line, 0);
        assert!(text.contains(r"é\u001b[2J\u009b1m"), "{text}");
        assert!(text.chars().all(|c| matches!(c, ' '..='~' | 'é' | '\n')), "{text:?}");
    }
    assert_eq!(site.run("list", 0).lines().count(), 2);
    let shown = site.json(&format!("show {id}"));
    assert_eq!([&shown["user_agent"], &shown["attributes"][TEXT][0]], [TEXT; 2]);
}

async fn a_server_delivers_the_events_of_what_is_revoked(site: Site) {
    let app = site.app().await;
    let logins = join_all(["ada", "bob", "bob", "eve"].map(|name| log_in(&app, name))).await;
    drop(app);
    let ada = logins[0].0;
    assert_eq!(site.json(&format!("revoke {ada} {ada}")), json!({ "revoked": 1, "not_found": [] }));
    assert!(site.run(&format!("revoke {ada}"), 1).contains(&format!("No live session {ada}")));
    assert!(site.run("revoke --account bob --realm merchant", 0).contains("Revoked 2 sessions"));

    let app = site.app().await;
    for ((_, token), live) in logins.iter().zip([false, false, false, true]) {
        assert_eq!(app.open(Some(token)).account().await.unwrap().is_some(), live);
    }
    drop(app);
    let ids = BTreeSet::from_iter(logins[..3].iter().map(|(id, _)| *id));
    assert_eq!(
        delivered(&site).await,
        Vec::from_iter(ids.into_iter().map(|id| (id, Reason::Revoked)))
    );
}

async fn a_sweep_ends_only_what_has_expired(site: Site) {
    let (expired, _) = log_in(&site.app_hours_from_now(-2.5).await, "ada").await;
    let (live, _) = log_in(&site.app_hours_from_now(-1.5).await, "bob").await;
    assert!(site.run("doctor", 0).contains("no server is keeping up"));
    assert_eq!(site.json("sweep"), json!({ "expired": 1, "orphans": 0, "left_for_servers": 1 }));
    assert_eq!(site.json("sweep")["expired"], 0);
    assert!(site.run("doctor", 0).contains("no record is overdue"));
    assert_eq!(site.ids("list"), [live]);
    assert_eq!(delivered(&site).await, [(expired, Reason::Expired)]);
}

async fn everyone_spans_many_pages_and_needs_a_yes(site: Site) {
    let app = site.app().await;
    let started = join_all((0..600).map(async |_| app.open(None).start().await.unwrap())).await;
    drop(app);
    assert!(site.run("revoke --everyone", 1).contains("--yes"));
    let listed = site.ids("list");
    assert_eq!((listed.len(), BTreeSet::from_iter(listed)), (600, BTreeSet::from_iter(started)));

    // As under `| head`: the reader is gone before the listing is written.
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = site.command("list").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());

    assert_eq!(site.json("revoke --everyone --yes")["revoked"], 600);
    assert_eq!(site.json("stats")["live"], 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Redis, run by cargo xtask test"]
async fn a_revocation_is_announced_before_the_command_exits() {
    use futures_util::StreamExt;
    use seshen_tokio::store::{Notice, SendStore};

    let site = Site::on_redis();
    let app = site.app().await;
    let (id, _) = log_in(&app, "ada").await;
    let mut notices = app.store().unwrap().watch(&app.namespace()).unwrap();
    assert_eq!(notices.next().await, Some(Notice::Listening));
    site.run(&format!("revoke {id}"), 0);
    let heard = async {
        while !matches!(notices.next().await, Some(Notice::Message(m)) if m.starts_with(id.as_bytes()))
        {
        }
    };
    tokio::time::timeout(Duration::from_secs(10), heard).await.unwrap();
}
