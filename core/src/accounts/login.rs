//! A login's three steps: mark the session, take a seat, bind. None needs undoing after a crash.

use alloc::vec::Vec;

use super::lists::Lists;
use super::seats::Applicant;
use super::{Account, Login, Seat};
use crate::cache::Slot;
use crate::error::Fault;
use crate::lifecycle::Rotation;
use crate::node::{Action, Node, Revision, Scene};
use crate::platform::random;
use crate::record::{Binding, Client, Mark, Phase, Snapshot, Stage};
use crate::session::Pending;
use crate::store::{Store, Urgency};
use crate::token::{Claim, Purpose, Source};
use crate::{Error, Id, Platform, Reason};

/// How often a login starts again because another took its mark away.
const MAX_ATTEMPTS: usize = 64;

/// The session that a login is for.
pub(crate) struct Joiner<'a> {
    /// `None` if the login must make one.
    pub(crate) claim: Option<Claim>,
    /// The client's session as another account, which ends once the seat is won.
    pub(crate) outgoing: Option<Id>,
    pub(crate) client: Client<'a>,
    pub(crate) pending: &'a Pending,
}

type Nonce = [u8; 8];

impl<P: Platform, S: Store> Node<P, S> {
    /// Returns the new claim, the session, and the sessions that it replaced.
    pub(crate) async fn login(
        &self,
        joiner: &Joiner<'_>,
        login: &Login,
    ) -> Result<(Claim, Snapshot, Vec<Id>), Fault> {
        let mut claim = joiner.claim.map_or_else(|| Claim::fresh(&self.platform), Ok)?;
        let (id, seat, outgoing) = (claim.id, login.seat(claim.id), joiner.outgoing);
        let (replaced, vacated) = Default::default();
        let mut applicant = Applicant { id, login, seat, held: None, outgoing, replaced, vacated };
        for attempt in 0..MAX_ATTEMPTS {
            let creating = joiner.claim.is_none() && attempt == 0;
            let nonce = self.mark(&claim, creating, joiner, &mut applicant).await?;

            // The turn lasts to the end, so that this node's logins never take each other's marks.
            let mut lists = Lists::of(self, seat.account);
            if let Err(refusal) = self.take_seat(&mut lists, &mut applicant).await {
                drop(lists);
                if matches!(*refusal, Error::SeatsTaken(_) | Error::Full) {
                    let plan = &mut |scene: &Scene<'_>| Ok(unmark(scene, nonce));
                    self.tolerate(self.turn(Slot::session(id)).decide(plan).await);
                }
                return Err(refusal);
            }
            let mut freed = None;
            if let Some(old) = outgoing {
                freed = self.end_keeping_seat(old, &|_, _| Some(Reason::Replaced)).await?.seat;
            }
            let bound = self.bind(&mut claim, nonce, joiner, &applicant).await;
            drop(lists);
            if let Some(ended) = outgoing {
                self.free_seat(ended, freed).await;
            }
            if let Some(session) = bound? {
                return Ok((claim, session, applicant.replaced));
            }
        }
        Err(Error::Busy.into())
    }

    /// Step 1. Returns the mark's nonce, and notes the seat that the session has already.
    async fn mark(
        &self,
        claim: &Claim,
        creating: bool,
        joiner: &Joiner<'_>,
        applicant: &mut Applicant<'_>,
    ) -> Result<Nonce, Fault> {
        let (Seat { account, page }, fresh) = (applicant.seat, random(&self.platform)?);
        let (mut turn, mut nonce) = (self.turn(Slot::session(claim.id)), fresh);
        if creating {
            turn.assume_absent();
        }
        turn.decide(&mut |&Scene { held, now, policy, .. }| {
            let mut revision = if creating {
                let mut revision = Revision::creating(policy, claim, joiner.client, now);
                revision.meta.phase = Phase::Provisional;
                revision
            } else {
                Revision::by(policy, claim, held, now)?
            };
            if revision.is_overdue() {
                return Err(Error::Ended.into());
            }
            let meta = &mut revision.meta;
            // The two halves of a double click share a mark, so that neither undoes the other.
            let shared = meta.joining.filter(|mark| mark.account == account);
            nonce = shared.map_or(fresh, |mark| mark.nonce);
            applicant.held = meta.account.and_then(|_| meta.seat());
            meta.joining = Some(Mark { account, page, nonce, at: now });
            revision.urgency = Urgency::Critical;
            Ok(Action::Put(revision.finish()))
        })
        .await?;
        Ok(nonce)
    }

    /// Step 3, which gives `claim` its new secret. `None` if the mark is gone, and with it the seat.
    async fn bind(
        &self,
        claim: &mut Claim,
        nonce: Nonce,
        joiner: &Joiner<'_>,
        applicant: &Applicant<'_>,
    ) -> Result<Option<Snapshot>, Fault> {
        let (account, seat) = (&applicant.login.account, &applicant.seat);
        let (mut turn, mut bound) = (self.turn(Slot::session(claim.id)), None);
        turn.decide(&mut |&Scene { held, now, policy, rng, .. }| {
            bound = None;
            let mut revision = Revision::by(policy, claim, held, now)?;
            match revision.meta.joining.take() {
                Some(mark) if mark.nonce == nonce => {}
                // A later login to another account wins, or the two would take turns for ever.
                Some(mark) if mark.account != seat.account => return Err(Error::Superseded.into()),
                _ => return Ok(Action::Keep),
            }
            let (realm, name) = (account.realm(), account.name());
            revision.meta.account =
                Some(Binding { realm, name, page: seat.page, since: now, confirmed: false });
            if !joiner.client.address.is_empty() || !joiner.client.user_agent.is_empty() {
                revision.meta.client = joiner.client;
            }
            let claim = bound.insert(*claim);
            if joiner.claim.is_some() {
                revision.rotate(claim, Rotation::Privileged, random(rng)?);
            }
            revision.promote();
            revision.touch();
            revision.note_login();
            joiner.pending.finish(&mut revision).map(Action::Put)
        })
        .await?;
        let Some(bound) = bound else { return Ok(None) };
        *claim = bound;
        Ok(turn.take_held())
    }

    /// Gives the holder of a just-superseded token what the same login gave a moment ago.
    pub(crate) async fn repeat_login(
        &self,
        old: &Claim,
        account: &Account,
    ) -> Result<(Claim, Snapshot), Fault> {
        let session = self.inspect(old.id).await?.ok_or(Error::Ended)?;
        let meta = session.meta();
        let previous = meta.previous_of(old, self.platform.now());
        let previous = previous.filter(|_| meta.is_bound_to(account)).ok_or(Error::Superseded)?;
        let secret = old.secret.successor(&previous.salt, Purpose::Session);
        let claim = Claim { secret, epoch: Some(meta.epoch), source: Source::HandedOut, ..*old };
        Ok((claim, session))
    }
}

/// Leaves the session as it was before a refused login.
fn unmark(&Scene { held, now, policy, .. }: &Scene<'_>, nonce: Nonce) -> Action {
    let Some(held) = held.filter(|held| !held.is_ended()) else { return Action::Keep };
    let mut revision = Revision::of(policy, held, now);
    if revision.meta.joining.take().is_none_or(|mark| mark.nonce != nonce) {
        return Action::Keep;
    }
    if held.outline.stage == Stage::Provisional {
        return Action::Delete(Urgency::Cleanup);
    }
    revision.urgency = Urgency::Cleanup;
    Action::Put(revision.finish())
}
