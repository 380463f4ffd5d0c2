//! Opens connections.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::{TcpSettings, socket2::TcpKeepalive};
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo,
    ProtocolVersion, PushInfo, RedisConnectionInfo, RedisError, RedisResult,
};

use crate::error::Cause;
use crate::topology::Topology;
use crate::url::{Address, Url};
use crate::{ConnectError, RedisConfig, TlsFiles};

/// Everything about a connection but where it leads.
#[derive(Clone)]
pub(crate) struct Dialer {
    template: ConnectionInfo,
    options: AsyncConnectionConfig,
    address_map: HashMap<Address, Address>,
    pub(crate) timeout: Duration,
}

impl Dialer {
    /// Reads from the configuration how to connect, and to what.
    pub(crate) fn new(config: &RedisConfig) -> Result<(Self, Topology), ConnectError> {
        let (template, topology) = match &config.client {
            Some(client) => from_client(client, config)?,
            None if config.url.is_empty() => return Err(ConnectError::config("`url` is missing")),
            None => from_url(config.url.parse()?, config)?,
        };
        let address = |text: &String| {
            Address::parse(text, None).ok_or_else(|| {
                ConnectError::config(format!("{text:?} in `address_map` is not `host:port`"))
            })
        };
        let pairs = config.address_map.iter().map(|(from, to)| Ok((address(from)?, address(to)?)));
        let dialer = Self {
            template,
            options: config.connection_options.clone(),
            address_map: pairs.collect::<Result<_, ConnectError>>()?,
            timeout: config.connect_timeout,
        };
        Ok((dialer, topology))
    }

    /// The same, but with the Sentinels' credentials.
    pub(crate) fn for_sentinels(&self, config: &RedisConfig) -> Self {
        let login = login(config.sentinel_username.as_ref(), config.sentinel_password.as_ref());
        let template = self.template.clone().set_redis_settings(login);
        Self { template, options: AsyncConnectionConfig::new(), ..self.clone() }
    }

    pub(crate) fn database(&self) -> i64 {
        self.template.redis_settings().db()
    }

    /// Connects and logs in. `on_push` gets published messages, and word of a disconnection.
    pub(crate) async fn connect(
        &self,
        server: &Address,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<MultiplexedConnection, Cause> {
        let server = self.address_map.get(server).unwrap_or(server);
        let address = match (server.clone(), self.template.addr().clone()) {
            (Address::Tcp(host, port), ConnectionAddr::TcpTls { insecure, tls_params, .. }) => {
                ConnectionAddr::TcpTls { host, port, insecure, tls_params }
            }
            (Address::Tcp(host, port), _) => ConnectionAddr::Tcp(host, port),
            (Address::Unix(path), _) => ConnectionAddr::Unix(path),
        };
        let settings = self.template.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let info = self.template.clone().set_addr(address).set_redis_settings(settings);
        let options = self.options.clone().set_connection_timeout(None).set_response_timeout(None);
        let options = options.set_push_sender(move |push| {
            on_push(push);
            Ok::<_, Infallible>(())
        });
        let connecting = async {
            Client::open(info)?.get_multiplexed_async_connection_with_config(&options).await
        };
        within(self.timeout, server, connecting).await
    }
}

/// Limits the time of an exchange with a server, and names the server in any error.
pub(crate) async fn within<T>(
    limit: Duration,
    server: &Address,
    exchange: impl Future<Output = RedisResult<T>>,
) -> Result<T, Cause> {
    match tokio::time::timeout(limit, exchange).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(error)) => Err(explain(server, &error)),
        Err(_) => Err(Cause::at(server, format_args!("no answer within {limit:?}"))),
    }
}

fn explain(server: &Address, error: &RedisError) -> Cause {
    match error.code() {
        Some("NOAUTH") => Cause::at(server, "it requires a password, and none is configured"),
        Some("WRONGPASS") => Cause::at(server, "it refused the user name or password"),
        _ => Cause::at(server, error),
    }
}

fn login(username: Option<&String>, password: Option<&String>) -> RedisConnectionInfo {
    let mut login = RedisConnectionInfo::default().set_skip_set_lib_name();
    if let Some(username) = username {
        // Without a password the client would not log in at all, and so be the default user.
        login = login.set_username(username).set_password("");
    }
    if let Some(password) = password {
        login = login.set_password(password);
    }
    login
}

fn from_client(
    client: &Client,
    config: &RedisConfig,
) -> Result<(ConnectionInfo, Topology), ConnectError> {
    let template = client.get_connection_info().clone();
    let (own, is_encrypted) = match template.addr() {
        ConnectionAddr::Tcp(host, port) => (Address::Tcp(host.clone(), *port), false),
        ConnectionAddr::TcpTls { host, port, .. } => (Address::Tcp(host.clone(), *port), true),
        ConnectionAddr::Unix(path) => (Address::Unix(path.clone()), false),
        _ => return Err(ConnectError::config("`client` has an unknown kind of address")),
    };
    let url = (!config.url.is_empty()).then(|| config.url.parse::<Url>()).transpose()?;
    let url_differs = url.as_ref().is_some_and(|url| {
        url.username.is_some()
            || url.password.is_some()
            || url.database != 0
            || url.tls != is_encrypted
    });
    let has_login = config.username.is_some() || config.password.is_some();
    if url_differs || has_login || config.tls != TlsFiles::default() {
        return Err(ConnectError::config("with `client`, set credentials, database and TLS on it"));
    }
    Ok((template, url.map_or(Topology::Single(own), |url| url.topology)))
}

fn from_url(url: Url, config: &RedisConfig) -> Result<(ConnectionInfo, Topology), ConnectError> {
    let template = if url.tls {
        encrypted(&config.tls)?
    } else if config.tls == TlsFiles::default() {
        blank(ConnectionAddr::Tcp(String::new(), 0))?
    } else {
        return Err(ConnectError::config("`tls` is set, but the URL does not begin with rediss"));
    };
    let username = config.username.as_ref().or(url.username.as_ref());
    let password = config.password.as_ref().or(url.password.as_ref());
    let mut tcp = TcpSettings::default().set_nodelay(true);
    if !config.keep_alive.is_zero() {
        tcp = tcp.set_keepalive(TcpKeepalive::new().with_time(config.keep_alive));
    }
    let settings = login(username, password).set_db(url.database.into());
    Ok((template.set_redis_settings(settings).set_tcp_settings(tcp), url.topology))
}

fn blank(address: ConnectionAddr) -> Result<ConnectionInfo, ConnectError> {
    address.into_connection_info().map_err(|error| ConnectError::config(error.to_string()))
}

#[cfg(feature = "tls")]
fn encrypted(files: &TlsFiles) -> Result<ConnectionInfo, ConnectError> {
    // rustls panics if it must choose between two providers. One that is installed stays.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let read = |path: &Option<std::path::PathBuf>| {
        let Some(path) = path else { return Ok(None) };
        let unreadable = |error| format!("cannot read {}: {error}", path.display());
        std::fs::read(path).map(Some).map_err(|error| ConnectError::config(unreadable(error)))
    };
    let client_tls = match (read(&files.cert_file)?, read(&files.key_file)?) {
        (Some(client_cert), Some(client_key)) => {
            Some(redis::ClientTlsConfig { client_cert, client_key })
        }
        (None, None) => None,
        _ => return Err(ConnectError::config("`cert_file` and `key_file` go together")),
    };
    let certificates = redis::TlsCertificates { client_tls, root_cert: read(&files.ca_file)? };
    let address =
        ConnectionAddr::TcpTls { host: String::new(), port: 0, insecure: false, tls_params: None };
    match Client::build_with_tls(blank(address)?, certificates) {
        Ok(client) => Ok(client.get_connection_info().clone()),
        Err(error) => Err(ConnectError::config(format!("`tls`: {error}"))),
    }
}

#[cfg(not(feature = "tls"))]
fn encrypted(_: &TlsFiles) -> Result<ConnectionInfo, ConnectError> {
    Err(ConnectError::config("a rediss URL needs the `tls` feature of seshen-redis"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_have_no_delay_and_keep_alive_unless_it_is_zero() {
        let mut config = RedisConfig::new("redis://host");
        for (keep_alive, probes) in [(config.keep_alive, true), (Duration::ZERO, false)] {
            config.keep_alive = keep_alive;
            let (dialer, _) = Dialer::new(&config).unwrap();
            let tcp = dialer.for_sentinels(&config).template.tcp_settings().clone();
            assert_eq!((tcp.nodelay(), tcp.keepalive().is_some()), (true, probes));
        }
    }
}
