//! The Redis and Valkey store of the Seshen session manager.
//!
//! ```no_run
//! # async fn example() -> Result<(), seshen_redis::ConnectError> {
//! let store = seshen_redis::RedisStore::connect("redis://127.0.0.1:6379").await?;
//! # Ok(()) }
//! ```
//!
//! The URL chooses among one server, a primary with replicas, Sentinel and Cluster: see
//! [`RedisConfig::url`]. It needs Redis 7.0 or later, or Valkey.

// A call's way down: `store` makes it a `request`, the `router` picks the `node` that holds its
// shard, and one of that node's `lane`s sends it with the others that wait, as a `batch`.
// Meanwhile `topology` tells the router where the shards are.
mod batch;
mod config;
mod diagnosis;
mod dialer;
mod due;
mod error;
mod lane;
mod layout;
mod node;
mod notices;
mod request;
mod router;
mod script;
mod sizes;
mod store;
mod topology;
mod url;

pub use config::{RedisConfig, TlsFiles};
pub use diagnosis::{Diagnosis, Persistence};
pub use error::ConnectError;
/// The client library, for [`RedisConfig::client`].
pub use redis;
pub use store::RedisStore;
