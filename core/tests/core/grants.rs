//! Access and refresh tokens.

use futures_util::future::join;
use seshen_core::store::Kind;
use seshen_core::{Error, Reason, Result, SeatLimit, TokenPair, TokenTerms};

use crate::world::*;

const ACCESS: std::time::Duration = minutes(5);
const REFRESH: std::time::Duration = minutes(20);

fn terms() -> TokenTerms {
    TokenTerms::new(ACCESS, REFRESH)
}

fn issue(node: &Node, terms: TokenTerms) -> (Handle, TokenPair) {
    let session = node.open(None);
    session.login("ada").ok();
    let pair = session.issue_tokens(terms).ok();
    (session, pair)
}

fn admits(node: &Node, pair: &TokenPair) -> bool {
    node.open_access(pair.access.expose()).account().ok().is_some()
}

fn renew(node: &Node, pair: &TokenPair) -> Result<TokenPair> {
    node.refresh(pair.refresh.expose()).now()
}

fn text(pair: &TokenPair) -> [&str; 2] {
    [pair.access.expose(), pair.refresh.expose()]
}

#[test]
fn each_token_has_its_own_expiry() {
    for (early, valid) in [(TICK, true), (seconds(0), false)] {
        for w in World::each(defaults()) {
            let (_, pair) = issue(&w.a, terms());
            assert_eq!(pair.access_expires, w.now() + ACCESS);
            assert_eq!(pair.refresh_expires, w.now() + REFRESH);
            w.advance(ACCESS - early);
            assert_eq!(admits(&w.b, &pair), valid);
            w.advance(REFRESH - ACCESS);
            assert_eq!(renew(&w.b, &pair).is_ok(), valid);
            assert_eq!(w.a.list("ada").ok().len(), 1);
        }
    }
}

#[test]
fn no_token_outlasts_the_sessions_lifetime() {
    let w = World::new(Mode::NoStore, defaults().max_lifetime(minutes(1)));
    let (_, pair) = issue(&w.a, terms());
    assert_eq!([pair.access_expires, pair.refresh_expires], [w.now() + minutes(1); 2]);
}

#[test]
fn an_access_token_is_checked_with_one_lookup() {
    let w = World::new(Mode::Cluster, defaults());
    let (_, pair) = issue(&w.a, terms());
    assert_eq!(w.trips(|| assert!(admits(&w.a, &pair))), 1);
    assert_eq!(w.trips(|| assert!(admits(&w.b, &pair))), 1);
}

#[test]
fn no_token_serves_as_another_kind() {
    for w in World::each(defaults()) {
        let (session, pair) = issue(&w.a, terms());
        let own = token_of(&session);
        assert!(text(&pair).iter().all(|token| !w.a.serves(token)));
        for token in [&own, pair.refresh.expose()] {
            assert_eq!(w.a.open_access(token).account().ok(), None);
        }
        for token in [&own, pair.access.expose()] {
            assert_matches!(w.a.refresh(token).err(), Error::InvalidToken);
        }
    }
}

#[test]
fn an_access_token_can_write_but_cannot_get_a_longer_lived_token() {
    for w in World::each(defaults().rotate_every(seconds(1))) {
        let (session, pair) = issue(&w.a, terms());
        let own = token_of(&session);
        w.advance(seconds(1));
        let request = w.b.open_access(pair.access.expose());
        request.insert("n", 1).ok();
        assert_matches!(request.issue_tokens(terms()).err(), Error::NeedsSessionToken);
        assert_matches!(request.rotate().err(), Error::NeedsSessionToken);
        assert!(request.commit().ok().token().is_none());
        assert_eq!(w.a.read(&own, "n"), Some(1));
    }
}

#[test]
fn tokens_die_with_a_logout_a_rotation_or_a_new_login() {
    let ways: [fn(&Handle); 3] =
        [|one| one.logout().ok(), |one| one.rotate().ok(), |one| drop(one.login("ada").ok())];
    for way in ways {
        for w in World::each(defaults()) {
            let (session, pair) = issue(&w.a, terms());
            assert!(admits(&w.b, &pair));
            way(&session);
            session.commit().ok();
            assert!(!admits(&w.b, &pair) && renew(&w.b, &pair).is_err());
        }
    }
}

#[test]
fn a_retried_refresh_gets_the_same_pair_and_a_later_reuse_ends_the_session() {
    for w in World::each(defaults()) {
        let (_, first) = issue(&w.a, terms());
        let second = renew(&w.a, &first).unwrap();
        assert!(admits(&w.b, &first) && admits(&w.b, &second));
        w.advance(WINDOW - TICK);
        assert_eq!(text(&renew(&w.b, &first).unwrap()), text(&second));
        w.advance(TICK);
        assert_matches!(renew(&w.b, &first), Err(Error::InvalidToken));
        assert!(!admits(&w.a, &second) && renew(&w.a, &second).is_err());
        assert_eq!((w.b.stats().ended_by(Reason::TokenReuse), w.store.memory.len()), (1, 0));
    }
}

#[test]
fn simultaneous_refreshes_get_the_same_pair() {
    for w in World::each(defaults()) {
        let (_, pair) = issue(&w.a, terms());
        assert!(admits(&w.b, &pair));
        let token = pair.refresh.expose();
        let (x, y) = join(w.a.refresh(token), w.b.refresh(token)).now();
        assert_eq!(text(&x.unwrap()), text(&y.unwrap()));
    }
}

#[test]
fn a_stale_copy_does_not_mistake_a_fresh_token_for_a_reused_one() {
    let w = World::new(Mode::Cluster, defaults());
    let (_, first) = issue(&w.a, terms());
    let second = renew(&w.b, &first).unwrap();
    assert!(admits(&w.b, &renew(&w.a, &second).unwrap()));
}

#[test]
fn a_wrong_guess_ends_nothing() {
    for w in World::each(defaults()) {
        let (_, pair) = issue(&w.a, terms());
        for guess in (0..48).map(|at| altered(pair.refresh.expose(), at)) {
            assert_matches!(w.b.refresh(&guess).err(), Error::InvalidToken);
        }
        renew(&w.a, &pair).unwrap();
    }
}

#[test]
fn expired_tokens_are_not_counted_and_do_not_pile_up() {
    for w in World::stored(defaults()) {
        let request = w.a.resume(&w.a.guest());
        let id = request.start().ok();
        let fill = || {
            (0..16).for_each(|_| drop(request.issue_tokens(terms()).ok()));
            assert_matches!(request.issue_tokens(terms()).err(), Error::TooLarge { limit: 16, .. });
            w.advance(REFRESH);
            w.store.record(Kind::Session, id).unwrap().data.len()
        };
        assert_eq!(fill(), fill());
    }
}

#[test]
fn a_session_of_tokens_alone_frees_its_seat_when_the_last_expires() {
    for w in World::each(defaults().realm("default", SeatLimit::Refuse(1))) {
        let (session, pair) = issue(&w.a, TokenTerms::new(ACCESS, IDLE * 2).tokens_only());
        assert!(session.commit().ok().token().is_none());
        w.advance(IDLE * 2 - TICK);
        renew(&w.b, &pair).unwrap();
        w.advance(IDLE * 2 - TICK);
        assert_matches!(w.a.sign_in(None, "ada"), Err(Error::SeatsTaken(_)));
        w.advance(TICK);
        w.a.member("ada");
    }
}
