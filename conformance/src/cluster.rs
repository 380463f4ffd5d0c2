//! Managers on the store under test, in virtual time.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use futures_util::future::try_join;
use seshen_core::store::{Key, Kind};
use seshen_core::{Attribute, EventKind, Id, Login, Postcard, Reason, Settings, Timestamp};

use crate::check::{Checked, Happened, ensure};
use crate::handle::Handle;
use crate::rig::Rig;
use crate::testing::{Faults, LocalFaulty, TestPlatform};

type Link = LocalFaulty<Handle>;
pub(crate) type Sessions = seshen_core::Sessions<TestPlatform, Link>;
pub(crate) type Session = seshen_core::Session<TestPlatform, Link>;
pub(crate) type Subscription = seshen_core::Subscription<TestPlatform, Link>;

// The defaults, which the cases rely on but do not set.
pub(crate) const IDLE: Duration = Duration::from_secs(30 * 60);
pub(crate) const IDLE_FOR_NEW: Duration = Duration::from_secs(10 * 60);
pub(crate) const SAVE_PERIOD: Duration = Duration::from_secs(1);
pub(crate) const LEASE: Duration = Duration::from_secs(60);
/// The longest that a sweep leaves what is due, which is on its first pass.
pub(crate) const GRACE: Duration = Duration::from_secs(3 * 60);

/// Postcard, so that a device links no JSON.
pub(crate) const fn number(name: &'static str) -> Attribute<u32, Postcard> {
    Attribute::postcard(name, 1)
}

pub(crate) const COUNT: Attribute<u32, Postcard> = number("count");

/// A manager, and the faults of its link to the store.
pub(crate) struct Node {
    pub(crate) sessions: Sessions,
    pub(crate) faults: Faults,
}

/// What a client keeps of its session.
#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) id: Id,
    pub(crate) token: String,
}

impl Client {
    /// Commits a request that must hand out a token.
    pub(crate) async fn answered(request: &Session, id: Id) -> Checked<Self> {
        match request.commit().await?.token() {
            Some(token) => Ok(Self { id, token: token.expose().into() }),
            None => Err(Happened("a new session or a login gave no token".into())),
        }
    }
}

impl Node {
    /// A manager with the default settings, but for a cache that fits the fixture's limits.
    pub(crate) fn start(
        rig: &Rig,
        platform: &TestPlatform,
        number: usize,
        adjust: impl FnOnce(Settings) -> Settings,
    ) -> Checked<Self> {
        let settings = Settings::default()
            .namespace(rig.namespace)
            .max_active_sessions(rig.limits.records)
            .max_cache_size(rig.limits.record_size * 8);
        let faults = Faults::new();
        faults.interleave(rig.rng.clone());
        let link = faults.wrap_local(rig.node(number).clone());
        Ok(Self {
            sessions: Sessions::with_store(adjust(settings), platform.clone(), link)?,
            faults,
        })
    }

    /// Begins a request.
    pub(crate) fn open(&self, client: &Client) -> Session {
        self.sessions.open(Some(&client.token))
    }

    /// An anonymous session with [`COUNT`] at zero, whose token has come back.
    pub(crate) async fn guest(&self) -> Checked<Client> {
        let request = self.sessions.open(None);
        request.insert(COUNT, 0).await?;
        let client = Client::answered(&request, request.start().await?).await?;
        self.serves(&client, Some(0)).await?;
        Ok(client)
    }

    /// A login by a client with or without a session. The inner error is the manager's answer.
    pub(crate) async fn try_login(
        &self,
        client: Option<&Client>,
        login: &Login,
    ) -> Checked<seshen_core::Result<Client>> {
        let request = self.sessions.open(client.map(|client| &client.token[..]));
        match request.login(login.clone()).await {
            Ok(logged_in) => Client::answered(&request, logged_in.id).await.map(Ok),
            Err(error) => Ok(Err(error)),
        }
    }

    /// A guest who has then logged in, and whose new token has come back.
    pub(crate) async fn member(&self, login: &Login) -> Checked<Client> {
        let client = self.try_login(Some(&self.guest().await?), login).await??;
        self.serves(&client, Some(0)).await?;
        Ok(client)
    }

    /// Checks the [`COUNT`] that a request reads; `None` for no session.
    pub(crate) async fn serves(&self, client: &Client, count: Option<u32>) -> Checked {
        let found = self.open(client).get(COUNT).await?;
        ensure!(found == count, "a request read {found:?} from its session, not {count:?}");
        Ok(())
    }

    /// Whether the client's token opens a login. Asking does not count as use.
    pub(crate) async fn is_logged_in(&self, client: &Client) -> Checked<bool> {
        Ok(self.open(client).peek().await?.is_some_and(|session| session.account().is_some()))
    }
}

/// Two nodes with one clock.
pub(crate) struct Cluster<'a> {
    rig: &'a Rig,
    pub(crate) platform: TestPlatform,
    pub(crate) nodes: [Node; 2],
}

impl<'a> Cluster<'a> {
    pub(crate) fn start(rig: &'a Rig) -> Checked<Self> {
        let platform = TestPlatform::default();
        let nodes = [Self::join(rig, &platform, 0)?, Self::join(rig, &platform, 1)?];
        Ok(Self { rig, platform, nodes })
    }

    /// Two managers on one store must check their caches, even if it does not call itself shared.
    fn join(rig: &Rig, platform: &TestPlatform, number: usize) -> Checked<Node> {
        Node::start(rig, platform, number, |settings| settings.cluster(true))
    }

    /// A further node, with an empty cache.
    pub(crate) fn fresh_node(&self) -> Checked<Node> {
        Self::join(self.rig, &self.platform, 0)
    }

    /// The nodes in turn.
    pub(crate) fn node(&self, number: usize) -> &Node {
        &self.nodes[number % 2]
    }

    pub(crate) fn wait(&self, duration: Duration) {
        self.platform.clock.advance(duration);
    }

    pub(crate) async fn serves(&self, client: &Client, count: Option<u32>) -> Checked {
        self.nodes[1].serves(client, count).await?;
        self.nodes[0].serves(client, count).await
    }

    /// Both nodes sweep at once.
    pub(crate) async fn sweep(&self) -> Checked {
        let [a, b] = self.nodes.each_ref().map(|node| Box::pin(node.sessions.sweep()));
        Ok(try_join(a, b).await.map(drop)?)
    }

    /// Lets every session expire, sweeps, and checks that the store is then empty.
    pub(crate) async fn leaves_nothing(&self) -> Checked {
        // Account lists are looked at once in an idle limit, so the last may take two.
        for _ in 0..2 {
            self.wait(IDLE + SAVE_PERIOD + GRACE);
            self.sweep().await?;
        }
        holds_nothing(self.rig).await
    }
}

pub(crate) async fn holds_nothing(rig: &Rig) -> Checked {
    for kind in Kind::ALL {
        let left = rig.walk(&Key { kind, ..rig.key() }, Timestamp::MAX, 64).all().await?.len();
        ensure!(left == 0, "{left} {} records were left in the store", kind.name());
    }
    Ok(())
}

/// A destroyed event.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct End {
    pub(crate) id: Id,
    pub(crate) reason: &'static str,
    pub(crate) redelivery: bool,
    pub(crate) count: Option<u32>,
}

impl End {
    /// The first delivery for a session whose [`COUNT`] is zero.
    pub(crate) fn of(client: &Client, reason: Reason) -> Self {
        Self { id: client.id, reason: reason.name(), redelivery: false, count: Some(0) }
    }

    /// Takes the waiting events, and returns the ends among them in order of id.
    pub(crate) fn heard(listeners: &mut [Subscription]) -> Checked<Vec<Self>> {
        let mut ends = Vec::new();
        for listener in listeners {
            while let Some(event) = listener.try_next() {
                if let EventKind::Destroyed { reason, redelivery } = event.kind {
                    let (id, count) = (event.session.id(), event.session.get(COUNT)?);
                    ends.push(Self { id, reason: reason.name(), redelivery, count });
                }
            }
        }
        ends.sort_unstable();
        Ok(ends)
    }
}
