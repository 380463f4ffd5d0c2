use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use seshen_core::typed::duration;

use crate::ConnectError;

/// How to reach Redis. Only [`url`](Self::url) is required, and `Debug` shows no credential.
///
/// In a configuration file, durations are seconds or text such as `"500ms"`, and unknown keys are refused.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RedisConfig {
    /// The servers, and how they are arranged.
    ///
    /// | URL | arrangement |
    /// |---|---|
    /// | `redis://host:6379/0` | one server, with an optional database |
    /// | `redis://a:6379,b:6379/0` | a primary and its replicas, in any order |
    /// | `redis+sentinel://a:26379,b:26379/service/0` | these Sentinels name the primary |
    /// | `redis+cluster://a:6379,b:6379` | some nodes of a Cluster |
    /// | `redis+unix:///run/redis.sock` | one server on a Unix socket |
    ///
    /// `user:password@` or `:password@` may precede the hosts. `rediss` in place of `redis` turns
    /// on TLS, with the `tls` feature.
    pub url: String,
    /// The ACL user, in place of the URL's.
    pub username: Option<String>,
    /// The password, in place of the URL's. It needs no percent-encoding.
    pub password: Option<String>,
    /// The ACL user on the Sentinels, which do not get the primary's credentials.
    pub sentinel_username: Option<String>,
    /// The password of the Sentinels.
    pub sentinel_password: Option<String>,
    /// Certificates for a `rediss` URL.
    pub tls: TlsFiles,
    /// How many multiplexed connections to each primary share the calls: 1 to 32, by default 2.
    pub pool_size: usize,
    /// How many calls may wait for one primary before more are refused. By default 16,384.
    pub max_pending: usize,
    /// The limit on opening a connection. By default 1 s.
    #[serde(deserialize_with = "duration")]
    pub connect_timeout: Duration,
    /// How long a server may leave a command unanswered before it counts as down. By default 2 s.
    #[serde(deserialize_with = "duration")]
    pub response_timeout: Duration,
    /// The idle time before TCP keep-alive probes begin. By default 30 s; zero sends none.
    #[serde(deserialize_with = "duration")]
    pub keep_alive: Duration,
    /// How many replicas must confirm a login, logout or revocation.
    ///
    /// By default one, while the primary has a replica online. Zero never waits.
    pub wait_for_replicas: Option<usize>,
    /// How long to wait for those replicas. By default 1 s.
    #[serde(deserialize_with = "duration")]
    pub replica_timeout: Duration,
    /// For NAT: from the `host:port` that a server announces to the one that reaches it.
    pub address_map: BTreeMap<String, String>,
    /// A client of your own, whose credentials, database, TLS and TCP settings are used as they are.
    ///
    /// Its address is the one server, unless [`url`](Self::url) names others.
    #[serde(skip)]
    pub client: Option<redis::Client>,
    /// Options for each connection to a data server, such as a resolver or rotating credentials.
    ///
    /// The store sets the timeouts and the push sender itself.
    #[serde(skip)]
    pub connection_options: redis::AsyncConnectionConfig,
}

/// PEM files for TLS.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TlsFiles {
    /// The authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The certificate to present, to a server that asks for one.
    pub cert_file: Option<PathBuf>,
    /// That certificate's private key.
    pub key_file: Option<PathBuf>,
}

impl RedisConfig {
    /// The defaults, with this [`url`](Self::url).
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    pub(crate) fn check_limits(&self) -> Result<(), ConnectError> {
        let counts =
            [("pool_size", self.pool_size, 32), ("max_pending", self.max_pending, 1 << 24)];
        for (name, count, most) in counts {
            if !(1..=most).contains(&count) {
                return Err(ConnectError::config(format!("`{name}` is {count}, not 1 to {most}")));
            }
        }
        let timeouts = [
            ("connect_timeout", self.connect_timeout),
            ("response_timeout", self.response_timeout),
            ("replica_timeout", self.replica_timeout),
        ];
        let hour = Duration::from_secs(3600);
        for (name, timeout) in timeouts {
            if !(Duration::from_millis(1)..=hour).contains(&timeout) {
                return Err(ConnectError::config(format!("`{name}` must be from 1ms to 1h")));
            }
        }
        if !self.keep_alive.is_zero() && !(Duration::from_secs(1)..=hour).contains(&self.keep_alive)
        {
            return Err(ConnectError::config("`keep_alive` must be zero, or from 1s to 1h"));
        }
        Ok(())
    }
}

/// The defaults, with no URL yet.
impl Default for RedisConfig {
    fn default() -> Self {
        Self {
            url: String::new(),
            username: None,
            password: None,
            sentinel_username: None,
            sentinel_password: None,
            tls: TlsFiles::default(),
            pool_size: 2,
            max_pending: 16_384,
            connect_timeout: Duration::from_secs(1),
            response_timeout: Duration::from_secs(2),
            keep_alive: Duration::from_secs(30),
            wait_for_replicas: None,
            replica_timeout: Duration::from_secs(1),
            address_map: BTreeMap::new(),
            client: None,
            connection_options: redis::AsyncConnectionConfig::new(),
        }
    }
}

impl From<&str> for RedisConfig {
    fn from(url: &str) -> Self {
        Self::new(url)
    }
}

impl From<&String> for RedisConfig {
    fn from(url: &String) -> Self {
        Self::new(url)
    }
}

impl From<String> for RedisConfig {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}

impl From<redis::Client> for RedisConfig {
    fn from(client: redis::Client) -> Self {
        Self { client: Some(client), ..Self::default() }
    }
}

impl fmt::Debug for RedisConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let topology = self.url.parse::<crate::url::Url>().ok().map(|url| url.topology);
        f.debug_struct("RedisConfig")
            .field("topology", &topology)
            .field("tls", &self.tls)
            .field("pool_size", &self.pool_size)
            .field("max_pending", &self.max_pending)
            .field("connect_timeout", &self.connect_timeout)
            .field("response_timeout", &self.response_timeout)
            .field("keep_alive", &self.keep_alive)
            .field("wait_for_replicas", &self.wait_for_replicas)
            .field("replica_timeout", &self.replica_timeout)
            .field("address_map", &self.address_map)
            .finish_non_exhaustive()
    }
}
