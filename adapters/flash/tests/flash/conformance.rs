use seshen_conformance::{Fixture, Limits, full_cases, reopen_cases, store_cases};
use seshen_core::store::{Failure, StoreError};
use seshen_flash::emulated::EmulatedFlash;
use seshen_flash::{Capacity, FlashStore};

struct Chip<const WORD: usize>(EmulatedFlash<4096, WORD>);

impl<const WORD: usize> Fixture for Chip<WORD> {
    type Store = FlashStore<EmulatedFlash<4096, WORD>>;

    async fn open(&self) -> Result<Self::Store, StoreError> {
        let capacity = Capacity { records: 24, record_size: self.limits().record_size };
        let opened = FlashStore::open(self.0.clone(), self.0.range(), capacity).await;
        opened.map_err(|cause| StoreError::new(Failure::Unavailable, cause))
    }

    fn limits(&self) -> Limits {
        Limits::DEVICE
    }
}

store_cases!(Chip::<4>(EmulatedFlash::new(3)));
reopen_cases!(Chip::<4>(EmulatedFlash::new(3)));
full_cases!(Chip::<4>(EmulatedFlash::new(3)));

mod out_of_records {
    use super::*;

    full_cases!(Chip::<32>(EmulatedFlash::new(8)));
}
