use seshen_conformance::{Fixture, Limits, store_cases};
use seshen_core::store::{Store, StoreError};
use seshen_memory::{FixedStore, MemoryStore};

struct Shared<S>(S, Limits);

impl<S: Store + Clone + 'static> Fixture for Shared<S> {
    type Store = S;

    async fn open(&self) -> Result<S, StoreError> {
        Ok(self.0.clone())
    }

    fn limits(&self) -> Limits {
        self.1
    }
}

store_cases!(Shared(MemoryStore::new(), Limits::SERVER));

mod fixed {
    use seshen_conformance::full_cases;

    use super::*;

    fn fixture<const RECORDS: usize>() -> Shared<&'static FixedStore<RECORDS, 4096>> {
        Shared(Box::leak(Box::default()), Limits::DEVICE)
    }

    store_cases!(fixture::<24>());
    full_cases!(fixture::<24>());

    mod out_of_records {
        use super::*;

        full_cases!(fixture::<6>());
    }
}
