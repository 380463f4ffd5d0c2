//! The commands behind `cargo xtask`. It is a library so that it can test the snippets in docs/.

mod boundaries;
mod commands;
mod device;
#[cfg(doctest)]
mod docs;
#[cfg(test)]
mod manual;
mod packaging;
mod process;
mod safeguards;
mod setup;
mod table;
mod workspace;

pub use commands::run;
