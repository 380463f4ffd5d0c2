//! The async shell around the lifecycle: one node's cache, store and queues.

mod action;
mod admission;
mod batch;
mod housekeeper;
mod news;
mod revision;
mod room;
mod tokens;
mod turn;
mod write;

use core::future::poll_fn;
use core::pin::{Pin, pin};
use core::task::Poll;

use portable_atomic::AtomicUsize;
use portable_atomic::Ordering::Relaxed;

pub(crate) use self::action::Action;
pub(crate) use self::admission::Admission;
pub(crate) use self::batch::{join_few, yield_now};
pub(crate) use self::revision::Revision;
pub(crate) use self::turn::{Scene, Turn};
pub(crate) use self::write::Draft;
use crate::cache::{Cache, Slot};
use crate::error::Fault;
use crate::events::{Inboxes, Watchers};
use crate::record::Snapshot;
use crate::settings::Policy;
use crate::stats::Counter;
use crate::store::{Due, Failure, Key, Page, Store, StoreError};
use crate::time::Span;
use crate::{Error, Id, Incident, Lock, Platform, SessionInfo};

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

/// Why [`Node::within`] has no output.
pub(crate) enum Late {
    NotBegun,
    Unfinished,
}

impl<P: Platform, S: Store> Node<P, S> {
    #[inline(always)]
    pub(crate) fn new(policy: Policy, platform: P, store: Option<S>) -> Self {
        let (cache, inboxes) = (Cache::new(&policy), Inboxes::new(&policy));
        let (watchers, sweeps) = (Watchers::new(), Lock::<P, _>::default());
        Self { platform, policy, store, cache, inboxes, watchers, sweeps, failures: 0.into() }
    }

    pub(crate) fn count(&self, slot: Slot, counter: Counter) {
        self.cache.shard(slot).counts.add(counter, 1);
    }

    pub(crate) fn info(&self, id: Id, snapshot: Snapshot) -> SessionInfo {
        SessionInfo::new(id, snapshot, &self.policy)
    }

    /// Reports the failure of work that a later sweep will do again.
    pub(crate) fn tolerate(&self, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.platform.report(Incident::Housekeeping(&*fault));
        }
    }

    fn key(&self, slot: Slot) -> Key {
        Key { namespace: self.policy.namespace, kind: slot.kind, id: slot.id }
    }

    /// Awaits `work` for at most `limit`. Work that is ready at once costs no timer.
    ///
    /// The caller pins the work. An async fn that took it by value would keep room for two copies.
    pub(crate) async fn within<T>(
        &self,
        limit: Span,
        mut work: Pin<&mut impl Future<Output = T>>,
    ) -> Result<T, Late> {
        if limit == Span::ZERO {
            return Err(Late::NotBegun);
        }
        let mut timer = pin!(self.sleep(limit));
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => timer.as_mut().poll(cx).map(|()| Err(Late::Unfinished)),
        })
        .await
    }

    pub(crate) async fn sleep(&self, span: Span) {
        self.platform.sleep(span.into()).await;
    }

    /// Counts a store call that failed. `unanswered` is what a timeout means for it.
    fn answer<T>(&self, slot: Slot, call: Call<T>, unanswered: Failure) -> Result<T, Fault> {
        let error = match call {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => error,
            Err(Late::NotBegun) => StoreError::new(Failure::Unavailable, TimedOut),
            Err(Late::Unfinished) => StoreError::new(unanswered, TimedOut),
        };
        self.failures.fetch_add(1, Relaxed);
        self.count(slot, Counter::StoreErrors);
        Err(Error::Store(error).into())
    }

    /// One page of the store's due index; with no store, an empty one.
    pub(crate) async fn due(&self, query: Due) -> Result<Page, Fault> {
        let Some(store) = &self.store else { return Ok(Page::default()) };
        let call = self.within(self.policy.store_timeout, pin!(store.due(query))).await;
        self.answer(NO_RECORD, call, Failure::Unavailable)
    }
}

/// What came of a store call.
type Call<T> = Result<Result<T, StoreError>, Late>;

#[derive(Debug, thiserror::Error)]
#[error("no answer within `store_timeout`")]
struct TimedOut;
