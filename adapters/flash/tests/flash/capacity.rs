use seshen_core::store::{Failure, Record, Urgency};
use seshen_flash::Capacity;
use seshen_flash::emulated::EmulatedFlash;

use crate::rig::*;

/// Keeps the store as full as it admits with records of awkward sizes, and ends one now and then.
fn churn_when_full<const WORD: usize>(pages: usize) {
    let capacity = Capacity { records: 12, record_size: 300 };
    let rig = Rig::<1024, WORD>::boot(EmulatedFlash::new(pages), capacity);
    let mut model: [Option<Record>; 14] = Default::default();
    let mut refusals = 0;
    for step in 1..400 {
        let n = step * step / 5 % model.len();
        let swap = |from: &Option<Record>, to: &Option<Record>, urgency| {
            rig.swap(n as u8, change(from.as_ref(), to.as_ref(), urgency))
        };
        if let (Some(old), 0) = (&model[n], step % 6) {
            let tombstone = Some(record(step as u64, old.data.len() + 16));
            assert_eq!(swap(&model[n].take(), &tombstone, Urgency::Ending), Ok(()));
            assert_eq!(swap(&tombstone, &None, Urgency::Cleanup), Ok(()));
            continue;
        }
        let (next, work) = (Some(record(step as u64, 1 + step * 131 % 300)), rig.flash.work());
        match swap(&model[n], &next, Urgency::Critical) {
            Ok(()) => model[n] = next,
            Err(failure) => {
                assert_eq!((failure, rig.flash.work()), (Failure::Full, work));
                refusals += 1;
            }
        }
    }
    assert!(refusals > 20, "the store was full only {refusals} times");
    let rebooted = rig.reboot();
    assert_eq!(std::array::from_fn(|n| rebooted.get(n as u8)), model);
}

#[test]
fn a_full_flash_refuses_without_wear_and_every_ending_fits() {
    churn_when_full::<1>(3);
    churn_when_full::<4>(5);
    churn_when_full::<32>(7);
}

#[test]
fn an_oversized_record_is_refused() {
    let rig = Rig::small();
    let create = |size| rig.swap(1, change(None, Some(&record(1, size)), Urgency::Ordinary));
    assert_eq!(create(SMALL.record_size + 1), Err(Failure::Full));
    assert_eq!(create(SMALL.record_size), Ok(()));
}

/// The figure in docs/flash-store.md.
#[test]
fn three_pages_hold_twenty_records() {
    let rig = Rig::<4096>::boot(EmulatedFlash::new(3), Capacity { records: 24, record_size: 512 });
    let create = |n| rig.swap(n, change(None, Some(&record(1, 180)), Urgency::Critical));
    assert_eq!((0..24).take_while(|&n| create(n).is_ok()).count(), 20);
}
