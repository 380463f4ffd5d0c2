//! What the `device` preset writes to the flash. These are the figures in docs/embedded.md.

use seshen_embassy::{Attribute, Downtime, Postcard};

use crate::board::*;
use crate::time::MINUTE;

const NOTE: Attribute<[u8; 32], Postcard> = Attribute::postcard("note", 1);

#[test]
fn visitors_reads_and_an_idle_day_write_nothing() {
    let mut board = Board::new(with_rtc);
    let admin = board.admin();
    // The housekeeper tidies up after a login.
    board.run(3 * MINUTE);
    let written = board.flash.work();
    for _ in 0..3 {
        for _ in 0..100 {
            board.request("", async |session| session.insert(NOTE, [1; 32]).await).unwrap();
            assert!(board.serves(&admin));
        }
        board.run(MINUTE / 2);
    }
    assert_eq!(board.flash.work(), written);

    board.run(DEADLINE);
    let written = board.flash.work();
    board.run(24 * 60 * MINUTE);
    assert_eq!(board.flash.work(), written);
}

/// Ten visits a day, each with a login, five changes, a request a minute for an hour, and a logout.
fn erases_a_day(downtime: fn() -> Downtime) -> u32 {
    let mut board = Board::new(downtime);
    let formatting: u32 = board.flash.erases().iter().sum();
    for _ in 0..3 * 10 {
        let token = board.admin();
        for n in 0..5 {
            board.request(&token, async |session| session.insert(NOTE, [n; 32]).await).unwrap();
        }
        for _ in 0..60 {
            board.run(MINUTE);
            assert!(board.serves(&token));
        }
        board.request(&token, async |session| session.logout().await).unwrap();
        board.run(84 * MINUTE);
    }
    (board.flash.erases().iter().sum::<u32>() - formatting) / 3
}

#[test]
fn busy_days_cost_this_many_erases() {
    assert_eq!(erases_a_day(with_rtc), 8);
}

#[test]
fn counting_powered_time_costs_some_more() {
    assert_eq!(erases_a_day(|| Downtime::ignored(10 * MINUTE)), 11);
}
