//! What a handle does that takes more than its own state.

use alloc::boxed::Box;

use super::state::{Outbox, Pending, Sight, State};
use crate::accounts::Joiner;
use crate::cache::Slot;
use crate::grants::{Grants, RefreshToken};
use crate::lifecycle::{Activity, Rotation, Visit};
use crate::node::{Action, Admission, Node, Revision, Turn};
use crate::platform::random;
use crate::record::{Meta, Snapshot};
use crate::store::{Failure, Store, StoreError, Urgency};
use crate::token::{Claim, Purpose, Secret, Source};
use crate::{
    Error, LoggedIn, Login, Outage, Platform, Reason, Result, Timestamp, TokenPair, TokenTerms,
};

/// The right to write to a handle's session, or to create it.
#[derive(Clone, Copy)]
struct Writer {
    claim: Claim,
    creating: bool,
}

impl<P: Platform, S: Store> Node<P, S> {
    /// Brings the handle's sight up to date if that needs no waiting, and says whether it did.
    #[inline]
    pub(super) fn glance(&self, state: &mut State, activity: Activity) -> bool {
        state.used = true;
        match state.sight {
            Sight::Live(_, seen) if seen >= activity && !state.committed => true,
            Sight::Nothing | Sight::Superseded | Sight::Ended => true,
            Sight::Live(..) | Sight::Unseen => self.glance_again(state, activity),
        }
    }

    fn glance_again(&self, state: &mut State, activity: Activity) -> bool {
        let Some(claim) = state.claim else {
            state.sight = Sight::Nothing;
            return true;
        };
        let admission = self.admit_at_once(&claim, activity);
        let conclusive =
            |admission: &_| matches!(admission, Admission::Granted(..)) || state.spares.is_empty();
        admission
            .filter(conclusive)
            .map(|admission| state.see(claim, admission, activity))
            .is_some()
    }

    pub(super) async fn look(&self, state: &mut State, activity: Activity) -> Result<()> {
        if self.glance(state, activity) {
            return Ok(());
        }
        let Some(first) = &state.claim else { return Ok(()) };
        let admission = self.admit(first, activity).await?;
        if state.spares.is_empty() || first.epoch.is_some() {
            state.see(*first, admission, activity);
            return Ok(());
        }
        Box::pin(self.try_spares((*first, admission), state, activity)).await
    }

    /// Takes the first of the request's tokens that opens a session.
    async fn try_spares(
        &self,
        mut best: (Claim, Admission),
        state: &mut State,
        activity: Activity,
    ) -> Result<()> {
        for spare in &state.spares {
            if matches!(best.1, Admission::Granted(..)) {
                break;
            }
            match self.admit(spare, activity).await? {
                Admission::Refused => {}
                admission => best = (*spare, admission),
            }
        }
        state.see(best.0, best.1, activity);
        Ok(())
    }

    async fn writer(&self, state: &State) -> Result<(Turn<'_, P, S>, Writer)> {
        let session = state.sight.writable()?;
        let claim = state.claim.map_or_else(|| Claim::fresh(&self.platform), Ok)?;
        let mut turn = self.turn(Slot::session(claim.id)).await?;
        match session {
            Some(session) => turn.assume(session),
            None => turn.assume_absent(),
        }
        Ok((turn, Writer { claim, creating: session.is_none() }))
    }

    fn revise<'a>(
        &'a self,
        writer: &Writer,
        state: &'a State,
        held: Option<&'a Snapshot>,
        now: Timestamp,
    ) -> Result<Revision<'a>> {
        if writer.creating {
            return Ok(Revision::creating(&self.policy, &writer.claim, state.origin.client(), now));
        }
        Revision::by(&self.policy, &writer.claim, held, now)
    }

    /// The write that `pending` comes to. What stays on this node needs none.
    fn action(
        &self,
        pending: &Pending,
        revision: &mut Revision<'_>,
        held: Option<&Snapshot>,
    ) -> Result<Action> {
        Ok(match held {
            Some(_) if pending.is_empty() => Action::Keep,
            Some(held) if !pending.reaches_store() => {
                Action::Localize(pending.locals.laid_over(held.locals.as_ref()))
            }
            _ => Action::Put(pending.finish(revision)?),
        })
    }

    /// Whether the token should be replaced or sent again, although the handler did not ask.
    #[inline]
    pub(crate) fn owes_token(&self, state: &State) -> bool {
        let policy = &self.policy;
        if policy.rotate_every.is_none() && policy.http.cookie.max_age.is_none() {
            return false;
        }
        let Sight::Live(session, Activity::Active) = &state.sight else { return false };
        self.token_upkeep(state, &session.meta(), self.platform.now()) != (false, false)
    }

    /// Whether a periodic rotation is due, and whether a persistent cookie needs renewing.
    fn token_upkeep(&self, state: &State, meta: &Meta<'_>, now: Timestamp) -> (bool, bool) {
        let reachable =
            !state.answered && state.claim.is_some_and(|claim| claim.purpose == Purpose::Session);
        let renew = state.origin.uses_cookie() && self.policy.http.cookie.needs_renewal(meta, now);
        (reachable && self.policy.rotation_is_due(meta, now), reachable && renew)
    }

    /// Writes what is pending, creating the session if need be. After an error it is still pending.
    pub(crate) async fn flush(&self, state: &mut State) -> Result<()> {
        let (mut turn, writer) = self.writer(state).await?;
        let pending = &state.pending;
        let decided = turn.decide(|held, now| {
            let mut revision = self.revise(&writer, state, held, now)?;
            let mut claim = writer.claim;
            let upkeep = self.token_upkeep(state, &revision.meta, now);
            // The browser may have started another session since this one expired.
            let idle = upkeep == (false, false) || revision.is_overdue();
            let (rotate, renew) = if idle { (false, false) } else { upkeep };
            let remembered =
                |limits: Option<crate::Limits>| limits.is_some_and(|limits| limits.remembered);
            let recut = pending.limits.is_some()
                && (remembered(pending.limits) || remembered(revision.meta.limits));
            // Nobody else has seen a fresh token, so there is no call to replace it.
            if pending.rotate && claim.source != Source::Fresh {
                revision.rotate(&mut claim, Rotation::Privileged, random(&self.platform)?);
            } else if !((rotate || renew || recut) && revision.catch_up(&mut claim)) {
                return Ok((self.action(pending, &mut revision, held)?, (claim, false)));
            } else if rotate {
                revision.rotate(&mut claim, Rotation::Periodic, random(&self.platform)?);
            } else {
                revision.meta.resent = Some(now);
            }
            Ok((Action::Put(pending.finish(&mut revision)?), (claim, true)))
        });
        let (claim, send_token) = decided.await.inspect_err(|error| state.heed(error))?;
        state.pending = Pending::default();
        state.wrote(claim, turn.into_held(), send_token);
        Ok(())
    }

    /// Ends the handle's unit of work.
    pub(crate) async fn commit(&self, state: &mut State) -> Result<()> {
        let result = if !state.pending.is_empty() {
            self.flush(state).await
        } else if self.owes_token(state) {
            // The old token still works, so this is not worth failing a request for.
            let _ = self.flush(state).await;
            Ok(())
        } else {
            Ok(())
        };
        if matches!(result, Err(Error::Ended | Error::Superseded)) {
            state.pending = Pending::default();
        }
        state.committed = true;
        result
    }

    /// Changes one attribute in the store at once. `edit` is given its value, and may run again.
    pub(super) async fn modify<R>(
        &self,
        state: &mut State,
        name: &str,
        mut edit: impl FnMut(Option<&[u8]>, Option<&Snapshot>, &mut Pending) -> Result<R>,
    ) -> Result<R> {
        let (mut turn, writer) = self.writer(state).await?;
        let decided = turn.decide(|held, now| {
            let revision = &mut self.revise(&writer, state, held, now)?;
            let mut change = Pending::default();
            let outcome = edit(state.pending.value(held, name), held, &mut change)?;
            let nothing = writer.creating && change.is_empty();
            Ok((
                if nothing { Action::Keep } else { self.action(&change, revision, held)? },
                outcome,
            ))
        });
        let outcome = decided.await.inspect_err(|error| state.heed(error))?;
        state.pending.forget(state.sight.session(), name);
        if let Some(session) = turn.into_held() {
            state.wrote(writer.claim, Some(session), false);
        }
        Ok(outcome)
    }

    pub(super) async fn log_in(&self, state: &mut State, login: &Login) -> Result<LoggedIn> {
        login.account.check()?;
        let attempt = async {
            let session = state.sight.writable()?;
            let is_others = |session: &Snapshot| {
                let meta = session.meta();
                meta.account.is_some() && !meta.is_bound_to(&login.account)
            };
            // Nothing carries over from another account, nor to the mere holder of an access token.
            let by_access = state.claim.is_some_and(|claim| claim.purpose == Purpose::Access);
            let outgoing = state.claim.filter(|_| by_access || session.is_some_and(is_others));
            let nothing = Pending::default();
            let joiner = Joiner {
                claim: state.claim.filter(|_| outgoing.is_none()),
                outgoing: outgoing.map(|claim| claim.id),
                client: state.origin.client(),
                pending: if outgoing.is_some() { &nothing } else { &state.pending },
            };
            self.login(&joiner, login).await
        };
        let (claim, session, replaced) = match (attempt.await, state.claim) {
            (Err(Error::Superseded), Some(old)) => {
                let (claim, session) = self.repeat_login(&old, &login.account).await?;
                state.pending.rotate = false;
                // Both halves of a double click may go on to rotate, and must end with one token.
                (Claim { source: Source::Fresh, ..claim }, session, Default::default())
            }
            (attempt, _) => attempt.inspect(|_| state.pending = Pending::default())?,
        };
        state.wrote(claim, Some(session), true);
        Ok(LoggedIn { id: claim.id, replaced })
    }

    pub(super) async fn log_out(&self, state: &mut State) -> Result<()> {
        state.used = true;
        let policy = &self.policy;
        // Every token that the client sent, or its next request would be in the next session.
        for claim in state.claim.iter().chain(&state.spares) {
            let entitled = |session: &Snapshot, now| {
                let known = || {
                    !matches!(policy.visit(session, claim, Activity::Passive, now), Visit::Stranger)
                };
                (claim.epoch.is_some() || known()).then_some(Reason::Logout)
            };
            self.end(claim.id, &entitled).await?;
        }
        (state.claim, state.spares, state.pending) = Default::default();
        (state.sight, state.outbox) = (Sight::Nothing, Outbox::Removal);
        // The stored session will work again after the outage, and the user must know that.
        if state.outage == Some(Outage::Unchecked) {
            // A header's client needs its token to try again. The local cookie is another one.
            if !state.origin.uses_cookie() {
                state.outbox = Outbox::Nothing;
            }
            return Err(StoreError::from(Failure::Unavailable).into());
        }
        Ok(())
    }

    pub(super) async fn issue_tokens(
        &self,
        state: &mut State,
        terms: TokenTerms,
    ) -> Result<TokenPair> {
        if state.claim.is_some_and(|claim| claim.purpose == Purpose::Access) {
            return Err(Error::NeedsSessionToken);
        }
        // A rotation would withdraw these tokens, and new limits decide how long they can last.
        if state.pending.rotate || state.pending.limits.is_some() {
            Box::pin(self.flush(state)).await?;
        }
        let (family, secret) = (Secret(random(&self.platform)?), Secret(random(&self.platform)?));
        let (mut turn, mut writer) = self.writer(state).await?;
        let seed = RefreshToken { id: writer.claim.id, family, secret };
        let decided = turn.decide(|held, now| {
            let revision = self.revise(&writer, state, held, now)?;
            if revision.is_overdue() {
                return Err(Error::Ended);
            }
            let mut grants = Grants::decode(revision.meta.grants);
            let pair = grants.issue(&seed, terms, self.occasion(&revision.meta, now)?)?;
            let grants = grants.encode(now);
            let mut revision = revision;
            revision.set_grants(&grants);
            revision.promote();
            revision.urgency = Urgency::Critical;
            if terms.tokens_only {
                (revision.meta.secret, revision.meta.previous) = (None, None);
            }
            Ok((Action::Put(revision.finish()), pair))
        });
        let pair = decided.await.inspect_err(|error| state.heed(error))?;
        // The session is now known beyond this handle, so a rotation has something to withdraw.
        if writer.claim.source == Source::Fresh {
            (writer.claim.source, state.outbox) = (Source::HandedOut, Outbox::Token);
        }
        if terms.tokens_only {
            state.outbox = Outbox::Nothing;
        }
        state.wrote(writer.claim, turn.into_held(), false);
        Ok(pair)
    }
}
