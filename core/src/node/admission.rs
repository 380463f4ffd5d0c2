//! From a claim to a session, and from a session to its end.

use alloc::boxed::Box;

use super::{Action, Node, Revision, Turn};
use crate::accounts::Seat;
use crate::cache::Slot;
use crate::lifecycle::{Activity, Upkeep, Visit};
use crate::record::Snapshot;
use crate::store::{Failure, Store, Urgency};
use crate::token::{Claim, Source};
use crate::{Error, Id, Platform, Reason, Result, Timestamp};

pub(crate) enum Admission {
    Refused,
    Superseded,
    Granted(Claim, Snapshot),
}

/// Gives the reason to end a session, if there is one. It is `dyn` so that ending is compiled once.
type Verdict<'a> = dyn Fn(&Snapshot, Timestamp) -> Option<Reason> + Sync + 'a;

/// A session that has just been ended.
pub(crate) struct Ended {
    pub(crate) reason: Reason,
    pub(crate) seat: Option<Seat>,
}

impl<P: Platform, S: Store> Node<P, S> {
    /// Answers from this node's table alone, if that needs no write and no store.
    #[inline]
    pub(crate) fn admit_at_once(&self, claim: &Claim, activity: Activity) -> Option<Admission> {
        let policy = &self.policy;
        if policy.cluster || self.may_evict() {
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
        shard.stats.cache_hits += 1;
        Some(Admission::Granted(claim, snapshot))
    }

    pub(crate) async fn admit(&self, claim: &Claim, activity: Activity) -> Result<Admission> {
        let (admission, vacated) = self.examine(*claim, activity).await?;
        if vacated.is_none() && !self.may_evict() {
            return Ok(admission);
        }
        Box::pin(async move {
            self.free_seat(claim.id, vacated).await;
            let Admission::Granted(_, session) = &admission else { return Ok(admission) };
            let unlisted = self.end_if_unlisted(claim.id, session).await?;
            Ok(if unlisted { Admission::Refused } else { admission })
        })
        .await
    }

    pub(super) fn may_evict(&self) -> bool {
        self.store.as_ref().is_some_and(S::may_evict)
    }

    /// Ends a session that its account has lost track of, as "log out everywhere" could not.
    pub(super) async fn end_if_unlisted(&self, id: Id, session: &Snapshot) -> Result<bool> {
        if self.is_listed(id, session).await? {
            return Ok(false);
        }
        self.end(id, &|_, _| Some(Reason::Revoked)).await.map(|_| true)
    }

    /// Also returns the seat of a session that turned out to have expired.
    async fn examine(
        &self,
        mut claim: Claim,
        activity: Activity,
    ) -> Result<(Admission, Option<Seat>)> {
        let mut turn = self.turn(Slot::session(claim.id)).await?;
        let version = |held: &Snapshot| held.record.version;
        let (copy, access) = (turn.held().map(version), turn.now.max(turn.arrived));
        loop {
            let hit = copy == turn.held().map(version);
            let visit = match turn.held() {
                Some(held) => self.policy.visit(held, &claim, activity, turn.arrived),
                None => Visit::Stranger,
            };
            let served = match visit {
                // The swap checks the copy, so a token's first return takes one round trip too.
                Visit::Welcome(_, Upkeep::Rewrite) => {
                    Box::pin(self.record_return(&mut turn, &mut claim, access)).await?
                }
                _ if !turn.current => {
                    let touch = matches!(visit, Visit::Welcome(_, Upkeep::Touch));
                    turn.load(touch.then_some(access)).await?;
                    hit && copy == turn.held().map(version)
                }
                Visit::Welcome(_, Upkeep::Nothing) => true,
                Visit::Welcome(_, Upkeep::Touch) => {
                    turn.touch(Some(access), None).await?;
                    turn.current
                }
                Visit::Stranger => return Ok((Admission::Refused, None)),
                Visit::Superseded => return Ok((Admission::Superseded, None)),
                Visit::Expired => {
                    let seat = turn.held().and_then(|held| held.meta().seat());
                    if Box::pin(turn.act(Action::End(Reason::Expired))).await? {
                        return Ok((Admission::Refused, seat));
                    }
                    false
                }
            };
            if let (true, Visit::Welcome(accepted, _)) = (served, visit) {
                turn.keep();
                (turn.tally.hit, turn.tally.missed) = (hit, !hit);
                let granted = turn.into_held().map(|held| Admission::Granted(accepted, held));
                return Ok((granted.unwrap_or(Admission::Refused), None));
            }
        }
    }

    /// Stores that a token has come back, and says whether the turn's copy was right.
    async fn record_return(
        &self,
        turn: &mut Turn<'_, P, S>,
        claim: &mut Claim,
        access: Timestamp,
    ) -> Result<bool> {
        let Some(held) = turn.held() else { return Ok(false) };
        let action = Action::Put(Revision::of(&self.policy, held, access).returned());
        turn.keep();
        match turn.act(action).await {
            // A full store keeps nobody from reading; the session stays new.
            Err(Error::Store(error)) if error.failure() == Failure::Full => {
                claim.source = Source::HandedOut;
                Ok(false)
            }
            applied => applied,
        }
    }

    /// Takes an ended session off its account's list. It holds no seat even if this fails.
    pub(crate) async fn free_seat(&self, id: Id, seat: Option<Seat>) {
        if let Some(seat) = seat {
            self.tolerate(Box::pin(self.unlist(seat, &[id])).await);
        }
    }

    /// Ends a session if `verdict` gives a reason, and frees its seat. Returns the reason.
    pub(crate) async fn end(&self, id: Id, verdict: &Verdict<'_>) -> Result<Option<Reason>> {
        let ended = self.end_keeping_seat(id, verdict).await?;
        self.free_seat(id, ended.as_ref().and_then(|ended| ended.seat)).await;
        Ok(ended.map(|ended| ended.reason))
    }

    /// Ends a session if `verdict` gives a reason. One that is past its deadline has expired instead.
    pub(crate) async fn end_keeping_seat(
        &self,
        id: Id,
        verdict: &Verdict<'_>,
    ) -> Result<Option<Ended>> {
        let mut turn = self.turn(Slot::session(id)).await?;
        let ended = turn.decide(|held, now| {
            let held = held.filter(|held| !held.is_ended());
            let Some((held, reason)) = held.and_then(|held| Some((held, verdict(held, now)?)))
            else {
                return Ok((Action::Keep, None));
            };
            let reason =
                if now >= self.policy.deadline_of(held) { Reason::Expired } else { reason };
            Ok((Action::End(reason), Some(Ended { reason, seat: held.meta().seat() })))
        });
        let ended = ended.await?;
        if ended.is_none() && self.policy.cluster {
            // No replica may have the earlier end yet. Writing it again waits for one.
            turn.decide(|held, now| Ok((self.end_again(held, now), ()))).await?;
        }
        Ok(ended)
    }

    fn end_again(&self, held: Option<&Snapshot>, now: Timestamp) -> Action {
        match held {
            None => Action::Delete(Urgency::Ending),
            Some(held) if held.is_ended() => {
                let mut revision = Revision::of(&self.policy, held, now);
                revision.urgency = Urgency::Ending;
                Action::Put(revision.finish())
            }
            Some(_) => Action::Keep,
        }
    }

    /// A live session, without counting as use of it and without caching it.
    pub(crate) async fn inspect(&self, id: Id) -> Result<Option<Snapshot>> {
        let mut turn = self.turn(Slot::session(id)).await?;
        let now = turn.now;
        Ok(turn.read().await?.filter(|held| self.policy.is_live(held, now)).cloned())
    }
}
