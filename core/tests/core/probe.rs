//! The memory store, as slow, faulty and observable as a story needs.

use std::future::poll_fn;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures_channel::mpsc::{UnboundedSender, unbounded};
use seshen_conformance::testing::{Faults, Faulty};
use seshen_core::store::{
    Due, Expect, Key, Kind, Known, Loaded, Namespace, Notice, Notices, Page, Put, Record,
    SendStore, StoreError, Swap, Swapped, Touch, Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_memory::MemoryStore;

use crate::task::Run;

#[derive(Clone)]
pub(crate) struct Probe {
    pub(crate) memory: MemoryStore,
    faulty: Faulty<MemoryStore>,
    shared: bool,
    pub(crate) may_evict: bool,
    pub(crate) announces: bool,
    /// Whether even a walk of all records goes by due time, as in Redis.
    pub(crate) walks_by_due: bool,
    moved: Arc<AtomicUsize>,
    watchers: Arc<Mutex<Vec<UnboundedSender<Notice>>>>,
}

impl Probe {
    pub(crate) fn new(faults: &Faults, shared: bool) -> Self {
        let (memory, moved, watchers) = <(MemoryStore, _, _)>::default();
        let faulty = faults.wrap(memory.clone());
        let (may_evict, announces, walks_by_due) = Default::default();
        Self { memory, faulty, shared, may_evict, announces, walks_by_due, moved, watchers }
    }

    /// The bytes of records read and written since the last call.
    pub(crate) fn take_moved(&self) -> usize {
        self.moved.swap(0, Relaxed)
    }

    pub(crate) fn ids(&self, kind: Kind) -> Vec<Id> {
        let (namespace, by) = (Namespace::default(), Timestamp::MAX);
        self.memory.due(Due { namespace, kind, by, cursor: None, limit: 1 << 20 }).ok().ids
    }

    pub(crate) fn record(&self, kind: Kind, id: Id) -> Option<Record> {
        match self.memory.load(&key(kind, id), None).ok() {
            Loaded::Found(record) => Some(record),
            _ => None,
        }
    }

    /// Replaces or deletes a record behind the managers' backs.
    pub(crate) fn tamper(&self, kind: Kind, id: Id, bytes: Option<&[u8]>) {
        let old = self.record(kind, id).unwrap();
        let record = |bytes: &[u8]| Record {
            version: Version(old.version.0.wrapping_add(1)),
            data: bytes.into(),
            ..old
        };
        let put = bytes.map(record).map(|record| Put {
            due: record.accessed,
            record,
            amends: None,
            forget_after: None,
        });
        let swap = Swap { expect: Expect::Version(old.version), put, urgency: Urgency::Ordinary };
        assert_eq!(self.memory.swap(&key(kind, id), swap).ok(), Swapped::Applied);
    }

    /// Whether any record has these bytes in it.
    pub(crate) fn holds(&self, needle: &[u8]) -> bool {
        let has = |record: Record| record.data.windows(needle.len()).any(|part| part == needle);
        let records = |kind| self.ids(kind).into_iter().filter_map(move |id| self.record(kind, id));
        Kind::ALL.into_iter().flat_map(records).any(has)
    }

    fn weigh(&self, record: &Record) {
        self.moved.fetch_add(record.data.len(), Relaxed);
    }
}

fn key(kind: Kind, id: Id) -> Key {
    Key { namespace: Namespace::default(), kind, id }
}

/// Lets other calls run before and after this one, as a network would.
async fn remote<T>(call: impl Future<Output = T>) -> T {
    pause().await;
    let answer = call.await;
    pause().await;
    answer
}

fn pause() -> impl Future<Output = ()> {
    let mut paused = false;
    poll_fn(move |cx| {
        cx.waker().wake_by_ref();
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
}

impl SendStore for Probe {
    fn is_shared(&self) -> bool {
        self.shared
    }

    fn may_evict(&self) -> bool {
        self.may_evict
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        let loaded = remote(self.faulty.load(key, known)).await?;
        if let Loaded::Found(record) = &loaded {
            self.weigh(record);
        }
        Ok(loaded)
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        swap.put.iter().for_each(|put| self.weigh(&put.record));
        let swapped = remote(self.faulty.swap(key, swap)).await?;
        if let Swapped::Conflict(Some(record)) = &swapped {
            self.weigh(record);
        }
        Ok(swapped)
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        remote(self.faulty.touch(key, touch)).await
    }

    async fn due(&self, mut query: Due) -> Result<Page, StoreError> {
        if self.walks_by_due {
            query.by = query.by.min(Timestamp::MAX - std::time::Duration::from_millis(1));
        }
        remote(self.faulty.due(query)).await
    }

    fn announce(&self, _: &Namespace, message: &[u8]) {
        let mut watchers = self.watchers.lock().unwrap();
        watchers.retain(|watcher| watcher.unbounded_send(Notice::Message(message.into())).is_ok());
    }

    fn watch(&self, _: &Namespace) -> Option<Notices> {
        let (sender, notices) = self.announces.then(unbounded)?;
        sender.unbounded_send(Notice::Listening).unwrap();
        self.watchers.lock().unwrap().push(sender);
        Some(Box::pin(notices))
    }
}
