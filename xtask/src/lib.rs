//! The commands behind `cargo xtask`. It is a library so that it can test the snippets in docs/.

mod boundaries;
mod commands;
#[cfg(doctest)]
mod docs;
mod packaging;
mod process;
mod setup;
mod table;
mod workspace;

pub use commands::run;
