use core::fmt;
use core::str::FromStr;

use serde::{Deserialize, Deserializer, de};

use crate::Id;

/// The address of a record. Keys that differ in any field name different records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Keeps the managers that share a store apart.
    pub namespace: Namespace,
    /// What the record describes.
    pub kind: Kind,
    /// Which one.
    pub id: Id,
}

/// Prints `namespace:kind:id`.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.namespace, self.kind.name(), self.id)
    }
}

/// What a record describes. Each kind has a due index of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A session, or the tombstone of one.
    Session,
    /// A list of an account's sessions.
    Account,
    /// The right to sweep.
    Lease,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Session, Self::Account, Self::Lease];

    /// A lower-case word that never changes, for use in stored keys.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Account => "account",
            Self::Lease => "lease",
        }
    }
}

/// A name of 1 to 31 characters from `a-z`, `0-9`, `_` and `-`.
///
/// It needs no escaping in a file name, a Redis key or a log line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Namespace {
    bytes: [u8; Self::MAX_LEN],
    len: u8,
}

/// Text that is not a [`Namespace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a namespace is 1 to 31 characters from a-z, 0-9, `_` and `-`")]
pub struct InvalidNamespace;

impl Namespace {
    /// The greatest length.
    pub const MAX_LEN: usize = 31;

    /// The name.
    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }

    /// The name's bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    fn from_checked(name: &str) -> Self {
        let mut bytes = [0; Self::MAX_LEN];
        bytes[..name.len()].copy_from_slice(name.as_bytes());
        Self { bytes, len: name.len() as u8 }
    }
}

/// `seshen`.
impl Default for Namespace {
    fn default() -> Self {
        Self::from_checked("seshen")
    }
}

impl FromStr for Namespace {
    type Err = InvalidNamespace;

    fn from_str(name: &str) -> Result<Self, InvalidNamespace> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
        let valid = (1..=Self::MAX_LEN).contains(&name.len()) && name.bytes().all(allowed);
        valid.then(|| Self::from_checked(name)).ok_or(InvalidNamespace)
    }
}

impl<'de> Deserialize<'de> for Namespace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        alloc::string::String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
