//! A manager with one session, the same for every input.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_executor::block_on;
use seshen_core::{
    Clock, NoEntropy, Platform, Rng, SeatLimit, Sessions, Settings, Timer, Timestamp, TokenPair,
    TokenTerms, Transport,
};
use seshen_memory::MemoryStore;

pub(crate) const MINUTE: Duration = Duration::from_secs(60);

pub(crate) struct Rig {
    pub(crate) node: Sessions<Bench, MemoryStore>,
    pub(crate) token: String,
    pub(crate) pair: TokenPair,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let settings = Settings::default().max_active_sessions(8).trusted_proxies(1);
        let settings =
            settings.transport(Transport::Either).realm("default", SeatLimit::Replace(2));
        let now = Timestamp::from_millis(1 << 40).into();
        let platform = Bench { now, rng: fastrand::Rng::with_seed(1).into() };
        let node = Sessions::with_store(settings, platform, MemoryStore::new()).unwrap();
        block_on(async {
            let session = node.open(None);
            session.insert("n", 1).await.unwrap();
            session.insert("cart", ["tea", "jam"]).await.unwrap();
            session.login("ada").await.unwrap();
            let pair = session.issue_tokens(TokenTerms::new(MINUTE, 60 * MINUTE)).await.unwrap();
            let token = session.commit().await.unwrap().token().unwrap().expose().into();
            Self { node, token, pair }
        })
    }
}

pub(crate) struct Bench {
    now: Cell<Timestamp>,
    rng: RefCell<fastrand::Rng>,
}

impl Bench {
    pub(crate) fn advance(&self, duration: Duration) {
        self.now.update(|now| now + duration);
    }
}

impl Clock for Bench {
    fn now(&self) -> Timestamp {
        self.now.get()
    }
}

impl Rng for Bench {
    fn fill(&self, out: &mut [u8]) -> Result<(), NoEntropy> {
        self.rng.borrow_mut().fill(out);
        Ok(())
    }
}

impl Timer for Bench {
    fn sleep(&self, _: Duration) -> impl Future<Output = ()> {
        std::future::pending()
    }
}

impl Platform for Bench {
    type Mutex = spin::Mutex<()>;
}
