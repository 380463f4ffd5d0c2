use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use seshen_core::{Clock, Incident, NoEntropy, Platform, Rng, Timer, Timestamp};

/// The core's ports on tokio: the system clock, a generator seeded by the system, and tokio's timer.
#[derive(Clone, Default)]
pub struct Tokio {
    clock: Option<Arc<dyn Clock + Send + Sync>>,
    rng: Option<Arc<dyn Rng + Send + Sync>>,
}

impl Tokio {
    /// Reads this clock in place of the system's, as a test may want.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock + Send + Sync + 'static) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Draws tokens from this generator, which outside tests must be cryptographically secure.
    #[must_use]
    pub fn with_rng(self, rng: impl Rng + Send + Sync + 'static) -> Self {
        Self { rng: Some(Arc::new(rng)), ..self }
    }
}

impl Clock for Tokio {
    #[inline]
    fn now(&self) -> Timestamp {
        match &self.clock {
            Some(clock) => clock.now(),
            None => Timestamp::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }
}

impl Rng for Tokio {
    #[inline]
    fn fill(&self, out: &mut [u8]) -> Result<(), NoEntropy> {
        match &self.rng {
            Some(rng) => return rng.fill(out),
            None => rand::Rng::fill_bytes(&mut rand::rng(), out),
        }
        Ok(())
    }
}

impl Timer for Tokio {
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()> {
        tokio::time::sleep(duration)
    }
}

impl Platform for Tokio {
    type Mutex = parking_lot::RawMutex;

    fn report(&self, incident: Incident<'_>) {
        tracing::warn!("{incident}");
    }
}

impl fmt::Debug for Tokio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokio").finish_non_exhaustive()
    }
}
