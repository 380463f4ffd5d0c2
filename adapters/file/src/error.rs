use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use seshen_core::store::{Failure, StoreError};

/// Why a [`FileStore`](crate::FileStore) did not open.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// Another process, or another store in this one, holds the directory.
    #[error("another process holds the session directory {dir:?}")]
    Locked {
        /// The directory.
        dir: PathBuf,
    },
    /// Any user may write to the directory, and so could forge a login.
    #[error(
        "any user may write to the session directory {dir:?}; \
         name a directory inside it, or run `chmod o-w` on it"
    )]
    WorldWritable {
        /// The directory.
        dir: PathBuf,
    },
    /// The operating system refused.
    #[error("cannot open the session directory {dir:?}: {cause}")]
    Io {
        /// The directory.
        dir: PathBuf,
        /// The refusal.
        cause: io::Error,
    },
}

impl OpenError {
    pub(crate) fn at(dir: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { dir: dir.to_owned(), cause }
    }
}

/// A failed change to the directory.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The record is as it was.
    Refused(io::Error),
    /// The change may be visible, and may not survive a power cut.
    Doubtful(io::Error),
}

impl Fault {
    pub(crate) fn is_for_lack_of_room(&self) -> bool {
        let Self::Refused(cause) = self else { return false };
        matches!(
            cause.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
        )
    }

    pub(crate) fn into_cause(self) -> io::Error {
        let (Self::Refused(cause) | Self::Doubtful(cause)) = self;
        cause
    }

    /// The error of a call on the file at `path`. Its cause is an [`io::Error`].
    pub(crate) fn on(self, path: &Path) -> StoreError {
        let failure = match self {
            Self::Refused(_) if self.is_for_lack_of_room() => Failure::Full,
            Self::Refused(_) => Failure::Unavailable,
            Self::Doubtful(_) => Failure::Indeterminate,
        };
        let cause = self.into_cause();
        StoreError::new(failure, io::Error::new(cause.kind(), format!("{path:?}: {cause}")))
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Refused(cause)
    }
}
