//! The one swap protocol, which runs on the store or, for what is not stored, on this node's table.

use core::future::ready;

use futures_util::future::Either;

use super::{Revision, Turn};
use crate::error::Fault;
use crate::events::Grave;
use crate::linkage::{LOCALS, detour};
use crate::platform::random;
use crate::record::{self, Locals, Phase, Snapshot, Stage, Tombstone};
use crate::stats::Counter;
use crate::store::{Expect, Kind, Put, Store, Swap, Swapped, Touch, Urgency, Version};
use crate::time::Span;
use crate::{Arc, Error, Platform, Reason, Timestamp};

/// What a plan does with a record.
pub(crate) enum Action {
    Keep,
    /// Checks the copy against the store, and touches the record if it is unchanged.
    Load {
        touch: Option<Timestamp>,
    },
    /// Moves the record's times forward.
    Touch {
        accessed: Option<Timestamp>,
        due: Option<Timestamp>,
    },
    /// Changes only what this node keeps beside a session.
    Localize(Option<Arc<Locals>>),
    Put(Draft),
    End(Reason),
    /// Takes over a tombstone whose event nobody has in hand.
    Redeliver(Tombstone),
    Delete(Urgency),
}

impl Action {
    fn checks_itself(&self) -> bool {
        matches!(self, Self::Put(_) | Self::End(_) | Self::Redeliver(_) | Self::Delete(_))
    }
}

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
struct Write {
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
    /// Whether it rests on the session's idleness, so that a touch must defeat it.
    fn if_untouched(&self) -> bool {
        matches!(self.sequel, Sequel::Ended(Reason::Expired | Reason::Abandoned))
    }
}

/// What is left of an action once this node has done all that it can by itself.
enum Errand {
    Load(Option<Timestamp>),
    Touch(Touch),
    Write(Write),
}

type Progress<'a, S> = Either<bool, (&'a S, Errand)>;

impl<'a, P: Platform, S: Store> Turn<'a, P, S> {
    /// Does `action` in a turn that has begun.
    ///
    /// Returns false if the record was not as `held` had it, and after a load.
    pub(crate) fn act(&mut self, action: Action) -> impl Future<Output = Result<bool, Fault>> {
        self.attempt(Ok(action))
    }

    /// Does what was planned, or loads the record if that cannot stand on a mere copy.
    pub(super) fn follow(
        &mut self,
        planned: Result<Action, Fault>,
    ) -> impl Future<Output = Result<bool, Fault>> {
        // A swap would meet a corrupt record again and again, where a load sees to it.
        let stands =
            self.current || (!self.corrupt && planned.as_ref().is_ok_and(Action::checks_itself));
        self.attempt(if stands { planned } else { Ok(Action::Load { touch: None }) })
    }

    /// Every call to the store passes through here, so that its callers all await one small future.
    fn attempt(
        &mut self,
        action: Result<Action, Fault>,
    ) -> impl Future<Output = Result<bool, Fault>> {
        match action.and_then(|action| self.start(action)) {
            Ok(Either::Right((store, errand))) if self.node.store.is_some() => {
                Either::Right(detour(self.run(store, errand)))
            }
            Ok(Either::Right(_)) => Either::Left(ready(Ok(true))),
            Ok(Either::Left(done)) => Either::Left(ready(Ok(done))),
            Err(fault) => Either::Left(ready(Err(fault))),
        }
    }

    fn start(&mut self, action: Action) -> Result<Progress<'a, S>, Fault> {
        let node = self.node;
        let (put, urgency, sequel) = match action {
            Action::Keep => return Ok(Either::Left(true)),
            Action::Load { touch } => {
                let errand = node.store.as_ref().map(|store| (store, Errand::Load(touch)));
                return Ok(errand.map_or(Either::Left(true), Either::Right));
            }
            Action::Touch { accessed, due } => {
                let Some(held) = &self.held else { return Ok(Either::Left(true)) };
                let touch = Touch { version: held.record.version, accessed, due };
                if let Some(store) = node.store.as_ref().filter(|_| held.stored) {
                    return Ok(Either::Right((store, Errand::Touch(touch))));
                }
                self.note_access(accessed.unwrap_or_default());
                return Ok(Either::Left(true));
            }
            Action::Localize(locals) => return self.localize(locals).map(Either::Left),
            Action::Delete(urgency) => (None, urgency, Sequel::Nothing),
            Action::Put(draft) => {
                let urgency = draft.urgency;
                (Some(draft), urgency, Sequel::Nothing)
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
        let mut write = Write { put, urgency, sequel };
        let mut stored = self.held.as_ref().is_none_or(|held| held.stored);
        if let Some(Draft { snapshot, .. }) = &mut write.put {
            stored = node.policy.stores(snapshot.outline.rank, self.held.as_ref());
            let version = Version(u64::from_le_bytes(random(&node.platform)?));
            (snapshot.record.version, snapshot.stored) = (version, stored);
        }
        match node.store.as_ref().filter(|_| stored) {
            Some(store) => Ok(Either::Right((store, Errand::Write(write)))),
            None => self.swap_here(write).map(Either::Left),
        }
    }

    async fn run(&mut self, store: &S, errand: Errand) -> Result<bool, Fault> {
        match errand {
            Errand::Load(touch) => self.load(store, touch).await.map(|()| false),
            Errand::Touch(touch) => self.touch(store, touch).await.map(|()| self.current),
            Errand::Write(write) => {
                self.in_doubt = true;
                let answer = self.send(store, self.swap_for(&write)).await;
                self.swapped(write, answer)
            }
        }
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

    fn localize(&mut self, locals: Option<Arc<Locals>>) -> Result<bool, Fault> {
        let Some(held) = self.held.as_ref().filter(|_| LOCALS.is_used()) else { return Ok(true) };
        let (snapshot, urgency) = (Snapshot { locals, ..held.clone() }, Urgency::Ordinary);
        let (due, news) = (self.node.policy.review_at(&snapshot), News::default());
        let draft = Draft { snapshot, due, keeps_times: true, forget_after: None, urgency, news };
        self.swap_here(Write { put: Some(draft), urgency, sequel: Sequel::Nothing })
    }

    fn swap_here(&mut self, write: Write) -> Result<bool, Fault> {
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

    fn swap_for(&self, write: &Write) -> Swap {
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
    fn swapped(&mut self, write: Write, answer: Result<Swapped, Fault>) -> Result<bool, Fault> {
        self.in_doubt = matches!(answer.as_ref().map_err(|fault| &**fault), Err(Error::Store(error)) if error.may_have_applied());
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
