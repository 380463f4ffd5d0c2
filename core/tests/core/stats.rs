//! Statistics.

use seshen_conformance::testing::Fault;
use seshen_core::{Reason, SeatLimit};

use crate::world::*;

#[test]
fn sessions_are_counted_as_they_come_and_go() {
    for w in World::each(defaults().realm("default", SeatLimit::Refuse(1))) {
        let (_visitor, guest, member) = (w.a.visitor(), w.a.guest(), w.a.member("ada"));
        let stats = w.a.stats();
        assert_eq!((stats.created, stats.promoted, stats.peak), (3, 2, 3));
        assert_eq!((stats.active, stats.active_new, stats.active_normal()), (3, 1, 2));
        w.a.sign_in(None, "ada").unwrap_err();

        w.advance(seconds(10));
        w.a.open(Some(&guest)).logout().ok();
        w.a.revoke(id_of(&member)).ok();
        let lived = IDLE_FOR_NEW + w.slack();
        w.advance(lived);
        w.a.sweep().ok();
        let stats = w.a.stats();
        assert_eq!((stats.created, stats.logins_refused, stats.active, stats.bytes), (3, 1, 0, 0));
        assert_eq!(Reason::ALL.map(|reason| stats.ended_by(reason)), [1, 1, 1, 0, 0, 0, 0]);
        assert_eq!((stats.longest_lifetime, stats.total_lifetime), (lived, lived + seconds(20)));
        assert_eq!(stats.mean_lifetime().as_millis(), stats.total_lifetime.as_millis() / 3);
        assert_eq!(stats.sweep_lag, seconds(10));
    }
}

#[test]
fn hits_misses_conflicts_and_errors_are_counted() {
    let w = World::new(Mode::Cluster, defaults());
    let token = w.a.guest();
    let (_miss, slow) = (w.b.resume(&token), w.b.resume(&token));
    w.a.write(&token, "n", 1);
    slow.update("m", |_| 1).ok();
    let _outage = w.outage(Fault::Refuse);
    slow.logout().err();
    let stats = w.b.stats();
    assert_eq!((stats.cache_misses, stats.cache_hits), (1, 1));
    assert_eq!((stats.conflicts, stats.store_errors), (1, 1));
}
