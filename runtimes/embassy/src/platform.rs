//! The core's ports, on `embassy-time` and the board's generator.

use alloc::boxed::Box;
use core::cell::{Cell, RefCell};
use core::fmt;
use core::time::Duration;

use embassy_time::Instant;
use rand_core::TryCryptoRng;
use seshen_core::{Clock, NoEntropy, Platform, Rng, Timer, Timestamp};

use crate::Downtime;

type Fill = dyn FnMut(&mut [u8]) -> Result<(), NoEntropy>;

/// The [`Platform`] of a device.
///
/// Its clock is set once, when the manager starts, and then follows the uptime. So it never
/// jumps, whatever is done to the real-time clock.
pub struct Embassy {
    /// The time at which the uptime was zero. It wraps, because that may be before the epoch.
    origin: Cell<u64>,
    rng: RefCell<Box<Fill>>,
    pub(crate) downtime: Downtime,
}

impl Embassy {
    pub(crate) fn new(mut rng: impl TryCryptoRng + 'static, downtime: Downtime) -> Self {
        let fill = move |out: &mut [u8]| rng.try_fill_bytes(out).map_err(|_| NoEntropy);
        Self { origin: Cell::new(0), rng: RefCell::new(Box::new(fill)), downtime }
    }

    pub(crate) fn set_clock(&self, now: Timestamp) {
        self.origin.set(now.as_millis().wrapping_sub(Instant::now().as_millis()));
    }
}

impl Clock for Embassy {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.origin.get().wrapping_add(Instant::now().as_millis()))
    }
}

impl Rng for Embassy {
    fn fill(&self, out: &mut [u8]) -> Result<(), NoEntropy> {
        self.rng.borrow_mut()(out)
    }
}

impl Timer for Embassy {
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()> {
        // `Timer::after` would panic on a setting such as `Duration::MAX`.
        let millis = (Timestamp::default() + duration).as_millis();
        let ticks = embassy_time::Duration::try_from_millis(millis);
        embassy_time::Timer::at(ticks.map_or(Instant::MAX, |t| Instant::now().saturating_add(t)))
    }
}

impl Platform for Embassy {
    // This type is neither `Send` nor `Sync`, so no interrupt can contend and none is masked.
    type Mutex = spin::Mutex<()>;

    #[cfg(all(feature = "defmt", target_os = "none"))]
    fn report(&self, incident: seshen_core::Incident<'_>) {
        defmt::warn!("seshen: {}", defmt::Display2Format(&incident));
    }
}

impl fmt::Debug for Embassy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embassy").field("downtime", &self.downtime).finish_non_exhaustive()
    }
}
