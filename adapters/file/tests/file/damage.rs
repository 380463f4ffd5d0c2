use std::fs;

use seshen_core::store::{Failure, Record, Urgency};

use crate::rig::*;

#[test]
fn no_flipped_bit_and_no_truncation_is_misread() {
    let (_guard, dir) = scratch();
    let store = Rig::open(&dir);
    store.put(1, 1, b"data");
    let good = fs::read(file(&dir, 1)).unwrap();
    let (touch_stamp, spare_room) = (36..64, good.len() - 16..);
    let check = |bytes: &[u8], harmless: bool| {
        fs::write(file(&dir, 1), bytes).unwrap();
        let expected = if harmless { record(1, b"data") } else { Record::damaged() };
        assert_eq!(store.get(1), Some(expected), "{bytes:?}");
    };
    for offset in 0..good.len() {
        check(&good[..offset], spare_room.contains(&offset));
        for bit in 0..8 {
            let mut flipped = good.clone();
            flipped[offset] ^= 1 << bit;
            check(&flipped, touch_stamp.contains(&offset) || spare_room.contains(&offset));
        }
    }
}

#[test]
fn a_damaged_file_is_due_at_once_and_costs_only_itself() {
    let (_guard, dir) = scratch();
    let store = Rig::open(&dir);
    (1..=3).for_each(|n| store.put(n, 1, b"data"));
    drop(store);
    fs::write(file(&dir, 2), []).unwrap();
    fs::copy(file(&dir, 1), file(&dir, 3)).unwrap();

    let store = Rig::open(&dir);
    assert_eq!(store.due(0), [2, 3]);
    for n in [2, 3] {
        assert_eq!(store.get(n), Some(Record::damaged()));
        store.delete(n, 0);
        assert!(!file(&dir, n).exists());
    }
    assert_eq!(store.due(u64::MAX), [1]);
    assert_eq!(store.get(1), Some(record(1, b"data")));
}

#[test]
fn damage_deep_in_a_large_file_makes_it_due_once_it_is_read() {
    let (_guard, dir) = scratch();
    Rig::open(&dir).put(1, 1, &[7; 10_000]);
    fs::File::options().write(true).open(file(&dir, 1)).unwrap().set_len(9000).unwrap();
    let store = Rig::open(&dir);
    assert_eq!(store.get(1), Some(Record::damaged()));
    assert_eq!(store.due(0), [1]);
}

#[test]
fn a_newer_format_is_an_error_and_is_left_alone() {
    let (_guard, dir) = scratch();
    drop(Rig::open(&dir));
    let newer = b"seshen\x02\xfd and whatever follows";
    fs::write(file(&dir, 1), newer).unwrap();

    let store = Rig::open(&dir);
    let overwrite = store.swap(1, step(1, b"x", Urgency::Ending));
    for error in [store.load(1).unwrap_err(), overwrite.unwrap_err()] {
        assert_eq!(error.failure(), Failure::Unavailable);
        assert!(error.to_string().contains("a newer Seshen wrote this file, in format 2"));
    }
    assert_eq!(store.due(1 << 47), [0; 0]);
    assert_eq!(fs::read(file(&dir, 1)).unwrap(), newer);
}
