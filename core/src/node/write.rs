//! The one swap protocol, which runs on the store or, for what is not stored, on this node's table.

use alloc::boxed::Box;
use core::pin::pin;
use core::time::Duration;

use super::{Node, Turn};
use crate::cache::{Row, Slot};
use crate::events::Grave;
use crate::lifecycle::Rank;
use crate::platform::random;
use crate::record::{self, Changes, Locals, Outline, Phase, Snapshot, Stage, Tombstone};
use crate::store::{
    Data, Expect, Failure, Kind, Put, Record, Store, Swap, Swapped, Urgency, Version,
};
use crate::{Arc, Error, EventKind, Milestone, Platform, Reason, Result, Timestamp};

/// What a plan does with a record.
pub(crate) enum Action {
    Keep,
    /// Changes only what this node keeps beside a session.
    Localize(Option<Arc<Locals>>),
    Put(Draft),
    End(Reason),
    /// Takes over a tombstone whose event nobody has in hand.
    Redeliver(Tombstone),
    Delete(Urgency),
}

impl Action {
    pub(super) fn checks_itself(&self) -> bool {
        !matches!(self, Self::Keep | Self::Localize(_))
    }
}

/// A record to write.
pub(crate) struct Draft {
    pub(super) data: Data,
    pub(super) outline: Outline,
    pub(super) locals: Option<Arc<Locals>>,
    pub(super) accessed: Timestamp,
    pub(super) due: Timestamp,
    pub(super) keeps_times: bool,
    pub(super) forget_after: Option<Duration>,
    pub(super) urgency: Urgency,
    pub(super) news: News,
}

/// What a write means, beyond what comparing stages and attributes shows.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    pub(super) rotated: bool,
    pub(super) logged_in: bool,
    pub(super) limited: bool,
}

impl Draft {
    /// An account's list or a lease.
    pub(crate) fn other(body: &impl serde::Serialize, due: Timestamp, urgency: Urgency) -> Self {
        let (data, outline) = record::encode_other(body);
        let (locals, accessed, forget_after, news) = Default::default();
        Self {
            data,
            outline,
            locals,
            accessed,
            due,
            keeps_times: false,
            forget_after,
            urgency,
            news,
        }
    }
}

/// A swap, in the terms of this node.
struct Write {
    /// What the record becomes, and what only the store needs to know of it.
    put: Option<(Snapshot, Schedule)>,
    urgency: Urgency,
    /// Whether the write rests on the session's idleness, so that a touch must defeat it.
    if_untouched: bool,
    sequel: Sequel,
}

#[derive(Clone, Copy)]
struct Schedule {
    due: Timestamp,
    keeps_times: bool,
    forget_after: Option<Duration>,
}

#[derive(Clone, Copy)]
enum Sequel {
    Nothing,
    Changed(News),
    Ended(Reason),
    Redelivered(Tombstone),
}

impl<P: Platform, S: Store> Turn<'_, P, S> {
    /// Returns false if the record was not as `held` had it. `held` is then brought up to date.
    pub(crate) async fn act(&mut self, action: Action) -> Result<bool> {
        let Some(write) = self.prepare(action)? else { return Ok(true) };
        let stored = match (&write.put, &self.held) {
            (Some((snapshot, _)), _) | (None, Some(snapshot)) => snapshot.stored,
            (None, None) => self.node.policy.has_store,
        };
        if stored { Box::pin(self.swap_in_store(write)).await } else { self.swap_here(write) }
    }

    fn prepare(&mut self, action: Action) -> Result<Option<Write>> {
        let (draft, urgency, sequel) = match action {
            Action::Keep => return Ok(None),
            Action::Localize(locals) => return self.localize(locals).map(|()| None),
            Action::Delete(urgency) => (None, urgency, Sequel::Nothing),
            Action::Put(draft) => {
                let (urgency, news) = (draft.urgency, draft.news);
                (Some(draft), urgency, Sequel::Changed(news))
            }
            Action::End(reason) => {
                let urgency =
                    if reason == Reason::Expired { Urgency::Cleanup } else { Urgency::Ending };
                let tombstone = Tombstone { reason, at: self.now, leased_until: None };
                (self.tombstone(tombstone), urgency, Sequel::Ended(reason))
            }
            Action::Redeliver(old) => {
                (self.tombstone(old), Urgency::Cleanup, Sequel::Redelivered(old))
            }
        };
        let put = match draft {
            Some(Draft {
                data, outline, locals, accessed, due, keeps_times, forget_after, ..
            }) => {
                let stored = self.node.policy.stores(outline.rank, self.held.as_ref());
                let version = Version(u64::from_le_bytes(random(&self.node.platform)?));
                let record = Record { version, accessed, data };
                let snapshot = Snapshot { record, outline, stored, locals };
                Some((snapshot, Schedule { due, keeps_times, forget_after }))
            }
            None => None,
        };
        let if_untouched = matches!(sequel, Sequel::Ended(Reason::Expired | Reason::Abandoned));
        Ok(Some(Write { put, urgency, if_untouched, sequel }))
    }

    /// The tombstone of `held`, leased to this node if it delivers. `None` if nobody is to hear of it.
    fn tombstone(&self, tombstone: Tombstone) -> Option<Draft> {
        let policy = &self.node.policy;
        let held = self.held.as_ref().filter(|held| held.outline.stage != Stage::Provisional)?;
        let leased_until = match (policy.deliver_events, self.node.inboxes.has_listeners()) {
            (true, true) => Some(self.now + policy.lease),
            (true, false) => return None,
            (false, _) => None,
        };
        let mut meta = held.meta();
        meta.phase = Phase::Ended(Tombstone { leased_until, ..tombstone });
        (meta.secret, meta.previous, meta.grants) = (None, None, &[]);
        let (data, outline) = record::encode_session(&meta, Some(held), &Changes::default());
        Some(Draft {
            data,
            outline,
            locals: None,
            accessed: held.accessed(),
            due: policy.due(&meta, held.accessed(), held.stored),
            keeps_times: false,
            forget_after: Some(policy.retention()),
            urgency: Urgency::Ending,
            news: News::default(),
        })
    }

    fn localize(&mut self, locals: Option<Arc<Locals>>) -> Result<()> {
        let Some(held) = &self.held else { return Ok(()) };
        let changed = Snapshot { locals, ..held.clone() };
        let schedule = Schedule {
            due: self.node.policy.review_at(&changed),
            keeps_times: true,
            forget_after: None,
        };
        let sequel = Sequel::Changed(News::default());
        let write = Write {
            put: Some((changed, schedule)),
            urgency: Urgency::Ordinary,
            if_untouched: false,
            sequel,
        };
        self.swap_here(write).map(drop)
    }

    fn swap_here(&mut self, write: Write) -> Result<bool> {
        let (node, slot) = (self.node, self.slot);
        let old = self.held.as_ref().filter(|_| self.cached);
        if let Some((new, _)) = &write.put {
            // Only what a user adds is refused. An end, a promotion or a mark always finds room.
            let optional =
                old.is_none_or(|old| slot.kind == Kind::Session && new.load() > old.load());
            if optional && !node.make_room(slot, new, old.map(Snapshot::weight), self.now) {
                node.count(slot, |stats| stats.refused += 1);
                return Err(Error::Full);
            }
        }
        let mut shard = node.cache.shard(slot);
        // Writers take turns, so only a reader's touch can have come between.
        if write.if_untouched
            && let (Some(held), Some(row)) = (&mut self.held, shard.get(slot))
            && row.snapshot.accessed() > held.accessed()
        {
            held.record.accessed = row.snapshot.accessed();
            return Ok(false);
        }
        let replaced = match &write.put {
            Some((new, schedule)) => node.cache.put(&mut shard, slot, new.clone(), schedule.due),
            None => node.cache.remove(&mut shard, slot).map(|row| row.snapshot),
        };
        drop(shard);
        drop(replaced);
        self.cached = write.put.is_some();
        let before = core::mem::replace(&mut self.held, write.put.map(|(new, _)| new));
        self.conclude(before, write.sequel);
        Ok(true)
    }

    async fn swap_in_store(&mut self, write: Write) -> Result<bool> {
        let Some(store) = &self.node.store else { return Ok(true) };
        let old = self.held.as_ref().filter(|held| held.stored).map(|held| &held.record);
        let expect = match old {
            Some(old) if write.if_untouched => Expect::Untouched(old.version, old.accessed),
            Some(old) => Expect::Version(old.version),
            None => Expect::Absent,
        };
        let put =
            write.put.as_ref().map(|(new, Schedule { due, keeps_times, forget_after })| Put {
                record: new.record.clone(),
                due: *due,
                amends: old.filter(|_| *keeps_times).map(|old| old.data.clone()),
                forget_after: *forget_after,
            });
        let (key, swap) = (self.node.key(self.slot), Swap { expect, put, urgency: write.urgency });
        self.in_doubt = true;
        let answer = self.call(Failure::Indeterminate, pin!(store.swap(&key, swap))).await;
        self.in_doubt = answer.as_ref().is_err_and(|error| error.may_have_applied());
        self.current &= !self.in_doubt;
        if let Swapped::Conflict(found) = answer? {
            self.adopt(found)?;
            return self.count_conflict().map(|()| false);
        }
        let due = write.put.as_ref().map(|(_, schedule)| schedule.due);
        let before = core::mem::replace(&mut self.held, write.put.map(|(new, _)| new));
        self.current = true;
        let holds_locals = self.held.as_ref().is_some_and(|held| held.locals.is_some());
        let cached = self.slot.kind == Kind::Session && self.mirror(due);
        self.conclude(before, write.sequel);
        if holds_locals && !cached { Err(Error::Full) } else { Ok(true) }
    }

    /// Tells of a write that has been applied.
    fn conclude(&mut self, before: Option<Snapshot>, sequel: Sequel) {
        let (node, id) = (self.node, self.slot.id);
        let grave = self.held.as_ref().map(|held| Grave { id, version: held.record.version });
        match (sequel, before, &self.held) {
            (Sequel::Changed(news), before, Some(after)) if after.outline.stage.is_open() => {
                node.changed(
                    id,
                    before.filter(|before| before.outline.stage.is_open()),
                    after,
                    news,
                    &mut self.tally,
                );
            }
            (Sequel::Ended(reason), Some(last), _) => node.ended(id, last, reason, grave, self.now),
            (Sequel::Redelivered(Tombstone { reason, leased_until, .. }), Some(last), _) => {
                node.destroyed(id, last, reason, leased_until.is_some(), grave);
            }
            _ => {}
        }
    }
}

impl<P: Platform, S: Store> Node<P, S> {
    /// Books room for `new`, in place of a row of `old_weight` if there is one, by evicting others.
    pub(super) fn make_room(
        &self,
        slot: Slot,
        new: &Snapshot,
        old_weight: Option<usize>,
        now: Timestamp,
    ) -> bool {
        let policy = &self.policy;
        let is_newcomer = old_weight.is_none() && slot.kind == Kind::Session;
        let growth = new.weight().saturating_sub(old_weight.unwrap_or(0));
        let up_to = match new.outline.rank {
            Rank::Visitor if new.stored && new.locals.is_none() => Rank::Visitor,
            _ if policy.has_store || policy.displace_any => Rank::Member,
            Rank::Member | Rank::Pinned if old_weight.is_none() => Rank::Anonymous,
            _ => Rank::Visitor,
        };
        if new.weight() > policy.max_bytes {
            return false;
        }
        while !self.cache.reserve(policy, is_newcomer, growth) {
            match self.cache.evict(slot, up_to, policy, now) {
                Some(row) => self.dispose(row, now),
                None => return false,
            }
        }
        true
    }

    /// Sees to a session that has been taken out of the table.
    pub(super) fn dispose(&self, Row { slot, snapshot, .. }: Row, now: Timestamp) {
        if snapshot.stored {
            self.count(slot, |stats| stats.evicted += 1);
            return self.tell(slot.id, EventKind::Evicted, &snapshot);
        }
        if snapshot.outline.rank == Rank::Member
            && let Some(seat) = snapshot.meta().seat()
        {
            // Taking the account's turn here could deadlock, so the next sweep frees the seat.
            let list = Slot::account(seat.account);
            self.cache.shard(list).reschedule(list, now);
        }
        let expired = now >= self.policy.deadline_of(&snapshot);
        let reason = if expired { Reason::Expired } else { Reason::Displaced };
        self.ended(slot.id, snapshot, reason, None, now);
    }

    fn ended(
        &self,
        id: crate::Id,
        last: Snapshot,
        reason: Reason,
        grave: Option<Grave>,
        now: Timestamp,
    ) {
        if !last.outline.stage.is_open() {
            return;
        }
        let meta = last.meta();
        let end = now.min(self.policy.deadline(&meta, last.accessed(), last.stored));
        self.count(Slot::session(id), |stats| stats.count_end(reason, end.since(meta.created)));
        self.announce(id, Milestone::Ended(reason));
        if self.policy.deliver_events {
            self.destroyed(id, last, reason, false, grave);
        }
    }
}
