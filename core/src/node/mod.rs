//! The async shell around the lifecycle: one node's cache, store and queues.

mod admission;
mod housekeeper;
mod news;
mod revision;
mod tokens;
mod turn;
mod write;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::pin::{Pin, pin};
use core::task::Poll;
use core::time::Duration;

use futures_util::future::maybe_done;
use portable_atomic::AtomicUsize;
use portable_atomic::Ordering::Relaxed;

pub(crate) use self::admission::Admission;
pub(crate) use self::revision::Revision;
pub(crate) use self::turn::Turn;
pub(crate) use self::write::{Action, Draft};
use crate::cache::{Cache, Slot};
use crate::events::{Inboxes, Watchers};
use crate::record::Snapshot;
use crate::settings::Policy;
use crate::store::{Due, Failure, Key, Page, Store, StoreError};
use crate::{Id, Incident, Lock, Platform, Result, SessionInfo, Stats};

pub(crate) struct Node<P: Platform, S> {
    pub(crate) platform: P,
    pub(crate) policy: Policy,
    pub(crate) store: Option<S>,
    pub(crate) cache: Cache<P>,
    pub(crate) inboxes: Inboxes<P>,
    pub(crate) watchers: Watchers<P>,
    pub(crate) sweeps: Lock<P, housekeeper::Sweeps>,
    /// How many store calls have failed.
    failures: AtomicUsize,
}

/// Where counts go that concern no one record.
const NO_RECORD: Slot = Slot { id: Id::from_bytes([0; 16]), kind: crate::store::Kind::Lease };

impl<P: Platform, S: Store> Node<P, S> {
    pub(crate) fn new(policy: Policy, platform: P, store: Option<S>) -> Self {
        let (cache, inboxes) = (Cache::new(&policy), Inboxes::new(&policy));
        let (watchers, sweeps) = (Watchers::new(), Lock::<P, _>::default());
        Self { platform, policy, store, cache, inboxes, watchers, sweeps, failures: 0.into() }
    }

    pub(crate) fn count(&self, slot: Slot, count: impl FnOnce(&mut Stats)) {
        count(&mut self.cache.shard(slot).stats);
    }

    pub(crate) fn info(&self, id: Id, snapshot: Snapshot) -> SessionInfo {
        SessionInfo::new(id, snapshot, &self.policy)
    }

    /// Reports the failure of work that a later sweep will do again.
    pub(crate) fn tolerate<T>(&self, result: Result<T>) {
        if let Err(error) = result {
            self.platform.report(Incident::Housekeeping(&error));
        }
    }

    fn key(&self, slot: Slot) -> Key {
        Key { namespace: self.policy.namespace, kind: slot.kind, id: slot.id }
    }

    /// Awaits a store call for at most `budget`. `unanswered` is what a timeout means for this call.
    ///
    /// The caller pins the call. An async fn that took it by value would keep room for two copies.
    async fn call<T>(
        &self,
        slot: Slot,
        budget: Duration,
        unanswered: Failure,
        call: Pin<&mut impl Future<Output = Result<T, StoreError>>>,
    ) -> Result<T, StoreError> {
        let timeout = |failure| StoreError::new(failure, TimedOut);
        let result = if budget.is_zero() {
            Err(timeout(Failure::Unavailable))
        } else {
            self.within(budget, call).await.unwrap_or_else(|| Err(timeout(unanswered)))
        };
        result.inspect_err(|_| {
            self.failures.fetch_add(1, Relaxed);
            self.count(slot, |stats| stats.store_errors += 1);
        })
    }

    /// `None` if `work` takes longer than `limit`. Work that is ready at once costs no timer.
    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        mut work: impl Future<Output = T> + Unpin,
    ) -> Option<T> {
        let mut timer = pin!(async { self.platform.sleep(limit).await });
        poll_fn(|cx| match Pin::new(&mut work).poll(cx) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending => timer.as_mut().poll(cx).map(|()| None),
        })
        .await
    }

    /// One page of the store's due index; with no store, an empty one.
    pub(crate) async fn due(&self, query: Due) -> Result<Page> {
        let Some(store) = &self.store else { return Ok(Page::default()) };
        let budget = self.policy.store_timeout;
        Ok(self.call(NO_RECORD, budget, Failure::Unavailable, pin!(store.due(query))).await?)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("no answer within `store_timeout`")]
struct TimedOut;

/// Runs a few futures at once. The `join_all` of futures-util would link a task list for many.
pub(crate) async fn join_few<F: Future>(work: impl Iterator<Item = F>) -> Vec<F::Output> {
    let mut work: Vec<_> = work.map(|future| Box::pin(maybe_done(future))).collect();
    poll_fn(|cx| {
        let waiting =
            work.iter_mut().filter_map(|one| one.as_mut().poll(cx).is_pending().then_some(()));
        if waiting.count() == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    work.iter_mut().filter_map(|one| one.as_mut().take_output()).collect()
}

/// Lets other tasks run between the steps of long work.
pub(crate) async fn yield_now() {
    let mut yielded = false;
    poll_fn(|cx| {
        if core::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
