//! The keys and values in Redis. `records.lua` reads the same header.
//!
//! ```text
//! NAMESPACE:KIND:{ab}cdef…   string      a header, then the record's data
//! NAMESPACE:KIND:due         sorted set  16-byte ids, scored by due time
//! NAMESPACE:KIND:{ab}due     sorted set  in a Cluster, the same for one shard
//! ```
//!
//! An id's first byte is its shard. As a hash tag, it puts a record in its index's Cluster slot.

use seshen_core::store::{Key, Kind, Namespace, Put, Record, Version};
use seshen_core::{Id, Timestamp};

use crate::error::Cause;

const MAGIC: [u8; 2] = [0xf5, b'S'];
const FORMAT: u8 = 1;

/// One of the 256 parts of the key space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shard(pub(crate) u8);

impl Shard {
    pub(crate) const COUNT: usize = 256;

    pub(crate) fn of(id: &Id) -> Self {
        Self(id.as_bytes()[0])
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self)
    }

    pub(crate) fn cluster_slot(self) -> u16 {
        crc16::State::<crc16::XMODEM>::calculate(&hex(self.0)) % 16_384
    }
}

/// How a due index is divided.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// One key, which takes a batch's due times in one command and lists them in one round trip.
    Whole,
    /// A key for each shard, as a Cluster needs.
    Sharded,
}

impl Layout {
    /// One shard for each key of an index.
    pub(crate) fn parts(self) -> impl Iterator<Item = Shard> {
        Shard::all().take(if self == Self::Whole { 1 } else { Shard::COUNT })
    }

    pub(crate) fn index(self, namespace: &Namespace, kind: Kind, shard: Shard) -> Name {
        let mut name = Name::prefix(namespace, kind, (self == Self::Sharded).then_some(shard));
        name.push(b"due");
        name
    }

    pub(crate) fn index_of(self, key: &Key) -> Name {
        self.index(&key.namespace, key.kind, Shard::of(&key.id))
    }
}

/// The name of a Redis key, built without allocating.
#[derive(PartialEq, Eq)]
pub(crate) struct Name {
    bytes: [u8; Namespace::MAX_LEN + 49],
    len: usize,
}

impl Name {
    pub(crate) fn of_record(key: &Key) -> Self {
        let mut name = Self::prefix(&key.namespace, key.kind, Some(Shard::of(&key.id)));
        let mut digits = [[0; 2]; 15];
        for (pair, byte) in digits.iter_mut().zip(&key.id.as_bytes()[1..]) {
            *pair = hex(*byte);
        }
        name.push(digits.as_flattened());
        name
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    fn prefix(namespace: &Namespace, kind: Kind, shard: Option<Shard>) -> Self {
        let mut name = Self { bytes: [0; _], len: 0 };
        name.push(namespace.as_bytes());
        name.push(b":");
        name.push(kind.name().as_bytes());
        name.push(b":");
        if let Some([high, low]) = shard.map(|shard| hex(shard.0)) {
            name.push(&[b'{', high, low, b'}']);
        }
        name
    }

    fn push(&mut self, part: &[u8]) {
        self.bytes[self.len..][..part.len()].copy_from_slice(part);
        self.len += part.len();
    }
}

fn hex(byte: u8) -> [u8; 2] {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]
}

/// A time in six bytes, big-endian.
pub(crate) fn time_bytes(time: Timestamp) -> [u8; 6] {
    let [_, _, bytes @ ..] = time.as_millis().to_be_bytes();
    bytes
}

/// How every value with this version begins: magic (2 bytes), format (1) and version (8).
pub(crate) fn stamp(version: Version) -> [u8; 11] {
    let mut stamp = [MAGIC[0], MAGIC[1], FORMAT, 0, 0, 0, 0, 0, 0, 0, 0];
    stamp[3..].copy_from_slice(&version.0.to_be_bytes());
    stamp
}

/// The TTL of a record's key, in milliseconds.
pub(crate) fn time_to_live(kind: Kind, put: &Put) -> Option<u64> {
    // A key with no TTL is safe from the `volatile-*` policies, and an account must outlive its
    // sessions, or "log out everywhere" would miss them.
    let millis = put.forget_after.filter(|_| kind != Kind::Account)?.as_millis() + 1;
    u64::try_from(millis).ok().filter(|&millis| millis <= Timestamp::MAX.as_millis())
}

/// Sets `value` to the stamp, the last access (6 bytes), the data's length (4) and the data.
pub(crate) fn encode(record: &Record, value: &mut Vec<u8>) {
    encode_header(record, value);
    value.extend_from_slice(&record.data);
}

fn encode_header(record: &Record, value: &mut Vec<u8>) {
    value.clear();
    value.extend(stamp(record.version));
    value.extend(time_bytes(record.accessed));
    // Redis refuses a string long before its length overflows this.
    value.extend((record.data.len() as u32).to_be_bytes());
}

/// What turns a value into another of the same length. Redis pays for each byte that Lua sees.
pub(crate) struct Patch<'a> {
    /// How the new value begins: its header, and any change close to that.
    pub(crate) head: &'a [u8],
    /// A change further on, and its offset.
    pub(crate) far: Option<(usize, &'a [u8])>,
}

impl<'a> Patch<'a> {
    pub(crate) fn between(old: &[u8], new: &'a Record, head: &'a mut Vec<u8>) -> Self {
        /// Compared in one piece.
        const BLOCK: usize = 32;
        /// Bytes that cost less to send again than a second command would.
        const NEAR: usize = 256;
        let blocks = || old.chunks(BLOCK).zip(new.data.chunks(BLOCK));
        let differ = |(old, new): (&[u8], &[u8])| old != new;
        let end = blocks().rposition(differ).map_or(0, |last| old.len().min((last + 1) * BLOCK));
        let start = blocks().position(differ).map_or(0, |first| first * BLOCK);
        encode_header(new, head);
        let far = (start > NEAR).then(|| (head.len() + start, &new.data[start..end]));
        if far.is_none() {
            head.extend_from_slice(&new.data[..end]);
        }
        Self { head, far }
    }
}

/// A stored record whose data is not yet copied. The default is [`Record::damaged`].
#[derive(Default)]
pub(crate) struct Stored<'a> {
    version: u64,
    pub(crate) accessed: Timestamp,
    pub(crate) data: &'a [u8],
}

impl<'a> Stored<'a> {
    /// Fails only on a newer format. Anything else that is not a whole record is a damaged one.
    pub(crate) fn decode(value: &'a [u8]) -> Result<Self, Cause> {
        match value.strip_prefix(&MAGIC) {
            Some([FORMAT, body @ ..]) => Ok(Self::decode_body(body).unwrap_or_default()),
            Some([format, ..]) if *format > FORMAT => Err(Cause::new(format_args!(
                "the record has format {format}, and this version of Seshen reads only {FORMAT}"
            ))),
            _ => Ok(Self::default()),
        }
    }

    fn decode_body(body: &'a [u8]) -> Option<Self> {
        let (version, rest) = body.split_first_chunk()?;
        let (&[a, b, c, d, e, f], rest) = rest.split_first_chunk()?;
        let (length, data) = rest.split_first_chunk()?;
        (u32::from_be_bytes(*length) as usize == data.len()).then(|| Self {
            version: u64::from_be_bytes(*version),
            accessed: Timestamp::from_millis(u64::from_be_bytes([0, 0, a, b, c, d, e, f])),
            data,
        })
    }

    pub(crate) fn version(&self) -> Version {
        Version(self.version)
    }

    pub(crate) fn to_record(&self) -> Record {
        Record { version: self.version(), accessed: self.accessed, data: self.data.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOLDEN: &[u8] =
        b"\xf5S\x01\x01\x02\x03\x04\x05\x06\x07\x08\x00\x0a\x0b\x0c\x0d\x0e\0\0\0\x02hi";

    #[test]
    fn the_value_format_is_pinned() {
        let record = Record {
            version: Version(0x0102_0304_0506_0708),
            accessed: Timestamp::from_millis(0x0a_0b0c_0d0e),
            data: b"hi"[..].into(),
        };
        let mut value = Vec::new();
        encode(&record, &mut value);
        assert_eq!(value, GOLDEN);
        assert_eq!(Stored::decode(GOLDEN).unwrap().to_record(), record);
    }

    #[test]
    fn a_value_cut_at_any_byte_is_damaged() {
        for end in 0..GOLDEN.len() {
            assert_eq!(Stored::decode(&GOLDEN[..end]).unwrap().to_record(), Record::damaged());
        }
    }

    #[test]
    fn the_key_names_are_pinned() {
        let id = "ab0102030405060708090a0b0c0d0eff".parse().unwrap();
        let key = Key { namespace: Namespace::default(), kind: Kind::Session, id };
        let record = Name::of_record(&key);
        assert_eq!(record.as_bytes(), b"seshen:session:{ab}0102030405060708090a0b0c0d0eff");
        assert_eq!(Layout::Whole.index_of(&key).as_bytes(), b"seshen:session:due");
        assert_eq!(Layout::Sharded.index_of(&key).as_bytes(), b"seshen:session:{ab}due");
    }

    #[test]
    fn the_longest_namespace_fits_every_kind() {
        let namespace = "n".repeat(Namespace::MAX_LEN).parse().unwrap();
        for kind in Kind::ALL {
            let name = Name::of_record(&Key { namespace, kind, id: Id::from_bytes([0xff; 16]) });
            assert!(name.as_bytes().ends_with(&[b'f'; 30]));
        }
    }
}
