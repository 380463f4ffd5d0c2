//! Lets a firmware link only the parts of the engine that it can reach.
//!
//! A linker keeps a branch that a setting rules out, and a future that is awaited in a dead branch.
//! [`Part`] solves the first, and [`detour`] the second. Neither changes what the engine does.

use alloc::boxed::Box;
use core::mem::ManuallyDrop;
use core::pin::Pin;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use core::task::{Context, Poll};

/// Whether any manager in the program has asked for a part of the engine.
///
/// If no call that asks is linked, the flag is never written. Link-time optimisation then knows it
/// to be false, and removes what it guards. A flag is always set before its part can have work.
///
/// Settings ask in `Policy::new`. The compiler can rule that out only if it sees their values, which
/// is why the way from `Settings::default` to there, and every test of a flag, is always inlined.
pub(crate) struct Part(AtomicBool);

/// Checking a store that other nodes use, and the sweep lease.
pub(crate) static CLUSTER: Part = Part::new();
/// Work on several records at once.
pub(crate) static BATCHES: Part = Part::new();
/// Listeners, and the tombstones that wait for them.
pub(crate) static EVENTS: Part = Part::new();
/// Handles that wait for their session to end.
pub(crate) static WATCHES: Part = Part::new();
/// Attributes that stay on this node.
pub(crate) static LOCALS: Part = Part::new();
/// Writes before the commit.
pub(crate) static EARLY_WRITES: Part = Part::new();
/// Periodic rotation, and the renewal of a persistent cookie.
pub(crate) static RENEWAL: Part = Part::new();
/// A token in a header.
pub(crate) static TOKEN_HEADER: Part = Part::new();
/// `X-Forwarded-For`.
pub(crate) static PROXIES: Part = Part::new();

impl Part {
    const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    /// Call it before making anything that the part must see to. It returns `wanted`.
    #[inline(always)]
    pub(crate) fn ask_if(&self, wanted: bool) -> bool {
        if wanted && !self.is_used() {
            self.0.store(true, Relaxed);
        }
        wanted
    }

    #[inline(always)]
    pub(crate) fn is_used(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Boxes a future, which keeps its caller's small, and links its code only if this call is linked.
///
/// That is what `dyn Future` does, but this stays `Send` exactly when the future is.
pub(crate) fn detour<F: Future>(future: F) -> Detour<F> {
    Detour { future: ManuallyDrop::new(Some(Box::pin(future))), poll: F::poll, drop }
}

pub(crate) struct Detour<F: Future> {
    future: ManuallyDrop<Option<Pin<Box<F>>>>,
    poll: fn(Pin<&mut F>, &mut Context<'_>) -> Poll<F::Output>,
    drop: fn(Pin<Box<F>>),
}

impl<F: Future> Future for Detour<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let Self { future, poll, .. } = self.get_mut();
        future.as_mut().map_or(Poll::Pending, |future| poll(future.as_mut(), cx))
    }
}

impl<F: Future> Drop for Detour<F> {
    #[inline]
    fn drop(&mut self) {
        if let Some(future) = self.future.take() {
            (self.drop)(future);
        }
    }
}
