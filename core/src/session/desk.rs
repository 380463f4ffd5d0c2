//! Shares one [`State`] among a handle's clones. A call that must wait takes the state with it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::ops::{Deref, DerefMut};
use core::task::{Poll, Waker};

use lock_api::{MappedMutexGuard, MutexGuard};

use super::state::State;
use crate::node::Node;
use crate::{Arc, Id, Incident, Lock, Platform};

pub(crate) struct Desk<P: Platform, S> {
    pub(crate) node: Arc<Node<P, S>>,
    drawer: Lock<P, Drawer>,
}

struct Drawer {
    /// `None` while it is on loan. The box keeps loans, and the futures that hold them, small.
    state: Option<Box<State>>,
    waiting: Vec<Waker>,
}

/// The state where it lies, under its lock.
pub(crate) type View<'a, P> = MappedMutexGuard<'a, <P as Platform>::Mutex, State>;

/// The state, until this is dropped.
pub(crate) struct Loan<'a, P: Platform, S> {
    desk: &'a Desk<P, S>,
    state: Option<Box<State>>,
}

impl<P: Platform, S> Desk<P, S> {
    pub(crate) fn new(node: Arc<Node<P, S>>, state: Box<State>) -> Self {
        Self { node, drawer: Lock::<P, _>::new(Drawer { state: Some(state), waiting: Vec::new() }) }
    }

    /// `None` while the state is on loan.
    #[inline]
    pub(crate) fn view(&self) -> Option<View<'_, P>> {
        MutexGuard::try_map(self.drawer.lock(), |drawer| drawer.state.as_deref_mut()).ok()
    }

    /// The session's id, unless that would take waiting: a value's `Serialize` may print the handle.
    pub(crate) fn id_if_free(&self) -> Option<Id> {
        let drawer = self.drawer.try_lock()?;
        let state = drawer.state.as_ref()?;
        state.sight.session().and(state.claim).map(|claim| claim.id)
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

impl<'a, P: Platform, S> Loan<'a, P, S> {
    /// Ends the loan, with no moment in which another call could come between.
    pub(crate) fn into_view(mut self) -> View<'a, P> {
        self.give_back().expect("a loan has the state until it is dropped")
    }

    fn give_back(&mut self) -> Option<View<'a, P>> {
        let state = self.state.take()?;
        Some(MutexGuard::map(self.desk.drawer.lock(), |drawer| {
            while let Some(waker) = drawer.waiting.pop() {
                waker.wake();
            }
            &mut **drawer.state.insert(state)
        }))
    }
}

impl<P: Platform, S> Drop for Loan<'_, P, S> {
    fn drop(&mut self) {
        self.give_back();
    }
}
