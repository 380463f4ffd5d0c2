//! A value reads back as written, or the call fails and names it.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use seshen_core::store::Kind;
use seshen_core::{Attribute, Error, Postcard};

use crate::world::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Item {
    Gift,
    Book { title: String, copies: Option<u8> },
}

fn nested(depth: usize) -> serde_json::Value {
    (0..depth).fold(0.into(), |inner, _| serde_json::Value::Array(vec![inner]))
}

#[track_caller]
fn reads_back<T: Clone + Debug + PartialEq + Serialize + DeserializeOwned>(value: T) {
    for w in World::each(defaults()) {
        let session = w.a.open(None);
        session.insert("value", value.clone()).ok();
        assert_eq!(w.b.resume(&token_of(&session)).get("value").ok(), Some(value.clone()));
    }
}

#[track_caller]
fn is_refused(value: impl Serialize) {
    let w = World::new(Mode::NoStore, defaults());
    let session = w.a.resume(&w.a.guest());
    session.insert("n", 1).ok();
    assert_matches!(session.insert("n", value).err(), Error::Value { name, .. } if &*name == "n");
    assert_eq!(session.get("n").ok(), Some(1));
}

#[test]
fn json_values_read_back_as_written() {
    reads_back((u128::MAX, i64::MIN, 0.1 + 0.2, f64::MIN_POSITIVE, f32::MAX));
    reads_back(String::from("\"\\\0\u{2028}🦀"));
    reads_back(vec![Item::Gift, Item::Book { title: String::new(), copies: None }]);
    reads_back(BTreeMap::from([(1, Some(true)), (2, None)]));
    reads_back(None::<u8>);
    reads_back(());
    reads_back(nested(127));
}

#[test]
fn what_json_would_change_is_refused_and_the_old_value_stays() {
    is_refused(f64::NAN);
    is_refused(vec![f32::INFINITY]);
    is_refused(Some(None::<u8>));
    is_refused(Some(()));
    is_refused(BTreeMap::from([((1, 2), 3)]));
    is_refused(nested(128));
}

#[test]
fn typed_keys_work_with_both_codecs() {
    const CART: Attribute<Vec<Item>> = Attribute::new("cart");
    const LEVEL: Attribute<Option<Option<u8>>, Postcard> = Attribute::postcard("level", 1);
    const MARK: Attribute<(), Postcard> = Attribute::postcard("mark", 0);
    for w in World::each(defaults()) {
        let session = w.a.open(None);
        session.insert(CART, vec![Item::Gift]).ok();
        session.insert(LEVEL, Some(None)).ok();
        session.insert(MARK, ()).ok();
        let request = w.b.resume(&token_of(&session));
        assert_eq!(request.get("cart").ok(), Some(vec![Item::Gift]));
        assert_eq!(request.update(LEVEL, |old| old.unwrap()).ok(), Some(None));
        assert_eq!(request.take(MARK).ok(), Some(()));
    }
}

#[test]
fn another_type_codec_or_version_is_an_error_that_harms_no_other_attribute() {
    for w in World::each(defaults()) {
        let request = w.a.resume(&w.a.guest());
        request.insert(Attribute::postcard("level", 1), 42_i64).ok();
        request.commit().ok();
        let errors = [
            ("level", request.get(Attribute::<u64, _>::postcard("level", 2)).err()),
            ("level", request.get(Attribute::<(), _>::postcard("level", 1)).err()),
            ("level", request.get::<i64>("level").err()),
            ("n", request.get(Attribute::<u8, _>::postcard("n", 0)).err()),
            ("n", request.take::<String>("n").err()),
            ("n", request.update("n", |_: Option<bool>| true).err()),
        ];
        for (name, error) in errors {
            assert!(error.to_string().starts_with(&format!("attribute {name:?}")), "{error}");
        }
        assert_eq!(request.get("n").ok(), Some(0));
        assert_eq!(request.get(Attribute::postcard("level", 1)).ok(), Some(42_i64));
    }
}

#[test]
fn remove_gets_rid_of_a_value_that_it_cannot_read() {
    let w = World::new(Mode::NoStore, defaults());
    let request = w.a.resume(&w.a.guest());
    assert_matches!(request.remove::<String>("n").err(), Error::Value { .. });
    assert_eq!(request.get::<String>("n").ok(), None);
}

#[test]
fn an_insert_past_the_size_limit_fails_and_leaves_the_session_as_it_was() {
    // The offset, the name's length, the name, the tag and two quotes take ten bytes.
    for w in World::each(defaults().max_session_size(100)) {
        let session = w.a.open(None);
        session.insert("s", "x".repeat(90)).ok();
        let refusal = session.insert("s", "y".repeat(91)).err();
        assert_matches!(refusal, Error::TooLarge { size: 101, limit: 100, .. });
        assert_matches!(session.update("t", |_| 1).now(), Ok(1));
        session.take::<u64>("t").ok();
        let stored = w.b.peek(&token_of(&session)).unwrap();
        assert_eq!((stored.size(), stored.get("s").unwrap()), (100, Some("x".repeat(90))));
    }
}

#[test]
fn overlapping_inserts_cannot_add_up_past_the_size_limit() {
    for w in World::each(defaults().max_session_size(100)) {
        let token = w.a.guest();
        let (first, second) = (w.a.resume(&token), w.b.resume(&token));
        first.insert("a", "x".repeat(50)).ok();
        second.insert("b", "x".repeat(50)).ok();
        first.commit().ok();
        assert_matches!(second.commit().err(), Error::TooLarge { .. });
    }
}

#[test]
fn a_name_has_at_most_65535_bytes() {
    let w = World::new(Mode::NoStore, defaults());
    let session = w.a.open(None);
    assert_matches!(session.insert("n".repeat(65_536), 1).err(), Error::TooLarge { .. });
    session.insert("n".repeat(65_535), 1).ok();
    assert_eq!(w.a.read(&token_of(&session), &"n".repeat(65_535)), Some(1));
}

#[test]
fn a_corrupt_record_is_never_served_and_is_removed_unless_that_is_turned_off() {
    for remove in [true, false] {
        for w in World::stored(defaults().remove_unloadable(remove)) {
            let (token, node) = (w.a.guest(), w.node());
            w.store.tamper(Kind::Session, id_of(&token), Some(b"\x01nonsense"));
            assert!(!node.serves(&token));
            assert_eq!(node.stats().corrupt, 1);
            assert_eq!(w.platform.take_incidents().len(), usize::from(remove));
            w.sweep_after_grace(&node);
            assert_eq!(w.store.memory.is_empty(), remove);
        }
    }
}

#[test]
fn a_corrupt_record_that_is_kept_holds_up_no_logout() {
    for w in World::stored(defaults().remove_unloadable(false)) {
        let (token, node) = (w.a.guest(), w.node());
        w.store.tamper(Kind::Session, id_of(&token), Some(b"\x01nonsense"));
        assert_eq!(w.trips(|| node.open(Some(&token)).logout().ok()), 1);
    }
}

#[test]
fn a_record_of_a_newer_format_is_an_error_and_is_left_alone() {
    for w in World::stored(defaults()) {
        let (token, node) = (w.a.member("ada"), w.node());
        let list = w.store.ids(Kind::Account)[0];
        w.store.tamper(Kind::Session, id_of(&token), Some(b"\x02session"));
        w.store.tamper(Kind::Account, list, Some(b"\x02list"));
        let request = node.open(Some(&token));
        assert_matches!(request.info().err(), Error::NewerFormat(id) if id == id_of(&token));
        assert_matches!(request.logout().err(), Error::NewerFormat(_));
        assert_matches!(node.sign_in(None, "ada"), Err(Error::NewerFormat(_)));
        let expiring = node.guest();
        w.advance(LIFETIME);
        let _ = node.sweep().now();
        assert!(w.store.holds(b"\x02session") && w.store.holds(b"\x02list"));
        assert!(w.store.record(Kind::Session, id_of(&expiring)).is_none());
    }
}

#[test]
fn an_error_names_the_attribute_and_the_type_but_not_the_value() {
    let w = World::new(Mode::NoStore, defaults());
    let session = w.a.resume(&w.a.guest());
    session.insert("oauth", "a secret").ok();
    session.commit().ok();
    assert_eq!(
        session.get::<u64>("oauth").err().to_string(),
        "attribute \"oauth\": it does not read as `u64`, at byte 10 of its JSON"
    );
}

#[test]
fn a_value_may_print_its_handle_while_it_is_encoded() {
    struct Nosy<'a>(&'a Handle);
    impl serde::Serialize for Nosy<'_> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_str(&format!("{:?}", self.0))
        }
    }
    for w in World::each(defaults()) {
        let session = w.a.open(Some(&w.a.guest()));
        session.insert("seen", Nosy(&session)).ok();
        assert_eq!(session.get::<String>("seen").ok().unwrap(), "Session { id: None, .. }");
    }
}
