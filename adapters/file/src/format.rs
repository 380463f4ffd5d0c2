//! The bytes of a record's file. Numbers are little-endian, and checksums are CRC-32.
//!
//! | bytes | |
//! |---|---|
//! | 8 | `seshen`, the format number, and its complement |
//! | 28 | the stamp that the swap wrote: version, last access, due time, checksum |
//! | 28 | the stamp after the latest touch, which is the only part that a touch rewrites |
//! | 12 | the data's length and checksum |
//! | any | the data |
//! | 16 | room for an ending to grow into |

use std::io;

use seshen_core::Timestamp;
use seshen_core::store::{Key, Version};
use seshen_memory::index::{ENDING_GROWTH, Stamp};

const MAGIC: &[u8; 6] = b"seshen";
const FORMAT: u8 = 1;
const STAMP_LEN: usize = 28;

/// Where in the file a touch writes its stamp.
pub(crate) const TOUCH_OFFSET: u64 = 8 + STAMP_LEN as u64;

/// The file without the room at its end.
pub(crate) fn used_part(file: &[u8]) -> &[u8] {
    &file[..file.len().saturating_sub(ENDING_GROWTH)]
}

pub(crate) fn encode(key: &Key, stamp: Stamp, data: &[u8]) -> Vec<u8> {
    let stamp = encode_stamp(key, stamp);
    let len = (data.len() as u64).to_le_bytes();
    let sum = checksum(&[&stamp[..24], data]);
    [&MAGIC[..], &[FORMAT, !FORMAT], &stamp, &stamp, &len, &sum, data, &[0; ENDING_GROWTH]].concat()
}

pub(crate) fn encode_stamp(key: &Key, stamp: Stamp) -> Vec<u8> {
    let fields = [stamp.version.0, stamp.accessed.as_millis(), stamp.due.as_millis()];
    let fields = fields.map(u64::to_le_bytes);
    [fields.as_flattened(), &stamp_checksum(key, fields.as_flattened())].concat()
}

/// The stamp and data in a whole file, or `None` if it is damaged.
pub(crate) fn decode<'a>(key: &Key, file: &'a [u8]) -> io::Result<Option<(Stamp, &'a [u8])>> {
    Ok(Header::decode(key, file)?.and_then(|header| Some((header.stamp, header.data()?))))
}

/// The stamp in the first bytes of a longer file, or `None` if they are damaged.
pub(crate) fn decode_start(key: &Key, start: &[u8]) -> io::Result<Option<Stamp>> {
    Ok(Header::decode(key, start)?.map(|header| header.stamp))
}

struct Header<'a> {
    stamp: Stamp,
    written: &'a [u8; STAMP_LEN],
    rest: &'a [u8],
}

impl<'a> Header<'a> {
    fn decode(key: &Key, file: &'a [u8]) -> io::Result<Option<Self>> {
        // The complement tells a newer format from a flipped bit.
        match file.strip_prefix(MAGIC) {
            Some(&[FORMAT, check, ref rest @ ..]) if check == !FORMAT => {
                Ok(Self::stamps(key, rest))
            }
            Some(&[format, check, ..]) if format > FORMAT && check == !format => {
                let cause = format!("a newer Seshen wrote this file, in format {format}");
                Err(io::Error::new(io::ErrorKind::Unsupported, cause))
            }
            _ => Ok(None),
        }
    }

    fn stamps(key: &Key, bytes: &'a [u8]) -> Option<Self> {
        let (written, rest) = bytes.split_first_chunk()?;
        let (touched, rest) = rest.split_first_chunk()?;
        let first = decode_stamp(key, written)?;
        // A touch is not synced, so a power cut may tear it. That only undoes the touches.
        let latest = decode_stamp(key, touched).filter(|stamp| stamp.version == first.version);
        Some(Self { stamp: latest.unwrap_or(first), written, rest })
    }

    fn data(&self) -> Option<&'a [u8]> {
        let (len, rest) = self.rest.split_first_chunk()?;
        let (sum, rest) = rest.split_first_chunk()?;
        let data = rest.get(..usize::try_from(u64::from_le_bytes(*len)).ok()?)?;
        (checksum(&[&self.written[..24], data]) == *sum).then_some(data)
    }
}

fn decode_stamp(key: &Key, bytes: &[u8; STAMP_LEN]) -> Option<Stamp> {
    let (fields @ &[version, accessed, due], sum) = bytes.as_chunks() else { return None };
    let time = |millis| Timestamp::from_millis(u64::from_le_bytes(millis));
    (stamp_checksum(key, fields.as_flattened()) == sum).then(|| Stamp {
        version: Version(u64::from_le_bytes(version)),
        accessed: time(accessed),
        due: time(due),
    })
}

/// Covers the key too, so that a file under another record's name counts as damaged.
fn stamp_checksum(key: &Key, fields: &[u8]) -> [u8; 4] {
    let Key { namespace, kind, id } = key;
    checksum(&[kind.name().as_bytes(), namespace.as_str().as_bytes(), id.as_bytes(), fields])
}

fn checksum(parts: &[&[u8]]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;
    use seshen_core::Id;
    use seshen_core::store::Kind;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1024,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_overwritten_file_is_not_misread_and_takes_no_memory(
            data in vec(any::<u8>(), 1..40),
            junk in vec(prop_oneof![any::<u8>(), Just(0xff)], 1..20),
            at: Index,
        ) {
            let id = Id::from_bytes([7; 16]);
            let key = Key { namespace: Default::default(), kind: Kind::Session, id };
            let mut file = encode(&key, Stamp { version: Version(9), ..Stamp::DAMAGED }, &data);
            let at = at.index(file.len());
            file[at..].iter_mut().zip(junk).for_each(|(byte, junk)| *byte = junk);
            let used = allocation_counter::measure(|| {
                if let Ok(Some((stamp, read))) = decode(&key, &file) {
                    assert_eq!((stamp.version, read), (Version(9), &data[..]));
                }
            });
            // Only the error for a newer format allocates.
            prop_assert!(used.bytes_max < 256, "{used:?}");
        }
    }
}
