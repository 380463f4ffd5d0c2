use std::fs;

use futures_util::FutureExt;
use seshen_core::store::{Record, Store, Urgency};

use crate::rig::*;

/// The checksums agree with zlib's CRC-32.
#[test]
fn the_format_is_pinned() {
    let (_guard, dir) = scratch();
    let store = Rig::open(&dir);
    store.put(0xab, 1, b"hi");
    store.touch(0xab, 1, 200, 2000);
    let bytes = fs::read(dir.join("session.seshen.abababababababababababababababab.seshen"));
    let hex: String = bytes.unwrap().iter().map(|byte| format!("{byte:02x}")).collect();
    let golden = [
        "73657368656e01fe",
        "01000000000000006400000000000000e803000000000000dc1cc20c",
        "0100000000000000c800000000000000d00700000000000046354542",
        "0200000000000000e04e6020",
        "6869",
        "00000000000000000000000000000000",
    ];
    assert_eq!(hex, golden.concat());
}

#[test]
fn records_touches_and_deletions_come_back() {
    let (_guard, dir) = scratch();
    let store = Rig::open(&dir);
    let large = vec![7; 1 << 20];
    store.put(1, 1, b"small");
    store.put(2, 1, &large);
    store.put(3, 1, b"deleted");
    store.touch(2, 1, 200, 2000);
    store.delete(3, 1);
    drop(store);

    let store = Rig::open(&dir);
    assert_eq!([store.due(999), store.due(1999), store.due(2000)], [&[][..], &[1], &[1, 2]]);
    assert_eq!(store.get(1), Some(record(1, b"small")));
    assert_eq!(store.get(2), Some(Record { accessed: at(200), ..record(1, &large) }));
    assert_eq!(store.get(3), None);
}

#[test]
fn a_dropped_swap_never_lands_after_a_later_call() {
    let (_guard, dir) = scratch();
    let store = Rig::open(&dir);
    let seen = (0..50).map(|n| {
        let key = key(n);
        let mut swap = Box::pin(store.0.swap(&key, step(1, b"dropped", Urgency::Ordinary)));
        let _ = swap.as_mut().now_or_never();
        // Gives a thread more and more of a chance to start on it.
        (0..n).for_each(|_| std::thread::yield_now());
        drop(swap);
        store.get(n)
    });
    let seen: Vec<_> = seen.collect();
    drop(store);
    let store = Rig::open(&dir);
    assert_eq!((0..50).map(|n| store.get(n)).collect::<Vec<_>>(), seen);
}
