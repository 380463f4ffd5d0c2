//! Compiles the Rust snippets of the manual as doc tests. Each page that has any needs a line.

#[doc = include_str!("../../docs/frameworks.md")]
mod frameworks {}

#[doc = include_str!("../../docs/migrating-from-tower-sessions.md")]
mod migrating_from_tower_sessions {}

#[doc = include_str!("../../docs/recipes.md")]
mod recipes {}
