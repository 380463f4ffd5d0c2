//! Counting an account's seats, and taking one.
//!
//! A listed session holds a seat while it is bound to the account or marked as joining it. A seat
//! is freed in the session's record first, and only then in the list.

use alloc::vec::Vec;

use super::roster::{Entry, OpenPage, Roster};
use super::{Login, Seat, SeatLimit};
use crate::cache::Slot;
use crate::node::{Action, Node, Revision, Turn, join_few};
use crate::platform::random;
use crate::record::Snapshot;
use crate::settings::Policy;
use crate::store::{Store, Urgency};
use crate::{Error, Id, Platform, Reason, Result, Timestamp};

/// How many sessions of an unlimited account the first list holds.
const FIRST_LIST: usize = 64;

/// One login's request for a seat.
pub(super) struct Applicant<'a> {
    pub(super) id: Id,
    pub(super) login: &'a Login,
    /// The seat that the session holds in this account already.
    pub(super) held: Option<Seat>,
    /// A session of the same client, which ends if this login succeeds.
    pub(super) outgoing: Option<Id>,
    pub(super) replaced: Vec<Id>,
}

impl<P: Platform, S: Store> Node<P, S> {
    /// The session, if it holds a seat in `account`. If it only seems to, that is put right.
    pub(super) async fn occupant(&self, id: Id, account: Id) -> Result<Option<Snapshot>> {
        self.vacate_if(id, account, |policy, session, now| {
            let meta = session.meta();
            let given_up =
                |at: Timestamp| meta.account.is_none() && now >= at + policy.idle_for_new;
            meta.joining.is_some_and(|mark| given_up(mark.at)).then_some(Reason::Abandoned)
        })
        .await
        .map(|(occupant, _)| occupant)
    }

    /// Frees the seat if the session has expired, or `verdict` gives a reason.
    ///
    /// Returns the session if it stays, and whether it was ended for that reason.
    async fn vacate_if(
        &self,
        id: Id,
        account: Id,
        verdict: fn(&Policy, &Snapshot, Timestamp) -> Option<Reason>,
    ) -> Result<(Option<Snapshot>, bool)> {
        let mut turn = self.turn(Slot::session(id)).await?;
        turn.decide(|held, now| {
            let seated = |held: &&Snapshot| !held.is_ended() && held.meta().has_seat_in(account);
            let Some(held) = held.filter(seated) else { return Ok((Action::Keep, (None, false))) };
            if now >= self.policy.deadline_of(held) {
                return Ok((Action::End(Reason::Expired), (None, false)));
            }
            Ok(match verdict(&self.policy, held, now) {
                None => (Action::Keep, (Some(held.clone()), false)),
                Some(reason) if held.meta().account.is_some() => {
                    (Action::End(reason), (None, true))
                }
                // A guest who is still logging in loses only the mark, and tries again.
                Some(_) => {
                    let mut revision = Revision::of(&self.policy, held, now);
                    (revision.meta.joining, revision.urgency) = (None, Urgency::Ending);
                    (Action::Put(revision.finish()), (None, false))
                }
            })
        })
        .await
    }

    /// Lists the applicant in the account whose turn this is, if the limit allows.
    pub(super) async fn take_seat(
        &self,
        turn: &mut Turn<'_, P, S>,
        applicant: &mut Applicant<'_>,
    ) -> Result<()> {
        let (id, login) = (applicant.id, applicant.login);
        let seat = login.seat(id);
        let limit = login.limit.unwrap_or_else(|| self.policy.seat_limit(login.account.realm()));
        let exhaustive = limit != SeatLimit::Unlimited || !login.replacing.is_empty();
        loop {
            let mut first = match Roster::of(turn.read().await?) {
                Some(first) => first,
                None => Roster::empty(seat.account, random(&self.platform)?, None),
            };
            if let Some(held) = applicant.held
                && !self.has_entry(&first, held.page, id).await?
            {
                // The store lost the list, so "log out everywhere" may have missed this session.
                self.end_keeping_seat(id, &|_, _| Some(Reason::Revoked)).await?;
                return Err(Error::Ended);
            }
            let spills = limit == SeatLimit::Unlimited && first.entries.len() >= FIRST_LIST;
            let mut numbers = first.pages.clone();
            if spills && !numbers.contains(&seat.page) {
                numbers.push(seat.page);
            }
            let mut pages = Vec::new();
            for number in numbers.into_iter().filter(|number| exhaustive || *number == seat.page) {
                pages.push(self.open_page(&first, number).await?);
            }

            let lists = pages.iter().map(|page| &page.roster).chain([&first]);
            let mut others: Vec<_> = lists.flat_map(|list| &list.entries).copied().collect();
            others.retain(|entry| entry.id != id && Some(entry.id) != applicant.outgoing);
            let vacated = self.clear_seat(applicant, others, limit).await?;

            let is_home = |page: &OpenPage<'_, P, S>| {
                page.roster.page == Some(seat.page)
                    && (spills || page.roster.lists(id))
                    && !first.lists(id)
            };
            let home = pages.iter().position(is_home);
            let mut applied = true;
            for (index, OpenPage { turn, roster }) in pages.iter_mut().enumerate() {
                let struck = roster.strike(&vacated);
                if home == Some(index) {
                    self.enter(roster, id, login);
                } else if !struck {
                    continue;
                }
                applied = applied && turn.act(roster.store(Urgency::Critical)).await?;
            }
            first.strike(&vacated);
            match home {
                None => self.enter(&mut first, id, login),
                Some(_) if first.pages.contains(&seat.page) => {}
                Some(_) => first.pages.push(seat.page),
            }
            let emptied = |number: &u8| {
                pages
                    .iter()
                    .any(|page| page.roster.page == Some(*number) && page.roster.entries.is_empty())
            };
            first.pages.retain(|number| !emptied(number));
            // This swap is made even if nothing changed: it defeats whoever counted without us.
            if !applied {
                turn.count_conflict()?;
            } else if turn.act(first.store(Urgency::Critical)).await? {
                return Ok(());
            }
        }
    }

    fn enter(&self, roster: &mut Roster, id: Id, login: &Login) {
        roster.strike(&[id]);
        roster.entries.push(Entry { id, device: login.device });
        // If this login goes no further, the entry is found out soon after its mark lapses.
        roster.due = roster.due.min(self.platform.now() + self.policy.idle_for_new);
    }

    /// Makes `others` leave a seat free, or refuses. Returns those that turned out to hold none.
    async fn clear_seat(
        &self,
        applicant: &mut Applicant<'_>,
        mut others: Vec<Entry>,
        limit: SeatLimit,
    ) -> Result<Vec<Id>> {
        let login = applicant.login;
        let account = login.account.id();
        let mut vacated = Vec::new();
        for entry in &others {
            if login.replacing.contains(&entry.id)
                || (login.device.is_some() && entry.device == login.device)
            {
                self.replace(entry.id, account, applicant).await?;
                vacated.push(entry.id);
            }
        }
        others.retain(|entry| !vacated.contains(&entry.id));
        let Some(seats) = limit.seats().filter(|seats| others.len() >= *seats) else {
            return Ok(vacated);
        };

        // Most recently used first. One who is still logging in was used just now.
        let mut occupants: Vec<(Id, Snapshot)> = Vec::new();
        // A session can be on two of the lists. Their order stays, because it settles ties.
        let mut seen = Vec::new();
        others.retain(|Entry { id, .. }| {
            seen.binary_search(id).map_err(|at| seen.insert(at, *id)).is_err()
        });
        for entries in others.chunks(self.policy.concurrency()) {
            let ids = entries.iter().map(|entry| entry.id);
            let found = join_few(ids.clone().map(|id| self.occupant(id, account))).await;
            for (id, session) in ids.zip(found) {
                let Some(session) = session? else {
                    vacated.push(id);
                    continue;
                };
                let later = |(_, other): &(Id, Snapshot)| other.accessed() > session.accessed();
                occupants.insert(occupants.partition_point(later), (id, session));
            }
        }
        let abandoned = |policy: &Policy, session: &Snapshot, now| {
            policy.is_abandoned(session, now).then_some(Reason::Abandoned)
        };
        for at in (0..occupants.len()).rev() {
            let (id, session) = &occupants[at];
            if occupants.len() >= seats
                && self.policy.is_abandoned(session, self.platform.now())
                && self.vacate_if(*id, account, abandoned).await?.0.is_none()
            {
                vacated.push(occupants.remove(at).0);
            }
        }
        if occupants.len() < seats {
            return Ok(vacated);
        }
        match limit {
            SeatLimit::Replace(1..) => {
                for (id, _) in occupants.split_off(seats - 1) {
                    self.replace(id, account, applicant).await?;
                    vacated.push(id);
                }
                Ok(vacated)
            }
            // It asks for no further seat, even if the limit has been lowered since.
            _ if applicant.held.is_some() => Ok(vacated),
            _ => {
                self.count(Slot::account(account), |stats| stats.logins_refused += 1);
                let sessions = occupants.into_iter().map(|(id, session)| self.info(id, session));
                Err(Error::SeatsTaken(sessions.collect()))
            }
        }
    }

    async fn replace(&self, id: Id, account: Id, applicant: &mut Applicant<'_>) -> Result<()> {
        let (_, ended) = self.vacate_if(id, account, |_, _, _| Some(Reason::Replaced)).await?;
        applicant.replaced.extend(ended.then_some(id));
        Ok(())
    }
}
