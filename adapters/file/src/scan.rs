//! Builds the due index at start-up, from the first block of every file.

use std::fs::{self, File};
use std::io::{self, Read};
use std::thread;

use parking_lot::Mutex;
use seshen_core::Timestamp;
use seshen_core::store::Key;
use seshen_memory::index::{Index, Stamp};

use crate::directory::Directory;
use crate::{format, name};

/// With a cold cache the readers wait for the disk, which serves many requests at once.
const MAX_READERS: usize = 16;
const MIN_FILES_PER_READER: usize = 256;
const BLOCK: usize = 4096;

/// A file that we cannot judge appears in full listings, but in no sweep.
pub(crate) const UNREADABLE: Stamp = Stamp { due: Timestamp::MAX, ..Stamp::DAMAGED };

pub(crate) fn scan(directory: &Directory) -> io::Result<Index<()>> {
    let keys = list(directory)?;
    let index = Mutex::new(Index::default());
    let read_share = |keys: &[Key]| {
        let mut block = Vec::with_capacity(BLOCK);
        let stamp = |key| read_stamp(directory, key, &mut block).unwrap_or(UNREADABLE);
        let stamps: Vec<_> = keys.iter().map(stamp).collect();
        let mut index = index.lock();
        keys.iter().zip(stamps).for_each(|(key, stamp)| index.insert(key, stamp, ()));
    };
    thread::scope(|scope| {
        let mut shares = keys.chunks(keys.len().div_ceil(MAX_READERS).max(MIN_FILES_PER_READER));
        shares.try_for_each(|share| {
            thread::Builder::new().spawn_scoped(scope, || read_share(share)).map(drop)
        })
    })?;
    Ok(index.into_inner())
}

/// Lists the records, and deletes the drafts that a crash left.
fn list(directory: &Directory) -> io::Result<Vec<Key>> {
    let mut keys = Vec::new();
    for entry in fs::read_dir(&directory.path)? {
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

fn read_stamp(directory: &Directory, key: &Key, block: &mut Vec<u8>) -> io::Result<Stamp> {
    block.clear();
    let stamp = match File::open(directory.path_of(key))?.take(BLOCK as u64).read_to_end(block)? {
        BLOCK => format::decode_start(key, block)?,
        _ => format::decode(key, block)?.map(|(stamp, _)| stamp),
    };
    Ok(stamp.unwrap_or(Stamp::DAMAGED))
}
