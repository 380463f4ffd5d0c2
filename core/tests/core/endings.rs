//! An end is final.

use seshen_conformance::testing::Fault;
use seshen_core::Error;

use crate::world::*;

type End = fn(&Node, &str);

const ENDS: [End; 5] = [
    |node, token| node.open(Some(token)).logout().ok(),
    |node, token| assert!(node.revoke(id_of(token)).ok()),
    |node, token| assert!(node.revoke_of("ada", id_of(token)).ok()),
    |node, _| assert_eq!(node.revoke_all("ada").ok(), 1),
    |node, _| assert_eq!(node.revoke_everyone().ok(), 1),
];

/// Each way to end, in each mode, with a tombstone and without.
fn each_end(story: impl Fn(&World, &str, &dyn Fn())) {
    for (end, listening) in ENDS.into_iter().flat_map(|end| [(end, true), (end, false)]) {
        for w in World::each(defaults()) {
            let _listener = listening.then(|| w.b.subscribe());
            let token = w.a.member("ada");
            story(&w, &token, &|| end(&w.b, &token));
            assert!(!w.a.serves(&token) && !w.b.serves(&token));
            assert!(w.a.page(None, 10).ok().sessions.is_empty());
        }
    }
}

#[test]
fn an_end_reaches_a_node_that_has_a_copy() {
    each_end(|_, _, end| end());
}

#[test]
fn a_running_request_cannot_write_the_session_back() {
    each_end(|w, token, end| {
        let request = w.a.resume(token);
        request.insert("n", 1).ok();
        end();
        assert_matches!(request.update("m", |_| 1).err(), Error::Ended);
        assert_matches!(request.commit().err(), Error::Ended);
        assert_eq!(request.get::<u64>("n").ok(), None);
        assert_matches!(request.insert("n", 1).err(), Error::Ended);
    });
}

#[test]
fn a_running_request_cannot_rotate_the_session_back() {
    each_end(|w, token, end| {
        let request = w.a.resume(token);
        request.rotate().ok();
        end();
        assert_matches!(request.commit().err(), Error::Ended);
    });
}

#[test]
fn a_running_request_cannot_log_the_session_back_in() {
    each_end(|w, token, end| {
        let request = w.a.resume(token);
        end();
        assert_matches!(request.login("ada").err(), Error::Ended);
    });
}

#[test]
fn an_end_wins_against_a_swap_that_is_on_its_way() {
    for end in ENDS {
        let w = World::new(Mode::Cluster, defaults());
        let token = w.a.member("ada");
        let request = w.a.resume(&token);
        request.rotate().ok();
        let held = w.strike_swap(0, Fault::Hold);
        let commit = request.commit().stuck();
        end(&w.b, &token);
        drop(held);
        assert_matches!(commit.finish(), Err(Error::Ended));
        assert!(w.store.memory.is_empty());
    }
}

#[test]
fn a_revocation_that_a_rotation_overtakes_still_ends_the_session() {
    let w = World::new(Mode::Cluster, defaults());
    let token = w.a.member("ada");
    let held = w.strike_swap(0, Fault::Hold);
    let revocation = w.b.revoke_all("ada").stuck();
    let request = w.a.resume(&token);
    request.rotate().ok();
    let rotated = token_of(&request);
    drop(held);
    assert_eq!(revocation.finish().unwrap(), 1);
    assert!(!w.a.serves(&rotated));
}

#[test]
fn a_load_that_was_answered_before_the_logout_is_not_shared_with_a_later_request() {
    let w = World::new(Mode::Cluster, defaults());
    let token = w.a.guest();
    let (early, late) = (w.a.open(Some(&token)), w.a.open(Some(&token)));
    let calls = seshen_conformance::testing::Calls::all().take(1);
    let held = w.faults.inject(calls, Fault::HoldReply);
    let first = early.info().stuck();
    w.b.open(Some(&token)).logout().ok();
    let second = late.info().stuck();
    drop(held);
    assert!(first.finish().unwrap().is_some());
    assert!(second.finish().unwrap().is_none());
}

#[test]
fn a_write_after_logout_starts_an_empty_session() {
    for w in World::each(defaults()) {
        let token = w.a.member("ada");
        let request = w.a.resume(&token);
        request.insert("draft", 1).ok();
        request.logout().ok();
        request.insert("flash", 1).ok();
        let next = w.b.peek(&token_of(&request)).unwrap();
        assert_ne!(next.id(), id_of(&token));
        assert_eq!((next.account(), Vec::from_iter(next.names())), (None, vec!["flash"]));
    }
}

#[test]
fn logout_tells_the_client_to_forget_its_token() {
    for w in World::each(defaults()) {
        let request = w.a.open(Some(&w.a.guest()));
        request.logout().ok();
        let committed = request.commit().ok();
        assert!(committed.logged_out() && committed.token().is_none());
    }
}

#[test]
fn ended_completes_within_a_second_of_an_end_on_any_node() {
    each_end(|w, token, end| {
        let socket = w.a.resume(token);
        let mut waiting = socket.ended().stuck();
        assert!(w.run_for(minutes(1), &mut waiting).is_none());
        end();
        assert!(w.run_for(seconds(1), &mut waiting).is_some());
    });
}

#[test]
fn ended_completes_at_the_deadline_and_does_not_move_it() {
    for w in World::each(defaults().max_idle(minutes(1))) {
        let socket = w.a.resume(&w.a.guest());
        assert_eq!(w.timed(socket.ended()).1, minutes(1) + w.slack());
    }
}

#[test]
fn ended_completes_on_a_new_login_and_at_once_with_no_session() {
    for w in World::each(defaults()) {
        w.a.open(None).ended().now();
        let token = w.a.guest();
        let socket = w.a.resume(&token);
        let mut waiting = socket.ended().stuck();
        w.b.sign_in(Some(&token), "ada").unwrap();
        assert!(w.run_for(seconds(1), &mut waiting).is_some());
    }
}

#[test]
fn ended_outlasts_an_outage() {
    let w = World::new(Mode::Cluster, defaults());
    let socket = w.a.resume(&w.a.guest());
    let _outage = w.outage(Fault::Refuse);
    assert!(w.run_for(minutes(1), &mut socket.ended().stuck()).is_none());
}

#[test]
fn ended_seldom_polls_a_store_that_announces() {
    let w = World::with(Mode::Cluster, defaults(), |store| store.announces = true);
    let token = w.a.guest();
    let socket = w.a.resume(&token);
    let both = futures_util::future::select(Box::pin(socket.ended()), Box::pin(w.a.housekeep()));
    let mut waiting = both.stuck();
    assert!(w.trips(|| w.run_for(seconds(45), &mut waiting)) <= 3);
    w.b.open(Some(&token)).logout().ok();
    waiting.finish();
}
