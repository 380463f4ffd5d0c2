//! Hides the types of a fixture and its store, so that the cases are not generic.

use alloc::boxed::Box;
use alloc::rc::Rc;

use async_trait::async_trait;
use seshen_core::store::{
    Due, Key, Known, Loaded, Namespace, Notices, Page, Store, StoreError, Swap, Swapped, Touch,
};

use crate::Fixture;

/// An open store. Clones share it.
#[derive(Clone)]
pub(crate) struct Handle(Rc<dyn LocalStore>);

impl Handle {
    pub(crate) fn opener(fixture: impl Fixture) -> Box<dyn Opener> {
        Box::new(fixture)
    }
}

#[async_trait(?Send)]
pub(crate) trait Opener {
    async fn open_handle(&self) -> Result<Handle, StoreError>;
}

#[async_trait(?Send)]
impl<F: Fixture> Opener for F {
    async fn open_handle(&self) -> Result<Handle, StoreError> {
        Ok(Handle(Rc::new(self.open().await?)))
    }
}

#[async_trait(?Send)]
trait LocalStore {
    fn shared(&self) -> bool;
    fn evicts(&self) -> bool;
    async fn dyn_load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError>;
    async fn dyn_swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError>;
    async fn dyn_touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError>;
    async fn dyn_due(&self, query: Due) -> Result<Page, StoreError>;
    fn dyn_announce(&self, namespace: &Namespace, message: &[u8]);
    fn dyn_watch(&self, namespace: &Namespace) -> Option<Notices>;
}

#[async_trait(?Send)]
impl<S: Store> LocalStore for S {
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

impl Store for Handle {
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
