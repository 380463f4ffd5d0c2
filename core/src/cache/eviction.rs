//! Which rows leave the table: for want of room, or because their time has come.

use alloc::vec::Vec;

use super::rows::Handle;
use super::{Cache, Row, Shard, Slot};
use crate::lifecycle::Rank;
use crate::record::Snapshot;
use crate::settings::Policy;
use crate::store::Kind;
use crate::time::Span;
use crate::{Platform, Timestamp};

const SESSION_RANKS: [Rank; 3] = [Rank::Visitor, Rank::Anonymous, Rank::Member];

/// The most rows that a sweep examines under one hold of a lock.
const STEP: usize = 256;

/// One step of the housekeeper's walk through a shard.
#[derive(Default)]
pub(crate) struct Harvest {
    /// Idle copies, already removed.
    pub(crate) evicted: Vec<Row>,
    /// Records that need a closer look.
    pub(crate) due: Vec<Slot>,
    pub(crate) exhausted: bool,
}

impl Policy {
    /// When the housekeeper should next look at a session's row.
    pub(crate) fn review_at(&self, session: &Snapshot) -> Timestamp {
        self.or_eviction(self.due(&session.meta(), session.accessed(), session.stored), session)
    }

    pub(crate) fn or_eviction(&self, due: Timestamp, session: &Snapshot) -> Timestamp {
        if session.stored { due.min(self.eviction(session)) } else { due }
    }
}

impl Shard {
    /// The session of a rank that is truly due first, if that is by `limit` and nobody is using it.
    fn first_due(&mut self, rank: Rank, limit: Timestamp, policy: &Policy) -> Option<Handle> {
        // Each round corrects a time that a touch left behind, so the touches pay for the loop.
        loop {
            let idle = |(_, handle): &&_| !self.queues.is_busy(&self.rows.row(*handle).slot);
            let (noted, handle) = *self.rows.earliest(rank).iter().find(idle)?;
            if noted > limit {
                return None;
            }
            let due = policy.review_at(&self.rows.row(handle).snapshot);
            if due <= noted {
                return Some(handle);
            }
            self.rows.reschedule(handle, due);
        }
    }

    fn victim(&mut self, up_to: Rank, policy: &Policy, now: Timestamp) -> Option<Handle> {
        for &rank in &SESSION_RANKS {
            if let Some(handle) = self.first_due(rank, now, policy)
                && let session = &self.rows.row(handle).snapshot
                && !session.is_ended()
                && now >= policy.deadline_of(session)
            {
                return Some(handle);
            }
        }
        let mut ranks = SESSION_RANKS.iter().take(up_to as usize + 1);
        ranks.find_map(|rank| self.first_due(*rank, Timestamp::MAX, policy))
    }
}

impl<P: Platform> Cache<P> {
    /// Removes an expired session, or else the one of the lowest rank, up to `up_to`, that is due first.
    pub(crate) fn evict(
        &self,
        near: Slot,
        up_to: Rank,
        policy: &Policy,
        now: Timestamp,
    ) -> Option<Row> {
        // A stored session loses nothing by leaving, so the nearest will do. Otherwise no shard
        // gives up a session while another has one of a lower rank.
        let lowest = if policy.has_store { up_to } else { Rank::Visitor };
        let (home, count) = (self.home(near), self.shards.len());
        for &rank in SESSION_RANKS.iter().filter(|rank| lowest <= **rank && **rank <= up_to) {
            for step in 0..count {
                let shard = &mut *self.shards[(home + step) % count].lock();
                if let Some(handle) = shard.victim(rank, policy, now) {
                    return Some(self.take(shard, handle));
                }
            }
        }
        None
    }

    /// No row is due before this.
    pub(crate) fn next_due(&self) -> Timestamp {
        let heads = self.shards.iter().filter_map(|shard| shard.lock().rows.head());
        heads.min().map_or(Timestamp::MAX, |(due, _)| due)
    }

    pub(crate) fn shard_count(&self) -> usize {
        self.shards.len()
    }

    /// Takes up to `limit` due rows from a shard. Those that stay are not due again in this sweep.
    pub(crate) fn harvest(
        &self,
        shard: usize,
        limit: usize,
        policy: &Policy,
        now: Timestamp,
    ) -> Harvest {
        let shard = &mut *self.shards[shard].lock();
        let mut harvest = Harvest::default();
        for _ in 0..STEP {
            let Some((_, handle)) = shard.rows.head().filter(|(due, _)| *due <= now) else {
                harvest.exhausted = true;
                break;
            };
            let Row { slot, snapshot, .. } = shard.rows.row(handle);
            let (slot, is_session) = (*slot, slot.kind == Kind::Session);
            let due = if is_session { policy.review_at(snapshot) } else { now };
            if due > now {
                shard.rows.reschedule(handle, due);
            } else if snapshot.stored
                // Idleness alone must not cost a session its non-persistent attributes.
                && snapshot.locals().is_none()
                && now < policy.due(&snapshot.meta(), snapshot.accessed(), true)
                && !shard.queues.is_busy(&slot)
            {
                harvest.evicted.push(self.take(shard, handle));
            } else {
                shard.rows.reschedule(handle, now + Span::MILLISECOND);
                harvest.due.push(slot);
            }
            if harvest.due.len().max(harvest.evicted.len()) == limit {
                break;
            }
        }
        harvest
    }
}
