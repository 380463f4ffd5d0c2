//! The lifecycle, and both sides of each deadline.

use std::time::Duration;

use seshen_conformance::testing::{Call, Calls, Fault, ManualClock, TestPlatform};
use seshen_core::{Error, Limits, Sessions, Settings};

use crate::world::*;

/// Checks that the session of `story` is served until the time that it returns, and not then.
#[track_caller]
fn lasts(settings: Settings, story: impl Fn(&World) -> (String, Duration)) {
    for (early, served) in [(TICK, true), (Duration::ZERO, false)] {
        for w in World::each(settings.clone()) {
            let (token, remaining) = story(&w);
            let expires = w.a.inspect(id_of(&token)).ok().unwrap().expires();
            assert_eq!(expires, w.now() + remaining);
            w.advance(remaining - early);
            assert_eq!(w.b.serves(&token), served);
            assert_eq!(w.a.serves(&token), served);
        }
    }
}

fn keep_busy(w: &World, token: &str, duration: Duration) {
    for step in 0..duration.as_secs() / 600 {
        w.advance(minutes(10));
        assert!([&w.a, &w.b][step as usize % 2].serves(token));
    }
}

#[test]
fn nothing_is_created_until_something_is_written_or_asked_for() {
    for w in World::each(defaults()) {
        let session = w.a.open(None);
        assert_eq!(session.get::<u64>("n").ok(), None);
        assert_eq!(session.remove::<u64>("n").ok(), None);
        assert_eq!(session.take::<u64>("n").ok(), None);
        session.clear().ok();
        session.rotate().ok();
        assert!(session.is_new().ok() && session.commit().ok().token().is_none());
        assert_eq!((w.a.stats().created, w.faults.total()), (0, 0));

        let id = session.start().ok();
        assert_eq!(session.start().ok(), id);
        assert_eq!(w.b.peek(&token_of(&session)).unwrap().id(), id);
    }
}

#[test]
fn a_session_is_new_until_its_token_comes_back() {
    for w in World::each(defaults()) {
        let session = w.a.open(None);
        session.insert("n", 0).ok();
        let token = token_of(&session);
        assert!(session.is_new().ok() && w.b.peek(&token).unwrap().is_new());
        assert!(!w.b.open(Some(&token)).is_new().ok());
        assert!(!w.a.peek(&token).unwrap().is_new());
    }
}

#[test]
fn a_new_session_has_the_short_idle_limit() {
    lasts(defaults(), |w| (w.a.visitor(), IDLE_FOR_NEW + w.slack()));
}

#[test]
fn a_returned_session_has_the_long_idle_limit() {
    lasts(defaults(), |w| (w.a.guest(), IDLE + w.slack()));
}

#[test]
fn promotion_gives_the_long_idle_limit() {
    lasts(defaults(), |w| {
        let session = w.a.open(None);
        session.promote().ok();
        (token_of(&session), IDLE + w.slack())
    });
}

#[test]
fn login_gives_the_long_idle_limit() {
    lasts(defaults(), |w| (w.a.sign_in(None, "ada").unwrap(), IDLE + w.slack()));
}

#[test]
fn reading_on_any_node_counts_as_use() {
    lasts(defaults(), |w| {
        let token = w.a.guest();
        keep_busy(w, &token, IDLE * 3);
        (token, IDLE + w.slack())
    });
}

#[test]
fn peeking_listing_and_a_wrong_secret_do_not_count_as_use() {
    lasts(defaults(), |w| {
        let token = w.a.member("ada");
        w.advance(minutes(5));
        assert!(w.b.peek(&token).is_some() && !w.b.serves(&altered(&token, 31)));
        assert_eq!((w.a.list("ada").ok().len(), w.a.page(None, 9).ok().sessions.len()), (1, 1));
        (token, IDLE - minutes(5) + w.slack())
    });
}

#[test]
fn a_read_after_a_peek_counts_as_use() {
    lasts(defaults(), |w| {
        let token = w.a.guest();
        w.advance(minutes(5));
        let request = w.b.open(Some(&token));
        request.peek().ok();
        request.get::<u64>("n").ok();
        (token, IDLE + w.slack())
    });
}

#[test]
fn use_does_not_extend_the_lifetime() {
    lasts(defaults(), |w| {
        let token = w.a.guest();
        keep_busy(w, &token, LIFETIME - minutes(10));
        (token, minutes(10))
    });
}

#[test]
fn the_lifetime_runs_from_the_login_and_not_from_a_rotation() {
    lasts(defaults().max_lifetime(minutes(60)), |w| {
        let guest = w.a.guest();
        keep_busy(w, &guest, minutes(50));
        let token = w.a.sign_in(Some(&guest), "ada").unwrap();
        keep_busy(w, &token, minutes(50));
        let request = w.a.resume(&token);
        request.rotate().ok();
        (token_of(&request), minutes(10))
    });
}

#[test]
fn a_session_keeps_its_own_limits_on_every_node() {
    let limited = |w: &World, idle, lifetime| {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        request.set_limits(Limits::new(idle, lifetime)).ok();
        request.commit().ok();
        token
    };
    lasts(defaults(), |w| (limited(w, seconds(9), LIFETIME), seconds(9) + w.slack()));
    lasts(defaults(), |w| (limited(w, LIFETIME * 7, LIFETIME * 30), LIFETIME * 7 + w.slack()));
    lasts(defaults(), |w| (limited(w, seconds(9), seconds(9)), seconds(9)));
}

#[test]
fn limits_that_cannot_be_kept_are_refused() {
    let w = World::new(Mode::NoStore, defaults());
    for (idle, lifetime) in [(seconds(2), seconds(1)), (seconds(0), seconds(1))] {
        let refusal = w.a.open(None).set_limits(Limits::new(idle, lifetime)).err();
        assert_matches!(refusal, Error::InvalidLimits(_));
    }
}

#[test]
fn the_longest_limits_do_not_overflow() {
    for w in World::each(defaults().max_idle(Duration::MAX).max_lifetime(Duration::MAX)) {
        let token = w.a.member("ada");
        w.advance(LIFETIME * 365_000);
        w.a.sweep().ok();
        assert!(w.b.serves(&token));
    }
}

#[test]
fn spacing_the_touches_never_shortens_a_session() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        w.advance(SAVE_PERIOD - TICK);
        assert_eq!(w.a.resume(&token).info().ok().unwrap().last_access(), ManualClock::START);
        w.advance(IDLE);
        assert!(w.node().serves(&token));
    }
}

#[test]
fn a_touch_that_is_due_is_awaited() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        w.advance(SAVE_PERIOD);
        let (request, held) = (w.a.open(Some(&token)), w.outage(Fault::Hold));
        let read = request.info().stuck();
        drop(held);
        read.finish().unwrap();
        assert_eq!(w.node().peek(&token).unwrap().last_access(), w.now());
    }
}

#[test]
fn a_save_period_of_zero_stores_every_touch() {
    for w in World::stored(defaults().save_period(Duration::ZERO)) {
        let token = w.a.guest();
        w.advance(TICK);
        assert!(w.a.serves(&token));
        assert_eq!(w.node().peek(&token).unwrap().expires(), w.now() + IDLE);
    }
}

#[test]
fn a_request_that_began_in_time_may_commit_but_does_not_extend_the_session() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let request = w.a.resume(&token);
        request.insert("n", 1).ok();
        w.advance(IDLE + w.slack());
        request.commit().ok();
        assert!(!w.b.serves(&token));
    }
}

#[test]
fn a_stale_copy_does_not_expire_a_session_that_another_node_uses() {
    let w = World::new(Mode::Cluster, defaults().eviction_idle(LIFETIME));
    let token = w.a.guest();
    for _ in 0..4 {
        w.advance(minutes(20));
        assert!(w.b.serves(&token));
        w.a.sweep().ok();
    }
    assert!(w.a.serves(&token));
}

#[test]
fn a_touch_defeats_an_expiry_that_was_judged_before_it() {
    let w = World::new(Mode::Cluster, defaults());
    let token = w.a.guest();
    let ahead = TestPlatform::new(2);
    let fast = Sessions::with_store(defaults(), ahead.clone(), w.store.clone()).unwrap();
    w.advance(IDLE);
    ahead.clock.advance(IDLE + seconds(5));
    let held = w.faults.inject(Calls::of(Call::Swap), Fault::Hold);
    let request = fast.open(Some(&token));
    let verdict = request.info().stuck();
    assert!(w.a.serves(&token));
    drop(held);
    assert!(verdict.finish().unwrap().is_some() && w.a.serves(&token));
}

#[test]
fn a_clock_that_is_set_back_moves_no_access_back() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        w.platform.clock.set(ManualClock::START - minutes(5));
        w.b.write(&token, "n", 1);
        assert_eq!(w.a.peek(&token).unwrap().last_access(), ManualClock::START);
    }
}
