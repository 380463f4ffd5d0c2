//! QEMU's lm3s6965evb. To move to a real board, replace this module with its HAL.
//!
//! The emulated chip has a timer and Ethernet, but no flash controller, entropy source or
//! real-time clock that runs while it is off. The host lends those three through semihosting.

mod entropy;
mod ethernet;
mod flash;
mod memory;
mod provision;
mod timer;
mod vectors;

pub use entropy::Entropy;
pub use ethernet::Ethernet;
pub use flash::Flash;
pub use memory::{Usage, init_heap};
pub use provision::Provision;
pub use timer::start_timer;

/// The real-time clock, in seconds since the Unix epoch, if it is set.
pub fn rtc() -> Option<u64> {
    semihosting::sys::arm_compat::sys_time().ok().map(|seconds| seconds as u64)
}

/// Says why the device cannot go on, and stops it.
pub fn halt(reason: &dyn core::fmt::Display) -> ! {
    semihosting::eprintln!("{reason}");
    semihosting::process::exit(1)
}

/// Printing the panic would link the message and the location of every one that could happen.
#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    if cfg!(feature = "panic-messages") {
        halt(panic)
    } else {
        halt(&"panicked; build with --features panic-messages to see why")
    }
}

#[cortex_m_rt::exception]
unsafe fn HardFault(_: &cortex_m_rt::ExceptionFrame) -> ! {
    halt(&"hard fault")
}
