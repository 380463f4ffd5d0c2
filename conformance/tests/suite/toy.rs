//! A small durable store of fixed capacity, which can be given one plausible bug.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use seshen_conformance::{Fixture, Limits};
use seshen_core::store::{
    Cursor, Due, Expect, Failure, Key, Kind, Known, Loaded, Namespace, Notice, Notices, Page, Put,
    Record, Store, StoreError, Swap, Swapped, Touch, Urgency,
};
use seshen_core::{Id, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bug {
    SwapIsUnconditional,
    CreateOverwrites,
    ReplaceCreates,
    DeleteAlwaysSucceeds,
    ConflictHidesTheRecord,
    ExpiryIgnoresTheAccess,
    SwapMovesTheAccessBack,
    SwapChecksThenWrites,
    SwapDeletesThenWrites,
    SwapIndexesAfterAnAwait,
    DroppedSwapLandsLate,
    SwapNeverLowersTheDueTime,
    KeepDueSkipsTheIndex,
    DeleteLeavesTheIndex,
    TouchCreates,
    TouchIgnoresTheVersion,
    TouchMovesBack,
    TouchWritesBackWhatItRead,
    LoadForgetsToTouch,
    StaleLoadTouches,
    DataIsText,
    DataIsCutShort,
    VersionIsADouble,
    TimesAreSeconds,
    NamespaceIsIgnored,
    KindIsIgnored,
    DueBoundIsExclusive,
    DueIgnoresTheLimit,
    DueFiltersEveryKey,
    CursorIsAnOffset,
    CursorIsATime,
    WatchIsDeaf,
    ReopeningLosesTheIndex,
    ReopeningUndoesDeletes,
    FullStoreEvicts,
    FullStoreRefusesLogout,
}

const CAPACITY: usize = 300;

#[derive(Default)]
struct Disk {
    records: BTreeMap<Key, Record>,
    due: BTreeMap<Key, Timestamp>,
    deleted: Vec<(Key, Record)>,
    queued: Option<(Key, Put)>,
}

/// Both the fixture and the store. It is not `Send`, and not shared.
#[derive(Clone, Default)]
pub(crate) struct Toy {
    bug: Option<Bug>,
    disk: Rc<RefCell<Disk>>,
}

impl Fixture for Toy {
    type Store = Self;

    async fn open(&self) -> Result<Self, StoreError> {
        let Disk { records, due, deleted, .. } = &mut *self.disk.borrow_mut();
        match self.bug {
            Some(Bug::ReopeningLosesTheIndex) => due.clear(),
            Some(Bug::ReopeningUndoesDeletes) => records.extend(deleted.drain(..)),
            _ => {}
        }
        Ok(self.clone())
    }

    fn limits(&self) -> Limits {
        Limits { record_size: 70_000, records: 40, concurrency: 16 }
    }
}

/// Stands for the wait for a disk or a network.
async fn io() {
    let mut waited = false;
    poll_fn(|cx| {
        cx.waker().wake_by_ref();
        if std::mem::replace(&mut waited, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

impl Toy {
    pub(crate) fn with(bug: Bug) -> Self {
        Self { bug: Some(bug), ..Self::default() }
    }

    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    fn address(&self, &key: &Key) -> Key {
        match self.bug {
            Some(Bug::NamespaceIsIgnored) => Key { namespace: Namespace::default(), ..key },
            Some(Bug::KindIsIgnored) => Key { kind: Kind::Session, ..key },
            _ => key,
        }
    }

    fn get(&self, key: &Key) -> Option<Record> {
        self.disk.borrow().records.get(key).cloned()
    }

    fn admits(&self, swap: &Swap, current: Option<&Record>) -> bool {
        let expect = match (self.bug, swap.expect, current) {
            (Some(Bug::SwapIsUnconditional), ..)
            | (Some(Bug::CreateOverwrites), Expect::Absent, _)
            | (Some(Bug::ReplaceCreates), _, None) => return true,
            (Some(Bug::DeleteAlwaysSucceeds), _, None) if swap.put.is_none() => return true,
            (Some(Bug::ExpiryIgnoresTheAccess), Expect::Untouched(version, _), _) => {
                Expect::Version(version)
            }
            (Some(Bug::VersionIsADouble), Expect::Version(version), Some(record)) => {
                return version.0 as f64 == record.version.0 as f64;
            }
            (_, expect, _) => expect,
        };
        expect.is_met_by(current.map(|record| (record.version, record.accessed)))
    }

    fn has_room(&self, key: &Key, urgency: Urgency) -> bool {
        let records = &mut self.disk.borrow_mut().records;
        let reserved = matches!(urgency, Urgency::Ending | Urgency::Cleanup);
        match self.bug {
            _ if records.len() < CAPACITY => true,
            Some(Bug::FullStoreEvicts) => records.pop_first().is_some(),
            Some(Bug::FullStoreRefusesLogout) => false,
            _ => reserved || records.contains_key(key),
        }
    }

    fn write(&self, key: Key, mut record: Record, old: Option<&Record>) {
        if let Some(old) = old.filter(|_| !self.has(Bug::SwapMovesTheAccessBack)) {
            record.accessed = record.accessed.max(old.accessed);
        }
        match self.bug {
            Some(Bug::DataIsText) => {
                record.data = String::from_utf8_lossy(&record.data).as_bytes().into();
            }
            Some(Bug::DataIsCutShort) => {
                record.data = record.data[..record.data.len().min(65_535)].into();
            }
            Some(Bug::TimesAreSeconds) => {
                record.accessed = Timestamp::from_millis(record.accessed.as_millis() / 1000 * 1000);
            }
            _ => {}
        }
        self.disk.borrow_mut().records.insert(key, record);
    }

    fn index(&self, key: Key, put: &Put) {
        let due = &mut self.disk.borrow_mut().due;
        let later = due.get(&key).is_some_and(|old| *old > put.due);
        let skips = self.has(Bug::KeepDueSkipsTheIndex) && put.amends.is_some()
            || self.has(Bug::SwapNeverLowersTheDueTime) && later;
        if !skips {
            due.insert(key, put.due);
        }
    }

    fn delete(&self, key: Key) {
        let Disk { records, due, deleted, .. } = &mut *self.disk.borrow_mut();
        deleted.extend(records.remove_entry(&key));
        if !self.has(Bug::DeleteLeavesTheIndex) {
            due.remove(&key);
        }
    }

    /// Applies a touch to the record as `read`, and returns its last access.
    fn advance(&self, key: Key, read: Option<Record>, touch: Touch) -> Option<Timestamp> {
        let empty = Record { version: touch.version, ..Record::damaged() };
        let read = read.or(self.has(Bug::TouchCreates).then_some(empty));
        let mut record = read.filter(|read| {
            read.version == touch.version || self.has(Bug::TouchIgnoresTheVersion)
        })?;
        let forward = |old: &mut Timestamp, new: Option<Timestamp>| {
            *old = new.filter(|new| new > old || self.has(Bug::TouchMovesBack)).unwrap_or(*old);
        };
        let Disk { records, due, .. } = &mut *self.disk.borrow_mut();
        forward(&mut record.accessed, touch.accessed);
        due.entry(key).and_modify(|due| forward(due, touch.due));
        Some(records.entry(key).insert_entry(record).get().accessed)
    }

    fn flush(&self) {
        let queued = self.disk.borrow_mut().queued.take();
        if let Some((key, put)) = queued {
            self.index(key, &put);
            self.write(key, put.record, None);
        }
    }
}

impl Store for Toy {
    fn is_shared(&self) -> bool {
        false
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        io().await;
        let key = self.address(key);
        let Some(record) = self.get(&key) else { return Ok(Loaded::Missing) };
        let Some(Known { version, touch }) = known else { return Ok(Loaded::Found(record)) };
        let accessed = touch.filter(|_| !self.has(Bug::LoadForgetsToTouch));
        let touch = Touch { version: record.version, accessed, due: None };
        if version == record.version || self.has(Bug::StaleLoadTouches) {
            let accessed = self.advance(key, Some(record.clone()), touch);
            if let Some(accessed) = accessed.filter(|_| version == record.version) {
                return Ok(Loaded::Unchanged { accessed });
            }
        }
        Ok(Loaded::Found(record))
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        io().await;
        self.flush();
        let key = self.address(key);
        let current = self.get(&key);
        if !self.admits(&swap, current.as_ref()) {
            return Ok(Swapped::Conflict(
                current.filter(|_| !self.has(Bug::ConflictHidesTheRecord)),
            ));
        }
        let Some(put) = swap.put else {
            self.delete(key);
            return Ok(Swapped::Applied);
        };
        if !self.has_room(&key, swap.urgency) {
            return Err(Failure::Full.into());
        }
        match self.bug {
            Some(Bug::SwapChecksThenWrites) => io().await,
            Some(Bug::SwapDeletesThenWrites) => {
                self.delete(key);
                io().await;
            }
            Some(Bug::DroppedSwapLandsLate) => {
                self.disk.borrow_mut().queued = Some((key, put.clone()));
                io().await;
                self.flush();
            }
            _ => {}
        }
        self.write(key, put.record.clone(), current.as_ref());
        if self.has(Bug::SwapIndexesAfterAnAwait) {
            io().await;
        }
        self.index(key, &put);
        Ok(Swapped::Applied)
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        io().await;
        let key = self.address(key);
        let read = self.get(&key);
        if self.has(Bug::TouchWritesBackWhatItRead) {
            io().await;
        }
        Ok(self.advance(key, read, touch).is_some())
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        io().await;
        let id = Id::from_bytes([0; 16]);
        let like = self.address(&Key { namespace: query.namespace, kind: query.kind, id });
        let is_due = |due| due < query.by || due == query.by && !self.has(Bug::DueBoundIsExclusive);
        let mut entries: Vec<_> = (self.disk.borrow().due.iter())
            .filter(|(key, _)| Key { id, ..**key } == like)
            .filter(|(_, due)| is_due(**due) || self.has(Bug::DueFiltersEveryKey))
            .map(|(key, due)| (*due, key.id))
            .collect();
        entries.sort();

        let place = |index: usize| {
            let (due, id) = (entries[index].0.as_millis().to_be_bytes(), entries[index].1);
            match self.bug {
                Some(Bug::CursorIsAnOffset) => index.to_be_bytes().to_vec(),
                Some(Bug::CursorIsATime) => due.to_vec(),
                _ => [&due[..], id.as_bytes()].concat(),
            }
        };
        let after = query.cursor.map(|cursor| cursor.0).unwrap_or_default();
        let limit = if self.has(Bug::DueIgnoresTheLimit) { usize::MAX } else { query.limit };
        let page: Vec<_> = (0..entries.len()).filter(|n| place(*n) > after).take(limit).collect();
        let listed = page.iter().map(|index| entries[*index]).filter(|(due, _)| is_due(*due));
        Ok(Page {
            ids: listed.map(|(_, id)| id).collect(),
            next: page.last().filter(|_| page.len() == limit).map(|last| Cursor(place(*last))),
        })
    }

    fn watch(&self, _: &Namespace) -> Option<Notices> {
        use futures_util::{StreamExt, stream};
        let deaf = stream::iter([Notice::Listening]).chain(stream::pending());
        self.has(Bug::WatchIsDeaf).then(|| deaf.boxed())
    }
}
