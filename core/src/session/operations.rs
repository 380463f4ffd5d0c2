//! What a handle does that takes more than its own state.

use core::iter::once;

use super::state::{Outbox, Pending, Sight, State};
use crate::accounts::Joiner;
use crate::cache::Slot;
use crate::error::Fault;
use crate::grants::{Grants, RefreshToken};
use crate::lifecycle::{Activity, Rotation, Visit};
use crate::linkage::detour;
use crate::node::{Action, Admission, Node, Revision, Scene, Turn};
use crate::platform::random;
use crate::record::{Meta, Snapshot};
use crate::settings::Policy;
use crate::store::{Failure, Store, Urgency};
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

impl Writer {
    fn revise<'a>(&self, state: &'a State, scene: &Scene<'a>) -> Result<Revision<'a>, Fault> {
        let Scene { held, now, policy, .. } = *scene;
        if self.creating {
            return Ok(Revision::creating(policy, &self.claim, state.origin.client(), now));
        }
        Revision::by(policy, &self.claim, held, now)
    }
}

/// The session that a login on this handle is for. `nothing` stands for changes that do not carry over.
fn joiner<'a>(state: &'a State, login: &Login, nothing: &'a Pending) -> Result<Joiner<'a>, Fault> {
    let session = state.sight.writable()?;
    let is_others = |session: &Snapshot| {
        let meta = session.meta();
        meta.account.is_some() && !meta.is_bound_to(&login.account)
    };
    // Nothing carries over from another account, nor to the mere holder of an access token.
    let by_access = state.claim.is_some_and(|claim| claim.purpose == Purpose::Access);
    let outgoing = state.claim.filter(|_| by_access || session.is_some_and(is_others));
    Ok(Joiner {
        claim: state.claim.filter(|_| outgoing.is_none()),
        outgoing: outgoing.map(|claim| claim.id),
        client: state.origin.client(),
        pending: if outgoing.is_some() { nothing } else { &state.pending },
    })
}

/// Whether a periodic rotation is due, and whether a persistent cookie needs renewing.
#[inline]
fn token_upkeep(policy: &Policy, state: &State, meta: &Meta<'_>, now: Timestamp) -> (bool, bool) {
    let by_own_token = state.claim.is_some_and(|claim| claim.purpose == Purpose::Session);
    if !policy.renews_tokens() || state.answered || !by_own_token {
        return (false, false);
    }
    let renew = state.origin.uses_cookie() && policy.http.cookie.needs_renewal(meta, now);
    (policy.rotation_is_due(meta, now), renew)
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

    /// Takes the first of the request's tokens that opens a session.
    pub(super) async fn look(&self, state: &mut State, activity: Activity) -> Result<(), Fault> {
        let Some(first) = &state.claim else { return Ok(()) };
        let spares = if first.epoch.is_some() { &[][..] } else { &state.spares };
        let mut best = (first, Admission::Refused);
        for claim in once(first).chain(spares) {
            match self.admit(*claim, activity).await? {
                Admission::Refused => {}
                admission => best = (claim, admission),
            }
            if matches!(best.1, Admission::Granted(..)) {
                break;
            }
        }
        state.see(*best.0, best.1, activity);
        Ok(())
    }

    fn writer(&self, state: &State) -> Result<Writer, Fault> {
        let creating = state.sight.writable()?.is_none();
        let claim = state.claim.map_or_else(|| Claim::fresh(&self.platform), Ok)?;
        Ok(Writer { claim, creating })
    }

    fn turn_of(&self, writer: &Writer, state: &State) -> Turn<'_, P, S> {
        let mut turn = self.turn(Slot::session(writer.claim.id));
        match state.sight.session() {
            Some(session) => turn.assume(session),
            None => turn.assume_absent(),
        }
        turn
    }

    /// Whether the token should be replaced or sent again, although the handler did not ask.
    #[inline]
    pub(crate) fn owes_token(&self, state: &State) -> bool {
        let policy = &self.policy;
        if !policy.renews_tokens() {
            return false;
        }
        let Sight::Live(session, Activity::Active) = &state.sight else { return false };
        token_upkeep(policy, state, &session.meta(), self.platform.now()) != (false, false)
    }

    /// Writes what is pending, creating the session if need be. After an error it is still pending.
    pub(crate) async fn flush(&self, state: &mut State) -> Result<(), Fault> {
        let writer = self.writer(state)?;
        let (mut turn, pending) = (self.turn_of(&writer, state), &state.pending);
        let (mut claim, mut send_token) = (writer.claim, false);
        let plan = &mut |scene: &Scene<'_>| {
            let mut revision = writer.revise(state, scene)?;
            (claim, send_token) = (writer.claim, true);
            let upkeep = token_upkeep(scene.policy, state, &revision.meta, scene.now);
            // The browser may have started another session since this one expired.
            let idle = upkeep == (false, false) || revision.is_overdue();
            let (rotate, renew) = if idle { (false, false) } else { upkeep };
            let remembered =
                |limits: Option<crate::Limits>| limits.is_some_and(|limits| limits.remembered);
            let recut = pending.limits.is_some()
                && (remembered(pending.limits) || remembered(revision.meta.limits));
            // Nobody else has seen a fresh token, so there is no call to replace it.
            if pending.rotate && claim.source != Source::Fresh {
                revision.rotate(&mut claim, Rotation::Privileged, random(scene.rng)?);
            } else if !((rotate || renew || recut) && revision.catch_up(&mut claim)) {
                send_token = false;
                return pending.action(&mut revision, scene.held);
            } else if rotate {
                revision.rotate(&mut claim, Rotation::Periodic, random(scene.rng)?);
            } else {
                revision.meta.resent = Some(scene.now);
            }
            pending.finish(&mut revision).map(Action::Put)
        };
        turn.decide(plan).await.inspect_err(|fault| state.heed(fault))?;
        state.pending.reset();
        state.wrote(claim, turn.take_held(), send_token);
        Ok(())
    }

    /// Ends the handle's unit of work.
    pub(crate) async fn commit(&self, state: &mut State) -> Result<(), Fault> {
        let changed = !state.pending.is_empty();
        let result =
            if changed || self.owes_token(state) { self.flush(state).await } else { Ok(()) };
        // If only the token was owed, the old one still works, and no request is failed for it.
        let result = if changed { result } else { Ok(()) };
        if result.as_ref().is_err_and(|fault| fault.is_final()) {
            state.pending.reset();
        }
        state.committed = true;
        result
    }

    /// Changes one attribute in the store at once. `edit` is given its value, and may run again.
    pub(super) async fn modify(
        &self,
        state: &mut State,
        name: &str,
        mut edit: impl FnMut(Option<&[u8]>, Option<&Snapshot>, &mut Pending) -> Result<()>,
    ) -> Result<(), Fault> {
        let writer = self.writer(state)?;
        let mut turn = self.turn_of(&writer, state);
        let decided = turn.decide_by(|scene| {
            let (held, revision) = (scene.held, &mut writer.revise(state, scene)?);
            let mut change = Pending::default();
            edit(state.pending.value(held, name), held, &mut change)?;
            let nothing = writer.creating && change.is_empty();
            if nothing { Ok(Action::Keep) } else { change.action(revision, held) }
        });
        decided.await.inspect_err(|fault| state.heed(fault))?;
        state.pending.forget(state.sight.session(), name);
        if let Some(session) = turn.take_held() {
            state.wrote(writer.claim, Some(session), false);
        }
        Ok(())
    }

    pub(super) async fn log_in(&self, state: &mut State, login: &Login) -> Result<LoggedIn, Fault> {
        login.account.check()?;
        let nothing = Pending::default();
        let attempt = match joiner(state, login, &nothing) {
            Ok(joiner) => self.login(&joiner, login).await,
            Err(fault) => Err(fault),
        };
        let (claim, session, replaced) = match (attempt, &state.claim) {
            (Err(fault), Some(old)) if matches!(*fault, Error::Superseded) => {
                let (claim, session) = self.repeat_login(old, &login.account).await?;
                state.pending.rotate = false;
                // Both halves of a double click may go on to rotate, and must end with one token.
                (Claim { source: Source::Fresh, ..claim }, session, Default::default())
            }
            (attempt, _) => attempt.inspect(|_| state.pending.reset())?,
        };
        state.wrote(claim, Some(session), true);
        Ok(LoggedIn { id: claim.id, replaced })
    }

    pub(super) async fn log_out(&self, state: &mut State) -> Result<(), Fault> {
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
        state.claim = None;
        state.spares.clear();
        state.pending.reset();
        (state.sight, state.outbox) = (Sight::Nothing, Outbox::Removal);
        // The stored session will work again after the outage, and the user must know that.
        if state.outage == Some(Outage::Unchecked) {
            // A header's client needs its token to try again. The local cookie is another one.
            if !state.origin.uses_cookie() {
                state.outbox = Outbox::Nothing;
            }
            return Err(Error::Store(Failure::Unavailable.into()).into());
        }
        Ok(())
    }

    pub(super) async fn issue_tokens(
        &self,
        state: &mut State,
        terms: TokenTerms,
    ) -> Result<TokenPair, Fault> {
        if state.claim.is_some_and(|claim| claim.purpose == Purpose::Access) {
            return Err(Error::NeedsSessionToken.into());
        }
        // A rotation would withdraw these tokens, and new limits decide how long they can last.
        if state.pending.rotate || state.pending.limits.is_some() {
            detour(self.flush(state)).await?;
        }
        let (family, secret) = (Secret(random(&self.platform)?), Secret(random(&self.platform)?));
        let (mut writer, mut pair) = (self.writer(state)?, None);
        let mut turn = self.turn_of(&writer, state);
        let seed = RefreshToken { id: writer.claim.id, family, secret };
        let plan = &mut |scene: &Scene<'_>| {
            let revision = writer.revise(state, scene)?;
            if revision.is_overdue() {
                return Err(Error::Ended.into());
            }
            let mut grants = Grants::decode(revision.meta.grants);
            pair = Some(grants.issue(&seed, terms, scene.occasion(&revision.meta)?)?);
            let grants = grants.encode(scene.now);
            let mut revision = revision;
            revision.set_grants(&grants);
            revision.promote();
            revision.urgency = Urgency::Critical;
            if terms.tokens_only {
                (revision.meta.secret, revision.meta.previous) = (None, None);
            }
            Ok(Action::Put(revision.finish()))
        };
        turn.decide(plan).await.inspect_err(|fault| state.heed(fault))?;
        // The session is now known beyond this handle, so a rotation has something to withdraw.
        if writer.claim.source == Source::Fresh {
            (writer.claim.source, state.outbox) = (Source::HandedOut, Outbox::Token);
        }
        if terms.tokens_only {
            state.outbox = Outbox::Nothing;
        }
        state.wrote(writer.claim, turn.take_held(), false);
        Ok(pair.expect("a write is planned at least once"))
    }
}
