//! The one swap protocol, which runs on the store or, for what is not stored, on this node's table.

use super::{Revision, Turn};
use crate::error::Fault;
use crate::events::Grave;
use crate::linkage::LOCALS;
use crate::platform::random;
use crate::record::{self, Locals, Phase, Snapshot, Stage, Tombstone};
use crate::stats::Counter;
use crate::store::{Expect, Kind, Put, Store, StoreError, Swap, Swapped, Urgency, Version};
use crate::time::Span;
use crate::{Arc, Error, Platform, Reason, Timestamp};

/// A record to write, and what only the store needs to know of it.
pub(crate) struct Draft {
    /// Its version is drawn when it is written.
    pub(super) snapshot: Snapshot,
    pub(super) due: Timestamp,
    pub(super) keeps_times: bool,
    pub(super) forget_after: Option<Span>,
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
        let (snapshot, news) = (record::encode_other(body), News::default());
        Self { snapshot, due, keeps_times: false, forget_after: None, urgency, news }
    }
}

/// A swap, in the terms of this node.
pub(super) struct Write {
    put: Option<Draft>,
    urgency: Urgency,
    sequel: Sequel,
}

#[derive(Clone, Copy)]
enum Sequel {
    Nothing,
    Ended(Reason),
    Redelivered(Tombstone),
}

impl Write {
    pub(super) fn put(draft: Draft) -> Self {
        Self { urgency: draft.urgency, put: Some(draft), sequel: Sequel::Nothing }
    }

    pub(super) fn delete(urgency: Urgency) -> Self {
        Self { put: None, urgency, sequel: Sequel::Nothing }
    }

    /// Whether it rests on the session's idleness, so that a touch must defeat it.
    fn if_untouched(&self) -> bool {
        matches!(self.sequel, Sequel::Ended(Reason::Expired | Reason::Abandoned))
    }
}

impl<P: Platform, S: Store> Turn<'_, P, S> {
    pub(super) fn ending(&self, reason: Reason) -> Write {
        let urgency = if reason == Reason::Expired { Urgency::Cleanup } else { Urgency::Ending };
        let put = self.tombstone(Tombstone { reason, at: self.now, leased_until: None });
        Write { put, urgency, sequel: Sequel::Ended(reason) }
    }

    pub(super) fn redelivery(&self, old: Tombstone) -> Write {
        Write {
            put: self.tombstone(old),
            urgency: Urgency::Cleanup,
            sequel: Sequel::Redelivered(old),
        }
    }

    /// Draws the new record's version, and says whether the write goes to the store.
    pub(super) fn prepare(&self, write: &mut Write) -> Result<bool, Fault> {
        let (policy, held) = (&self.node.policy, self.held.as_ref());
        let Some(Draft { snapshot, .. }) = &mut write.put else {
            return Ok(held.map_or(policy.has_store, |held| held.stored));
        };
        let version = Version(u64::from_le_bytes(random(&self.node.platform)?));
        let stored = policy.stores(snapshot.outline.rank, held);
        (snapshot.record.version, snapshot.stored) = (version, stored);
        Ok(stored)
    }

    /// The tombstone of `held`, leased to this node if it delivers. `None` if nobody is to hear of it.
    #[inline(always)]
    fn tombstone(&self, tombstone: Tombstone) -> Option<Draft> {
        let policy = &self.node.policy;
        let held = self.held.as_ref().filter(|held| held.outline.stage != Stage::Provisional)?;
        let leased_until = match (policy.deliver_events(), self.node.inboxes.has_listeners()) {
            (true, true) => Some(self.now + policy.lease),
            (true, false) => return None,
            (false, _) => None,
        };
        let mut revision = Revision::of(policy, held, self.now);
        let meta = &mut revision.meta;
        meta.phase = Phase::Ended(Tombstone { leased_until, ..tombstone });
        (meta.secret, meta.previous, meta.grants) = (None, None, &[]);
        let mut draft = revision.finish();
        draft.snapshot.locals = None;
        Some(Draft { keeps_times: false, forget_after: Some(policy.retention()), ..draft })
    }

    pub(super) fn localize(&mut self, locals: Option<Arc<Locals>>) -> Result<(), Fault> {
        let Some(held) = self.held.as_ref().filter(|_| LOCALS.is_used()) else { return Ok(()) };
        let (snapshot, urgency) = (Snapshot { locals, ..held.clone() }, Urgency::Ordinary);
        let (due, news) = (self.node.policy.review_at(&snapshot), News::default());
        let draft = Draft { snapshot, due, keeps_times: true, forget_after: None, urgency, news };
        self.swap_here(Write::put(draft)).map(drop)
    }

    pub(super) fn swap_here(&mut self, write: Write) -> Result<bool, Fault> {
        let (node, slot) = (self.node, self.slot);
        let old = self.held.as_ref().filter(|_| self.cached);
        if let Some(Draft { snapshot: new, .. }) = &write.put {
            // Only what a user adds is refused. An end, a promotion or a mark always finds room.
            let optional =
                old.is_none_or(|old| slot.kind == Kind::Session && new.load() > old.load());
            if optional && !node.make_room(slot, new, old.map(Snapshot::weight), self.now) {
                node.count(slot, Counter::Refused);
                return Err(Error::Full.into());
            }
        }
        let mut shard = node.cache.shard(slot);
        // Writers take turns, so only a reader's touch can have come between.
        if write.if_untouched()
            && let (Some(held), Some(row)) = (&mut self.held, shard.get(slot))
            && row.snapshot.accessed() > held.accessed()
        {
            held.record.accessed = row.snapshot.accessed();
            return Ok(false);
        }
        let replaced = match &write.put {
            Some(new) => node.cache.put(&mut shard, slot, new.snapshot.clone(), new.due),
            None => node.cache.remove(&mut shard, slot).map(|row| row.snapshot),
        };
        drop(shard);
        drop(replaced);
        self.cached = write.put.is_some();
        self.conclude(write, false);
        Ok(true)
    }

    pub(super) fn swap_for(&self, write: &Write) -> Swap {
        let old = self.held.as_ref().filter(|held| held.stored).map(|held| &held.record);
        let expect = match old {
            Some(old) if write.if_untouched() => Expect::Untouched(old.version, old.accessed),
            Some(old) => Expect::Version(old.version),
            None => Expect::Absent,
        };
        let put = write.put.as_ref().map(|new| Put {
            record: new.snapshot.record.clone(),
            due: new.due,
            amends: old.filter(|_| new.keeps_times).map(|old| old.data.clone()),
            forget_after: new.forget_after.map(Into::into),
        });
        Swap { expect, put, urgency: write.urgency }
    }

    /// Takes the store's answer to a write.
    pub(super) fn swapped(
        &mut self,
        write: Write,
        answer: Result<Swapped, Fault>,
    ) -> Result<bool, Fault> {
        self.in_doubt = answer
            .as_ref()
            .is_err_and(|fault| fault.store().is_some_and(StoreError::may_have_applied));
        self.current &= !self.in_doubt;
        if let Swapped::Conflict(found) = answer? {
            self.adopt(found)?;
            return self.count_conflict().map(|()| false);
        }
        self.current = true;
        self.conclude(write, true);
        let holds_locals = self.held.as_ref().and_then(Snapshot::locals).is_some();
        if holds_locals && !self.cached { Err(Error::Full.into()) } else { Ok(true) }
    }

    /// Holds what a write has put in place, caches that if it went to the store, and tells of it.
    fn conclude(&mut self, Write { put, sequel, .. }: Write, in_store: bool) {
        let (node, id) = (self.node, self.slot.id);
        let (due, news) = put.as_ref().map(|put| (put.due, put.news)).unzip();
        let before = core::mem::replace(&mut self.held, put.map(|put| put.snapshot));
        if in_store && self.slot.kind == Kind::Session {
            self.mirror(due);
        }
        let grave = self.held.as_ref().map(|held| Grave { id, version: held.record.version });
        match (sequel, before, &self.held) {
            (Sequel::Nothing, before, Some(after)) if after.outline.stage.is_open() => {
                let before = before.filter(|before| before.outline.stage.is_open());
                node.changed(id, before, after, news.unwrap_or_default(), &mut self.tally);
            }
            (Sequel::Ended(reason), Some(last), _) => node.ended(id, last, reason, grave, self.now),
            (Sequel::Redelivered(Tombstone { reason, leased_until, .. }), Some(last), _) => {
                node.destroyed(id, last, reason, leased_until.is_some(), grave);
            }
            _ => {}
        }
    }
}
