//! The in-memory stores.

mod conformance;
mod fixed;
mod growing;
