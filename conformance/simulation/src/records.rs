//! A store that keeps its contract, and takes every liberty that the contract allows.

use std::collections::BTreeMap;

use seshen_core::store::{
    Cursor, Due, Key, Kind, Known, Loaded, Page, Record, Swap, Swapped, Touch,
};
use seshen_core::{Id, Timestamp};

/// Each record with its due time.
#[derive(Default)]
pub(crate) struct Records(BTreeMap<(Kind, Id), (Record, Timestamp)>);

impl Records {
    pub(crate) fn load(&mut self, key: &Key, known: Option<Known>) -> Loaded {
        let unchanged = known.is_some_and(|Known { version, touch }| {
            self.touch(key, Touch { version, accessed: touch, due: None })
        });
        match self.0.get(&(key.kind, key.id)) {
            None => Loaded::Missing,
            Some((record, _)) if unchanged => Loaded::Unchanged { accessed: record.accessed },
            Some((record, _)) => Loaded::Found(record.clone()),
        }
    }

    pub(crate) fn swap(&mut self, key: &Key, swap: Swap) -> Swapped {
        let old = self.0.get(&(key.kind, key.id));
        if !swap.expect.is_met_by(old.map(|(record, _)| (record.version, record.accessed))) {
            return Swapped::Conflict(old.map(|(record, _)| record.clone()));
        }
        let old = self.0.remove(&(key.kind, key.id));
        if let Some(mut put) = swap.put {
            if let Some((old, due)) = old {
                put.record.accessed = put.record.accessed.max(old.accessed);
                put.due = if put.amends.is_some() { due } else { put.due };
            }
            self.0.insert((key.kind, key.id), (put.record, put.due));
        }
        Swapped::Applied
    }

    pub(crate) fn touch(&mut self, key: &Key, touch: Touch) -> bool {
        let found = self.0.get_mut(&(key.kind, key.id));
        let Some((record, due)) = found.filter(|(record, _)| record.version == touch.version)
        else {
            return false;
        };
        record.accessed = record.accessed.max(touch.accessed.unwrap_or_default());
        *due = touch.due.unwrap_or_default().max(*due);
        true
    }

    /// Walks in the order of due times, as Redis does, so a write can move a record past a cursor.
    pub(crate) fn due(&self, query: &Due, limit: usize) -> Page {
        let listed =
            self.0.iter().filter(|((kind, _), (_, due))| *kind == query.kind && *due <= query.by);
        let mut places: Vec<_> = listed
            .map(|((_, id), (_, due))| {
                ([&due.as_millis().to_be_bytes()[..], id.as_bytes()].concat(), *id)
            })
            .filter(|(place, _)| query.cursor.as_ref().is_none_or(|after| *place > after.0))
            .collect();
        places.sort();
        let limit = limit.min(query.limit);
        let next = (places.len() > limit).then(|| Cursor(places[limit - 1].0.clone()));
        Page { ids: places.into_iter().take(limit).map(|(_, id)| id).collect(), next }
    }

    /// Drops one account's record, and says whether there was any.
    pub(crate) fn evict(&mut self, choose: impl FnOnce(usize) -> usize) -> bool {
        let keys: Vec<_> = self.0.keys().filter(|key| key.0 == Kind::Account).copied().collect();
        !keys.is_empty() && self.0.remove(&keys[choose(keys.len())]).is_some()
    }

    /// A record of a session or an account, if any is left.
    pub(crate) fn any(&self) -> Option<Kind> {
        self.0.keys().map(|(kind, _)| *kind).find(|kind| *kind != Kind::Lease)
    }

    pub(crate) fn session_contains(&self, id: Id, bytes: &[u8]) -> bool {
        let record = self.0.get(&(Kind::Session, id));
        record.is_some_and(|(record, _)| record.data.windows(bytes.len()).any(|part| part == bytes))
    }
}
