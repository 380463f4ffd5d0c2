//! The runtime on the host, with emulated flash and virtual time.

mod board;
mod housekeeping;
mod power_cut;
mod reboots;
mod time;
mod wear;
#[cfg(feature = "picoserve")]
mod web;
