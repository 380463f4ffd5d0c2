use core::fmt;
use core::ops::Range;

use seshen_core::store::{
    Due, Failure, Key, Known, Loaded, Page, Record, SendStore, StoreError, Swap, Swapped, Touch,
};

use crate::index::{LEASE_SLOTS, Ledger, Limits, Slot, Stamp, touch_of};
use crate::lock::Lock;

/// A store for at most `RECORDS` records and `BYTES` bytes of their data, kept off the heap.
///
/// A reference to it is the store, so managers can share a `static` one:
///
/// ```
/// use seshen_core::store::Store;
/// use seshen_memory::FixedStore;
///
/// static STORE: FixedStore<24, 4096> = FixedStore::new();
/// assert!(Store::is_shared(&&STORE));
/// ```
///
/// Sessions and accounts are a record each. So that logout and housekeeping always work, the store
/// keeps back two of the records, 128 of the bytes, and 32 more bytes for each record that it
/// holds. A write that does not fit in the rest fails with [`Failure::Full`] and changes nothing.
///
/// Once the store is half full, only a login may add a record: anonymous visitors cannot fill it.
pub struct FixedStore<const RECORDS: usize, const BYTES: usize>(Lock<Table<RECORDS, BYTES>>);

struct Table<const RECORDS: usize, const BYTES: usize> {
    ledger: Ledger<[Slot; RECORDS]>,
    /// The data of each slot in turn, with no gaps, so that it cannot fragment.
    data: heapless::Vec<u8, BYTES>,
}

impl<const RECORDS: usize, const BYTES: usize> FixedStore<RECORDS, BYTES> {
    /// An empty store.
    pub const fn new() -> Self {
        const { assert!(LEASE_SLOTS < RECORDS && RECORDS < 1 << 16, "RECORDS is 3 to 65,535") };
        let limits = Limits { bytes: BYTES, record_size: BYTES, overhead: 0 };
        let ledger = Ledger::new([Slot::VACANT; RECORDS], limits);
        Self(Lock::new(Table { ledger, data: heapless::Vec::new() }))
    }
}

impl<const RECORDS: usize, const BYTES: usize> Default for FixedStore<RECORDS, BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const RECORDS: usize, const BYTES: usize> fmt::Debug for FixedStore<RECORDS, BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FixedStore").finish_non_exhaustive()
    }
}

impl<const RECORDS: usize, const BYTES: usize> Table<RECORDS, BYTES> {
    fn span(&self, slot: usize) -> Range<usize> {
        let start = (0..slot).map(|earlier| self.ledger.size(earlier)).sum();
        start..start + self.ledger.size(slot)
    }

    fn record(&self, key: &Key) -> Option<Record> {
        let (slot, stamp) = self.ledger.find(key)?;
        Some(stamp.record(self.data[self.span(slot)].into()))
    }

    fn touch(&mut self, key: &Key, touch: Touch) -> Option<Stamp> {
        let (slot, _) = self.ledger.find(key)?;
        self.ledger.touch(slot, touch)
    }

    fn swap(&mut self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        let (slot, current) = self.ledger.find(key).unzip();
        if !Stamp::meets(current, swap.expect) {
            return Ok(Swapped::Conflict(self.record(key)));
        }
        if let Some(put) = swap.put {
            let data = &put.record.data;
            let slot = self.ledger.admit(key, data.len(), swap.urgency)?;
            self.splice(slot, data)?;
            self.ledger.fill(slot, key, Stamp::of(&put, current), data.len());
        } else if let Some(slot) = slot {
            self.splice(slot, &[])?;
            self.ledger.vacate(slot);
        }
        Ok(Swapped::Applied)
    }

    /// Replaces the data of `slot`, and moves that of the later slots to fit.
    fn splice(&mut self, slot: usize, data: &[u8]) -> Result<(), Failure> {
        let (old, old_total) = (self.span(slot), self.data.len());
        let new = old.start..old.start + data.len();
        let new_total = old_total - old.len() + new.len();
        self.data.resize(old_total.max(new_total), 0).map_err(|_| Failure::Full)?;
        self.data.copy_within(old.end..old_total, new.end);
        self.data[new].copy_from_slice(data);
        self.data.truncate(new_total);
        Ok(())
    }
}

impl<const RECORDS: usize, const BYTES: usize> SendStore for &FixedStore<RECORDS, BYTES> {
    fn is_shared(&self) -> bool {
        true
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        Ok(self.0.with(|table| match known.and_then(|known| table.touch(key, touch_of(known))) {
            Some(stamp) => Loaded::Unchanged { accessed: stamp.accessed },
            None => table.record(key).map_or(Loaded::Missing, Loaded::Found),
        }))
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        self.0.with(|table| table.swap(key, swap))
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        Ok(self.0.with(|table| table.touch(key, touch).is_some()))
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        Ok(self.0.with(|table| table.ledger.due(&query)))
    }
}
