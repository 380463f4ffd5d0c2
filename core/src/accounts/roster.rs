//! An account's list of sessions. Being listed proves nothing: only a session's own record does.
//!
//! The first list is kept under the account's id, and every login swaps it, which orders logins
//! across nodes. An unlimited account spills from it into up to 256 pages, so that no login moves
//! a long list. Whoever changes a page holds the turn on the first list.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::{Device, Seat};
use crate::cache::Slot;
use crate::error::Fault;
use crate::node::{Action, Draft, Node};
use crate::record::Snapshot;
use crate::store::{Store, Urgency};
use crate::token::digest;
use crate::{Id, Platform, Timestamp};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) id: Id,
    pub(super) device: Option<Device>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Roster {
    pub(super) account: Id,
    /// Drawn when the first list is made. Pages that outlive a lost list are then never read again.
    pub(super) generation: [u8; 8],
    /// `None` in the first list.
    pub(super) page: Option<u8>,
    /// When the housekeeper next checks the entries.
    pub(super) due: Timestamp,
    pub(super) entries: Vec<Entry>,
    /// In the first list, the pages that may exist.
    pub(super) pages: Vec<u8>,
}

impl Roster {
    pub(super) fn empty(account: Id, generation: [u8; 8], page: Option<u8>) -> Self {
        Self {
            account,
            generation,
            page,
            due: Timestamp::MAX,
            entries: Vec::new(),
            pages: Vec::new(),
        }
    }

    pub(super) fn of(held: Option<&Snapshot>) -> Option<Self> {
        held?.decode()
    }

    /// An empty list is never stored.
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.pages.is_empty()
    }

    pub(super) fn lists(&self, id: Id) -> bool {
        self.entries.iter().any(|entry| entry.id == id)
    }

    /// Lists a session last, and makes the list due by then.
    pub(super) fn enter(&mut self, entry: Entry, due: Timestamp) {
        self.strike(&[entry.id]);
        self.entries.push(entry);
        self.due = self.due.min(due);
    }

    /// Returns whether any was listed.
    pub(super) fn strike(&mut self, ids: &[Id]) -> bool {
        let before = self.entries.len();
        self.entries.retain(|entry| !ids.contains(&entry.id));
        self.entries.len() < before
    }

    /// Returns whether it named the page.
    pub(super) fn drop_page(&mut self, page: u8) -> bool {
        let at = self.pages.iter().position(|other| *other == page);
        at.map(|at| self.pages.remove(at)).is_some()
    }

    pub(super) fn page_slot(&self, page: u8) -> Slot {
        let id = digest(&[b"page", self.account.as_bytes(), &self.generation, &[page]]);
        Slot::account(Id::from_bytes(id))
    }

    pub(super) fn store(&self, urgency: Urgency) -> Action {
        if self.is_empty() {
            return Action::Delete(urgency);
        }
        Action::Put(Draft::other(self, self.due, urgency))
    }
}

impl<P: Platform, S: Store> Node<P, S> {
    /// A list as it is now. Its turn is over when this returns.
    pub(super) async fn read_roster(&self, slot: Slot) -> Result<Option<Roster>, Fault> {
        let mut turn = self.turn(slot);
        turn.read().await?;
        Ok(Roster::of(turn.held()))
    }

    /// Every session that the account lists, each with the page to strike it from.
    pub(crate) async fn listed(&self, account: Id) -> Result<Vec<(Seat, Vec<Id>)>, Fault> {
        let first = self.read_roster(Slot::account(account)).await?;
        let Some(first) = first else { return Ok(Vec::new()) };
        let ids = |roster: &Roster| roster.entries.iter().map(|entry| entry.id).collect();
        let mut lists = alloc::vec![(Seat { account, page: 0 }, ids(&first))];
        for &page in &first.pages {
            let roster = self.read_roster(first.page_slot(page)).await?;
            lists.push((Seat { account, page }, roster.as_ref().map_or_else(Vec::new, ids)));
        }
        Ok(lists)
    }

    /// Whether the account of a logged-in session lists it. An anonymous one needs no listing.
    pub(crate) async fn is_listed(&self, id: Id, session: &Snapshot) -> Result<bool, Fault> {
        let seat =
            Some(session.meta()).filter(|meta| meta.account.is_some()).and_then(|meta| meta.seat());
        let Some(seat) = seat else { return Ok(true) };
        let first = self.read_roster(Slot::account(seat.account)).await?;
        let Some(first) = first else { return Ok(false) };
        if first.lists(id) || !first.pages.contains(&seat.page) {
            return Ok(first.lists(id));
        }
        Ok(self.read_roster(first.page_slot(seat.page)).await?.is_some_and(|page| page.lists(id)))
    }
}
