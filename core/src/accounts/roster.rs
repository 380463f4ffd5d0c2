//! An account's list of sessions. Being listed proves nothing: only a session's own record does.
//!
//! The first list is kept under the account's id, and every login swaps it, which orders logins
//! across nodes. An unlimited account spills from it into up to 256 pages, so that no login moves
//! a long list. Whoever changes a page holds the turn on the first list.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::{Device, Seat};
use crate::cache::Slot;
use crate::node::{Action, Draft, Node, Turn};
use crate::record::Snapshot;
use crate::store::{Store, Urgency};
use crate::token::digest;
use crate::{Id, Platform, Result, Timestamp};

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
        let mut roster: Self = held?.decode()?;
        // Whoever opened a page twice would wait for their own turn.
        let mut seen = [false; 256];
        roster.pages.retain(|page| !core::mem::replace(&mut seen[usize::from(*page)], true));
        Some(roster)
    }

    pub(super) fn lists(&self, id: Id) -> bool {
        self.entries.iter().any(|entry| entry.id == id)
    }

    /// Returns whether any was listed.
    pub(super) fn strike(&mut self, ids: &[Id]) -> bool {
        let before = self.entries.len();
        self.entries.retain(|entry| !ids.contains(&entry.id));
        self.entries.len() < before
    }

    fn page_slot(&self, page: u8) -> Slot {
        let id = digest(&[b"page", self.account.as_bytes(), &self.generation, &[page]]);
        Slot::account(Id::from_bytes(id))
    }

    pub(super) fn store(&self, urgency: Urgency) -> Action {
        if self.entries.is_empty() && self.pages.is_empty() {
            return Action::Delete(urgency);
        }
        Action::Put(Draft::other(self, self.due, urgency))
    }
}

/// A page as it was read, with the turn that can write it.
pub(super) struct OpenPage<'a, P: Platform, S> {
    pub(super) turn: Turn<'a, P, S>,
    pub(super) roster: Roster,
}

impl<P: Platform, S: Store> Node<P, S> {
    pub(super) async fn open_page(&self, first: &Roster, page: u8) -> Result<OpenPage<'_, P, S>> {
        let mut turn = self.turn(first.page_slot(page)).await?;
        let roster = Roster::of(turn.read().await?);
        let roster =
            roster.unwrap_or_else(|| Roster::empty(first.account, first.generation, Some(page)));
        Ok(OpenPage { turn, roster })
    }

    pub(super) async fn read_roster(&self, id: Id) -> Result<Option<Roster>> {
        Ok(Roster::of(self.turn(Slot::account(id)).await?.read().await?))
    }

    /// Every session that the account lists, each with the page to strike it from.
    pub(crate) async fn listed(&self, account: Id) -> Result<Vec<(Seat, Vec<Id>)>> {
        let Some(first) = self.read_roster(account).await? else { return Ok(Vec::new()) };
        let ids = |roster: &Roster| roster.entries.iter().map(|entry| entry.id).collect();
        let mut lists = alloc::vec![(Seat { account, page: 0 }, ids(&first))];
        for &page in &first.pages {
            lists.push((Seat { account, page }, ids(&self.open_page(&first, page).await?.roster)));
        }
        Ok(lists)
    }

    /// Whether the account of a logged-in session lists it. An anonymous one needs no listing.
    pub(crate) async fn is_listed(&self, id: Id, session: &Snapshot) -> Result<bool> {
        let seat =
            Some(session.meta()).filter(|meta| meta.account.is_some()).and_then(|meta| meta.seat());
        let Some(seat) = seat else { return Ok(true) };
        let Some(first) = self.read_roster(seat.account).await? else { return Ok(false) };
        self.has_entry(&first, seat.page, id).await
    }

    pub(super) async fn has_entry(&self, first: &Roster, page: u8, id: Id) -> Result<bool> {
        Ok(first.lists(id)
            || (first.pages.contains(&page) && self.open_page(first, page).await?.roster.lists(id)))
    }

    /// Strikes sessions that have ended from the first list and from the seat's page.
    pub(crate) async fn unlist(&self, seat: Seat, ended: &[Id]) -> Result<()> {
        let mut turn = self.turn(Slot::account(seat.account)).await?;
        loop {
            let Some(mut first) = Roster::of(turn.read().await?) else { return Ok(()) };
            let mut changed = first.strike(ended);
            if first.pages.contains(&seat.page) {
                let mut page = self.open_page(&first, seat.page).await?;
                if page.roster.strike(ended)
                    && !page.turn.act(page.roster.store(Urgency::Cleanup)).await?
                {
                    turn.count_conflict()?;
                    continue;
                }
                // A login that adds to this page swaps the first list afterwards, so one of us retries.
                if page.roster.entries.is_empty() {
                    first.pages.retain(|other| *other != seat.page);
                    changed = true;
                }
            }
            if !changed || turn.act(first.store(Urgency::Cleanup)).await? {
                return Ok(());
            }
        }
    }

    /// Strikes from a due list whatever holds no seat, as a crash can leave behind.
    pub(crate) async fn prune(&self, list: Id) -> Result<()> {
        let (account, page) = match self.read_roster(list).await? {
            Some(Roster { account, page: page @ Some(_), .. }) if account != list => {
                (account, page)
            }
            _ => (list, None),
        };
        let mut first_turn = self.turn(Slot::account(account)).await?;
        let first = Roster::of(first_turn.read().await?);
        let Some(page) = page else { return self.prune_list(&mut first_turn, first).await };

        let mut turn = self.turn(Slot::account(list)).await?;
        let reachable = first.is_some_and(|first| first.page_slot(page).id == list);
        let roster = Roster::of(turn.read().await?).filter(|_| reachable);
        self.prune_list(&mut turn, roster).await?;
        drop((turn, first_turn));
        self.unlist(Seat { account, page }, &[]).await
    }

    /// After a conflict the list is still due, and so is left to the next sweep.
    async fn prune_list(&self, turn: &mut Turn<'_, P, S>, roster: Option<Roster>) -> Result<()> {
        let Some(mut roster) = roster else {
            return turn.act(Action::Delete(Urgency::Cleanup)).await.map(drop);
        };
        roster.due = turn.now + self.policy.limits.idle();
        for entry in core::mem::take(&mut roster.entries) {
            if self.occupant(entry.id, roster.account).await?.is_some() {
                roster.entries.push(entry);
            }
        }
        let mut pages = Vec::new();
        for &page in &roster.pages {
            if !self.open_page(&roster, page).await?.roster.entries.is_empty() {
                pages.push(page);
            }
        }
        roster.pages = pages;
        turn.act(roster.store(Urgency::Cleanup)).await.map(drop)
    }
}
