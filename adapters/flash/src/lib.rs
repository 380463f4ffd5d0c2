//! A NOR flash store for the Seshen session manager, which survives a power cut at any byte.
//!
//! It takes any `embedded-storage-async` driver, `Send` or not, and keeps a wear-levelled log on
//! it with `sequential-storage`.
//!
//! ```
//! use seshen_flash::{Capacity, FlashStore};
//!
//! # futures_executor::block_on(async {
//! # let flash = seshen_flash::emulated::EmulatedFlash::<4096>::new(8);
//! let capacity = Capacity { records: 24, record_size: 512 };
//! let store = FlashStore::open(flash, 0x4000..0x8000, capacity).await?;
//! # Ok::<(), seshen_flash::Error>(()) }).unwrap();
//! ```
#![no_std]

extern crate alloc;

#[cfg(feature = "emulated")]
pub mod emulated;
mod error;
mod item;
mod layout;
mod log;
mod queue;
mod sealed;

use core::fmt;
use core::ops::Range;

use embedded_storage_async::nor_flash::NorFlash;
use seshen_core::Timestamp;
use seshen_core::store::{
    Due, Failure, Key, Known, Loaded, Page, Store, StoreError, Swap, Swapped, Touch,
};
use seshen_memory::index::{Stamp, touch_of};

pub use error::Error;
use item::Item;
pub use layout::Capacity;
use log::Log;
use queue::{Queue, Turn};

/// A touch reaches the flash only if it moves the last access into another period this long.
const ACCESS_PERIOD_MILLIS: u64 = 1 << 16;

/// A store in a range of NOR flash. Its calls take turns, in the order in which they began.
pub struct FlashStore<F: NorFlash> {
    log: Queue<Log<F>>,
    latest: Timestamp,
}

impl<F: NorFlash> FlashStore<F> {
    /// Opens the store in `range`, which must be at least two whole erase pages.
    ///
    /// The range is the store's alone: a page that holds anything else is erased.
    pub async fn open(flash: F, range: Range<u32>, capacity: Capacity) -> Result<Self, Error> {
        let mut log = Log::new(flash, range, capacity)?;
        let latest = log.replay().await?;
        Ok(Self { log: Queue::new(log), latest })
    }

    /// Erases `range`, whatever it holds, and opens an empty store in it.
    ///
    /// This is the way out when [`open`](Self::open) refuses what is stored. If the power fails
    /// meanwhile, format again: what is left may hold older states of the records.
    pub async fn format(flash: F, range: Range<u32>, capacity: Capacity) -> Result<Self, Error> {
        let mut log = Log::new(flash, range, capacity)?;
        log.erase().await?;
        Ok(Self { log: Queue::new(log), latest: Timestamp::default() })
    }

    /// Deletes every record, for a device that cannot tell how long its power was off.
    ///
    /// It writes a few bytes for each record, and nothing if there is none, so it suits every boot.
    pub async fn clear(&self) -> Result<(), StoreError> {
        let mut log = self.turn().await?;
        for slot in 0..log.ledger.slots() {
            if let Some(Stamp { accessed, .. }) = log.ledger.stamp(slot) {
                log.write(slot, &Item::Vacant { accessed }).await?;
            }
        }
        Ok(())
    }

    /// The latest last access that the flash held when it was opened, deleted records included.
    ///
    /// A device that counts powered time only starts its clock from here.
    pub fn latest(&self) -> Timestamp {
        self.latest
    }

    /// Applies `touch` if it names the record's version, and reads the record otherwise.
    ///
    /// A touch stays in RAM where it can. Losing a due time costs one early look by the sweeper,
    /// but losing the last access could expire a session that is in use.
    async fn visit(&self, key: &Key, touch: Option<Touch>) -> Result<Loaded, StoreError> {
        let mut log = self.turn().await?;
        let Some((slot, before)) = log.ledger.find(key) else { return Ok(Loaded::Missing) };
        let touched = touch.and_then(|touch| log.ledger.touch(slot, touch));
        let period = |stamp: Stamp| stamp.accessed.as_millis() / ACCESS_PERIOD_MILLIS;
        if let Some(stamp) = touched.filter(|stamp| period(*stamp) == period(before)) {
            return Ok(Loaded::Unchanged { accessed: stamp.accessed });
        }
        let record = log.read(slot).await.map_err(unavailable)?;
        let Some(stamp) = touched.filter(|stamp| stamp.version == record.version) else {
            return Ok(Loaded::Found(record));
        };
        log.write(slot, &Item::Record { key: *key, stamp, data: &record.data }).await?;
        Ok(Loaded::Unchanged { accessed: stamp.accessed })
    }

    async fn turn(&self) -> Result<Turn<'_, Log<F>>, StoreError> {
        let mut log = self.log.turn().await;
        log.recover().await.map_err(unavailable)?;
        Ok(log)
    }
}

impl<F: NorFlash> fmt::Debug for FlashStore<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FlashStore").finish_non_exhaustive()
    }
}

impl<F: NorFlash> Store for FlashStore<F> {
    fn is_shared(&self) -> bool {
        false
    }

    fn load(
        &self,
        key: &Key,
        known: Option<Known>,
    ) -> impl Future<Output = Result<Loaded, StoreError>> {
        self.visit(key, known.map(touch_of))
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        let mut log = self.turn().await?;
        let current = log.ledger.find(key);
        let replaced = current.map(|(_, stamp)| stamp);
        if !Stamp::meets(replaced, swap.expect) {
            let Some((slot, _)) = current else { return Ok(Swapped::Conflict(None)) };
            return Ok(Swapped::Conflict(Some(log.read(slot).await.map_err(unavailable)?)));
        }
        let (slot, item) = match (&swap.put, current) {
            (Some(put), _) => {
                let data = &put.record.data;
                let slot = log.ledger.admit(key, data.len(), swap.urgency)?;
                (slot, Item::Record { key: *key, stamp: Stamp::of(put, replaced), data })
            }
            (None, Some((slot, Stamp { accessed, .. }))) => (slot, Item::Vacant { accessed }),
            (None, None) => return Ok(Swapped::Applied),
        };
        log.write(slot, &item).await.map(|()| Swapped::Applied)
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        Ok(matches!(self.visit(key, Some(touch)).await?, Loaded::Unchanged { .. }))
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        Ok(self.turn().await?.ledger.due(&query))
    }
}

fn unavailable(cause: Error) -> StoreError {
    StoreError::new(Failure::Unavailable, cause)
}
