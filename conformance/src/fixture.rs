use seshen_core::store::{Store, StoreError};

/// A place to keep records, such as a directory, a server or a flash chip, for one case.
///
/// Each case gets a new fixture, and drops it at the end. It also works in a namespace of its own,
/// so fixtures may share a server.
#[allow(async_fn_in_trait, reason = "a case runs on one thread, and needs no `Send` future")]
pub trait Fixture: 'static {
    /// The store under test. It need not be `Send` or `Clone`.
    type Store: Store + 'static;

    /// Opens a store on this fixture's records.
    ///
    /// If the store [is shared](Store::is_shared), this is called twice, and the two must act as
    /// two nodes would. The reopening cases call it again once every earlier store is dropped.
    async fn open(&self) -> Result<Self::Store, StoreError>;

    /// How much the cases may ask of the store.
    fn limits(&self) -> Limits {
        Limits::SERVER
    }
}

/// How much the cases may ask of a store, and of the machine that runs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The size of the largest record, in bytes; at least 256. Only one is that large at a time.
    pub record_size: usize,
    /// The number of small records held at once; at least 8.
    pub records: usize,
    /// The number of calls in flight at once; at least 4.
    pub concurrency: usize,
}

impl Limits {
    /// A session of 1 MiB with its metadata, and 200 simultaneous requests.
    pub const SERVER: Self = Self { record_size: (1 << 20) + 4096, records: 256, concurrency: 200 };

    /// What fits a microcontroller with 64 KiB of RAM.
    pub const DEVICE: Self = Self { record_size: 512, records: 12, concurrency: 4 };
}
