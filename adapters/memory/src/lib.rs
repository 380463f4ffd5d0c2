//! In-memory stores for the Seshen session manager.
//!
//! A lone manager needs no store to keep sessions in memory. [`MemoryStore`] is for several
//! managers in one process, such as the nodes of a cluster under test. [`FixedStore`] is the same
//! in a `static`, with a fixed capacity.
#![no_std]

extern crate alloc;

mod fixed;
mod growing;
pub mod index;
mod lock;

pub use fixed::FixedStore;
pub use growing::MemoryStore;
