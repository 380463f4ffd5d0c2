//! A login: its three steps, and what happens between them.

use futures_util::future::join;
use seshen_conformance::testing::{Call, Calls, Fault};
use seshen_core::store::Kind;
use seshen_core::{Account, Error, Login, Reason, SeatLimit, Settings};

use crate::world::*;

fn one_seat() -> Settings {
    defaults().realm("default", SeatLimit::Refuse(1))
}

#[test]
fn login_changes_the_token_binds_the_account_and_keeps_the_cart() {
    for w in World::each(defaults()) {
        let old = w.a.guest();
        let request = w.a.resume(&old);
        request.insert("cart", 3).ok();
        let login = request.login("ada").ok();
        assert_eq!((login.id, login.replaced), (id_of(&old), vec![]));
        assert_eq!(w.b.list("ada").ok().len(), 1, "it is stored before the commit");
        let new = token_of(&request);
        assert_eq!(w.b.resume(&new).account().ok(), Some("ada".into()));
        assert_eq!((w.b.read(&new, "n"), w.b.read(&new, "cart")), (Some(0), Some(3)));
        assert!(!w.b.serves(&old));
    }
}

#[test]
fn a_realm_and_a_name_make_an_account() {
    for w in World::each(defaults()) {
        let names = [("merchant", "7"), ("operator", "7"), ("merchant7", ""), ("", "merchant7")];
        let accounts = names.map(|(realm, name)| Account::new(realm, name));
        for account in &accounts {
            w.a.member(Login::new(account).limit(SeatLimit::Refuse(1)));
        }
        assert!(accounts.iter().all(|account| w.b.revoke_all(account).ok() == 1));
    }
}

#[test]
fn a_name_past_512_bytes_is_refused_before_any_write() {
    let w = World::new(Mode::Cluster, defaults());
    assert_matches!(w.a.sign_in(None, "x".repeat(513)), Err(Error::TooLarge { .. }));
    assert_eq!(w.faults.total(), 0);
    w.a.member("x".repeat(512));
}

#[test]
fn logging_in_as_another_account_ends_the_old_session_and_carries_nothing_over() {
    for w in World::each(one_seat()) {
        let (old, mut listener) = (w.a.member("ada"), w.b.subscribe());
        let request = w.b.resume(&old);
        request.insert("draft", 1).ok();
        request.login("bob").ok();
        let new = w.a.peek(&token_of(&request)).unwrap();
        assert!(new.id() != id_of(&old) && new.names().count() == 0);
        assert_eq!(ends(&mut listener), [(Reason::Replaced, false)]);
        assert!(!w.a.serves(&old) && w.a.sign_in(None, "ada").is_ok());
    }
}

#[test]
fn a_refusal_leaves_the_session_and_its_token_as_they_were() {
    for w in World::each(one_seat()) {
        w.a.member("ada");
        for token in [w.a.guest(), w.a.member("bob")] {
            let request = w.b.resume(&token);
            let before = request.account().ok();
            request.insert("draft", 1).ok();
            assert_matches!(request.login("ada").err(), Error::SeatsTaken(_));
            assert!(request.commit().ok().token().is_none());
            assert_eq!(w.a.resume(&token).account().ok(), before);
            assert_eq!(w.a.read(&token, "draft"), Some(1));
        }
        let (records, mut listener) = (w.store.memory.len(), w.b.subscribe());
        w.b.sign_in(None, "ada").unwrap_err();
        assert_eq!((w.store.memory.len(), heard(&mut listener)), (records, vec![]));
    }
}

#[test]
fn an_outage_at_any_step_leaves_the_guest_as_it_was() {
    for step in 0..3 {
        for w in World::stored(one_seat()) {
            let token = w.a.guest();
            let _refused = w.strike_swap(step, Fault::Refuse);
            assert_matches!(w.a.sign_in(Some(&token), "ada"), Err(Error::Store(_)));
            assert_eq!(w.b.resume(&token).account().ok(), None);
            assert!(w.b.list("ada").ok().is_empty());
            w.b.sign_in(Some(&token), "ada").unwrap();
        }
    }
}

#[test]
fn a_crash_at_any_step_blocks_a_seat_for_no_longer_than_the_new_session_timeout() {
    for (step, is_guest) in (0..3).flat_map(|step| [(step, true), (step, false)]) {
        for w in World::stored(one_seat()) {
            let guest = is_guest.then(|| w.a.guest());
            let held = w.strike_swap(step, Fault::HoldReply);
            drop((w.a.open(guest.as_deref()).login("ada").stuck(), held));
            if step > 0 {
                w.advance(IDLE_FOR_NEW - TICK);
                assert_matches!(w.b.sign_in(None, "ada"), Err(Error::SeatsTaken(_)));
                w.advance(TICK);
            }
            let token = w.b.sign_in(None, "ada").unwrap();
            assert_matches!(&w.a.list("ada").ok()[..], [only] if only.id() == id_of(&token));
        }
    }
}

#[test]
fn a_login_whose_mark_was_cleared_does_not_bind() {
    let w = World::new(Mode::Cluster, one_seat().store_timeout(LIFETIME));
    let request = w.a.resume(&w.a.guest());
    let held = w.strike_swap(2, Fault::Hold);
    let slow = request.login("ada").stuck();
    w.advance(IDLE_FOR_NEW);
    w.b.member("ada");
    drop(held);
    assert_matches!(slow.finish(), Err(Error::SeatsTaken(_)));
    assert_eq!(w.a.list("ada").ok().len(), 1);
}

#[test]
fn a_session_that_is_already_listed_still_swaps_the_list() {
    let w = World::new(Mode::Cluster, one_seat());
    let guest = w.a.guest();
    let refused = w.strike_swap(2, Fault::Refuse);
    w.a.sign_in(Some(&guest), "ada").unwrap_err();
    drop(refused);
    w.advance(IDLE_FOR_NEW);

    // The rival has cleared the old mark and counted, but has not swapped the list.
    let rival = w.b.open(None);
    let held = w.faults.inject(Calls::of(Call::Swap).on(Kind::Account).take(1), Fault::Hold);
    let rival = rival.login("ada").stuck();
    w.a.sign_in(Some(&guest), "ada").unwrap();
    drop(held);
    assert_matches!(rival.finish(), Err(Error::SeatsTaken(_)));
}

#[test]
fn a_double_click_gets_one_token_and_one_seat() {
    for w in World::each(one_seat()) {
        let old = w.a.guest();
        let (first, second) = (w.a.resume(&old), w.b.resume(&old));
        let (x, y) = join(first.login("ada"), second.login("ada")).now();
        assert_eq!(x.unwrap().id, y.unwrap().id);
        first.rotate().ok();
        second.rotate().ok();
        let token = token_of(&first);
        assert_eq!(token_of(&second), token);
        assert!(w.a.serves(&token));
    }
}

#[test]
fn a_retry_gets_the_same_token_until_the_window_closes() {
    for w in World::each(defaults()) {
        let old = w.a.guest();
        let lost = w.a.sign_in(Some(&old), "ada").unwrap();
        w.advance(WINDOW - TICK);
        assert_eq!(w.b.sign_in(Some(&old), "ada").unwrap(), lost);
        w.advance(TICK);
        assert_ne!(id_of(&w.b.sign_in(Some(&old), "ada").unwrap()), id_of(&lost));
    }
}

#[test]
fn a_retry_after_the_stores_reply_was_lost_ends_logged_in() {
    for w in World::stored(one_seat()) {
        let old = w.a.guest();
        let _lost = w.strike_swap(2, Fault::LoseReply);
        w.a.sign_in(Some(&old), "ada").unwrap_err();
        let token = w.a.sign_in(Some(&old), "ada").unwrap();
        assert_eq!(w.b.resume(&token).account().ok(), Some("ada".into()));
    }
}

#[test]
fn the_old_token_cannot_get_the_new_one_by_logging_in_as_someone_else() {
    for w in World::each(defaults()) {
        let planted = w.a.guest();
        let victim = w.a.sign_in(Some(&planted), "ada").unwrap();
        assert_matches!(w.b.sign_in(Some(&planted), "eve"), Err(Error::Superseded));
        assert_eq!(w.b.resume(&victim).account().ok(), Some("ada".into()));
    }
}

#[test]
fn of_two_logins_to_different_accounts_on_one_session_one_wins() {
    for w in World::each(one_seat()) {
        let old = w.a.guest();
        let (first, second) = (w.a.resume(&old), w.b.resume(&old));
        let loser = match join(first.login("ada"), second.login("bob")).now() {
            (Ok(_), Err(Error::Superseded)) => "bob",
            (Err(Error::Superseded), Ok(_)) => "ada",
            other => panic!("{other:?}"),
        };
        w.a.member(loser);
    }
}

#[test]
fn a_store_that_may_evict_serves_no_session_that_its_account_has_lost() {
    for mode in [Mode::Standalone, Mode::Cluster] {
        let w = World::with(mode, defaults(), |store| store.may_evict = true);
        let (guest, read, relogged) = (w.a.guest(), w.a.member("ada"), w.a.member("ada"));
        let in_flight = w.a.resume(&relogged);
        let terms = seshen_core::TokenTerms::new(IDLE, IDLE);
        let pair = w.a.resume(&w.a.member("ada")).issue_tokens(terms).ok();
        w.store.tamper(Kind::Account, w.store.ids(Kind::Account)[0], None);
        assert_eq!(w.b.revoke_all("ada").ok(), 0);
        let later = w.b.member("ada");

        assert_matches!(in_flight.login("ada").err(), Error::Ended);
        assert_matches!(w.a.refresh(pair.refresh.expose()).err(), Error::InvalidToken);
        let served = [guest, read, relogged, later].map(|token| w.a.serves(&token));
        assert_eq!(served, [true, false, false, true]);
    }
}
