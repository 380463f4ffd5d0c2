//! What a request costs in allocations, from its headers to those of its response.

use allocation_counter::measure;
use futures_util::FutureExt;
use seshen_conformance::testing::TestPlatform;
use seshen_core::{Session, Sessions, Settings};
use seshen_memory::MemoryStore;

type Handle = Session<TestPlatform, MemoryStore>;

struct Server {
    sessions: Sessions<TestPlatform, MemoryStore>,
    cookie: String,
}

impl Server {
    /// With a returning client whose session has `attributes` values of `bytes` each.
    fn new(store: Option<MemoryStore>, attributes: usize, bytes: usize) -> Self {
        let sessions =
            Sessions::with_optional_store(Settings::default(), TestPlatform::new(1), store)
                .unwrap();
        let session = sessions.open(None);
        let fill = async {
            for number in 0..attributes {
                session.insert(number.to_string(), "x".repeat(bytes)).await?;
            }
            session.insert("n", 1).await?;
            session.promote().await?;
            session.commit().await
        };
        let committed = fill.now_or_never().unwrap().unwrap();
        let cookie = format!("{}={}", sessions.cookie_name(), committed.token().unwrap().expose());
        Self { sessions, cookie }
    }

    /// The fewest allocations of a few such requests, since tables grow now and then.
    fn cost(&self, cookie: &str, handler: impl AsyncFn(&Handle)) -> u64 {
        let request = async || {
            let session = self.sessions.open_request([("cookie", cookie.as_bytes())], None);
            handler(&session).await;
            let reply = match session.try_respond(200) {
                Some(reply) => reply,
                None => session.respond(200).await,
            };
            assert!(reply.error.is_none());
            reply.headers().for_each(drop);
        };
        let once = || measure(|| request().now_or_never().unwrap()).count_total;
        std::iter::repeat_with(once).take(200).min().unwrap()
    }

    /// Of a request that ignores the session, a read, a write and a creation.
    fn costs(&self) -> [u64; 4] {
        let read = async |session: &Handle| assert_eq!(session.get("n").await.unwrap(), Some(1));
        let write = async |session: &Handle| session.insert("n", 1).await.unwrap();
        let ours = &self.cookie;
        [
            self.cost(ours, async |_| ()),
            self.cost(ours, read),
            self.cost(ours, write),
            self.cost("", write),
        ]
    }
}

#[test]
fn with_no_store_a_read_allocates_only_the_handle_whatever_the_session_holds() {
    for (attributes, bytes) in [(4, 50), (200, 50), (1, 100_000)] {
        assert_eq!(Server::new(None, attributes, bytes).costs(), [2, 2, 6, 7]);
    }
}

#[test]
fn in_a_cluster_a_store_call_adds_its_future_whatever_the_session_holds() {
    for (attributes, bytes) in [(4, 50), (200, 50), (1, 100_000)] {
        assert_eq!(Server::new(Some(MemoryStore::new()), attributes, bytes).costs(), [2, 4, 9, 8]);
    }
}
