//! A story of creates, replaces and deletes, with each step interrupted in every possible place.

use futures_executor::block_on;
use futures_util::FutureExt;
use seshen_core::store::{Record, Store, Swap, Urgency};
use seshen_flash::FlashStore;
use seshen_flash::emulated::{EmulatedFlash, Tear};

use crate::rig::*;

const PAGES: usize = 4;

type State = [Option<Record>; 3];

struct Step {
    key: u8,
    swap: Swap,
    before: State,
    after: State,
}

impl Step {
    /// The old state or the new, and the new if it was acknowledged.
    fn check<const WORD: usize>(&self, rig: &Rig<512, WORD>, acknowledged: bool) -> State {
        let found = [0, 1, 2].map(|n| rig.get(n));
        assert!(found == self.after || (!acknowledged && found == self.before), "{found:?}");
        found
    }
}

/// Calls `interrupt` before each step. Key 0 is only ever moved by compaction, key 1 is deleted
/// early and must stay so, and key 2 comes and goes until the log has wrapped around.
fn story<const WORD: usize>(interrupt: impl Fn(&Rig<512, WORD>, &Step)) {
    let rig = Rig::boot(EmulatedFlash::new(PAGES), SMALL);
    let formatting = rig.erases();
    let mut state = State::default();
    let opening = [(0, true), (1, true), (2, true), (1, false)];
    let churn = [(2, true), (2, false), (2, true)].into_iter().cycle();
    for (version, (key, present)) in (1..).zip(opening.into_iter().chain(churn)) {
        let before = state.clone();
        let next = present.then(|| record(version, 10 + version as usize % 7));
        let swap = change(state[key].as_ref(), next.as_ref(), Urgency::Critical);
        state[key] = next;
        let step = Step { key: key as u8, swap, before, after: state.clone() };
        interrupt(&rig, &step);
        rig.swap(step.key, step.swap).unwrap();
        if rig.erases() == formatting + 2 {
            break;
        }
    }
}

/// The store must take a write, and keep it and `state` through a reboot.
fn goes_on<const WORD: usize>(rig: &Rig<512, WORD>, mut state: State) {
    let next = Some(record(999, 40));
    rig.swap(2, change(state[2].as_ref(), next.as_ref(), Urgency::Critical)).unwrap();
    state[2] = next;
    let rebooted = rig.reboot();
    assert_eq!([0, 1, 2].map(|n| rebooted.get(n)), state);
}

fn cut_at_every_byte<const WORD: usize>(tear: Tear) {
    story::<WORD>(|rig, step| {
        for budget in 0.. {
            let victim = rig.reboot();
            victim.flash.cut_power_after(budget, tear);
            let acknowledged = victim.swap(step.key, step.swap.clone()).is_ok();
            let rebooted = victim.reboot();
            goes_on(&rebooted, step.check(&rebooted, acknowledged));
            if acknowledged {
                break;
            }
        }
    });
}

#[test]
fn a_cut_that_tears_forward_leaves_the_old_state_or_the_new() {
    cut_at_every_byte::<1>(Tear::Forward);
}

#[test]
fn a_cut_that_tears_backward_leaves_the_old_state_or_the_new() {
    cut_at_every_byte::<8>(Tear::Backward);
}

#[test]
fn a_cut_that_scatters_bits_leaves_the_old_state_or_the_new() {
    cut_at_every_byte::<4>(Tear::Scattered);
}

#[test]
fn a_failing_driver_needs_no_reboot_even_if_it_fails_again_during_the_repair() {
    story::<4>(|rig, step| {
        for budget in (0..).step_by(7) {
            let victim = rig.reboot();
            victim.flash.cut_power_after(budget, Tear::Scattered);
            if victim.swap(step.key, step.swap.clone()).is_ok() {
                break;
            }
            victim.flash.restore_power();
            victim.flash.cut_power_after(budget * 5 % 1100, Tear::Scattered);
            let _ = block_on(victim.store.swap(&key(step.key), step.swap.clone()));
            victim.flash.restore_power();
            goes_on(&victim, step.check(&victim, false));
        }
    });
}

#[test]
fn a_swap_dropped_at_any_await_is_whole_or_absent_for_good() {
    story::<4>(|rig, step| {
        for polls in 1.. {
            let (victim, key) = (rig.reboot(), key(step.key));
            let mut swap = Box::pin(victim.store.swap(&key, step.swap.clone()));
            let acknowledged = (0..polls).any(|_| swap.as_mut().now_or_never().is_some());
            drop(swap);
            let found = step.check(&victim, acknowledged);
            assert_eq!(step.check(&victim.reboot(), acknowledged), found);
            goes_on(&victim, found);
            if acknowledged {
                break;
            }
        }
    });
}

#[test]
fn a_cut_during_the_first_boot_does_no_harm() {
    for budget in (0..).step_by(3) {
        let flash =
            EmulatedFlash::<512>::from_image((0..PAGES * 512).map(|n| (n * 7) as u8).collect());
        flash.cut_power_after(budget, Tear::Scattered);
        let opened = block_on(FlashStore::open(flash.clone(), flash.range(), SMALL)).is_ok();
        flash.restore_power();
        goes_on(&Rig::boot(flash, SMALL), State::default());
        if opened {
            break;
        }
    }
}
