//! Shares one [`State`] among a handle's clones. A call that must wait takes the state with it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::ops::{Deref, DerefMut};
use core::task::{Poll, Waker};

use super::state::State;
use crate::node::Node;
use crate::{Arc, Incident, Lock, Platform};

pub(crate) struct Desk<P: Platform, S> {
    pub(crate) node: Arc<Node<P, S>>,
    drawer: Lock<P, Drawer>,
}

struct Drawer {
    /// `None` while it is on loan. The box keeps loans, and the futures that hold them, small.
    state: Option<Box<State>>,
    waiting: Vec<Waker>,
}

/// The state, until this is dropped.
pub(crate) struct Loan<'a, P: Platform, S> {
    desk: &'a Desk<P, S>,
    state: Option<Box<State>>,
}

impl<P: Platform, S> Desk<P, S> {
    pub(crate) fn new(node: Arc<Node<P, S>>, state: Box<State>) -> Self {
        Self { node, drawer: Lock::<P, _>::new(Drawer { state: Some(state), waiting: Vec::new() }) }
    }

    /// Runs `work` on the state where it lies, unless it is on loan.
    #[inline]
    pub(crate) fn in_place<R>(&self, work: impl FnOnce(&mut State) -> Option<R>) -> Option<R> {
        self.drawer.lock().state.as_deref_mut().and_then(work)
    }

    pub(crate) fn borrow(&self) -> impl Future<Output = Loan<'_, P, S>> {
        poll_fn(move |cx| {
            let mut drawer = self.drawer.lock();
            if drawer.state.is_some() {
                return Poll::Ready(Loan { desk: self, state: drawer.state.take() });
            }
            if !drawer.waiting.iter().any(|waker| waker.will_wake(cx.waker())) {
                drawer.waiting.push(cx.waker().clone());
            }
            Poll::Pending
        })
    }
}

impl<P: Platform, S> Drop for Desk<P, S> {
    fn drop(&mut self) {
        if self.drawer.get_mut().state.as_ref().is_some_and(|state| !state.pending.is_empty()) {
            self.node.platform.report(Incident::Uncommitted);
        }
    }
}

impl<P: Platform, S> Deref for Loan<'_, P, S> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect("a loan has the state until it is dropped")
    }
}

impl<P: Platform, S> DerefMut for Loan<'_, P, S> {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("a loan has the state until it is dropped")
    }
}

impl<P: Platform, S> Drop for Loan<'_, P, S> {
    fn drop(&mut self) {
        let mut drawer = self.desk.drawer.lock();
        drawer.state = self.state.take();
        while let Some(waker) = drawer.waiting.pop() {
            waker.wake();
        }
    }
}
