//! What the store keeps in Redis, and what it makes of what it finds there.

use futures_util::future::{join_all, try_join_all};
use seshen_core::Timestamp;
use seshen_core::store::{
    Due, Expect, Failure, Key, Kind, Known, Loaded, Record, SendStore, Swapped, Touch, Version,
};
use seshen_redis::{RedisStore, redis};
use seshen_servers::Server;

use crate::support::*;

/// Uses every command that the store has for records, and leaves none.
pub(crate) async fn exercise(store: &RedisStore) {
    let keys = [key_in(7), key_in(7), key_in(7)];
    let sizes = [10, 10, 10_000];
    let records =
        join_all([0, 1, 2].map(async |i| create(store, &keys[i], &vec![1; sizes[i]]).await)).await;
    let (mut cursor, mut listed) = (None, 0);
    loop {
        let (namespace, kind) = (keys[0].namespace, keys[0].kind);
        let page = store.due(Due { namespace, kind, by: Timestamp::MAX, cursor, limit: 1 });
        let page = page.await.unwrap();
        (cursor, listed) = (page.next, listed + page.ids.len());
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(listed, 3);
    join_all(keys.iter().zip(&records).map(|(key, record)| assert_holds(store, key, record))).await;
    for (key, record) in keys.iter().zip(records) {
        let stale = Known { version: Version(1), touch: Some(at(1)) };
        assert_eq!(store.load(key, Some(stale)).await.unwrap(), Loaded::Found(record.clone()));
        let touch = Touch { version: record.version, accessed: Some(at(5)), due: Some(at(200)) };
        assert!(store.touch(key, touch).await.unwrap());
        let new = self::record(b"new");
        let swapped = store.swap(key, put(Expect::Version(record.version), &new)).await;
        assert_eq!(swapped.unwrap(), Swapped::Applied);
        assert_eq!(store.swap(key, end(&new)).await.unwrap(), Swapped::Applied);
    }
}

fn set(server: &Server, key: &Key, value: &[u8]) {
    redis::cmd("SET").arg(name(key)).arg(value).exec(&mut server.connection().unwrap()).unwrap();
}

fn get(server: &Server, key: &Key) -> Vec<u8> {
    server.query(&["GET", &name(key)])
}

async fn assert_damaged(store: &RedisStore, key: &Key, former: Version) {
    let damaged = Record::damaged();
    let other = Known { version: Version(!former.0), touch: Some(at(9)) };
    for known in [None, Some(other)] {
        assert_eq!(store.load(key, known).await.unwrap(), Loaded::Found(damaged.clone()));
    }
    for expect in [Expect::Absent, Expect::Version(other.version)] {
        let swapped = store.swap(key, put(expect, &record(b"new"))).await.unwrap();
        assert_eq!(swapped, Swapped::Conflict(Some(damaged.clone())));
    }
    assert_eq!(store.swap(key, end(&damaged)).await.unwrap(), Swapped::Applied);
    assert_eq!(store.load(key, None).await.unwrap(), Loaded::Missing);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn once_all_records_are_deleted_no_key_is_left() {
    let server = Server::start();
    exercise(&connect(&server.url()).await).await;
    assert_eq!(server.query::<u64>(&["DBSIZE"]), 0);
    assert_eq!(server.calls("keys") + server.calls("scan"), 0);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_session_has_a_ttl_and_accounts_and_indexes_have_none() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    let (session, account) = (key_in(0), Key { kind: Kind::Account, ..key() });
    let record = create(&store, &session, b"data").await;
    create(&store, &account, b"data").await;
    store
        .load(&session, Some(Known { version: record.version, touch: Some(at(1)) }))
        .await
        .unwrap();
    let ttl = |name: &str| server.query::<i64>(&["TTL", name]);
    assert!((3500..=3600).contains(&ttl(&name(&session))));
    assert_eq!([ttl(&name(&account)), ttl("seshen:session:due")], [-1, -1]);

    let mut forever = put(Expect::Version(record.version), &record);
    forever.put.as_mut().unwrap().forget_after = Some(std::time::Duration::MAX);
    assert_eq!(store.swap(&session, forever).await.unwrap(), Swapped::Applied);
    assert_eq!(ttl(&name(&session)), -1);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_cut_or_foreign_value_is_a_damaged_record() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    for (size, kept) in [(50, 0), (50, 2), (50, 20), (50, 70), (9000, 9020)] {
        let key = key();
        let record = create(&store, &key, &vec![7; size]).await;
        set(&server, &key, &get(&server, &key)[..kept]);
        assert_damaged(&store, &key, record.version).await;
    }
    let key = key();
    set(&server, &key, br#"{"from": "another session library"}"#);
    assert_damaged(&store, &key, Version(1)).await;
    server.run(&["HSET", &name(&key), "another", "type"]);
    assert_damaged(&store, &key, Version(1)).await;
    assert_eq!(server.query::<u64>(&["DBSIZE"]), 0);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_newer_format_is_an_error_and_is_left_alone() {
    let (server, key) = (Server::start(), key());
    let store = connect(&server.url()).await;
    let record = create(&store, &key, b"data").await;
    let mut value = get(&server, &key);
    value[2] += 1;
    set(&server, &key, &value);
    let error = store.load(&key, None).await.unwrap_err();
    assert!(error.to_string().contains("has format 2"), "{error}");
    for swap in [end(&record), end(&Record::damaged()), put(Expect::Absent, &record)] {
        assert_eq!(failure(store.swap(&key, swap).await), Failure::Unavailable);
    }
    assert_eq!(get(&server, &key), value);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_broken_index_fails_only_its_own_calls() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    server.run(&["SET", "seshen:account:due", "not a sorted set"]);
    let [victim, bystander] = [Kind::Account, Kind::Lease].map(|kind| Key { kind, ..key() });
    let attempt = async |key| store.swap(&key, put(Expect::Absent, &record(b"data"))).await;
    let (result, _) = tokio::join!(attempt(victim), create(&store, &bystander, b"data"));
    assert_eq!(failure(result), Failure::Unavailable);
    assert_eq!(store.load(&victim, None).await.unwrap(), Loaded::Missing);

    server.run(&["SET", "seshen:session:due", "not a sorted set"]);
    assert_eq!(failure(attempt(key()).await), Failure::Indeterminate);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_create_replaces_the_due_time_that_a_forgotten_record_left() {
    let (server, key) = (Server::start(), key());
    let store = connect(&server.url()).await;
    create(&store, &key, b"old").await;
    server.run(&["DEL", &name(&key)]);
    let mut swap = put(Expect::Absent, &record(b"new"));
    swap.put.as_mut().unwrap().due = at(200);
    assert_eq!(store.swap(&key, swap).await.unwrap(), Swapped::Applied);
    let listed: Vec<(Vec<u8>, u64)> =
        server.query(&["ZRANGE", "seshen:session:due", "0", "-1", "WITHSCORES"]);
    assert_eq!(listed, [(key.id.as_bytes().to_vec(), at(200).as_millis())]);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_write_from_an_intact_copy_repairs_a_cut_value() {
    let (server, key) = (Server::start(), key());
    let store = connect(&server.url()).await;
    let (old, new) = (create(&store, &key, b"old data").await, record(b"new"));
    set(&server, &key, &get(&server, &key)[..25]);
    let swapped = store.swap(&key, put(Expect::Version(old.version), &new)).await;
    assert_eq!(swapped.unwrap(), Swapped::Applied);
    assert_holds(&store, &key, &new).await;
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn an_amendment_of_a_cut_value_is_not_acknowledged() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    for changed in [0, 999] {
        let (key, mut data) = (key(), [7; 1000]);
        let old = create(&store, &key, &data).await;
        set(&server, &key, &get(&server, &key)[..100]);
        data[changed] = 8;
        let mut swap = put(Expect::Version(old.version), &record(&data));
        swap.put.as_mut().unwrap().amends = Some(old.data);
        let swapped = store.swap(&key, swap).await.unwrap();
        assert_eq!(swapped, Swapped::Conflict(Some(Record::damaged())));
        assert_damaged(&store, &key, old.version).await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn waiting_calls_share_a_command_and_a_lone_call_needs_one() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    exercise(&store).await;
    let commands =
        || ["evalsha", "eval", "exec", "getex"].map(|name| server.calls(name)).iter().sum::<u64>();
    let keys = [(); 16].map(|()| key());

    let before = commands();
    let records = join_all(keys.iter().map(|key| create(&store, key, b"data"))).await;
    assert_eq!(commands() - before, 1);
    let touching = |i: usize| Some(Known { version: records[i].version, touch: Some(at(1)) });
    let loads = try_join_all((0..16).map(|i| store.load(&keys[i], touching(i)))).await;
    assert_eq!(loads.unwrap(), vec![Loaded::Unchanged { accessed: at(1) }; 16]);
    assert_eq!(commands() - before, 2);
    store.load(&keys[0], None).await.unwrap();
    store.load(&keys[0], touching(0)).await.unwrap();
    assert_eq!(commands() - before, 4);
    let loads = try_join_all(keys.iter().map(|key| store.load(key, None))).await.unwrap();
    let touched =
        records.into_iter().map(|record| Loaded::Found(Record { accessed: at(1), ..record }));
    assert_eq!(loads, touched.collect::<Vec<_>>());
    assert_eq!((commands() - before, server.calls("mget")), (5, 2));
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn an_amendment_leaves_the_index_alone_and_sends_only_what_differs() {
    let (server, key) = (Server::start(), key());
    let store = connect(&server.url()).await;
    let mut data = vec![7; 100_000];
    let old = create(&store, &key, &data).await;
    data[90_000] = 8;
    let new = record(&data);
    let mut swap = put(Expect::Version(old.version), &new);
    swap.put.as_mut().unwrap().amends = Some(old.data);
    let received = || server.info::<usize>("total_net_input_bytes").unwrap();
    let before = received();
    assert_eq!(store.swap(&key, swap).await.unwrap(), Swapped::Applied);
    assert_eq!(server.calls("zadd"), 1);
    assert!(received() - before < 10_000);
    assert!(server.query::<i64>(&["TTL", &name(&key)]) > 0);
    assert_holds(&store, &key, &new).await;
}

/// As happens when `max_lifetime` is raised after the session was written.
#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_session_that_a_sweep_finds_alive_outlasts_its_new_due_time() {
    let (server, key) = (Server::start(), key());
    let store = connect(&server.url()).await;
    let version = create(&store, &key, b"data").await.version;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap();
    let due = Some(Timestamp::default() + now + std::time::Duration::from_secs(7200));
    assert!(store.touch(&key, Touch { version, accessed: None, due }).await.unwrap());
    assert!(server.query::<i64>(&["TTL", &name(&key)]) > 7200);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_large_record_that_is_unchanged_is_not_fetched() {
    let (server, key) = (Server::start(), key());
    let store = connect(&server.url()).await;
    let record = create(&store, &key, &[7; 100_000]).await;
    let known = Some(Known { version: record.version, touch: None });
    let loads = try_join_all([store.load(&key, known), store.load(&key, known)]).await;
    assert_eq!(loads.unwrap(), vec![Loaded::Unchanged { accessed: at(0) }; 2]);
    assert_eq!(["get", "getex", "mget"].map(|command| server.calls(command)), [0; 3]);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_session_of_300_bytes_costs_under_700_with_its_index() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    let fill = async |count| {
        for _ in 0..count / 100 {
            join_all((0..100).map(async |_| create(&store, &key(), &[7; 300]).await)).await;
        }
        server.info::<u64>("used_memory").unwrap()
    };
    let (before, after) = (fill(4000).await, fill(12_000).await);
    let each = (after - before) / 12_000;
    assert!((300..700).contains(&each), "{each} bytes");
}
