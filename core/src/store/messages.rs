//! What the core asks of a store, and what the store answers.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Deref;
use core::pin::Pin;

use futures_util::Stream;

use super::{Kind, Namespace};
use crate::{Arc, Id, Timestamp};

/// Names one state of a record. The core draws a random one for every swap; a store only compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(pub u64);

/// A record's opaque bytes. A clone shares them, and `Debug` shows only their number.
#[derive(Clone, PartialEq, Eq)]
pub struct Data(Arc<[u8]>);

impl Data {
    /// A copy that `edit` has changed, unless it gives up.
    pub(crate) fn edited(&self, edit: impl FnOnce(&mut [u8]) -> Option<()>) -> Option<Self> {
        let mut copy = Self::from(&self[..]);
        edit(Arc::get_mut(&mut copy.0)?).map(|()| copy)
    }
}

impl From<&[u8]> for Data {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl Deref for Data {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Data({} bytes)", self.len())
    }
}

/// What a store keeps under a key, beside its due time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Changes with every swap, and with nothing else.
    pub version: Version,
    /// The last access. Nothing moves it back.
    pub accessed: Timestamp,
    /// Never empty in a record that the core writes.
    pub data: Data,
}

impl Record {
    /// Stands for a record that the store finds corrupt, as by a wrong checksum.
    ///
    /// The store treats the key as if it held this record, so the core can count and delete it.
    pub fn damaged() -> Self {
        Self { version: Version(0), accessed: Timestamp::default(), data: Data::from(&[][..]) }
    }
}

/// The copy that the caller of a load already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    /// Its version.
    pub version: Version,
    /// Moves the last access forward to this time, only if that version is current.
    pub touch: Option<Timestamp>,
}

/// The answer to a load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loaded {
    /// There is no such record.
    Missing,
    /// The caller's version is current.
    Unchanged {
        /// The last access, after any touch.
        accessed: Timestamp,
    },
    /// The record, which the caller does not have.
    Found(Record),
}

/// The state in which a swap must find the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// There is no record.
    Absent,
    /// The record has this version, whatever its last access.
    Version(Version),
    /// The record has this version, and its last access is no later than this time.
    Untouched(Version, Timestamp),
}

impl Expect {
    /// Whether a record with this version and last access, or no record, is as expected.
    pub fn is_met_by(self, current: Option<(Version, Timestamp)>) -> bool {
        match (self, current) {
            (Self::Absent, None) => true,
            (Self::Version(expected), Some((version, _))) => version == expected,
            (Self::Untouched(expected, since), Some((version, accessed))) => {
                version == expected && accessed <= since
            }
            _ => false,
        }
    }
}

/// A conditional create, replace or delete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Swap {
    /// The condition.
    pub expect: Expect,
    /// What to write, or `None` to delete.
    pub put: Option<Put>,
    /// How much the swap matters.
    pub urgency: Urgency,
}

/// A record to write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Put {
    /// The record. If the one that it replaces has a later last access, that access stays.
    pub record: Record,
    /// When the housekeeper should look at the record. It may be earlier than before.
    pub due: Timestamp,
    /// A hint that this only amends the record that the swap expects, whose data this is.
    ///
    /// A store may then keep that record's due time and its time to be forgotten, and write only
    /// the bytes that differ.
    pub amends: Option<Data>,
    /// A hint that the store may forget the record once this long has passed from now.
    ///
    /// It is relative so that the store's own clock need not be right. `None` is never.
    pub forget_after: Option<core::time::Duration>,
}

/// How much a swap matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Any write that is neither of the others.
    Ordinary,
    /// A step of a login, or a change of token. A replicated store waits for a replica.
    Critical,
    /// A logout or revocation. It waits for a replica, and works when the store is full.
    ///
    /// It deletes the record, or replaces it with one at most 16 bytes longer.
    Ending,
    /// Housekeeping, which must work when the store is full, and waits for no replica.
    ///
    /// It is like [`Ending`](Self::Ending) in size, but may also create a lease of a few bytes.
    Cleanup,
}

/// The answer to a swap.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Swapped {
    /// The record was as expected, and the change is stored.
    Applied,
    /// Nothing changed. This is what the key holds now.
    Conflict(Option<Record>),
}

/// Times to move forward on a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The version that the record must have.
    pub version: Version,
    /// The new last access, unless the stored one is later.
    pub accessed: Option<Timestamp>,
    /// The new due time, unless the stored one is later.
    pub due: Option<Timestamp>,
}

/// A request for one page of a due index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Due {
    /// The namespace to list.
    pub namespace: Namespace,
    /// The kind to list.
    pub kind: Kind,
    /// Lists the records due at or before this time. [`Timestamp::MAX`] lists them all.
    pub by: Timestamp,
    /// The previous page's `next`, or `None` to begin.
    pub cursor: Option<Cursor>,
    /// The most ids that the page may hold; at least 1.
    pub limit: usize,
}

/// A place in a walk of a due index, in a form of the store's choosing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor(pub Vec<u8>);

/// One page of a due index.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// The ids, in any order. There may be fewer than the limit, or none, before the walk ends.
    pub ids: Vec<Id>,
    /// Where the walk goes on, or `None` at its end.
    pub next: Option<Cursor>,
}

/// One item from a store's [`watch`](super::Store::watch).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Something that a node, perhaps this one, announced.
    Message(Data),
    /// The watch has begun or resumed, and earlier messages may have been missed.
    Listening,
    /// The watch is interrupted until the next [`Listening`](Self::Listening).
    Interrupted,
}

/// The notices of one namespace. Dropping the stream ends the watch.
pub type Notices = Pin<Box<dyn Stream<Item = Notice> + Send>>;
