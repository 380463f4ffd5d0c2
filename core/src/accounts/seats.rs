//! Counting an account's seats, and taking one.
//!
//! A listed session holds a seat while it is bound to the account or marked as joining it. A seat
//! is freed in the session's record first, and only then in the list.

use alloc::vec::Vec;

use super::lists::{Lists, Want};
use super::roster::{Entry, Roster};
use super::{Login, Seat, SeatLimit};
use crate::cache::Slot;
use crate::error::Fault;
use crate::node::{Action, Node, Revision, Scene, join_few};
use crate::platform::random;
use crate::record::Snapshot;
use crate::stats::Counter;
use crate::store::{Store, Urgency};
use crate::{Error, Id, Platform, Reason, SessionInfo};

/// How many sessions of an unlimited account the first list holds.
const FIRST_LIST: usize = 64;

/// One login's request for a seat.
pub(super) struct Applicant<'a> {
    pub(super) id: Id,
    pub(super) login: &'a Login,
    /// The seat that it asks for.
    pub(super) seat: Seat,
    /// The seat that the session holds in this account already.
    pub(super) held: Option<Seat>,
    /// A session of the same client, which ends if this login succeeds.
    pub(super) outgoing: Option<Id>,
    pub(super) replaced: Vec<Id>,
    /// The listed sessions that turned out to hold no seat, or gave theirs up.
    pub(super) vacated: Vec<Id>,
}

/// On what ground, beside expiry, a session is to give up its seat.
#[derive(Clone, Copy)]
pub(super) enum Ground {
    /// Its login began too long ago, and never finished.
    Lapsed,
    /// Its login's token never came back.
    Abandoned,
    Replaced,
}

/// What a look at a listed session came to.
pub(super) enum Tenure {
    Stays(SessionInfo),
    /// It was ended on the ground given.
    Ended,
    Vacant,
}

impl<P: Platform, S: Store> Node<P, S> {
    /// Frees the seat if the session has expired, or the ground holds.
    pub(super) async fn vacate_if(
        &self,
        id: Id,
        account: Id,
        ground: Ground,
    ) -> Result<Tenure, Fault> {
        let mut tenure = Tenure::Vacant;
        let plan = &mut |&Scene { held, now, policy, .. }: &Scene<'_>| {
            tenure = Tenure::Vacant;
            let seated = |held: &&Snapshot| !held.is_ended() && held.meta().has_seat_in(account);
            let Some(held) = held.filter(seated) else { return Ok(Action::Keep) };
            if now >= policy.deadline_of(held) {
                return Ok(Action::End(Reason::Expired));
            }
            let mut revision = Revision::of(policy, held, now);
            let (bound, mark) = (revision.meta.account.is_some(), revision.meta.joining);
            let given_up = |at| now >= at + policy.idle_for_new;
            let (holds, reason) = match ground {
                Ground::Lapsed => {
                    (!bound && mark.is_some_and(|mark| given_up(mark.at)), Reason::Abandoned)
                }
                Ground::Abandoned => (policy.is_abandoned(held, now), Reason::Abandoned),
                Ground::Replaced => (true, Reason::Replaced),
            };
            if !holds {
                tenure = Tenure::Stays(SessionInfo::new(id, held.clone(), policy));
                return Ok(Action::Keep);
            }
            if bound {
                tenure = Tenure::Ended;
                return Ok(Action::End(reason));
            }
            // A guest who is still logging in loses only the mark, and tries again.
            (revision.meta.joining, revision.urgency) = (None, Urgency::Ending);
            Ok(Action::Put(revision.finish()))
        };
        self.turn(Slot::session(id)).decide(plan).await?;
        Ok(tenure)
    }

    /// Lists the applicant in the account whose lists these are, if the limit allows.
    pub(super) async fn take_seat(
        &self,
        lists: &mut Lists<'_, P, S>,
        applicant: &mut Applicant<'_>,
    ) -> Result<(), Fault> {
        let Applicant { id, login, seat, held, .. } = *applicant;
        let limit = login.limit.unwrap_or_else(|| self.policy.seat_limit(login.account.realm()));
        let exhaustive = limit != SeatLimit::Unlimited || !login.replacing.is_empty();
        let spills =
            |first: &Roster| limit == SeatLimit::Unlimited && first.entries.len() >= FIRST_LIST;
        let wanted = |first: &Roster, page| {
            if page == seat.page {
                return Want::when(spills(first) || first.pages.contains(&page));
            }
            Want::when(exhaustive || held.is_some_and(|held| held.page == page))
        };
        loop {
            lists.read(Some(seat.page), &wanted).await?;
            let spills = spills(&lists.first.roster);
            if held.is_some_and(|held| !lists.has(held.page, id)) {
                // The store lost the list, so "log out everywhere" may have missed this session.
                self.end_keeping_seat(id, &|_, _| Some(Reason::Revoked)).await?;
                return Err(Error::Ended.into());
            }
            if lists.first.roster.is_empty() {
                lists.first.roster.generation = random(&self.platform)?;
            }
            applicant.vacated.clear();
            self.clear_seat(lists, applicant, limit).await?;
            lists.strike(&applicant.vacated);

            let page = lists.position(seat.page).map(|at| &mut lists.pages[at]);
            let first = &mut lists.first;
            let stays_first = first.roster.lists(id);
            let page = page.filter(|page| !stays_first && (spills || page.roster.lists(id)));
            if page.is_some() && !first.roster.pages.contains(&seat.page) {
                first.roster.pages.push(seat.page);
            }
            // This swap is made even if nothing changed: it defeats whoever counted without us.
            first.changed = true;
            let home = page.unwrap_or(first);
            // If this login goes no further, the entry is found out soon after its mark lapses.
            let due = self.platform.now() + self.policy.idle_for_new;
            home.roster.enter(Entry { id, device: login.device }, due);
            home.changed = true;
            if lists.store(Urgency::Critical).await? {
                return Ok(());
            }
        }
    }

    /// Makes the others leave a seat free, or refuses.
    async fn clear_seat(
        &self,
        lists: &Lists<'_, P, S>,
        applicant: &mut Applicant<'_>,
        limit: SeatLimit,
    ) -> Result<(), Fault> {
        let Applicant { id, login, seat: Seat { account, .. }, outgoing, .. } = *applicant;
        let (mut others, mut doomed) = (Vec::new(), Vec::new());
        for list in lists.pages.iter().chain([&lists.first]) {
            for entry in &list.roster.entries {
                let same_device = login.device.is_some() && entry.device == login.device;
                let replaced = same_device || login.replacing.contains(&entry.id);
                if entry.id != id && Some(entry.id) != outgoing {
                    if replaced { &mut doomed } else { &mut others }.push(entry.id);
                }
            }
        }
        for &id in &doomed {
            self.vacate(id, Ground::Replaced, applicant).await?;
        }
        let Some(seats) = limit.seats().filter(|seats| others.len() >= *seats) else {
            return Ok(());
        };

        // A session can be on two of the lists. Their order stays, because it settles ties.
        let mut seen = Vec::new();
        others.retain(|id| seen.binary_search(id).map_err(|at| seen.insert(at, *id)).is_err());
        // Most recently used first. One who is still logging in was used just now.
        let mut occupants: Vec<SessionInfo> = Vec::new();
        for ids in others.chunks(self.policy.concurrency()) {
            let found =
                join_few(ids.iter().map(|id| self.vacate_if(*id, account, Ground::Lapsed))).await;
            for (id, session) in ids.iter().zip(found) {
                match session? {
                    Tenure::Ended | Tenure::Vacant => applicant.vacated.push(*id),
                    Tenure::Stays(session) => {
                        let later =
                            |other: &SessionInfo| other.last_access() > session.last_access();
                        occupants.insert(occupants.partition_point(later), session);
                    }
                }
            }
        }
        let mut at = occupants.len();
        while occupants.len() >= seats && at > 0 {
            at -= 1;
            if self.policy.is_abandoned(&occupants[at].snapshot, self.platform.now())
                && self.vacate(occupants[at].id(), Ground::Abandoned, applicant).await?
            {
                occupants.remove(at);
            }
        }
        match limit {
            SeatLimit::Replace(1..) => {
                for occupant in occupants.iter().skip(seats - 1) {
                    self.vacate(occupant.id(), Ground::Replaced, applicant).await?;
                }
                Ok(())
            }
            // One who holds a seat asks for no further one, even if the limit has been lowered since.
            _ if occupants.len() < seats || applicant.held.is_some() => Ok(()),
            _ => {
                self.count(Slot::account(account), Counter::LoginsRefused);
                Err(Error::SeatsTaken(occupants).into())
            }
        }
    }

    /// Frees a seat on this ground, and says whether it is free.
    async fn vacate(
        &self,
        id: Id,
        ground: Ground,
        applicant: &mut Applicant<'_>,
    ) -> Result<bool, Fault> {
        match (self.vacate_if(id, applicant.seat.account, ground).await?, ground) {
            (Tenure::Stays(_), _) => return Ok(false),
            (Tenure::Ended, Ground::Replaced) => applicant.replaced.push(id),
            _ => {}
        }
        applicant.vacated.push(id);
        Ok(true)
    }
}
