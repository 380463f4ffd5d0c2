//! Listing, paging and revoking through the manager.

use std::collections::BTreeSet;

use seshen_core::store::Cursor;
use seshen_core::{Error, Id, SessionInfo};

use crate::world::*;

#[test]
fn an_account_lists_its_live_sessions_most_recently_used_first() {
    for w in World::each(defaults()) {
        let (_expired, used, start) = (w.a.member("ada"), w.a.member("ada"), w.now());
        w.advance(minutes(20));
        let (idle, _other) = (w.a.member("ada"), w.a.member("bob"));
        w.advance(minutes(5));
        assert!(w.a.serves(&used));
        w.advance(minutes(6));
        let listed = w.b.list("ada").ok();
        assert_eq!(
            Vec::from_iter(listed.iter().map(SessionInfo::id)),
            [id_of(&used), id_of(&idle)]
        );
        assert_eq!((listed[0].created(), listed[0].logged_in()), (start, Some(start)));
        assert_eq!(listed[0].last_access(), start + minutes(25));
    }
}

#[test]
fn one_session_is_revoked_only_if_it_is_the_accounts() {
    for w in World::each(defaults()) {
        let (ada, guest) = (w.a.member("ada"), w.a.guest());
        assert!(
            !w.b.revoke_of("bob", id_of(&ada)).ok() && !w.b.revoke_of("ada", id_of(&guest)).ok()
        );
        assert!(w.a.serves(&ada) && w.a.serves(&guest));
        assert!(w.b.revoke_of("ada", id_of(&ada)).ok() && !w.b.revoke(id_of(&ada)).ok());
    }
}

#[test]
fn revocation_reaches_the_others_then_all_then_everyone() {
    for w in World::each(defaults()) {
        let tokens = ["ada", "ada", "ada", "bob"].map(|name| w.a.member(name));
        let guest = w.a.guest();
        let served = || tokens.each_ref().map(|token| w.a.serves(token));
        assert_eq!(w.b.revoke_others("ada", id_of(&tokens[1])).ok(), 2);
        assert_eq!(served(), [false, true, false, true]);
        assert_eq!(w.b.revoke_all("ada").ok(), 1);
        assert_eq!(served(), [false, false, false, true]);
        assert_eq!(w.b.revoke_everyone().ok(), 2);
        assert!(served() == [false; 4] && !w.a.serves(&guest) && w.store.memory.is_empty());
    }
}

#[test]
fn paging_meets_every_live_session_once() {
    for w in World::each(defaults()).chain(World::stored(defaults().persist_new(false))) {
        w.a.visitor();
        w.advance(IDLE);
        let make = |n: usize| id_of(&[Node::visitor, Node::guest][n % 2](&w.a));
        let mut unseen: BTreeSet<Id> = (0..300).map(make).collect();
        let mut cursor = None;
        loop {
            let page = w.a.page(cursor, 7).ok();
            assert!(page.sessions.len() <= 7);
            assert!(page.sessions.iter().all(|session| unseen.remove(&session.id())));
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        assert!(unseen.is_empty());
    }
}

#[test]
fn a_made_up_cursor_is_an_error_or_an_empty_page() {
    for w in World::each(defaults()) {
        assert_matches!(w.a.page(Some(Cursor(vec![9])), 1).err(), Error::InvalidCursor);
        let far = Cursor(vec![0, 0, 0xff, 0xff, 0xff, 0xff, 0x0f]);
        assert!(w.a.page(Some(far), 1).ok().sessions.is_empty());
    }
}

#[test]
fn namespaces_on_one_store_do_not_meet() {
    let w = World::new(Mode::Cluster, defaults());
    let (token, admin) =
        (w.a.member("ada"), w.node_with(defaults().namespace("admin".parse().unwrap())));
    assert!(!admin.serves(&token));
    assert_eq!((admin.revoke_all("ada").ok(), admin.revoke_everyone().ok()), (0, 0));
    assert!(w.a.serves(&token));
}

#[test]
fn revoking_everyone_ends_a_session_that_a_login_moves_behind_the_walk() {
    // A small node walks eight records at a time.
    let settings = defaults().max_cache_size(64 << 10);
    let w = World::with(Mode::Cluster, settings, |store| store.walks_by_due = true);
    let _unread = w.a.subscribe();
    (0..8).for_each(|_| w.a.resume(&w.a.guest()).logout().ok());
    let guest = w.a.guest();

    w.faults.reset_counts();
    let mut walk = Task::new(w.a.revoke_everyone());
    while w.faults.total() == 0 {
        assert!(walk.step().unwrap().is_pending());
    }
    // Its salt is due before the tombstones that the first page held.
    let member = w.b.sign_in(Some(&guest), "ada").unwrap();
    assert_eq!(walk.finish().unwrap(), 1);
    assert!(!w.b.serves(&member));
}
