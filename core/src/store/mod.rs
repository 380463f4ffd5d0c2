//! The store port.
//!
//! Stores are dumb: they keep opaque versioned records, each with a last access and a due time.
//! Every rule about sessions lives in the core. Implement [`SendStore`] for a server, or [`Store`]
//! for a driver that cannot leave its thread, and prove it with `seshen-conformance`.

#[cfg(target_has_atomic = "ptr")]
mod any;
mod error;
mod key;
mod messages;
mod none;

#[cfg(target_has_atomic = "ptr")]
pub use any::AnyStore;
pub use error::{Failure, StoreError};
pub use key::{InvalidNamespace, Key, Kind, Namespace};
pub use messages::{
    Cursor, Data, Due, Expect, Known, Loaded, Notice, Notices, Page, Put, Record, Swap, Swapped,
    Touch, Urgency, Version,
};
pub use none::NoStore;

/// Where records live.
///
/// Each call is atomic, and sees every call that returned before it began.
///
/// The core drops a call that outlasts `store_timeout`, or whose request is cancelled. A dropped
/// call takes effect whole or not at all, and the store stays usable. In a store that is not
/// shared, it cannot take effect after a later call on the same key has returned.
#[allow(async_fn_in_trait, reason = "`SendStore` is the form with `Send` futures")]
pub trait Store {
    /// Whether other nodes may change the records, so that a cached copy must be checked.
    fn is_shared(&self) -> bool;

    /// Whether the store may drop an account's record unasked, as Redis does under `allkeys-lru`.
    ///
    /// The core then checks on each request that a session's account still lists it.
    fn may_evict(&self) -> bool {
        false
    }

    /// Reads a record, byte for byte as it was written.
    ///
    /// If `known` has the current version, answers [`Loaded::Unchanged`] and applies its touch.
    /// Otherwise it changes nothing.
    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError>;

    /// Creates, replaces or deletes a record and its due time, only if it is as expected.
    ///
    /// A conflict changes nothing, and returns what is there. A swap is applied at most once: if
    /// its outcome is unknown, fail with [`Failure::Indeterminate`] and never send it again. In a
    /// durable store, an applied swap survives a crash.
    ///
    /// A delete that expects [`Expect::Absent`] is applied if there is no record, and removes any
    /// entry that a forgotten record left in the due index.
    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError>;

    /// Moves the last access or the due time forward, and says whether the version was current.
    ///
    /// It never creates a record, moves a time back, or changes the version or the data. With
    /// another version it changes nothing. A crash may undo a touch.
    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError>;

    /// Lists a page of the records that are due, at a cost that does not grow with the others.
    ///
    /// A walk from no cursor to the end yields, once, each record that stayed due and unchanged
    /// meanwhile, even if the caller deletes or reschedules those that it has seen. It yields no
    /// record that was deleted, or not due, all the while.
    async fn due(&self, query: Due) -> Result<Page, StoreError>;

    /// Sends a message to all who [`watch`](Self::watch) the namespace, if that is possible
    /// without waiting. Messages are hints: any may be lost.
    fn announce(&self, namespace: &Namespace, message: &[u8]) {
        let _ = (namespace, message);
    }

    /// Listens to announcements. Where a store has none, the core polls.
    fn watch(&self, namespace: &Namespace) -> Option<Notices> {
        let _ = namespace;
        None
    }
}

/// A [`Store`] whose calls can move between threads. Implement its methods with `async fn`.
pub trait SendStore: Send + Sync {
    /// See [`Store::is_shared`].
    fn is_shared(&self) -> bool;

    /// See [`Store::may_evict`].
    fn may_evict(&self) -> bool {
        false
    }

    /// See [`Store::load`].
    fn load(
        &self,
        key: &Key,
        known: Option<Known>,
    ) -> impl Future<Output = Result<Loaded, StoreError>> + Send;

    /// See [`Store::swap`].
    fn swap(
        &self,
        key: &Key,
        swap: Swap,
    ) -> impl Future<Output = Result<Swapped, StoreError>> + Send;

    /// See [`Store::touch`].
    fn touch(
        &self,
        key: &Key,
        touch: Touch,
    ) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// See [`Store::due`].
    fn due(&self, query: Due) -> impl Future<Output = Result<Page, StoreError>> + Send;

    /// See [`Store::announce`].
    fn announce(&self, namespace: &Namespace, message: &[u8]) {
        let _ = (namespace, message);
    }

    /// See [`Store::watch`].
    fn watch(&self, namespace: &Namespace) -> Option<Notices> {
        let _ = namespace;
        None
    }
}

impl<S: SendStore> Store for S {
    fn is_shared(&self) -> bool {
        SendStore::is_shared(self)
    }

    fn may_evict(&self) -> bool {
        SendStore::may_evict(self)
    }

    fn load(
        &self,
        key: &Key,
        known: Option<Known>,
    ) -> impl Future<Output = Result<Loaded, StoreError>> {
        SendStore::load(self, key, known)
    }

    fn swap(&self, key: &Key, swap: Swap) -> impl Future<Output = Result<Swapped, StoreError>> {
        SendStore::swap(self, key, swap)
    }

    fn touch(&self, key: &Key, touch: Touch) -> impl Future<Output = Result<bool, StoreError>> {
        SendStore::touch(self, key, touch)
    }

    fn due(&self, query: Due) -> impl Future<Output = Result<Page, StoreError>> {
        SendStore::due(self, query)
    }

    fn announce(&self, namespace: &Namespace, message: &[u8]) {
        SendStore::announce(self, namespace, message);
    }

    fn watch(&self, namespace: &Namespace) -> Option<Notices> {
        SendStore::watch(self, namespace)
    }
}
