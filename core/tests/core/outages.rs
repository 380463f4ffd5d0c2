//! An outage is not a logout.

use futures_util::future::join_all;
use seshen_conformance::testing::{Call, Calls, Fault};
use seshen_core::Error;
use seshen_core::store::Failure;

use crate::world::*;

#[test]
fn a_failing_store_gives_a_typed_error_in_time_and_deletes_nothing() {
    for (fault, wait) in [(Fault::Refuse, seconds(0)), (Fault::Hang, STORE_TIMEOUT)] {
        for w in World::stored(defaults()) {
            let token = w.a.member("ada");
            w.advance(SAVE_PERIOD);
            let outage = w.outage(fault);
            let request = w.a.open(Some(&token));
            let failures = [
                w.timed(async { request.get::<u64>("n").await.map(drop) }),
                w.timed(request.insert("n", 1)),
                w.timed(async { request.login("bob").await.map(drop) }),
                w.timed(request.logout()),
                w.timed(async { w.a.list("ada").await.map(drop) }),
                w.timed(async { w.a.revoke_all("ada").await.map(drop) }),
            ];
            for (result, took) in failures {
                assert_matches!(result, Err(error @ Error::Store(_)) if error.status() == 503);
                assert_eq!(took, wait);
            }
            let committed = request.commit().ok();
            assert!(committed.token().is_none() && !committed.logged_out());
            drop(outage);
            assert_eq!(request.account().ok(), Some("ada".into()));
        }
    }
}

#[test]
fn an_answer_just_within_the_timeout_counts() {
    for w in World::stored(defaults().store_timeout(seconds(2))) {
        let (session, held) = (w.a.open(None), w.outage(Fault::Hold));
        let mut start = session.start().stuck();
        assert!(w.run_for(seconds(2) - TICK, &mut start).is_none());
        drop(held);
        start.finish().unwrap();
    }
}

#[test]
fn a_write_that_times_out_may_have_been_applied() {
    for w in World::stored(defaults()) {
        let _hung = w.outage(Fault::Hang);
        let (result, _) = w.timed(w.a.open(None).start());
        assert_matches!(result, Err(Error::Store(e)) if e.failure() == Failure::Indeterminate);
    }
}

#[test]
fn requests_queued_behind_a_silent_store_all_fail_within_one_timeout() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        w.advance(SAVE_PERIOD);
        let _hung = w.outage(Fault::Hang);
        let requests: Vec<_> = (0..100).map(|_| w.a.open(Some(&token))).collect();
        let (results, took) = w.timed(join_all(requests.iter().map(Handle::info)));
        assert!(results.iter().all(Result::is_err));
        assert_eq!(took, STORE_TIMEOUT);
    }
}

#[test]
fn a_logout_whose_reply_is_lost_fails_and_yet_no_copy_is_served() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        let _lost = w.strike_swap(0, Fault::LoseReply);
        assert_matches!(w.a.open(Some(&token)).logout().err(), Error::Store(_));
        assert!(!w.a.serves(&token));
    }
}

#[test]
fn a_logout_that_no_replica_confirmed_says_so() {
    let w = World::new(Mode::Cluster, defaults());
    let request = w.a.resume(&w.a.guest());
    let _alone = w.strike_swap(0, Fault::Unreplicated);
    assert_matches!(request.logout().err(), Error::Store(e) if e.failure() == Failure::Unreplicated);
}

#[test]
fn a_second_attempt_at_an_end_succeeds_only_once_a_replica_has_it() {
    // With a listener an end leaves a tombstone, and without one nothing.
    for listens in [false, true] {
        let w = World::new(Mode::Cluster, defaults());
        let _listener = listens.then(|| w.a.subscribe());
        let token = w.a.member("ada");
        let id = w.a.list("ada").ok()[0].id();
        let alone = w.faults.inject(Calls::of(Call::Swap), Fault::Unreplicated);
        let logouts = [&w.a, &w.a, &w.b].map(|node| node.open(Some(&token)).logout().err());
        let looked = w.b.open(Some(&token));
        assert_eq!(looked.account().ok(), None);
        for error in logouts.into_iter().chain([looked.logout().err(), w.b.revoke(id).err()]) {
            assert_matches!(error, Error::Store(e) if e.failure() == Failure::Unreplicated);
        }
        drop(alone);
        w.b.open(Some(&token)).logout().ok();
        assert!(!w.a.serves(&token));
    }
}

#[test]
fn a_full_store_keeps_nobody_from_reading() {
    for w in World::stored(defaults()) {
        let token = w.a.visitor();
        let _full = w.faults.inject(Calls::of(Call::Swap), Fault::Full);
        assert_eq!(w.b.read(&token, "n"), Some(0));
    }
}

#[test]
fn a_periodic_rotation_that_fails_does_not_fail_the_request() {
    for w in World::stored(defaults().rotate_every(minutes(5))) {
        let token = w.a.guest();
        w.advance(minutes(5));
        let request = w.a.resume(&token);
        let _refused = w.strike_swap(0, Fault::Refuse);
        assert!(request.commit().ok().token().is_none());
        w.advance(WINDOW);
        assert!(w.b.serves(&token));
    }
}

#[test]
fn an_error_response_does_not_wait_a_second_timeout_to_renew_the_token() {
    for w in World::stored(defaults().rotate_every(minutes(5))) {
        let token = w.a.guest();
        w.advance(minutes(5));
        let request = w.a.resume(&token);
        let _hung = w.outage(Fault::Hang);
        let (_, took) = w.timed(async {
            let error = request.take::<u64>("n").await.unwrap_err();
            request.respond(error.status()).await
        });
        assert_eq!(took, STORE_TIMEOUT);
    }
}

#[test]
fn a_call_queued_behind_a_login_fails_within_one_timeout_too() {
    for w in World::stored(defaults()) {
        // The store falls silent after the login's mark and its swap of the account's list.
        let (request, _frozen) =
            (w.a.open(None), w.faults.inject(Calls::all().skip(3), Fault::Hang));
        let mut login = request.login("ada").stuck();
        let mut revocation = w.a.revoke_all("ada").stuck();
        w.advance(STORE_TIMEOUT);
        assert_matches!(login.run(), Some(Err(Error::Store(_))));
        assert_matches!(revocation.run(), Some(Err(Error::Store(_))));
    }
}
