//! Group commit: threads that change the directory at about the same time share one sync.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::error::Fault;

type Round = Arc<OnceLock<Result<(), Arc<io::Error>>>>;

pub(crate) struct GroupSync {
    sync: Box<dyn Fn() -> io::Result<()> + Send + Sync>,
    /// The round that has not yet begun to sync, and so covers every change made so far.
    boarding: Mutex<Round>,
    syncing: Mutex<()>,
    failures: AtomicU64,
}

impl GroupSync {
    pub(crate) fn new(sync: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Self {
        let (boarding, syncing, failures) = Default::default();
        Self { sync: Box::new(sync), boarding, syncing, failures }
    }

    /// Makes a change, and returns once a sync that began after it has succeeded.
    pub(crate) fn commit(&self, change: impl FnOnce() -> io::Result<()>) -> Result<(), Fault> {
        let failures = self.failures.load(SeqCst);
        change()?;
        let round = Arc::clone(&self.boarding.lock());
        let cause = match round.get_or_init(|| self.lead()) {
            Ok(()) if self.failures.load(SeqCst) == failures => return Ok(()),
            // A kernel may drop what it failed to write, and then report the next sync as good.
            Ok(()) => io::Error::other("a sync of the directory failed meanwhile"),
            Err(cause) => io::Error::new(cause.kind(), Arc::clone(cause)),
        };
        Err(Fault::Doubtful(cause))
    }

    fn lead(&self) -> Result<(), Arc<io::Error>> {
        let _turn = self.syncing.lock();
        *self.boarding.lock() = Round::default();
        (self.sync)().map_err(|cause| {
            self.failures.fetch_add(1, SeqCst);
            Arc::new(cause)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    /// Commits from eight threads while an earlier sync runs, which then ends with `outcome`.
    /// Returns how many succeeded, and how many syncs they took.
    fn commit_during_a_sync(outcome: io::Result<()>) -> (usize, u64) {
        let syncs = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&syncs);
        let group = GroupSync::new(move || {
            counter.fetch_add(1, SeqCst);
            Ok(())
        });
        let succeeded = thread::scope(|scope| {
            let earlier = group.syncing.lock();
            let commits = [(); 8].map(|()| scope.spawn(|| group.commit(|| Ok(())).is_ok()));
            while Arc::strong_count(&group.boarding.lock()) <= commits.len() {
                thread::yield_now();
            }
            group.failures.fetch_add(outcome.is_err().into(), SeqCst);
            drop(earlier);
            commits.into_iter().filter_map(|commit| commit.join().unwrap().then_some(())).count()
        });
        (succeeded, syncs.load(SeqCst))
    }

    #[test]
    fn changes_made_during_a_sync_share_the_next() {
        assert_eq!(commit_during_a_sync(Ok(())), (8, 1));
    }

    #[test]
    fn changes_made_during_a_failed_sync_are_in_doubt() {
        assert_eq!(commit_during_a_sync(Err(io::Error::other("bad sector"))), (0, 1));
    }
}
