//! The next state of a session's record, while it is being worked out.

use super::Draft;
use super::write::News;
use crate::error::Fault;
use crate::lifecycle::Rotation;
use crate::record::{self, Changes, Client, LocalChanges, Meta, Phase, Snapshot, Table};
use crate::settings::Policy;
use crate::store::Urgency;
use crate::time::Span;
use crate::token::{Claim, Purpose, Salt};
use crate::{Error, Limits, Timestamp};

pub(crate) struct Revision<'a> {
    pub(crate) meta: Meta<'a>,
    pub(crate) urgency: Urgency,
    policy: &'a Policy,
    base: Option<&'a Snapshot>,
    now: Timestamp,
    accessed: Timestamp,
    /// Whether the record may now be due earlier, or last longer, than it did.
    retimed: bool,
    news: News,
}

impl Policy {
    /// How long the store must keep a record after its end, so that its event is not lost.
    pub(super) fn retention(&self) -> Span {
        self.orphan_age + self.lease + self.first_grace()
    }

    /// The grace period of a node's first sweep, when its clock may not have been corrected yet.
    pub(super) fn first_grace(&self) -> Span {
        self.grace_period + self.grace_period + self.grace_period
    }
}

impl<'a> Revision<'a> {
    /// A change that is not the session's own doing, and so is no use of it.
    #[inline]
    pub(crate) fn of(policy: &'a Policy, base: &'a Snapshot, now: Timestamp) -> Self {
        Self::new(policy, base.meta(), Some(base), now)
    }

    #[inline]
    pub(crate) fn creating(
        policy: &'a Policy,
        claim: &Claim,
        client: Client<'a>,
        now: Timestamp,
    ) -> Self {
        Self::new(policy, Meta::new(claim, client, now), None, now)
    }

    /// A change by the holder of a claim that was accepted earlier.
    pub(crate) fn by(
        policy: &'a Policy,
        claim: &Claim,
        base: Option<&'a Snapshot>,
        now: Timestamp,
    ) -> Result<Self, Fault> {
        let base = base.ok_or(Error::Ended)?;
        let mut revision = Self::of(policy, base, now);
        revision.meta.admits(claim)?;
        // A request that began in time may commit, but its commit does not raise the dead.
        if now < policy.deadline(&revision.meta, base.accessed(), base.stored) {
            revision.accessed = revision.accessed.max(now);
        }
        Ok(revision)
    }

    #[inline]
    fn new(policy: &'a Policy, meta: Meta<'a>, base: Option<&'a Snapshot>, now: Timestamp) -> Self {
        let accessed = base.map_or(now, Snapshot::accessed);
        let (urgency, retimed, news) = (Urgency::Ordinary, false, News::default());
        Self { meta, urgency, policy, base, now, accessed, retimed, news }
    }

    pub(crate) fn touch(&mut self) {
        self.accessed = self.accessed.max(self.now);
    }

    /// Finishes the revision that records a token's first return.
    pub(super) fn returned(mut self) -> Draft {
        self.promote();
        self.confirm();
        self.touch();
        self.finish()
    }

    /// Records that the client has received its latest token.
    pub(super) fn confirm(&mut self) {
        if let Some(binding) = &mut self.meta.account {
            binding.confirmed = true;
        }
    }

    /// Whether the session was past its deadline before this revision.
    pub(crate) fn is_overdue(&self) -> bool {
        self.base.is_some_and(|base| self.now >= self.policy.deadline_of(base))
    }

    pub(crate) fn promote(&mut self) {
        self.meta.phase = Phase::Normal;
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.meta.limits = Some(limits);
        (self.retimed, self.news.limited) = (true, true);
    }

    pub(crate) fn set_grants(&mut self, grants: &'a [u8]) {
        self.meta.grants = grants;
        self.retimed = true;
    }

    pub(crate) fn note_login(&mut self) {
        (self.urgency, self.retimed, self.news.logged_in) = (Urgency::Critical, true, true);
    }

    /// Whether `claim` has the current secret, after following a periodic rotation if need be.
    pub(crate) fn catch_up(&self, claim: &mut Claim) -> bool {
        if let Some(previous) =
            self.meta.previous_of(claim, self.now).filter(|previous| previous.still_valid)
        {
            claim.secret = claim.secret.successor(&previous.salt, Purpose::Session);
        }
        self.meta.secret == Some(claim.hash())
    }

    pub(crate) fn rotate(&mut self, claim: &mut Claim, rotation: Rotation, salt: Salt) {
        self.catch_up(claim);
        self.policy.rotate(&mut self.meta, claim, rotation, salt, self.now);
        (self.urgency, self.retimed, self.news.rotated) = (Urgency::Critical, true, true);
    }

    /// Finishes a revision that changes no attribute.
    pub(crate) fn finish(mut self) -> Draft {
        self.encode(&Changes::default(), &LocalChanges::default())
    }

    pub(crate) fn finish_with(
        &mut self,
        changes: &Changes,
        locals: &LocalChanges,
    ) -> Result<Draft, Fault> {
        let limit = self.policy.max_session_size.max(self.table().size());
        let draft = self.encode(changes, locals);
        // Other requests may have added to the session since each insert was measured.
        Error::check_size("the session's bytes", draft.snapshot.table().size(), limit)?;
        Ok(draft)
    }

    fn table(&self) -> Table<'a> {
        self.base.map(Snapshot::table).unwrap_or_default()
    }

    fn encode(&mut self, changes: &Changes, locals: &LocalChanges) -> Draft {
        let policy = self.policy;
        self.meta.previous.take_if(|previous| self.now >= previous.until);
        let mut snapshot = record::encode_session(&self.meta, self.base, changes);
        snapshot.record.accessed = self.accessed;
        snapshot.locals = locals.laid_over(self.base.and_then(Snapshot::locals));
        let stored = policy.stores(snapshot.outline.rank, self.base);
        let remaining = || policy.end_of_life(&self.meta).after(self.now);
        Draft {
            snapshot,
            due: policy.due(&self.meta, self.accessed, stored),
            keeps_times: !self.retimed,
            forget_after: stored.then(|| remaining() + policy.retention()),
            urgency: self.urgency,
            news: self.news,
        }
    }
}
