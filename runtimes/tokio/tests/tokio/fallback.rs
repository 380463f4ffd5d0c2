//! Node-local sessions during an outage, on tokio's virtual time.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::routing::get;
use http::header::{COOKIE, SET_COOKIE};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use seshen_conformance::testing::{Calls, Fault, Faults, Injected, ManualClock};
use seshen_memory::MemoryStore;
use seshen_tokio::core::http::Header;
use seshen_tokio::store::AnyStore;
use seshen_tokio::{
    Clock, EventKind, Result, Session, Sessions, Settings, Timestamp, Tokio, Transport,
};
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

const AFTER: Duration = Duration::from_secs(3);
/// Long enough for the store to be asked again.
const MOMENT: Duration = Duration::from_millis(600);

struct VirtualClock(Instant);

impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        ManualClock::START + self.0.elapsed()
    }
}

/// A server, and one browser that visits it.
struct Visit {
    sessions: Sessions,
    faults: Faults,
    cookies: Vec<String>,
}

impl Visit {
    /// Ada is logged in.
    async fn new(settings: Settings) -> Self {
        let (faults, platform) =
            (Faults::new(), Tokio::default().with_clock(VirtualClock(Instant::now())));
        let store = AnyStore::new(faults.wrap(MemoryStore::new()));
        let sessions = Sessions::with_platform(settings, Some(store), platform).unwrap();
        let mut visit = Self { sessions, faults, cookies: Vec::new() };
        visit.get("/login/ada").await.unwrap();
        assert_eq!(visit.get("/me").await.unwrap(), "ada, None");
        visit
    }

    async fn with_fallback() -> Self {
        Self::new(Settings::default().fallback_after(AFTER)).await
    }

    async fn outage(&self, length: Duration) -> Injected {
        let outage = self.faults.inject(Calls::all(), Fault::Refuse);
        sleep(length).await;
        outage
    }

    async fn get(&mut self, path: &str) -> Result<String, StatusCode> {
        async fn me(session: Session) -> Result<String> {
            let account = session.account().await?;
            let name = account.as_ref().map_or("nobody", |account| account.name());
            Ok(format!("{name}, {:?}", session.outage().await))
        }
        async fn login(session: Session, Path(name): Path<String>) -> Result<()> {
            Ok(session.login(name).await.map(drop)?)
        }
        async fn logout(session: Session) -> Result<()> {
            Ok(session.logout().await?)
        }
        let app = Router::new()
            .route("/me", get(me))
            .route("/login/{name}", get(login))
            .route("/logout", get(logout))
            .layer(self.sessions.layer());
        let request = Request::get(path).header(COOKIE, self.cookies.join("; "));
        let response = app.oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
        for line in response.headers().get_all(SET_COOKIE) {
            let pair = line.to_str().unwrap().split(';').next().unwrap();
            self.cookies.retain(|old| old.split('=').next() != pair.split('=').next());
            self.cookies.push(pair.into());
        }
        let status = response.status();
        let body = response.into_body().collect().await.unwrap().to_bytes();
        if status.is_success() { Ok(String::from_utf8(body.into()).unwrap()) } else { Err(status) }
    }
}

const DOWN: Result<String, StatusCode> = Err(StatusCode::SERVICE_UNAVAILABLE);

#[tokio::test(start_paused = true)]
async fn by_default_an_outage_of_any_length_is_an_error() {
    let mut visit = Visit::new(Settings::default()).await;
    let _outage = visit.outage(AFTER * 100).await;
    assert_eq!(visit.get("/me").await, DOWN);
    assert_eq!(visit.get("/login/bob").await, DOWN);
}

#[tokio::test(start_paused = true)]
async fn a_cached_session_is_never_served_unchecked() {
    let mut visit = Visit::with_fallback().await;
    let _outage = visit.outage(AFTER - MOMENT).await;
    assert_eq!(visit.get("/me").await, DOWN);
    sleep(MOMENT * 2).await;
    assert_eq!(visit.get("/me").await.unwrap(), "nobody, Some(Unchecked)");
    visit.cookies.clear();
    assert_eq!(visit.get("/me").await.unwrap(), "nobody, Some(Local)");
}

#[tokio::test(start_paused = true)]
async fn short_outages_do_not_add_up() {
    let mut visit = Visit::with_fallback().await;
    for _ in 0..3 {
        let outage = visit.outage(AFTER - MOMENT).await;
        assert_eq!(visit.get("/me").await, DOWN);
        drop(outage);
        sleep(MOMENT).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_local_login_lasts_for_its_outage_and_the_stored_one_returns() {
    let mut visit = Visit::with_fallback().await;
    let outage = visit.outage(AFTER + MOMENT).await;
    visit.get("/login/bob").await.unwrap();
    assert_eq!(visit.get("/me").await.unwrap(), "bob, Some(Unchecked)");

    drop(outage);
    sleep(MOMENT).await;
    assert_eq!(visit.get("/me").await.unwrap(), "ada, None");
    let _second = visit.outage(AFTER + MOMENT).await;
    assert_eq!(visit.get("/me").await.unwrap(), "nobody, Some(Unchecked)");
}

#[tokio::test(start_paused = true)]
async fn a_logout_that_cannot_reach_the_stored_session_says_so() {
    let mut visit = Visit::with_fallback().await;
    let _outage = visit.outage(AFTER + MOMENT).await;
    visit.get("/login/bob").await.unwrap();
    assert_eq!(visit.get("/logout").await, DOWN);
    assert_eq!(visit.get("/me").await.unwrap(), "nobody, Some(Unchecked)");

    visit.cookies.clear();
    visit.get("/login/bob").await.unwrap();
    visit.get("/logout").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn listeners_hear_of_local_sessions() {
    let mut visit = Visit::with_fallback().await;
    let (heard, mut kinds) = tokio::sync::mpsc::unbounded_channel();
    visit.sessions.listen_async(move |event| {
        heard.send(event.kind).unwrap();
        std::future::ready(())
    });
    let outage = visit.outage(AFTER + MOMENT).await;
    visit.get("/login/bob").await.unwrap();
    drop(outage);
    sleep(MOMENT).await;
    let kinds: Vec<_> = std::iter::from_fn(|| kinds.try_recv().ok()).collect();
    let revoked = EventKind::Destroyed { reason: seshen_tokio::Reason::Revoked, redelivery: false };
    assert_eq!(kinds, [EventKind::Created, EventKind::LoggedIn, revoked]);
}

#[tokio::test(start_paused = true)]
async fn a_header_client_keeps_the_token_that_it_could_not_log_out() {
    let visit =
        Visit::new(Settings::default().fallback_after(AFTER).transport(Transport::Either)).await;
    let _outage = visit.outage(AFTER + MOMENT).await;
    let (_, token) = visit.cookies[0].split_once('=').unwrap();
    let session = visit.sessions.open_request([("x-auth-token", token.as_bytes())], None);
    assert_eq!(session.logout().await.unwrap_err().status(), 503);
    assert!(session.respond(503).await.headers().all(|header| matches!(header, Header::Vary(_))));
}
