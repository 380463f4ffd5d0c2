//! Bookkeeping for any store that keeps its records' versions and times in RAM: an [`Index`]
//! that grows, or a [`Ledger`] of fixed capacity.

mod ledger;
mod paging;
mod stamp;

use alloc::collections::{BTreeMap, BTreeSet};
use core::ops::Bound;

use seshen_core::store::{Due, Key, Kind, Namespace, Page, Touch};
use seshen_core::{Id, Timestamp};

pub use ledger::{LEASE_SLOTS, Ledger, Limits, Slot};
use paging::{Place, page, resume_after};
pub use stamp::{ENDING_GROWTH, Stamp, must_fit, touch_of};

/// A [`Stamp`] and a value for each key, with the keys also ordered by due time.
#[derive(Debug)]
pub struct Index<V> {
    shelves: BTreeMap<(Namespace, Kind), Shelf<V>>,
}

/// The records of one kind in one namespace.
#[derive(Debug)]
struct Shelf<V> {
    rows: BTreeMap<Id, (Stamp, V)>,
    by_due: BTreeSet<Place>,
}

impl<V> Default for Index<V> {
    fn default() -> Self {
        Self { shelves: BTreeMap::new() }
    }
}

impl<V> Index<V> {
    /// How many records there are.
    pub fn len(&self) -> usize {
        self.shelves.values().map(|shelf| shelf.rows.len()).sum()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.shelves.is_empty()
    }

    /// What `key` holds.
    pub fn get(&self, key: &Key) -> Option<&(Stamp, V)> {
        self.shelves.get(&(key.namespace, key.kind))?.rows.get(&key.id)
    }

    /// Every record, in the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (Key, &(Stamp, V))> {
        self.shelves.iter().flat_map(|(&(namespace, kind), shelf)| {
            shelf.rows.iter().map(move |(&id, row)| (Key { namespace, kind, id }, row))
        })
    }

    /// Creates or replaces a record.
    pub fn insert(&mut self, key: &Key, stamp: Stamp, value: V) {
        let empty = || Shelf { rows: BTreeMap::new(), by_due: BTreeSet::new() };
        let shelf = self.shelves.entry((key.namespace, key.kind)).or_insert_with(empty);
        if let Some((replaced, _)) = shelf.rows.insert(key.id, (stamp, value)) {
            shelf.by_due.remove(&(replaced.due, key.id));
        }
        shelf.by_due.insert((stamp.due, key.id));
    }

    /// Deletes a record, if there is one.
    pub fn remove(&mut self, key: &Key) {
        let Some(shelf) = self.shelves.get_mut(&(key.namespace, key.kind)) else { return };
        if let Some((removed, _)) = shelf.rows.remove(&key.id) {
            shelf.by_due.remove(&(removed.due, key.id));
        }
        if shelf.rows.is_empty() {
            self.shelves.remove(&(key.namespace, key.kind));
        }
    }

    /// Applies `touch` and returns the new stamp, if the record has the version that it names.
    pub fn touch(&mut self, key: &Key, touch: Touch) -> Option<Stamp> {
        let shelf = self.shelves.get_mut(&(key.namespace, key.kind))?;
        let (stamp, _) = shelf.rows.get_mut(&key.id)?;
        let touched = stamp.touched(touch)?;
        if touched.due != stamp.due {
            shelf.by_due.remove(&(stamp.due, key.id));
            shelf.by_due.insert((touched.due, key.id));
        }
        *stamp = touched;
        Some(touched)
    }

    /// A page of the records that are due, found without looking at the others.
    pub fn due(&self, query: &Due) -> Page {
        let Some(shelf) = self.shelves.get(&(query.namespace, query.kind)) else {
            return Page::default();
        };
        let after = resume_after(query).map_or(Bound::Unbounded, Bound::Excluded);
        if query.by == Timestamp::MAX {
            // In the order of ids, a full listing meets even a busy record exactly once.
            let rest = shelf.rows.range((after.map(|(_, id)| id), Bound::Unbounded));
            page(query, rest.map(|(&id, (stamp, _))| (stamp.due, id)))
        } else {
            let rest = shelf.by_due.range((after, Bound::Unbounded));
            page(query, rest.copied().take_while(|&(due, _)| due <= query.by))
        }
    }
}
