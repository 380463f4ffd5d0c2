//! A conformance suite that proves any Seshen store, and [`testing`] helpers for applications.
//!
//! A store's author writes a [`Fixture`], and a macro makes one named test of each case:
//!
//! | macro | for | groups of [`cases`] |
//! |---|---|---|
//! | [`store_cases!`] | every store | `contract`; `promises` and `accounts`, through two managers |
//! | [`reopen_cases!`] | a store that outlives its process | `reopening`; `restart`, through a manager |
//! | [`full_cases!`] | a store that can run out of room | `full` |
//!
//! The cases are `no_std` and never sleep. A device runs them with [`Case::run`].
#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod case;
pub mod cases;
mod check;
mod cluster;
mod fixture;
mod handle;
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod harness;
mod rig;
pub mod testing;
mod turns;

pub use case::{Case, Violation};
pub use fixture::{Fixture, Limits};
