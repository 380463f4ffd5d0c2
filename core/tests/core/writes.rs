//! No write is lost, and each is stored before it is answered.

use futures_util::future::join_all;
use seshen_conformance::testing::{Call, Fault};
use seshen_core::store::{Failure, Kind};
use seshen_core::{Error, WriteMode};

use crate::world::*;

fn increment(n: Option<u64>) -> u64 {
    n.unwrap_or(0) + 1
}

#[test]
fn eight_overlapping_writers_on_two_nodes_all_take_effect() {
    for w in World::each(defaults()) {
        for round in 0..50 {
            let token = w.a.guest();
            let requests: Vec<_> = (0..8).map(|i| [&w.a, &w.b][i % 2].resume(&token)).collect();
            for (i, request) in requests.iter().enumerate() {
                request.insert(format!("key{i}"), round).ok();
            }
            let commits = join_all(requests.iter().map(Handle::commit)).now();
            assert!(commits.iter().all(Result::is_ok));
            (0..8).for_each(|i| assert_eq!(w.b.read(&token, &format!("key{i}")), Some(round)));
        }
    }
}

#[test]
fn a_thousand_simultaneous_increments_give_a_thousand() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let requests: Vec<_> = (0..1000).map(|i| [&w.a, &w.b][i % 2].open(Some(&token))).collect();
        let results = join_all(requests.iter().map(|request| request.update("n", increment))).now();
        let mut seen: Vec<_> = results.into_iter().map(Result::unwrap).collect();
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(1..=1000));
        assert_eq!(w.b.read(&token, "n"), Some(1000));
    }
}

#[test]
fn a_one_use_value_is_taken_once() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let requests: Vec<_> = (0..8).map(|i| [&w.a, &w.b][i % 2].resume(&token)).collect();
        let taken = join_all(requests.iter().map(|request| request.take::<u64>("n"))).now();
        assert_eq!(taken.into_iter().filter_map(Result::unwrap).count(), 1);
    }
}

#[test]
fn take_finds_what_was_added_after_the_handle_looked() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        w.b.write(&token, "code", 7);
        assert_eq!(request.take("code").ok(), Some(7));
    }
}

#[test]
fn update_and_take_are_stored_before_they_return() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        request.insert("later", 1).ok();
        request.update("n", increment).ok();
        assert_eq!((w.b.read(&token, "n"), w.b.read(&token, "later")), (Some(1), None));
        request.take::<u64>("n").ok();
        assert_eq!(w.b.read(&token, "n"), None);
        request.commit().ok();
        assert_eq!(w.b.read(&token, "later"), Some(1));
    }
}

#[test]
fn update_builds_on_a_pending_insert_and_the_commit_does_not_undo_it() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        request.insert("n", 10).ok();
        assert_eq!(request.update("n", increment).ok(), 11);
        request.commit().ok();
        assert_eq!(w.b.read(&token, "n"), Some(11));
    }
}

#[test]
fn on_one_name_the_last_commit_wins() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let slow = w.a.resume(&token);
        slow.insert("n", 0).ok();
        w.b.write(&token, "n", 5);
        slow.commit().ok();
        assert_eq!(w.b.read(&token, "n"), Some(0));
    }
}

#[test]
fn a_commit_does_not_bring_back_what_another_request_removed() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let (slow, other) = (w.a.resume(&token), w.b.resume(&token));
        assert_eq!(other.remove("n").ok(), Some(0));
        other.commit().ok();
        slow.insert("m", 1).ok();
        slow.commit().ok();
        assert_eq!((w.b.read(&token, "n"), w.b.read(&token, "m")), (None, Some(1)));
    }
}

#[test]
fn clear_spares_what_an_overlapping_request_adds() {
    for w in World::each(defaults()) {
        let token = w.a.member("ada");
        let request = w.a.resume(&token);
        request.clear().ok();
        w.b.write(&token, "m", 1);
        request.commit().ok();
        let session = w.b.peek(&token).unwrap();
        assert_eq!(Vec::from_iter(session.names()), ["m"]);
        assert_eq!(session.account(), Some("ada".into()));
    }
}

#[test]
fn a_handle_keeps_its_first_sight_until_it_commits() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        w.b.write(&token, "n", 1);
        assert_eq!(request.get("n").ok(), Some(0));
        request.commit().ok();
        assert_eq!(request.get("n").ok(), Some(1));
    }
}

#[test]
fn a_commit_returns_only_once_the_store_has_answered() {
    for w in World::stored(defaults()) {
        let session = w.a.open(None);
        session.insert("n", 1).ok();
        let held = w.strike_swap(0, Fault::HoldReply);
        let commit = session.commit().stuck();
        drop(held);
        let committed = commit.finish().unwrap();
        assert_eq!(w.node().read(committed.token().unwrap().expose(), "n"), Some(1));
    }
}

#[test]
fn a_failed_commit_keeps_its_changes_for_another_try() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        request.insert("n", 1).ok();
        let _refused = w.strike_swap(0, Fault::Refuse);
        assert_matches!(request.commit().err(), Error::Store(e) if !e.may_have_applied());
        assert_eq!(w.a.read(&token, "n"), Some(0));
        request.commit().ok();
        assert_eq!(w.b.read(&token, "n"), Some(1));
    }
}

#[test]
fn a_swap_of_unknown_outcome_is_reported_not_resent_and_drops_the_copy() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        let _lost = w.strike_swap(0, Fault::LoseReply);
        w.faults.reset_counts();
        let error = w.a.open(Some(&token)).update("n", increment).err();
        assert_matches!(error, Error::Store(e) if e.failure() == Failure::Indeterminate);
        assert_eq!(w.faults.count(Call::Swap), 1);
        assert_eq!(w.a.read(&token, "n"), Some(1));
    }
}

#[test]
fn a_write_that_is_cancelled_in_flight_drops_the_copy() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        let _held = w.strike_swap(0, Fault::HoldReply);
        drop(w.a.open(Some(&token)).update("n", increment).stuck());
        assert_eq!(w.a.read(&token, "n"), Some(1));
    }
}

#[test]
fn no_version_is_used_twice() {
    for w in World::stored(defaults()) {
        let mut versions = std::collections::HashSet::new();
        for _ in 0..20 {
            // The account's list is deleted and made again each time.
            let token = w.node().member("ada");
            let list = w.store.ids(Kind::Account)[0];
            assert!(versions.insert(w.store.record(Kind::Account, list).unwrap().version));
            w.node().open(Some(&token)).logout().ok();
        }
    }
}

#[test]
fn one_nodes_writes_queue_and_do_not_race() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        let requests: Vec<_> = (0..50).map(|_| w.a.resume(&token)).collect();
        let updates = || join_all(requests.iter().map(|one| one.update("n", increment))).now();
        assert_eq!(w.trips(updates), 50);
        assert_eq!((w.a.read(&token, "n"), w.a.stats().conflicts), (Some(50), 0));
    }
}

#[test]
fn a_request_dropped_at_any_await_holds_up_nobody() {
    for w in World::stored(defaults()) {
        for steps in 0.. {
            let token = w.a.guest();
            let (doomed, next) = (w.a.open(Some(&token)), w.a.open(Some(&token)));
            let mut first = Task::new(async {
                doomed.update("n", increment).await?;
                doomed.login(format!("user{steps}")).await
            });
            if (0..steps).any(|_| first.step().is_some_and(|poll| poll.is_ready())) {
                assert!(steps > 8);
                break;
            }
            let mut second = Task::new(next.logout());
            let early = second.run();
            drop(first);
            early.unwrap_or_else(|| second.finish()).unwrap();
            assert!(w.a.inspect(id_of(&token)).ok().is_none());
            assert!(doomed.commit().ok().token().is_none());
        }
    }
}

#[test]
fn clones_of_a_handle_share_one_session() {
    for w in World::each(defaults()) {
        let session = w.a.open(None);
        let clones = [session.clone(), session.clone(), session.clone()];
        join_all(clones.iter().map(|clone| clone.update("n", increment))).now();
        assert_eq!(w.b.read(&token_of(&session), "n"), Some(3));
        assert_eq!(w.a.stats().created, 1);
    }
}

#[test]
fn dropping_a_changed_handle_warns_unless_it_discards() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        request.insert("n", 1).ok();
        request.discard().now();
        drop(request);
        assert!(w.platform.take_incidents().is_empty());
        w.a.resume(&token).insert("n", 2).ok();
        assert_matches!(&w.platform.take_incidents()[..], [only] if only.contains("uncommitted"));
        assert_eq!(w.b.read(&token, "n"), Some(0));
    }
}

#[test]
fn immediate_mode_stores_each_change() {
    for w in World::each(defaults().write_mode(WriteMode::Immediate)) {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        request.insert("n", 1).ok();
        assert_eq!(w.b.read(&token, "n"), Some(1));
        request.remove::<u64>("n").ok();
        assert_eq!(w.b.read(&token, "n"), None);
    }
}

#[test]
fn save_on_create_stores_only_the_first_change_at_once() {
    for w in World::stored(defaults().save_on_create(true)) {
        let session = w.a.open(None);
        assert_eq!(w.trips(|| session.insert("n", 1).ok()), 1);
        assert_eq!(w.trips(|| session.insert("n", 2).ok()), 0);
        assert_eq!(w.b.read(&token_of(&session), "n"), Some(2));
    }
}
