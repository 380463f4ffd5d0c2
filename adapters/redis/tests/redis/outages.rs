//! One server that stops, freezes, forgets or hangs up.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use seshen_core::store::{Expect, Failure, Key, Kind, Known, Loaded, SendStore, Swapped};
use seshen_redis::RedisStore;
use seshen_servers::Server;

use crate::proxy::Proxy;
use crate::support::*;

async fn await_open_breaker(store: &RedisStore, reason: &str) {
    let refuses = async || store.load(&key(), None).await.err()?.to_string().find(reason);
    eventually("the breaker opens", refuses).await;
}

/// Checks that a call fails within a few turns of the scheduler, and so waits for no timeout.
async fn assert_fails_at_once(store: &RedisStore) {
    let key = key();
    let mut swap = Box::pin(store.swap(&key, put(Expect::Absent, &record(b"data"))));
    for _ in 0..10 {
        if let Some(result) = swap.as_mut().now_or_never() {
            return assert_eq!(failure(result), Failure::Unavailable);
        }
        tokio::task::yield_now().await;
    }
    panic!("the call is waiting");
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_stopped_server_fails_calls_at_once_and_its_records_return_with_it() {
    let (mut server, key) = (Server::with(&["appendonly yes", "appendfsync always"]), key());
    let store = connect(&server.url()).await;
    let record = create(&store, &key, b"data").await;
    server.stop();
    await_open_breaker(&store, "refused").await;
    assert_fails_at_once(&store).await;
    server.restart();
    await_writes_on(&store, 0, &server).await;
    assert_holds(&store, &key, &record).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_frozen_server_leaves_a_sent_swap_in_doubt_and_then_opens_the_breaker() {
    let (server, key) = (Server::start(), key());
    let mut config = patient(&server.url());
    config.response_timeout = Duration::from_millis(300);
    config.connect_timeout = Duration::from_millis(300);
    let store =
        eventually("it connects", async || RedisStore::connect(config.clone()).await.ok()).await;

    // On a busy machine the short timeout may break the connection early, and the swap go unsent.
    eventually("a swap is sent to the frozen server", async || {
        server.thaw();
        await_writes_on(&store, 0, &server).await;
        server.freeze();
        let result = store.swap(&key, put(Expect::Absent, &record(b"data"))).await;
        (failure(result) == Failure::Indeterminate).then_some(())
    })
    .await;
    await_open_breaker(&store, "no answer within").await;
    assert_fails_at_once(&store).await;
    server.thaw();
    await_writes_on(&store, 0, &server).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_swap_whose_reply_is_lost_is_not_sent_again_but_a_touch_is() {
    let (server, key) = (Server::start(), key());
    let proxy = Proxy::to(server.address()).await;
    let store = connect(&format!("redis://{}", proxy.address)).await;
    crate::records::exercise(&store).await;

    let (old, record) = (record(b"old"), record(b"new"));
    let scripts = server.calls("evalsha");
    for (expect, record) in [(Expect::Absent, &old), (Expect::Version(old.version), &record)] {
        proxy.lose_next_reply();
        assert_eq!(failure(store.swap(&key, put(expect, record)).await), Failure::Indeterminate);
        assert_holds(&store, &key, record).await;
    }
    assert_eq!(server.calls("evalsha") - scripts, 1);

    proxy.lose_next_reply();
    let loaded = store.load(&key, Some(Known { version: record.version, touch: Some(at(1)) }));
    assert_eq!(loaded.await.unwrap(), Loaded::Unchanged { accessed: at(1) });
    assert_eq!(server.calls("evalsha") - scripts, 3);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn connections_that_the_server_closed_while_idle_cost_no_call() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    server.run(&["CLIENT", "KILL", "TYPE", "normal"]);
    let reconnected = async || (server.info::<u32>("connected_clients")? > 1).then_some(());
    eventually("the store reconnects unasked", reconnected).await;
    create(&store, &key(), b"data").await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn flushed_scripts_cost_no_call() {
    let (server, key) = (Server::start(), key());
    let store = connect(&server.url()).await;
    for _ in 0..3 {
        server.run(&["SCRIPT", "FLUSH"]);
        for result in join_all((0..10).map(|_| increment(&store, &key))).await {
            result.unwrap();
        }
    }
    assert_eq!(counter(&store, &key).await.unwrap().1, 30);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_call_whose_caller_has_gone_is_not_sent() {
    let (server, abandoned) = (Server::start(), key());
    let store = connect(&server.url()).await;
    create(&store, &key(), b"data").await;
    assert!(store.swap(&abandoned, put(Expect::Absent, &record(b"data"))).now_or_never().is_none());
    create(&store, &key(), b"data").await;
    assert_eq!(server.calls("set"), 2);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn calls_beyond_max_pending_are_refused_unsent() {
    let server = Server::start();
    let mut config = patient(&server.url());
    config.max_pending = 4;
    let store = RedisStore::connect(config).await.unwrap();
    let swaps =
        (0..10).map(async |_| store.swap(&key(), put(Expect::Absent, &record(b"data"))).await);
    let results =
        join_all(swaps).await.into_iter().map(|result| result.map_err(|error| error.failure()));
    let expected = [vec![Ok(Swapped::Applied); 4], vec![Err(Failure::Unavailable); 6]];
    assert_eq!(results.collect::<Vec<_>>(), expected.concat());
    assert_eq!(server.calls("set"), 4);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_refusal_before_a_write_is_certain_and_one_within_a_script_is_not() {
    let server = Server::with(&["user app on >secret ~* &* +@all"]);
    let store = connect(&format!("redis://app:secret@{}", server.address())).await;
    // A new session is a transaction, and a new account a script.
    let attempt = async |kind| {
        failure(store.swap(&Key { kind, ..key() }, put(Expect::Absent, &record(b"data"))).await)
    };
    server.run(&["CONFIG", "SET", "min-replicas-to-write", "1"]);
    assert_eq!(attempt(Kind::Session).await, Failure::Unavailable);
    assert_eq!(attempt(Kind::Account).await, Failure::Unavailable);
    server.run(&["CONFIG", "SET", "min-replicas-to-write", "0"]);
    server.run(&["ACL", "SETUSER", "app", "-set"]);
    assert_eq!(attempt(Kind::Session).await, Failure::Unavailable);
    assert_eq!(attempt(Kind::Account).await, Failure::Indeterminate);
    assert_eq!(server.query::<u64>(&["DBSIZE"]), 0);
    // Without MULTI, the commands after it run by themselves.
    server.run(&["ACL", "SETUSER", "app", "+set", "-multi"]);
    assert_eq!(attempt(Kind::Session).await, Failure::Indeterminate);
}
