//! The same handlers under both layers, for what the migration page says is different.

use axum::Router;
use axum::extract::Path;
use axum::routing::post;
use futures_util::future::join_all;
use seshen_http_suite::Browser;
use seshen_tokio::Settings;
use tokio::time::sleep;
use tower_sessions::{MemoryStore, Session, SessionManagerLayer};

use super::{PAUSE, Site};

async fn set(session: Session, Path(key): Path<u8>) {
    session.insert(&key.to_string(), true).await.unwrap();
    sleep(PAUSE).await;
}

async fn count(session: Session) -> String {
    let keys = (0..=8).map(async |key| session.get_value(&key.to_string()).await.unwrap());
    join_all(keys).await.iter().flatten().count().to_string()
}

/// A browser with one key in its session: on tower-sessions, and on Seshen.
async fn browsers() -> [Browser; 2] {
    let routes = Router::new()
        .route("/set/{key}", post(set))
        .route("/count", post(count))
        .route("/flush", post(async |session: Session| session.flush().await.unwrap()));
    let before = routes.clone().layer(SessionManagerLayer::new(MemoryStore::default()));
    let after = routes.layer(Site::new(Settings::default()).layer);
    let mut browsers = [Browser::new(&before), Browser::new(&after)];
    for browser in &mut browsers {
        browser.post("/set/0", "").await;
    }
    browsers
}

#[tokio::test(start_paused = true)]
async fn of_eight_overlapping_writes_one_was_kept_and_now_all_are() {
    for (mut browser, keys) in browsers().await.into_iter().zip(["2", "9"]) {
        let write = async |key| browser.clone().post(&format!("/set/{key}"), "").await;
        join_all((1..=8).map(write)).await;
        assert_eq!(browser.post("/count", "").await.text, keys);
    }
}

#[tokio::test(start_paused = true)]
async fn a_running_request_undid_a_flush_and_now_does_not() {
    for (mut browser, keys) in browsers().await.into_iter().zip(["2", "0"]) {
        let mut other_tab = browser.clone();
        tokio::join!(biased; browser.post("/set/1", ""), other_tab.post("/flush", ""));
        assert_eq!(browser.post("/count", "").await.text, keys);
    }
}
