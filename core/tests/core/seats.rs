//! Limits count the living.

use std::task::Poll;

use futures_util::future::join_all;
use seshen_conformance::testing::{Call, Calls, Fault};
use seshen_core::SeatLimit::{self, Refuse, Replace, Unlimited};
use seshen_core::store::Kind;
use seshen_core::{Error, Login, Reason, SessionInfo};

use crate::world::*;

fn limited(limit: SeatLimit) -> impl Iterator<Item = World> {
    World::each(defaults().realm("default", limit))
}

/// Logs in as `ada` a second apart.
fn members<const N: usize>(w: &World) -> [String; N] {
    std::array::from_fn(|_| {
        w.advance(seconds(1));
        w.a.member("ada")
    })
}

fn live<const N: usize>(w: &World, tokens: &[String; N]) -> [bool; N] {
    tokens.each_ref().map(|token| w.b.peek(token).is_some())
}

#[test]
fn two_hundred_simultaneous_logins_never_make_a_fourth_session() {
    for w in limited(Refuse(3)).chain(limited(Replace(3))) {
        let requests: Vec<_> = (0..200).map(|i| [&w.a, &w.b][i % 2].open(None)).collect();
        let tokens = std::cell::RefCell::new(Vec::new());
        let (w, tokens) = (&w, &tokens);
        let logins = requests.iter().map(async |request| match request.login("ada").await {
            Ok(_) => {
                let token = request.commit().await.unwrap().token().unwrap().expose().to_owned();
                tokens.borrow_mut().push(token);
            }
            Err(refusal) => assert_matches!(refusal, Error::SeatsTaken(_)),
        });
        let mut all = Task::new(join_all(logins));
        loop {
            let done = all.step().unwrap().is_ready();
            if done || w.mode == Mode::Cluster {
                let observer = if done { w.b.clone() } else { w.node() };
                tokens.borrow_mut().retain(|token| observer.peek(token).is_some());
                assert!(tokens.borrow().len() <= 3);
            }
            if done {
                break;
            }
        }
        assert_eq!((tokens.borrow().len(), w.a.list("ada").ok().len()), (3, 3));
    }
}

#[test]
fn a_refusal_lists_the_live_sessions_and_a_second_call_replaces_the_chosen_one() {
    for w in limited(Refuse(2)) {
        let tokens = members::<2>(&w);
        let request = w.b.open(None);
        let Error::SeatsTaken(taken) = request.login("ada").err() else { panic!("not refused") };
        let ids = Vec::from_iter(taken.iter().map(SessionInfo::id));
        assert_eq!(ids, [id_of(&tokens[1]), id_of(&tokens[0])]);
        assert_eq!(request.login(Login::new("ada").replacing(ids[0])).ok().replaced, [ids[0]]);
        assert_eq!(live(&w, &tokens), [true, false]);
    }
}

#[test]
fn a_login_cannot_replace_another_accounts_session() {
    for w in limited(Refuse(1)) {
        let (_, bob) = (w.a.member("ada"), w.a.member("bob"));
        let login = Login::new("ada").replacing(id_of(&bob));
        assert_matches!(w.b.sign_in(None, login), Err(Error::SeatsTaken(_)));
        assert!(w.a.serves(&bob));
    }
}

#[test]
fn replacement_ends_the_least_recently_used_on_any_node() {
    for w in limited(Replace(3)) {
        let tokens = members::<3>(&w);
        w.advance(seconds(1));
        assert!(w.b.serves(&tokens[0]));
        let mut listener = w.a.subscribe();
        assert_eq!(w.a.open(None).login("ada").ok().replaced, [id_of(&tokens[1])]);
        assert_eq!(live(&w, &tokens), [true, false, true]);
        assert_eq!(ends(&mut listener), [(Reason::Replaced, false)]);
    }
}

#[test]
fn one_seat_with_replacement_keeps_only_the_newest() {
    for w in limited(Replace(1)) {
        assert_eq!(live(&w, &members::<3>(&w)), [false, false, true]);
    }
}

#[test]
fn expired_sessions_free_their_seats_at_once_and_are_ended_first() {
    for w in limited(Refuse(3)) {
        let busy = w.a.member("ada");
        drop((w.a.member("ada"), w.a.member("ada")));
        w.advance(IDLE + w.slack() - TICK);
        assert!(w.a.serves(&busy));
        assert_matches!(w.b.sign_in(None, "ada"), Err(Error::SeatsTaken(_)));
        w.advance(TICK);
        drop((w.b.member("ada"), w.b.member("ada")));
        assert_eq!(w.b.stats().ended_by(Reason::Expired), 2);
        assert_matches!(w.b.sign_in(None, "ada"), Err(Error::SeatsTaken(_)));
    }
}

#[test]
fn a_full_account_gives_up_only_a_seat_whose_token_never_came_back() {
    for w in limited(Refuse(2)) {
        let tokens = [w.a.member("ada"), w.a.sign_in(None, "ada").unwrap()];
        w.advance(IDLE_FOR_NEW - TICK);
        assert_matches!(w.b.sign_in(None, "ada"), Err(Error::SeatsTaken(_)));
        w.advance(TICK);
        w.b.member("ada");
        assert_eq!(live(&w, &tokens), [true, false]);
        assert_eq!(w.b.stats().ended_by(Reason::Abandoned), 1);
    }
}

#[test]
fn logging_in_again_takes_no_second_seat() {
    for w in limited(Refuse(1)).chain(limited(Replace(1))) {
        let old = w.a.member("ada");
        let new = w.b.sign_in(Some(&old), "ada").unwrap();
        assert_eq!((w.a.read(&new, "n"), w.a.read(&old, "n")), (Some(0), None));
    }
}

#[test]
fn a_device_has_one_seat_however_many_sessions_the_account_has() {
    for (limit, others) in [(Refuse(2), 1), (Unlimited, 1), (Unlimited, 100)] {
        for w in limited(limit) {
            (0..others).for_each(|n| drop(w.a.member(Login::new("ada").device([n]))));
            let phone = |node: &Node| node.member(Login::new("ada").device("phone"));
            assert_eq!(live(&w, &[phone(&w.a), phone(&w.b)]), [false, true]);
            assert_eq!(w.a.list("ada").ok().len(), usize::from(others) + 1);
        }
    }
}

#[test]
fn a_limit_for_one_login_overrides_the_realms() {
    for w in limited(Refuse(1)) {
        drop((w.a.member("ada"), w.a.member(Login::new("ada").limit(Unlimited))));
        let other_realm = seshen_core::Account::new("staff", "ada");
        drop((w.a.member(&other_realm), w.a.member(&other_realm)));
        for none in [Refuse(0), Replace(0)] {
            let login = Login::new("bob").limit(none);
            assert_matches!(w.a.sign_in(None, login), Err(Error::SeatsTaken(_)));
        }
    }
}

#[test]
fn a_lowered_limit_takes_effect_at_the_next_login_even_on_a_long_list() {
    for w in limited(Unlimited) {
        let tokens = members::<100>(&w);
        let refusal = w.b.sign_in(None, Login::new("ada").limit(Refuse(100)));
        assert_matches!(refusal, Err(Error::SeatsTaken(taken)) if taken.len() == 100);
        let login = w.b.open(None).login(Login::new("ada").limit(Replace(2))).ok();
        assert_eq!(login.replaced.len(), 99);
        assert_eq!(live(&w, &tokens), std::array::from_fn(|i| i == 99));
    }
}

#[test]
fn no_list_remains_after_an_accounts_last_session() {
    for w in limited(Unlimited) {
        members::<200>(&w);
        w.advance(IDLE + w.slack());
        w.sweep_after_grace(&w.b);
        w.a.sweep().ok();
        assert_eq!((w.store.memory.len(), w.a.stats().bytes), (0, 0));
    }
}

#[test]
fn of_logins_within_one_millisecond_the_earliest_is_replaced() {
    for w in World::each(defaults().realm("default", SeatLimit::Replace(3))) {
        let mut tokens = Vec::new();
        for count in 1..=20_usize {
            tokens.push(w.a.sign_in(None, "ada").unwrap());
            let live: Vec<_> = (0..count).filter(|at| w.b.peek(&tokens[*at]).is_some()).collect();
            assert_eq!(live, (count.saturating_sub(3)..count).collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_login_that_reads_many_pages_is_not_timed_out_by_a_listing_that_is_long_over() {
    let w = World::new(Mode::Cluster, defaults().store_timeout(seconds(1)));
    (0..2000).for_each(|_| drop(w.a.sign_in(None, "ada").unwrap()));
    // A listing is reading the two-hundredth page.
    let loads = Calls::of(Call::Load).on(Kind::Account);
    let slow = w.faults.inject(loads.skip(200).take(1), Fault::Hold);
    let listing = w.a.list("ada").stuck();
    // The login has read the first list, and is reading the first page.
    let also_slow = w.faults.inject(loads.skip(1).take(1), Fault::Hold);
    let request = w.a.open(None);
    let mut login = request.login(Login::new("ada").limit(Refuse(5000))).stuck();
    drop((slow, also_slow));
    let mut listing = Some(listing);
    // Every call to the store is answered within 10 ms.
    let result = loop {
        if listing.as_mut().is_some_and(|listing| listing.step().is_some_and(|it| it.is_ready())) {
            listing = None;
        }
        if let Some(Poll::Ready(result)) = login.step() {
            break result;
        }
        w.advance(TICK * 5);
    };
    result.unwrap();
}
