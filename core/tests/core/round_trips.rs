//! What a request costs in calls to the store.

use futures_util::future::join_all;

use crate::world::*;

#[test]
fn an_unused_session_and_a_garbage_token_cost_nothing() {
    for w in World::stored(defaults()) {
        let token = w.a.guest();
        assert_eq!(w.trips(|| w.b.open(Some(&token)).commit().ok()), 0);
        for garbage in ["", "abc", &token[1..], &format!("{token}A"), &format!("{token}.a b")] {
            assert_eq!(w.trips(|| assert!(!w.b.serves(garbage))), 0);
        }
    }
}

#[test]
fn in_a_cluster_a_read_or_creation_costs_one_and_a_write_two() {
    for wait in [seconds(0), SAVE_PERIOD] {
        let w = World::new(Mode::Cluster, defaults());
        let token = w.a.visitor();
        let cost = |request: &dyn Fn()| {
            w.advance(wait);
            w.trips(request)
        };
        assert_eq!(cost(&|| drop(w.a.visitor())), 1);
        assert_eq!(cost(&|| assert!(w.a.serves(&token))), 1, "the first return");
        assert_eq!(cost(&|| assert!(w.a.serves(&token))), 1);
        assert_eq!(cost(&|| w.a.write(&token, "n", 1)), 2);
        assert_eq!(cost(&|| assert_eq!(w.a.open(Some(&token)).update("n", |_| 2).ok(), 2)), 2);
    }
}

#[test]
fn a_missing_or_stale_copy_costs_at_most_one_more() {
    for wait in [seconds(0), SAVE_PERIOD] {
        let w = World::new(Mode::Cluster, defaults());
        let token = w.a.visitor();
        for n in 0..3 {
            w.advance(wait);
            assert!(w.trips(|| w.b.read(&token, "n")) <= 2);
            w.advance(wait);
            assert!(w.trips(|| w.node().write(&token, "n", n)) <= 3);
            w.advance(wait);
            assert!(w.trips(|| w.a.write(&token, "m", n)) <= 3);
        }
    }
}

#[test]
fn checking_a_current_copy_moves_no_record() {
    let w = World::new(Mode::Cluster, defaults());
    let token = w.a.guest();
    w.store.take_moved();
    w.advance(SAVE_PERIOD);
    assert!(w.a.serves(&token));
    assert_eq!(w.store.take_moved(), 0);
}

#[test]
fn standalone_a_hit_costs_nothing_until_a_touch_is_due() {
    let w = World::new(Mode::Standalone, defaults());
    let token = w.a.guest();
    w.advance(SAVE_PERIOD - TICK);
    assert_eq!(w.trips(|| w.a.serves(&token)), 0);
    assert_eq!(w.trips(|| w.a.write(&token, "n", 1)), 1);
    w.advance(SAVE_PERIOD);
    assert_eq!(w.trips(|| w.a.serves(&token)), 1);
}

#[test]
fn the_cluster_setting_overrides_what_the_store_says() {
    for (mode, cluster) in [(Mode::Standalone, true), (Mode::Cluster, false)] {
        let w = World::new(mode, defaults().cluster(cluster));
        let token = w.a.guest();
        assert_eq!(w.trips(|| w.a.serves(&token)), usize::from(cluster));
    }
}

#[test]
fn simultaneous_reads_of_one_session_share_a_call() {
    let w = World::new(Mode::Cluster, defaults());
    let token = w.a.guest();
    let requests: Vec<_> = (0..20).map(|_| w.a.open(Some(&token))).collect();
    assert_eq!(w.trips(|| join_all(requests.iter().map(Handle::info)).now()), 2);
}

#[test]
fn login_and_listing_cost_the_same_among_other_sessions() {
    let cost = |others| {
        let w = World::new(Mode::Cluster, defaults());
        (0..others).for_each(|n| drop(w.a.sign_in(None, format!("user{n}"))));
        w.store.take_moved();
        let trips = w.trips(|| (w.a.member("ada"), w.b.list("ada").ok()));
        (trips, w.store.take_moved())
    };
    assert_eq!(cost(0), cost(500));
}

#[test]
fn an_account_with_ten_thousand_sessions_moves_at_most_16_kib_a_login_or_logout() {
    let w = World::new(Mode::Cluster, defaults());
    let mut most = 0;
    let mut weigh = || most = w.store.take_moved().max(most);
    let mut tokens = Vec::new();
    for _ in 0..10_000 {
        tokens.push(w.a.sign_in(None, "shared").unwrap());
        weigh();
    }
    for token in tokens.iter().step_by(100) {
        w.b.open(Some(token)).logout().ok();
        weigh();
    }
    assert!(most <= 16 << 10, "{most} bytes");
    assert_eq!(w.b.revoke_all("shared").ok(), 9_900);
    assert!(w.store.memory.is_empty());
}
