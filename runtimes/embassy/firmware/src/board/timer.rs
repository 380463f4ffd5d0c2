//! The time driver: SysTick, which interrupts a hundred times a second.

use core::cell::RefCell;
use core::task::Waker;

use cortex_m::peripheral::syst::SystClkSource;
use critical_section::Mutex;
use embassy_time_driver::{Driver, TICK_HZ, time_driver_impl};
use embassy_time_queue_utils::Queue;

const CORE_HZ: u32 = 12_500_000;
const INTERRUPT_HZ: u32 = 100;

/// The ticks so far, and the tasks that wait for later ones.
struct SysTickDriver(Mutex<RefCell<(u64, Queue)>>);

time_driver_impl!(static DRIVER: SysTickDriver = SysTickDriver(Mutex::new(RefCell::new((0, Queue::new())))));

impl Driver for SysTickDriver {
    fn now(&self) -> u64 {
        critical_section::with(|held| self.0.borrow_ref(held).0)
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|held| {
            let (now, queue) = &mut *self.0.borrow_ref_mut(held);
            queue.schedule_wake(at, waker);
            queue.next_expiration(*now);
        });
    }
}

/// Starts `embassy-time`.
pub fn start_timer() {
    let mut timer = cortex_m::Peripherals::take().expect("the timer is started once").SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(CORE_HZ / INTERRUPT_HZ - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}

#[cortex_m_rt::exception]
fn SysTick() {
    critical_section::with(|held| {
        let (now, queue) = &mut *DRIVER.0.borrow_ref_mut(held);
        *now += TICK_HZ / u64::from(INTERRUPT_HZ);
        queue.next_expiration(*now);
    });
}
