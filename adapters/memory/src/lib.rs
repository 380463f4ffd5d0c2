//! In-memory stores for the Seshen session manager.
//!
//! A lone manager needs no store to keep sessions in memory. [`MemoryStore`] is for several
//! managers in one process, such as the nodes of a cluster under test.
#![no_std]

extern crate alloc;

mod growing;
pub mod index;
mod lock;

pub use growing::MemoryStore;
