//! The ports through which the core reads time, draws randomness and sleeps.

use core::time::Duration;

use crate::{Id, Timestamp};

/// The wall clock. Nodes that share a store must agree on it to within `grace_period`.
pub trait Clock {
    /// The current time.
    fn now(&self) -> Timestamp;
}

/// A cryptographically secure random number generator.
pub trait Rng {
    /// Fills `out` with unpredictable bytes, or fails.
    fn fill(&self, out: &mut [u8]) -> Result<(), NoEntropy>;
}

/// The random number generator failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the random number generator failed")]
pub struct NoEntropy;

/// A timer, for timeouts and the housekeeper. It need not follow the wall clock.
pub trait Timer {
    /// Completes once `duration` has passed.
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()>;
}

/// Everything but the store that a runtime gives the core.
pub trait Platform: Clock + Rng + Timer {
    /// Guards short sections with no await. The core may hold two different ones at a time.
    type Mutex: lock_api::RawMutex;

    /// Hears of trouble that no caller can be told of, in order to log it.
    fn report(&self, incident: Incident<'_>) {
        let _ = incident;
    }
}

/// Trouble that no caller can be told of.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Incident<'a> {
    /// A session handle was dropped with changes that were never committed.
    #[error("a session handle was dropped with uncommitted changes")]
    Uncommitted,
    /// A stored record could not be decoded, and was removed.
    #[error("record {0} was corrupt and has been removed")]
    Corrupt(Id),
    /// Background work failed. A later sweep does it again.
    #[error("housekeeping failed: {0}")]
    Housekeeping(&'a dyn core::error::Error),
    /// The store has been down for `fallback_after`.
    #[error("requests get node-local sessions until the store is back: {0}")]
    FallbackBegan(&'a dyn core::error::Error),
    /// The store answers again.
    #[error("the store is back, and the node-local sessions have been ended")]
    FallbackEnded,
}

pub(crate) fn random<const N: usize>(rng: &(impl Rng + ?Sized)) -> Result<[u8; N], NoEntropy> {
    let mut bytes = [0; N];
    rng.fill(&mut bytes)?;
    Ok(bytes)
}
