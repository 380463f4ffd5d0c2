use super::{Due, Key, Known, Loaded, Page, SendStore, StoreError, Swap, Swapped, Touch};

/// The store type of a manager that has none. It has no values.
#[derive(Clone, Copy, Debug)]
pub enum NoStore {}

impl SendStore for NoStore {
    fn is_shared(&self) -> bool {
        match *self {}
    }

    async fn load(&self, _: &Key, _: Option<Known>) -> Result<Loaded, StoreError> {
        match *self {}
    }

    async fn swap(&self, _: &Key, _: Swap) -> Result<Swapped, StoreError> {
        match *self {}
    }

    async fn touch(&self, _: &Key, _: Touch) -> Result<bool, StoreError> {
        match *self {}
    }

    async fn due(&self, _: Due) -> Result<Page, StoreError> {
        match *self {}
    }
}
