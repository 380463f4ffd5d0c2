//! Measures the file store on the disk that holds a directory of your choice.
//!
//! `cargo run --release -p seshen-file --example measure -- TASK DIR`, where the task is one of:
//!
//! - `commit`: times calls, and bare file writes beside them, in a temporary directory in `DIR`.
//! - `fill`: writes 100,000 records to a new store in `DIR`.
//! - `open`: times the opening of the store in `DIR`.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use futures_executor::block_on;
use futures_util::{StreamExt, TryStreamExt, stream};
use seshen_core::store::{
    Due, Expect, Key, Kind, Put, Record, Store, Swap, Swapped, Touch, Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_file::FileStore;

const SESSIONS: u32 = 100_000;
const SAMPLE: u32 = 1_000;
const DATA: [u8; 256] = [7; 256];

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match &args[..] {
        [task, dir] if task == "commit" => measure_commits(tempfile::tempdir_in(dir)?.path()),
        [task, dir] if task == "fill" => {
            let store = block_on(FileStore::open(dir))?;
            time("create", 0..SESSIONS, 64, async |n| commit(&store, n, Expect::Absent, 1).await)
        }
        [task, dir] if task == "open" => {
            let start = Instant::now();
            let store = block_on(FileStore::open(dir))?;
            println!("open: {:.2?}", start.elapsed());
            let (Key { namespace, kind, .. }, by) = (key(0), Timestamp::default());
            block_on(store.due(Due { namespace, kind, by, cursor: None, limit: 1 }))?;
            println!("ready to sweep: {:.2?}", start.elapsed());
            Ok(())
        }
        _ => Err("usage: measure commit|fill|open DIR".into()),
    }
}

fn measure_commits(dir: &Path) -> Outcome {
    let write = |path: &Path| -> io::Result<()> {
        let mut file = File::create(path)?;
        file.write_all(&DATA)?;
        file.sync_data()
    };
    let (draft, target) = (dir.join("draft"), dir.join("target"));
    time("bare write and sync", 0..SAMPLE, 1, async |n| Ok(write(&dir.join(n.to_string()))?))?;
    time("bare atomic replace", 0..SAMPLE, 1, async |_| {
        write(&draft)?;
        fs::rename(&draft, &target)?;
        Ok(File::open(dir)?.sync_all()?)
    })?;

    let store = block_on(FileStore::open(dir.join("sessions")))?;
    for (sessions, callers) in [(0..SAMPLE, 1), (SAMPLE..2 * SAMPLE, 64)] {
        let create = async |n| commit(&store, n, Expect::Absent, 1).await;
        let replace = async |n| commit(&store, n, Expect::Version(Version(1)), 2).await;
        let touch = Touch { version: Version(2), accessed: Some(Timestamp::MAX), due: None };
        let touch = async |n| Ok(store.touch(&key(n), touch).await.map(drop)?);
        time("create", sessions.clone(), callers, create)?;
        time("replace", sessions.clone(), callers, replace)?;
        time("touch", sessions, callers, touch)?;
    }
    Ok(())
}

fn key(n: u32) -> Key {
    let scattered = u128::from(n).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    let id = Id::from_bytes(scattered.to_be_bytes());
    Key { namespace: Default::default(), kind: Kind::Session, id }
}

async fn commit(store: &FileStore, n: u32, expect: Expect, to: u64) -> Outcome {
    let now = Timestamp::from_millis(n.into());
    let record = Record { version: Version(to), accessed: now, data: DATA[..].into() };
    let put = Some(Put { record, due: now, amends: None, forget_after: None });
    let swapped = store.swap(&key(n), Swap { expect, put, urgency: Urgency::Ordinary }).await?;
    assert_eq!(swapped, Swapped::Applied);
    Ok(())
}

fn time(
    name: &str,
    range: Range<u32>,
    callers: usize,
    call: impl AsyncFn(u32) -> Outcome,
) -> Outcome {
    let (count, start) = (range.end - range.start, Instant::now());
    block_on(stream::iter(range).map(Ok).try_for_each_concurrent(callers, |n| call(n)))?;
    let rate = f64::from(count) / start.elapsed().as_secs_f64();
    println!("{name}, {callers} at a time: {rate:.0} a second");
    Ok(())
}
