use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};

use futures_util::FutureExt;
use seshen_core::store::{Store, Urgency};

use crate::rig::*;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[test]
fn waiters_sleep_and_are_woken_one_at_a_time_in_order() {
    let rig = Rig::small();
    let keys = [0, 1, 2, 3].map(key);
    let create = || change(None, Some(&record(1, 8)), Urgency::Ordinary);
    let mut calls = keys.each_ref().map(|key| Box::pin(rig.store.swap(key, create())));
    let wakes = keys.map(|_| Arc::new(Wakes::default()));
    for (call, wakes) in calls.iter_mut().zip(&wakes) {
        let waker = Waker::from(Arc::clone(wakes));
        assert!(call.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
    }
    let woken = || [1, 2, 3].map(|n| wakes[n].0.load(SeqCst));
    let [first, second, third, _fourth] = calls;

    drop(second);
    assert_eq!(woken(), [0, 0, 0]);
    futures_executor::block_on(first).map(drop).unwrap();
    assert_eq!(woken(), [0, 1, 0]);
    drop(third);
    assert_eq!(woken(), [0, 1, 1]);
}
