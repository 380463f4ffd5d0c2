use std::fmt::Display;
use std::sync::Arc;

use seshen_core::store::{Failure, StoreError};

/// Why the store could not start. Its text holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The configuration is wrong in itself.
    #[error("invalid Redis configuration: {0}")]
    Config(String),
    /// No server could be reached, or it refused the credentials, or it cannot serve as a store.
    #[error("cannot use Redis: {0}")]
    Server(String),
}

impl ConnectError {
    pub(crate) fn config(reason: impl Into<String>) -> Self {
        Self::Config(reason.into())
    }
}

/// What went wrong, in words that are safe to log. Many failed calls can share one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Cause(Arc<str>);

impl Cause {
    pub(crate) fn new(reason: impl Display) -> Self {
        let text = reason.to_string();
        // Redis quotes the arguments of a command that it does not know, a password among them.
        let end = text.find(", with args beginning with").unwrap_or(text.len());
        Self(text[..end].into())
    }

    pub(crate) fn at(server: impl Display, reason: impl Display) -> Self {
        Self::new(format_args!("{server}: {reason}"))
    }

    pub(crate) fn unavailable(self) -> StoreError {
        StoreError::new(Failure::Unavailable, self)
    }
}
