//! Ends what has expired, delivers what was left undelivered, and tidies up after both.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::convert::Infallible;
use core::future::{pending, poll_fn};
use core::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join3;
use portable_atomic::Ordering::SeqCst;

use super::{Action, Draft, NO_RECORD, Node, Revision, join_few, yield_now};
use crate::cache::Slot;
use crate::events::Grave;
use crate::grants::Grants;
use crate::record::{Phase, Snapshot};
use crate::store::{Due, Kind, Notice, Store, Swapped, Urgency};
use crate::{Announcement, Platform, Reason, Result, Timestamp};

/// The lease whose holder sweeps the store.
const SWEEP_LEASE: Slot = NO_RECORD;

/// How long a sweep pauses to let listeners catch up.
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Sweeps {
    begun: bool,
    running_lag: Duration,
    pub(crate) lag: Duration,
}

/// What a look at a session came to.
enum Finding {
    Missing,
    Alive { due: Timestamp },
    Expired { seat: Option<crate::accounts::Seat>, lag: Duration },
    Orphan,
    SeenTo,
}

/// Which schedule brought a record up.
#[derive(Clone, Copy, PartialEq)]
enum Schedule {
    Cache,
    Store,
}

impl<P: Platform, S: Store> Node<P, S> {
    pub(crate) async fn housekeep(&self, pause: impl Fn() -> Duration) -> Infallible {
        let sweeps = async {
            loop {
                self.platform.sleep(pause().min(self.policy.scavenging_interval)).await;
                self.tolerate(Box::pin(self.sweep()).await);
            }
        };
        let burials = async {
            loop {
                poll_fn(|cx| self.inboxes.poll_graves(cx.waker())).await;
                self.tolerate(Box::pin(self.bury()).await);
            }
        };
        let (never, ..): (Infallible, Infallible, ()) = join3(sweeps, burials, self.relay()).await;
        never
    }

    /// Passes other nodes' announcements to the handles that wait for an end, once there are any.
    async fn relay(&self) {
        let Some(store) = self.store.as_ref().filter(|_| self.policy.cluster) else { return };
        poll_fn(|cx| self.watchers.poll_first_use(cx.waker())).await;
        let Some(mut notices) = store.watch(&self.policy.namespace) else { return pending().await };
        loop {
            let notice = notices.next().await;
            if let Some(Notice::Message(message)) = &notice {
                if let Some(announcement) = Announcement::decode(message) {
                    self.watchers.nudge(Some(announcement.id));
                }
                continue;
            }
            self.watchers.listening.store(notice == Some(Notice::Listening), SeqCst);
            self.watchers.nudge(None);
            if notice.is_none() {
                return;
            }
        }
    }

    /// Deletes the tombstones whose events every listener has heard.
    pub(crate) async fn bury(&self) -> Result<()> {
        loop {
            let graves = self.inboxes.take_graves(self.policy.concurrency());
            if graves.is_empty() {
                return Ok(());
            }
            let buried = join_few(graves.into_iter().map(|grave| self.bury_one(grave))).await;
            buried.into_iter().try_for_each(|buried| buried)?;
            yield_now().await;
        }
    }

    async fn bury_one(&self, Grave { id, version }: Grave) -> Result<()> {
        let mut turn = self.turn(Slot::session(id)).await?;
        if let Some(store) = self.store.as_ref().filter(|_| !turn.cached) {
            match turn.purge(store, version).await? {
                Swapped::Applied => return Ok(()),
                Swapped::Conflict(found) => turn.adopt(found).map(drop)?,
            }
        }
        // Even if another node has claimed the tombstone since, the event has now been heard.
        turn.decide(|held, _| {
            let ended = held.is_some_and(Snapshot::is_ended);
            Ok((if ended { Action::Delete(Urgency::Cleanup) } else { Action::Keep }, ()))
        })
        .await
    }

    /// One pass over this node's table and then the store. It goes on past a record that fails.
    pub(crate) async fn sweep(&self) -> Result<()> {
        let buried = self.bury().await;
        let now = self.platform.now();
        let own = self.sweep_cache(now).await;
        let first = !core::mem::replace(&mut self.sweeps.lock().begun, true);
        // A node that has just started may have a clock that has not been corrected yet.
        let as_of = now - self.policy.grace_period.saturating_mul(if first { 3 } else { 1 });
        let mut leased = false;
        let stored = self.sweep_store(as_of, &mut leased).await;
        let released = if leased { self.release_lease().await } else { Ok(()) };
        let mut sweeps = self.sweeps.lock();
        sweeps.lag = core::mem::take(&mut sweeps.running_lag);
        buried.and(own).and(stored).and(released)
    }

    async fn sweep_cache(&self, now: Timestamp) -> Result<()> {
        let mut result = Ok(());
        for shard in 0..self.cache.shard_count() {
            loop {
                let harvest =
                    self.cache.harvest(shard, self.policy.concurrency(), &self.policy, now);
                harvest.evicted.into_iter().for_each(|row| self.dispose(row, now));
                // During an outage each look would take a whole timeout; the next sweep has them.
                if !is_outage(&result) {
                    result = result.and(self.review_all(&harvest.due, Schedule::Cache, now).await);
                }
                if harvest.exhausted {
                    break;
                }
                yield_now().await;
            }
        }
        result
    }

    async fn sweep_store(&self, as_of: Timestamp, leased: &mut bool) -> Result<()> {
        let (namespace, limit) = (self.policy.namespace, self.policy.concurrency() * 8);
        let mut result = Ok(());
        for kind in [Kind::Session, Kind::Account] {
            let mut cursor = None;
            loop {
                let page = self.due(Due { namespace, kind, by: as_of, cursor, limit }).await?;
                if self.policy.cluster && !*leased && !page.ids.is_empty() {
                    *leased = self.take_lease().await?;
                    if !*leased {
                        return Ok(());
                    }
                }
                let slots: Vec<_> = page.ids.into_iter().map(|id| Slot { id, kind }).collect();
                for slots in slots.chunks(self.policy.concurrency()) {
                    let reviewed = self.review_all(slots, Schedule::Store, as_of).await;
                    if is_outage(&reviewed) {
                        return reviewed;
                    }
                    result = result.and(reviewed);
                    yield_now().await;
                }
                cursor = page.next;
                if cursor.is_none() {
                    break;
                }
            }
        }
        result
    }

    /// The lease only saves work: two nodes that sweep at once still end each session once.
    async fn take_lease(&self) -> Result<bool> {
        let term = self.policy.lease.min(self.policy.scavenging_interval);
        let mut turn = self.turn(SWEEP_LEASE).await?;
        turn.decide(|held, now| {
            // A lease from a clock far ahead would otherwise stop all sweeps.
            let plausible = now + term + self.policy.grace_period;
            let until = held.and_then(Snapshot::decode::<Timestamp>);
            if until.is_some_and(|until| now < until && until <= plausible) {
                return Ok((Action::Keep, false));
            }
            let lease = Draft::other(&(now + term), now + term, Urgency::Cleanup);
            Ok((Action::Put(Draft { forget_after: Some(self.policy.retention()), ..lease }), true))
        })
        .await
    }

    async fn release_lease(&self) -> Result<()> {
        let mut turn = self.turn(SWEEP_LEASE).await?;
        turn.read().await?;
        turn.act(Action::Delete(Urgency::Cleanup)).await.map(drop)
    }

    async fn review_all(&self, slots: &[Slot], schedule: Schedule, as_of: Timestamp) -> Result<()> {
        while self.inboxes.is_behind(self.policy.lease, self.platform.now()) {
            self.platform.sleep(PAUSE).await;
        }
        let reviews = slots.iter().map(async |slot| match slot.kind {
            Kind::Session => self.review(*slot, schedule, as_of).await,
            Kind::Account | Kind::Lease => Box::pin(self.prune(slot.id)).await,
        });
        let results = join_few(reviews).await;
        // One record that cannot be read is no outage.
        let all_failed = results.iter().all(Result::is_err);
        let failure = results.into_iter().find(Result::is_err).unwrap_or(Ok(()));
        if all_failed {
            return failure;
        }
        self.tolerate(failure);
        Ok(())
    }

    async fn review(&self, slot: Slot, schedule: Schedule, as_of: Timestamp) -> Result<()> {
        let mut turn = self.turn(slot).await?;
        match turn.decide(|held, now| Ok(self.judge(held, as_of, now))).await? {
            Finding::Missing if schedule == Schedule::Store => {
                if turn.act(Action::Delete(Urgency::Cleanup)).await? {
                    self.count(slot, |stats| stats.orphans += 1);
                }
            }
            Finding::Alive { due } if schedule == Schedule::Store => {
                turn.touch(None, Some(due)).await?
            }
            Finding::Alive { due } => {
                // A copy that is kept for its non-persistent attributes is checked this often.
                let again = due.min(turn.now + self.policy.eviction_idle);
                self.cache
                    .shard(slot)
                    .reschedule(slot, again.max(as_of + Duration::from_millis(1)));
            }
            Finding::Expired { seat, lag } => {
                drop(turn);
                self.free_seat(slot.id, seat).await;
                let mut sweeps = self.sweeps.lock();
                sweeps.running_lag = sweeps.running_lag.max(lag);
            }
            Finding::Orphan => self.count(slot, |stats| stats.orphans += 1),
            Finding::Missing | Finding::SeenTo => {}
        }
        Ok(())
    }

    /// An old due time proves nothing, so each record is judged afresh.
    fn judge(
        &self,
        held: Option<&Snapshot>,
        as_of: Timestamp,
        now: Timestamp,
    ) -> (Action, Finding) {
        let policy = &self.policy;
        let Some(held) = held else { return (Action::Keep, Finding::Missing) };
        let meta = held.meta();
        let due = policy.due(&meta, held.accessed(), held.stored);
        let deadline = policy.deadline(&meta, held.accessed(), held.stored);
        match meta.phase {
            _ if as_of < due => (Action::Keep, Finding::Alive { due }),
            Phase::Ended(tombstone) if as_of >= tombstone.at + policy.orphan_age => {
                (Action::Delete(Urgency::Cleanup), Finding::Orphan)
            }
            Phase::Ended(_) if !policy.deliver_events => (Action::Keep, Finding::SeenTo),
            Phase::Ended(tombstone) => (Action::Redeliver(tombstone), Finding::SeenTo),
            _ if as_of >= deadline => {
                let expired = Finding::Expired { seat: meta.seat(), lag: now.since(deadline) };
                (Action::End(Reason::Expired), expired)
            }
            // Only a salt is due, and encoding drops those whose window has closed.
            _ => {
                let grants = Grants::decode(meta.grants).encode(now);
                let mut revision = Revision::of(policy, held, now);
                revision.set_grants(&grants);
                revision.urgency = Urgency::Cleanup;
                (Action::Put(revision.finish()), Finding::SeenTo)
            }
        }
    }
}

fn is_outage(result: &Result<()>) -> bool {
    matches!(result, Err(crate::Error::Store(_)))
}
