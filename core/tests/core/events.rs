//! What listeners hear; above all, one event for one end.

use futures_util::StreamExt;
use futures_util::future::join3;
use seshen_conformance::testing::Fault;
use seshen_core::EventKind::*;
use seshen_core::{Milestone, Reason};

use crate::world::*;

#[test]
fn a_listener_hears_a_whole_life_in_order() {
    for w in World::each(defaults()) {
        let mut listener = w.a.subscribe();
        let token = w.a.visitor();
        assert_eq!(heard(&mut listener), [Created, AttributeAdded("n".into())]);
        w.a.write(&token, "n", 1);
        assert_eq!(heard(&mut listener), [Promoted, AttributeChanged("n".into())]);
        w.a.write(&token, "n", 1);
        let request = w.a.resume(&token);
        request.take::<u64>("n").ok();
        request.login("ada").ok();
        request.logout().ok();
        let destroyed = Destroyed { reason: Reason::Logout, redelivery: false };
        assert_eq!(
            heard(&mut listener),
            [AttributeRemoved("n".into()), LoggedIn, Rotated, destroyed]
        );
    }
}

#[test]
fn a_change_comes_with_the_old_value_and_the_new() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let slow = w.a.resume(&token);
        w.b.write(&token, "n", 1);
        let mut listener = w.a.subscribe();
        slow.insert("n", 2).ok();
        slow.commit().ok();
        let event = listener.next().now();
        assert_eq!(event.before.unwrap().get("n").unwrap(), Some(1));
        assert_eq!(event.session.get("n").unwrap(), Some(2));
    }
}

#[test]
fn a_listener_hears_only_of_what_was_committed() {
    for w in World::stored(defaults()) {
        let request = w.a.resume(&w.a.guest());
        let mut listener = w.a.subscribe();
        request.insert("m", 1).ok();
        let _refused = w.outage(Fault::Refuse);
        request.commit().err();
        request.logout().err();
        w.a.open(None).login("ada").err();
        assert_eq!(heard(&mut listener), []);
    }
}

#[test]
fn an_idle_copy_is_evicted_and_loaded_again() {
    for (new, idle) in [(true, seconds(30)), (false, minutes(10))] {
        for w in World::stored(defaults()) {
            let token = if new { w.a.visitor() } else { w.a.guest() };
            let mut listener = w.a.subscribe();
            w.advance(idle + SAVE_PERIOD - TICK);
            w.a.sweep().ok();
            assert_eq!(heard(&mut listener), []);
            w.advance(TICK);
            w.a.sweep().ok();
            assert!(w.a.peek(&token).is_some());
            assert_eq!(heard(&mut listener), [Evicted, Loaded]);
        }
    }
}

#[test]
fn racing_ends_give_one_event_with_the_final_attributes() {
    for w in World::each(defaults()) {
        let token = w.a.member("ada");
        w.b.write(&token, "n", 9);
        let mut listeners = vec![w.a.subscribe()];
        listeners.extend((w.mode == Mode::Cluster).then(|| w.b.subscribe()));
        let (here, there) = (w.a.open(Some(&token)), w.b.open(Some(&token)));
        let (x, y, z) = join3(here.logout(), there.logout(), w.b.revoke_all("ada")).now();
        assert!(x.is_ok() && y.is_ok() && z.is_ok());
        let events = listeners.iter_mut().flat_map(|one| std::iter::from_fn(|| one.try_next()));
        let [event] = &Vec::from_iter(events)[..] else { panic!("not one event") };
        assert_eq!(event.session.get("n").unwrap(), Some(9));
        assert_eq!(event.session.account(), Some("ada".into()));

        w.a.drain().ok();
        w.b.drain().ok();
        w.advance(LEASE);
        w.sweep_after_grace(&w.a);
        assert!(w.store.memory.is_empty() && heard(&mut listeners[0]).is_empty());
    }
}

#[test]
fn an_expiry_is_heard_once_whether_a_request_or_a_sweep_finds_it() {
    for w in World::each(defaults()) {
        let (requested, _swept) = (w.a.guest(), w.a.guest());
        let mut listener = w.b.subscribe();
        w.advance(IDLE + w.slack());
        assert!(!w.b.serves(&requested) && !w.b.serves(&requested));
        assert_eq!(ends(&mut listener), [(Reason::Expired, false)]);
        let mut later = Vec::new();
        for _ in 0..5 {
            w.b.sweep().ok();
            later.extend(ends(&mut listener));
            w.advance(GRACE);
        }
        assert_eq!(later, [(Reason::Expired, false)]);
    }
}

#[test]
fn another_node_delivers_for_one_that_died_once_the_lease_is_up() {
    for w in World::stored(defaults()) {
        let dying = w.node();
        let (token, unread) = (dying.guest(), dying.subscribe());
        dying.open(Some(&token)).logout().ok();
        drop((dying, unread));

        let mut listener = w.b.subscribe();
        w.b.sweep().ok();
        w.advance(if w.mode == Mode::Cluster { LEASE + GRACE } else { LEASE } - TICK);
        w.b.sweep().ok();
        assert_eq!(ends(&mut listener), []);
        w.advance(TICK);
        w.b.sweep().ok();
        let event = listener.next().now();
        assert_eq!(event.kind, Destroyed { reason: Reason::Logout, redelivery: true });
        assert_eq!(event.session.get("n").unwrap(), Some(0));
    }
}

#[test]
fn an_event_that_a_listener_stalls_on_is_delivered_again() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        let (mut stalled, mut prompt) = (w.a.subscribe(), w.a.subscribe());
        w.a.revoke(id_of(&token)).ok();
        stalled.try_next().unwrap();
        assert_eq!(ends(&mut prompt), [(Reason::Revoked, false)]);
        w.a.sweep().ok();
        w.advance(LEASE + if w.mode == Mode::Cluster { GRACE } else { seconds(0) });
        w.a.sweep().ok();
        assert_eq!(ends(&mut prompt), [(Reason::Revoked, true)]);
    }
}

#[test]
fn an_end_whose_reply_was_lost_is_still_heard() {
    for w in World::stored(defaults()) {
        let (token, mut listener) = (w.a.guest(), w.a.subscribe());
        let _lost = w.strike_swap(0, Fault::LoseReply);
        w.a.open(Some(&token)).logout().err();
        w.advance(LEASE + GRACE * 3);
        w.a.sweep().ok();
        assert_eq!(ends(&mut listener), [(Reason::Logout, true)]);
    }
}

#[test]
fn a_server_delivers_what_a_tool_ended() {
    for w in World::stored(defaults()) {
        let token = w.node().guest();
        w.node_with(defaults().deliver_events(false)).revoke(id_of(&token)).ok();
        let mut listener = w.b.subscribe();
        w.advance(GRACE * 3);
        w.b.sweep().ok();
        assert_eq!(ends(&mut listener), [(Reason::Revoked, false)]);
    }
}

#[test]
fn a_listener_that_never_reads_has_a_bounded_queue_and_holds_up_no_other() {
    let w = World::new(Mode::NoStore, defaults().max_cache_size(1 << 20));
    let (token, mut deaf, mut keen) = (w.a.guest(), w.a.subscribe(), w.a.subscribe());
    for n in 1..=1000 {
        w.a.write(&token, "n", n);
        assert_eq!(heard(&mut keen).len(), 1);
    }
    w.a.open(Some(&token)).logout().ok();
    let kept = heard(&mut deaf);
    assert_eq!((kept.len(), w.a.stats().events_dropped), (129, 872));
    assert_matches!(kept.last(), Some(Destroyed { .. }));
}

#[test]
fn a_sweep_waits_for_a_slow_listener_and_loses_no_end() {
    for w in World::each(defaults().max_cache_size(1 << 20)) {
        (0..1000).for_each(|_| drop(w.a.visitor()));
        let mut listener = w.a.subscribe();
        w.advance(IDLE);
        let (mut sweep, mut count) = (Task::new(w.a.sweep()), 0);
        while w.run_for(seconds(1), &mut sweep).is_none() {
            count += ends(&mut listener).len();
        }
        assert_eq!((count + ends(&mut listener).len(), w.a.stats().events_dropped), (1000, 0));
    }
}

#[test]
fn a_listener_may_call_the_manager_and_be_removed() {
    for w in World::each(defaults()) {
        let (first, second) = (w.a.member("ada"), w.a.member("ada"));
        let mut listener = w.a.subscribe();
        let reaction = async {
            let account = listener.next().await.session.account().unwrap();
            w.a.revoke_all(account).await
        }
        .stuck();
        w.a.open(Some(&first)).logout().ok();
        assert_eq!(reaction.finish().unwrap(), 1);
        drop(listener);
        assert!(!w.a.serves(&second));
        w.a.drain().ok();
    }
}

#[test]
fn ends_and_rotations_are_announced_and_the_rest_on_request() {
    use Milestone::{Created, Ended, LoggedIn, Promoted, Rotated};
    let end = Ended(Reason::Revoked);
    for (all, expected) in
        [(false, &[Rotated, end][..]), (true, &[Created, Promoted, LoggedIn, Rotated, end])]
    {
        let w = World::with(Mode::Cluster, defaults().announce_all(all), |s| s.announces = true);
        let mut announcements = w.b.announcements().unwrap();
        let id = id_of(&w.a.member("ada"));
        w.a.revoke(id).ok();
        for milestone in expected {
            let announcement = announcements.next().now().unwrap();
            assert_eq!((announcement.id, announcement.milestone), (id, *milestone));
        }
    }
}
