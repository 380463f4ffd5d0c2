//! What a server says about itself.

use std::collections::HashMap;

use redis::aio::MultiplexedConnection;
use redis::{InfoDict, RedisResult, Value};
use seshen_core::Timestamp;

/// The state of one primary, for an operator.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Its `host:port` or socket.
    pub address: String,
    /// Its product and version, as in `Redis 7.0.15` or `Valkey 9.1.0`.
    pub version: String,
    /// Its `maxmemory-policy`.
    pub eviction_policy: String,
    /// The bytes in use.
    pub used_memory: u64,
    /// Its `maxmemory`, if it has one.
    pub max_memory: Option<u64>,
    /// What survives its restart.
    pub persistence: Persistence,
    /// How many replicas are online.
    pub replicas: usize,
    /// Its clock.
    pub time: Timestamp,
}

/// What survives a server's restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Persistence {
    /// Nothing: a restart ends every session.
    None,
    /// The last snapshot, which can bring back a session that has ended since.
    Snapshots,
    /// The append-only file up to its last sync. A power loss can undo the latest logouts.
    AppendOnly,
    /// Every acknowledged write (`appendfsync always`).
    EveryWrite,
    /// The server does not allow `CONFIG GET`, and has no append-only file.
    Unknown,
}

impl Diagnosis {
    /// Reads the replies to `INFO` and, where it is allowed, `CONFIG GET save appendfsync`.
    pub(crate) fn new(address: String, info: &InfoDict, config: &HashMap<String, String>) -> Self {
        let text = |name| info.get::<String>(name);
        let setting = |name| config.get(name).map(String::as_str);
        let persistence = match (info.get("aof_enabled"), setting("appendfsync"), setting("save")) {
            (Some(1), Some("always"), _) => Persistence::EveryWrite,
            (Some(1), _, _) => Persistence::AppendOnly,
            (_, _, Some("")) => Persistence::None,
            (_, _, Some(_)) => Persistence::Snapshots,
            (_, _, None) => Persistence::Unknown,
        };
        Self {
            address,
            version: match text("valkey_version") {
                Some(version) => format!("Valkey {version}"),
                None => format!("Redis {}", text("redis_version").unwrap_or_default()),
            },
            eviction_policy: text("maxmemory_policy").unwrap_or_else(|| "unknown".into()),
            used_memory: info.get("used_memory").unwrap_or(0),
            max_memory: info.get("maxmemory").filter(|&bytes| bytes > 0),
            persistence,
            replicas: online_replicas(info).unwrap_or(0),
            time: Timestamp::from_millis(info.get("server_time_usec").unwrap_or(0_u64) / 1000),
        }
    }
}

/// Counts the replicas that can confirm a write, which one in its first sync cannot.
pub(crate) fn online_replicas(info: &InfoDict) -> Option<usize> {
    let lines = (0..info.get("connected_slaves")?)
        .map_while(|number: usize| info.get::<String>(&format!("slave{number}")));
    Some(lines.filter(|line| line.contains("state=online")).count())
}

/// The reply to `HELLO`, which no ACL can deny.
pub(crate) struct Hello(HashMap<String, Value>);

impl Hello {
    pub(crate) async fn ask(connection: &mut MultiplexedConnection) -> RedisResult<Self> {
        redis::cmd("HELLO").arg(3).query_async(connection).await.map(Self)
    }

    pub(crate) fn get(&self, field: &str) -> &str {
        match self.0.get(field) {
            Some(Value::BulkString(text)) => str::from_utf8(text).unwrap_or_default(),
            _ => "",
        }
    }

    pub(crate) fn is_primary(&self) -> bool {
        self.get("role") == "master"
    }
}
