use alloc::vec::Vec;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use seshen_core::{Clock, Timer, Timestamp};

use super::{Shared, share};

/// A clock and timer that move only when told to. Clones share the time.
///
/// ```
/// use core::time::Duration;
/// use futures_util::FutureExt;
/// use seshen_conformance::testing::ManualClock;
/// use seshen_core::Timer;
///
/// let clock = ManualClock::new();
/// let nap = clock.sleep(Duration::from_secs(60));
/// clock.advance(Duration::from_secs(60));
/// assert_eq!(nap.now_or_never(), Some(()));
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock(Shared<State>);

#[derive(Debug)]
struct State {
    wall: Timestamp,
    elapsed: Duration,
    sleeps_begun: u64,
    sleepers: Vec<Sleeper>,
}

#[derive(Debug)]
struct Sleeper {
    number: u64,
    until: Duration,
    waker: Waker,
}

impl ManualClock {
    /// The time of a new clock: the start of 2025, UTC.
    pub const START: Timestamp = Timestamp::from_millis(1_735_689_600_000);

    /// A clock at [`START`](Self::START).
    pub fn new() -> Self {
        let (wall, elapsed) = (Self::START, Duration::ZERO);
        Self(share(State { wall, elapsed, sleeps_begun: 0, sleepers: Vec::new() }))
    }

    /// Lets time pass, and wakes the sleeps that are then over.
    pub fn advance(&self, duration: Duration) {
        let mut state = self.0.lock();
        let elapsed = state.elapsed.saturating_add(duration);
        // Parts of a millisecond add up.
        let ticks = u64::try_from(elapsed.as_millis() - state.elapsed.as_millis());
        state.wall = state.wall + ticks.map_or(Duration::MAX, Duration::from_millis);
        state.elapsed = elapsed;
        let over: Vec<_> = state.sleepers.extract_if(.., |each| each.until <= elapsed).collect();
        drop(state);
        over.into_iter().for_each(|sleeper| sleeper.waker.wake());
    }

    /// Sets the wall clock, as an operator or a time server would. Sleeps do not notice.
    pub fn set(&self, now: Timestamp) {
        self.0.lock().wall = now;
    }

    /// How long it is until the first of the sleeps being awaited is over.
    pub fn next_wake(&self) -> Option<Duration> {
        let state = self.0.lock();
        state.sleepers.iter().map(|sleeper| sleeper.until - state.elapsed).min()
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        self.0.lock().wall
    }
}

impl Timer for ManualClock {
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()> {
        let mut state = self.0.lock();
        state.sleeps_begun += 1;
        let until = state.elapsed.saturating_add(duration);
        Sleep { clock: self, number: state.sleeps_begun, until }
    }
}

struct Sleep<'a> {
    clock: &'a ManualClock,
    number: u64,
    until: Duration,
}

impl Future for Sleep<'_> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { clock, number, until } = *self;
        let mut state = clock.0.lock();
        if until <= state.elapsed {
            return Poll::Ready(());
        }
        match state.sleepers.iter_mut().find(|sleeper| sleeper.number == number) {
            Some(sleeper) => sleeper.waker.clone_from(cx.waker()),
            None => state.sleepers.push(Sleeper { number, until, waker: cx.waker().clone() }),
        }
        Poll::Pending
    }
}

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        self.clock.0.lock().sleepers.retain(|sleeper| sleeper.number != self.number);
    }
}
