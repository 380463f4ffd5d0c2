//! A server node, its store and a client, in virtual time.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use http::{Request, Response, request};
use seshen_conformance::testing::{Faults, ManualClock};
use seshen_memory::MemoryStore;
use seshen_tokio::core::Result;
use seshen_tokio::store::AnyStore;
use seshen_tokio::{Clock, Session, Sessions, Settings, Timestamp, Tokio};
use tokio::sync::oneshot;
use tokio::task::LocalSet;
use tokio::time::Instant;

use crate::{Handler, Page};

/// Sends a request from a peer through a framework.
pub type Serve = fn(Sessions, Request<Handler>, SocketAddr) -> LocalBoxFuture<'static, Page>;

/// Runs a case with tokio's clock paused, so that it jumps whenever every task waits.
pub fn run(case: impl Future<Output = ()>) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    let patient = async { tokio::time::timeout(Duration::from_hours(24), case).await };
    LocalSet::new().block_on(&runtime, patient).expect("the case should end");
}

pub(crate) const PEER: &str = "192.0.2.1";

#[derive(Clone, Copy)]
struct PausedClock(Instant);

impl Clock for PausedClock {
    fn now(&self) -> Timestamp {
        ManualClock::START + self.0.elapsed()
    }
}

pub(crate) struct Rig {
    pub(crate) sessions: Sessions,
    pub(crate) faults: Faults,
    store: MemoryStore,
    serve: Serve,
}

impl Rig {
    pub(crate) fn new(serve: Serve) -> Self {
        Self::with(serve, Settings::default())
    }

    pub(crate) fn with(serve: Serve, settings: Settings) -> Self {
        let platform = Tokio::default().with_clock(PausedClock(Instant::now()));
        Self::on(MemoryStore::new(), platform, serve, settings)
    }

    /// Another node on the same store, with faults of its own.
    pub(crate) fn neighbour(&self) -> Self {
        let platform = self.sessions.platform().clone();
        Self::on(self.store.clone(), platform, self.serve, Settings::default())
    }

    fn on(store: MemoryStore, platform: Tokio, serve: Serve, settings: Settings) -> Self {
        let faults = Faults::new();
        let faulty = AnyStore::new(faults.wrap(store.clone()));
        let sessions = Sessions::with_platform(settings, Some(faulty), platform).unwrap();
        Self { sessions, faults, store, serve }
    }

    /// A request with no headers.
    pub(crate) fn request(&self) -> Visit<'_> {
        Visit { rig: self, head: Request::builder() }
    }

    /// A request with one `Cookie` header.
    pub(crate) fn cookie(&self, line: &str) -> Visit<'_> {
        self.request().header("cookie", line)
    }

    /// The cookie of a session that holds `n`, and has been back once.
    pub(crate) async fn visitor(&self, n: u32) -> String {
        let cookie = self.request().write(n).await.cookie();
        assert_eq!(self.cookie(&cookie).read().await.text, format!("Some({n})"));
        cookie
    }

    /// Counts store calls from now on, once the housekeeper has had its turn.
    pub(crate) async fn reset_counts(&self) {
        tokio::time::sleep(Duration::from_millis(1)).await;
        self.faults.reset_counts();
    }
}

pub(crate) struct Visit<'a> {
    rig: &'a Rig,
    head: request::Builder,
}

impl Visit<'_> {
    pub(crate) fn header(self, name: &str, value: impl AsRef<[u8]>) -> Self {
        Self { head: self.head.header(name, value.as_ref()), ..self }
    }

    /// Sends it to a handler that makes the whole response.
    pub(crate) async fn respond<F>(
        self,
        handle: impl FnOnce(Session) -> F + Send + Sync + 'static,
    ) -> Page
    where
        F: Future<Output = Result<Response<String>>> + Send + 'static,
    {
        let request = self.head.body(Handler::new(handle)).unwrap();
        let peer = SocketAddr::new(PEER.parse().unwrap(), 50_000);
        (self.rig.serve)(self.rig.sessions.clone(), request, peer).await
    }

    /// Sends it to a handler whose result, as `Debug` shows it, is the body.
    pub(crate) async fn run<F, T>(
        self,
        handle: impl FnOnce(Session) -> F + Send + Sync + 'static,
    ) -> Page
    where
        F: Future<Output = Result<T>> + Send + 'static,
        T: Debug,
    {
        self.respond(async |session| Ok(Response::new(format!("{:?}", handle(session).await?))))
            .await
    }

    pub(crate) async fn read(self) -> Page {
        self.run(async |session| session.get::<u32>("n").await).await
    }

    pub(crate) async fn write(self, n: u32) -> Page {
        self.run(async move |session| session.insert("n", n).await).await
    }

    pub(crate) async fn login(self, name: &'static str) -> Page {
        self.run(async move |session| session.login(name).await.map(drop)).await
    }

    pub(crate) async fn logout(self) -> Page {
        self.run(async |session| session.logout().await).await
    }

    /// Reads, and keeps the handle past the response as a WebSocket's task does.
    pub(crate) async fn keep(self) -> (Page, Session) {
        let (keep, kept) = oneshot::channel();
        let page = self.run(async |session| {
            keep.send(session.clone()).unwrap();
            session.get::<u32>("n").await
        });
        (page.await, kept.await.unwrap())
    }
}

pub(crate) fn status(code: u16) -> Response<String> {
    Response::builder().status(code).body("from the handler".into()).unwrap()
}

/// The value in a cookie's `name=value`.
pub(crate) fn token(cookie: &str) -> &str {
    cookie.split_once('=').unwrap().1
}
