//! The in-memory stores.

mod growing;
