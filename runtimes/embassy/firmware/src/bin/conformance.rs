//! Runs the conformance suite on the fixed-capacity and flash stores, and prints each result.
#![no_std]
#![no_main]
#![recursion_limit = "256"]

use core::mem::MaybeUninit;

use embassy_futures::block_on;
use semihosting::println;
use seshen_conformance::{Case, Fixture, Limits, cases};
use seshen_embassy::store::{Failure, StoreError};
use seshen_firmware::board::{self, Flash, Usage, halt};
use seshen_flash::{Capacity, FlashStore};
use seshen_memory::FixedStore;
use static_cell::ConstStaticCell;

type Table = FixedStore<24, 4096>;

struct Fixed(&'static Table);

impl Fixed {
    fn new() -> Self {
        Self(alloc::boxed::Box::leak(alloc::boxed::Box::default()))
    }
}

impl Fixture for Fixed {
    type Store = &'static Table;

    async fn open(&self) -> Result<Self::Store, StoreError> {
        Ok(self.0)
    }

    fn limits(&self) -> Limits {
        Limits::DEVICE
    }
}

struct Chip;

impl Chip {
    fn new() -> Self {
        Flash::erased().map_or_else(|_| halt(&"flash.bin cannot be made"), |_| Self)
    }
}

impl Fixture for Chip {
    type Store = FlashStore<Flash>;

    async fn open(&self) -> Result<Self::Store, StoreError> {
        let flash = Flash::open().map_err(|_| Failure::Unavailable)?;
        let capacity = Capacity { records: 24, record_size: self.limits().record_size };
        // Three pages, so that the cases wrap the log around.
        let opened = FlashStore::open(flash, 0..3 * 4096, capacity).await;
        opened.map_err(|cause| StoreError::new(Failure::Unavailable, cause))
    }

    fn limits(&self) -> Limits {
        Limits::DEVICE
    }
}

/// Prints what `cargo test` would, and returns whether every case passed.
fn prove<F: Fixture>(store: &str, groups: &[&[Case]], fixture: impl Fn() -> F) -> bool {
    let mut passed = true;
    for case in groups.iter().copied().flatten() {
        let name = format_args!("{store}::{}", case.name());
        match block_on(case.run(fixture(), 0)) {
            Ok(()) => println!("test {name} ... ok"),
            Err(violation) => {
                println!("test {name} ... FAILED\n---- {name} stdout ----\n{violation}\nfailures:");
                passed = false;
            }
        }
    }
    passed
}

extern crate alloc;

#[cortex_m_rt::entry]
fn main() -> ! {
    use cases::{ACCOUNTS, CONTRACT, FULL, PROMISES, REOPENING, RESTART};

    static HEAP: ConstStaticCell<[MaybeUninit<u8>; 768 << 10]> =
        ConstStaticCell::new([MaybeUninit::uninit(); _]);
    board::init_heap(HEAP.take());
    let fixed = prove("fixed", &[CONTRACT, PROMISES, ACCOUNTS, FULL], Fixed::new);
    let flash =
        prove("flash", &[CONTRACT, PROMISES, ACCOUNTS, REOPENING, RESTART, FULL], Chip::new);
    println!("{}", Usage::now());
    semihosting::process::exit(i32::from(!(fixed && flash)))
}
