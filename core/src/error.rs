use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Deref;

use crate::store::StoreError;
use crate::{Id, NoEntropy, SessionInfo};

/// The result of a session call.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a session call failed. [`status`](Self::status) gives the HTTP answer to each.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The session ended while this handle was open.
    #[error("the session has ended")]
    Ended,
    /// Another request has replaced the token that opened this handle.
    #[error("the session's token has been replaced")]
    Superseded,
    /// A login was refused. These sessions hold the account's seats, most recently used first.
    #[error("the account has no free seat")]
    SeatsTaken(Vec<SessionInfo>),
    /// A refresh token is unknown, expired or spent.
    #[error("the refresh token is not valid")]
    InvalidToken,
    /// The call needs the session's own token, but the handle has only an access token.
    #[error("an access token cannot issue or replace tokens")]
    NeedsSessionToken,
    /// Something is past a limit, and nothing was changed.
    #[error("{what} would be {size}, past the limit of {limit}")]
    TooLarge {
        /// What was measured.
        what: &'static str,
        /// Its size.
        size: usize,
        /// The greatest size allowed.
        limit: usize,
    },
    /// An attribute cannot be written so that it reads back, or read as the type asked for.
    #[error("attribute {name:?}: {problem}")]
    Value {
        /// The attribute.
        name: Box<str>,
        /// What is wrong with it.
        problem: Box<str>,
    },
    /// A cursor that no page of this manager gave.
    #[error("the cursor is not valid")]
    InvalidCursor,
    /// Time limits that cannot be kept.
    #[error("invalid limits: {0}")]
    InvalidLimits(&'static str),
    /// This node holds all the sessions that it may, and none can give way.
    #[error("there is no room for the session")]
    Full,
    /// Too many calls are waiting for one session or account, or changing it at once.
    #[error("too many requests are using the session at once")]
    Busy,
    /// A later release wrote this record. It is left alone.
    #[error("record {0} has a newer format than this release can read")]
    NewerFormat(Id),
    /// The store failed, or did not answer within `store_timeout`.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The random number generator failed.
    #[error(transparent)]
    NoEntropy(#[from] NoEntropy),
}

impl Error {
    /// The HTTP status that answers this error.
    pub fn status(&self) -> u16 {
        match self {
            Self::InvalidCursor => 400,
            Self::Ended | Self::InvalidToken => 401,
            Self::NeedsSessionToken => 403,
            Self::Superseded | Self::SeatsTaken(_) => 409,
            Self::TooLarge { .. } => 413,
            Self::Value { .. } | Self::InvalidLimits(_) | Self::NoEntropy(_) => 500,
            Self::Full | Self::Busy | Self::NewerFormat(_) | Self::Store(_) => 503,
        }
    }

    /// A line for the client, which unlike `Display` says nothing of stores or stored data.
    pub fn public_message(&self) -> &'static str {
        match self {
            Self::Ended => "the session has ended",
            Self::Superseded => "the session's token has been replaced",
            Self::SeatsTaken(_) => "the account has no free seat",
            Self::InvalidToken => "the refresh token is not valid",
            Self::InvalidCursor => "the cursor is not valid",
            Self::NeedsSessionToken => "an access token cannot do this",
            Self::TooLarge { .. } => "too large for the session",
            _ if self.status() == 503 => "sessions are unavailable; try again shortly",
            _ => "the session could not be used",
        }
    }

    /// Whether the handle has lost its session for good.
    pub(crate) fn is_final(&self) -> bool {
        matches!(self, Self::Ended | Self::Superseded)
    }

    pub(crate) fn store(&self) -> Option<&StoreError> {
        if let Self::Store(error) = self { Some(error) } else { None }
    }

    pub(crate) fn check_size(what: &'static str, size: usize, limit: usize) -> Result<()> {
        if size > limit { Err(Self::TooLarge { what, size, limit }) } else { Ok(()) }
    }
}

/// An [`Error`] inside the engine. Being one word, it leaves every `?` little to copy.
pub(crate) struct Fault(Box<Error>);

impl From<Error> for Fault {
    #[cold]
    #[inline(never)]
    fn from(error: Error) -> Self {
        Self(Box::new(error))
    }
}

impl From<NoEntropy> for Fault {
    #[cold]
    fn from(error: NoEntropy) -> Self {
        Error::from(error).into()
    }
}

impl From<Fault> for Error {
    #[cold]
    #[inline(never)]
    fn from(fault: Fault) -> Self {
        *fault.0
    }
}

impl Deref for Fault {
    type Target = Error;

    fn deref(&self) -> &Error {
        &self.0
    }
}
