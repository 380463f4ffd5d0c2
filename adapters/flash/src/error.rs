use core::fmt;

use embedded_storage_async::nor_flash::{NorFlashError, NorFlashErrorKind};
use sequential_storage::Error as LogError;

/// Why a [`FlashStore`](crate::FlashStore) did not open, or the cause of a failed call.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The range is not two or more whole erase pages inside the flash.
    #[error("the range is not two or more whole erase pages inside the flash")]
    Range,
    /// The [`Capacity`](crate::Capacity) is impossible, or needs more or larger pages.
    #[error("the capacity must be 1 to 253 records, of a size that fits the pages")]
    Capacity,
    /// The flash was written with a greater capacity. It is left alone.
    #[error("the flash holds more or larger records than the capacity allows")]
    Outgrown,
    /// The flash was written by a newer version of this crate. It is left alone.
    #[error("a newer Seshen wrote the flash")]
    NewerFormat,
    /// The flash holds something that no power cut explains.
    #[error("the flash is corrupt")]
    Corrupt,
    /// The driver failed.
    #[error("the flash driver failed: {0}")]
    Driver(NorFlashErrorKind),
}

/// The same as `Display`. A derived one would link 1 KiB into every firmware, through `dyn Error`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    pub(crate) fn driver(cause: impl NorFlashError) -> Self {
        Self::Driver(cause.kind())
    }

    pub(crate) fn log(cause: LogError<impl NorFlashError>) -> Self {
        match cause {
            LogError::Storage { value, .. } => Self::driver(value),
            LogError::BufferTooSmall(_) | LogError::FullStorage => Self::Outgrown,
            _ => Self::Corrupt,
        }
    }
}
