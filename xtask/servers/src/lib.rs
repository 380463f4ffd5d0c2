//! Starts real servers on free loopback ports, for tests, the benchmark and chaos runs.
//!
//! Redis is `$XTASK_REDIS_SERVER`, or else `redis-server` on the `PATH`. A server is killed
//! when it is dropped, or when this process ends in any way, so one may live in a `static`.
//! Every call blocks until it has taken effect, and panics if it cannot. Unix only.

mod cluster;
#[cfg(feature = "demo")]
pub mod demo;
mod port;
mod process;
mod replicated;
mod server;
#[cfg(feature = "tls")]
mod tls;

use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use replicated::{Replicated, Sentinel};
pub use server::Server;
#[cfg(feature = "tls")]
pub use tls::TlsServer;

/// Polls until `ready`, and panics after a minute.
#[track_caller]
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    let began = Instant::now();
    while !ready() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn hosts(servers: &[Server]) -> String {
    servers.iter().map(Server::address).collect::<Vec<_>>().join(",")
}
