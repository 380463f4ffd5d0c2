//! Which sessions outlast a reboot, with each kind of clock.

use std::time::Duration;

use seshen_embassy::{Downtime, StartError};
use seshen_flash::emulated::{EmulatedFlash, Tear};

use crate::board::*;
use crate::time::{self, MINUTE, RTC, SECOND, YEAR};

fn powered_time() -> Downtime {
    Downtime::ignored(2 * MINUTE)
}

#[test]
fn with_no_clock_a_reboot_ends_every_session() {
    let board = Board::new(Downtime::default);
    let token = board.admin();
    let board = board.reboot_after(Duration::ZERO);
    assert!(!board.serves(&token));
    assert_eq!(block_on(board.sessions.list("admin")).unwrap().len(), 0);
}

#[test]
fn with_a_clock_the_downtime_counts_as_idle() {
    for (off, lives) in [(DEADLINE - 5 * SECOND, true), (DEADLINE, false), (YEAR, false)] {
        let board = Board::new(with_rtc);
        let token = board.admin();
        assert_eq!(board.reboot_after(off).serves(&token), lives, "after {off:?}");
    }
}

#[test]
fn a_logout_outlasts_a_reboot_and_spares_other_sessions() {
    for downtime in [with_rtc, powered_time] {
        let board = Board::new(downtime);
        let (leaving, staying) = (board.admin(), board.admin());
        board.request(&leaving, async |session| session.logout().await).unwrap();
        let board = board.reboot_after(SECOND);
        assert_eq!((board.serves(&leaving), board.serves(&staying)), (false, true));
    }
}

#[test]
fn powered_time_ignores_the_downtime_and_adds_up_across_boots() {
    let mut board = Board::new(powered_time);
    let token = board.admin();
    for _ in 0..2 {
        board.run(15 * MINUTE);
        board = board.reboot_after(YEAR);
        assert!(board.knows(&token));
    }
    board.run(5 * MINUTE);
    assert!(!board.knows(&token));
}

#[test]
fn a_device_that_keeps_rebooting_still_expires_its_sessions() {
    let mut board = Board::new(powered_time);
    let token = board.admin();
    for _ in 0..DEADLINE.as_secs() / 60 {
        board.run(MINUTE);
        board = board.reboot_after(SECOND);
    }
    assert!(!board.knows(&token));
}

#[test]
fn the_clock_never_goes_back_while_a_session_is_stored() {
    use seshen_embassy::Clock;
    for downtime in [with_rtc, powered_time] {
        for powered in (0..150_000).step_by(7_300).map(Duration::from_millis) {
            let mut board = Board::new(downtime);
            board.admin();
            board.run(powered);
            let before = board.sessions.platform().now();
            assert!(board.reboot_after(Duration::ZERO).sessions.platform().now() >= before);
        }
    }
}

#[test]
fn a_clock_that_jumps_neither_ends_nor_extends_a_session() {
    let jumps = [
        (None, 50 * YEAR),
        (Some(Duration::ZERO), 50 * YEAR),
        (Some(50 * YEAR), 49 * YEAR),
        (Some(50 * YEAR), 50 * YEAR - 10 * MINUTE),
    ];
    for (before, after) in jumps {
        RTC.set(before);
        let mut board = Board::new(with_rtc);
        let token = board.admin();
        RTC.set(Some(after));
        board.run(10 * MINUTE);
        assert!(board.knows(&token));
        let mut board = board.reboot_after(10 * MINUTE);
        board.run(DEADLINE - 20 * MINUTE - 7 * SECOND);
        assert!(board.knows(&token), "from {before:?} to {after:?}");
        board.run(7 * SECOND);
        assert!(!board.knows(&token), "from {before:?} to {after:?}");
    }
}

#[test]
fn a_clock_that_was_lost_or_turned_back_while_off_ends_the_sessions() {
    for shown in [None, Some(Duration::ZERO), Some(50 * YEAR + MINUTE)] {
        RTC.set(Some(50 * YEAR));
        let mut board = Board::new(with_rtc);
        board.run(10 * MINUTE);
        let token = board.admin();
        let right = RTC.replace(shown);
        let board = board.reboot_after(SECOND);
        assert!(!board.serves(&token), "with {shown:?}");
        RTC.set(right);
        assert!(!board.reboot_after(SECOND).serves(&token), "with {shown:?}");
    }
}

#[test]
fn a_boot_that_is_cut_while_it_ends_the_sessions_ends_all_or_none() {
    let board = Board::new(with_rtc);
    let tokens = [board.admin(), board.admin()];
    let mut ended = 0;
    for budget in 0.. {
        let chip = board.chip();
        chip.cut_power_after(budget, Tear::Forward);
        let finished = Board::boot(chip.clone(), Downtime::default).is_ok();
        chip.restore_power();
        let next = Board::boot(chip, with_rtc).unwrap();
        let [first, second] = tokens.each_ref().map(|token| next.knows(token));
        assert!(first == second && !(finished && first), "after {budget} bytes");
        ended += usize::from(!first);
        if finished {
            break;
        }
    }
    assert!(ended > 1, "no cut fell between the note and the sessions");
}

#[test]
fn a_step_out_of_range_is_refused() {
    let steps: [fn() -> _; 2] =
        [|| Downtime::ignored(Duration::from_millis(999)), || Downtime::ignored(time::YEAR)];
    for downtime in steps {
        let error = Board::<4096>::boot(EmulatedFlash::new(4), downtime).err();
        assert!(matches!(error, Some(StartError::Setting(error)) if error.name == "step"));
    }
}
