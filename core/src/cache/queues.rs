//! First come, first served: all of this node's work on one record takes turns.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::task::Waker;

use super::Slot;
use crate::Timestamp;

/// The most calls that may wait for one record.
const MAX_WAITING: usize = 16_384;

pub(crate) type Ticket = usize;

/// Exists only while someone has the turn.
struct Queue {
    slot: Slot,
    next: Ticket,
    /// The holders of tickets below this were waiting when the current turn began.
    present: Ticket,
    /// The holders of tickets below this were waiting when the store last confirmed the copy.
    confirmed: Ticket,
    progress: Timestamp,
    waiting: VecDeque<(Ticket, Waker)>,
}

impl Queue {
    /// Where the holder of `ticket` is waiting, unless it has the turn.
    fn place(&self, ticket: Ticket) -> Option<usize> {
        let place = self.waiting.partition_point(|(other, _)| *other < ticket);
        self.waiting.get(place).is_some_and(|(other, _)| *other == ticket).then_some(place)
    }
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
pub(crate) struct Queues(Vec<Queue>);

impl Queues {
    fn position(&self, slot: &Slot) -> Option<usize> {
        self.0.iter().position(|queue| queue.slot == *slot)
    }

    pub(super) fn is_busy(&self, slot: &Slot) -> bool {
        self.position(slot).is_some()
    }

    /// Takes a ticket, unless the queue is full. Ticket 0 has the turn at once.
    pub(crate) fn join(&mut self, slot: &Slot) -> Option<Ticket> {
        let Some(index) = self.position(slot) else {
            let (slot, (confirmed, progress, waiting)) = (*slot, Default::default());
            self.0.push(Queue { slot, next: 1, present: 1, confirmed, progress, waiting });
            return Some(0);
        };
        let queue = &mut self.0[index];
        let ticket = queue.next;
        (queue.waiting.len() < MAX_WAITING && ticket < Ticket::MAX).then(|| {
            queue.waiting.push_back((ticket, Waker::noop().clone()));
            queue.next += 1;
            ticket
        })
    }

    pub(crate) fn poll(&mut self, slot: &Slot, ticket: Ticket, waker: &Waker) -> Option<Handover> {
        let index = self.position(slot)?;
        let queue = &mut self.0[index];
        if let Some(at) = queue.place(ticket) {
            queue.waiting[at].1.clone_from(waker);
            return None;
        }
        queue.present = queue.next;
        Some(Handover { confirmed: ticket < queue.confirmed, progress: queue.progress })
    }

    /// Gives up a ticket, served or not. Returns whom to wake.
    ///
    /// `confirmed_at` is asked only if someone is waiting.
    pub(crate) fn leave(
        &mut self,
        slot: &Slot,
        ticket: Ticket,
        confirmed_at: impl FnOnce() -> Option<Timestamp>,
    ) -> Option<Waker> {
        let index = self.position(slot)?;
        let queue = &mut self.0[index];
        if let Some(at) = queue.place(ticket) {
            queue.waiting.remove(at);
            return None;
        }
        let Some((_, next)) = queue.waiting.pop_front() else {
            self.0.swap_remove(index);
            return None;
        };
        if let Some(now) = confirmed_at() {
            (queue.confirmed, queue.progress) = (queue.present, now);
        }
        Some(next)
    }
}
