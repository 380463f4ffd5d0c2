//! The names of our files. A file with any other name is never opened.

use seshen_core::store::{Key, Kind};

pub(crate) const LOCK: &str = "seshen.lock";
pub(crate) const RESERVE: &str = "seshen.reserve";
const DRAFT_SUFFIX: &str = ".draft";

/// The kind comes first because Windows reserves names, such as `con`, that are valid namespaces.
pub(crate) fn of_record(key: &Key) -> String {
    format!("{}.{}.{}.seshen", key.kind.name(), key.namespace, key.id)
}

/// Where the next state of a record is written, before it takes the record's name.
pub(crate) fn of_draft(key: &Key) -> String {
    of_record(key) + DRAFT_SUFFIX
}

pub(crate) fn is_draft(name: &str) -> bool {
    name.strip_suffix(DRAFT_SUFFIX).and_then(parse).is_some()
}

/// The key whose record has exactly this name.
pub(crate) fn parse(name: &str) -> Option<Key> {
    let (kind, rest) = name.strip_suffix(".seshen")?.split_once('.')?;
    let (namespace, id) = rest.split_once('.')?;
    let kind = Kind::ALL.into_iter().find(|known| known.name() == kind)?;
    let key = Key { namespace: namespace.parse().ok()?, kind, id: id.parse().ok()? };
    (!id.bytes().any(|digit| digit.is_ascii_uppercase())).then_some(key)
}
