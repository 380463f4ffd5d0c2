//! A turn: this node's exclusive use of one record, and the reads that it makes.

use core::future::poll_fn;
use core::pin::pin;
use core::task::{Poll, Waker};

use portable_atomic::Ordering::Relaxed;

use super::{Action, Call, Node};
use crate::cache::{Row, Shard, Slot, Ticket};
use crate::error::Fault;
use crate::linkage::detour;
use crate::record::{Snapshot, Stage, Unreadable};
use crate::settings::Policy;
use crate::stats::{Counter, Tally};
use crate::store::{
    Expect, Failure, Kind, Known, Loaded, Record, Store, Swap, Swapped, Touch, Urgency, Version,
};
use crate::time::Span;
use crate::{Error, EventKind, Incident, Platform, Rng, Timestamp};

/// A place in a record's queue. [`wait`](Self::wait), `read` and `decide` wait for it to come up.
pub(crate) struct Turn<'a, P: Platform, S> {
    pub(super) node: &'a Node<P, S>,
    pub(super) slot: Slot,
    /// `None` if the queue was full.
    ticket: Option<Ticket>,
    begun: bool,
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
    /// Whether the store has a corrupt record, of which nothing is held.
    corrupt: bool,
    /// Whether the cached row was in doubt when the turn began.
    was_suspect: bool,
    /// Whether the store's latest answer in this turn was a good one.
    confirmed: bool,
    /// How many of the node's calls had failed by that answer.
    failures: usize,
    /// Whether a swap has been sent whose outcome is not known.
    pub(super) in_doubt: bool,
    /// How long the next store call may take.
    budget: Span,
    conflicts: u32,
    pub(super) tally: Tally,
}

/// All that a plan may know.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub(crate) held: Option<&'a Snapshot>,
    /// Whether the record is known not to exist. `held` may be a copy, or a guess.
    pub(crate) absent: bool,
    pub(crate) now: Timestamp,
    pub(crate) policy: &'a Policy,
    pub(crate) rng: &'a dyn Rng,
}

/// Says what to do with a record. It is `dyn` so that deciding is compiled once.
type Plan<'a> = dyn FnMut(&Scene<'_>) -> Result<Action, Fault> + Send + 'a;

impl<P: Platform, S: Store> Node<P, S> {
    pub(crate) fn turn(&self, slot: Slot) -> Turn<'_, P, S> {
        let arrived = self.platform.now();
        let mut shard = self.cache.shard(slot);
        let mut turn = Turn {
            node: self,
            slot,
            ticket: shard.queues.join(&slot),
            begun: false,
            arrived,
            now: arrived,
            held: None,
            current: !self.policy.has_store,
            cached: false,
            corrupt: false,
            was_suspect: false,
            confirmed: false,
            failures: 0,
            in_doubt: false,
            budget: self.policy.store_timeout,
            conflicts: 0,
            tally: Tally::default(),
        };
        if turn.ticket == Some(0) {
            turn.begin(&mut shard, false);
        }
        turn
    }
}

impl<P: Platform, S: Store> Turn<'_, P, S> {
    pub(crate) fn wait(&mut self) -> impl Future<Output = Result<(), Fault>> {
        poll_fn(|cx| if self.begun { Poll::Ready(Ok(())) } else { self.poll_begin(cx.waker()) })
    }

    fn poll_begin(&mut self, waker: &Waker) -> Poll<Result<(), Fault>> {
        let (node, ticket) = (self.node, self.ticket.ok_or(Error::Busy)?);
        let mut shard = node.cache.shard(self.slot);
        let Some(handover) = shard.queues.poll(&self.slot, ticket, waker) else {
            return Poll::Pending;
        };
        self.begin(&mut shard, handover.confirmed);
        drop(shard);
        // A wait behind a silent store counts against the timeout. One behind a working store does not.
        self.now = node.platform.now();
        self.budget = self.budget - self.now.after(self.arrived.max(handover.progress));
        Poll::Ready(Ok(()))
    }

    fn begin(&mut self, shard: &mut Shard, confirmed: bool) {
        let policy = &self.node.policy;
        self.begun = true;
        if let Some(Row { snapshot, suspect, .. }) = shard.get(self.slot) {
            self.current = !snapshot.stored || (!*suspect && (confirmed || !policy.cluster()));
            self.held = Some(snapshot.clone());
            (self.cached, self.was_suspect) = (true, *suspect);
        }
    }

    pub(crate) fn held(&self) -> Option<&Snapshot> {
        self.held.as_ref()
    }

    pub(crate) fn take_held(&mut self) -> Option<Snapshot> {
        self.held.take()
    }

    /// Spares a load where the caller has a copy and the cache has none. A swap will check it.
    pub(crate) fn assume(&mut self, copy: &Snapshot) {
        if !self.cached && copy.stored {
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
    /// stands only if it was made on a current record. What stands is the plan's last answer.
    pub(crate) fn decide<'t>(
        &'t mut self,
        plan: &'t mut Plan<'_>,
    ) -> impl Future<Output = Result<(), Fault>> {
        self.decide_by(plan)
    }

    /// [`decide`](Self::decide), for a plan with the application's code in it, which may not be `Send`.
    pub(crate) async fn decide_by(
        &mut self,
        mut plan: impl FnMut(&Scene<'_>) -> Result<Action, Fault>,
    ) -> Result<(), Fault> {
        self.wait().await?;
        loop {
            let planned = plan(&Scene {
                held: self.held.as_ref(),
                absent: self.current && self.held.is_none() && !self.corrupt,
                now: self.now,
                policy: &self.node.policy,
                rng: &self.node.platform,
            });
            // A swap would meet a corrupt record again and again, where a load sees to it.
            let stands = self.current
                || (!self.corrupt && planned.as_ref().is_ok_and(Action::checks_itself));
            let action = if stands { planned? } else { Action::Load { touch: None } };
            if self.act(action).await? && stands {
                return Ok(());
            }
        }
    }

    /// Waits for the turn, and makes `held` current.
    pub(crate) async fn read(&mut self) -> Result<(), Fault> {
        self.wait().await?;
        if !self.current {
            self.act(Action::Load { touch: None }).await?;
        }
        Ok(())
    }

    /// Checks `held` against the store. If it is unchanged, touches the record and returns true.
    pub(super) async fn load(
        &mut self,
        store: &S,
        mut touch: Option<Timestamp>,
    ) -> Result<bool, Fault> {
        let (node, key) = (self.node, self.node.key(self.slot));
        loop {
            let known =
                self.held.as_ref().map(|held| Known { version: held.record.version, touch });
            let call = node.within(self.spend(), pin!(store.load(&key, known))).await;
            let found = match self.answer(call, Failure::Unavailable)? {
                Loaded::Unchanged { accessed } => {
                    self.note_access(accessed);
                    return Ok(true);
                }
                Loaded::Found(record) => Some(record),
                Loaded::Missing => None,
            };
            let version = found.as_ref().map(|record| record.version);
            self.adopt(found)?;
            let Some(version) = version.filter(|_| self.corrupt) else { return Ok(false) };

            node.count(self.slot, Counter::Corrupt);
            self.current = true;
            if self.slot.kind == Kind::Session && !node.policy.remove_unloadable {
                return Ok(false);
            }
            if let Swapped::Applied = detour(self.purge(store, version)).await? {
                self.corrupt = false;
                node.platform.report(Incident::Corrupt(self.slot.id));
                return Ok(false);
            }
            self.count_conflict()?;
            touch = None;
        }
    }

    /// Deletes one version of the record from the store, with no copy of it in hand.
    pub(super) fn purge(
        &mut self,
        store: &S,
        version: Version,
    ) -> impl Future<Output = Result<Swapped, Fault>> {
        let expect = Expect::Version(version);
        self.send(store, Swap { expect, put: None, urgency: Urgency::Cleanup })
    }

    pub(super) async fn send(&mut self, store: &S, swap: Swap) -> Result<Swapped, Fault> {
        let (node, key) = (self.node, self.node.key(self.slot));
        let call = node.within(self.spend(), pin!(store.swap(&key, swap))).await;
        self.answer(call, Failure::Indeterminate)
    }

    /// Moves the record's times forward. If it has changed meanwhile, `held` is no longer current.
    pub(super) async fn touch(&mut self, store: &S, touch: Touch) -> Result<(), Fault> {
        let (node, key) = (self.node, self.node.key(self.slot));
        let call = node.within(self.spend(), pin!(store.touch(&key, touch))).await;
        if self.answer(call, Failure::Unavailable)? {
            self.note_access(touch.accessed.unwrap_or_default());
            return Ok(());
        }
        (self.current, self.confirmed) = (false, false);
        self.count_conflict()
    }

    /// How long the call that is about to be made may take.
    fn spend(&mut self) -> Span {
        self.confirmed = false;
        self.budget
    }

    fn answer<T>(&mut self, call: Call<T>, unanswered: Failure) -> Result<T, Fault> {
        if matches!(call, Ok(Ok(_))) {
            (self.confirmed, self.budget) = (true, self.node.policy.store_timeout);
            self.failures = self.node.failures.load(Relaxed);
        }
        self.node.answer(self.slot, call, unanswered)
    }

    /// Records that `held` is current, and was last used no earlier than `accessed`.
    pub(super) fn note_access(&mut self, accessed: Timestamp) {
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

    /// Takes what the store says is there.
    pub(super) fn adopt(&mut self, found: Option<Record>) -> Result<(), Fault> {
        let locals = self.held.take().and_then(|held| held.locals);
        let checked = found.map(|record| Snapshot::check(self.slot.kind, record)).transpose();
        self.current = checked.is_ok();
        self.corrupt = matches!(checked, Err(Unreadable::Corrupt));
        let readable = match checked {
            Ok(found) => {
                self.held = found.map(|found| Snapshot { locals, ..found });
                Ok(())
            }
            Err(Unreadable::Corrupt) => Ok(()),
            Err(Unreadable::Newer) => Err(Error::NewerFormat(self.slot.id).into()),
        };
        if self.cached {
            self.mirror(None);
        }
        readable
    }

    /// Caches the session, which a client has now shown that it holds.
    pub(super) fn keep(&mut self) {
        if self.node.store.is_some()
            && !self.cached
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
    pub(crate) fn count_conflict(&mut self) -> Result<(), Fault> {
        const MAX_CONFLICTS: u32 = 10_000;
        self.node.count(self.slot, Counter::Conflicts);
        self.conflicts += 1;
        let overdue = self.node.platform.now() > self.now + self.node.policy.store_timeout;
        // One slow step, such as a login's count of many seats, does not make a crowd.
        let crowded = self.conflicts > MAX_CONFLICTS || (overdue && self.conflicts > 16);
        if crowded { Err(Error::Busy.into()) } else { Ok(()) }
    }
}

impl<P: Platform, S> Drop for Turn<'_, P, S> {
    fn drop(&mut self) {
        let Some(ticket) = self.ticket else { return };
        let mut shard = self.node.cache.shard(self.slot);
        if self.in_doubt
            && let Some(row) = shard.get(self.slot)
        {
            (row.suspect, row.snapshot.stored) = (true, true);
        }
        shard.counts.absorb(&self.tally);
        // The holder may have spent the time since on other records, waiting for a silent store.
        let confirmed =
            self.confirmed && self.current && self.failures == self.node.failures.load(Relaxed);
        let confirmed_at = || confirmed.then(|| self.node.platform.now());
        let next = shard.queues.leave(&self.slot, ticket, confirmed_at);
        drop(shard);
        if let Some(next) = next {
            next.wake();
        }
    }
}
