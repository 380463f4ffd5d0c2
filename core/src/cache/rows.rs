//! One shard's records: found by key, and ordered within each rank by when they are due.

use alloc::vec::Vec;

use hashbrown::HashTable;

use super::{Slot, prefetch};
use crate::Timestamp;
use crate::lifecycle::Rank;
use crate::record::Snapshot;

pub(crate) struct Row {
    pub(crate) slot: Slot,
    pub(crate) snapshot: Snapshot,
    /// Whether a write of unknown outcome may have left this copy behind the store.
    pub(crate) suspect: bool,
    /// Its position in its rank's heap.
    place: u32,
}

/// A row's position in the slab, which stays while the row does.
pub(super) type Handle = u32;

/// A touch leaves the heaps alone, so a due time may be early. It is never late.
#[derive(Default)]
pub(super) struct Rows {
    slab: Vec<Option<Row>>,
    free: Vec<Handle>,
    index: HashTable<Handle>,
    heaps: [Vec<(Timestamp, Handle)>; 4],
}

impl Rows {
    pub(super) fn find(&self, slot: Slot) -> Option<Handle> {
        self.index.find(slot.hash(), |handle| self.row(*handle).slot == slot).copied()
    }

    pub(super) fn row(&self, handle: Handle) -> &Row {
        self.slab[handle as usize].as_ref().expect("a handle names a row")
    }

    pub(super) fn row_mut(&mut self, handle: Handle) -> &mut Row {
        self.slab[handle as usize].as_mut().expect("a handle names a row")
    }

    /// The rows at `start` and after, in an order that other rows' coming and going does not change.
    pub(super) fn from(&self, start: Handle) -> impl Iterator<Item = (Handle, &Row)> {
        let rows = self.slab.get(start as usize..).unwrap_or_default();
        rows.iter().zip(start..).filter_map(|(row, handle)| Some((handle, row.as_ref()?)))
    }

    /// The rows of a rank with their due times. The first is the earliest, and the next are early.
    pub(super) fn earliest(&self, rank: Rank) -> &[(Timestamp, Handle)] {
        &self.heaps[rank as usize]
    }

    /// The row of any rank that is noted as due first.
    pub(super) fn head(&self) -> Option<(Timestamp, Handle)> {
        self.heaps.iter().filter_map(|heap| heap.first()).min_by_key(|(due, _)| *due).copied()
    }

    pub(super) fn insert(&mut self, slot: Slot, snapshot: Snapshot, due: Timestamp) {
        let handle = self.free.pop().unwrap_or_else(|| {
            if self.slab.len() == self.slab.capacity() {
                // Doubling would waste up to a row for each session.
                self.slab.reserve_exact(self.slab.len() / 2 + 4);
            }
            self.slab.push(None);
            self.slab.len() as Handle - 1
        });
        self.slab[handle as usize] = Some(Row { slot, snapshot, suspect: false, place: 0 });
        let next = self.free.last().map_or(self.slab.len(), |free| *free as usize);
        prefetch(self.slab.as_ptr().wrapping_add(next), size_of::<Row>() + 63);
        let slab = &self.slab;
        let rehash =
            |other: &Handle| slab[*other as usize].as_ref().map_or(0, |row| row.slot.hash());
        self.index.insert_unique(slot.hash(), handle, rehash);
        self.enqueue(handle, due);
    }

    pub(super) fn replace(
        &mut self,
        handle: Handle,
        snapshot: Snapshot,
        due: Timestamp,
    ) -> Snapshot {
        let (rank, place) = self.position(handle);
        let moves = rank != snapshot.outline.rank || due < self.earliest(rank)[place].0;
        if moves {
            self.dequeue(handle);
        }
        let row = self.row_mut(handle);
        row.suspect = false;
        let old = core::mem::replace(&mut row.snapshot, snapshot);
        if moves {
            self.enqueue(handle, due);
        }
        old
    }

    pub(super) fn remove(&mut self, handle: Handle) -> Row {
        self.dequeue(handle);
        let row = self.slab[handle as usize].take().expect("a handle names a row");
        if let Ok(entry) = self.index.find_entry(row.slot.hash(), |other| *other == handle) {
            entry.remove();
        }
        self.free.push(handle);
        row
    }

    pub(super) fn reschedule(&mut self, handle: Handle, due: Timestamp) {
        let (rank, place) = self.position(handle);
        self.sift(rank, place, (due, handle));
    }

    fn position(&self, handle: Handle) -> (Rank, usize) {
        let row = self.row(handle);
        (row.snapshot.outline.rank, row.place as usize)
    }

    fn enqueue(&mut self, handle: Handle, due: Timestamp) {
        let (rank, _) = self.position(handle);
        self.heaps[rank as usize].push((due, handle));
        self.sift(rank, self.earliest(rank).len() - 1, (due, handle));
    }

    fn dequeue(&mut self, handle: Handle) {
        let (rank, place) = self.position(handle);
        if let Some(last) = self.heaps[rank as usize].pop().filter(|last| last.1 != handle) {
            self.sift(rank, place, last);
        }
    }

    /// Moves the hole at `place` up or down to where `entry` belongs, and fills it.
    fn sift(&mut self, rank: Rank, mut place: usize, entry: (Timestamp, Handle)) {
        loop {
            let heap = self.earliest(rank);
            let parent = place.checked_sub(1).map(|above| above / 2);
            let children = 2 * place + 1..heap.len().min(2 * place + 3);
            let next = parent.filter(|parent| entry.0 < heap[*parent].0).or_else(|| {
                children.min_by_key(|child| heap[*child].0).filter(|child| heap[*child].0 < entry.0)
            });
            let occupant = next.map_or(entry, |next| heap[next]);
            self.heaps[rank as usize][place] = occupant;
            self.row_mut(occupant.1).place = place as u32;
            match next {
                Some(next) => place = next,
                None => return,
            }
        }
    }
}
