use alloc::vec::Vec;
use core::future::{pending, poll_fn, ready};
use core::task::{Poll, Waker};

use seshen_core::store::{Failure, Kind, SendStore, Store, StoreError};

use super::{Faulty, LocalFaulty, SeededRng, Shared, share};
use crate::turns::after;

/// Counts the calls of the stores that it wraps, and makes them fail on demand.
///
/// ```
/// # use seshen_conformance::testing::{Call, Calls, Fault, Faults};
/// # fn test(store: impl seshen_core::store::SendStore) {
/// let faults = Faults::new();
/// let store = faults.wrap(store);
///
/// let outage = faults.inject(Calls::all(), Fault::Refuse);
/// // Every call fails, until:
/// drop(outage);
///
/// let second_write = faults.inject(Calls::of(Call::Swap).skip(1).take(1), Fault::LoseReply);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Faults(Shared<State>);

#[derive(Debug, Default)]
struct State {
    counts: [usize; 4],
    delays: Option<SeededRng>,
    rules_made: usize,
    rules: Vec<Rule>,
    /// The tasks that wait for a rule to be hit or lifted.
    waiting: Vec<Waker>,
}

#[derive(Debug)]
struct Rule {
    number: usize,
    calls: Calls,
    fault: Fault,
    hits: usize,
}

/// A method of the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// [`Store::load`].
    Load,
    /// [`Store::swap`].
    Swap,
    /// [`Store::touch`].
    Touch,
    /// [`Store::due`].
    Due,
}

/// The calls that a fault strikes.
#[derive(Clone, Copy, Debug)]
pub struct Calls {
    call: Option<Call>,
    kind: Option<Kind>,
    skip: usize,
    take: usize,
}

impl Calls {
    /// Every call.
    pub fn all() -> Self {
        Self { call: None, kind: None, skip: 0, take: usize::MAX }
    }

    /// Every call of one method.
    pub fn of(call: Call) -> Self {
        Self { call: Some(call), ..Self::all() }
    }

    /// Only those on records of this kind.
    pub fn on(self, kind: Kind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Spares the first `count` of them.
    pub fn skip(self, count: usize) -> Self {
        Self { skip: count, ..self }
    }

    /// Strikes no more than `count`.
    pub fn take(self, count: usize) -> Self {
        Self { take: count, ..self }
    }

    /// Counts a call off, and says whether it is struck.
    fn strike(&mut self, call: Call, kind: Kind) -> bool {
        if self.call.is_some_and(|only| only != call) || self.kind.is_some_and(|only| only != kind)
        {
            return false;
        }
        let count_off = |left: &mut usize| left.checked_sub(1).map(|less| *left = less).is_some();
        !count_off(&mut self.skip) && count_off(&mut self.take)
    }
}

/// What happens to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It does nothing, and fails as [`Failure::Unavailable`].
    Refuse,
    /// It does nothing, and fails as [`Failure::Full`].
    Full,
    /// It does nothing, and never returns, even once the fault is lifted.
    Hang,
    /// It takes effect, and then fails as [`Failure::Indeterminate`].
    LoseReply,
    /// It takes effect, and then fails as [`Failure::Unreplicated`].
    Unreplicated,
    /// It waits until the fault is lifted, and only then reaches the store.
    Hold,
    /// It takes effect, and its reply waits until the fault is lifted.
    HoldReply,
}

impl Faults {
    /// No faults yet.
    pub fn new() -> Self {
        Self(share(State::default()))
    }

    /// Puts a store under these faults.
    pub fn wrap<S: SendStore>(&self, store: S) -> Faulty<S> {
        Faulty { store, faults: self.clone() }
    }

    /// Puts a store that is not `Send` under these faults.
    pub fn wrap_local<S: Store>(&self, store: S) -> LocalFaulty<S> {
        LocalFaulty { store, faults: self.clone() }
    }

    /// Strikes calls until the result is dropped. Of two faults on one call, the older strikes.
    pub fn inject(&self, calls: Calls, fault: Fault) -> Injected {
        let mut state = self.0.lock();
        state.rules_made += 1;
        let number = state.rules_made;
        state.rules.push(Rule { number, calls, fault, hits: 0 });
        Injected { faults: self.clone(), number }
    }

    /// Makes every call give up a few turns before and after it reaches the store.
    ///
    /// Simultaneous requests then interleave as over a network, even on a store that never waits.
    pub fn interleave(&self, rng: SeededRng) {
        self.0.lock().delays = Some(rng);
    }

    /// How many calls of one method have begun, struck or not.
    pub fn count(&self, call: Call) -> usize {
        self.0.lock().counts[call as usize]
    }

    /// How many calls have begun.
    pub fn total(&self) -> usize {
        self.0.lock().counts.iter().sum()
    }

    /// Counts from zero again.
    pub fn reset_counts(&self) {
        self.0.lock().counts = [0; 4];
    }

    /// Makes a call, under whichever fault strikes it.
    pub(super) async fn pass<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        call: Call,
        kind: Kind,
        make: impl FnOnce() -> F,
    ) -> Result<T, StoreError> {
        let delay = || self.0.lock().delays.as_ref().map_or(0, |rng| rng.next_u64() % 4) as usize;
        after(delay(), ready(())).await;
        let (number, fault) = self.strike(call, kind).unzip();
        let hit = || self.change(|state| state.rule(number).map(|rule| rule.hits += 1));
        let lifted = || self.wait(|state| state.rule(number).is_none());
        let fail = |failure| Err(StoreError::new(failure, "an injected fault"));

        if let Some(fault @ (Fault::Refuse | Fault::Full | Fault::Hang | Fault::Hold)) = fault {
            hit();
            match fault {
                Fault::Hold => lifted().await,
                Fault::Hang => pending().await,
                Fault::Full => return fail(Failure::Full),
                _ => return fail(Failure::Unavailable),
            }
        }
        let reply = make().await;
        if let Some(fault @ (Fault::LoseReply | Fault::Unreplicated | Fault::HoldReply)) = fault {
            hit();
            match fault {
                Fault::HoldReply => lifted().await,
                Fault::Unreplicated => return fail(Failure::Unreplicated),
                _ => return fail(Failure::Indeterminate),
            }
        }
        after(delay(), ready(reply)).await
    }

    fn strike(&self, call: Call, kind: Kind) -> Option<(usize, Fault)> {
        let mut state = self.0.lock();
        state.counts[call as usize] += 1;
        let mut rules = state.rules.iter_mut();
        rules.find_map(|rule| rule.calls.strike(call, kind).then_some((rule.number, rule.fault)))
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) {
        let mut state = self.0.lock();
        change(&mut state);
        let waiting = core::mem::take(&mut state.waiting);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
    }

    async fn wait(&self, until: impl Fn(&mut State) -> bool) {
        poll_fn(|cx| {
            let mut state = self.0.lock();
            if until(&mut state) {
                return Poll::Ready(());
            }
            if !state.waiting.iter().any(|waker| waker.will_wake(cx.waker())) {
                state.waiting.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await;
    }
}

impl Default for Faults {
    fn default() -> Self {
        Self::new()
    }
}

impl State {
    fn rule(&mut self, number: Option<usize>) -> Option<&mut Rule> {
        self.rules.iter_mut().find(|rule| Some(rule.number) == number)
    }

    fn hits(&mut self, number: usize) -> usize {
        self.rule(Some(number)).map_or(0, |rule| rule.hits)
    }
}

/// A fault in force. Dropping it lifts the fault, and releases the calls that it holds.
#[derive(Debug)]
#[must_use = "the fault is lifted when this is dropped"]
pub struct Injected {
    faults: Faults,
    number: usize,
}

impl Injected {
    /// How many calls it has struck.
    pub fn hits(&self) -> usize {
        self.faults.0.lock().hits(self.number)
    }

    /// Waits until it has struck a call. Under a fault on the reply, that call has taken effect.
    pub async fn reached(&self) {
        self.faults.wait(|state| state.hits(self.number) > 0).await;
    }
}

impl Drop for Injected {
    fn drop(&mut self) {
        self.faults.change(|state| state.rules.retain(|rule| rule.number != self.number));
    }
}
