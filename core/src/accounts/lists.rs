//! Changes to an account's lists, which are read, edited and stored together.

use alloc::vec::Vec;

use super::Seat;
use super::roster::Roster;
use super::seats::{Ground, Tenure};
use crate::cache::Slot;
use crate::error::Fault;
use crate::node::{Action, Node, Turn};
use crate::store::{Store, Urgency};
use crate::{Id, Platform};

/// A list as it was read, with the turn that can write it.
pub(super) struct List<'a, P: Platform, S> {
    turn: Turn<'a, P, S>,
    pub(super) roster: Roster,
    pub(super) changed: bool,
}

/// An account's first list, and then some of its pages. It has the account's turn while it lasts.
pub(super) struct Lists<'a, P: Platform, S> {
    node: &'a Node<P, S>,
    account: Id,
    pub(super) open: Vec<List<'a, P, S>>,
}

impl<'a, P: Platform, S: Store> Lists<'a, P, S> {
    pub(super) fn of(node: &'a Node<P, S>, account: Id) -> Self {
        let mut lists = Self { node, account, open: Vec::with_capacity(1) };
        lists.add(Slot::account(account), [0; 8], None);
        lists
    }

    fn add(&mut self, slot: Slot, generation: [u8; 8], page: Option<u8>) {
        let roster = Roster::empty(self.account, generation, page);
        self.open.push(List { turn: self.node.turn(slot), roster, changed: false });
    }

    pub(super) fn first(&mut self) -> &mut Roster {
        &mut self.open[0].roster
    }

    pub(super) fn position(&self, page: u8) -> Option<usize> {
        self.open.iter().position(|list| list.roster.page == Some(page))
    }

    /// Reads the first list afresh. Of the pages that it names, and `own`, reads those `wanted`.
    pub(super) async fn read(
        &mut self,
        own: u8,
        wanted: &(dyn Fn(&Roster, u8) -> bool + Sync),
    ) -> Result<(), Fault> {
        self.open.truncate(1);
        let mut at = 0;
        while let Some(List { turn, roster, changed }) = self.open.get_mut(at) {
            turn.read().await?;
            let empty = Roster::empty(self.account, roster.generation, roster.page);
            *roster = Roster { page: roster.page, ..Roster::of(turn.held()).unwrap_or(empty) };
            *changed = false;
            if at == 0 {
                self.queue_for_pages(own, wanted);
            }
            at += 1;
        }
        Ok(())
    }

    fn queue_for_pages(&mut self, own: u8, wanted: &dyn Fn(&Roster, u8) -> bool) {
        for at in 0..=self.first().pages.len() {
            let first = &self.open[0].roster;
            let page = first.pages.get(at).map_or(own, |page| *page);
            // Whoever opened a page twice would wait for their own turn.
            if wanted(first, page) && self.position(page).is_none() {
                self.add(first.page_slot(page), first.generation, Some(page));
            }
        }
    }

    /// Whether the first list has the session, or leads to a page that has.
    pub(super) fn has(&self, page: u8, id: Id) -> bool {
        let first = &self.open[0].roster;
        let on_page = self.position(page).is_some_and(|at| self.open[at].roster.lists(id));
        first.lists(id) || (on_page && first.pages.contains(&page))
    }

    pub(super) fn strike(&mut self, id: Id) {
        for List { roster, changed, .. } in &mut self.open {
            *changed |= roster.strike(id);
        }
    }

    /// Stores what has changed, the first list last. Returns false if the caller must read again.
    ///
    /// A login that adds to a page swaps the first list afterwards. So if this drops that page for
    /// being empty, one of the two starts again.
    pub(super) async fn store(&mut self, urgency: Urgency) -> Result<bool, Fault> {
        while let Some(List { turn, roster, changed }) = self.open.last_mut() {
            let applied = !*changed || turn.act(roster.store(urgency)).await?;
            let (Some(page), emptied) = (roster.page, roster.entries.is_empty()) else {
                return Ok(applied);
            };
            self.open.pop();
            let List { turn, roster, changed } = &mut self.open[0];
            if !applied {
                return turn.count_conflict().map(|()| false);
            }
            *changed |= emptied && roster.drop_page(page);
        }
        Ok(true)
    }
}

impl<P: Platform, S: Store> Node<P, S> {
    /// Strikes sessions that have ended from the first list and from the seat's page.
    pub(crate) async fn unlist(&self, seat: Seat, ended: &[Id]) -> Result<(), Fault> {
        let mut lists = Lists::of(self, seat.account);
        let wanted = |first: &Roster, page| page == seat.page && first.pages.contains(&page);
        loop {
            lists.read(seat.page, &wanted).await?;
            ended.iter().for_each(|id| lists.strike(*id));
            if lists.store(Urgency::Cleanup).await? {
                return Ok(());
            }
        }
    }

    /// Strikes from a due list whatever holds no seat, as a crash can leave behind.
    ///
    /// After a conflict the list is still due, and so is left to the next sweep.
    pub(crate) async fn prune(&self, due: Slot) -> Result<(), Fault> {
        let (account, page) = match self.read_roster(due).await? {
            Some(Roster { account, page: page @ Some(_), .. }) if account != due.id => {
                (account, page)
            }
            _ => (due.id, None),
        };
        // The first list's pages are read only to drop those that are empty.
        let wanted = |first: &Roster, number| match page {
            None => first.pages.contains(&number),
            Some(page) => number == page && !first.is_empty() && first.page_slot(page) == due,
        };
        let mut lists = Lists::of(self, account);
        lists.read(page.unwrap_or(0), &wanted).await?;
        let Some(List { turn, roster, changed }) = lists.open.get_mut(usize::from(page.is_some()))
        else {
            // It has outlived its first list.
            return self.turn(due).decide(&mut |_| Ok(Action::Delete(Urgency::Cleanup))).await;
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
