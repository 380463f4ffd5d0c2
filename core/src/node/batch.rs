//! Long work goes in steps of a few records.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::iter::FusedIterator;
use core::pin::Pin;
use core::task::Poll;

enum Job<F: Future> {
    Running(Pin<Box<F>>),
    Done(F::Output),
}

/// Runs a few futures at once. The `join_all` of futures-util would link a task list for many.
///
/// Each starts before the next is made, so those that need not wait use the same memory in turn.
pub(crate) async fn join_few<F: Future>(
    mut work: impl ExactSizeIterator<Item = F> + FusedIterator,
) -> impl Iterator<Item = F::Output> {
    let count = work.len();
    let mut jobs = Vec::with_capacity(count);
    poll_fn(|cx| {
        let mut all = Poll::Ready(());
        for at in 0..count {
            if let Some(future) = work.next() {
                jobs.push(Job::Running(Box::pin(future)));
            }
            if let Job::Running(future) = &mut jobs[at] {
                match future.as_mut().poll(cx) {
                    Poll::Ready(output) => jobs[at] = Job::Done(output),
                    Poll::Pending => all = Poll::Pending,
                }
            }
        }
        all
    })
    .await;
    jobs.into_iter().filter_map(|job| match job {
        Job::Done(output) => Some(output),
        Job::Running(_) => None,
    })
}

/// Lets other tasks run between the steps of long work.
pub(crate) fn yield_now() -> impl Future<Output = ()> {
    let mut yielded = false;
    poll_fn(move |cx| {
        if core::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}
