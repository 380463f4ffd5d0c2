//! The housekeeper's sweeps.

use std::task::Poll;

use futures_util::future::join;
use seshen_conformance::testing::{Call, Calls, Fault};
use seshen_core::store::Kind;

use crate::world::*;

#[test]
fn the_housekeeper_leaves_nothing_behind() {
    for w in World::each(defaults()) {
        let mut listener = w.a.subscribe();
        drop((w.a.visitor(), w.a.guest(), w.a.member("ada"), w.a.member("ada")));
        let mut count = 0;
        let listen = async {
            loop {
                let kind = listener.next().await.kind;
                count += usize::from(matches!(kind, seshen_core::EventKind::Destroyed { .. }));
            }
        };
        w.run_for(IDLE + GRACE * 3, &mut Task::new(join(w.a.housekeep(), listen)));
        assert_eq!((count, w.a.stats().bytes, w.store.memory.len()), (4, 0, 0));
    }
}

#[test]
fn a_sweep_of_a_shared_store_waits_a_grace_period_and_three_at_first() {
    for (first, grace) in [(true, GRACE * 3), (false, GRACE)] {
        for (early, left) in [(TICK, 1), (seconds(0), 0)] {
            let w = World::new(Mode::Cluster, defaults());
            w.a.visitor();
            if !first {
                w.b.sweep().ok();
            }
            w.advance(IDLE_FOR_NEW + SAVE_PERIOD + grace - early);
            w.b.sweep().ok();
            assert_eq!(w.store.memory.len(), left);
        }
    }
}

#[test]
fn an_old_due_time_proves_nothing_and_is_moved_on() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        w.advance(minutes(25));
        assert!(w.a.serves(&token));
        w.advance(minutes(25));
        let sweeper = w.node();
        sweeper.sweep().ok();
        assert_eq!(w.trips(|| sweeper.sweep().ok()), 2, "a page of each kind, and no record");
        assert!(w.a.serves(&token));
    }
}

#[test]
fn a_sweep_finds_a_session_whose_limits_were_shortened() {
    for w in World::each(defaults()) {
        let request = w.a.resume(&w.a.guest());
        request.set_limits(seshen_core::Limits::new(seconds(5), seconds(5))).ok();
        request.commit().ok();
        w.advance(seconds(5));
        w.sweep_after_grace(&w.b);
        assert_eq!(w.b.stats().ended(), 1);
    }
}

#[test]
fn a_sweep_costs_what_is_due_and_not_what_is_stored() {
    for mode in [Mode::Standalone, Mode::Cluster] {
        let cost = |others| {
            let w = World::new(mode, defaults());
            (0..10).for_each(|_| drop(w.a.visitor()));
            w.advance(IDLE);
            (0..others).for_each(|_| drop(w.a.visitor()));
            let trips = w.trips(|| w.node().sweep().ok());
            assert_eq!(w.store.memory.len(), others);
            trips
        };
        assert_eq!(cost(0), cost(1000));
    }
}

/// A cluster with an expired session, whose node `a` died while it held the sweep lease.
fn died_with_the_lease() -> World {
    let w = World::new(Mode::Cluster, defaults());
    w.node().visitor();
    w.advance(IDLE);
    let hung = w.faults.inject(Calls::of(Call::Load).on(Kind::Session).take(1), Fault::Hang);
    drop((w.a.sweep().stuck(), hung));
    w
}

#[test]
fn one_node_sweeps_at_a_time_and_a_dead_ones_lease_lapses() {
    let w = died_with_the_lease();
    w.advance(LEASE - TICK);
    w.b.sweep().ok();
    assert_eq!(w.b.stats().ended(), 0);
    w.advance(TICK);
    w.b.sweep().ok();
    assert_eq!(w.b.stats().ended(), 1);
}

#[test]
fn a_corrupt_lease_is_removed_and_stops_no_sweep() {
    let w = died_with_the_lease();
    w.store.tamper(Kind::Lease, w.store.ids(Kind::Lease)[0], Some(b"\0"));
    w.b.sweep().ok();
    assert_eq!((w.b.stats().corrupt, w.b.stats().ended()), (1, 1));
}

#[test]
fn a_failed_pass_is_reported_and_does_not_stop_the_next() {
    for fault in [Fault::Refuse, Fault::Hang, Fault::LoseReply] {
        for w in World::stored(defaults()) {
            w.a.member("ada");
            let (mut housekeeper, outage) = (w.a.housekeep().stuck(), w.outage(fault));
            w.run_for(IDLE * 2, &mut housekeeper);
            assert!(!w.platform.take_incidents().is_empty());
            drop(outage);
            w.run_for(GRACE * 3, &mut housekeeper);
            assert!(w.store.memory.is_empty());
        }
    }
}

#[test]
fn a_tombstone_that_nobody_delivers_is_purged_as_an_orphan() {
    let settings = defaults().deliver_events(false).orphan_age(minutes(20));
    let w = World::new(Mode::Standalone, settings);
    w.a.revoke(id_of(&w.a.guest())).ok();
    w.advance(minutes(20) - TICK);
    w.a.sweep().ok();
    assert_eq!((w.store.memory.len(), w.a.stats().orphans), (1, 0));
    w.advance(TICK);
    w.a.sweep().ok();
    assert_eq!((w.store.memory.len(), w.a.stats().orphans), (0, 1));
}

#[test]
fn an_account_list_that_a_crash_left_behind_is_pruned() {
    for w in World::stored(defaults()) {
        let token = w.a.member("ada");
        let refused = w.faults.inject(Calls::all().on(Kind::Account), Fault::Refuse);
        w.a.open(Some(&token)).logout().ok();
        drop(refused);
        assert_eq!(w.store.ids(Kind::Account).len(), 1);
        w.advance(IDLE_FOR_NEW);
        w.sweep_after_grace(&w.b);
        assert!(w.store.memory.is_empty());
    }
}

#[test]
fn a_sweep_does_not_fight_another_nodes_writes_to_reschedule_a_session() {
    let w = World::new(Mode::Cluster, defaults());
    let token = w.b.guest();
    w.advance(IDLE - minutes(1));
    assert!(w.b.serves(&token));
    w.advance(minutes(5));

    let (sweeper, start) = (w.node(), w.now());
    let (mut sweep, mut n) = (Task::new(sweeper.sweep()), 0);
    w.faults.reset_counts();
    let result = loop {
        if let Poll::Ready(result) = sweep.step().unwrap() {
            break result;
        }
        w.advance(TICK);
        if w.faults.count(Call::Due) > 0 {
            n += 1;
            w.b.write(&token, "n", n);
        }
    };
    let (touches, took) = (w.faults.count(Call::Touch), w.now().since(start));
    assert!(result.is_ok() && touches == 1, "{result:?} after {touches} touches in {took:?}");
}
