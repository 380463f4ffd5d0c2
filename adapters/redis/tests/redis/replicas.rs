//! A primary with replicas, failed over by hand or by Sentinel.

use std::time::Duration;

use futures_util::future::join_all;
use seshen_core::store::{
    Expect, Failure, Known, Loaded, Namespace, Notice, SendStore, Swap, Swapped, Urgency,
};
use seshen_redis::RedisStore;
use seshen_servers::{Replicated, Sentinel, Server};

use crate::connecting::assert_refused;
use crate::notices::{listen, next};
use crate::support::*;

/// Waits until new records appear on this server because it is the primary that the store uses.
async fn await_primary(store: &RedisStore, server: &Server) {
    eventually("it is the primary", async || server.is_primary().then_some(())).await;
    await_writes_on(store, 0, server).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn logins_and_logouts_say_when_no_replica_has_them_and_other_writes_do_not_wait() {
    let pair = Replicated::start(1, &[]);
    let mut config = patient(&pair.url());
    config.replica_timeout = Duration::from_millis(50);
    let store = RedisStore::connect(config.clone()).await.unwrap();
    config.wait_for_replicas = Some(0);
    let reckless = RedisStore::connect(config).await.unwrap();

    pair.servers[1].freeze();
    for (store, urgency, expected) in [
        (&store, Urgency::Critical, Err(Failure::Unreplicated)),
        (&store, Urgency::Ending, Err(Failure::Unreplicated)),
        (&store, Urgency::Ordinary, Ok(Swapped::Applied)),
        (&store, Urgency::Cleanup, Ok(Swapped::Applied)),
        (&reckless, Urgency::Ending, Ok(Swapped::Applied)),
    ] {
        let (key, record) = (key(), record(b"data"));
        let swap = Swap { urgency, ..put(Expect::Absent, &record) };
        assert_eq!(store.swap(&key, swap.clone()).await.map_err(|error| error.failure()), expected);
        assert_eq!(store.swap(&key, swap).await.unwrap(), Swapped::Conflict(Some(record)));
    }
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn ending_what_another_node_has_deleted_waits_until_a_replica_has_that() {
    let (pair, key) = (Replicated::start(1, &[]), key());
    let mut config = patient(&pair.url());
    config.replica_timeout = Duration::from_millis(50);
    let first = RedisStore::connect(config.clone()).await.unwrap();
    let second = RedisStore::connect(config).await.unwrap();
    let record = create(&first, &key, b"data").await;
    pair.servers[1].freeze();
    assert_eq!(failure(first.swap(&key, end(&record)).await), Failure::Unreplicated);
    let again = Swap { expect: Expect::Absent, ..end(&record) };
    assert_eq!(failure(second.swap(&key, again).await), Failure::Unreplicated);
    assert_eq!(pair.servers[0].query::<u64>(&["DBSIZE"]), 0);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_wait_for_a_replica_holds_up_no_other_call() {
    let (pair, ended) = (Replicated::start(1, &[]), key());
    let store = connect(&pair.url()).await;
    let record = create(&store, &ended, b"data").await;
    pair.servers[1].freeze();
    let meanwhile = async {
        let blocked = async || (pair.servers[0].info("blocked_clients") == Some(1)).then_some(());
        eventually("the logout waits", blocked).await;
        for _ in 0..8 {
            create(&store, &key(), b"data").await;
        }
        pair.servers[1].thaw();
    };
    let (logout, ()) = tokio::join!(store.swap(&ended, end(&record)), meanwhile);
    assert_eq!(logout.unwrap(), Swapped::Applied);
    assert!(!pair.servers[1].query::<bool>(&["EXISTS", &name(&ended)]));
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_required_replica_is_missed_even_if_none_is_attached() {
    let (server, key) = (Server::start(), key());
    let mut config = patient(&server.url());
    (config.wait_for_replicas, config.replica_timeout) = (Some(1), Duration::from_millis(20));
    let store = RedisStore::connect(config).await.unwrap();
    let record = create(&store, &key, b"data").await;
    assert_eq!(failure(store.swap(&key, end(&record)).await), Failure::Unreplicated);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn the_primary_is_found_among_the_listed_servers_and_followed() {
    let (mut trio, key) = (Replicated::start(2, &[]), key());
    let store = connect(&trio.url()).await;
    let record = create(&store, &key, b"data").await;
    trio.servers[0].await_replicas(2);
    trio.promote(2);
    await_primary(&store, &trio.servers[2]).await;
    trio.servers[2].stop();
    trio.promote(1);
    await_primary(&store, &trio.servers[1]).await;
    assert_holds(&store, &key, &record).await;
    assert_holds(&connect(&trio.url()).await, &key, &record).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_demoted_primary_answers_no_load() {
    let (server, mut other, key) = (Server::start(), Server::start(), key());
    other.stop();
    let store = connect(&server.url()).await;
    let record = create(&store, &key, b"data").await;
    server.run(&["REPLICAOF", "127.0.0.1", &other.port().to_string()]);
    assert!(server.query::<bool>(&["EXISTS", &name(&key)]));
    let touching = Some(Known { version: record.version, touch: Some(at(1)) });
    let loads = join_all([None, None, touching].map(|known| store.load(&key, known))).await;
    assert!(loads.iter().all(Result::is_err), "{loads:?}");
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn two_primaries_are_an_outage_until_one_steps_down() {
    let pair = Replicated::start(1, &[]);
    let store = connect(&pair.url()).await;
    pair.servers[1].run(&["REPLICAOF", "NO", "ONE"]);
    let error = eventually("calls fail", async || store.load(&key(), None).await.err()).await;
    assert!(error.to_string().contains("are primaries"), "{error}");
    assert_refused(patient(&pair.url()), "are primaries").await;
    pair.promote(1);
    await_primary(&store, &pair.servers[1]).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn sentinel_is_followed_away_from_a_primary_that_still_accepts_writes() {
    let config = ["requirepass secret", "masterauth secret"];
    let sentinel = Sentinel::start(1, &config);
    let unknown = sentinel.url().replace(Sentinel::SERVICE, "other");
    assert_refused(patient(&unknown), "No such master").await;
    assert_refused(patient(&sentinel.sentinels[0].url()), "needs a redis+sentinel:// URL").await;

    let store = connect(&sentinel.url()).await;
    let mut notices = listen(&store).await;
    // The old primary must not be what tells the store.
    sentinel.servers[0].run(&[
        "ACL",
        "SETUSER",
        "default",
        "-replicaof",
        "-slaveof",
        "-client|kill",
        "-failover",
    ]);
    assert_eq!(sentinel.fail_over(), 1);
    await_primary(&store, &sentinel.servers[1]).await;
    assert!(sentinel.servers[0].is_primary());

    assert_eq!(next(&mut notices).await, Notice::Interrupted);
    assert_eq!(next(&mut notices).await, Notice::Listening);
    store.announce(&Namespace::default(), b"hello");
    assert_eq!(next(&mut notices).await, Notice::Message(b"hello"[..].into()));
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn calls_are_refused_during_a_promotion_but_not_for_long_if_it_is_stuck() {
    let sentinel = Sentinel::start(1, &[]);
    let (store, leader) = (connect(&sentinel.url()).await, &sentinel.sentinels[0]);
    sentinel.servers[1].run(&["ACL", "SETUSER", "default", "-replicaof", "-slaveof"]);
    leader.run(&["SENTINEL", "SET", Sentinel::SERVICE, "failover-timeout", "600000"]);
    let error = eventually("calls are refused", async || {
        let _ = leader.try_query::<()>(&["SENTINEL", "FAILOVER", Sentinel::SERVICE]);
        store.load(&key(), None).await.err()
    });
    let error = error.await;
    assert!(error.to_string().contains("is promoting its replica"), "{error}");
    await_primary(&store, &sentinel.servers[0]).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_logout_outlives_a_frozen_primary_and_sentinel() {
    let (sentinel, ended, kept) = (Sentinel::start(1, &[]), key(), key());
    let store = connect(&sentinel.url()).await;
    let record = create(&store, &kept, b"kept").await;
    let doomed = create(&store, &ended, b"ended").await;
    assert_eq!(store.swap(&ended, end(&doomed)).await.unwrap(), Swapped::Applied);

    sentinel.grow_impatient();
    sentinel.servers[0].freeze();
    sentinel.sentinels[2].freeze();
    // This load is stuck on the old primary until the failover, and then moves.
    eventually("a load is answered", async || store.load(&kept, None).await.ok()).await;
    assert_holds(&store, &kept, &record).await;
    assert_eq!(store.load(&ended, None).await.unwrap(), Loaded::Missing);
    assert_eq!(store.swap(&kept, end(&record)).await.unwrap(), Swapped::Applied);
}
