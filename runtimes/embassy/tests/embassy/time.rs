//! Virtual time, an uptime and a real-time clock, for each test's thread.

use std::cell::Cell;
use std::task::Waker;
use std::time::Duration;

use embassy_time_driver::{Driver, TICK_HZ, time_driver_impl};
use seshen_embassy::Timestamp;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_secs(60);
pub(crate) const YEAR: Duration = Duration::from_secs(365 * 86_400);

thread_local! {
    static UPTIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static ALARM: Cell<u64> = const { Cell::new(u64::MAX) };
    /// What the real-time clock shows, if it is set.
    pub(crate) static RTC: Cell<Option<Duration>> = const { Cell::new(Some(YEAR.saturating_mul(50))) };
}

struct Virtual;

time_driver_impl!(static DRIVER: Virtual = Virtual);

impl Driver for Virtual {
    fn now(&self) -> u64 {
        UPTIME.get().as_millis() as u64 * (TICK_HZ / 1000)
    }

    fn schedule_wake(&self, at: u64, _: &Waker) {
        ALARM.set(ALARM.get().min(at));
    }
}

/// Like most chips, it counts whole seconds.
pub(crate) fn read_rtc() -> Option<Timestamp> {
    RTC.get().map(|time| Timestamp::from_millis(time.as_secs() * 1000))
}

pub(crate) fn pass(time: Duration) {
    UPTIME.set(UPTIME.get() + time);
    RTC.set(RTC.get().map(|shown| shown + time));
}

pub(crate) fn restart_uptime() {
    UPTIME.set(Duration::ZERO);
    ALARM.set(u64::MAX);
}

/// How long until the earliest timer that was polled since the last call.
pub(crate) fn take_alarm() -> Duration {
    Duration::from_millis(ALARM.replace(u64::MAX).div_ceil(TICK_HZ / 1000)) - UPTIME.get()
}
