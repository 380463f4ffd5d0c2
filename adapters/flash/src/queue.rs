//! A first-come, first-served async lock for one thread. A waiter sleeps until its turn.

use alloc::vec::Vec;
use core::cell::{Cell, RefCell, RefMut};
use core::future::poll_fn;
use core::ops::{Deref, DerefMut};
use core::task::{Poll, Waker};

pub(crate) struct Queue<T> {
    value: RefCell<T>,
    line: Line,
}

#[derive(Default)]
struct Line {
    /// The first holds the lock.
    tickets: RefCell<Vec<(u32, Waker)>>,
    issued: Cell<u32>,
}

/// A place in the line, which is given up when this is dropped.
struct Ticket<'a> {
    line: &'a Line,
    number: u32,
}

pub(crate) struct Turn<'a, T> {
    // Dropped in this order, so the value is free before the next in line is woken.
    value: RefMut<'a, T>,
    _ticket: Ticket<'a>,
}

impl<T> Queue<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: RefCell::new(value), line: Line::default() }
    }

    pub(crate) async fn turn(&self) -> Turn<'_, T> {
        let ticket = self.line.join();
        poll_fn(|context| ticket.poll_first(context.waker())).await;
        Turn { value: self.value.borrow_mut(), _ticket: ticket }
    }
}

impl Line {
    fn join(&self) -> Ticket<'_> {
        let number = self.issued.replace(self.issued.get().wrapping_add(1));
        self.tickets.borrow_mut().push((number, Waker::noop().clone()));
        Ticket { line: self, number }
    }
}

impl Ticket<'_> {
    fn poll_first(&self, waker: &Waker) -> Poll<()> {
        let mut tickets = self.line.tickets.borrow_mut();
        match tickets.iter_mut().skip(1).find(|(number, _)| *number == self.number) {
            Some((_, waiting)) => {
                waiting.clone_from(waker);
                Poll::Pending
            }
            None => Poll::Ready(()),
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut tickets = self.line.tickets.borrow_mut();
        let Some(place) = tickets.iter().position(|(number, _)| *number == self.number) else {
            return;
        };
        tickets.remove(place);
        if let (0, Some((_, next))) = (place, tickets.first()) {
            next.wake_by_ref();
        }
    }
}

impl<T> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
