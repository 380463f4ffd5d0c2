//! The log on the flash, and the ledger in RAM that mirrors it.

use alloc::boxed::Box;
use alloc::vec;
use core::ops::Range;

use embedded_storage_async::nor_flash::NorFlash;
use sequential_storage::cache::{Cache, Uncached};
use sequential_storage::map::{MapConfig, MapStorage};
use seshen_core::Timestamp;
use seshen_core::store::{Failure, Key, Record, StoreError};
use seshen_memory::index::{Ledger, Slot, Stamp};

use crate::item::Item;
use crate::layout::Layout;
use crate::sealed::Sealed;
use crate::{Capacity, Error};

/// Some drivers can only transfer to and from RAM at a multiple of this.
const ALIGNMENT: usize = 4;

type Slots = Ledger<Box<[Slot]>>;

pub(crate) struct Log<F: NorFlash> {
    pub(crate) ledger: Slots,
    /// Keyed by slot, so that deletions can never outnumber the slots.
    map: MapStorage<u8, Sealed<F>, Cache<Uncached, Uncached, Uncached, u8>>,
    buffer: Box<[u8]>,
    /// The slot of a write that failed or was dropped. The ledger may be wrong about it.
    in_doubt: Option<usize>,
}

impl<F: NorFlash> Log<F> {
    pub(crate) fn new(flash: F, range: Range<u32>, capacity: Capacity) -> Result<Self, Error> {
        let flash = Sealed::new(flash, range)?;
        let Layout { slots, limits, buffer_len } = Layout::of::<F>(flash.pages(), capacity)?;
        let config = MapConfig::try_new(flash.range()).map_err(|_| Error::Range)?;
        Ok(Self {
            ledger: Ledger::new(vec![Slot::VACANT; slots].into(), limits),
            map: MapStorage::new(flash, config, Cache::new_uncached()),
            buffer: vec![0; buffer_len + ALIGNMENT].into(),
            in_doubt: None,
        })
    }

    pub(crate) async fn erase(&mut self) -> Result<(), Error> {
        self.map.flash().mend().await.map_err(Error::driver)?;
        self.map.erase_all().await.map_err(Error::log)
    }

    /// Fills the ledger from the log, oldest item first, and returns the latest access in it.
    pub(crate) async fn replay(&mut self) -> Result<Timestamp, Error> {
        self.map.flash().mend().await.map_err(Error::driver)?;
        let buffer = aligned(&mut self.buffer);
        let mut items = self.map.fetch_all_items(buffer).await.map_err(Error::log)?;
        let mut latest = Timestamp::default();
        while let Some((slot, item)) = items.next::<Item>(buffer).await.map_err(Error::log)? {
            if usize::from(slot) >= self.ledger.slots() {
                return Err(Error::Outgrown);
            }
            latest = latest.max(item.accessed());
            note(&mut self.ledger, slot.into(), &item);
        }
        Ok(latest)
    }

    /// Finds out what an interrupted call did, as the next boot would.
    pub(crate) async fn recover(&mut self) -> Result<(), Error> {
        self.map.flash().mend().await.map_err(Error::driver)?;
        if let Some(slot) = self.in_doubt {
            let believed = self.ledger.stamp(slot).map(|stamp| stamp.version);
            match self.fetch(slot).await? {
                // The ledger's times may be later than the flash's.
                (_, Some(Item::Record { stamp, .. })) if Some(stamp.version) == believed => {}
                (ledger, Some(item)) => note(ledger, slot, &item),
                (ledger, None) => ledger.vacate(slot),
            }
            self.in_doubt = None;
        }
        Ok(())
    }

    pub(crate) async fn read(&mut self, key: &Key) -> Result<Option<Record>, StoreError> {
        let Some((slot, believed)) = self.ledger.find(key) else { return Ok(None) };
        match self.fetch(slot).await {
            Ok((_, Some(Item::Record { stamp, data, .. })))
                if stamp.version == believed.version =>
            {
                Ok(Some(believed.record(data.into())))
            }
            // The log passes over an item whose checksum is wrong, and yields an older one.
            Ok((ledger, _)) => {
                ledger.fill(slot, key, Stamp::DAMAGED, ledger.size(slot));
                Ok(Some(Record::damaged()))
            }
            Err(cause) => Err(StoreError::new(Failure::Unavailable, cause)),
        }
    }

    pub(crate) async fn write(&mut self, slot: usize, item: &Item<'_>) -> Result<(), StoreError> {
        self.in_doubt = Some(slot);
        let buffer = aligned(&mut self.buffer);
        self.map.store_item_generic(buffer, &(slot as u8), item).await.map_err(|cause| {
            let cause = Error::log(cause);
            let full = cause == Error::Outgrown;
            StoreError::new(if full { Failure::Full } else { Failure::Indeterminate }, cause)
        })?;
        note(&mut self.ledger, slot, item);
        self.in_doubt = None;
        Ok(())
    }

    /// The item borrows the log, so the ledger is lent along with it.
    async fn fetch(&mut self, slot: usize) -> Result<(&mut Slots, Option<Item<'_>>), Error> {
        let item = self.map.fetch_item(aligned(&mut self.buffer), &(slot as u8)).await;
        Ok((&mut self.ledger, item.map_err(Error::log)?))
    }
}

fn note(ledger: &mut Slots, slot: usize, item: &Item<'_>) {
    match item {
        Item::Vacant { .. } => ledger.vacate(slot),
        Item::Record { key, stamp, data } => ledger.fill(slot, key, *stamp, data.len()),
    }
}

fn aligned(buffer: &mut [u8]) -> &mut [u8] {
    let padding = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    buffer.get_mut(padding..).unwrap_or_default()
}
