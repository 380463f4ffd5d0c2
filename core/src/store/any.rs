use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;

use async_trait::async_trait;

use super::{
    Due, Key, Known, Loaded, Namespace, Notices, Page, SendStore, StoreError, Swap, Swapped, Touch,
};

/// Any [`SendStore`] behind one type, for a store chosen at run time. Clones share the store.
#[derive(Clone)]
pub struct AnyStore(Arc<dyn DynStore>);

impl AnyStore {
    /// Hides the type of `store`.
    pub fn new(store: impl SendStore + 'static) -> Self {
        Self(Arc::new(store))
    }
}

impl fmt::Debug for AnyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnyStore").finish_non_exhaustive()
    }
}

#[async_trait]
trait DynStore: Send + Sync {
    fn shared(&self) -> bool;
    fn evicts(&self) -> bool;
    async fn dyn_load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError>;
    async fn dyn_swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError>;
    async fn dyn_touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError>;
    async fn dyn_due(&self, query: Due) -> Result<Page, StoreError>;
    fn dyn_announce(&self, namespace: &Namespace, message: &[u8]);
    fn dyn_watch(&self, namespace: &Namespace) -> Option<Notices>;
}

#[async_trait]
impl<S: SendStore> DynStore for S {
    fn shared(&self) -> bool {
        self.is_shared()
    }

    fn evicts(&self) -> bool {
        self.may_evict()
    }

    async fn dyn_load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        self.load(key, known).await
    }

    async fn dyn_swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        self.swap(key, swap).await
    }

    async fn dyn_touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        self.touch(key, touch).await
    }

    async fn dyn_due(&self, query: Due) -> Result<Page, StoreError> {
        self.due(query).await
    }

    fn dyn_announce(&self, namespace: &Namespace, message: &[u8]) {
        self.announce(namespace, message);
    }

    fn dyn_watch(&self, namespace: &Namespace) -> Option<Notices> {
        self.watch(namespace)
    }
}

impl SendStore for AnyStore {
    fn is_shared(&self) -> bool {
        self.0.shared()
    }

    fn may_evict(&self) -> bool {
        self.0.evicts()
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        self.0.dyn_load(key, known).await
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        self.0.dyn_swap(key, swap).await
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        self.0.dyn_touch(key, touch).await
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        self.0.dyn_due(query).await
    }

    fn announce(&self, namespace: &Namespace, message: &[u8]) {
        self.0.dyn_announce(namespace, message);
    }

    fn watch(&self, namespace: &Namespace) -> Option<Notices> {
        self.0.dyn_watch(namespace)
    }
}
