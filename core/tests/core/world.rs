//! One clock, one store and two nodes, and the things that clients do to them.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use seshen_conformance::testing::{Call, Calls, Fault, Faults, Injected, TestPlatform};
use seshen_core::{
    Clock, EventKind, Id, Login, Reason, Result, Session, SessionInfo, Sessions, Settings,
    Subscription, Timestamp,
};

use crate::probe::Probe;
pub(crate) use crate::task::{Run, Task};

pub(crate) type Node = Sessions<TestPlatform, Probe>;
pub(crate) type Handle = Session<TestPlatform, Probe>;
pub(crate) type Listener = Subscription<TestPlatform, Probe>;

pub(crate) const TICK: Duration = Duration::from_millis(1);

// The defaults that the manual promises.
pub(crate) const IDLE: Duration = minutes(30);
pub(crate) const IDLE_FOR_NEW: Duration = minutes(10);
pub(crate) const LIFETIME: Duration = minutes(24 * 60);
pub(crate) const GRACE: Duration = seconds(60);
pub(crate) const LEASE: Duration = seconds(60);
pub(crate) const WINDOW: Duration = seconds(30);
pub(crate) const SAVE_PERIOD: Duration = seconds(1);
pub(crate) const STORE_TIMEOUT: Duration = seconds(5);

pub(crate) const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) const fn minutes(count: u64) -> Duration {
    seconds(count * 60)
}

pub(crate) fn defaults() -> Settings {
    Settings::default()
}

macro_rules! assert_matches {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => panic!("{other:?} is not {}", stringify!($pattern)),
        }
    };
}
pub(crate) use assert_matches;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    NoStore,
    Standalone,
    Cluster,
}

pub(crate) struct World {
    pub(crate) mode: Mode,
    pub(crate) a: Node,
    /// Another node in a cluster, and otherwise the same one.
    pub(crate) b: Node,
    pub(crate) platform: TestPlatform,
    pub(crate) store: Probe,
    pub(crate) faults: Faults,
    settings: Settings,
}

impl World {
    pub(crate) fn new(mode: Mode, settings: Settings) -> Self {
        Self::with(mode, settings, |_| {})
    }

    pub(crate) fn with(mode: Mode, settings: Settings, adjust: impl FnOnce(&mut Probe)) -> Self {
        let (platform, faults) = (TestPlatform::new(1), Faults::new());
        let mut store = Probe::new(&faults, mode == Mode::Cluster);
        adjust(&mut store);
        let node = || start(mode, settings.clone(), &platform, &store);
        let a = node();
        let b = if mode == Mode::Cluster { node() } else { a.clone() };
        Self { mode, a, b, platform, store, faults, settings }
    }

    /// A world in each mode.
    pub(crate) fn each(settings: Settings) -> impl Iterator<Item = Self> {
        let modes = [Mode::NoStore, Mode::Standalone, Mode::Cluster];
        modes.into_iter().map(move |mode| Self::new(mode, settings.clone()))
    }

    /// A world in each mode that has a store.
    pub(crate) fn stored(settings: Settings) -> impl Iterator<Item = Self> {
        Self::each(settings).skip(1)
    }

    /// A further node, or the same one after a restart.
    pub(crate) fn node(&self) -> Node {
        self.node_with(self.settings.clone())
    }

    pub(crate) fn node_with(&self, settings: Settings) -> Node {
        start(self.mode, settings, &self.platform, &self.store)
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.platform.now()
    }

    pub(crate) fn advance(&self, duration: Duration) {
        self.platform.clock.advance(duration);
    }

    /// What an idle limit is lengthened by, so that spacing the touches never shortens it.
    pub(crate) fn slack(&self) -> Duration {
        if self.mode == Mode::NoStore { Duration::ZERO } else { SAVE_PERIOD }
    }

    /// Runs a call for up to `limit`, letting time pass whenever it waits.
    pub(crate) fn run_for<T>(&self, limit: Duration, task: &mut Task<'_, T>) -> Option<T> {
        let end = self.now() + limit;
        loop {
            let output = task.run();
            if output.is_some() || self.now() == end {
                return output;
            }
            self.advance(
                self.platform.clock.next_wake().unwrap_or(limit).min(end.since(self.now())),
            );
        }
    }

    /// The output of a call, and how long it took.
    #[track_caller]
    pub(crate) fn timed<T>(&self, call: impl Future<Output = T>) -> (T, Duration) {
        let start = self.now();
        (self.run_for(LIFETIME, &mut Task::new(call)).unwrap(), self.now().since(start))
    }

    /// How many store calls `work` makes.
    pub(crate) fn trips<T>(&self, work: impl FnOnce() -> T) -> usize {
        self.faults.reset_counts();
        work();
        self.faults.total()
    }

    /// Strikes one swap, after sparing `skip`.
    pub(crate) fn strike_swap(&self, skip: usize, fault: Fault) -> Injected {
        self.faults.inject(Calls::of(Call::Swap).skip(skip).take(1), fault)
    }

    pub(crate) fn outage(&self, fault: Fault) -> Injected {
        self.faults.inject(Calls::all(), fault)
    }

    /// Sweeps on a node that is past its first, more careful pass.
    #[track_caller]
    pub(crate) fn sweep_after_grace(&self, node: &Node) {
        node.sweep().ok();
        self.advance(GRACE);
        node.sweep().ok();
    }
}

fn start(mode: Mode, settings: Settings, platform: &TestPlatform, store: &Probe) -> Node {
    let store = (mode != Mode::NoStore).then(|| store.clone());
    Sessions::with_optional_store(settings, platform.clone(), store).unwrap()
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the mode {:?}", self.mode);
        }
    }
}

/// Whole requests. Each session that these make has the attribute `n`.
pub(crate) trait Client {
    /// A handle that has read its session, as a request in flight has.
    fn resume(&self, token: &str) -> Handle;
    /// The token of a new session.
    fn visitor(&self) -> String;
    /// The token of a normal anonymous session.
    fn guest(&self) -> String;
    /// The token of a logged-in session. It has come back once.
    fn member(&self, login: impl Into<Login>) -> String;
    /// Logs in, and returns the new token.
    fn sign_in(&self, token: Option<&str>, login: impl Into<Login>) -> Result<String>;
    /// Whether the token opens a session. This counts as use.
    fn serves(&self, token: &str) -> bool;
    fn peek(&self, token: &str) -> Option<SessionInfo>;
    fn read(&self, token: &str, name: &str) -> Option<u64>;
    fn write(&self, token: &str, name: &str, value: u64);
}

impl Client for Node {
    #[track_caller]
    fn resume(&self, token: &str) -> Handle {
        let session = self.open(Some(token));
        session.info().ok().expect("the token opens nothing");
        session
    }

    #[track_caller]
    fn visitor(&self) -> String {
        let session = self.open(None);
        session.insert("n", 0).ok();
        token_of(&session)
    }

    #[track_caller]
    fn guest(&self) -> String {
        let token = self.visitor();
        assert!(self.serves(&token));
        token
    }

    #[track_caller]
    fn member(&self, login: impl Into<Login>) -> String {
        let token = self.sign_in(Some(&self.visitor()), login).unwrap();
        assert!(self.serves(&token));
        token
    }

    fn sign_in(&self, token: Option<&str>, login: impl Into<Login>) -> Result<String> {
        let session = self.open(token);
        session.login(login).now().map(|_| token_of(&session))
    }

    #[track_caller]
    fn serves(&self, token: &str) -> bool {
        self.open(Some(token)).info().ok().is_some()
    }

    #[track_caller]
    fn peek(&self, token: &str) -> Option<SessionInfo> {
        self.open(Some(token)).peek().ok()
    }

    #[track_caller]
    fn read(&self, token: &str, name: &str) -> Option<u64> {
        self.open(Some(token)).get(name).ok()
    }

    #[track_caller]
    fn write(&self, token: &str, name: &str, value: u64) {
        let session = self.resume(token);
        session.insert(name, value).ok();
        session.commit().ok();
    }
}

/// Commits, and returns the token that the client is given.
#[track_caller]
pub(crate) fn token_of(session: &Handle) -> String {
    session.commit().ok().token().expect("no token was issued").expose().into()
}

pub(crate) fn bytes_of(token: &str) -> Vec<u8> {
    URL_SAFE_NO_PAD.decode(token.split('.').next().unwrap()).unwrap()
}

pub(crate) fn id_of(token: &str) -> Id {
    Id::from_bytes(*bytes_of(token).first_chunk().unwrap())
}

/// The token with one bit of this byte changed.
pub(crate) fn altered(token: &str, at: usize) -> String {
    let mut bytes = bytes_of(token);
    bytes[at] ^= 1;
    URL_SAFE_NO_PAD.encode(bytes)
}

/// Handles all that the listener has waiting.
pub(crate) fn heard(listener: &mut Listener) -> Vec<EventKind> {
    std::iter::from_fn(|| listener.try_next()).map(|event| event.kind).collect()
}

/// The same, keeping the reason of each destroyed event and whether it is a redelivery.
pub(crate) fn ends(listener: &mut Listener) -> Vec<(Reason, bool)> {
    let end = |kind| match kind {
        EventKind::Destroyed { reason, redelivery } => Some((reason, redelivery)),
        _ => None,
    };
    heard(listener).into_iter().filter_map(end).collect()
}
