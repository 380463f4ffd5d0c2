//! Changes to an account's lists, which are read, edited and stored together.

use alloc::vec::Vec;

use super::Seat;
use super::roster::Roster;
use super::seats::{Ground, Tenure};
use crate::cache::Slot;
use crate::error::Fault;
use crate::node::{Action, Node, Scene, Turn};
use crate::store::{Store, Urgency};
use crate::{Id, Platform};

/// A list as it was read, with the turn that can write it.
pub(super) struct List<'a, P: Platform, S> {
    turn: Turn<'a, P, S>,
    pub(super) roster: Roster,
    pub(super) changed: bool,
}

/// An account's first list and some of its pages. It has the account's turn while it lasts.
pub(super) struct Lists<'a, P: Platform, S> {
    node: &'a Node<P, S>,
    pub(super) first: List<'a, P, S>,
    pub(super) pages: Vec<List<'a, P, S>>,
}

/// Whether to open a page.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    No,
    /// Only so that the first list stops naming it.
    IfEmpty,
    Yes,
}

impl Want {
    pub(super) fn when(wanted: bool) -> Self {
        if wanted { Self::Yes } else { Self::No }
    }
}

impl<'a, P: Platform, S: Store> List<'a, P, S> {
    fn unread(node: &'a Node<P, S>, slot: Slot, roster: Roster) -> Self {
        Self { turn: node.turn(slot), roster, changed: false }
    }
}

impl<'a, P: Platform, S: Store> Lists<'a, P, S> {
    pub(super) fn of(node: &'a Node<P, S>, account: Id) -> Self {
        let first =
            List::unread(node, Slot::account(account), Roster::empty(account, [0; 8], None));
        Self { node, first, pages: Vec::new() }
    }

    /// Where `page` is among the open ones.
    pub(super) fn position(&self, page: u8) -> Option<usize> {
        self.pages.iter().position(|list| list.roster.page == Some(page))
    }

    /// Reads the first list afresh. Of the pages that it names, and `also`, opens those `wanted`.
    pub(super) async fn read(
        &mut self,
        also: Option<u8>,
        wanted: &(dyn Fn(&Roster, u8) -> Want + Sync),
    ) -> Result<(), Fault> {
        self.pages.clear();
        let (mut considered, mut want) = (0, Want::Yes);
        loop {
            let List { turn, roster, changed } = self.pages.last_mut().unwrap_or(&mut self.first);
            turn.read().await?;
            let Roster { account, generation, page, .. } = *roster;
            let found = Roster::of(turn.held()).unwrap_or(Roster::empty(account, generation, page));
            (*roster, *changed) = (Roster { account, page, ..found }, false);
            if want == Want::IfEmpty && !roster.entries.is_empty() {
                self.pages.pop();
            }
            let first = &self.first.roster;
            let page = loop {
                let mut candidates = first.pages.iter().copied().chain(also);
                let Some(page) = candidates.nth(considered) else { return Ok(()) };
                (considered, want) = (considered + 1, wanted(first, page));
                // Whoever opened a page twice would wait for their own turn.
                if want != Want::No && self.position(page).is_none() {
                    break page;
                }
            };
            let roster = Roster::empty(first.account, first.generation, Some(page));
            self.pages.push(List::unread(self.node, first.page_slot(page), roster));
        }
    }

    /// Whether the first list has the session, or leads to a page that has.
    pub(super) fn has(&self, page: u8, id: Id) -> bool {
        let first = &self.first.roster;
        let on_page = self.position(page).is_some_and(|at| self.pages[at].roster.lists(id));
        first.lists(id) || (on_page && first.pages.contains(&page))
    }

    pub(super) fn strike(&mut self, ids: &[Id]) {
        for List { roster, changed, .. } in self.pages.iter_mut().chain([&mut self.first]) {
            *changed |= roster.strike(ids);
        }
    }

    /// Stores what has changed, the first list last. Returns false if the caller must read again.
    ///
    /// A login that adds to a page swaps the first list afterwards. So if this drops that page for
    /// being empty, one of the two starts again.
    pub(super) async fn store(&mut self, urgency: Urgency) -> Result<bool, Fault> {
        loop {
            let List { turn, roster, changed } = self.pages.last_mut().unwrap_or(&mut self.first);
            let applied = !*changed || turn.act(roster.store(urgency)).await?;
            let (Some(page), emptied) = (roster.page, roster.entries.is_empty()) else {
                return Ok(applied);
            };
            self.pages.pop();
            if !applied {
                return self.first.turn.count_conflict().map(|()| false);
            }
            self.first.changed |= emptied && self.first.roster.drop_page(page);
        }
    }
}

impl<P: Platform, S: Store> Node<P, S> {
    /// Strikes sessions that have ended from the first list and from the seat's page.
    pub(crate) async fn unlist(&self, seat: Seat, ended: &[Id]) -> Result<(), Fault> {
        let mut lists = Lists::of(self, seat.account);
        loop {
            lists.read(None, &|_, page| Want::when(page == seat.page)).await?;
            lists.strike(ended);
            if lists.store(Urgency::Cleanup).await? {
                return Ok(());
            }
        }
    }

    /// Strikes from a due list whatever holds no seat, as a crash can leave behind.
    ///
    /// What a conflict leaves undone, a later sweep does.
    pub(crate) async fn prune(&self, due: Slot) -> Result<(), Fault> {
        let (account, page) = match self.read_roster(due).await? {
            Some(Roster { account, page: page @ Some(_), .. }) if account != due.id => {
                (account, page)
            }
            _ => (due.id, None),
        };
        let wanted = |first: &Roster, number| match page {
            None => Want::IfEmpty,
            Some(page) => {
                Want::when(number == page && !first.is_empty() && first.page_slot(page) == due)
            }
        };
        let mut lists = Lists::of(self, account);
        lists.read(page, &wanted).await?;
        let list = if page.is_some() { lists.pages.last_mut() } else { Some(&mut lists.first) };
        let Some(List { turn, roster, changed }) = list else {
            // The page has outlived its first list.
            let plan = &mut |scene: &Scene<'_>| {
                Ok(scene.held.map_or(Action::Keep, |_| Action::Delete(Urgency::Cleanup)))
            };
            return self.turn(due).decide(plan).await;
        };
        (roster.due, *changed) = (turn.now + self.policy.limits.idle, true);
        let mut at = 0;
        while let Some(entry) = roster.entries.get(at) {
            match self.vacate_if(entry.id, account, Ground::Lapsed).await? {
                Tenure::Stays(_) => at += 1,
                Tenure::Ended | Tenure::Vacant => drop(roster.entries.remove(at)),
            }
        }
        lists.store(Urgency::Cleanup).await.map(drop)
    }
}
