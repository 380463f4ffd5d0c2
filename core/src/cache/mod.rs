//! This node's table: copies of stored sessions, and the only home of records that are not stored.
//!
//! A row that someone has the turn on is never evicted. Rows leave by being returned, so that a
//! user's value is never dropped under a lock.

mod eviction;
mod prefetch;
mod queues;
mod rows;

use alloc::boxed::Box;
use alloc::vec::Vec;

use lock_api::MutexGuard;
use portable_atomic::AtomicUsize;
use portable_atomic::Ordering::Relaxed;

use self::prefetch::prefetch;
use self::queues::Queues;
pub(crate) use self::queues::Ticket;
pub(crate) use self::rows::Row;
use self::rows::{Handle, Rows};
use crate::record::{Snapshot, Stage};
use crate::settings::Policy;
use crate::stats::{Counter, Counts};
use crate::store::Kind;
use crate::{Id, Lock, Platform, Stats, Timestamp};

/// A key within this manager's namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) id: Id,
    pub(crate) kind: Kind,
}

impl Slot {
    pub(crate) fn session(id: Id) -> Self {
        Self { id, kind: Kind::Session }
    }

    pub(crate) fn account(id: Id) -> Self {
        Self { id, kind: Kind::Account }
    }

    /// Clients can look ids up but cannot choose those that are stored, so an id is its own hash.
    fn hash(self) -> u64 {
        u128::from_le_bytes(*self.id.as_bytes()) as u64
    }
}

/// Aligned so that threads on different shards share no cache line.
#[derive(Default)]
#[cfg_attr(target_pointer_width = "64", repr(align(64)))]
pub(crate) struct Shard {
    rows: Rows,
    pub(crate) queues: Queues,
    pub(crate) counts: Counts,
}

impl Shard {
    pub(crate) fn get(&mut self, slot: Slot) -> Option<&mut Row> {
        self.rows.find(slot).map(|handle| self.rows.row_mut(handle))
    }

    pub(crate) fn reschedule(&mut self, slot: Slot, due: Timestamp) {
        if let Some(handle) = self.rows.find(slot) {
            self.rows.reschedule(handle, due);
        }
    }
}

/// Counts across all shards. They are written often, so they keep off the lines that are only read.
#[derive(Default)]
#[cfg_attr(target_pointer_width = "64", repr(align(64)))]
struct Totals {
    sessions: AtomicUsize,
    peak: AtomicUsize,
    bytes: AtomicUsize,
}

pub(crate) struct Cache<P: Platform> {
    shards: Box<[Lock<P, Shard>]>,
    totals: Totals,
}

/// A place in a walk of all rows.
pub(crate) type Position = (u8, Handle);

impl<P: Platform> Cache<P> {
    pub(crate) fn new(policy: &Policy) -> Self {
        // A small table has one shard, and so an exact order of eviction.
        let count = 1 << (policy.max_sessions / 1024).clamp(1, 256).ilog2();
        Self {
            shards: (0..count).map(|_| Lock::<P, _>::default()).collect(),
            totals: Totals::default(),
        }
    }

    pub(crate) fn shard(&self, slot: Slot) -> MutexGuard<'_, P::Mutex, Shard> {
        self.shards[self.home(slot)].lock()
    }

    /// Starts fetching a record that will probably be read soon.
    #[inline]
    pub(crate) fn prefetch(&self, slot: Slot) {
        if cfg!(target_pointer_width = "64")
            && let Some(Row { snapshot, .. }) = self.shard(slot).get(slot)
        {
            // From the reference count, which lies just before the bytes.
            let data = &snapshot.record.data;
            prefetch(data.as_ptr().wrapping_sub(16), data.len().min(448) + 64);
        }
    }

    fn home(&self, slot: Slot) -> usize {
        usize::from(slot.id.as_bytes()[8]) & (self.shards.len() - 1)
    }

    /// Whether there is room for `bytes` more. If so and `session` is set, books one session's place.
    pub(crate) fn reserve(&self, policy: &Policy, session: bool, bytes: usize) -> bool {
        if bytes > 0 && self.totals.bytes.load(Relaxed) + bytes > policy.max_bytes {
            return false;
        }
        if !session {
            return true;
        }
        let one_more = |count: usize| (count < policy.max_sessions).then_some(count + 1);
        let booked = self.totals.sessions.fetch_update(Relaxed, Relaxed, one_more);
        if let Some(before) = booked.ok().filter(|before| *before >= self.totals.peak.load(Relaxed))
        {
            self.totals.peak.fetch_max(before + 1, Relaxed);
        }
        booked.is_ok()
    }

    /// Adds a row whose place is booked, or replaces one and returns what it held.
    #[must_use]
    pub(crate) fn put(
        &self,
        shard: &mut Shard,
        slot: Slot,
        mut snapshot: Snapshot,
        due: Timestamp,
    ) -> Option<Snapshot> {
        let weight = snapshot.weight();
        gauge(&mut shard.counts, &snapshot, 1);
        let old = match shard.rows.find(slot) {
            Some(handle) => {
                // Readers touch without taking a turn.
                let touched = shard.rows.row(handle).snapshot.accessed();
                snapshot.record.accessed = snapshot.accessed().max(touched);
                let old = shard.rows.replace(handle, snapshot, due);
                gauge(&mut shard.counts, &old, -1);
                if slot.kind != Kind::Session {
                    shard.reschedule(slot, due);
                }
                Some(old)
            }
            None => {
                shard.rows.insert(slot, snapshot, due);
                None
            }
        };
        let growth = weight.wrapping_sub(old.as_ref().map_or(0, Snapshot::weight));
        if growth != 0 {
            self.totals.bytes.fetch_add(growth, Relaxed);
        }
        old
    }

    #[must_use]
    pub(crate) fn remove(&self, shard: &mut Shard, slot: Slot) -> Option<Row> {
        shard.rows.find(slot).map(|handle| self.take(shard, handle))
    }

    fn take(&self, shard: &mut Shard, handle: Handle) -> Row {
        let row = shard.rows.remove(handle);
        gauge(&mut shard.counts, &row.snapshot, -1);
        self.totals.bytes.fetch_sub(row.snapshot.weight(), Relaxed);
        self.totals.sessions.fetch_sub(usize::from(row.slot.kind == Kind::Session), Relaxed);
        row
    }

    /// Up to `limit` of the sessions that are not in the store, and where to go on from.
    pub(crate) fn unstored(&self, from: Position, limit: usize) -> (Vec<Id>, Option<Position>) {
        let (first, mut start) = from;
        let mut ids = Vec::new();
        for (index, shard) in self.shards.iter().enumerate().skip(first.into()) {
            for (handle, row) in shard.lock().rows.from(core::mem::take(&mut start)) {
                if ids.len() == limit {
                    return (ids, Some((index as u8, handle)));
                }
                if row.slot.kind == Kind::Session && !row.snapshot.stored {
                    ids.push(row.slot.id);
                }
            }
        }
        (ids, None)
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        for shard in &self.shards {
            shard.lock().counts.add_to(&mut stats);
        }
        stats.peak = self.totals.peak.load(Relaxed) as u64;
        stats.bytes = self.totals.bytes.load(Relaxed) as u64;
        stats
    }
}

fn gauge(counts: &mut Counts, snapshot: &Snapshot, step: isize) {
    let stage = snapshot.outline.stage;
    counts.add(Counter::Active, step * isize::from(stage.is_open()));
    counts.add(Counter::ActiveNew, step * isize::from(stage == Stage::New));
}
