//! The stored form of a session: a format byte, [`Meta`] in postcard, then an attribute [`Table`].

mod changes;
mod locals;
mod meta;
mod table;

use alloc::vec::Vec;

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

pub(crate) use self::changes::Changes;
pub(crate) use self::locals::{Local, LocalChanges, Locals};
pub(crate) use self::meta::{Binding, Client, Mark, Meta, Phase, Previous, Tombstone};
pub(crate) use self::table::Table;
use crate::lifecycle::Rank;
use crate::linkage::LOCALS;
use crate::store::{Data, Kind, Record, Version};
use crate::{Arc, Timestamp};

const FORMAT: u8 = 1;

/// Why a record cannot be read.
pub(crate) enum Unreadable {
    Corrupt,
    Newer,
}

/// One state of a record that is known to decode, with what this node keeps beside it.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) record: Record,
    pub(crate) outline: Outline,
    /// Whether the store has the record. If not, this node's table is its only home.
    pub(crate) stored: bool,
    pub(crate) locals: Option<Arc<Locals>>,
}

/// What is often asked of a record, so that it need not be decoded.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    table_at: u32,
    pub(crate) stage: Stage,
    pub(crate) rank: Rank,
    /// Whether its cookie outlasts the browser.
    pub(crate) remembered: bool,
}

/// A [`Phase`] without its details.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Provisional,
    New,
    Normal,
    Ended,
    /// An account's list or a lease.
    NotASession,
}

impl Stage {
    /// Whether the application knows of the session, and it has not been ended.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::New | Self::Normal)
    }
}

impl Outline {
    const OTHER: Self =
        Self { table_at: 0, stage: Stage::NotASession, rank: Rank::Pinned, remembered: false };

    fn of(meta: &Meta<'_>, table_at: usize) -> Self {
        let stage = match meta.phase {
            Phase::Provisional => Stage::Provisional,
            Phase::New => Stage::New,
            Phase::Normal => Stage::Normal,
            Phase::Ended(_) => Stage::Ended,
        };
        let remembered = meta.limits.is_some_and(|limits| limits.remembered);
        Self { table_at: table_at as u32, stage, rank: meta.rank(), remembered }
    }
}

impl Snapshot {
    /// It gets its version, and learns whether it is stored, when it is written.
    fn unwritten(data: Data, outline: Outline) -> Self {
        let record = Record { version: Version(0), accessed: Timestamp::default(), data };
        Self { record, outline, stored: false, locals: None }
    }

    /// Checks a record that comes from the store.
    pub(crate) fn check(kind: Kind, record: Record) -> Result<Self, Unreadable> {
        let body = match record.data.split_first() {
            Some((&FORMAT, body)) => body,
            Some((&format, _)) if format > FORMAT => return Err(Unreadable::Newer),
            _ => return Err(Unreadable::Corrupt),
        };
        let outline = match kind {
            Kind::Session => postcard::take_from_bytes::<Meta<'_>>(body)
                .ok()
                .filter(|(_, table)| Table::is_sound(table))
                .map(|(meta, table)| Outline::of(&meta, record.data.len() - table.len()))
                .ok_or(Unreadable::Corrupt)?,
            Kind::Account | Kind::Lease => Outline::OTHER,
        };
        Ok(Self { record, outline, stored: true, locals: None })
    }

    /// The body of an account's list or a lease.
    pub(crate) fn decode<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        postcard::from_bytes(self.record.data.get(1..)?).ok()
    }

    /// A session's metadata.
    pub(crate) fn meta(&self) -> Meta<'_> {
        self.decode().expect("a session's snapshot is checked or encoded when it is made")
    }

    #[inline]
    pub(crate) fn table(&self) -> Table<'_> {
        Table::new(&self.record.data[self.outline.table_at as usize..])
    }

    pub(crate) fn accessed(&self) -> Timestamp {
        self.record.accessed
    }

    #[inline(always)]
    pub(crate) fn locals(&self) -> Option<&Arc<Locals>> {
        self.locals.as_ref().filter(|_| LOCALS.is_used())
    }

    pub(crate) fn local(&self, name: &str) -> Option<&Local> {
        self.locals()?.get(name)
    }

    /// The tagged bytes of an attribute, persistent or not.
    pub(crate) fn value(&self, name: &str) -> Option<&[u8]> {
        self.local(name).and_then(Local::encoded).or_else(|| self.table().get(name))
    }

    /// The names of all attributes that [`value`](Self::value) finds.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let locals = self.locals.iter().flat_map(|locals| locals.iter());
        let locals = locals.filter(|(_, local)| local.encoded().is_some()).map(|(name, _)| name);
        let shadowed = |name: &&str| self.local(name).and_then(Local::encoded).is_some();
        self.table().names().filter(move |name| !shadowed(name)).chain(locals)
    }

    pub(crate) fn is_ended(&self) -> bool {
        self.outline.stage == Stage::Ended
    }

    /// The part of its weight that the application put there.
    pub(crate) fn load(&self) -> usize {
        self.weight() - self.outline.table_at as usize
    }

    /// The bytes that this counts for against `max_cache_size`.
    pub(crate) fn weight(&self) -> usize {
        self.record.data.len() + self.locals().map_or(0, |locals| locals.weight())
    }
}

/// Encodes a session whose attributes are those of `base` with `changes` laid over them.
pub(crate) fn encode_session(
    meta: &Meta<'_>,
    base: Option<&Snapshot>,
    changes: &Changes,
) -> Snapshot {
    const USUAL_META: usize = 128;
    let table = base.map(Snapshot::table).unwrap_or_default();
    let mut bytes = Vec::with_capacity(USUAL_META + changes.size());
    push_body(meta, &mut bytes);
    let outline = Outline::of(meta, bytes.len());
    // If nothing moves, as when a counter changes, one copy of the old record does.
    let in_place = base.filter(|base| base.outline.table_at == outline.table_at);
    if let Some(base) = in_place.filter(|_| changes.keep_size()) {
        let data = base.record.data.edited(|data| {
            let (head, attributes) = data.split_at_mut(bytes.len());
            head.copy_from_slice(&bytes);
            table.overwrite(changes, attributes)
        });
        if let Some(data) = data {
            return Snapshot::unwritten(data, outline);
        }
    }
    bytes.reserve(table.size() + changes.size());
    table.write_with(changes, &mut bytes);
    Snapshot::unwritten(bytes[..].into(), outline)
}

/// Encodes an account's list or a lease.
pub(crate) fn encode_other(body: &impl Serialize) -> Snapshot {
    let mut bytes = Vec::new();
    push_body(body, &mut bytes);
    Snapshot::unwritten(bytes[..].into(), Outline::OTHER)
}

fn push_body(body: &impl Serialize, out: &mut Vec<u8>) {
    out.push(FORMAT);
    push(body, out);
}

/// Appends the postcard form of one of the core's own types.
pub(crate) fn push(value: &impl Serialize, out: &mut Vec<u8>) {
    let encoded = append(value, out);
    debug_assert!(encoded.is_ok(), "only a sequence of unknown length can fail");
}

pub(crate) fn append(value: &impl Serialize, out: &mut Vec<u8>) -> postcard::Result<()> {
    postcard::serialize_with_flavor(value, Append(out))
}

struct Append<'a>(&'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
