//! Credentials, TLS, and what start-up says when it cannot go on.

use seshen_core::store::{Loaded, SendStore, Swapped};
use seshen_redis::{Persistence, RedisConfig, RedisStore, redis};
use seshen_servers::{Replicated, Server, TlsServer};

use crate::support::*;

async fn assert_works(config: RedisConfig) -> RedisStore {
    let (store, key) = (RedisStore::connect(config).await.unwrap(), key());
    let record = create(&store, &key, b"data").await;
    assert_holds(&store, &key, &record).await;
    assert_eq!(store.swap(&key, end(&record)).await.unwrap(), Swapped::Applied);
    store
}

pub(crate) async fn assert_refused(config: RedisConfig, reason: &str) {
    let error = RedisStore::connect(config).await.unwrap_err();
    let text = format!("{error} {error:?}");
    assert!(text.contains(reason) && !text.contains("hunter"), "{text}");
}

/// The permissions that the manual lists.
fn documented_acl() -> &'static str {
    let mut lines = include_str!("../../../../docs/redis.md").lines();
    lines.find(|line| line.starts_with("user seshen on")).unwrap()
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_password_may_be_in_the_url_or_beside_it() {
    let server = Server::with(&["requirepass hunter2"]);
    assert_works(patient(&server.url())).await;
    let mut config = patient(&format!("redis://{}", server.address()));
    config.password = Some("hunter2".into());
    assert_works(config).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_wrong_or_missing_password_is_explained_and_not_shown() {
    let server = Server::with(&["requirepass hunter2"]);
    let url = |credentials| patient(&format!("redis://{credentials}{}", server.address()));
    assert_refused(url(":hunter3@"), "refused the user name or password").await;
    assert_refused(url("ada:hunter2@"), "refused the user name or password").await;
    assert_refused(url(""), "requires a password").await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_server_that_quotes_the_login_does_not_leak_it() {
    let server = Server::with(&["rename-command HELLO \"\""]);
    assert_refused(patient(&format!("redis://:hunter2@{}", server.address())), "HELLO").await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_stopped_server_is_named() {
    let mut server = Server::start();
    server.stop();
    assert_refused(patient(&server.url()), &server.address()).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_url_of_the_wrong_topology_is_explained() {
    let pair = Replicated::start(1, &[]);
    assert_refused(patient(&pair.servers[1].url()), "it is a replica").await;
    let url = format!("redis+cluster://{}", pair.servers[0].address());
    assert_refused(patient(&url), "cluster support disabled").await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn the_documented_permissions_suffice() {
    let pair = Replicated::start(1, &[documented_acl()]);
    let url = format!("redis://seshen:PASSWORD@{}/1", pair.servers[0].address());
    let store = assert_works(patient(&url)).await;
    assert!(!store.may_evict());
    crate::records::exercise(&store).await;
    crate::notices::assert_hears(&store, &store).await;
    assert_eq!(pair.servers[0].query::<Vec<redis::Value>>(&["ACL", "LOG"]), []);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn databases_are_apart() {
    let (server, key) = (Server::start(), key());
    create(&connect(&format!("{}/3", server.url())).await, &key, b"data").await;
    assert_eq!(connect(&server.url()).await.load(&key, None).await.unwrap(), Loaded::Missing);
    assert_refused(patient(&format!("{}/99", server.url())), "database").await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn the_pool_has_its_size_and_one_connection_more_for_logins() {
    let server = Server::start();
    for pool_size in [1, 32] {
        let opened = || server.info::<usize>("total_connections_received").unwrap();
        let (before, mut config) = (opened(), patient(&server.url()));
        config.pool_size = pool_size;
        assert_works(config).await;
        // Asking takes one too.
        assert_eq!(opened() - before, pool_size + 2);
    }
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_unix_socket_serves() {
    let server = Server::with(&["unixsocket redis.sock"]);
    let socket = server.directory().join("redis.sock");
    assert_works(patient(&format!("redis+unix://{}", socket.display()))).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn tls_checks_both_sides() {
    let tls = TlsServer::start(&[]);
    let mut config = patient(&tls.url());
    (config.tls.cert_file, config.tls.key_file) = (Some(tls.cert_file()), Some(tls.key_file()));
    assert_refused(config.clone(), "certificate").await;

    config.tls.ca_file = Some(tls.ca_file());
    assert_works(config.clone()).await;

    (config.tls.cert_file, config.tls.key_file) = (None, None);
    assert_refused(config, "127.0.0.1").await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_client_of_ones_own_brings_its_address_and_login() {
    let server = Server::with(&["requirepass hunter2"]);
    let mut config = patient("");
    config.client = Some(redis::Client::open(server.url()).unwrap());
    assert_works(config.clone()).await;
    config.password = Some("hunter3".into());
    assert_refused(config, "with `client`").await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn only_a_policy_that_spares_keys_with_no_ttl_counts_as_safe() {
    let server = Server::with(&["user blind on >secret ~* &* +@all -info"]);
    for (policy, may_evict) in
        [("noeviction", false), ("allkeys-lfu", true), ("volatile-lru", false)]
    {
        server.run(&["CONFIG", "SET", "maxmemory-policy", policy]);
        assert_eq!(connect(&server.url()).await.may_evict(), may_evict, "{policy}");
    }
    let blind = patient(&format!("redis://blind:secret@{}", server.address()));
    assert!(assert_works(blind).await.may_evict());

    let store = connect(&server.url()).await;
    server.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    eventually("the new policy is noticed", async || store.may_evict().then_some(())).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_diagnosis_tells_the_servers_state() {
    let pair = Replicated::start(1, &["maxmemory 64mb", "maxmemory-policy volatile-ttl"]);
    let (server, store) = (&pair.servers[0], connect(&pair.url()).await);
    let diagnose = async || <[_; 1]>::try_from(store.diagnose().await.unwrap()).unwrap();
    let now = || server.query::<(u64, u64)>(&["TIME"]).0;
    let before = now();
    let [found] = diagnose().await;
    assert!((before..=now()).contains(&(found.time.as_millis() / 1000)));
    assert_eq!((found.address, found.replicas), (server.address(), 1));
    assert_eq!((&*found.eviction_policy, found.max_memory), ("volatile-ttl", Some(64 << 20)));
    let version = server.info::<String>("valkey_version").or(server.info("redis_version"));
    assert!(found.version.ends_with(&version.unwrap()));
    assert_eq!(found.persistence, Persistence::None);
    for (setting, value, persistence) in [
        ("save", "3600 1", Persistence::Snapshots),
        ("appendonly", "yes", Persistence::AppendOnly),
        ("appendfsync", "always", Persistence::EveryWrite),
    ] {
        server.run(&["CONFIG", "SET", setting, value]);
        assert_eq!(diagnose().await[0].persistence, persistence);
    }
}
