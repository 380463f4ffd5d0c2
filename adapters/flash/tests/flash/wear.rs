use seshen_core::store::Record;
use seshen_flash::Capacity;
use seshen_flash::emulated::EmulatedFlash;

use crate::rig::*;

const MINUTE: u64 = 60_000;

#[test]
fn reading_rescheduling_and_booting_write_nothing() {
    let rig = Rig::small();
    rig.set(1, Some(&record(1, 8)));
    let rig = rig.reboot();
    rig.touch(1, 1, None, Some(100 * MINUTE));
    rig.touch(1, 1, Some(MINUTE), None);
    assert_eq!(rig.get(1).unwrap().accessed, at(MINUTE));
    assert_eq!(rig.flash.work(), 0);
}

#[test]
fn a_reboot_takes_back_less_than_66_seconds_of_use() {
    let rig = Rig::small();
    rig.set(1, Some(&record(1, 8)));
    for now in (1000..5 * MINUTE).step_by(1000) {
        rig.touch(1, 1, Some(now), None);
        assert!(now - rig.reboot().get(1).unwrap().accessed.as_millis() < 66_000);
    }
}

/// Keys 0 to 3 are sessions, and key 4 is their account.
#[test]
fn a_busy_month_costs_this_many_erases_and_spreads_them_evenly() {
    let rig = Rig::<4096>::boot(EmulatedFlash::new(4), Capacity { records: 24, record_size: 512 });
    let formatting = rig.erases();
    let mut versions = 1..;
    let mut write = |n, size, now| {
        let version = versions.next().unwrap();
        rig.set(n, Some(&Record { accessed: at(now), ..record(version, size) }));
        version
    };
    for visit in 0..30 * 10 {
        let (session, start) = (visit as u8 % 4, visit * 144 * MINUTE);
        // A login marks the session, takes a seat and binds. Five changes follow.
        write(4, 100, start);
        let version = (0..2 + 5).map(|_| write(session, 160, start)).max().unwrap();
        (1..=12).for_each(|n| rig.touch(session, version, Some(start + n * 5 * MINUTE), None));
        write(session, 176, start);
        write(4, 80, start);
        rig.set(session, None);
    }
    assert_eq!(rig.erases() - formatting, 364);
    let erases = rig.flash.erases();
    assert!(erases.iter().max().unwrap() - erases.iter().min().unwrap() <= 1, "{erases:?}");
}
