//! Handlers that know only tower-sessions and axum-login, on Seshen.

mod auth;
mod differences;
mod sessions;

use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::Request;
use seshen_conformance::testing::{Faults, ManualClock};
use seshen_http_suite::Page;
use seshen_memory::MemoryStore;
use seshen_tokio::bridge::TowerSessionsLayer;
use seshen_tokio::store::AnyStore;
use seshen_tokio::{SessionInfo, Sessions, Settings, Tokio};

/// With tokio's clock paused, a handler that sleeps this long resumes after all that do not.
const PAUSE: Duration = Duration::from_secs(1);
const REMOVAL: &str = "__Host-session=";

struct Site {
    sessions: Sessions,
    layer: TowerSessionsLayer,
    clock: ManualClock,
    faults: Faults,
}

impl Site {
    fn new(settings: Settings) -> Self {
        let (clock, faults) = (ManualClock::new(), Faults::new());
        let store = AnyStore::new(faults.wrap(MemoryStore::new()));
        let platform = Tokio::default().with_clock(clock.clone());
        let sessions = Sessions::with_platform(settings, Some(store), platform).unwrap();
        Self { layer: TowerSessionsLayer::new(&sessions), sessions, clock, faults }
    }

    async fn visit<T: 'static>(
        &self,
        cookie: &str,
        handler: impl axum::handler::Handler<T, ()>,
    ) -> Page {
        fetch(Router::new().route("/", get(handler)).layer(self.layer.clone()), cookie).await
    }

    /// What Seshen holds for a cookie.
    async fn info(&self, cookie: &str) -> Option<SessionInfo> {
        self.sessions.open(cookie.split('=').nth(1)).peek().await.unwrap()
    }

    /// The names of its attributes, sorted and joined.
    async fn names(&self, cookie: &str) -> Option<String> {
        let info = self.info(cookie).await?;
        let mut names: Vec<_> = info.names().collect();
        names.sort_unstable();
        Some(names.join(" "))
    }

    /// The cookie of a session that holds `cart` and `theme`.
    async fn guest(&self) -> String {
        let page = self.visit("", async |session: tower_sessions::Session| {
            session.insert("cart", [7]).await.unwrap();
            session.insert("theme", "dark").await.unwrap();
        });
        page.await.cookie()
    }
}

async fn fetch(app: Router, cookie: &str) -> Page {
    Page::fetch(&app, Request::builder().header("cookie", cookie).body(()).unwrap()).await
}
