//! The demo server, as a real process on a free port.
//!
//! `cargo test` builds the example. With `--test demo`, run `cargo build --example server` first.
#![cfg(unix)]

mod browser;
mod chromium;
mod cluster;
mod console;
mod contexts;
mod process;
mod requests;
mod rig;
mod telemetry;
mod waiters;
