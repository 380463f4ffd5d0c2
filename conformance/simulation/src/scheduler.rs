//! An executor in virtual time. The seed picks which of the ready tasks runs next.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::RangeBounds;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use spin::Mutex;

/// A time since the start of the run, or a duration.
pub(crate) type Millis = u64;

pub(crate) struct Scheduler {
    rng: RefCell<fastrand::Rng>,
    now: Cell<Millis>,
    tasks: RefCell<Vec<Option<Task>>>,
    ready: Arc<Mutex<Vec<usize>>>,
    timers: RefCell<BTreeMap<(Millis, u64), Waker>>,
    timers_set: Cell<u64>,
}

struct Task {
    /// The node whose crash ends it.
    node: Option<usize>,
    future: Pin<Box<dyn Future<Output = ()>>>,
    waker: Waker,
}

struct Alarm {
    task: usize,
    ready: Arc<Mutex<Vec<usize>>>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let mut ready = self.ready.lock();
        if !ready.contains(&self.task) {
            ready.push(self.task);
        }
    }
}

impl Scheduler {
    pub(crate) fn new(seed: u64) -> Self {
        let (now, tasks, ready, timers, timers_set) = Default::default();
        Self { rng: fastrand::Rng::with_seed(seed).into(), now, tasks, ready, timers, timers_set }
    }

    pub(crate) fn now(&self) -> Millis {
        self.now.get()
    }

    pub(crate) fn draw(&self, range: impl RangeBounds<u64>) -> u64 {
        self.rng.borrow_mut().u64(range)
    }

    pub(crate) fn index(&self, len: usize) -> usize {
        self.draw(..len as u64) as usize
    }

    pub(crate) fn chance(&self, percent: u64) -> bool {
        self.draw(..100) < percent
    }

    pub(crate) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }

    pub(crate) fn fill(&self, out: &mut [u8]) {
        self.rng.borrow_mut().fill(out);
    }

    pub(crate) fn spawn(&self, node: Option<usize>, future: impl Future<Output = ()> + 'static) {
        let mut tasks = self.tasks.borrow_mut();
        let waker = Waker::from(Arc::new(Alarm { task: tasks.len(), ready: self.ready.clone() }));
        self.ready.lock().push(tasks.len());
        tasks.push(Some(Task { node, future: Box::pin(future), waker }));
    }

    /// Drops the tasks of one node, or all tasks.
    pub(crate) fn kill(&self, node: Option<usize>) {
        let doomed = |task: &mut Task| node.is_none() || task.node == node;
        let mut tasks = self.tasks.borrow_mut();
        let killed: Vec<_> = tasks.iter_mut().filter_map(|task| task.take_if(doomed)).collect();
        drop(tasks);
        drop(killed);
    }

    /// Polls one task. Time passes only when none is ready.
    pub(crate) fn step(&self) {
        if self.ready.lock().is_empty() {
            let mut timers = self.timers.borrow_mut();
            let Some(&(next, _)) = timers.keys().next() else { return };
            self.now.set(next);
            while let Some(timer) = timers.first_entry().filter(|timer| timer.key().0 == next) {
                timer.remove().wake();
            }
        }
        let chosen = self.index(self.ready.lock().len());
        let number = self.ready.lock().swap_remove(chosen);
        let Some(mut task) = self.tasks.borrow_mut()[number].take() else { return };
        if task.future.as_mut().poll(&mut Context::from_waker(&task.waker)).is_pending() {
            self.tasks.borrow_mut()[number] = Some(task);
        }
    }

    pub(crate) fn sleep(&self, duration: Millis) -> impl Future<Output = ()> {
        self.sleep_until(self.now() + duration)
    }

    pub(crate) fn sleep_until(&self, time: Millis) -> impl Future<Output = ()> {
        let timer = Timer { scheduler: self, key: (time, self.timers_set.get()) };
        self.timers_set.update(|count| count + 1);
        poll_fn(move |cx| timer.poll(cx.waker()))
    }
}

struct Timer<'a> {
    scheduler: &'a Scheduler,
    key: (Millis, u64),
}

impl Timer<'_> {
    fn poll(&self, waker: &Waker) -> Poll<()> {
        if self.scheduler.now() >= self.key.0 {
            return Poll::Ready(());
        }
        self.scheduler.timers.borrow_mut().insert(self.key, waker.clone());
        Poll::Pending
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.scheduler.timers.borrow_mut().remove(&self.key);
    }
}
