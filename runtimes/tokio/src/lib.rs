//! Sessions for tokio servers: a tower layer, an axum extractor, and configuration files.
//!
//! This crate re-exports `seshen-core`, so it is the only dependency that a server needs.
//!
//! ```no_run
//! use axum::{Router, routing::post};
//! use seshen_tokio::{Session, Sessions, Settings};
//!
//! async fn count(session: Session) -> seshen_tokio::Result<String> {
//!     Ok(session.update("n", |n: Option<u64>| n.unwrap_or(0) + 1).await?.to_string())
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let sessions = Sessions::new(Settings::default())?;
//!     let app = Router::new().route("/", post(count)).layer(sessions.layer());
//!     axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
//!     Ok(())
//! }
//! ```

#[cfg(feature = "tower-sessions")]
pub mod bridge;
mod config;
mod contexts;
mod layer;
mod listener;
mod platform;
#[cfg(feature = "axum")]
mod rejection;
mod session;
mod sessions;
mod telemetry;

pub use seshen_core as core;
#[doc(no_inline)]
pub use seshen_core::{
    Account, Announcement, Attribute, AttributeName, Clock, Committed, CookieSettings, Error,
    Event, EventKind, Id, InvalidId, InvalidSetting, Json, Limits, LoggedIn, Login, Milestone,
    Outage, Postcard, Preset, Reason, Rng, SameSite, SeatLimit, SessionInfo, SessionPage, Settings,
    Stats, Timestamp, Token, TokenPair, TokenTerms, Transport, WriteMode, store,
};
#[cfg(feature = "file")]
pub use seshen_file as file;
#[cfg(feature = "redis")]
pub use seshen_redis as redis;

pub use self::config::{Config, SetupError, StoreUrl};
pub use self::contexts::{ContextError, Contexts};
pub use self::layer::{ResponseFuture, SessionLayer, SessionService};
pub use self::listener::Listener;
pub use self::platform::Tokio;
#[cfg(feature = "axum")]
pub use self::rejection::{Rejection, Result};
pub use self::session::Session;
pub use self::sessions::Sessions;
pub use self::telemetry::Measured;
