//! Builds the due index at start-up, from the first block of every file.
//!
//! Only sweeps need it. With a cold cache it takes as long as the disk needs for a read of each
//! file, so it runs while the store already serves sessions.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Weak;
use std::thread;

use seshen_core::store::Key;
use seshen_memory::index::Stamp;

use crate::records::Records;
use crate::{format, name};

/// With a cold cache the readers wait for the disk, which serves many requests at once.
const MAX_READERS: usize = 16;
const BATCH: usize = 64;
const BLOCK: usize = 4096;

/// Lists the records, and deletes the drafts that a crash left.
pub(crate) fn list(dir: &Path) -> io::Result<Vec<Key>> {
    let mut keys = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let Ok(name) = entry.file_name().into_string() else { continue };
        let is_file = || entry.file_type().is_ok_and(|kind| kind.is_file());
        match name::parse(&name) {
            Some(key) if is_file() => keys.push(key),
            None if name::is_draft(&name) && is_file() => fs::remove_file(entry.path())?,
            _ => {}
        }
    }
    Ok(keys)
}

/// Reads the stamps of `keys` into the index, unless the store is dropped first.
pub(crate) fn read_stamps(records: &Weak<Records>, keys: &[Key]) {
    thread::scope(|scope| {
        for share in keys.chunks(keys.len().div_ceil(MAX_READERS).max(BATCH)) {
            let read = || read_share(records, share);
            if thread::Builder::new().spawn_scoped(scope, read).is_err() {
                read();
            }
        }
    });
}

fn read_share(records: &Weak<Records>, keys: &[Key]) {
    let mut block = Vec::with_capacity(BLOCK);
    for batch in keys.chunks(BATCH) {
        let Some(records) = records.upgrade() else { return };
        let read = |key| Some((key, read_stamp(records.path(), key, &mut block).ok()?));
        records.learn(batch.iter().filter_map(read).collect());
    }
}

fn read_stamp(dir: &Path, key: &Key, block: &mut Vec<u8>) -> io::Result<Stamp> {
    block.clear();
    let file = File::open(dir.join(name::of_record(key)))?;
    let stamp = match file.take(BLOCK as u64).read_to_end(block)? {
        BLOCK => format::decode_start(key, block)?,
        _ => format::decode(key, block)?.map(|(stamp, _)| stamp),
    };
    Ok(stamp.unwrap_or(Stamp::DAMAGED))
}
