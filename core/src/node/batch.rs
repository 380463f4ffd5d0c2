//! Long work goes in steps of a few records.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::task::Poll;

use futures_util::future::maybe_done;

/// Runs a few futures at once. The `join_all` of futures-util would link a task list for many.
pub(crate) async fn join_few<F: Future>(work: impl Iterator<Item = F>) -> Vec<F::Output> {
    let mut work: Vec<_> = work.map(|future| Box::pin(maybe_done(future))).collect();
    poll_fn(|cx| {
        let waiting =
            work.iter_mut().filter_map(|one| one.as_mut().poll(cx).is_pending().then_some(()));
        if waiting.count() == 0 { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    work.iter_mut().filter_map(|one| one.as_mut().take_output()).collect()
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
