//! The handles that wait for their session to end.

use alloc::collections::BTreeMap;
use core::task::{Poll, Waker};

use portable_atomic::AtomicBool;
use portable_atomic::Ordering::SeqCst;

use crate::linkage::WATCHES;
use crate::{Id, Lock, Platform};

#[derive(Default)]
struct State {
    /// `None` once it has been nudged.
    waiting: BTreeMap<(Id, u64), Option<Waker>>,
    next_key: u64,
    first_use: Option<Waker>,
}

pub(crate) struct Watchers<P: Platform> {
    state: Lock<P, State>,
    ever_used: AtomicBool,
    /// Whether other nodes' announcements are arriving, so that little polling is needed.
    pub(crate) listening: AtomicBool,
}

/// One wait. It notices any nudge since it was made.
pub(crate) struct Watch<'a, P: Platform> {
    watchers: &'a Watchers<P>,
    key: (Id, u64),
}

impl<P: Platform> Watchers<P> {
    pub(crate) fn new() -> Self {
        let (ever_used, listening) = Default::default();
        Self { state: Lock::<P, _>::default(), ever_used, listening }
    }

    pub(crate) fn watch(&self, id: Id) -> Watch<'_, P> {
        WATCHES.ask_if(true);
        let mut state = self.state.lock();
        let key = (id, state.next_key);
        state.next_key += 1;
        state.waiting.insert(key, Some(Waker::noop().clone()));
        self.ever_used.store(true, SeqCst);
        state.first_use.take().into_iter().for_each(Waker::wake);
        Watch { watchers: self, key }
    }

    /// Makes the watchers of one session, or of all, look again.
    pub(crate) fn nudge(&self, id: Option<Id>) {
        if WATCHES.is_used() && self.ever_used.load(SeqCst) {
            let all = (Id::from_bytes([0; 16]), Id::from_bytes([0xff; 16]));
            let (first, last) = id.map_or(all, |id| (id, id));
            let waiting = &mut self.state.lock().waiting;
            let wakers = waiting.range_mut((first, 0)..=(last, u64::MAX));
            wakers.filter_map(|(_, waker)| waker.take()).for_each(Waker::wake);
        }
    }

    pub(crate) fn poll_first_use(&self, waker: &Waker) -> Poll<()> {
        let mut state = self.state.lock();
        if self.ever_used.load(SeqCst) {
            return Poll::Ready(());
        }
        state.first_use = Some(waker.clone());
        Poll::Pending
    }
}

impl<P: Platform> Watch<'_, P> {
    pub(crate) fn poll_nudged(&self, waker: &Waker) -> Poll<()> {
        match self.watchers.state.lock().waiting.get_mut(&self.key) {
            Some(Some(known)) => {
                known.clone_from(waker);
                Poll::Pending
            }
            _ => Poll::Ready(()),
        }
    }
}

impl<P: Platform> Drop for Watch<'_, P> {
    fn drop(&mut self) {
        self.watchers.state.lock().waiting.remove(&self.key);
    }
}
