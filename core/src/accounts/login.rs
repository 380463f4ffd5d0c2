//! A login's three steps: mark the session, take a seat, bind. None needs undoing after a crash.

use alloc::vec::Vec;

use super::seats::Applicant;
use super::{Account, Login, Seat};
use crate::cache::Slot;
use crate::lifecycle::Rotation;
use crate::node::{Action, Node, Revision};
use crate::platform::random;
use crate::record::{Binding, Client, Mark, Phase, Snapshot, Stage};
use crate::session::Pending;
use crate::store::{Store, Urgency};
use crate::token::{Claim, Purpose, Source};
use crate::{Error, Id, Platform, Reason, Result};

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
    ) -> Result<(Claim, Snapshot, Vec<Id>)> {
        let claim = joiner.claim.map_or_else(|| Claim::fresh(&self.platform), Ok)?;
        let (id, outgoing) = (claim.id, joiner.outgoing);
        let mut applicant = Applicant { id, login, held: None, outgoing, replaced: Vec::new() };
        for attempt in 0..MAX_ATTEMPTS {
            let creating = joiner.claim.is_none() && attempt == 0;
            let (nonce, held) = self.mark(&claim, creating, joiner.client, login).await?;
            applicant.held = held;

            // The turn lasts to the end, so that this node's logins never take each other's marks.
            let mut turn = self.turn(Slot::account(login.account.id())).await?;
            if let Err(refusal) = self.take_seat(&mut turn, &mut applicant).await {
                drop(turn);
                if matches!(refusal, Error::SeatsTaken(_) | Error::Full) {
                    self.tolerate(self.unmark(id, nonce).await);
                }
                return Err(refusal);
            }
            let ended = match outgoing {
                Some(old) => self.end_keeping_seat(old, &|_, _| Some(Reason::Replaced)).await?,
                None => None,
            };
            let bound = self.bind(claim, nonce, joiner, login).await;
            drop(turn);
            if let Some(old) = outgoing {
                self.free_seat(old, ended.and_then(|ended| ended.seat)).await;
            }
            if let Some((claim, session)) = bound? {
                return Ok((claim, session, applicant.replaced));
            }
        }
        Err(Error::Busy)
    }

    /// Step 1. Returns the mark's nonce, and the seat that the session has already.
    async fn mark(
        &self,
        claim: &Claim,
        creating: bool,
        client: Client<'_>,
        login: &Login,
    ) -> Result<(Nonce, Option<Seat>)> {
        let (Seat { account, page }, fresh) = (login.seat(claim.id), random(&self.platform)?);
        let mut turn = self.turn(Slot::session(claim.id)).await?;
        if creating {
            turn.assume_absent();
        }
        turn.decide(|held, now| {
            let mut revision = if creating {
                let mut revision = Revision::creating(&self.policy, claim, client, now);
                revision.meta.phase = Phase::Provisional;
                revision
            } else {
                Revision::by(&self.policy, claim, held, now)?
            };
            if revision.is_overdue() {
                return Err(Error::Ended);
            }
            let meta = &mut revision.meta;
            // The two halves of a double click share a mark, so that neither undoes the other.
            let shared = meta.joining.filter(|mark| mark.account == account);
            let nonce = shared.map_or(fresh, |mark| mark.nonce);
            let seated = meta.account.and_then(|_| meta.seat());
            meta.joining = Some(Mark { account, page, nonce, at: now });
            revision.urgency = Urgency::Critical;
            Ok((Action::Put(revision.finish()), (nonce, seated)))
        })
        .await
    }

    /// Leaves the session as it was before a refused login.
    async fn unmark(&self, id: Id, nonce: Nonce) -> Result<()> {
        let mut turn = self.turn(Slot::session(id)).await?;
        turn.decide(|held, now| {
            let marked =
                |held: &&Snapshot| held.meta().joining.is_some_and(|mark| mark.nonce == nonce);
            let action = match held.filter(|held| !held.is_ended()).filter(marked) {
                None => Action::Keep,
                Some(held) if held.outline.stage == Stage::Provisional => {
                    Action::Delete(Urgency::Cleanup)
                }
                Some(held) => {
                    let mut revision = Revision::of(&self.policy, held, now);
                    (revision.meta.joining, revision.urgency) = (None, Urgency::Cleanup);
                    Action::Put(revision.finish())
                }
            };
            Ok((action, ()))
        })
        .await
    }

    /// Step 3. `None` if the mark is gone, and with it the seat.
    async fn bind(
        &self,
        claim: Claim,
        nonce: Nonce,
        joiner: &Joiner<'_>,
        login: &Login,
    ) -> Result<Option<(Claim, Snapshot)>> {
        let (account, page) = (&login.account, login.seat(claim.id).page);
        let salt = random(&self.platform)?;
        let mut turn = self.turn(Slot::session(claim.id)).await?;
        let decided = turn.decide(|held, now| {
            let mut revision = Revision::by(&self.policy, &claim, held, now)?;
            match revision.meta.joining.take() {
                Some(mark) if mark.nonce == nonce => {}
                // A later login to another account wins, or the two would take turns for ever.
                Some(mark) if mark.account != account.id() => return Err(Error::Superseded),
                _ => return Ok((Action::Keep, None)),
            }
            let (realm, name) = (account.realm(), account.name());
            revision.meta.account =
                Some(Binding { realm, name, page, since: now, confirmed: false });
            if !joiner.client.address.is_empty() || !joiner.client.user_agent.is_empty() {
                revision.meta.client = joiner.client;
            }
            let mut claim = claim;
            if joiner.claim.is_some() {
                revision.rotate(&mut claim, Rotation::Privileged, salt);
            }
            revision.promote();
            revision.touch();
            revision.note_login();
            Ok((Action::Put(joiner.pending.finish(&mut revision)?), Some(claim)))
        });
        Ok(decided.await?.zip(turn.held().cloned()))
    }

    /// Gives the holder of a just-superseded token what the same login gave a moment ago.
    pub(crate) async fn repeat_login(
        &self,
        old: &Claim,
        account: &Account,
    ) -> Result<(Claim, Snapshot)> {
        let session = self.inspect(old.id).await?.ok_or(Error::Ended)?;
        let meta = session.meta();
        let previous = meta.previous_of(old, self.platform.now());
        let previous = previous.filter(|_| meta.is_bound_to(account)).ok_or(Error::Superseded)?;
        let secret = old.secret.successor(&previous.salt, Purpose::Session);
        let claim = Claim { secret, epoch: Some(meta.epoch), source: Source::HandedOut, ..*old };
        Ok((claim, session))
    }
}
