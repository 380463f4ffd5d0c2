//! Memory and queues have limits, and visitors cannot push users out.

use allocation_counter::measure;
use futures_util::FutureExt;
use seshen_conformance::testing::{Call, Calls, Fault, TestPlatform};
use seshen_core::{Error, Reason, Sessions};

use crate::world::*;

fn small(max_sessions: usize) -> World {
    World::new(Mode::NoStore, defaults().max_active_sessions(max_sessions))
}

/// Makes a session, and lets a moment pass so that the next is younger.
fn aged(w: &World, make: impl Fn(&Node) -> String) -> String {
    let token = make(&w.a);
    w.advance(seconds(1));
    token
}

#[test]
fn a_million_visitors_leave_memory_level_and_cost_no_returning_user_a_session() {
    let platform = TestPlatform::new(1);
    let sessions = Sessions::new(defaults().max_active_sessions(10_000), platform.clone()).unwrap();
    let visit = |token: Option<&str>| {
        let session = sessions.open(token);
        session.insert("n", 1).now_or_never().unwrap().unwrap();
        session.commit().now_or_never().unwrap().unwrap().token().cloned()
    };
    let users: Vec<_> = (0..5_000).map(|_| visit(None).unwrap()).collect();
    let all_return = || users.iter().all(|user| visit(Some(user.expose())).is_none());
    let flood = |visitors| {
        measure(|| {
            for _ in 0..visitors {
                visit(None).unwrap();
                platform.clock.advance(TICK);
            }
        })
    };
    assert!(all_return());
    let (filling, full) = (flood(100_000), flood(900_000));
    assert!(full.bytes_max < filling.bytes_max / 4, "{filling:?}, then {full:?}");
    assert!(all_return());
    let stats = sessions.stats();
    assert_eq!((stats.created, stats.peak, stats.refused), (1_005_000, 10_000, 0));
}

#[test]
fn a_full_table_drops_the_expired_then_the_new_and_then_refuses() {
    let w = small(3);
    let expired = w.a.member("ada");
    w.advance(IDLE - seconds(1));
    let (guest, visitor) = (w.a.guest(), aged(&w, Node::visitor));
    let mut listener = w.a.subscribe();
    let second = w.a.guest();
    assert_eq!(ends(&mut listener), [(Reason::Expired, false)]);
    let third = w.a.guest();
    assert_eq!(ends(&mut listener), [(Reason::Displaced, false)]);
    assert_matches!(w.a.open(None).start().err(), error @ Error::Full if error.status() == 503);
    assert_eq!(w.a.stats().refused, 1);
    let served = [expired, visitor, guest, second, third].map(|token| w.a.serves(&token));
    assert_eq!(served, [false, false, true, true, true]);
}

#[test]
fn a_recent_login_does_not_hide_an_expired_session_from_a_full_table() {
    let w = small(2);
    w.a.member("ada");
    w.advance(IDLE - minutes(5));
    w.a.sweep().ok();
    let recent = w.a.member("bob");
    w.advance(minutes(5));
    w.a.visitor();
    assert!(w.a.serves(&recent));
}

#[test]
fn a_login_displaces_the_idlest_anonymous_session_but_no_member() {
    let w = small(3);
    let member = aged(&w, |node| node.member("ada"));
    let (older, idlest) = (aged(&w, Node::guest), aged(&w, Node::guest));
    assert!(w.a.serves(&older));
    w.a.sign_in(None, "bob").unwrap();
    assert_eq!([&member, &older, &idlest].map(|token| w.a.serves(token)), [true, true, false]);
    w.a.sign_in(None, "cy").unwrap();
    assert_matches!(w.a.sign_in(None, "di"), Err(Error::Full));
}

#[test]
fn displace_any_drops_the_idlest_member_and_not_the_latest_to_log_in() {
    let w = World::new(Mode::NoStore, defaults().max_active_sessions(2).displace_any(true));
    let idlest = w.a.member("ada");
    w.advance(minutes(5));
    w.a.sweep().ok();
    let latest = w.a.member("bob");
    w.a.visitor();
    assert_eq!((w.a.serves(&idlest), w.a.serves(&latest)), (false, true));
    w.a.sweep().ok();
    assert!(w.a.list("ada").ok().is_empty());
}

#[test]
fn a_table_full_of_bytes_refuses_growth_but_not_a_logout() {
    let w = World::new(Mode::NoStore, defaults().max_cache_size(1024));
    let (token, _listener) = (w.a.guest(), w.a.subscribe());
    w.a.resume(&w.a.guest()).update("s", |_| "x".repeat(800)).ok();
    let request = w.a.resume(&token);
    assert_matches!(request.update("s", |_| "x".repeat(400)).err(), Error::Full);
    assert_eq!(w.a.read(&token, "n"), Some(0));
    request.logout().ok();
}

#[test]
fn with_a_store_the_cache_keeps_its_bounds_and_loses_nothing() {
    for settings in [defaults().max_active_sessions(10), defaults().max_cache_size(500)] {
        for w in World::stored(settings) {
            let tokens: Vec<_> = (0..100).map(|_| w.a.guest()).collect();
            assert!(tokens.iter().all(|token| w.a.serves(token)));
            let stats = w.a.stats();
            assert!(stats.peak <= 10 && stats.bytes <= 510, "{stats:?}");
            assert_eq!(stats.ended(), 0);
        }
    }
}

#[test]
fn visitors_do_not_push_users_out_of_the_cache() {
    let w = World::new(Mode::Standalone, defaults().max_active_sessions(10));
    let users: Vec<_> = (0..10).map(|_| w.a.guest()).collect();
    let visitors: Vec<_> = (0..100).map(|_| w.a.visitor()).collect();
    assert_eq!(w.trips(|| users.iter().all(|user| w.a.serves(user))), 0);
    assert!(visitors.iter().all(|visitor| w.a.serves(visitor)));
}

#[test]
fn the_queue_for_one_session_is_bounded() {
    let w = World::new(Mode::Cluster, defaults());
    let (id, _hung) = (id_of(&w.a.guest()), w.outage(Fault::Hang));
    let queue: Vec<_> = (0..=16_384).map(|_| w.a.inspect(id).stuck()).collect();
    assert_matches!(w.a.inspect(id).err(), Error::Busy);
    drop(queue);
}

#[test]
fn ended_sessions_and_unknown_tokens_leave_no_memory_behind() {
    for w in World::each(defaults().max_active_sessions(1000)) {
        let round = || {
            for n in 0..100 {
                let token = w.a.member(format!("user{n}"));
                w.a.open(Some(&token)).logout().ok();
                assert!(!w.b.serves(&altered(&token, 0)));
            }
        };
        round();
        assert!(measure(round).bytes_current < 1000);
    }
}

#[test]
fn setting_one_name_in_a_loop_takes_bounded_memory() {
    let w = small(1);
    let session = w.a.open(None);
    let used = measure(|| (0..10_000).for_each(|n| session.insert("n", n).ok()));
    assert!(used.bytes_max < 16 << 10, "{used:?}");
    assert_eq!(w.a.read(&token_of(&session), "n"), Some(9_999));
}

#[test]
fn a_login_on_a_full_node_displaces_the_guest_who_is_truly_idlest() {
    let w = World::new(Mode::NoStore, defaults().max_active_sessions(1000));
    let guests: Vec<_> = (0..1000).map(|_| (w.a.guest(), w.advance(TICK)).0).collect();
    assert!(guests[..900].iter().all(|guest| w.a.serves(guest)));
    w.a.sign_in(None, "ada").unwrap();
    let gone: Vec<_> = (0..1000).filter(|at| w.a.peek(&guests[*at]).is_none()).collect();
    assert_eq!(gone, [900]);
}

#[test]
fn visitors_cannot_push_out_the_logout_that_a_lagging_listener_has_yet_to_hear() {
    let w = World::new(Mode::NoStore, defaults().max_active_sessions(100).max_cache_size(1 << 20));
    let mut listener = w.a.subscribe();
    let crowd = |count, pause| (0..count).for_each(|_| (w.a.visitor(), w.advance(pause)).1);
    let ada = w.a.member("ada");
    crowd(1000, TICK);
    w.a.open(Some(&ada)).logout().ok();
    crowd(200, seconds(1));
    assert!(!ends(&mut listener).iter().any(|(reason, _)| *reason == Reason::Logout));
    w.a.sweep().ok();
    assert!(ends(&mut listener).contains(&(Reason::Logout, true)));
}

#[test]
fn calls_that_were_cancelled_do_not_fill_a_sessions_queue() {
    let w = World::new(Mode::Cluster, defaults());
    let token = w.a.guest();
    let slow = w.faults.inject(Calls::of(Call::Load).take(1), Fault::Hold);
    let first = w.a.inspect(id_of(&token)).stuck();
    (0..16_384).for_each(|_| drop(w.a.inspect(id_of(&token)).stuck()));

    let request = w.a.open(Some(&token));
    let mut logout = Task::new(request.logout());
    assert_matches!(logout.run(), None);
    drop(slow);
    first.finish().unwrap();
    logout.finish().unwrap();
}

#[test]
fn pruning_a_long_list_holds_one_page_at_a_time() {
    let w = World::new(Mode::Standalone, defaults().max_active_sessions(100));
    (0..20_000).for_each(|_| drop(w.a.sign_in(None, "ada").unwrap()));
    w.advance(IDLE_FOR_NEW);
    let used = measure(|| w.a.sweep().ok());
    assert!(used.bytes_max < 400 << 10, "{used:?}");
}
