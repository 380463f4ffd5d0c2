//! The rules of a session's life. They are pure: each takes the time and returns what follows.

use core::fmt;
use core::time::Duration;

use serde::{Deserialize, Serialize};

use crate::grants::Grants;
use crate::record::{Client, Meta, Phase, Previous, Snapshot};
use crate::settings::Policy;
use crate::time::Span;
use crate::token::{Claim, Purpose, Salt, Source};
use crate::{Error, Result, Timestamp};

/// Why a session ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Its holder logged out.
    Logout,
    /// It reached its idle or absolute limit, or its last token expired.
    Expired,
    /// It was ended through the manager.
    Revoked,
    /// Another login took its seat, or its holder logged in as another account.
    Replaced,
    /// It gave way to another session on a full node with no store.
    Displaced,
    /// Its login's token never came back, and the account needed the seat.
    Abandoned,
    /// A spent refresh token was used again, which suggests that it was stolen.
    TokenReuse,
}

impl Reason {
    /// Every reason.
    pub const ALL: [Self; 7] = [
        Self::Logout,
        Self::Expired,
        Self::Revoked,
        Self::Replaced,
        Self::Displaced,
        Self::Abandoned,
        Self::TokenReuse,
    ];

    /// A lower-case word, for logs and metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Logout => "logout",
            Self::Expired => "expired",
            Self::Revoked => "revoked",
            Self::Replaced => "replaced",
            Self::Displaced => "displaced",
            Self::Abandoned => "abandoned",
            Self::TokenReuse => "token_reuse",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A session's own idle and absolute limits, in place of `max_idle` and `max_lifetime`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub(crate) idle: Span,
    pub(crate) lifetime: Span,
    pub(crate) remembered: bool,
}

impl Limits {
    /// Ends the session once it is unused for `idle`, or `lifetime` after its creation or login.
    pub fn new(idle: Duration, lifetime: Duration) -> Self {
        Self { idle: idle.into(), lifetime: lifetime.into(), remembered: false }
    }

    /// Also makes the cookie outlast the browser, until the end of the lifetime: "remember me".
    #[must_use]
    pub fn remembered(self) -> Self {
        Self { remembered: true, ..self }
    }

    /// The idle limit.
    pub fn idle(&self) -> Duration {
        self.idle.into()
    }

    /// The absolute limit.
    pub fn lifetime(&self) -> Duration {
        self.lifetime.into()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.idle().is_zero() {
            Err(Error::InvalidLimits("the idle limit is zero"))
        } else if self.idle > self.lifetime {
            Err(Error::InvalidLimits("the idle limit is longer than the lifetime"))
        } else {
            Ok(())
        }
    }
}

/// The order in which records give way on a full node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// A new anonymous session, or an anonymous one's tombstone.
    Visitor,
    /// A normal anonymous session, or a member's tombstone.
    Anonymous,
    /// Logged in, or logging in.
    Member,
    /// An account's list, which never gives way.
    Pinned,
}

/// What follows when a claim meets a record.
pub(crate) enum Visit {
    /// The claim is false, or the session is over.
    Stranger,
    Superseded,
    /// The session must be ended first.
    Expired,
    /// The session is served under this claim, once the upkeep is done.
    Welcome(Claim, Upkeep),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Upkeep {
    Nothing,
    Touch,
    /// The token has come back for the first time, which the record must say.
    Rewrite,
}

/// Whether a read counts as use of the session.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    Passive,
    Active,
}

impl<'a> Meta<'a> {
    pub(crate) fn new(claim: &Claim, client: Client<'a>, now: Timestamp) -> Self {
        Self {
            phase: Phase::New,
            secret: Some(claim.hash()),
            epoch: 0,
            created: now,
            issued: now,
            resent: None,
            previous: None,
            limits: None,
            account: None,
            joining: None,
            grants: &[],
            client,
        }
    }

    pub(crate) fn rank(&self) -> Rank {
        match self.phase {
            // Visitors must not push out the only record of a member's destroyed event.
            Phase::Ended(_) if self.account.is_some() => Rank::Anonymous,
            Phase::Ended(_) => Rank::Visitor,
            _ if self.account.is_some() || self.joining.is_some() => Rank::Member,
            Phase::Normal => Rank::Anonymous,
            Phase::Provisional | Phase::New => Rank::Visitor,
        }
    }

    /// The secret that was just replaced, if `claim` has it and its window is still open.
    pub(crate) fn previous_of(&self, claim: &Claim, now: Timestamp) -> Option<Previous> {
        self.previous.filter(|previous| now < previous.until && previous.secret == claim.hash())
    }

    /// When a salt must go. With the old token it gives the current one, so it may not linger.
    pub(crate) fn scrub_at(&self) -> Timestamp {
        let own = self.previous.map_or(Timestamp::MAX, |previous| previous.until);
        own.min(Grants::decode(self.grants).scrub_at())
    }

    /// Whether a claim that has been accepted before still holds.
    pub(crate) fn admits(&self, claim: &Claim) -> Result<()> {
        match self.phase {
            Phase::Ended(_) => Err(Error::Ended),
            _ if claim.epoch != Some(self.epoch) => Err(Error::Superseded),
            _ => Ok(()),
        }
    }
}

impl Policy {
    pub(crate) fn visit(
        &self,
        session: &Snapshot,
        claim: &Claim,
        activity: Activity,
        now: Timestamp,
    ) -> Visit {
        let meta = session.meta();
        let mut claim = *claim;
        let superseded = match (meta.phase, claim.purpose, claim.epoch) {
            (Phase::Provisional | Phase::Ended(_), ..) => return Visit::Stranger,
            (_, Purpose::Access, _) if Grants::decode(meta.grants).admits(&claim, now) => false,
            (_, Purpose::Access, _) => return Visit::Stranger,
            (_, _, Some(epoch)) => epoch != meta.epoch,
            (_, _, None) if meta.secret == Some(claim.hash()) => false,
            (_, _, None) => match meta.previous_of(&claim, now) {
                // The response with the new token may have been lost, so it is sent again.
                Some(previous) if previous.still_valid => {
                    claim.secret = claim.secret.successor(&previous.salt, Purpose::Session);
                    false
                }
                Some(_) => true,
                None => return Visit::Stranger,
            },
        };
        if now >= self.deadline(&meta, session.accessed(), session.stored) {
            return Visit::Expired;
        }
        if superseded {
            return Visit::Superseded;
        }
        claim.epoch = Some(meta.epoch);
        let unconfirmed = meta.account.is_some_and(|binding| !binding.confirmed);
        let awaited = matches!(meta.phase, Phase::New) || unconfirmed;
        let touch_at = session.accessed() + self.slack(session.stored);
        let upkeep = match activity {
            Activity::Passive => Upkeep::Nothing,
            Activity::Active if awaited && claim.source == Source::Presented => Upkeep::Rewrite,
            Activity::Active if now >= touch_at && now > session.accessed() => Upkeep::Touch,
            Activity::Active => Upkeep::Nothing,
        };
        Visit::Welcome(claim, upkeep)
    }

    /// How far the recorded access may trail the true one. A touch in memory is free.
    fn slack(&self, stored: bool) -> Span {
        if stored { self.save_period } else { Span::ZERO }
    }

    pub(crate) fn limits_of(&self, meta: &Meta<'_>) -> Limits {
        meta.limits.unwrap_or(self.limits)
    }

    /// A login proves who the user is, so the absolute limit runs from it.
    pub(crate) fn end_of_life(&self, meta: &Meta<'_>) -> Timestamp {
        let start = meta.account.map_or(meta.created, |binding| binding.since);
        start + self.limits_of(meta).lifetime
    }

    /// The first moment at which the session is no longer served.
    pub(crate) fn deadline(&self, meta: &Meta<'_>, accessed: Timestamp, stored: bool) -> Timestamp {
        let idle = self.limits_of(meta).idle;
        let last_seen = accessed + self.slack(stored);
        let unused = match meta.phase {
            Phase::Ended(tombstone) => return tombstone.at,
            _ if meta.secret.is_none() => Grants::decode(meta.grants).last_expiry(),
            Phase::Provisional | Phase::New => last_seen + idle.min(self.idle_for_new),
            Phase::Normal => last_seen + idle,
        };
        unused.min(self.end_of_life(meta))
    }

    pub(crate) fn deadline_of(&self, session: &Snapshot) -> Timestamp {
        self.deadline(&session.meta(), session.accessed(), session.stored)
    }

    pub(crate) fn is_live(&self, session: &Snapshot, now: Timestamp) -> bool {
        session.outline.stage.is_open() && now < self.deadline_of(session)
    }

    /// When the housekeeper next has work to do on the record.
    pub(crate) fn due(&self, meta: &Meta<'_>, accessed: Timestamp, stored: bool) -> Timestamp {
        match meta.phase {
            Phase::Ended(tombstone) => tombstone.leased_until.unwrap_or(tombstone.at),
            _ if stored => self.deadline(meta, accessed, true).min(meta.scrub_at()),
            // A salt that never leaves this node can stay, and a full table must go by deadlines.
            _ => self.deadline(meta, accessed, false),
        }
    }

    /// Whether a record of this rank goes to the store, in place of `old`.
    pub(crate) fn stores(&self, rank: Rank, old: Option<&Snapshot>) -> bool {
        self.has_store
            && (self.persist_new || rank != Rank::Visitor || old.is_some_and(|old| old.stored))
    }

    /// When an unused copy of a stored session leaves the cache.
    pub(crate) fn eviction(&self, session: &Snapshot) -> Timestamp {
        let visitor = session.outline.rank == Rank::Visitor;
        let idle = if visitor { self.eviction_idle_for_new } else { self.eviction_idle };
        session.accessed() + self.save_period + idle
    }

    /// Whether the response to a login seems never to have arrived.
    pub(crate) fn is_abandoned(&self, session: &Snapshot, now: Timestamp) -> bool {
        let unconfirmed = session.meta().account.is_some_and(|binding| !binding.confirmed);
        unconfirmed && now >= session.accessed() + self.idle_for_new
    }

    pub(crate) fn rotation_is_due(&self, meta: &Meta<'_>, now: Timestamp) -> bool {
        // A rotation within the window of the last would cut that window short.
        let window_closed = meta.previous.is_none_or(|previous| now >= previous.until);
        self.rotate_every.is_some_and(|period| now >= meta.issued + period) && window_closed
    }

    /// Replaces the secret in both `meta` and `claim`.
    pub(crate) fn rotate(
        &self,
        meta: &mut Meta<'_>,
        claim: &mut Claim,
        rotation: Rotation,
        salt: Salt,
        now: Timestamp,
    ) {
        let (until, still_valid) = (now + self.rotation_window, rotation == Rotation::Periodic);
        meta.previous = Some(Previous { secret: claim.hash(), salt, until, still_valid });
        claim.secret = claim.secret.successor(&salt, Purpose::Session);
        (meta.secret, meta.issued, meta.resent) = (Some(claim.hash()), now, None);
        if rotation == Rotation::Privileged {
            // Nothing that was handed out before may gain the new privilege.
            meta.epoch = meta.epoch.wrapping_add(1);
            meta.grants = &[];
            (claim.epoch, claim.source) = (Some(meta.epoch), Source::Fresh);
            if let Some(binding) = &mut meta.account {
                binding.confirmed = false;
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rotation {
    /// By a login, or on demand. The old token stops working at once.
    Privileged,
    Periodic,
}
