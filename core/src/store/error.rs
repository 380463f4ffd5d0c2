use alloc::boxed::Box;
use core::error::Error;
use core::fmt;

type Cause = Box<dyn Error + Send + Sync>;

/// A failed store call. Its text holds no credential and no record data.
#[derive(Debug)]
pub struct StoreError {
    failure: Failure,
    cause: Option<Cause>,
}

/// What a failed call did to the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
// A microcontroller then copies a result that holds one by words.
#[cfg_attr(target_pointer_width = "32", repr(u32))]
pub enum Failure {
    /// Certainly nothing, now or later.
    #[error("the store is unavailable")]
    Unavailable,
    /// Certainly nothing, because there is no room.
    #[error("the store is full")]
    Full,
    /// A write may or may not take effect.
    #[error("the store did not confirm the write, which may or may not have been applied")]
    Indeterminate,
    /// A write took effect, but no replica confirmed it, so a failover could undo it.
    #[error("the write was applied, but no replica confirmed it")]
    Unreplicated,
}

impl StoreError {
    /// A failure and its cause, which is another error or a string.
    pub fn new(failure: Failure, cause: impl Into<Cause>) -> Self {
        Self { failure, cause: Some(cause.into()) }
    }

    /// What the call did to the record.
    pub fn failure(&self) -> Failure {
        self.failure
    }

    /// Whether the record may have changed despite the error.
    pub fn may_have_applied(&self) -> bool {
        matches!(self.failure, Failure::Indeterminate | Failure::Unreplicated)
    }

    /// The store's own error, for a caller that wants to downcast it.
    pub fn cause(&self) -> Option<&(dyn Error + Send + Sync + 'static)> {
        self.cause.as_deref()
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        Self { failure, cause: None }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "{}: {cause}", self.failure),
            None => self.failure.fmt(f),
        }
    }
}

impl Error for StoreError {
    // The cause's own text is already in ours.
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_ref()?.source()
    }
}
