use core::fmt;
use core::future::poll_fn;
use core::task::{Poll, Waker};

use super::Event;
use crate::node::Node;
use crate::{Arc, Platform};

/// One listener's queue of [`Event`]s, in the order of their commits. Dropping it removes the listener.
///
/// Asking for an event confirms that the one before has been handled. A destroyed event that is
/// not confirmed within `lease` is delivered again, here or on another node.
///
/// The queue is bounded. Once it is half full it takes only destroyed events, and
/// [`Stats::events_dropped`](crate::Stats::events_dropped) counts the rest.
pub struct Subscription<P: Platform, S> {
    node: Arc<Node<P, S>>,
    key: usize,
}

impl<P: Platform, S> Subscription<P, S> {
    pub(crate) fn new(node: Arc<Node<P, S>>) -> Self {
        Self { key: node.inboxes.open(), node }
    }

    /// Waits for the next event.
    pub async fn next(&mut self) -> Event {
        poll_fn(|cx| self.advance(cx.waker()).map_or(Poll::Pending, Poll::Ready)).await
    }

    /// The next event, if one is waiting.
    pub fn try_next(&mut self) -> Option<Event> {
        self.advance(Waker::noop())
    }

    fn advance(&self, waker: &Waker) -> Option<Event> {
        self.node.inboxes.advance(self.key, waker, self.node.platform.now())
    }
}

impl<P: Platform, S> Drop for Subscription<P, S> {
    fn drop(&mut self) {
        self.node.inboxes.close(self.key);
    }
}

impl<P: Platform, S> fmt::Debug for Subscription<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}
