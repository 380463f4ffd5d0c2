//! The Seshen session manager on a microcontroller.
//!
//! It runs on `embassy-time`, draws from the board's random number generator, and keeps its
//! clock from going back across a reboot. It needs a heap, and stays on one executor.
//!
//! ```
//! use rand_core::TryCryptoRng;
//! use seshen_embassy::{Downtime, Preset, Sessions, Settings, StartError, store::Store};
//!
//! async fn run(store: impl Store, rng: impl TryCryptoRng + 'static) -> Result<(), StartError> {
//!     let settings = Settings::default().preset(Preset::Device);
//!     let sessions = Sessions::start(settings, store, rng, Downtime::default()).await?;
//!     // Join this with the server, whose router has `.layer(sessions.layer())`.
//!     match sessions.housekeep().await {}
//! }
//! ```
#![no_std]

extern crate alloc;

mod downtime;
mod manager;
mod platform;
#[cfg(feature = "picoserve")]
mod web;

use core::ops::Deref;

pub use downtime::Downtime;
pub use manager::{Sessions, StartError};
pub use platform::Embassy;
use seshen_core::store::NoStore;
pub use seshen_core::*;
#[cfg(feature = "picoserve")]
pub use web::{Rejection, SessionLayer, WithSession};

/// One client's session. Its methods are those of [`seshen_core::Session`].
///
/// As an argument of a picoserve handler, it is the session of the request.
pub struct Session<S = NoStore>(seshen_core::Session<Embassy, S>);

impl<S> Deref for Session<S> {
    type Target = seshen_core::Session<Embassy, S>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<S> From<seshen_core::Session<Embassy, S>> for Session<S> {
    fn from(session: seshen_core::Session<Embassy, S>) -> Self {
        Self(session)
    }
}

impl<S> Clone for Session<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S> core::fmt::Debug for Session<S> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.0.fmt(f)
    }
}
