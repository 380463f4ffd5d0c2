//! A session's attributes, laid out so that one is found without decoding the others.
//!
//! First comes the offset of each entry, as a little-endian `u32`; then the entries, sorted by
//! name. An entry is the name's length as a little-endian `u16`, the name, and the tagged value.

use alloc::vec::Vec;
use core::cmp::Ordering;

use super::Changes;

pub(super) const OFFSET: usize = 4;
pub(super) const NAME_LEN: usize = 2;

#[derive(Clone, Copy, Default)]
pub(crate) struct Table<'a> {
    bytes: &'a [u8],
    offsets: &'a [[u8; OFFSET]],
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a>(pub(super) &'a [u8]);

impl<'a> Entry<'a> {
    fn split(self) -> Option<(&'a [u8], &'a [u8])> {
        let (len, rest) = self.0.split_first_chunk::<NAME_LEN>()?;
        rest.split_at_checked(u16::from_le_bytes(*len).into())
    }

    pub(super) fn name(self) -> &'a [u8] {
        self.split().map_or(&[], |(name, _)| name)
    }

    /// Most names differ in their first byte, which spares a call.
    #[inline]
    pub(super) fn order(self, other: &[u8]) -> Ordering {
        let name = self.name();
        name.first().cmp(&other.first()).then_with(|| name.cmp(other))
    }

    /// `None` in an entry of [`Changes`] that removes the attribute.
    pub(super) fn value(self) -> Option<&'a [u8]> {
        self.split().map(|(_, value)| value).filter(|value| !value.is_empty())
    }
}

impl<'a> Table<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        // The offsets end where the first entry starts.
        let end = bytes.first_chunk().map_or(0, |first| u32::from_le_bytes(*first) as usize);
        Self { bytes, offsets: bytes.get(..end).unwrap_or_default().as_chunks().0 }
    }

    pub(super) fn is_sound(bytes: &[u8]) -> bool {
        let table = Table::new(bytes);
        let whole =
            |entry: Entry<'_>| entry.value().is_some() && str::from_utf8(entry.name()).is_ok();
        table.start(0) == table.offsets.len() * OFFSET
            && table.entries().all(whole)
            && table.entries().map(Entry::name).is_sorted_by(|a, b| a < b)
    }

    /// The bytes that count against `max_session_size`.
    pub(crate) fn size(self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn get(self, name: &str) -> Option<&'a [u8]> {
        self.entry(self.find(name.as_bytes())?).value()
    }

    #[inline]
    fn find(self, name: &[u8]) -> Option<usize> {
        let (mut low, mut high) = (0, self.offsets.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.entry(middle).order(name) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(middle),
                Ordering::Greater => high = middle,
            }
        }
        None
    }

    pub(crate) fn names(self) -> impl Iterator<Item = &'a str> {
        self.entries().filter_map(|entry| str::from_utf8(entry.name()).ok())
    }

    /// Lays `changes` over a copy of this table, if each replaces an entry of its own length.
    pub(super) fn overwrite(self, changes: &Changes, copy: &mut [u8]) -> Option<()> {
        changes.entries().try_for_each(|change| {
            let index = self.find(change.name())?;
            let old = copy.get_mut(self.start(index)..self.start(index + 1))?;
            (old.len() == change.0.len()).then(|| old.copy_from_slice(change.0))
        })
    }

    /// Appends this table with `changes` laid over it.
    pub(super) fn write_with(self, changes: &Changes, out: &mut Vec<u8>) {
        if changes.is_empty() {
            return out.extend_from_slice(self.bytes);
        }
        let mut count = 0;
        self.merge(changes, |_| count += 1);
        let base = out.len();
        let mut slot = base;
        out.resize(base + count * OFFSET, 0);
        self.merge(changes, |entry| {
            let offset = (out.len() - base) as u32;
            out[slot..slot + OFFSET].copy_from_slice(&offset.to_le_bytes());
            slot += OFFSET;
            out.extend_from_slice(entry.0);
        });
    }

    fn merge(self, changes: &Changes, mut keep: impl FnMut(Entry<'_>)) {
        let mut old = self.entries().peekable();
        for change in changes.entries() {
            while let Some(entry) = old.next_if(|entry| entry.order(change.name()).is_lt()) {
                keep(entry);
            }
            old.next_if(|entry| entry.order(change.name()).is_eq());
            if change.value().is_some() {
                keep(change);
            }
        }
        old.for_each(keep);
    }

    fn entries(self) -> impl Iterator<Item = Entry<'a>> {
        (0..self.offsets.len()).map(move |index| self.entry(index))
    }

    fn entry(self, index: usize) -> Entry<'a> {
        Entry(self.bytes.get(self.start(index)..self.start(index + 1)).unwrap_or_default())
    }

    fn start(self, index: usize) -> usize {
        self.offsets.get(index).map_or(self.bytes.len(), |at| u32::from_le_bytes(*at) as usize)
    }
}
