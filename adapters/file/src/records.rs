//! The store's calls in blocking form. The caller runs one at a time on each key.
//!
//! The files are the truth: every call reads its record's file, and corrects the index by it.

use std::collections::HashSet;
use std::path::Path;

use parking_lot::Mutex;
use seshen_core::Timestamp;
use seshen_core::store::{
    Data, Due, Key, Kind, Known, Loaded, Page, Record, StoreError, Swap, Swapped, Touch,
};
use seshen_memory::index::{Index, Stamp, must_fit, touch_of};

use crate::directory::Directory;
use crate::error::{Fault, OpenError};
use crate::reserve::Reserve;
use crate::{format, scan};

/// What the index knows of a file.
#[derive(Clone, Copy)]
enum Seen {
    /// It has not been read yet, or cannot be. It appears in full listings, but in no sweep.
    Name,
    Stamp,
}

pub(crate) struct Records {
    directory: Directory,
    reserve: Reserve,
    index: Mutex<Index<Seen>>,
    /// Keys whose last change was not synced.
    in_doubt: Mutex<HashSet<Key>>,
}

impl Records {
    /// Also returns the keys of the files, whose stamps are yet to be [learnt](Self::learn).
    pub(crate) fn open(dir: &Path) -> Result<(Self, Vec<Key>), OpenError> {
        let directory = Directory::open(dir)?;
        let keys = scan::list(&directory.path).map_err(OpenError::at(dir))?;
        let (mut index, unknown) =
            (Index::default(), Stamp { due: Timestamp::MAX, ..Stamp::DAMAGED });
        keys.iter().for_each(|key| index.insert(key, unknown, Seen::Name));
        let reserve = Reserve::in_directory(&directory.path);
        Ok((Self { directory, reserve, index: index.into(), in_doubt: Mutex::default() }, keys))
    }

    /// Indexes stamps that were read out of turn. What a call has seen or done since then stands.
    pub(crate) fn learn(&self, stamps: Vec<(&Key, Stamp)>) {
        let mut index = self.index.lock();
        for (key, stamp) in stamps {
            if let Some((_, Seen::Name)) = index.get(key) {
                index.insert(key, stamp, Seen::Stamp);
            }
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.directory.path
    }

    pub(crate) fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        let Some((stamp, data)) = self.read(key)? else { return Ok(Loaded::Missing) };
        Ok(match known.and_then(|known| self.advance(key, stamp, touch_of(known))) {
            Some(stamp) => Loaded::Unchanged { accessed: stamp.accessed },
            None => Loaded::Found(stamp.record(data)),
        })
    }

    pub(crate) fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        let current = self.read(key)?;
        Ok(current.and_then(|(stamp, _)| self.advance(key, stamp, touch)).is_some())
    }

    pub(crate) fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        let current = self.read(key)?;
        let replaced = current.as_ref().map(|(stamp, _)| *stamp);
        if !Stamp::meets(replaced, swap.expect) {
            return Ok(Swapped::Conflict(current.map(|(stamp, data)| stamp.record(data))));
        }
        let next = swap.put.map(|put| (Stamp::of(&put, replaced), put.record.data));
        let outcome = match &next {
            Some((stamp, data)) if must_fit(swap.urgency) => {
                self.write_urgently(key, &format::encode(key, *stamp, data))
            }
            Some((stamp, data)) => self.write(key, &format::encode(key, *stamp, data)),
            None if replaced.is_some() => self.directory.remove(key),
            None => Ok(()),
        };
        match (&outcome, next) {
            (Err(Fault::Refused(_)), _) => {}
            (_, Some((stamp, _))) => self.index.lock().insert(key, stamp, Seen::Stamp),
            (Ok(()), None) => self.index.lock().remove(key),
            // The key stays due, so that a sweep settles the deletion.
            (Err(Fault::Doubtful(_)), None) => {}
        }
        if let Err(Fault::Doubtful(_)) = outcome {
            self.in_doubt.lock().insert(*key);
        }
        outcome.map(|()| Swapped::Applied).map_err(|fault| self.error(key, fault))
    }

    pub(crate) fn due(&self, query: &Due) -> Page {
        self.index.lock().due(query)
    }

    fn read(&self, key: &Key) -> Result<Option<(Stamp, Data)>, StoreError> {
        let refused = |cause| self.error(key, Fault::Refused(cause));
        let file = self.directory.read(key).map_err(refused)?;
        if self.in_doubt.lock().contains(key) {
            // Whatever becomes of this, the caller's own change has not been tried.
            self.settle(key, file.as_deref()).map_err(|fault| refused(fault.into_cause()))?;
        }
        let Some(file) = file else {
            self.index.lock().remove(key);
            return Ok(None);
        };
        let (stamp, data) = match format::decode(key, &file).map_err(refused)? {
            Some((stamp, data)) => (stamp, data.into()),
            None => (Stamp::DAMAGED, Record::damaged().data),
        };
        let mut index = self.index.lock();
        match index.get(key) {
            // The index has every touch, even one that the file could not take.
            Some(&(indexed, Seen::Stamp)) if indexed.version == stamp.version => {
                Ok(Some((indexed, data)))
            }
            _ => {
                index.insert(key, stamp, Seen::Stamp);
                Ok(Some((stamp, data)))
            }
        }
    }

    /// Applies a touch, if it names the version in `stamp`.
    fn advance(&self, key: &Key, stamp: Stamp, touch: Touch) -> Option<Stamp> {
        let touched = self.index.lock().touch(key, touch)?;
        if touched != stamp && stamp.version != Stamp::DAMAGED.version {
            // A full or read-only disk must not stop sessions from being read.
            let bytes = format::encode_stamp(key, touched);
            let _ = self.directory.patch(key, format::TOUCH_OFFSET, &bytes);
        }
        Some(touched)
    }

    fn write(&self, key: &Key, file: &[u8]) -> Result<(), Fault> {
        self.reserve.secure()?;
        self.directory.replace(key, file)
    }

    /// Writes even if the disk is full.
    fn write_urgently(&self, key: &Key, file: &[u8]) -> Result<(), Fault> {
        match self.reserve.back(|| self.directory.replace(key, file)) {
            // Another program took the freed space, or it was too little. A crash may tear this
            // write, but a damaged file ends the session too. An account could not afford that.
            Err(fault) if fault.is_for_lack_of_room() && key.kind == Kind::Session => {
                self.directory.overwrite(key, format::used_part(file))
            }
            outcome => outcome,
        }
    }

    /// Makes a change in doubt durable before anyone sees it. Otherwise a second try at a logout
    /// could find the session gone and succeed, and a power cut could then bring it back.
    ///
    /// Another sync would prove nothing after a failed one, so the change is made afresh.
    fn settle(&self, key: &Key, file: Option<&[u8]>) -> Result<(), Fault> {
        self.reserve.back(|| match file {
            Some(file) => self.directory.replace(key, file),
            None => self.directory.remove_again(key),
        })?;
        self.in_doubt.lock().remove(key);
        Ok(())
    }

    fn error(&self, key: &Key, fault: Fault) -> StoreError {
        fault.on(&self.directory.path_of(key))
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use seshen_core::Id;
    use seshen_core::store::{Expect, Failure, Put, Urgency, Version};

    use super::*;
    use crate::group_sync::GroupSync;

    fn key(n: u8) -> Key {
        Key { namespace: Default::default(), kind: Kind::Session, id: Id::from_bytes([n; 16]) }
    }

    /// A version that is due at its own number.
    fn put(version: u64) -> Put {
        let due = Timestamp::from_millis(version);
        let record = Record { version: Version(version), accessed: due, data: b"x"[..].into() };
        Put { record, due, amends: None, forget_after: None }
    }

    #[test]
    fn the_start_up_scan_never_undoes_a_call_that_overtook_it() {
        let parent = tempfile::tempdir().unwrap();
        let open = || Records::open(&parent.path().join("store")).unwrap().0;
        let swap = |records: &Records, n, expect, put| {
            let swap = Swap { expect, put, urgency: Urgency::Ordinary };
            assert_eq!(records.swap(&key(n), swap).unwrap(), Swapped::Applied);
        };
        (1..=3).for_each(|n| swap(&open(), n, Expect::Absent, Some(put(1))));

        let records = open();
        swap(&records, 1, Expect::Version(Version(1)), None);
        swap(&records, 2, Expect::Version(Version(1)), Some(put(2)));
        let keys = [1, 2, 3].map(key);
        records.learn(keys.iter().map(|key| (key, Stamp::of(&put(1), None))).collect());

        let Key { namespace, kind, id } = key(3);
        let query = Due { namespace, kind, by: put(1).due, cursor: None, limit: 3 };
        assert_eq!(records.due(&query).ids, [id]);
    }

    #[test]
    fn a_change_whose_sync_failed_stays_hidden_until_it_is_durable() {
        let dir = tempfile::tempdir().unwrap();
        let (mut records, _) = Records::open(&dir.path().join("store")).unwrap();
        let failing = Arc::new(AtomicBool::new(false));
        let disk = Arc::clone(&failing);
        let sync = move || if disk.load(SeqCst) { Err(io::Error::other("bad")) } else { Ok(()) };
        records.directory.syncs = GroupSync::new(sync);

        let key = key(1);
        let create = (Expect::Absent, Some(put(1)), Loaded::Found(put(1).record));
        let delete = (Expect::Version(Version(1)), None, Loaded::Missing);

        for (expect, put, settled) in [create, delete] {
            let swap = Swap { expect, put, urgency: Urgency::Ordinary };
            failing.store(true, SeqCst);
            let failure = || records.swap(&key, swap.clone()).unwrap_err().failure();
            assert_eq!([failure(), failure()], [Failure::Indeterminate, Failure::Unavailable]);
            assert_eq!(records.load(&key, None).unwrap_err().failure(), Failure::Unavailable);
            failing.store(false, SeqCst);
            assert_eq!(records.load(&key, None).unwrap(), settled);
        }
    }
}
