//! Limits count the living: never too many sessions, and no seat for the dead.

use seshen_core::{Id, SeatLimit};

use super::Promise::{AnEndIsFinal, LimitsCountTheLiving};
use super::{Life, Model, Verdict};
use crate::history::{Act, Call, Moment, Outcome};
use crate::plan::IDLE_FOR_NEW;

/// The time for which a session was surely logged in and usable.
struct Tenure<'a> {
    life: &'a Life<'a>,
    account: usize,
    since: Moment,
    until: Moment,
}

impl Life<'_> {
    /// The session had not ended before this.
    fn last_seen(&self) -> Moment {
        self.sightings().map(|call| call.from).fold(self.creation.from, Moment::max)
    }
}

impl<'a> Model<'a> {
    pub(super) fn check_seats(&'a self) -> Verdict {
        let tenure = |life: &'a Life<'a>| {
            let (account, since) = life.login()?;
            Some(Tenure { life, account, since, until: life.last_seen() })
        };
        let tenures: Vec<_> = self.lives.values().filter_map(tenure).collect();
        let holders = |account, from, to| {
            let holds =
                move |t: &&Tenure<'_>| t.account == account && t.since <= from && to <= t.until;
            tenures.iter().filter(holds)
        };
        let seats = match self.plan.limit {
            SeatLimit::Unlimited => usize::MAX,
            SeatLimit::Refuse(seats) | SeatLimit::Replace(seats) => seats,
        };
        for call in &self.history.calls {
            match (call.act, call.outcome) {
                (Act::Login { account, .. }, Outcome::SeatsTaken) => {
                    let early = call.named.len() < seats;
                    LimitsCountTheLiving.broken_if(early, "a free seat is refused", call)?;
                    let dead = call.named.iter().any(|id| !self.may_hold_seat(*id, account, call));
                    LimitsCountTheLiving.broken_if(dead, "the dead hold a seat", call)?;
                }
                (Act::List(account), Outcome::Done) => {
                    let missed =
                        holders(account, call.from, call.to).any(|Tenure { life, .. }| {
                            !call.named.contains(&life.id)
                                && !self.may_have_expired(life, call.from, call.to.time)
                        });
                    let missed = missed && !self.may_be_unlisted(call.to);
                    LimitsCountTheLiving.broken_if(missed, "a listing misses a session", call)?;
                    let dead = call.named.iter().any(|id| self.was_over(*id, call));
                    AnEndIsFinal.broken_if(dead, "a listing shows the dead", call)?;
                }
                _ => {}
            }
        }
        // Each session was also usable at some point within the login that bound it.
        for Tenure { life, account, since, .. } in &tenures {
            let login = life.own_calls().find(|call| call.to == *since).unwrap_or(life.creation);
            let others = |from, to| holders(*account, from, to).filter(|t| t.life.id != life.id);
            let over = holders(*account, *since, *since).count() > seats
                || others(login.from, login.to).count() >= seats;
            let over = over && !self.may_be_unlisted(*since);
            LimitsCountTheLiving.broken_if(over, "an account is over its limit", login)?;
        }
        Ok(())
    }

    fn was_over(&self, id: Id, call: &Call) -> bool {
        let over = |life| self.ended(life) < call.from || self.had_expired(life, call);
        self.lives.get(&id).is_some_and(over)
    }

    /// A session that never finished logging in holds a seat only for a while after it tried.
    fn may_hold_seat(&self, id: Id, account: usize, refusal: &Call) -> bool {
        let seated = |call: &Call| {
            let lapsed = refusal.from.time >= call.to.time + IDLE_FOR_NEW + self.plan.skew;
            let bound = call.view.as_ref().is_some_and(|view| view.account == Some(account));
            let joining = call.logs_in_to(account) && call.from != refusal.from && !lapsed;
            (bound && call.session == Some(id)) || (joining && call.from < refusal.to)
        };
        !self.was_over(id, refusal) && self.history.calls.iter().any(seated)
    }
}
