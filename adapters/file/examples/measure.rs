//! Measures the file store on the disk that holds a directory of your choice.
//!
//! `cargo run --release -p seshen-file --example measure -- DIR`

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::time::Instant;

use futures_executor::block_on;
use futures_util::{StreamExt, TryStreamExt, stream};
use seshen_core::store::{
    Expect, Key, Kind, Put, Record, Store, StoreError, Swap, Swapped, Touch, Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_file::FileStore;

const SESSIONS: u32 = 100_000;
const SAMPLE: u32 = 2_000;
const DATA: [u8; 256] = [7; 256];

fn main() -> Result<(), Box<dyn Error>> {
    let parent = std::env::args_os().nth(1).ok_or("name a directory on the disk to measure")?;
    let scratch = tempfile::tempdir_in(parent)?;
    let dir = scratch.path().join("sessions");

    let mut log = File::create(scratch.path().join("log"))?;
    let start = Instant::now();
    (0..SAMPLE).try_for_each(|_| log.write_all(&DATA).and_then(|()| log.sync_data()))?;
    report("bare append and sync", SAMPLE, start);

    let store = block_on(FileStore::open(&dir))?;
    let create = async |n| commit(&store, n, Expect::Absent, 1).await;
    let replace = async |n| commit(&store, n, Expect::Version(Version(1)), 2).await;
    let touch = Touch { version: Version(2), accessed: Some(Timestamp::MAX), due: None };
    let touch = async |n| store.touch(&key(n), touch).await.map(|current| assert!(current));
    time("create, 64 callers", 0..SESSIONS, 64, create)?;
    time("replace, 1 caller", 0..SAMPLE, 1, replace)?;
    time("replace, 64 callers", SAMPLE..SAMPLE * 10, 64, replace)?;
    time("touch, 1 caller", 0..SAMPLE * 10, 1, touch)?;
    drop(store);

    for _ in 0..3 {
        let start = Instant::now();
        block_on(FileStore::open(&dir))?;
        println!("open {SESSIONS} sessions: {:.2?}", start.elapsed());
    }
    Ok(())
}

fn key(n: u32) -> Key {
    let scattered = u128::from(n).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    let id = Id::from_bytes(scattered.to_be_bytes());
    Key { namespace: Default::default(), kind: Kind::Session, id }
}

async fn commit(store: &FileStore, n: u32, expect: Expect, to: u64) -> Result<(), StoreError> {
    let now = Timestamp::from_millis(n.into());
    let record = Record { version: Version(to), accessed: now, data: DATA[..].into() };
    let put = Some(Put { record, due: now, may_keep_due: false, forget_after: None });
    let swapped = store.swap(&key(n), Swap { expect, put, urgency: Urgency::Ordinary }).await?;
    assert_eq!(swapped, Swapped::Applied);
    Ok(())
}

fn time(
    name: &str,
    sessions: Range<u32>,
    callers: usize,
    call: impl AsyncFn(u32) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let (count, start) = (sessions.end - sessions.start, Instant::now());
    block_on(stream::iter(sessions).map(Ok).try_for_each_concurrent(callers, |n| call(n)))?;
    report(name, count, start);
    Ok(())
}

fn report(name: &str, count: u32, start: Instant) {
    println!("{name}: {:.0} a second", f64::from(count) / start.elapsed().as_secs_f64());
}
