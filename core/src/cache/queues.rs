//! First come, first served: all of this node's work on one record takes turns.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::task::Waker;

use super::Slot;
use crate::Timestamp;

/// The most calls that may wait for one record.
const MAX_WAITING: usize = 16_384;

pub(crate) type Ticket = u64;

/// Exists only while someone has the turn.
struct Queue {
    slot: Slot,
    serving: Ticket,
    next: Ticket,
    /// The holders of tickets below this were waiting when the current turn began.
    present: Ticket,
    /// The holders of tickets below this were waiting when the store last confirmed the copy.
    confirmed: Ticket,
    progress: Timestamp,
    waiting: VecDeque<(Ticket, Waker)>,
}

/// What the turns ahead of one achieved.
#[derive(Default)]
pub(crate) struct Handover {
    /// Whether the store has confirmed the cached copy since this caller arrived.
    pub(crate) confirmed: bool,
    /// When the store last answered.
    pub(crate) progress: Timestamp,
}

#[derive(Default)]
pub(super) struct Queues(Vec<Queue>);

impl Queues {
    pub(super) fn is_busy(&self, slot: Slot) -> bool {
        self.0.iter().any(|queue| queue.slot == slot)
    }

    /// Takes a ticket, unless the queue is full. Ticket 0 has the turn at once.
    pub(super) fn join(&mut self, slot: Slot) -> Option<Ticket> {
        let Some(queue) = self.0.iter_mut().find(|queue| queue.slot == slot) else {
            let (progress, waiting) = Default::default();
            self.0.push(Queue {
                slot,
                serving: 0,
                next: 1,
                present: 1,
                confirmed: 0,
                progress,
                waiting,
            });
            return Some(0);
        };
        (queue.waiting.len() < MAX_WAITING).then(|| {
            queue.waiting.push_back((queue.next, Waker::noop().clone()));
            queue.next += 1;
            queue.next - 1
        })
    }

    pub(super) fn poll(&mut self, slot: Slot, ticket: Ticket, waker: &Waker) -> Option<Handover> {
        let queue = self.0.iter_mut().find(|queue| queue.slot == slot)?;
        if let Ok(at) = queue.waiting.binary_search_by_key(&ticket, |(ticket, _)| *ticket) {
            queue.waiting[at].1.clone_from(waker);
            return None;
        }
        queue.present = queue.next;
        Some(Handover { confirmed: ticket < queue.confirmed, progress: queue.progress })
    }

    /// Gives up a ticket, served or not. Returns whom to wake.
    ///
    /// `confirmed_at` is asked only if someone is waiting.
    pub(super) fn leave(
        &mut self,
        slot: Slot,
        ticket: Ticket,
        confirmed_at: impl FnOnce() -> Option<Timestamp>,
    ) -> Option<Waker> {
        let index = self.0.iter().position(|queue| queue.slot == slot)?;
        let queue = &mut self.0[index];
        if queue.serving != ticket {
            let at = queue.waiting.binary_search_by_key(&ticket, |(ticket, _)| *ticket).ok()?;
            queue.waiting.remove(at);
            return None;
        }
        let Some((next, waker)) = queue.waiting.pop_front() else {
            self.0.swap_remove(index);
            return None;
        };
        if let Some(now) = confirmed_at() {
            (queue.confirmed, queue.progress) = (queue.present, now);
        }
        queue.serving = next;
        Some(waker)
    }
}
