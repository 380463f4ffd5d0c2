//! An item of the log: what one slot holds from then on. Numbers are little-endian.
//!
//! | bytes | |
//! |---|---|
//! | 1 | the format number |
//! | 8 | the last access; the item of a vacant slot ends here |
//! | 8, 8 | the due time and the version |
//! | 16, 1 | the id and the kind |
//! | 1, 1 to 31 | the namespace's length, and the namespace |
//! | the rest | the data |

use sequential_storage::map::{SerializationError, Value};
use seshen_core::store::{Key, Kind, Namespace, Version};
use seshen_core::{Id, Timestamp};
use seshen_memory::index::Stamp;

use crate::Error;

const FORMAT: u8 = 1;

pub(crate) const VACANT_LEN: usize = 9;
pub(crate) const MAX_HEADER_LEN: usize = VACANT_LEN + 34 + Namespace::MAX_LEN;

/// A deletion is an item too, so no word is ever written twice, and the log keeps the deletion for
/// as long as it could keep an older item of the slot.
pub(crate) enum Item<'a> {
    Vacant { accessed: Timestamp },
    Record { key: Key, stamp: Stamp, data: &'a [u8] },
}

impl<'a> Item<'a> {
    pub(crate) fn accessed(&self) -> Timestamp {
        let (Self::Vacant { accessed } | Self::Record { stamp: Stamp { accessed, .. }, .. }) = self;
        *accessed
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Self, Error> {
        match bytes {
            [FORMAT, rest @ ..] => Self::decode_fields(rest).ok_or(Error::Corrupt),
            [format, ..] if *format > FORMAT => Err(Error::NewerFormat),
            _ => Err(Error::Corrupt),
        }
    }

    fn decode_fields(bytes: &'a [u8]) -> Option<Self> {
        let time = |millis: &[u8; 8]| Timestamp::from_millis(u64::from_le_bytes(*millis));
        let (accessed, rest) = bytes.split_first_chunk()?;
        let accessed = time(accessed);
        if rest.is_empty() {
            return Some(Self::Vacant { accessed });
        }
        let (due, rest) = rest.split_first_chunk()?;
        let (version, rest) = rest.split_first_chunk()?;
        let (id, rest) = rest.split_first_chunk()?;
        let (&[kind, namespace_len], rest) = rest.split_first_chunk()?;
        let (namespace, data) = rest.split_at_checked(namespace_len.into())?;
        let key = Key {
            namespace: str::from_utf8(namespace).ok()?.parse().ok()?,
            kind: Kind::ALL.into_iter().find(|&known| code(known) == kind)?,
            id: Id::from_bytes(*id),
        };
        let version = Version(u64::from_le_bytes(*version));
        Some(Self::Record { key, stamp: Stamp { version, accessed, due: time(due) }, data })
    }
}

fn code(kind: Kind) -> u8 {
    match kind {
        Kind::Session => b's',
        Kind::Account => b'a',
        Kind::Lease => b'l',
    }
}

impl<'a> Value<'a> for Item<'a> {
    fn serialize_into(&self, buffer: &mut [u8]) -> Result<usize, SerializationError> {
        let mut len = 0;
        let mut append = |parts: &[&[u8]]| {
            parts.iter().try_for_each(|part| {
                len += part.serialize_into(buffer.get_mut(len..).unwrap_or_default())?;
                Ok(())
            })
        };
        append(&[&[FORMAT], &self.accessed().as_millis().to_le_bytes()])?;
        if let Self::Record { key, stamp, data } = self {
            let namespace = key.namespace.as_str().as_bytes();
            append(&[
                &stamp.due.as_millis().to_le_bytes(),
                &stamp.version.0.to_le_bytes(),
                key.id.as_bytes(),
                &[code(key.kind), namespace.len() as u8],
                namespace,
                data,
            ])?;
        }
        Ok(len)
    }

    /// The trait asks for it. The log reads bytes and calls `decode`, whose errors say more.
    fn deserialize_from(buffer: &'a [u8]) -> Result<(Self, usize), SerializationError> {
        let item = Self::decode(buffer).map_err(|_| SerializationError::InvalidFormat)?;
        Ok((item, buffer.len()))
    }
}
