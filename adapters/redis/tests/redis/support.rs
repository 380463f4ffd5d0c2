use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use seshen_core::store::{
    Expect, Failure, Key, Kind, Loaded, Namespace, Put, Record, SendStore, StoreError, Swap,
    Swapped, Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_redis::{RedisConfig, RedisStore};
use seshen_servers::Server;

/// A configuration whose timeouts a busy machine does not reach.
pub(crate) fn patient(url: &str) -> RedisConfig {
    let mut config = RedisConfig::new(url);
    config.connect_timeout = Duration::from_secs(20);
    config.response_timeout = Duration::from_secs(20);
    config.replica_timeout = Duration::from_secs(20);
    config
}

pub(crate) async fn connect(url: &str) -> RedisStore {
    RedisStore::connect(patient(url)).await.unwrap()
}

fn random() -> u64 {
    RandomState::new().hash_one(0)
}

pub(crate) fn key() -> Key {
    let id = u128::from(random()) << 64 | u128::from(random());
    Key {
        namespace: Namespace::default(),
        kind: Kind::Session,
        id: Id::from_bytes(id.to_be_bytes()),
    }
}

/// A new key with this first byte.
pub(crate) fn key_in(shard: u8) -> Key {
    let mut bytes = *key().id.as_bytes();
    bytes[0] = shard;
    Key { id: Id::from_bytes(bytes), ..key() }
}

/// The record's name in Redis.
pub(crate) fn name(key: &Key) -> String {
    let id = key.id.to_string();
    format!("{}:{}:{{{}}}{}", key.namespace, key.kind.name(), &id[..2], &id[2..])
}

pub(crate) fn at(seconds: u64) -> Timestamp {
    Timestamp::from_millis(1_800_000_000_000 + seconds * 1000)
}

pub(crate) fn record(data: &[u8]) -> Record {
    Record { version: Version(random()), accessed: at(0), data: data.into() }
}

pub(crate) fn put(expect: Expect, record: &Record) -> Swap {
    let forget_after = Some(Duration::from_secs(3600));
    let put = Put { record: record.clone(), due: at(100), amends: None, forget_after };
    Swap { expect, put: Some(put), urgency: Urgency::Ordinary }
}

pub(crate) fn end(record: &Record) -> Swap {
    Swap { expect: Expect::Version(record.version), put: None, urgency: Urgency::Ending }
}

pub(crate) async fn create(store: &RedisStore, key: &Key, data: &[u8]) -> Record {
    let record = record(data);
    assert_eq!(store.swap(key, put(Expect::Absent, &record)).await.unwrap(), Swapped::Applied);
    record
}

pub(crate) async fn assert_holds(store: &RedisStore, key: &Key, record: &Record) {
    assert_eq!(store.load(key, None).await.unwrap(), Loaded::Found(record.clone()));
}

#[track_caller]
pub(crate) fn failure<T: std::fmt::Debug>(result: Result<T, StoreError>) -> Failure {
    result.unwrap_err().failure()
}

/// Polls until there is a value, and panics after a minute.
pub(crate) async fn eventually<T>(what: &str, mut poll: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = poll().await {
            return value;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Creates records until one is on `server`, as one will be once the store uses that server.
pub(crate) async fn await_writes_on(store: &RedisStore, shard: u8, server: &Server) {
    eventually("writes reach the server", async || {
        let key = key_in(shard);
        let _ = store.swap(&key, put(Expect::Absent, &record(b"probe"))).await.ok()?;
        server.try_query::<bool>(&["EXISTS", &name(&key)]).ok()?.then_some(())
    })
    .await;
}

/// Adds one to the counter under `key`, as the core's `update` would.
pub(crate) async fn increment(store: &RedisStore, key: &Key) -> Result<(), StoreError> {
    loop {
        let (expect, count) = counter(store, key).await?;
        let swap = put(expect, &record(&(count + 1).to_be_bytes()));
        if store.swap(key, swap).await? == Swapped::Applied {
            return Ok(());
        }
    }
}

pub(crate) async fn counter(store: &RedisStore, key: &Key) -> Result<(Expect, u64), StoreError> {
    Ok(match store.load(key, None).await? {
        Loaded::Found(found) => {
            (Expect::Version(found.version), u64::from_be_bytes(found.data[..].try_into().unwrap()))
        }
        _ => (Expect::Absent, 0),
    })
}
