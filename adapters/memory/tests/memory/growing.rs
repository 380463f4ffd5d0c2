use futures_executor::block_on;
use seshen_core::store::{
    Due, Expect, Key, Kind, Namespace, Put, Record, Store, Swap, Swapped, Touch, Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_memory::MemoryStore;

fn key(n: u8) -> Key {
    Key { namespace: Namespace::default(), kind: Kind::Session, id: Id::from_bytes([n; 16]) }
}

fn create(store: &MemoryStore, n: u8, due: u64) {
    let record =
        Record { version: Version(1), accessed: Timestamp::default(), data: [n][..].into() };
    let due = Timestamp::from_millis(due);
    let put = Some(Put { record, due, amends: None, forget_after: None });
    let swap = Swap { expect: Expect::Absent, put, urgency: Urgency::Ordinary };
    assert_eq!(block_on(store.swap(&key(n), swap)).unwrap(), Swapped::Applied);
}

/// Walks the index one record at a time, and puts off each record that it meets.
fn walk_rescheduling(store: &MemoryStore, by: Timestamp) -> Vec<u8> {
    let Key { namespace, kind, .. } = key(0);
    let (mut seen, mut cursor) = (Vec::new(), None);
    loop {
        let page = block_on(store.due(Due { namespace, kind, by, cursor, limit: 1 })).unwrap();
        for n in page.ids.iter().map(|id| id.as_bytes()[0]) {
            let due = Some(Timestamp::from_millis(1000));
            let touch = Touch { version: Version(1), accessed: None, due };
            assert!(block_on(store.touch(&key(n), touch)).unwrap());
            seen.push(n);
        }
        cursor = page.next;
        if cursor.is_none() {
            return seen;
        }
    }
}

#[test]
fn a_sweep_meets_the_longest_due_first() {
    let store = MemoryStore::new();
    for (n, due) in [(1, 30), (2, 10), (3, 31), (4, 20)] {
        create(&store, n, due);
    }
    assert_eq!(walk_rescheduling(&store, Timestamp::from_millis(30)), [2, 4, 1]);
    assert_eq!(walk_rescheduling(&store, Timestamp::from_millis(31)), [3]);
}

#[test]
fn a_full_listing_meets_a_rescheduled_record_once() {
    let store = MemoryStore::new();
    (1..=3).for_each(|n| create(&store.clone(), n, 5));
    assert_eq!(walk_rescheduling(&store, Timestamp::MAX), [1, 2, 3]);
}
