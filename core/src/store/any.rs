use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;

use futures_util::future::BoxFuture;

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

/// A call's own future in a box. An `async fn` around it would copy its arguments on every request.
type Call<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

trait DynStore: Send + Sync {
    fn shared(&self) -> bool;
    fn evicts(&self) -> bool;
    fn dyn_load<'a>(&'a self, key: &'a Key, known: Option<Known>) -> Call<'a, Loaded>;
    fn dyn_swap<'a>(&'a self, key: &'a Key, swap: Swap) -> Call<'a, Swapped>;
    fn dyn_touch<'a>(&'a self, key: &'a Key, touch: Touch) -> Call<'a, bool>;
    fn dyn_due(&self, query: Due) -> Call<'_, Page>;
    fn dyn_announce(&self, namespace: &Namespace, message: &[u8]);
    fn dyn_watch(&self, namespace: &Namespace) -> Option<Notices>;
}

impl<S: SendStore> DynStore for S {
    fn shared(&self) -> bool {
        self.is_shared()
    }

    fn evicts(&self) -> bool {
        self.may_evict()
    }

    fn dyn_load<'a>(&'a self, key: &'a Key, known: Option<Known>) -> Call<'a, Loaded> {
        Box::pin(self.load(key, known))
    }

    fn dyn_swap<'a>(&'a self, key: &'a Key, swap: Swap) -> Call<'a, Swapped> {
        Box::pin(self.swap(key, swap))
    }

    fn dyn_touch<'a>(&'a self, key: &'a Key, touch: Touch) -> Call<'a, bool> {
        Box::pin(self.touch(key, touch))
    }

    fn dyn_due(&self, query: Due) -> Call<'_, Page> {
        Box::pin(self.due(query))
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
