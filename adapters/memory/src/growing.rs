#[cfg(target_has_atomic = "ptr")]
use alloc::sync::Arc;
use core::fmt;

#[cfg(not(target_has_atomic = "ptr"))]
use portable_atomic_util::Arc;
use seshen_core::store::{
    Data, Due, Key, Known, Loaded, Page, Record, SendStore, StoreError, Swap, Swapped, Touch,
};

use crate::index::{Index, Stamp, touch_of};
use crate::lock::Lock;

/// A store on the heap, with no limit of its own. Clones share the records.
///
/// It counts as shared, so managers on it behave as the nodes of a cluster do.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Lock<Index<Data>>>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many records it holds, of every kind and namespace.
    pub fn len(&self) -> usize {
        self.0.with(|index| index.len())
    }

    /// Whether it holds no records.
    pub fn is_empty(&self) -> bool {
        self.0.with(|index| index.is_empty())
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("len", &self.len()).finish()
    }
}

fn record(index: &Index<Data>, key: &Key) -> Option<Record> {
    index.get(key).map(|(stamp, data)| stamp.record(data.clone()))
}

impl SendStore for MemoryStore {
    fn is_shared(&self) -> bool {
        true
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        Ok(self.0.with(|index| match known.and_then(|known| index.touch(key, touch_of(known))) {
            Some(stamp) => Loaded::Unchanged { accessed: stamp.accessed },
            None => record(index, key).map_or(Loaded::Missing, Loaded::Found),
        }))
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        Ok(self.0.with(|index| {
            let current = index.get(key).map(|(stamp, _)| *stamp);
            if !Stamp::meets(current, swap.expect) {
                return Swapped::Conflict(record(index, key));
            }
            match swap.put {
                Some(put) => index.insert(key, Stamp::of(&put, current), put.record.data),
                None => index.remove(key),
            }
            Swapped::Applied
        }))
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        Ok(self.0.with(|index| index.touch(key, touch).is_some()))
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        Ok(self.0.with(|index| index.due(&query)))
    }
}
