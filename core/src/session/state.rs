//! What a handle knows of its session, and what it has yet to write.

use crate::error::Fault;
use crate::http::Origin;
use crate::lifecycle::Activity;
use crate::node::{Action, Admission, Draft, Revision};
use crate::record::{Changes, Local, LocalChanges, Snapshot, Table};
use crate::settings::Policy;
use crate::token::{Claim, Source};
use crate::{AttributeName, Error, Limits, Outage, Result, value};
use alloc::vec::Vec;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) claim: Option<Claim>,
    /// Further tokens that the request carried, to try if the first opens nothing.
    pub(crate) spares: Vec<Claim>,
    pub(crate) origin: Origin,
    /// Set if the request was given to the fallback.
    pub(crate) outage: Option<Outage>,
    pub(crate) sight: Sight,
    pub(crate) pending: Pending,
    pub(crate) outbox: Outbox,
    /// Whether anyone has asked for the session.
    pub(crate) used: bool,
    /// Whether there has been a commit. From then on every call looks afresh.
    pub(crate) committed: bool,
    /// Whether the response has gone, so that a new token would reach nobody.
    pub(crate) answered: bool,
}

#[derive(Default)]
pub(crate) enum Sight {
    #[default]
    Unseen,
    Nothing,
    Live(Snapshot, Activity),
    /// The token was replaced, before this handle first looked or since.
    Superseded,
    /// The session ended after this handle had seen it.
    Ended,
}

/// What the client must be told.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Outbox {
    #[default]
    Nothing,
    Token,
    Removal,
}

#[derive(Default)]
pub(crate) struct Pending {
    pub(super) changes: Changes,
    pub(super) locals: LocalChanges,
    pub(super) limits: Option<Limits>,
    pub(super) promote: bool,
    pub(super) rotate: bool,
}

impl Pending {
    pub(crate) fn is_empty(&self) -> bool {
        self.locals.is_empty() && !self.reaches_store()
    }

    pub(super) fn reaches_store(&self) -> bool {
        !self.changes.is_empty() || self.limits.is_some() || self.promote || self.rotate
    }

    pub(crate) fn reset(&mut self) {
        *self = Self::default();
    }

    /// The write that these changes come to. What stays on this node needs none.
    pub(super) fn action(
        &self,
        revision: &mut Revision<'_>,
        held: Option<&Snapshot>,
    ) -> Result<Action, Fault> {
        Ok(match held {
            Some(_) if self.is_empty() => Action::Keep,
            Some(held) if !self.reaches_store() => {
                Action::Localize(self.locals.laid_over(held.locals()))
            }
            _ => Action::Put(self.finish(revision)?),
        })
    }

    /// Lays all but the rotation over a revision.
    pub(crate) fn finish(&self, revision: &mut Revision<'_>) -> Result<Draft, Fault> {
        if let Some(limits) = self.limits {
            revision.set_limits(limits);
        }
        if self.promote {
            revision.promote();
        }
        revision.finish_with(&self.changes, &self.locals)
    }

    /// An attribute's tagged value, as these changes leave it.
    pub(super) fn value<'a>(&'a self, base: Option<&'a Snapshot>, name: &str) -> Option<&'a [u8]> {
        let local = self.locals.get(name).map(|local| local.as_ref().and_then(Local::encoded));
        match (self.changes.get(name), local) {
            (Some(change), _) | (None, Some(change @ Some(_))) => change,
            (None, Some(None)) => base?.table().get(name),
            (None, None) => base?.value(name),
        }
    }

    pub(super) fn insert<T: serde::Serialize>(
        &mut self,
        policy: &Policy,
        base: Option<&Snapshot>,
        name: &impl AttributeName<T>,
        value: &T,
    ) -> Result<()> {
        self.set(policy, base, value::name(name), &mut |out| value::encode(name, value, out))
    }

    fn set(
        &mut self,
        policy: &Policy,
        base: Option<&Snapshot>,
        name: &str,
        encode: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        if !policy.is_non_persistent(name) {
            return self.changes.set(table(base), policy.max_session_size, name, encode);
        }
        let mut bytes = Vec::new();
        encode(&mut bytes)?;
        Error::check_size("the attribute's bytes", bytes.len(), policy.max_session_size)?;
        self.locals.set(name, Some(Local::Encoded(bytes[..].into())));
        Ok(())
    }

    /// With no session there is nothing to remove, and so none is created.
    pub(super) fn remove(
        &mut self,
        policy: &Policy,
        base: Option<&Snapshot>,
        name: &str,
    ) -> Result<()> {
        let Some(session) = base else {
            self.forget(None, name);
            return Ok(());
        };
        let local = policy.is_non_persistent(name);
        if local {
            self.locals.set(name, None);
        }
        if local && session.table().get(name).is_none() {
            return Ok(());
        }
        self.changes.set(session.table(), usize::MAX, name, &mut |_| Ok(()))
    }

    pub(super) fn forget(&mut self, base: Option<&Snapshot>, name: &str) {
        self.changes.forget(table(base), name);
        if self.locals.get(name).is_some_and(|local| !matches!(local, Some(Local::Value(_)))) {
            self.locals.remove(name);
        }
    }

    /// Removes what this handle can see. What an overlapping request adds is not lost.
    pub(super) fn clear(&mut self, base: Option<&Snapshot>) -> Result<()> {
        (self.changes, self.locals) = Default::default();
        let Some(session) = base else { return Ok(()) };
        for (name, _) in session.locals.iter().flat_map(|locals| locals.iter()) {
            self.locals.set(name, None);
        }
        let table = session.table();
        table
            .names()
            .try_for_each(|name| self.changes.set(table, usize::MAX, name, &mut |_| Ok(())))
    }
}

fn table(base: Option<&Snapshot>) -> Table<'_> {
    base.map(Snapshot::table).unwrap_or_default()
}

impl Sight {
    pub(crate) fn session(&self) -> Option<&Snapshot> {
        match self {
            Self::Live(session, _) => Some(session),
            _ => None,
        }
    }

    /// The session to write to, or `None` if a write would create one.
    pub(super) fn writable(&self) -> Result<Option<&Snapshot>, Fault> {
        match self {
            Self::Superseded => Err(Error::Superseded.into()),
            Self::Ended => Err(Error::Ended.into()),
            _ => Ok(self.session()),
        }
    }
}

impl State {
    /// A request that arrives with a superseded token is anonymous, but a handle that had the
    /// session is told.
    pub(super) fn readable(&self) -> Result<Option<&Snapshot>, Fault> {
        match self.sight {
            Sight::Superseded if self.has_been_admitted() => Err(Error::Superseded.into()),
            _ => Ok(self.sight.session()),
        }
    }

    pub(super) fn has_been_admitted(&self) -> bool {
        self.claim.is_some_and(|claim| claim.epoch.is_some())
    }

    /// Takes the answer to one of this handle's claims.
    pub(super) fn see(&mut self, asked: Claim, admission: Admission, activity: Activity) {
        if !matches!(admission, Admission::Granted(..)) {
            self.withhold_token();
        }
        match admission {
            Admission::Granted(claim, session) => {
                if claim.secret.0 != asked.secret.0 {
                    self.outbox = Outbox::Token;
                }
                (self.claim, self.sight) = (Some(claim), Sight::Live(session, activity));
            }
            Admission::Superseded => (self.claim, self.sight) = (Some(asked), Sight::Superseded),
            Admission::Refused if asked.epoch.is_some() => self.sight = Sight::Ended,
            Admission::Refused => {
                (self.claim, self.sight) = (None, Sight::Nothing);
                // A logout must still see to it that this token's end has reached a replica.
                self.spares.push(asked);
            }
        }
    }

    pub(super) fn heed(&mut self, error: &Error) {
        if error.is_final() {
            self.withhold_token();
        }
    }

    /// A token that is known to be dead must not overwrite its successor in a browser.
    fn withhold_token(&mut self) {
        if self.outbox == Outbox::Token {
            self.outbox = Outbox::Nothing;
        }
    }

    /// Takes the result of this handle's own write.
    pub(super) fn wrote(&mut self, claim: Claim, session: Option<Snapshot>, send_token: bool) {
        if send_token || claim.source == Source::Fresh {
            self.outbox = Outbox::Token;
        }
        self.claim = Some(claim);
        self.sight = session.map_or(Sight::Ended, |session| Sight::Live(session, Activity::Active));
    }
}
