//! I/O threads. Jobs on one key run in the order of submission, and others run side by side.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

pub(crate) const THREAD_NAME: &str = "seshen-file";
/// The threads mostly wait for the disk, and this many commits can share one sync.
const MAX_THREADS: usize = 32;
const MAX_WAITING: usize = 16_384;

type Job = Box<dyn FnOnce() + Send>;

/// Threads start as they are needed, and end when this is dropped.
pub(crate) struct Workers<K>(Arc<Shared<K>>);

struct Shared<K> {
    queue: Mutex<Queue<K>>,
    work: Condvar,
}

struct Queue<K> {
    /// Jobs that may start. No two have the same key, nor that of a running job.
    ready: VecDeque<(K, Job)>,
    /// For each key with a ready or running job, the jobs behind that one.
    behind: HashMap<K, VecDeque<Job>>,
    waiting: usize,
    threads: usize,
    closed: bool,
}

impl<K> Default for Workers<K> {
    fn default() -> Self {
        let (ready, behind) = Default::default();
        let queue = Mutex::new(Queue { ready, behind, waiting: 0, threads: 0, closed: false });
        Self(Arc::new(Shared { queue, work: Condvar::new() }))
    }
}

impl<K: Copy + Eq + Hash + Send + 'static> Workers<K> {
    pub(crate) fn submit(&self, key: K, job: Job) -> io::Result<()> {
        let mut queue = self.0.queue.lock();
        if queue.waiting >= MAX_WAITING {
            return Err(io::Error::other(format!("{MAX_WAITING} calls are waiting for the disk")));
        }
        if let Some(behind) = queue.behind.get_mut(&key) {
            behind.push_back(job);
        } else {
            if queue.threads <= queue.behind.len() && queue.threads < MAX_THREADS {
                let shared = Arc::clone(&self.0);
                match thread::Builder::new().name(THREAD_NAME.into()).spawn(move || shared.work()) {
                    Ok(_) => queue.threads += 1,
                    Err(cause) if queue.threads == 0 => return Err(cause),
                    // The threads that there are will get to it.
                    Err(_) => {}
                }
            }
            queue.behind.insert(key, VecDeque::new());
            queue.ready.push_back((key, job));
            self.0.work.notify_one();
        }
        queue.waiting += 1;
        Ok(())
    }
}

impl<K: Eq + Hash> Shared<K> {
    fn work(&self) {
        let mut queue = self.queue.lock();
        loop {
            self.work.wait_while(&mut queue, |queue| queue.ready.is_empty() && !queue.closed);
            let Some((key, job)) = queue.ready.pop_front() else { return };
            queue.waiting -= 1;
            MutexGuard::unlocked(&mut queue, job);
            match queue.behind.get_mut(&key).and_then(VecDeque::pop_front) {
                Some(next) => queue.ready.push_back((key, next)),
                None => drop(queue.behind.remove(&key)),
            }
        }
    }
}

impl<K> Drop for Workers<K> {
    fn drop(&mut self) {
        self.0.queue.lock().closed = true;
        self.0.work.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_stalled_key_holds_up_its_own_jobs_only_and_they_are_bounded() {
        let workers = Workers::default();
        let (done, log) = mpsc::channel();
        let job = |n: usize| {
            let done = done.clone();
            Box::new(move || done.send(n).unwrap())
        };
        let (resume, stall) = mpsc::channel();
        let started = job(0);
        let stalled = move || {
            started();
            stall.recv().unwrap()
        };
        workers.submit('a', Box::new(stalled)).unwrap();
        assert_eq!(log.recv(), Ok(0));

        workers.submit('a', job(1)).unwrap();
        workers.submit('b', job(usize::MAX)).unwrap();
        assert_eq!(log.recv(), Ok(usize::MAX));

        (2..=MAX_WAITING).for_each(|n| workers.submit('a', job(n)).unwrap());
        assert!(workers.submit('a', job(0)).is_err());
        resume.send(()).unwrap();
        assert!(log.iter().take(MAX_WAITING).eq(1..=MAX_WAITING));
    }
}
