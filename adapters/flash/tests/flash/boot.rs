use std::ops::Range;

use futures_executor::block_on;
use sequential_storage::cache::Cache;
use sequential_storage::map::{MapConfig, MapStorage};
use seshen_core::store::Record;
use seshen_flash::emulated::EmulatedFlash;
use seshen_flash::{Capacity, Error, FlashStore};

use crate::rig::*;

fn refusal(flash: &EmulatedFlash<512>, range: Range<u32>, capacity: Capacity) -> Error {
    let before = flash.image();
    let error = block_on(FlashStore::open(flash.clone(), range, capacity)).unwrap_err();
    assert!(flash.image() == before, "a refusal changed the flash");
    error
}

#[test]
fn the_format_is_pinned() {
    let rig = Rig::small();
    rig.set(0xab, Some(&record(7, 2)));
    rig.set(0xab, None);
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let page = &rig.flash.image()[..512];
    let items = [
        // The mark of a page in use.
        "00000000",
        // The log's header, then slot 0, format 1, the stamp, the key and the data.
        "dcd7561f340089e8",
        "00016400000000000000e8030000000000000700000000000000",
        "abababababababababababababababab730673657368656e0707",
        // The deletion, padded to a word.
        "36403adf0a00bded",
        "000164000000000000000000",
    ];
    assert_eq!(hex(&page[..84]), items.concat());
    assert_eq!(&page[488..], b"seshen..\xff\xff\xff\xff\xff\xff\xff\xffseshen..");
}

#[test]
fn a_newer_format_is_left_alone_until_it_is_formatted() {
    let rig = Rig::small();
    rig.set(1, Some(&record(1, 8)));
    // Appends an item of format 2 to the first page, which the log sees without its trailer.
    let mut image = rig.flash.image();
    let pages = EmulatedFlash::<488>::from_image([&image[..488], &[0xff]].concat());
    let mut log = MapStorage::new(pages.clone(), MapConfig::new(0..976), Cache::new_uncached());
    block_on(log.store_item(&mut [0; 128], &1u8, &[2u8; 20])).unwrap();
    image[..488].copy_from_slice(&pages.image()[..488]);
    let flash = EmulatedFlash::from_image(image);

    assert_eq!(refusal(&flash, flash.range(), SMALL), Error::NewerFormat);
    block_on(FlashStore::format(flash.clone(), flash.range(), SMALL)).unwrap();
    assert_eq!(Rig::boot(flash, SMALL).get(1), None);
}

#[test]
fn a_capacity_below_what_is_stored_is_refused() {
    let roomy = Capacity { records: 4, record_size: 200 };
    let rig = Rig::<512>::boot(EmulatedFlash::new(12), roomy);
    (0..4).for_each(|n| rig.set(n, Some(&record(1, if n == 0 { 200 } else { 8 }))));
    for capacity in [Capacity { records: 1, ..roomy }, Capacity { record_size: 8, ..roomy }] {
        assert_eq!(refusal(&rig.flash, rig.flash.range(), capacity), Error::Outgrown);
    }
}

#[test]
fn an_impossible_range_or_capacity_is_refused() {
    let flash = EmulatedFlash::new(4);
    for (start, end) in [(0, 512), (1, 1025), (0, 1500), (1024, 2560), (1024, 0)] {
        assert_eq!(refusal(&flash, start..end, SMALL), Error::Range);
    }
    for (records, record_size) in [(0, 8), (254, 8), (200, 8), (1, 512), (1, usize::MAX)] {
        assert_eq!(refusal(&flash, 0..2048, Capacity { records, record_size }), Error::Capacity);
    }
}

#[test]
fn nothing_outside_the_range_changes() {
    let flash = EmulatedFlash::<512>::from_image(vec![0x5a; 5 * 512]);
    let store = block_on(FlashStore::format(flash.clone(), 512..2048, SMALL)).unwrap();
    let mut rig = Rig::small();
    rig.store = store;
    (1..50).for_each(|version| rig.set(1, Some(&record(version, 40))));
    let image = flash.image();
    assert!(image[..512].iter().chain(&image[2048..]).all(|&byte| byte == 0x5a));
}

#[test]
fn clearing_deletes_every_record_and_costs_nothing_when_there_is_none() {
    let rig = Rig::small();
    (0..3).for_each(|n| rig.set(n, Some(&record(1, 8))));
    block_on(rig.store.clear()).unwrap();
    let rebooted = rig.reboot();
    assert!((0..3).all(|n| rig.get(n).is_none() && rebooted.get(n).is_none()));
    block_on(rebooted.store.clear()).unwrap();
    assert_eq!(rebooted.flash.work(), 0);
}

#[test]
fn the_latest_time_outlives_its_record() {
    let rig = Rig::small();
    assert_eq!(rig.store.latest(), at(0));
    rig.set(1, Some(&record(1, 8)));
    rig.set(2, Some(&Record { accessed: at(5000), ..record(1, 8) }));
    rig.set(2, None);
    (2..60).for_each(|version| rig.set(1, Some(&record(version, 40))));
    assert_eq!(rig.reboot().store.latest(), at(5000));
}

#[test]
fn a_record_that_decays_is_damaged_and_does_not_go_back_to_an_older_state() {
    let rig = Rig::small();
    rig.set(1, Some(&record(1, 40)));
    rig.set(1, Some(&record(2, 40)));
    rig.flash.flip(rig.flash.image().windows(40).position(|data| data == [2; 40]).unwrap(), 0x10);
    assert_eq!(rig.get(1), Some(Record::damaged()));
    rig.set(1, None);
    assert_eq!(rig.reboot().get(1), None);
}
