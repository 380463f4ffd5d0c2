//! Runs futures by hand, so that a story decides what happens between two steps.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

pub(crate) struct Task<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    woken: Arc<Flag>,
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl<'a, T> Task<'a, T> {
    pub(crate) fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self { future: Box::pin(future), woken: Arc::new(Flag(true.into())) }
    }

    /// Polls once, if the task has been woken.
    pub(crate) fn step(&mut self) -> Option<Poll<T>> {
        let waker = Waker::from(self.woken.clone());
        let woken = self.woken.0.swap(false, Relaxed);
        woken.then(|| self.future.as_mut().poll(&mut Context::from_waker(&waker)))
    }

    /// Runs until it completes, or waits for something else.
    pub(crate) fn run(&mut self) -> Option<T> {
        loop {
            if let Poll::Ready(output) = self.step()? {
                return Some(output);
            }
        }
    }

    #[track_caller]
    pub(crate) fn finish(mut self) -> T {
        self.run().expect("the call is waiting")
    }
}

pub(crate) trait Run: Future + Sized {
    /// The output of a call that needs no time to pass.
    #[track_caller]
    fn now(self) -> Self::Output {
        Task::new(self).finish()
    }

    #[track_caller]
    fn ok<T, E: Debug>(self) -> T
    where
        Self: Future<Output = Result<T, E>>,
    {
        self.now().unwrap()
    }

    #[track_caller]
    fn err<T: Debug, E>(self) -> E
    where
        Self: Future<Output = Result<T, E>>,
    {
        self.now().unwrap_err()
    }

    /// Starts a call that must get stuck.
    #[track_caller]
    fn stuck<'a>(self) -> Task<'a, Self::Output>
    where
        Self: 'a,
    {
        let mut task = Task::new(self);
        assert!(task.run().is_none(), "the call did not wait");
        task
    }
}

impl<F: Future> Run for F {}
