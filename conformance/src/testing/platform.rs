use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::time::Duration;

use seshen_core::{Clock, Incident, NoEntropy, Platform, Rng, Timer, Timestamp};

use super::{ManualClock, SeededRng, Shared, share};

/// A [`Platform`] in virtual time, which makes the same tokens on every run.
///
/// Clones share everything, so give one to each manager of a test and keep one to move the clock.
#[derive(Clone, Debug)]
pub struct TestPlatform {
    /// The clock and timer. Replace it in a clone to skew one node.
    pub clock: ManualClock,
    /// The source of ids, secrets and versions.
    pub rng: SeededRng,
    incidents: Shared<Vec<String>>,
}

impl TestPlatform {
    /// A platform with a new clock, and the random numbers of this seed.
    pub fn new(seed: u64) -> Self {
        Self { clock: ManualClock::new(), rng: SeededRng::new(seed), incidents: share(Vec::new()) }
    }

    /// Takes the text of each [`Incident`] reported since the last call.
    pub fn take_incidents(&self) -> Vec<String> {
        core::mem::take(&mut self.incidents.lock())
    }
}

impl Default for TestPlatform {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Clock for TestPlatform {
    fn now(&self) -> Timestamp {
        self.clock.now()
    }
}

impl Rng for TestPlatform {
    fn fill(&self, out: &mut [u8]) -> Result<(), NoEntropy> {
        self.rng.fill(out)
    }
}

impl Timer for TestPlatform {
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()> {
        self.clock.sleep(duration)
    }
}

impl Platform for TestPlatform {
    type Mutex = spin::Mutex<()>;

    fn report(&self, incident: Incident<'_>) {
        self.incidents.lock().push(incident.to_string());
    }
}
