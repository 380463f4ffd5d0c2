use alloc::vec::Vec;
use core::iter;

use seshen_core::Id;
use seshen_core::store::{Due, Failure, Key, Kind, Namespace, Page, StoreError, Touch, Urgency};

use super::paging::{page, resume_after};
use super::{ENDING_GROWTH, Stamp, must_fit};

/// How many of a [`Ledger`]'s slots are kept for the housekeeper's leases.
pub const LEASE_SLOTS: usize = 2;
const LEASE_SIZE: usize = 32;
/// Room for a record to be ended, and then for its tombstone to be claimed.
const HEADROOM: usize = 2 * ENDING_GROWTH;

/// The room that a store has for its records' data.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes in all.
    pub bytes: usize,
    /// The longest data that an ordinary swap may write.
    pub record_size: usize,
    /// What a record costs beside its data.
    pub overhead: usize,
}

impl Limits {
    /// The longest data that any swap may write, given a [`record_size`](Self::record_size).
    pub const fn longest(record_size: usize) -> usize {
        record_size.saturating_add(HEADROOM)
    }

    /// Whether an empty store admits a record of the full size.
    pub const fn admit_one(&self) -> bool {
        self.charge(self.record_size) + LEASE_SLOTS * self.charge(LEASE_SIZE) <= self.bytes
    }

    const fn charge(&self, size: usize) -> usize {
        Self::longest(size).saturating_add(self.overhead)
    }
}

/// A place for one record in a [`Ledger`]. It takes 48 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Slot(Option<Row>);

impl Slot {
    /// A slot with no record.
    pub const VACANT: Self = Self(None);
}

#[derive(Clone, Copy, Debug)]
struct Row {
    stamp: Stamp,
    id: Id,
    size: u32,
    kind: Kind,
    /// A place in the ledger's list, because the name would nearly double the row.
    namespace: u16,
}

/// Which record is in which of a fixed number of slots, and whether there is room for another.
///
/// It keeps back enough room to end every record. Once it is half full it admits no ordinary new
/// record, so that anonymous visitors cannot lock out a login. It searches its slots in turn, so it
/// suits dozens of them.
#[derive(Debug)]
pub struct Ledger<S> {
    slots: S,
    namespaces: Vec<Namespace>,
    limits: Limits,
}

#[derive(Debug, thiserror::Error)]
enum NoRoom {
    #[error("the record is too large")]
    Size,
    #[error("every slot is taken")]
    Slots,
    #[error("there is no room for the data")]
    Bytes,
    #[error("the rest of the room is kept for logins")]
    KeptForLogins,
}

impl<S: AsRef<[Slot]> + AsMut<[Slot]>> Ledger<S> {
    /// A ledger over at most 65,535 vacant slots.
    pub const fn new(slots: S, limits: Limits) -> Self {
        Self { slots, namespaces: Vec::new(), limits }
    }

    /// How many slots there are.
    pub fn slots(&self) -> usize {
        self.slots.as_ref().len()
    }

    /// The slot and the stamp of the record under `key`.
    pub fn find(&self, key: &Key) -> Option<(usize, Stamp)> {
        let named = |row: &Row| row.id == key.id && self.is_on(row, &key.namespace, key.kind);
        self.slots.as_ref().iter().enumerate().find_map(|(slot, Slot(row))| {
            row.as_ref().filter(|row| named(row)).map(|row| (slot, row.stamp))
        })
    }

    /// The stamp of the record in `slot`.
    pub fn stamp(&self, slot: usize) -> Option<Stamp> {
        self.slots.as_ref().get(slot)?.0.map(|row| row.stamp)
    }

    /// The length of the data in `slot`.
    pub fn size(&self, slot: usize) -> usize {
        self.slots.as_ref().get(slot).and_then(|slot| slot.0).map_or(0, |row| row.size as usize)
    }

    /// The slot for `size` bytes under `key`, or [`Failure::Full`]. It changes nothing.
    pub fn admit(&self, key: &Key, size: usize, urgency: Urgency) -> Result<usize, StoreError> {
        self.place(key, size, urgency).map_err(|cause| StoreError::new(Failure::Full, cause))
    }

    fn place(&self, key: &Key, size: usize, urgency: Urgency) -> Result<usize, NoRoom> {
        let Limits { bytes, record_size, overhead } = self.limits;
        let own = self.find(key).map(|(slot, _)| slot);
        let vacant = || self.slots.as_ref().iter().position(|slot| slot.0.is_none());
        let slot = own.or_else(vacant).ok_or(NoRoom::Slots)?;
        if own.is_some() && size <= self.size(slot) {
            return Ok(slot);
        }
        let urgent = must_fit(urgency) && (own.is_some() || key.kind == Kind::Lease);
        if size > if urgent { Limits::longest(record_size) } else { record_size } {
            return Err(NoRoom::Size);
        }

        let held = self.rows().count();
        let used = self.rows().map(|row| row.size as usize + overhead).sum::<usize>();
        let half_full = 2 * held >= self.slots() || 2 * (used + held * HEADROOM) >= bytes;
        if half_full && own.is_none() && urgency == Urgency::Ordinary {
            return Err(NoRoom::KeptForLogins);
        }

        let records = held + usize::from(own.is_none());
        let mut needed = used - self.size(slot) + size + (records - held) * overhead;
        if !urgent {
            let leases = self.rows().filter(|row| row.kind == Kind::Lease).count();
            let leases_to_come = LEASE_SLOTS.saturating_sub(leases);
            if own.is_none() && records + leases_to_come > self.slots() {
                return Err(NoRoom::Slots);
            }
            needed += records * HEADROOM + leases_to_come * self.limits.charge(LEASE_SIZE);
        }
        if needed > bytes { Err(NoRoom::Bytes) } else { Ok(slot) }
    }

    /// Notes that `slot` holds this record, with `size` bytes of data.
    pub fn fill(&mut self, slot: usize, key: &Key, stamp: Stamp, size: usize) {
        self.vacate(slot);
        let namespace = self.intern(key.namespace) as u16;
        let row = Row { stamp, id: key.id, size: size as u32, kind: key.kind, namespace };
        self.set(slot, Some(row));
    }

    /// Notes that `slot` holds nothing.
    pub fn vacate(&mut self, slot: usize) {
        self.set(slot, None);
    }

    /// Notes that the record in `slot` cannot be read: see [`Stamp::DAMAGED`].
    pub fn mark_damaged(&mut self, slot: usize) {
        if let Some(Slot(Some(row))) = self.slots.as_mut().get_mut(slot) {
            row.stamp = Stamp::DAMAGED;
        }
    }

    /// Applies `touch` and returns the new stamp, if the record has the version that it names.
    pub fn touch(&mut self, slot: usize, touch: Touch) -> Option<Stamp> {
        let row = self.slots.as_mut().get_mut(slot)?.0.as_mut()?;
        row.stamp = row.stamp.touched(touch)?;
        Some(row.stamp)
    }

    /// A page of the records that are due, in the order of their ids.
    pub fn due(&self, query: &Due) -> Page {
        let mut last = resume_after(query).map(|(_, id)| id);
        let next = || {
            let mut least = None;
            for row @ Row { id, stamp, .. } in self.rows() {
                let between = last.is_none_or(|last| last < *id) && least.is_none_or(|l| id < l);
                if between && stamp.due <= query.by && self.is_on(row, &query.namespace, query.kind)
                {
                    least = Some(id);
                }
            }
            last = Some(*least?);
            last.map(|id| (query.by, id))
        };
        page(query, iter::from_fn(next))
    }

    fn set(&mut self, slot: usize, row: Option<Row>) {
        if let Some(slot) = self.slots.as_mut().get_mut(slot) {
            slot.0 = row;
        }
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.slots.as_ref().iter().filter_map(|slot| slot.0.as_ref())
    }

    fn is_on(&self, row: &Row, namespace: &Namespace, kind: Kind) -> bool {
        row.kind == kind && self.namespaces.get(usize::from(row.namespace)) == Some(namespace)
    }

    /// Finds or lists a namespace. Unused places are taken first, which bounds the list.
    fn intern(&mut self, namespace: Namespace) -> usize {
        if let Some(place) = self.namespaces.iter().position(|known| *known == namespace) {
            return place;
        }
        let unused = |&place: &usize| self.rows().all(|row| usize::from(row.namespace) != place);
        let place = (0..self.namespaces.len()).find(unused).unwrap_or(self.namespaces.len());
        match self.namespaces.get_mut(place) {
            Some(unused) => *unused = namespace,
            None => self.namespaces.push(namespace),
        }
        place
    }
}

const _: () = assert!(size_of::<Slot>() <= 48);
