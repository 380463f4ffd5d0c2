//! The inserts and removals that a handle has collected, already in the form of table entries.

use alloc::vec::Vec;
use core::ops::Range;

use super::table::{Entry, NAME_LEN, OFFSET, Table};
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Changes {
    /// The entries in order of arrival, among them some that have been replaced.
    buffer: Vec<u8>,
    /// Where the current ones are, sorted by name.
    index: Vec<Range<usize>>,
    replaced_bytes: usize,
    /// How much larger they make the table.
    growth: isize,
}

impl Changes {
    pub(crate) fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// Whether they left the size alone of the table that they were made against.
    pub(super) fn keep_size(&self) -> bool {
        self.growth == 0
    }

    /// No less than what they add to any table.
    pub(super) fn size(&self) -> usize {
        self.buffer.len() + self.index.len() * OFFSET
    }

    /// The change to `name`, if there is one: its new tagged value, or `None` for a removal.
    pub(crate) fn get(&self, name: &str) -> Option<Option<&[u8]>> {
        self.find(name).ok().map(|at| self.entry(&self.index[at]).value())
    }

    /// Sets `name` to what `encode` appends, or removes it if that is nothing.
    ///
    /// On an error, such as `base` growing past `limit`, everything stays as it was.
    pub(crate) fn set(
        &mut self,
        base: Table<'_>,
        limit: usize,
        name: &str,
        encode: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        Error::check_size("the bytes of an attribute's name", name.len(), u16::MAX.into())?;
        if self.buffer.capacity() == 0 {
            self.buffer.reserve(384);
            self.index.reserve(8);
        }
        let start = self.buffer.len();
        self.buffer.extend((name.len() as u16).to_le_bytes());
        self.buffer.extend_from_slice(name.as_bytes());
        let added = encode(&mut self.buffer).and_then(|()| self.admit(base, limit, name, start));
        if added.is_err() {
            self.buffer.truncate(start);
        }
        added
    }

    fn admit(&mut self, base: Table<'_>, limit: usize, name: &str, start: usize) -> Result<()> {
        let range = start..self.buffer.len();
        let place = self.find(name);
        let old = place.map_or_else(|_| base.get(name), |at| self.entry(&self.index[at]).value());
        let growth = cost(name, self.entry(&range).value()) - cost(name, old);
        if growth > 0 {
            let size = base.size().saturating_add_signed(self.growth + growth);
            Error::check_size("the session's bytes", size, limit)?;
        }
        self.growth += growth;
        match place {
            Ok(at) => {
                self.replaced_bytes += core::mem::replace(&mut self.index[at], range).len();
                self.compact();
            }
            Err(at) => self.index.insert(at, range),
        }
        Ok(())
    }

    /// Drops the change to `name`, which was made against `base`.
    pub(crate) fn forget(&mut self, base: Table<'_>, name: &str) {
        if let Ok(at) = self.find(name) {
            let range = self.index.remove(at);
            self.growth -= cost(name, self.entry(&range).value()) - cost(name, base.get(name));
            self.replaced_bytes += range.len();
            self.compact();
        }
    }

    /// Keeps a handle that sets one name in a loop from growing without bound.
    fn compact(&mut self) {
        if self.replaced_bytes > self.buffer.len() / 2 + 1024 {
            let mut buffer = Vec::with_capacity(self.buffer.len() - self.replaced_bytes);
            for range in &mut self.index {
                let start = buffer.len();
                buffer.extend_from_slice(&self.buffer[range.clone()]);
                *range = start..buffer.len();
            }
            (self.buffer, self.replaced_bytes) = (buffer, 0);
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.index.iter().map(|range| self.entry(range))
    }

    fn entry(&self, range: &Range<usize>) -> Entry<'_> {
        Entry(&self.buffer[range.clone()])
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.index.binary_search_by(|range| self.entry(range).order(name.as_bytes()))
    }
}

/// The bytes that an attribute takes in a table.
fn cost(name: &str, value: Option<&[u8]>) -> isize {
    value.map_or(0, |value| OFFSET + NAME_LEN + name.len() + value.len()) as isize
}
