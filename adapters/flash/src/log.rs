//! The log on the flash, and the ledger in RAM that mirrors it.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use embedded_storage_async::nor_flash::NorFlash;
use sequential_storage::cache::{Cache, Uncached};
use sequential_storage::map::{MapConfig, MapStorage};
use seshen_core::Timestamp;
use seshen_core::store::{Data, Failure, Record, StoreError};
use seshen_memory::index::{Ledger, Slot};

use crate::item::Item;
use crate::layout::Layout;
use crate::sealed::Sealed;
use crate::{Capacity, Error};

/// Some drivers can only transfer to and from RAM at a multiple of this.
const ALIGNMENT: usize = 4;

type Slots = Ledger<Vec<Slot>>;

pub(crate) struct Log<F: NorFlash> {
    pub(crate) ledger: Slots,
    /// Keyed by slot, so that deletions can never outnumber the slots.
    map: MapStorage<u8, Sealed<F>, Cache<Uncached, Uncached, Uncached, u8>>,
    buffer: Vec<u8>,
    /// The slot of a write that failed or was dropped. The ledger may be wrong about it.
    in_doubt: Option<usize>,
}

impl<F: NorFlash> Log<F> {
    pub(crate) fn new(flash: F, range: Range<u32>, capacity: Capacity) -> Result<Self, Error> {
        let flash = Sealed::new(flash, range)?;
        let Layout { slots, limits, buffer_len } = Layout::of::<F>(flash.pages(), capacity)?;
        let config = MapConfig::try_new(flash.range()).map_err(|_| Error::Range)?;
        Ok(Self {
            ledger: Ledger::new(vec![Slot::VACANT; slots], limits),
            map: MapStorage::new(flash, config, Cache::new_uncached()),
            buffer: vec![0; buffer_len + ALIGNMENT],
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
        while let Some((slot, bytes)) = items.next(buffer).await.map_err(Error::log)? {
            let item = Item::decode(bytes)?;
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
            self.read(slot).await?;
        }
        Ok(())
    }

    /// The record that the ledger has in `slot`. If the flash has another, this corrects the
    /// ledger and returns a damaged record.
    pub(crate) async fn read(&mut self, slot: usize) -> Result<Record, Error> {
        let bytes = self.map.fetch_item(aligned(&mut self.buffer), &(slot as u8)).await;
        let item = bytes.map_err(Error::log)?.map(Item::decode).transpose()?;
        let was_in_doubt = self.in_doubt.take_if(|doubted| *doubted == slot).is_some();
        match (&item, self.ledger.stamp(slot)) {
            // The ledger's times may be later than the flash's.
            (Some(Item::Record { stamp, data, .. }), Some(believed))
                if stamp.version == believed.version =>
            {
                return Ok(believed.record(Data::from(*data)));
            }
            (Some(item), _) if was_in_doubt => note(&mut self.ledger, slot, item),
            (None, _) if was_in_doubt => self.ledger.vacate(slot),
            // The log passes over an item whose checksum is wrong, and yields an older one.
            _ => self.ledger.mark_damaged(slot),
        }
        Ok(Record::damaged())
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
