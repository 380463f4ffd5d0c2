//! A bounded queue for each listener, so that a slow one holds up no other.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::task::{Poll, Waker};

use portable_atomic::AtomicUsize;
use portable_atomic::Ordering::Relaxed;

use super::{Event, EventKind};
use crate::linkage::EVENTS;
use crate::settings::Policy;
use crate::store::Version;
use crate::time::Span;
use crate::{Arc, Id, Lock, Platform, Timestamp};

/// A tombstone that can be deleted once every listener has heard of it.
#[derive(Clone, Copy)]
pub(crate) struct Grave {
    pub(crate) id: Id,
    pub(crate) version: Version,
}

struct Letter {
    event: Event,
    /// The tombstone, and how many listeners have yet to finish with the event.
    receipt: Option<(Grave, AtomicUsize)>,
    weight: usize,
}

struct Inbox {
    key: usize,
    letters: VecDeque<Arc<Letter>>,
    bytes: usize,
    /// Whether the listener is handling the first letter.
    reading: bool,
    /// When it last finished a letter, or was found with none.
    progress: Timestamp,
    waker: Option<Waker>,
}

#[derive(Default)]
struct State {
    inboxes: Vec<Inbox>,
    next_key: usize,
    graves: Vec<Grave>,
    /// Those who wait for a grave, or for the inboxes to empty.
    onlookers: Vec<Waker>,
}

pub(crate) struct Inboxes<P: Platform> {
    state: Lock<P, State>,
    count: AtomicUsize,
    max_letters: usize,
    max_bytes: usize,
}

impl<P: Platform> Inboxes<P> {
    pub(crate) fn new(policy: &Policy) -> Self {
        Self {
            state: Lock::<P, _>::default(),
            count: AtomicUsize::new(0),
            max_letters: (policy.max_bytes >> 12).clamp(16, 65_536),
            max_bytes: policy.max_bytes / 4,
        }
    }

    #[inline(always)]
    pub(crate) fn has_listeners(&self) -> bool {
        EVENTS.is_used() && self.count.load(Relaxed) > 0
    }

    pub(super) fn open(&self) -> usize {
        EVENTS.ask_if(true);
        let mut state = self.state.lock();
        let key = state.next_key;
        state.next_key = key.wrapping_add(1);
        let (letters, progress) = Default::default();
        state.inboxes.push(Inbox { key, letters, bytes: 0, reading: false, progress, waker: None });
        self.count.store(state.inboxes.len(), Relaxed);
        key
    }

    /// Its unread destroyed events keep their tombstones, and so are delivered again.
    pub(super) fn close(&self, key: usize) {
        let mut state = self.state.lock();
        let at = state.inboxes.iter().position(|inbox| inbox.key == key);
        let closed = at.map(|at| state.inboxes.swap_remove(at));
        self.count.store(state.inboxes.len(), Relaxed);
        state.onlookers.drain(..).for_each(Waker::wake);
        drop(state);
        drop(closed);
    }

    /// Queues an event for every listener that has room, and returns how many had none.
    pub(crate) fn post(
        &self,
        event: Event,
        grave: Option<Grave>,
        weight: usize,
        now: Timestamp,
    ) -> isize {
        // Other events leave half of the room to those that are promised.
        let quarters = if matches!(event.kind, EventKind::Destroyed { .. }) { 4 } else { 2 };
        let receipt = grave.map(|grave| (grave, AtomicUsize::new(0)));
        let letter = Arc::new(Letter { event, receipt, weight });
        let mut state = self.state.lock();
        if let Some((_, unread)) = &letter.receipt {
            unread.store(state.inboxes.len(), Relaxed);
        }
        let mut dropped = 0;
        for inbox in &mut state.inboxes {
            if self.fills(inbox, quarters) {
                dropped += 1;
                continue;
            }
            if inbox.letters.is_empty() {
                inbox.progress = now;
            }
            inbox.bytes += weight;
            inbox.letters.push_back(letter.clone());
            inbox.waker.take().into_iter().for_each(Waker::wake);
        }
        dropped
    }

    fn fills(&self, inbox: &Inbox, quarters: usize) -> bool {
        inbox.letters.len() >= self.max_letters / 4 * quarters
            || inbox.bytes >= self.max_bytes / 4 * quarters
    }

    /// Marks the listener's current event as handled, and hands it the next.
    pub(super) fn advance(&self, key: usize, waker: &Waker, now: Timestamp) -> Option<Event> {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let inbox = state.inboxes.iter_mut().find(|inbox| inbox.key == key)?;
        let handled = if inbox.reading { inbox.letters.pop_front() } else { None };
        let next = inbox.letters.front().map(|letter| letter.event.clone());
        inbox.reading = next.is_some();
        inbox.waker = next.is_none().then(|| waker.clone());
        if let Some(letter) = &handled {
            inbox.bytes -= letter.weight;
            inbox.progress = now;
            let heard =
                letter.receipt.as_ref().filter(|(_, unread)| unread.fetch_sub(1, Relaxed) == 1);
            // A grave that finds no room is left to a sweep.
            let grave =
                heard.map(|(grave, _)| *grave).filter(|_| state.graves.len() < self.max_letters);
            state.graves.extend(grave);
            if grave.is_some() || next.is_none() {
                state.onlookers.drain(..).for_each(Waker::wake);
            }
        }
        drop(guard);
        drop(handled);
        next
    }

    /// Whether a sweep should pause for a listener. One that is stuck for `patience` is not waited for.
    #[inline(always)]
    pub(crate) fn is_behind(&self, patience: Span, now: Timestamp) -> bool {
        let behind = |inbox: &Inbox| self.fills(inbox, 3) && now < inbox.progress + patience;
        self.has_listeners() && self.state.lock().inboxes.iter().any(behind)
    }

    /// Up to `limit` graves, if there are any.
    #[inline(always)]
    pub(crate) fn take_graves(&self, limit: usize) -> Option<Vec<Grave>> {
        let graves = &mut EVENTS.is_used().then(|| self.state.lock())?.graves;
        (!graves.is_empty()).then(|| graves.split_off(graves.len().saturating_sub(limit)))
    }

    pub(crate) fn poll_graves(&self, waker: &Waker) -> Poll<()> {
        self.poll_until(waker, |state| !state.graves.is_empty())
    }

    pub(crate) fn poll_drained(&self, waker: &Waker) -> Poll<()> {
        self.poll_until(waker, |state| state.inboxes.iter().all(|inbox| inbox.letters.is_empty()))
    }

    fn poll_until(&self, waker: &Waker, done: fn(&State) -> bool) -> Poll<()> {
        let mut state = self.state.lock();
        if done(&state) {
            return Poll::Ready(());
        }
        if !state.onlookers.iter().any(|other| other.will_wake(waker)) {
            state.onlookers.push(waker.clone());
        }
        Poll::Pending
    }
}
