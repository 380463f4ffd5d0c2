//! From a claim to a session, and from a session to its end.

use super::{Action, Node, Revision, Scene};
use crate::accounts::Seat;
use crate::cache::Slot;
use crate::error::Fault;
use crate::lifecycle::{Activity, Upkeep, Visit};
use crate::linkage::detour;
use crate::record::Snapshot;
use crate::stats::Counter;
use crate::store::{Failure, Store, Urgency};
use crate::token::{Claim, Source};
use crate::{Error, Id, Platform, Reason, Timestamp};

pub(crate) enum Admission {
    Refused,
    Superseded,
    Granted(Claim, Snapshot),
}

/// Gives the reason to end a session, if there is one. It is `dyn` so that ending is compiled once.
type Verdict<'a> = dyn Fn(&Snapshot, Timestamp) -> Option<Reason> + Sync + 'a;

/// What came of a call to end a session.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ended {
    /// `None` if it was not ended.
    pub(crate) reason: Option<Reason>,
    pub(crate) seat: Option<Seat>,
}

impl<P: Platform, S: Store> Node<P, S> {
    /// Answers from this node's table alone, if that needs no write and no store.
    #[inline]
    pub(crate) fn admit_at_once(&self, claim: &Claim, activity: Activity) -> Option<Admission> {
        let policy = &self.policy;
        if policy.cluster() || self.may_evict() {
            return None;
        }
        let (slot, now) = (Slot::session(claim.id), self.platform.now());
        let mut shard = self.cache.shard(slot);
        let Some(row) = shard.get(slot).filter(|row| !row.suspect) else {
            return (!policy.has_store).then_some(Admission::Refused);
        };
        let claim = match policy.visit(&row.snapshot, claim, activity, now) {
            Visit::Stranger => return Some(Admission::Refused),
            Visit::Welcome(claim, Upkeep::Nothing) => claim,
            Visit::Welcome(claim, Upkeep::Touch) if !row.snapshot.stored => {
                row.snapshot.record.accessed = now;
                claim
            }
            _ => return None,
        };
        let snapshot = row.snapshot.clone();
        shard.counts.add(Counter::CacheHits, 1);
        Some(Admission::Granted(claim, snapshot))
    }

    pub(crate) async fn admit(
        &self,
        mut claim: Claim,
        activity: Activity,
    ) -> Result<Admission, Fault> {
        let mut turn = self.turn(Slot::session(claim.id));
        turn.wait().await?;
        let version = |held: &Snapshot| held.record.version;
        let (copy, access) = (turn.held().map(version), turn.now.max(turn.arrived));
        let vacated = loop {
            let (held, hit) = (turn.held(), copy == turn.held().map(version));
            let visit = held.map_or(Visit::Stranger, |held| {
                self.policy.visit(held, &claim, activity, turn.arrived)
            });
            let mut seat = None;
            let action = match (&visit, held) {
                // The swap checks the copy, so a token's first return takes one round trip too.
                (Visit::Welcome(_, Upkeep::Rewrite), Some(held)) => {
                    let returned = Revision::of(&self.policy, held, access).returned();
                    turn.keep();
                    Action::Put(returned)
                }
                (Visit::Welcome(_, Upkeep::Touch), _) if turn.current => {
                    Action::Touch { accessed: Some(access), due: None }
                }
                (Visit::Welcome(_, Upkeep::Touch), _) => Action::Load { touch: Some(access) },
                _ if !turn.current => Action::Load { touch: None },
                (Visit::Welcome(..), _) => Action::Keep,
                (Visit::Expired, Some(held)) => {
                    seat = held.meta().seat();
                    Action::End(Reason::Expired)
                }
                (Visit::Superseded, _) => return Ok(Admission::Superseded),
                _ => return Ok(Admission::Refused),
            };
            let ends = matches!(action, Action::End(_));
            match (turn.act(action).await, visit) {
                // A full store keeps nobody from reading; the session stays new.
                (Err(fault), Visit::Welcome(_, Upkeep::Rewrite)) if is_full(&fault) => {
                    claim.source = Source::HandedOut;
                }
                (Err(fault), _) => return Err(fault),
                (Ok(true), _) if ends => break seat,
                (Ok(true), Visit::Welcome(accepted, _)) => {
                    turn.keep();
                    (turn.tally.hit, turn.tally.missed) = (hit, !hit);
                    let Some(session) = turn.take_held() else { break None };
                    drop(turn);
                    if self.may_evict() && detour(self.end_if_unlisted(claim.id, &session)).await? {
                        return Ok(Admission::Refused);
                    }
                    return Ok(Admission::Granted(accepted, session));
                }
                _ => {}
            }
        };
        drop(turn);
        self.free_seat(claim.id, vacated).await;
        Ok(Admission::Refused)
    }

    pub(super) fn may_evict(&self) -> bool {
        self.store.as_ref().is_some_and(S::may_evict)
    }

    /// Ends a session that its account has lost track of, as "log out everywhere" could not.
    pub(super) async fn end_if_unlisted(&self, id: Id, session: &Snapshot) -> Result<bool, Fault> {
        if self.is_listed(id, session).await? {
            return Ok(false);
        }
        self.end(id, &|_, _| Some(Reason::Revoked)).await.map(|_| true)
    }

    /// Takes an ended session off its account's list. It holds no seat even if this fails.
    pub(crate) async fn free_seat(&self, id: Id, seat: Option<Seat>) {
        if let Some(seat) = seat {
            self.tolerate(detour(self.unlist(seat, &[id])).await);
        }
    }

    /// Ends a session if `verdict` gives a reason, and frees its seat. Returns the reason.
    pub(crate) async fn end(&self, id: Id, verdict: &Verdict<'_>) -> Result<Option<Reason>, Fault> {
        let Ended { reason, seat } = self.end_keeping_seat(id, verdict).await?;
        self.free_seat(id, seat).await;
        Ok(reason)
    }

    /// Ends a session if `verdict` gives a reason. One that is past its deadline has expired instead.
    pub(crate) async fn end_keeping_seat(
        &self,
        id: Id,
        verdict: &Verdict<'_>,
    ) -> Result<Ended, Fault> {
        let mut ended = Ended::default();
        let plan = &mut |scene: &Scene<'_>| {
            ended = Ended::default();
            let Scene { held, now, policy, .. } = *scene;
            let held = held.filter(|held| !held.is_ended());
            let Some((held, reason)) = held.and_then(|held| Some((held, verdict(held, now)?)))
            else {
                // No replica may have the earlier end yet. Writing it again waits for one.
                return Ok(if policy.cluster() { end_again(scene) } else { Action::Keep });
            };
            let reason = if now >= policy.deadline_of(held) { Reason::Expired } else { reason };
            ended = Ended { reason: Some(reason), seat: held.meta().seat() };
            Ok(Action::End(reason))
        };
        self.turn(Slot::session(id)).decide(plan).await?;
        Ok(ended)
    }

    /// A live session, without counting as use of it and without caching it.
    pub(crate) async fn inspect(&self, id: Id) -> Result<Option<Snapshot>, Fault> {
        let mut turn = self.turn(Slot::session(id));
        turn.read().await?;
        Ok(turn.take_held().filter(|held| self.policy.is_live(held, turn.now)))
    }
}

fn end_again(scene: &Scene<'_>) -> Action {
    match scene.held {
        None if scene.absent => Action::Delete(Urgency::Ending),
        Some(held) if held.is_ended() => {
            let mut revision = Revision::of(scene.policy, held, scene.now);
            revision.urgency = Urgency::Ending;
            Action::Put(revision.finish())
        }
        _ => Action::Keep,
    }
}

fn is_full(error: &Error) -> bool {
    error.store().is_some_and(|error| error.failure() == Failure::Full)
}
