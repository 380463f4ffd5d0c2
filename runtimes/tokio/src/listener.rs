//! Runs each listener in a task of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use futures_util::future::select;
use tokio::runtime::Handle;
use tokio::task::{AbortHandle, spawn_blocking};

use crate::{Event, Measured, Tokio};

type Subscription = seshen_core::Subscription<Tokio, Measured>;

/// The events of a manager, and of its fallback if it has one.
pub(crate) struct Events {
    pub(crate) own: Subscription,
    pub(crate) local: Option<Subscription>,
}

impl Events {
    async fn next(&mut self) -> Event {
        let Some(local) = &mut self.local else { return self.own.next().await };
        select(pin!(local.next()), pin!(self.own.next())).await.factor_first().0
    }

    fn try_next(&mut self) -> Option<Event> {
        self.local.as_mut().and_then(Subscription::try_next).or_else(|| self.own.try_next())
    }
}

/// A listener that has been added. Dropping this leaves it running.
#[derive(Clone, Debug)]
pub struct Listener {
    task: AbortHandle,
    /// A task can be aborted only where it waits, which a busy listener may not do for long.
    removed: Arc<AtomicBool>,
}

impl Listener {
    /// Removes the listener. It is given no further event.
    pub fn remove(self) {
        self.removed.store(true, Relaxed);
        self.task.abort();
    }

    pub(crate) fn is_removed(&self) -> bool {
        self.removed.load(Relaxed)
    }
}

pub(crate) fn blocking(
    runtime: &Handle,
    mut events: Events,
    mut listener: impl FnMut(Event) + Send + 'static,
) -> Listener {
    let removed = Arc::<AtomicBool>::default();
    let flag = removed.clone();
    let task = runtime.spawn(async move {
        loop {
            let (mut next, removed) = (Some(events.next().await), flag.clone());
            // One trip to the blocking pool serves all the events that are waiting.
            let batch = spawn_blocking(move || {
                while let Some(event) = next.filter(|_| !removed.load(Relaxed)) {
                    survive(catch_unwind(AssertUnwindSafe(|| listener(event))));
                    next = events.try_next();
                }
                (events, listener)
            });
            let Ok(returned) = batch.await else { return };
            (events, listener) = returned;
        }
    });
    Listener { task: task.abort_handle(), removed }
}

pub(crate) fn asynchronous<F: Future<Output = ()> + Send + 'static>(
    runtime: &Handle,
    mut events: Events,
    mut listener: impl FnMut(Event) -> F + Send + 'static,
) -> Listener {
    let removed = Arc::<AtomicBool>::default();
    let flag = removed.clone();
    let task = runtime.spawn(async move {
        loop {
            let event = events.next().await;
            if flag.load(Relaxed) {
                return;
            }
            survive(AssertUnwindSafe(async { listener(event).await }).catch_unwind().await);
            tokio::task::consume_budget().await;
        }
    });
    Listener { task: task.abort_handle(), removed }
}

/// An event that makes a listener panic counts as heard, or it would come back without end.
fn survive(outcome: std::thread::Result<()>) {
    if outcome.is_err() {
        tracing::error!("a session listener panicked; it stays for the next event");
    }
}
