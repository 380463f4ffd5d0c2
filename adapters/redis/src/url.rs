//! URLs with several hosts, which URL libraries do not parse.
//!
//! No error quotes the URL: any part of a mistyped one may be a password.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::ConnectError;
use crate::topology::Topology;

/// Where a server listens.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

impl Address {
    /// Reads `host:port` or `[host]:port`. The port may be left out if there is a default.
    pub(crate) fn parse(text: &str, default_port: Option<u16>) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()?),
            _ => (text, default_port?),
        };
        let (host, marks) = match host.strip_prefix('[') {
            Some(bracketed) => (bracketed.strip_suffix(']')?, ":.%"),
            None => (host, ".-_"),
        };
        let allowed = |c: char| c.is_ascii_alphanumeric() || marks.contains(c);
        (!host.is_empty() && host.chars().all(allowed)).then(|| Self::Tcp(host.into(), port))
    }

    /// An address that this server announced, in which no host means its own.
    pub(crate) fn peer(&self, host: &str, port: u16) -> Self {
        match self {
            Self::Tcp(own, _) if host.is_empty() => Self::Tcp(own.clone(), port),
            _ => Self::Tcp(host.into(), port),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

pub(crate) struct Url {
    pub(crate) topology: Topology,
    pub(crate) tls: bool,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<String>,
    pub(crate) database: u16,
}

impl FromStr for Url {
    type Err = ConnectError;

    fn from_str(text: &str) -> Result<Self, ConnectError> {
        parse(text).map_err(|reason| ConnectError::config(format!("the URL {reason}")))
    }
}

fn parse(text: &str) -> Result<Url, &'static str> {
    const SCHEME: &str = "must begin with redis://, redis+sentinel://, redis+cluster:// or \
                          redis+unix://, or with rediss in place of redis for TLS";
    let (scheme, rest) = text.split_once("://").ok_or(SCHEME)?;
    let (protocol, arrangement) = scheme.split_once('+').unwrap_or((scheme, ""));
    let tls = match protocol {
        "redis" | "valkey" => false,
        "rediss" | "valkeys" => true,
        _ => return Err(SCHEME),
    };

    // The last `@`, so that no part of an unescaped password is taken for a host.
    let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (username, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    if rest.contains(['?', '#']) {
        return Err("takes no options after `?` or `#`; set them in the configuration");
    }

    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
    let hosts = |port| {
        let addresses = hosts.split(',').map(|host| Address::parse(host, Some(port)));
        addresses.collect::<Option<Vec<_>>>().ok_or("needs `host` or `host:port` between commas")
    };
    let (topology, database) = match arrangement {
        "" => match hosts(6379)?.as_slice() {
            [one] => (Topology::Single(one.clone()), path),
            several => (Topology::Replicated(several.to_vec()), path),
        },
        "sentinel" => {
            let (service, database) = path.split_once('/').unwrap_or((path, ""));
            let service = decode(service)?.ok_or("needs the service's name after the Sentinels")?;
            (Topology::Sentinel { sentinels: hosts(26379)?, service }, database)
        }
        "cluster" if matches!(path, "" | "0") => (Topology::Cluster(hosts(6379)?), ""),
        "cluster" => return Err("names a database, but a Cluster has only database 0"),
        "unix" if !tls => {
            let path = decode(rest)?.ok_or("needs the socket's path")?;
            (Topology::Single(Address::Unix(path.into())), "")
        }
        _ => return Err(SCHEME),
    };
    let database = match database {
        "" => 0,
        number => number.parse().map_err(|_| "has a database that is not a number")?,
    };
    Ok(Url { topology, tls, username: decode(username)?, password: decode(password)?, database })
}

fn decode(part: &str) -> Result<Option<String>, &'static str> {
    let text = percent_decode_str(part).decode_utf8().map_err(|_| "does not decode to UTF-8")?;
    Ok((!text.is_empty()).then(|| text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tcp(host: &str, port: u16) -> Address {
        Address::Tcp(host.into(), port)
    }

    #[track_caller]
    fn check(text: &str, topology: Topology, database: u16) {
        let url = parse(text).unwrap();
        assert_eq!((url.topology, url.database), (topology, database));
    }

    #[test]
    fn the_scheme_and_hosts_choose_the_topology() {
        check("redis://a", Topology::Single(tcp("a", 6379)), 0);
        check("valkey://[::1]/3", Topology::Single(tcp("::1", 6379)), 3);
        check("redis://a:1,[::1]:2/", Topology::Replicated(vec![tcp("a", 1), tcp("::1", 2)]), 0);
        check("rediss+cluster://a:1", Topology::Cluster(vec![tcp("a", 1)]), 0);
        check("redis+unix:///run/r", Topology::Single(Address::Unix("/run/r".into())), 0);
        let sentinels = vec![tcp("a", 26379), tcp("b", 5)];
        let topology = Topology::Sentinel { sentinels, service: "main".into() };
        check("redis+sentinel://a,b:5/main/2", topology, 2);
    }

    #[test]
    fn a_password_may_hold_any_character() {
        let url = parse("redis://ada:p%25/#?@:,x@host").unwrap();
        assert_eq!(url.username.as_deref(), Some("ada"));
        assert_eq!(url.password.as_deref(), Some("p%/#?@:,x"));
        assert_eq!(url.topology, Topology::Single(tcp("host", 6379)));
    }

    #[test]
    fn a_malformed_url_is_refused_with_the_reason() {
        for (text, reason) in [
            ("", "must begin"),
            ("localhost:6379", "must begin"),
            ("http://a", "must begin"),
            ("redis+ring://a", "must begin"),
            ("redis://", "host:port"),
            ("redis://a,,b", "host:port"),
            ("redis://a:99999", "host:port"),
            ("redis://::1", "host:port"),
            ("redis://a/x", "not a number"),
            ("redis://a?db=1", "no options"),
            ("redis://:%ff@a", "UTF-8"),
            ("redis+sentinel://a", "service"),
            ("redis+cluster://a/1", "database 0"),
        ] {
            assert!(parse(text).is_err_and(|error| error.contains(reason)), "{text}");
        }
    }
}
