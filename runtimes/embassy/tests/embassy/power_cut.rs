//! A session's life through the manager, with the power cut at every byte of each step.

use std::time::Duration;

use seshen_embassy::{Login, Result, SeatLimit};
use seshen_flash::emulated::{EmulatedFlash, Tear};

use crate::board::*;

/// Small pages, so that one life wraps the log around.
const PAGE: usize = 768;

#[derive(Clone, Copy, Debug)]
enum Step {
    Create,
    Write,
    Login,
    Logout,
}

/// Whether the session is logged in, and its value.
type State = Option<(bool, u8)>;

fn take(board: &Board<PAGE>, token: &str, step: Step) -> Result<String> {
    board.request(token, async |session| match step {
        Step::Create => session.promote().await.and(session.insert("n", 1).await),
        Step::Write => session.insert("n", 2).await,
        Step::Login => {
            session.login(Login::new("admin").limit(SeatLimit::Refuse(1))).await.map(drop)
        }
        Step::Logout => session.logout().await,
    })
}

fn stored(board: &Board<PAGE>) -> State {
    let found = block_on(board.sessions.page(None, 8)).unwrap();
    let found = block_on(board.sessions.page(found.next, 8)).unwrap().sessions;
    assert!(found.len() <= 1, "{found:?}");
    found.first().map(|info| (info.account().is_some(), info.get("n").unwrap().unwrap()))
}

#[test]
fn a_cut_at_any_byte_leaves_the_old_state_or_the_new_and_keeps_what_was_acknowledged() {
    let life = [
        (Step::Create, Some((false, 1))),
        (Step::Write, Some((false, 2))),
        (Step::Login, Some((true, 2))),
        (Step::Logout, None),
    ];
    let mut board = Board::<PAGE>::boot(EmulatedFlash::new(5), with_rtc).unwrap();
    let (mut token, mut before) = (String::new(), None);
    let erases = |board: &Board<PAGE>| board.flash.erases().iter().sum::<u32>();
    let formatting = erases(&board);
    // Other lives fill the log, so that this one must erase a page.
    let live = |board: &Board<PAGE>| {
        life.iter().try_fold(String::new(), |token, (step, _)| take(board, &token, *step)).unwrap()
    };
    while erases(&board) == formatting {
        live(&board);
    }

    let mut erased = 0;
    for (step, after) in life {
        for budget in 0.. {
            let victim = board.reboot_after(Duration::ZERO);
            victim.flash.cut_power_after(budget, Tear::Forward);
            let answer = take(&victim, &token, step);
            let rebooted = victim.reboot_after(Duration::ZERO);
            let found = stored(&rebooted);
            let context = format!("{step:?}, cut after {budget} bytes");
            match &answer {
                Ok(token) => {
                    assert_eq!(
                        (found, rebooted.knows(token)),
                        (after, after.is_some()),
                        "{context}"
                    )
                }
                Err(_) if found == before => {
                    take(&rebooted, &token, step).expect(&context);
                    assert_eq!(stored(&rebooted), after, "{context}");
                }
                Err(_) => assert_eq!(found, after, "{context}"),
            }
            if victim.flash.work() < budget {
                token = answer.unwrap();
                erased += erases(&victim);
                (board, before) = (rebooted, after);
                break;
            }
        }
    }
    assert!(erased > 0, "no step erased a page");
}
