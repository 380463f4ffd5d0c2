//! The engine of the Seshen session manager.
#![no_std]

extern crate alloc;

mod id;
mod platform;
pub mod store;
mod time;

#[cfg(target_has_atomic = "ptr")]
use alloc::sync::Arc;
#[cfg(not(target_has_atomic = "ptr"))]
use portable_atomic_util::Arc;

pub use id::{Id, InvalidId};
pub use platform::{Clock, Incident, NoEntropy, Platform, Rng, Timer};
pub use time::Timestamp;
