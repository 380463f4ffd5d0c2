use std::time::Duration;

use seshen_conformance::testing::{ManualClock, TestPlatform};
use seshen_core::{Clock, NoEntropy, Platform, Rng, Timer, Timestamp};

/// A platform whose time stands still, and whose random bytes come from this function.
pub(crate) struct Rigged(pub(crate) fn(&mut [u8]) -> Result<(), NoEntropy>);

impl Clock for Rigged {
    fn now(&self) -> Timestamp {
        ManualClock::START
    }
}

impl Rng for Rigged {
    fn fill(&self, out: &mut [u8]) -> Result<(), NoEntropy> {
        self.0(out)
    }
}

impl Timer for Rigged {
    fn sleep(&self, _: Duration) -> impl Future<Output = ()> {
        std::future::pending()
    }
}

impl Platform for Rigged {
    type Mutex = <TestPlatform as Platform>::Mutex;
}
