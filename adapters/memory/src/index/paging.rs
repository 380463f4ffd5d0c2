//! Pages and cursors. A cursor names the last place yielded, so deletions cannot shift it.

use alloc::vec::Vec;

use seshen_core::store::{Cursor, Due, Page};
use seshen_core::{Id, Timestamp};

/// A record's place in a walk.
pub(super) type Place = (Timestamp, Id);

/// The place after which the walk of `query` goes on, unless it is just starting.
pub(super) fn resume_after(query: &Due) -> Option<Place> {
    query.cursor.as_ref().and_then(decode)
}

/// The first of `places` as a page, with a cursor if more follow.
pub(super) fn page(query: &Due, places: impl Iterator<Item = Place>) -> Page {
    let mut ids = Vec::new();
    let mut last = None;
    for place in places {
        if ids.len() >= query.limit {
            return Page { ids, next: last.map(encode) };
        }
        ids.push(place.1);
        last = Some(place);
    }
    Page { ids, next: None }
}

fn encode((due, id): Place) -> Cursor {
    let mut bytes = due.as_millis().to_le_bytes().to_vec();
    bytes.extend_from_slice(id.as_bytes());
    Cursor(bytes)
}

fn decode(cursor: &Cursor) -> Option<Place> {
    let (due, id) = cursor.0.split_first_chunk()?;
    Some((Timestamp::from_millis(u64::from_le_bytes(*due)), Id::from_bytes(id.try_into().ok()?)))
}
