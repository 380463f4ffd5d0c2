//! A sound store passes, in each form of the macros.

use seshen_conformance::{Fixture, Limits};
use seshen_core::store::StoreError;
use seshen_memory::MemoryStore;

struct Memory(MemoryStore, Limits);

impl Fixture for Memory {
    type Store = MemoryStore;

    async fn open(&self) -> Result<MemoryStore, StoreError> {
        Ok(self.0.clone())
    }

    fn limits(&self) -> Limits {
        self.1
    }
}

mod on_a_runtime {
    use super::*;

    async fn start() -> Memory {
        tokio::task::yield_now().await;
        Memory(MemoryStore::new(), Limits::SERVER)
    }

    seshen_conformance::reopen_cases!(#[tokio::test] async start().await);
}

mod at_device_limits {
    use super::*;

    seshen_conformance::store_cases!(Memory(MemoryStore::new(), Limits::DEVICE));
}

/// Without a bug, so that each of its failures elsewhere is the bug's doing.
mod toy {
    use crate::toy::Toy;

    seshen_conformance::store_cases!(Toy::default());
    seshen_conformance::reopen_cases!(Toy::default());
    seshen_conformance::full_cases!(Toy::default());
}
