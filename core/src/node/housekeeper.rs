//! Ends what has expired, delivers what was left undelivered, and tidies up after both.

use alloc::vec::Vec;
use core::convert::Infallible;
use core::future::{pending, poll_fn};
use core::pin::{Pin, pin};

use futures_util::StreamExt;
use portable_atomic::Ordering::SeqCst;

use super::{Action, Draft, NO_RECORD, Node, Revision, Scene, join_few, yield_now};
use crate::accounts::Seat;
use crate::cache::Slot;
use crate::error::Fault;
use crate::events::Grave;
use crate::grants::Grants;
use crate::linkage::detour;
use crate::record::{Phase, Snapshot};
use crate::stats::Counter;
use crate::store::{Due, Kind, Notice, Store, Swapped, Urgency};
use crate::time::Span;
use crate::{Announcement, Platform, Reason, Timestamp};

/// The lease whose holder sweeps the store.
const SWEEP_LEASE: Slot = NO_RECORD;

/// How long a sweep pauses to let listeners catch up.
const PAUSE: Span = Span(10);

#[derive(Default)]
pub(crate) struct Sweeps {
    begun: bool,
    running_lag: Span,
    pub(crate) lag: Span,
}

/// What a look at a session came to.
enum Finding {
    Alive { due: Timestamp },
    Expired { seat: Option<Seat>, lag: Span },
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
    pub(crate) async fn housekeep(&self, pause: impl Fn() -> Span) -> Infallible {
        let mut sweeps = pin!(async {
            loop {
                self.sleep(pause().min(self.policy.scavenging_interval)).await;
                self.tolerate(detour(self.sweep()).await);
            }
        });
        let mut burials = pin!(async {
            loop {
                poll_fn(|cx| self.inboxes.poll_graves(cx.waker())).await;
                self.tolerate(self.bury().await);
            }
        });
        let shared = self.store.as_ref().filter(|_| self.policy.cluster());
        let mut relay = shared.map(|store| detour(self.relay(store)));
        // None of the three ever completes.
        poll_fn(|cx| {
            let _ = relay.as_mut().map(|relay| Pin::new(relay).poll(cx));
            let _ = burials.as_mut().poll(cx);
            sweeps.as_mut().poll(cx)
        })
        .await
    }

    /// Passes other nodes' announcements to the handles that wait for an end, once there are any.
    async fn relay(&self, store: &S) -> Infallible {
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
                return pending().await;
            }
        }
    }

    /// Deletes the tombstones whose events every listener has heard.
    pub(crate) async fn bury(&self) -> Result<(), Fault> {
        while let Some(graves) = self.inboxes.take_graves(self.policy.concurrency()) {
            detour(self.bury_batch(graves)).await?;
        }
        Ok(())
    }

    async fn bury_batch(&self, graves: Vec<Grave>) -> Result<(), Fault> {
        let buried = join_few(graves.into_iter().map(|grave| self.bury_one(grave))).await;
        buried.collect::<Result<(), _>>()?;
        yield_now().await;
        Ok(())
    }

    async fn bury_one(&self, Grave { id, version }: Grave) -> Result<(), Fault> {
        let mut turn = self.turn(Slot::session(id));
        turn.wait().await?;
        if let Some(store) = self.store.as_ref().filter(|_| !turn.cached) {
            match turn.purge(store, version).await? {
                Swapped::Applied => return Ok(()),
                Swapped::Conflict(found) => turn.adopt(found)?,
            }
        }
        // Even if another node has claimed the tombstone since, the event has now been heard.
        turn.decide(&mut |scene| {
            let ended = scene.held.is_some_and(Snapshot::is_ended);
            Ok(if ended { Action::Delete(Urgency::Cleanup) } else { Action::Keep })
        })
        .await
    }

    /// One pass over this node's table and then the store. It goes on past a record that fails.
    pub(crate) async fn sweep(&self) -> Result<(), Fault> {
        let mut result = self.bury().await;
        let now = self.platform.now();
        result = result.and(self.sweep_cache(now).await);
        if self.store.is_some() {
            result = result.and(detour(self.sweep_store(now)).await);
        }
        let mut sweeps = self.sweeps.lock();
        sweeps.lag = core::mem::take(&mut sweeps.running_lag);
        result
    }

    async fn sweep_cache(&self, now: Timestamp) -> Result<(), Fault> {
        let (mut result, mut shard) = (Ok(()), 0);
        while shard < self.cache.shard_count() {
            let harvest = self.cache.harvest(shard, self.policy.concurrency(), &self.policy, now);
            harvest.evicted.into_iter().for_each(|row| self.dispose(row, now));
            // During an outage each look would take a whole timeout; the next sweep has them.
            if !is_outage(&result) {
                result = result.and(self.review_all(&harvest.due, Schedule::Cache, now).await);
            }
            if harvest.exhausted {
                shard += 1;
            } else {
                yield_now().await;
            }
        }
        result
    }

    async fn sweep_store(&self, now: Timestamp) -> Result<(), Fault> {
        let first = !core::mem::replace(&mut self.sweeps.lock().begun, true);
        let as_of = now - if first { self.policy.first_grace() } else { self.policy.grace_period };
        let mut leased = false;
        let result = self.review_due(as_of, &mut leased).await;
        if self.policy.cluster() && leased {
            return result.and(detour(self.release_lease()).await);
        }
        result
    }

    async fn review_due(&self, as_of: Timestamp, leased: &mut bool) -> Result<(), Fault> {
        let (namespace, limit) = (self.policy.namespace, self.policy.concurrency() * 8);
        let mut result = Ok(());
        for kind in [Kind::Session, Kind::Account] {
            let mut cursor = None;
            loop {
                let page = self.due(Due { namespace, kind, by: as_of, cursor, limit }).await?;
                if self.policy.cluster() && !*leased && !page.ids.is_empty() {
                    *leased = detour(self.take_lease()).await?;
                    if !*leased {
                        return Ok(());
                    }
                }
                let slots: Vec<_> = page.ids.iter().map(|&id| Slot { id, kind }).collect();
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
    async fn take_lease(&self) -> Result<bool, Fault> {
        let mut taken = false;
        let plan = &mut |&Scene { held, now, policy, .. }: &Scene<'_>| {
            let end = now + policy.lease.min(policy.scavenging_interval);
            // A lease from a clock far ahead would otherwise stop all sweeps.
            let plausible = end + policy.grace_period;
            let until = held.and_then(Snapshot::decode::<Timestamp>);
            taken = until.is_none_or(|until| until <= now || plausible < until);
            let lease = || Draft::other(&end, end, Urgency::Cleanup);
            let forget_after = Some(policy.retention());
            Ok(if taken { Action::Put(Draft { forget_after, ..lease() }) } else { Action::Keep })
        };
        self.turn(SWEEP_LEASE).decide(plan).await?;
        Ok(taken)
    }

    async fn release_lease(&self) -> Result<(), Fault> {
        let mut turn = self.turn(SWEEP_LEASE);
        turn.read().await?;
        turn.act(Action::Delete(Urgency::Cleanup)).await.map(drop)
    }

    async fn review_all(
        &self,
        slots: &[Slot],
        schedule: Schedule,
        as_of: Timestamp,
    ) -> Result<(), Fault> {
        while self.inboxes.is_behind(self.policy.lease, self.platform.now()) {
            detour(self.sleep(PAUSE)).await;
        }
        let results = join_few(slots.iter().map(|slot| self.review(*slot, schedule, as_of))).await;
        let (mut failure, mut all_failed) = (Ok(()), true);
        for result in results {
            all_failed &= result.is_err();
            failure = failure.and(result);
        }
        // One record that cannot be read is no outage.
        if all_failed {
            return failure;
        }
        self.tolerate(failure);
        Ok(())
    }

    async fn review(&self, slot: Slot, schedule: Schedule, as_of: Timestamp) -> Result<(), Fault> {
        if slot.kind != Kind::Session {
            return detour(self.prune(slot)).await;
        }
        let (mut turn, mut finding) = (self.turn(slot), Finding::SeenTo);
        turn.decide(&mut |scene| {
            let action;
            (action, finding) = judge(scene, schedule, as_of);
            Ok(action)
        })
        .await?;
        match finding {
            // If a write defeats this, the next sweep sees the record again.
            Finding::Alive { due } if schedule == Schedule::Store => {
                turn.act(Action::Touch { accessed: None, due: Some(due) }).await?;
            }
            Finding::Alive { due } => {
                // A copy that is kept for its non-persistent attributes is checked this often.
                let again = due.min(turn.now + self.policy.eviction_idle);
                self.cache.shard(slot).reschedule(slot, again.max(as_of + Span::MILLISECOND));
            }
            Finding::Expired { seat, lag } => {
                drop(turn);
                self.free_seat(slot.id, seat).await;
                let mut sweeps = self.sweeps.lock();
                sweeps.running_lag = sweeps.running_lag.max(lag);
            }
            Finding::Orphan => self.count(slot, Counter::Orphans),
            Finding::SeenTo => {}
        }
        Ok(())
    }
}

/// An old due time proves nothing, so each record is judged afresh.
fn judge(scene: &Scene<'_>, schedule: Schedule, as_of: Timestamp) -> (Action, Finding) {
    let Scene { held, now, policy, .. } = *scene;
    let Some(held) = held else {
        if schedule == Schedule::Store && scene.absent {
            return (Action::Delete(Urgency::Cleanup), Finding::Orphan);
        }
        return (Action::Keep, Finding::SeenTo);
    };
    let meta = held.meta();
    let due = policy.due(&meta, held.accessed(), held.stored);
    let deadline = policy.deadline(&meta, held.accessed(), held.stored);
    match meta.phase {
        _ if as_of < due => (Action::Keep, Finding::Alive { due }),
        Phase::Ended(tombstone) if as_of >= tombstone.at + policy.orphan_age => {
            (Action::Delete(Urgency::Cleanup), Finding::Orphan)
        }
        Phase::Ended(_) if !policy.deliver_events() => (Action::Keep, Finding::SeenTo),
        Phase::Ended(tombstone) => (Action::Redeliver(tombstone), Finding::SeenTo),
        _ if as_of >= deadline => {
            let expired = Finding::Expired { seat: meta.seat(), lag: now.after(deadline) };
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

fn is_outage(result: &Result<(), Fault>) -> bool {
    result.as_ref().is_err_and(|fault| fault.store().is_some())
}
