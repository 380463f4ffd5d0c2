//! A turn: this node's exclusive use of one record, and the reads that it makes.

use alloc::boxed::Box;
use core::future::poll_fn;
use core::pin::{Pin, pin};
use core::task::Poll;
use core::time::Duration;

use portable_atomic::Ordering::Relaxed;

use super::{Action, Node};
use crate::cache::{Row, Shard, Slot, Ticket};
use crate::record::{Snapshot, Stage, Unreadable};
use crate::store::{
    Expect, Failure, Kind, Known, Loaded, Record, Store, Swap, Swapped, Touch, Urgency, Version,
};
use crate::{Error, EventKind, Incident, Platform, Result, Timestamp};

pub(crate) struct Turn<'a, P: Platform, S> {
    pub(super) node: &'a Node<P, S>,
    pub(super) slot: Slot,
    ticket: Ticket,
    /// When the caller asked for the turn.
    pub(crate) arrived: Timestamp,
    /// When the turn began.
    pub(crate) now: Timestamp,
    /// The record, as far as this node knows.
    pub(super) held: Option<Snapshot>,
    /// Whether `held` is known to have been right at some moment since the caller arrived.
    pub(super) current: bool,
    /// Whether the cache has a row for the record, which is then kept equal to `held`.
    pub(super) cached: bool,
    /// Whether that row was in doubt when the turn began.
    was_suspect: bool,
    /// Whether the store's latest answer in this turn was a good one.
    pub(super) confirmed: bool,
    /// How many of the node's calls had failed by that answer.
    failures: usize,
    /// Whether a swap has been sent whose outcome is not known.
    pub(super) in_doubt: bool,
    /// How long the next store call may take.
    budget: Duration,
    pub(super) conflicts: u32,
    pub(super) tally: Tally,
}

/// What most turns add to the statistics. It waits for the lock that ends the turn.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) hit: bool,
    pub(super) missed: bool,
    pub(super) created: bool,
    pub(super) promoted: bool,
}

impl<P: Platform, S: Store> Node<P, S> {
    pub(crate) async fn turn(&self, slot: Slot) -> Result<Turn<'_, P, S>> {
        let arrived = self.platform.now();
        let mut turn = {
            let mut shard = self.cache.shard(slot);
            let mut turn = Turn {
                node: self,
                slot,
                ticket: shard.join(slot).ok_or(Error::Busy)?,
                arrived,
                now: arrived,
                held: None,
                current: false,
                cached: false,
                was_suspect: false,
                confirmed: false,
                failures: 0,
                in_doubt: false,
                budget: self.policy.store_timeout,
                conflicts: 0,
                tally: Tally::default(),
            };
            if turn.ticket == 0 {
                turn.begin(&mut shard, false);
                return Ok(turn);
            }
            turn
        };
        let progress = poll_fn(|cx| {
            let mut shard = self.cache.shard(slot);
            let Some(handover) = shard.poll(slot, turn.ticket, cx.waker()) else {
                return Poll::Pending;
            };
            turn.begin(&mut shard, handover.confirmed);
            Poll::Ready(handover.progress)
        })
        .await;
        // A wait behind a silent store counts against the timeout. One behind a working store does not.
        turn.now = self.platform.now();
        turn.budget = turn.budget.saturating_sub(turn.now.since(arrived.max(progress)));
        Ok(turn)
    }
}

impl<P: Platform, S: Store> Turn<'_, P, S> {
    fn begin(&mut self, shard: &mut Shard, confirmed: bool) {
        let policy = &self.node.policy;
        self.current = !policy.has_store;
        if let Some(Row { snapshot, suspect, .. }) = shard.get(self.slot) {
            self.current = !snapshot.stored || (!*suspect && (confirmed || !policy.cluster));
            self.held = Some(snapshot.clone());
            (self.cached, self.was_suspect) = (true, *suspect);
        }
    }

    pub(crate) fn held(&self) -> Option<&Snapshot> {
        self.held.as_ref()
    }

    pub(crate) fn into_held(mut self) -> Option<Snapshot> {
        self.held.take()
    }

    /// Spares a load where the caller has a copy and the cache has none. A swap will check it.
    pub(crate) fn assume(&mut self, copy: &Snapshot) {
        if !self.current && self.held.is_none() && copy.stored {
            self.held = Some(Snapshot { locals: None, ..copy.clone() });
        }
    }

    /// Spares a load for a key that was just drawn at random.
    pub(crate) fn assume_absent(&mut self) {
        self.current = true;
    }

    /// Asks `plan` what to do with the record and does it, asking again if the record was different.
    ///
    /// A write checks itself, so it may be planned on a copy. An error, or a plan to do nothing,
    /// stands only if it was made on a current record.
    pub(crate) async fn decide<R>(
        &mut self,
        mut plan: impl FnMut(Option<&Snapshot>, Timestamp) -> Result<(Action, R)>,
    ) -> Result<R> {
        loop {
            match plan(self.held.as_ref(), self.now) {
                Ok((action, outcome)) if self.current || action.checks_itself() => {
                    if self.act(action).await? {
                        return Ok(outcome);
                    }
                }
                Err(error) if self.current => return Err(error),
                _ => Box::pin(self.load(None)).await?,
            }
        }
    }

    /// The record as it is.
    pub(crate) async fn read(&mut self) -> Result<Option<&Snapshot>> {
        if !self.current {
            Box::pin(self.load(None)).await?;
        }
        Ok(self.held.as_ref())
    }

    /// Checks `held` against the store, and touches the record if it is unchanged.
    pub(super) async fn load(&mut self, mut touch: Option<Timestamp>) -> Result<()> {
        let (node, key) = (self.node, self.node.key(self.slot));
        let Some(store) = &node.store else { return Ok(()) };
        loop {
            let known =
                self.held.as_ref().map(|held| Known { version: held.record.version, touch });
            let found = match self.call(Failure::Unavailable, pin!(store.load(&key, known))).await?
            {
                Loaded::Unchanged { accessed } => {
                    self.note_access(accessed);
                    return Ok(());
                }
                Loaded::Found(record) => Some(record),
                Loaded::Missing => None,
            };
            let version = found.as_ref().map(|record| record.version);
            let (false, Some(version)) = (self.adopt(found)?, version) else { return Ok(()) };

            if Box::pin(self.remove_corrupt(store, version)).await? {
                return Ok(());
            }
            touch = None;
        }
    }

    /// Returns false if the record has changed since it was found corrupt.
    async fn remove_corrupt(&mut self, store: &S, version: Version) -> Result<bool> {
        let node = self.node;
        node.count(self.slot, |stats| stats.corrupt += 1);
        self.current = true;
        if self.slot.kind == Kind::Session && !node.policy.remove_unloadable {
            return Ok(true);
        }
        match self.purge(store, version).await? {
            Swapped::Applied => node.platform.report(Incident::Corrupt(self.slot.id)),
            Swapped::Conflict(_) => return self.count_conflict().map(|()| false),
        }
        Ok(true)
    }

    /// Deletes one version of the record from the store, with no copy of it in hand.
    pub(super) async fn purge(&mut self, store: &S, version: Version) -> Result<Swapped> {
        let (key, expect) = (self.node.key(self.slot), Expect::Version(version));
        let removal = Swap { expect, put: None, urgency: Urgency::Cleanup };
        Ok(self.call(Failure::Indeterminate, pin!(store.swap(&key, removal))).await?)
    }

    /// Moves the record's times forward. If it has changed meanwhile, `held` is no longer current.
    pub(super) async fn touch(
        &mut self,
        accessed: Option<Timestamp>,
        due: Option<Timestamp>,
    ) -> Result<()> {
        let Some(held) = &self.held else { return Ok(()) };
        if let Some(store) = self.node.store.as_ref().filter(|_| held.stored) {
            let (key, touch) =
                (self.node.key(self.slot), Touch { version: held.record.version, accessed, due });
            if !self.call(Failure::Unavailable, pin!(store.touch(&key, touch))).await? {
                (self.current, self.confirmed) = (false, false);
                return self.count_conflict();
            }
        }
        self.note_access(accessed.unwrap_or_default());
        Ok(())
    }

    pub(super) async fn call<T>(
        &mut self,
        unanswered: Failure,
        call: Pin<&mut impl Future<Output = Result<T, crate::store::StoreError>>>,
    ) -> Result<T, crate::store::StoreError> {
        self.confirmed = false;
        let answer = self.node.call(self.slot, self.budget, unanswered, call).await?;
        (self.confirmed, self.budget) = (true, self.node.policy.store_timeout);
        self.failures = self.node.failures.load(Relaxed);
        Ok(answer)
    }

    /// Records that `held` is current, and was last used no earlier than `accessed`.
    fn note_access(&mut self, accessed: Timestamp) {
        self.current = true;
        let Some(held) = &mut self.held else { return };
        if accessed <= held.accessed() && !self.was_suspect {
            return;
        }
        held.record.accessed = held.accessed().max(accessed);
        if let Some(row) = self.node.cache.shard(self.slot).get(self.slot) {
            row.snapshot.record.accessed = row.snapshot.accessed().max(accessed);
            row.suspect = false;
        }
    }

    /// Takes what the store says is there. Returns false, and holds nothing, if that is corrupt.
    pub(super) fn adopt(&mut self, found: Option<Record>) -> Result<bool> {
        let locals = self.held.take().and_then(|held| held.locals);
        let checked = found.map(|record| Snapshot::check(self.slot.kind, record)).transpose();
        self.current = checked.is_ok();
        let readable = match checked {
            Ok(found) => {
                self.held = found.map(|found| Snapshot { locals, ..found });
                Ok(true)
            }
            Err(Unreadable::Corrupt) => Ok(false),
            Err(Unreadable::Newer) => Err(Error::NewerFormat(self.slot.id)),
        };
        if self.cached {
            self.mirror(None);
        }
        readable
    }

    /// Caches the session, which a client has now shown that it holds.
    pub(super) fn keep(&mut self) {
        if !self.cached
            && self.mirror(None)
            && let Some(held) = &self.held
        {
            self.node.tell(self.slot.id, EventKind::Loaded, held);
        }
    }

    /// Makes the cache agree with a stored `held`, and says whether it now has a copy.
    pub(super) fn mirror(&mut self, due: Option<Timestamp>) -> bool {
        let (node, slot) = (self.node, self.slot);
        let worth_caching = |held: &&Snapshot| {
            held.outline.stage.is_open() || held.outline.stage == Stage::Provisional
        };
        let old_weight =
            self.cached.then(|| node.cache.shard(slot).get(slot).map(|row| row.snapshot.weight()));
        let held = self.held.as_ref().filter(worth_caching);
        let held = held.filter(|held| node.make_room(slot, held, old_weight.flatten(), self.now));
        self.cached = held.is_some();
        let mut shard = node.cache.shard(slot);
        let old = match held {
            Some(held) => {
                let due = due.map_or_else(
                    || node.policy.review_at(held),
                    |due| node.policy.or_eviction(due, held),
                );
                node.cache.put(&mut shard, slot, held.clone(), due)
            }
            None => node.cache.remove(&mut shard, slot).map(|row| row.snapshot),
        };
        drop(shard);
        drop(old);
        self.cached
    }

    /// Every conflict means that another node got on, so there is no pause, only a limit.
    pub(crate) fn count_conflict(&mut self) -> Result<()> {
        const MAX_CONFLICTS: u32 = 10_000;
        self.node.count(self.slot, |stats| stats.conflicts += 1);
        self.conflicts += 1;
        let overdue = self.node.platform.now() > self.now + self.node.policy.store_timeout;
        // One slow step, such as a login's count of many seats, does not make a crowd.
        let crowded = self.conflicts > MAX_CONFLICTS || (overdue && self.conflicts > 16);
        if crowded { Err(Error::Busy) } else { Ok(()) }
    }
}

impl<P: Platform, S> Drop for Turn<'_, P, S> {
    fn drop(&mut self) {
        let mut shard = self.node.cache.shard(self.slot);
        if self.in_doubt
            && let Some(row) = shard.get(self.slot)
        {
            (row.suspect, row.snapshot.stored) = (true, true);
        }
        let (stats, tally) = (&mut shard.stats, &self.tally);
        stats.cache_hits += u64::from(tally.hit);
        stats.cache_misses += u64::from(tally.missed);
        stats.created += u64::from(tally.created);
        stats.promoted += u64::from(tally.promoted);
        // The holder may have spent the time since on other records, waiting for a silent store.
        let confirmed =
            self.confirmed && self.current && self.failures == self.node.failures.load(Relaxed);
        let next =
            shard.leave(self.slot, self.ticket, || confirmed.then(|| self.node.platform.now()));
        drop(shard);
        if let Some(next) = next {
            next.wake();
        }
    }
}
