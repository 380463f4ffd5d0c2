//! Taking turns on one thread, in place of waiting.

use core::future::poll_fn;
use core::task::Poll;

/// Lets the executor run its other tasks, such as the one that drives a connection.
pub(crate) async fn yield_now() {
    let mut yielded = false;
    poll_fn(|cx| {
        if core::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Starts `work` only after some turns.
pub(crate) async fn after<T>(turns: usize, work: impl Future<Output = T>) -> T {
    for _ in 0..turns {
        yield_now().await;
    }
    work.await
}
