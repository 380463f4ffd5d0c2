use futures_executor::block_on;
use seshen_core::store::{
    Expect, Failure, Key, Kind, Loaded, Namespace, Put, Record, Store, Swap, Swapped, Touch,
    Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_flash::emulated::EmulatedFlash;
use seshen_flash::{Capacity, FlashStore};

pub(crate) const SMALL: Capacity = Capacity { records: 4, record_size: 40 };

pub(crate) fn at(millis: u64) -> Timestamp {
    Timestamp::from_millis(millis)
}

pub(crate) fn key(n: u8) -> Key {
    Key { namespace: Namespace::default(), kind: Kind::Session, id: Id::from_bytes([n; 16]) }
}

pub(crate) fn record(version: u64, size: usize) -> Record {
    Record {
        version: Version(version),
        accessed: at(100),
        data: vec![version as u8; size][..].into(),
    }
}

/// The swap from one state of a key to another. What it writes is due at 1000.
pub(crate) fn change(from: Option<&Record>, to: Option<&Record>, urgency: Urgency) -> Swap {
    let put = |record| Put { record, due: at(1000), amends: None, forget_after: None };
    let expect = from.map_or(Expect::Absent, |record| Expect::Version(record.version));
    Swap { expect, put: to.cloned().map(put), urgency }
}

/// A chip and a store on it, with blocking calls.
pub(crate) struct Rig<const PAGE: usize = 512, const WORD: usize = 4> {
    pub(crate) flash: EmulatedFlash<PAGE, WORD>,
    pub(crate) store: FlashStore<EmulatedFlash<PAGE, WORD>>,
    capacity: Capacity,
}

impl Rig {
    pub(crate) fn small() -> Self {
        Self::boot(EmulatedFlash::new(5), SMALL)
    }
}

impl<const PAGE: usize, const WORD: usize> Rig<PAGE, WORD> {
    pub(crate) fn boot(flash: EmulatedFlash<PAGE, WORD>, capacity: Capacity) -> Self {
        let store = block_on(FlashStore::open(flash.clone(), flash.range(), capacity)).unwrap();
        Self { flash, store, capacity }
    }

    /// Boots from a copy of the chip.
    pub(crate) fn reboot(&self) -> Self {
        Self::boot(EmulatedFlash::from_image(self.flash.image()), self.capacity)
    }

    pub(crate) fn swap(&self, n: u8, swap: Swap) -> Result<(), Failure> {
        let swapped = block_on(self.store.swap(&key(n), swap)).map_err(|error| error.failure())?;
        assert_eq!(swapped, Swapped::Applied);
        Ok(())
    }

    pub(crate) fn set(&self, n: u8, to: Option<&Record>) {
        self.swap(n, change(self.get(n).as_ref(), to, Urgency::Critical)).unwrap();
    }

    pub(crate) fn get(&self, n: u8) -> Option<Record> {
        match block_on(self.store.load(&key(n), None)).unwrap() {
            Loaded::Found(record) => Some(record),
            _ => None,
        }
    }

    pub(crate) fn touch(&self, n: u8, version: u64, accessed: Option<u64>, due: Option<u64>) {
        let touch =
            Touch { version: Version(version), accessed: accessed.map(at), due: due.map(at) };
        assert!(block_on(self.store.touch(&key(n), touch)).unwrap());
    }

    pub(crate) fn erases(&self) -> u32 {
        self.flash.erases().iter().sum()
    }
}
