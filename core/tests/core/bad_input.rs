//! Seeded property tests of the parsers: no panic, no wrong answer, and no outsize allocation.

use std::collections::BTreeMap;

use allocation_counter::measure;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use seshen_core::store::{Cursor, Kind};
use seshen_core::{Id, TokenTerms, Transport};

use crate::world::*;

/// A small node, which is quick to make.
fn world(mode: Mode) -> World {
    let settings = defaults().max_active_sessions(100).trusted_proxies(1);
    World::new(mode, settings.transport(Transport::Either))
}

/// Changes a few bytes, and perhaps cuts the end off.
fn damage() -> impl Strategy<Value = (Vec<(Index, u8)>, Option<Index>)> {
    let byte = prop_oneof![any::<u8>(), 0..4_u8, Just(0xff)];
    (vec((any::<Index>(), byte), 0..4), proptest::option::weighted(0.2, any::<Index>()))
}

fn damaged(bytes: &[u8], (changes, cut): &(Vec<(Index, u8)>, Option<Index>)) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
    bytes
}

fn header() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    let names = ["cookie", "authorization", "x-auth-token", "x-forwarded-for", "user-agent"];
    let words = [
        "__Host-session",
        "=",
        ";",
        "\"",
        ",",
        " ",
        "Bearer ",
        ".",
        "[::1]:",
        "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA",
    ];
    let word = prop::sample::select(words.map(|word| word.as_bytes().to_vec()).to_vec());
    let value = vec(prop_oneof![4 => word, 1 => vec(any::<u8>(), 0..9)], 0..30);
    (prop::sample::select(names.to_vec()), value.prop_map(|parts| parts.concat()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_headers_open_no_session(headers in vec(header(), 0..6)) {
        let w = world(Mode::NoStore);
        w.a.guest();
        let used = measure(|| {
            let headers = headers.iter().map(|(name, value)| (*name, &value[..]));
            assert!(w.a.open_request(headers, None).info().ok().is_none());
        });
        prop_assert!(used.bytes_max < 16 << 10);
    }

    #[test]
    fn no_neighbours_hide_a_token(before in vec(any::<u8>(), 0..99), (_, after) in header()) {
        let w = world(Mode::NoStore);
        let line = [&before[..], b";__Host-session=", w.a.guest().as_bytes(), b";", &after].concat();
        prop_assert!(w.a.open_request([("cookie", &line[..])], None).info().ok().is_some());
    }

    #[test]
    fn a_damaged_token_opens_and_ends_nothing(damage in damage()) {
        let w = world(Mode::NoStore);
        let own = w.a.guest();
        let pair = w.a.resume(&own).issue_tokens(TokenTerms::new(IDLE, IDLE)).ok();
        let spoil = |token: &str| {
            let text = String::from_utf8_lossy(&damaged(token.as_bytes(), &damage)).into_owned();
            (text == token, text)
        };
        let (intact, text) = spoil(&own);
        prop_assert_eq!(w.a.serves(&text), intact);
        let (intact, text) = spoil(pair.access.expose());
        prop_assert_eq!(w.a.open_access(&text).info().ok().is_some(), intact);
        let (intact, text) = spoil(pair.refresh.expose());
        prop_assert_eq!(w.a.refresh(&text).now().is_ok(), intact);
        prop_assert!(w.a.serves(&own));
    }

    #[test]
    fn a_long_token_takes_no_memory(filler in ".{1,8}", dotted: bool, count in 40..4000_usize) {
        let w = world(Mode::NoStore);
        let text = w.a.guest() + if dotted { "." } else { "" } + &filler.repeat(count) + "!";
        let used = measure(|| {
            assert!(!w.a.serves(&text));
            assert!(w.a.open_access(&text).info().ok().is_none());
            assert!(w.a.refresh(&text).now().is_err());
        });
        prop_assert!(used.bytes_max < 8 << 10, "{used:?}");
    }

    #[test]
    fn an_id_parses_only_from_its_own_digits(text in "[-+0-9a-fA-Fgé]{31,33}") {
        let valid = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let shown = text.parse::<Id>().ok().map(|id| id.to_string());
        prop_assert_eq!(shown, valid.then(|| text.to_lowercase()));
    }

    #[test]
    fn any_cursor_is_answered(cursor in vec(prop_oneof![0..3_u8, any::<u8>()], 0..40)) {
        let w = world(Mode::Cluster);
        w.a.guest();
        let page = w.a.page(Some(Cursor(cursor)), 1).now();
        prop_assert!(page.map_or_else(|error| error.status() == 400, |page| page.sessions.len() <= 1));
    }

    #[test]
    fn a_damaged_record_harms_no_other_session(damage in damage(), list: bool) {
        let w = world(Mode::Cluster);
        let token = w.a.member("ada");
        let pair = w.a.resume(&token).issue_tokens(TokenTerms::new(IDLE, IDLE)).ok();
        let kind = if list { Kind::Account } else { Kind::Session };
        let id = w.store.ids(kind)[0];
        let bytes = damaged(&w.store.record(kind, id).unwrap().data, &damage);
        let bystander = w.a.member("bob");
        w.store.tamper(kind, id, Some(&bytes));
        let used = measure(|| {
            let request = w.b.open(Some(&token));
            let _ = request.update("n", |n: Option<u64>| n.unwrap_or(0)).now();
            let _ = w.b.refresh(pair.refresh.expose()).now();
            let _ = w.b.list("ada").now().map(|listed| serde_json::to_string(&listed));
            let _ = request.login("ada").now();
            w.advance(minutes(20));
            let _ = w.b.sweep().now();
        });
        prop_assert!(used.bytes_max < 64 << 10, "{used:?}");
        prop_assert_eq!(w.b.read(&bystander, "n"), Some(0));
    }

    #[test]
    fn attributes_behave_as_a_map(
        commits in vec(vec(("[abé\0]{0,2}", proptest::option::of("[xy]{1,2}|.{0,40}")), 0..12), 1..6),
    ) {
        let w = world(Mode::Cluster);
        let (token, mut model) = (w.a.guest(), BTreeMap::new());
        w.a.resume(&token).take::<u64>("n").ok();
        for changes in commits {
            let request = w.a.resume(&token);
            for (name, value) in changes {
                if let Some(value) = value {
                    request.insert(&name, &value).ok();
                    model.insert(name, value);
                } else {
                    prop_assert_eq!(request.remove(&name).ok(), model.remove(&name));
                }
            }
            request.commit().ok();
            let stored = w.b.peek(&token).unwrap();
            let pair = |name: &str| (name.to_owned(), stored.get(name).unwrap().unwrap());
            prop_assert_eq!(&stored.names().map(pair).collect::<BTreeMap<_, String>>(), &model);
        }
    }
}
