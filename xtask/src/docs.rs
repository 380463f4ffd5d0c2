//! Compiles the Rust snippets of the manual as doc tests. Each page that has any needs a line.

#[doc = include_str!("../../docs/frameworks.md")]
mod frameworks {}

#[doc = include_str!("../../docs/migrating-from-tower-sessions.md")]
mod migrating_from_tower_sessions {}

#[doc = include_str!("../../docs/recipes.md")]
mod recipes {}

#[doc = include_str!("../../docs/accounts.md")]
mod accounts {}

#[doc = include_str!("../../docs/embedded.md")]
mod embedded {}

#[doc = include_str!("../../docs/file-store.md")]
mod file_store {}

#[doc = include_str!("../../docs/flash-store.md")]
mod flash_store {}

#[doc = include_str!("../../docs/lifecycle.md")]
mod lifecycle {}

#[doc = include_str!("../../docs/operations.md")]
mod operations {}

#[doc = include_str!("../../docs/redis.md")]
mod redis {}

#[doc = include_str!("../../docs/settings.md")]
mod settings {}

#[doc = include_str!("../../docs/testing.md")]
mod testing {}

#[doc = include_str!("../../docs/guarantees.md")]
mod guarantees {}

#[doc = include_str!("../../README.md")]
mod readme {}
