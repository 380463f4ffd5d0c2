//! An end is final, has a cause, and gives one event.

use seshen_core::{Reason, SeatLimit};

use super::Promise::{AnEndIsFinal, AnOutageIsNotALogout, ExpiryIsRight, OneEndOneEvent};
use super::{Life, Model, Verdict};
use crate::history::{Act, Call, Moment, Outcome, TokenKind};
use crate::plan::{IDLE_FOR_NEW, LEASE, WINDOW};

impl<'a> Life<'a> {
    fn deliveries(&self) -> impl Iterator<Item = (&'a Call, Reason, bool)> {
        self.own_calls().filter_map(|call| match call.act {
            Act::Hear { reason, redelivery } => Some((call, reason, redelivery)),
            _ => None,
        })
    }
}

impl<'a> Model<'a> {
    /// By when the session had surely been ended.
    pub(super) fn ended(&self, life: &Life<'a>) -> Moment {
        let login = life.login();
        let own = life.calls.iter().filter_map(|call| match call.act {
            Act::Hear { .. } => Some(call.from),
            Act::Revoke => Some(call.settled()),
            Act::Logout => {
                let entitled = self.is_honoured(call, life) || self.is_recent(call, life);
                (call.was_admitted() || entitled).then(|| call.settled())
            }
            Act::Login { .. } if call.was_admitted() && call.session != Some(life.id) => {
                Some(call.settled())
            }
            _ => None,
        });
        let wholesale = self.history.calls.iter().filter(|call| match call.act {
            Act::RevokeAll(account) => {
                // Half of a double click that is still on its way can list a lost session again.
                let relists = |other: &&Call| {
                    other.logs_in_to(account) && other.from < call.to && other.settled() > call.from
                };
                login.is_some_and(|(to, at)| to == account && at < call.from)
                    && !(self.may_be_unlisted(call.to) && life.calls.iter().any(relists))
            }
            Act::RevokeEveryone => life.creation.to < call.from,
            Act::Login { .. } => call.named.contains(&life.id),
            _ => false,
        });
        own.chain(wholesale.map(Call::settled)).min().unwrap_or(Moment::NEVER)
    }

    pub(super) fn check_finality(&self, life: &Life<'a>) -> Verdict {
        let ended = self.ended(life);
        for call in life.own_calls().filter(|call| call.is_done() && ended < call.from) {
            let used =
                !matches!(call.act, Act::Respond | Act::Logout | Act::Revoke | Act::Hear { .. });
            // A session that its account has lost is ended only when its token is next presented.
            let used = used && (call.is_sighting() || !self.may_be_unlisted(ended));
            AnEndIsFinal.broken_if(used, "a session is used after its end", call)?;
        }
        Ok(())
    }

    /// Whether the store can have lost an account's list, which costs the sessions on it.
    pub(super) fn may_be_unlisted(&self, by: Moment) -> bool {
        self.history.first_eviction.is_some_and(|time| time <= by.time)
    }

    /// Whether anything before `by` can have ended the session for this reason.
    fn has_cause(&self, life: &Life<'a>, reason: Reason, by: Moment) -> bool {
        let skew = self.plan.skew;
        let own = || life.calls.iter().copied().filter(|call| call.from < by);
        let all = || self.history.calls.iter().filter(|call| call.from < by);
        let joins = |account| own().any(|call| call.logs_in_to(account));
        let rivals = || {
            all().filter(|call| matches!(call.act, Act::Login { account, .. } if joins(account)))
        };
        match reason {
            Reason::Expired => self.may_have_expired(life, Moment::NEVER, by.time),
            Reason::Logout => own().any(|call| {
                call.act == Act::Logout && self.presents(call, life) != Some(TokenKind::Forged)
            }),
            Reason::Revoked if self.may_be_unlisted(by) => true,
            Reason::Revoked => all().any(|call| match call.act {
                Act::Revoke => call.session == Some(life.id),
                Act::RevokeAll(account) => joins(account),
                act => act == Act::RevokeEveryone,
            }),
            Reason::Replaced => rivals().any(|call| {
                let switches = call.was_admitted() && self.presents(call, life).is_some();
                let by_device = matches!(call.act, Act::Login { device: true, .. });
                let by_limit = matches!(self.plan.limit, SeatLimit::Replace(_));
                switches || (call.session != Some(life.id) && (by_device || by_limit))
            }),
            // Some login's or rotation's token has not come back.
            Reason::Abandoned => own().any(|call| {
                let returned = |look: &Call| {
                    look.act == Act::Look && self.era(look, life) > self.era(call, life)
                };
                call.changes_privilege()
                    && by.time + skew >= call.from.time + IDLE_FOR_NEW
                    && !life.sightings().any(returned)
            }),
            Reason::TokenReuse => {
                let refreshes = || own().filter(|call| call.act == Act::Refresh);
                refreshes().any(|reuse| {
                    refreshes().any(|other| {
                        let late = reuse.to.time + skew >= other.from.time + WINDOW;
                        other.token > reuse.token
                            || (other.token == reuse.token && other.from != reuse.from && late)
                    })
                })
            }
            _ => false,
        }
    }

    /// Whether `call` can have found the session ended or expired.
    pub(super) fn may_be_over(&self, life: &Life<'a>, call: &Call) -> bool {
        self.may_have_expired(life, call.from, call.to.time)
            || life.deliveries().any(|(_, reason, _)| self.has_cause(life, reason, call.to))
    }

    pub(super) fn check_events(&self, life: &Life<'a>) -> Verdict {
        let handled = life.deliveries().any(|(call, ..)| call.is_done());
        OneEndOneEvent.broken_if(!handled, "no listener handles a session's end", life.creation)?;
        let Some((first, reason, _)) = life.deliveries().next() else { return Ok(()) };
        let promise = if reason == Reason::Expired { ExpiryIsRight } else { OneEndOneEvent };
        let what = "a session ends without cause";
        promise.broken_if(!self.has_cause(life, reason, first.from), what, first)?;

        let mut unmarked = 0;
        for (call, other, redelivery) in life.deliveries() {
            unmarked += usize::from(!redelivery);
            OneEndOneEvent.broken_if(unmarked > 1, "a second event is not marked", call)?;
            let differs = (other, &call.view) != (reason, &first.view);
            OneEndOneEvent.broken_if(differs, "two events tell of different ends", call)?;
            let leased_by = Moment::end_of((call.from.time + self.plan.skew).saturating_sub(LEASE));
            let early = matches!(reason, Reason::Logout | Reason::Expired)
                && !self.has_cause(life, reason, leased_by);
            let needless = redelivery && (early || self.plan.is_calm());
            OneEndOneEvent.broken_if(needless, "an event is delivered again without need", call)?;
        }
        for &call in &life.calls {
            let honoured = || self.is_honoured(call, life);
            let unfounded = match call.outcome {
                Outcome::Refused => honoured(),
                Outcome::Ended => call.was_admitted() && !matches!(call.act, Act::Login { .. }),
                Outcome::Superseded => !matches!(call.act, Act::Login { .. }) && honoured(),
                _ => false,
            };
            let what = "a good token for a live session is refused";
            AnOutageIsNotALogout.broken_if(
                unfounded && !self.may_be_over(life, call),
                what,
                call,
            )?;
        }
        Ok(())
    }
}
