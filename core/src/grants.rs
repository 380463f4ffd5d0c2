//! Access and refresh tokens, which live inside a session's record.

use alloc::vec::Vec;
use core::time::Duration;

use serde::{Deserialize, Serialize};

use crate::record::{self, Previous};
use crate::time::Span;
use crate::token::{Claim, Purpose, Salt, Secret, SecretHash, parse_token};
use crate::{Error, Id, Result, Timestamp, Token};

/// The most pairs that a session can have at once.
const MAX_PAIRS: usize = 16;

/// How long access and refresh tokens last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenTerms {
    access: Duration,
    refresh: Duration,
    pub(crate) tokens_only: bool,
}

impl TokenTerms {
    /// Gives each access token and each refresh token this long from when it is issued.
    pub fn new(access: Duration, refresh: Duration) -> Self {
        Self { access, refresh, tokens_only: false }
    }

    /// Withdraws the session's own token, so that it sets no cookie and lives only through these.
    ///
    /// It then has no idle limit, and ends with its last token or at its absolute limit.
    #[must_use]
    pub fn tokens_only(self) -> Self {
        Self { tokens_only: true, ..self }
    }
}

/// An access token, and the refresh token that gets the next pair. Both die with their session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TokenPair {
    /// For `Authorization: Bearer`.
    pub access: Token,
    /// When the access token expires. It is never after the session's absolute limit.
    pub access_expires: Timestamp,
    /// For one call of [`Sessions::refresh`](crate::Sessions::refresh).
    pub refresh: Token,
    /// When the refresh token expires. It is never after the session's absolute limit.
    pub refresh_expires: Timestamp,
}

/// A refresh token's parts. The family secret is the same in all of its successors.
#[derive(Clone, Copy)]
pub(crate) struct RefreshToken {
    pub(crate) id: Id,
    pub(crate) family: Secret,
    pub(crate) secret: Secret,
}

impl RefreshToken {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let [id, masked, secret] = parse_token(text.as_bytes())?;
        let token = Self { id: Id::from_bytes(id), family: Secret(masked), secret: Secret(secret) };
        Some(Self { family: Secret(token.masked_family()), ..token })
    }

    /// Ties the family to the rest, so that a token with any part wrong is a guess, not a reuse.
    fn masked_family(&self) -> [u8; 16] {
        let mask = self.secret.hash(self.id, Purpose::FamilyMask);
        core::array::from_fn(|i| self.family.0[i] ^ mask.0[i])
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pass {
    secret: SecretHash,
    until: Timestamp,
}

/// The current pair of one family.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Grant {
    family: SecretHash,
    access_for: Span,
    refresh_for: Span,
    access: Pass,
    refresh: Pass,
    /// Requests with the access token before this one may still be on their way.
    earlier_access: Option<Pass>,
    spent: Option<Previous>,
}

/// The times that bound a new pair.
#[derive(Clone, Copy)]
pub(crate) struct Occasion<'a> {
    pub(crate) now: Timestamp,
    pub(crate) end_of_life: Timestamp,
    pub(crate) salt: Salt,
    pub(crate) route: Option<&'a str>,
}

/// The two secrets that follow a refresh token under a salt.
struct Successors {
    access: Secret,
    refresh: RefreshToken,
}

impl Successors {
    fn of(token: &RefreshToken, salt: &Salt) -> Self {
        let secret = token.secret.successor(salt, Purpose::Refresh);
        let access = token.secret.successor(salt, Purpose::Access);
        Self { access, refresh: RefreshToken { secret, ..*token } }
    }

    fn passes(&self, access_for: Span, refresh_for: Span, at: Occasion<'_>) -> (Pass, Pass) {
        let pass = |secret: Secret, purpose, span: Span| Pass {
            secret: secret.hash(self.refresh.id, purpose),
            until: (at.now + span).min(at.end_of_life),
        };
        let access = pass(self.access, Purpose::Access, access_for);
        (access, pass(self.refresh.secret, Purpose::Refresh, refresh_for))
    }

    fn pair(&self, grant: &Grant, route: Option<&str>) -> TokenPair {
        let (id, refresh) = (*self.refresh.id.as_bytes(), &self.refresh);
        TokenPair {
            access: Token::new(&[id, self.access.0], route),
            access_expires: grant.access.until,
            refresh: Token::new(&[id, refresh.masked_family(), refresh.secret.0], route),
            refresh_expires: grant.refresh.until,
        }
    }
}

pub(crate) enum Refreshed {
    Unknown,
    /// The grants have changed, and must be stored before the pair is given out.
    Renewed(TokenPair),
    Repeated(TokenPair),
    Reused,
}

#[derive(Default)]
pub(crate) struct Grants(Vec<Grant>);

impl Grants {
    #[inline]
    pub(crate) fn decode(bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            return Self::default();
        }
        Self(postcard::from_bytes(bytes).unwrap_or_default())
    }

    /// Encodes what is still of use at `now`.
    pub(crate) fn encode(mut self, now: Timestamp) -> Vec<u8> {
        self.prune(now);
        let mut bytes = Vec::new();
        if !self.0.is_empty() {
            record::push(&self.0, &mut bytes);
        }
        bytes
    }

    fn prune(&mut self, now: Timestamp) {
        self.0.retain_mut(|grant| {
            grant.spent.take_if(|spent| now >= spent.until);
            grant.earlier_access.take_if(|pass| now >= pass.until);
            now < grant.access.until.max(grant.refresh.until)
        });
    }

    pub(crate) fn admits(&self, claim: &Claim, now: Timestamp) -> bool {
        let secret = claim.hash();
        let opens = |pass: &Pass| now < pass.until && pass.secret == secret;
        self.0
            .iter()
            .any(|grant| opens(&grant.access) || grant.earlier_access.as_ref().is_some_and(opens))
    }

    pub(crate) fn last_expiry(&self) -> Timestamp {
        let expiries = self.0.iter().map(|grant| grant.access.until.max(grant.refresh.until));
        expiries.max().unwrap_or_default()
    }

    pub(crate) fn scrub_at(&self) -> Timestamp {
        let windows = self.0.iter().filter_map(|grant| grant.spent).map(|spent| spent.until);
        windows.min().unwrap_or(Timestamp::MAX)
    }

    /// Starts the family of `seed`, a random token that is never given out.
    pub(crate) fn issue(
        &mut self,
        seed: &RefreshToken,
        terms: TokenTerms,
        at: Occasion<'_>,
    ) -> Result<TokenPair> {
        if terms.access.as_millis() == 0 {
            return Err(Error::InvalidLimits("the access token's lifetime is zero"));
        }
        self.prune(at.now);
        Error::check_size("the session's token pairs", self.0.len() + 1, MAX_PAIRS)?;
        let next = Successors::of(seed, &at.salt);
        let (access_for, refresh_for) = (terms.access.into(), terms.refresh.into());
        let (access, refresh) = next.passes(access_for, refresh_for, at);
        let family = seed.family.hash(seed.id, Purpose::Family);
        let (earlier_access, spent) = (None, None);
        let grant =
            Grant { family, access_for, refresh_for, access, refresh, earlier_access, spent };
        self.0.push(grant);
        Ok(next.pair(&grant, at.route))
    }

    pub(crate) fn refresh(
        &mut self,
        token: &RefreshToken,
        window: Span,
        at: Occasion<'_>,
    ) -> Refreshed {
        self.prune(at.now);
        let family = token.family.hash(token.id, Purpose::Family);
        let Some(grant) = self.0.iter_mut().find(|grant| grant.family == family) else {
            return Refreshed::Unknown;
        };
        let secret = token.secret.hash(token.id, Purpose::Refresh);
        if secret != grant.refresh.secret {
            let retried = grant.spent.filter(|spent| spent.secret == secret);
            return retried.map_or(Refreshed::Reused, |spent| {
                Refreshed::Repeated(Successors::of(token, &spent.salt).pair(grant, at.route))
            });
        }
        if at.now >= grant.refresh.until {
            return Refreshed::Unknown;
        }
        let next = Successors::of(token, &at.salt);
        let until = at.now + window;
        grant.spent = Some(Previous { secret, salt: at.salt, until, still_valid: true });
        grant.earlier_access = Some(grant.access);
        (grant.access, grant.refresh) = next.passes(grant.access_for, grant.refresh_for, at);
        Refreshed::Renewed(next.pair(grant, at.route))
    }
}
