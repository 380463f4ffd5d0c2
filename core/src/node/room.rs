//! Makes room in this node's table, and sees to the sessions that leave it.

use super::Node;
use crate::cache::{Row, Slot};
use crate::lifecycle::Rank;
use crate::record::Snapshot;
use crate::stats::Counter;
use crate::store::{Kind, Store};
use crate::{EventKind, Platform, Reason, Timestamp};

impl<P: Platform, S: Store> Node<P, S> {
    /// Books room for `new`, in place of a row of `old_weight` if there is one, by evicting others.
    pub(super) fn make_room(
        &self,
        slot: Slot,
        new: &Snapshot,
        old_weight: Option<usize>,
        now: Timestamp,
    ) -> bool {
        let policy = &self.policy;
        let is_newcomer = old_weight.is_none() && slot.kind == Kind::Session;
        let growth = new.weight().saturating_sub(old_weight.unwrap_or(0));
        let up_to = match new.outline.rank {
            Rank::Visitor if new.stored && new.locals().is_none() => Rank::Visitor,
            _ if policy.has_store || policy.displace_any => Rank::Member,
            Rank::Member | Rank::Pinned if old_weight.is_none() => Rank::Anonymous,
            _ => Rank::Visitor,
        };
        if new.weight() > policy.max_bytes {
            return false;
        }
        while !self.cache.reserve(policy, is_newcomer, growth) {
            match self.cache.evict(slot, up_to, policy, now) {
                Some(row) => self.dispose(row, now),
                None => return false,
            }
        }
        true
    }

    /// Sees to a session that has been taken out of the table.
    pub(super) fn dispose(&self, Row { slot, snapshot, .. }: Row, now: Timestamp) {
        if snapshot.stored {
            self.count(slot, Counter::Evicted);
            return self.tell(slot.id, EventKind::Evicted, &snapshot);
        }
        if snapshot.outline.rank == Rank::Member
            && let Some(seat) = snapshot.meta().seat()
        {
            // Taking the account's turn here could deadlock, so the next sweep frees the seat.
            let list = Slot::account(seat.account);
            self.cache.shard(list).reschedule(list, now);
        }
        let expired = now >= self.policy.deadline_of(&snapshot);
        let reason = if expired { Reason::Expired } else { Reason::Displaced };
        self.ended(slot.id, snapshot, reason, None, now);
    }
}
