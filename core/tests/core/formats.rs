//! Golden bytes. If one of these changes, stored sessions or issued tokens stop working.

use seshen_core::store::Kind;
use seshen_core::{Account, Attribute, Limits, Login, Sessions, TokenTerms};

use crate::probe::Probe;
use crate::rigged::Rigged;
use crate::world::*;

/// `ManualClock::START`, as a varint.
const T: &str = "80f8a5f9c132";
const ID: &str = "000102030405060708090a0b0c0d0e0f";

/// A standalone node whose every random draw counts up from zero.
fn node(store: &Probe) -> Sessions<Rigged, Probe> {
    let counting = Rigged(|out| {
        out.iter_mut().zip(0..).for_each(|(byte, count)| *byte = count);
        Ok(())
    });
    Sessions::with_store(defaults(), counting, store.clone()).unwrap()
}

#[track_caller]
fn is_stored(store: &Probe, kind: Kind, fields: &[&str]) {
    let data = store.record(kind, store.ids(kind)[0]).unwrap().data;
    let hex: String = data.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex, fields.concat().replace(' ', ""));
}

#[test]
fn a_new_session_and_its_token() {
    let w = World::new(Mode::Standalone, defaults());
    let session = node(&w.store).open(None);
    session.insert("n", 42).ok();
    session.insert(Attribute::postcard("p", 7), 300_u16).ok();
    let committed = session.commit().ok();
    assert_eq!(committed.token().unwrap().expose(), "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8");
    #[rustfmt::skip]
    let fields = [
        "01 01",                                            // format; new
        "01 10 699cacdb4c39d8e0bb1223352765a7f7",           // the secret's hash
        "00", T, T,                                         // epoch, created, issued
        "00 00 00 00 00 00 00 00",                          // nothing else
        "08000000 0e000000",                                // two offsets
        "0100 6e 00 3432",                                  // n, JSON
        "0100 70 01 07 ac02",                               // p, postcard of version 7
    ];
    is_stored(&w.store, Kind::Session, &fields);
}

#[test]
fn a_logged_in_session_its_tokens_its_list_and_its_tombstone() {
    let w = World::new(Mode::Standalone, defaults());
    let node = node(&w.store);
    let session = node.open_request([("user-agent", &b"UA"[..])], "192.0.2.1".parse().ok());
    session.start().ok();
    session.set_limits(Limits::new(seconds(1), seconds(2)).remembered()).ok();
    session.login(Login::new(Account::new("r", "ada")).device("d")).ok();
    let pair = session.issue_tokens(TokenTerms::new(TICK, TICK * 2)).ok();
    assert_eq!(
        session.commit().ok().token().unwrap().expose(),
        "AAECAwQFBgcICQoLDA0OD0OcaATeBo-iWrfksOx1YP8"
    );
    assert_eq!(pair.access.expose(), "AAECAwQFBgcICQoLDA0OD9qOS2VICu0xeBMhyqj9qoQ");
    assert_eq!(
        pair.refresh.expose(),
        "AAECAwQFBgcICQoLDA0OD7Xu-8L7VkCbS0akO8nOYFDJVDMXP_ensMob1n8Z5p7D"
    );

    let (limits, client) = ("01 e807 d00f 01", "04 c0000201 02 5541");
    let account = &format!("01 0172 03616461 6a {T} 00");
    #[rustfmt::skip]
    let fields = [
        "01 02",                                            // format; normal
        "01 10 b8d1747f5b3c427c93007500bebb4336",           // the secret's hash
        "01", T, T, "00",                                   // epoch, created, issued, not resent
        "01 10 699cacdb4c39d8e0bb1223352765a7f7",           // the previous secret's hash,
        ID, "b0e2a7f9c132 00",                              // its salt, its window, and that it opens nothing
        limits, account, "00",                              // no login in progress
        "44 01",                                            // one pair of tokens:
        "10 594fe9230c45d8e5f27e0225c1798c9d 01 02",        // its family and terms,
        "10 5e6ffd04854569d94e52163e218af2f3 81f8a5f9c132", // access,
        "10 e361a1f9084181bdd8513f86ba77be5a 82f8a5f9c132", // refresh,
        "00 00",                                            // and no predecessors
        client,
    ];
    is_stored(&w.store, Kind::Session, &fields);

    let key = "46cc1f29d7aa43d6bccc46f72085c8fc";
    assert_eq!(w.store.ids(Kind::Account)[0].to_string(), key);
    #[rustfmt::skip]
    let fields = [
        "01", key, "0001020304050607 00",                   // format, account, generation; the first list
        "c0c7caf9c132",                                     // due
        "01", ID, "01 6a372d634f7bcc7f",                    // one entry, with a device
        "00",                                               // no pages
    ];
    is_stored(&w.store, Kind::Account, &fields);

    let _listener = node.subscribe();
    session.logout().ok();
    #[rustfmt::skip]
    let fields = [
        "01 03 00", T, "01 e0cca9f9c132",                   // format; ended by logout, when, and the lease
        "00 01", T, T, "00 00",                             // no secret, now or before
        limits, account, "00 00", client,
    ];
    is_stored(&w.store, Kind::Session, &fields);
}
