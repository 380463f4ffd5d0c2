//! The engine of the Seshen session manager: every rule, and no I/O.
//!
//! A [`Sessions`] manager runs on a [`Platform`] (clock, RNG, timer and mutex) and, optionally, a
//! [`store::Store`]. It opens a [`Session`] from a token or from a request's headers. Servers
//! usually reach this crate through a runtime such as `seshen-tokio`, which re-exports it.
//!
//! ```
//! use seshen_core::{Platform, Result, Sessions, Token, store::Store};
//!
//! /// Counts one run of a job, and returns the token to keep if it is a new one.
//! async fn count<P: Platform, S: Store>(
//!     sessions: &Sessions<P, S>,
//!     saved: Option<&str>,
//! ) -> Result<Option<Token>> {
//!     let session = sessions.open(saved);
//!     session.update("runs", |runs: Option<u64>| runs.unwrap_or(0) + 1).await?;
//!     Ok(session.commit().await?.token().cloned())
//! }
//! ```
#![no_std]

extern crate alloc;

mod accounts;
mod cache;
mod error;
mod events;
mod fallback;
mod grants;
pub mod http;
mod id;
mod info;
mod lifecycle;
mod linkage;
mod manager;
mod node;
mod platform;
mod record;
mod session;
mod settings;
mod stats;
pub mod store;
mod time;
mod token;
mod value;

#[cfg(target_has_atomic = "ptr")]
use alloc::sync::Arc;
#[cfg(not(target_has_atomic = "ptr"))]
use portable_atomic_util::Arc;

pub use accounts::{Account, LoggedIn, Login, SeatLimit};
pub use error::{Error, Result};
pub use events::{Announcement, Event, EventKind, Milestone, Subscription};
pub use fallback::{Fallback, Outage};
pub use grants::{TokenPair, TokenTerms};
pub use id::{Id, InvalidId};
pub use info::SessionInfo;
pub use lifecycle::{Limits, Reason};
pub use manager::{SessionPage, Sessions};
pub use platform::{Clock, Incident, NoEntropy, Platform, Rng, Timer};
pub use session::{Committed, Session};
#[cfg(feature = "config")]
pub use settings::typed;
pub use settings::{
    CookieSettings, InvalidSetting, Preset, SameSite, Settings, Transport, WriteMode,
};
pub use stats::Stats;
pub use time::Timestamp;
pub use token::Token;
pub use value::{Attribute, AttributeName, Json, Postcard};

type Lock<P, T> = lock_api::Mutex<<P as Platform>::Mutex, T>;
