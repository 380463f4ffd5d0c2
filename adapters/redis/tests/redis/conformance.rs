//! The whole suite, on every topology. Cases share servers, each in a namespace of its own.

use std::sync::LazyLock;

use seshen_conformance::{Fixture, full_cases, reopen_cases, store_cases};
use seshen_core::store::{Failure, StoreError};
use seshen_redis::RedisStore;
use seshen_servers::{Cluster, Replicated, Sentinel, Server};

use crate::support::patient;

struct At(String);

impl Fixture for At {
    type Store = RedisStore;

    async fn open(&self) -> Result<RedisStore, StoreError> {
        let store = RedisStore::connect(patient(&self.0)).await;
        store.map_err(|error| StoreError::new(Failure::Unavailable, error))
    }
}

macro_rules! topology {
    ($name:ident: $servers:ty = $start:expr) => {
        mod $name {
            use super::*;

            static SERVERS: LazyLock<$servers> = LazyLock::new(|| $start);

            store_cases!(
                #[tokio::test]
                #[ignore = "needs redis-server, run by cargo xtask test"]
                async At(SERVERS.url())
            );
            reopen_cases!(
                #[tokio::test]
                #[ignore = "needs redis-server, run by cargo xtask test"]
                async At(SERVERS.url())
            );
        }
    };
}

topology!(single: Server = Server::start());
topology!(replicated: Replicated = Replicated::start(1, &[]));
topology!(sentinel: Sentinel = Sentinel::start(1, &[]));
topology!(cluster: Cluster = Cluster::start(3, 1, &[]));

/// A server with room for a few hundred records beside its connections' buffers.
struct Small(Server);

impl Small {
    fn start() -> Self {
        // Each command's first use would otherwise allocate a histogram.
        let server = Server::with(&["latency-tracking no"]);
        let used: u64 = server.info("used_memory").unwrap();
        server.run(&["CONFIG", "SET", "maxmemory", &(used + 600_000).to_string()]);
        Self(server)
    }
}

impl Fixture for Small {
    type Store = RedisStore;

    async fn open(&self) -> Result<RedisStore, StoreError> {
        At(self.0.url()).open().await
    }
}

mod small {
    use super::*;

    full_cases!(
        #[tokio::test]
        #[ignore = "needs redis-server, run by cargo xtask test"]
        async Small::start()
    );
}
