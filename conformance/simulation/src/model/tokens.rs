//! Tokens are safe: which must be refused, and which must not be.

use super::Promise::TokensAreSafe;
use super::{Life, Model, Verdict};
use crate::history::{Act, Call, History, Moment, Outcome, TokenKind, TokenNumber};
use crate::plan::{ACCESS, LONGEST_DELAY, REFRESH, WINDOW};

/// Where a token comes from.
#[derive(Clone, Copy, Default)]
pub(super) struct Pedigree<'a> {
    /// The call that first handed it out. A forged token has none.
    origin: Option<&'a Call>,
    /// The token of the creation, login or rotation that it descends from. Later ones are higher.
    era: TokenNumber,
    account: Option<usize>,
}

impl<'a> Pedigree<'a> {
    pub(super) fn of_all(history: &'a History) -> Vec<Self> {
        let mut all = vec![Self::default(); history.tokens.len()];
        for call in &history.calls {
            let parent = call.token.filter(|t| Some(history.tokens[*t].session) == call.session);
            for &token in &call.issued {
                let inherited = parent.map_or(Self { era: token, ..Self::default() }, |t| all[t]);
                let Self { era, account, .. } = match call.act {
                    Act::Login { account, .. } if call.is_done() => {
                        Self { era: token, account: Some(account), ..inherited }
                    }
                    Act::Rotate if call.is_done() => Self { era: token, ..inherited },
                    _ => inherited,
                };
                if all[token].origin.is_none() {
                    all[token] = Self { origin: Some(call), era, account };
                }
            }
        }
        all
    }
}

impl<'a> Model<'a> {
    /// The era of the token that a call presented for this session.
    pub(super) fn era(&self, call: &Call, life: &Life<'_>) -> Option<TokenNumber> {
        self.presents(call, life).and(call.token).map(|token| self.pedigrees[token].era)
    }

    /// The calls that may have replaced the token of `call`, or a later one, before it returned.
    fn rotations_before(&self, call: &Call, life: &Life<'a>) -> impl Iterator<Item = &'a Call> {
        let (era, to) = (self.era(call, life), call.to);
        life.own_calls().filter(move |other| {
            let attempted = other.changes_privilege() && other.may_have_applied();
            attempted && other.was_admitted() && other.from < to && self.era(other, life) >= era
        })
    }

    /// Whether the call ran within a window of `start`, by any clock.
    fn is_in_window(&self, call: &Call, start: Moment) -> bool {
        call.to.time + self.plan.skew < start.time + WINDOW
    }

    /// Whether the call's token had to open the session, if that was alive.
    pub(super) fn is_honoured(&self, call: &Call, life: &Life<'a>) -> bool {
        let (Some(token), Some(kind)) = (call.token, self.presents(call, life)) else {
            return false;
        };
        let Some(origin) = self.pedigrees[token].origin else { return false };
        let in_date = match kind {
            // It works for a window after the last response that did not replace it.
            TokenKind::Own if self.plan.rotates => {
                let kept = life.own_calls().filter(|reply| {
                    (reply.token, reply.act) == (call.token, Act::Respond)
                        && reply.is_done()
                        && reply.issued.is_empty()
                });
                // An earlier request's rotation may still have been on its way to the store.
                let start = |look: Moment| {
                    let recent = |other: &&Call| other.to.time + LONGEST_DELAY >= look.time;
                    let writers = life.own_calls().filter(|other| other.was_admitted());
                    writers.filter(recent).map(|other| other.from).fold(look, Moment::min)
                };
                self.is_in_window(call, origin.admitted.unwrap_or(origin.from))
                    || kept
                        .filter_map(|reply| reply.admitted)
                        .any(|look| self.is_in_window(call, start(look)))
            }
            TokenKind::Own => true,
            // A retried refresh hands out a pair that may be a window old.
            _ => {
                let renewal = |other: &Call| other.act == Act::Refresh && other.token > call.token;
                call.to.time + WINDOW + 2 * self.plan.skew < origin.from.time + ACCESS
                    && !life.own_calls().any(|other| renewal(other) && other.from < call.to)
            }
        };
        in_date && self.rotations_before(call, life).next().is_none()
    }

    /// Whether the call's token, if it was replaced at all, was replaced once and a moment ago.
    pub(super) fn is_recent(&self, call: &Call, life: &Life<'a>) -> bool {
        let just_once =
            |other: &Call| other.token == call.token && self.is_in_window(call, other.from);
        !self.plan.rotates
            && self.presents(call, life) == Some(TokenKind::Own)
            && self.rotations_before(call, life).all(just_once)
    }

    pub(super) fn check_tokens(&self, life: &Life<'a>) -> Verdict {
        for &call in &life.calls {
            let (Some(token), Some(kind)) = (call.token, self.presents(call, life)) else {
                continue;
            };
            // These two can also fail for a rival login, or by one node's clock alone.
            let dead = matches!(call.outcome, Outcome::Superseded | Outcome::Ended)
                && !matches!(call.act, Act::Login { .. } | Act::Issue);
            let what = "a request that learnt that its token is dead hands one out";
            TokensAreSafe.broken_if(dead && !call.issued.is_empty(), what, call)?;
            if self.is_recent(call, life) {
                self.check_window(call, life)?;
            }
            if call.session == Some(life.id) && call.is_done() {
                self.check_accepted(call, kind, self.pedigrees[token], life)?;
            }
        }
        Ok(())
    }

    fn check_accepted(
        &self,
        call: &Call,
        kind: TokenKind,
        Pedigree { origin, era, account }: Pedigree<'_>,
        life: &Life<'a>,
    ) -> Verdict {
        let Some(origin) = origin else {
            return TokensAreSafe.broken_if(true, "a forged token is accepted", call);
        };
        if matches!(call.act, Act::Look | Act::Peek) {
            let gained = call.view.as_ref().is_some_and(|view| view.account != account);
            TokensAreSafe.broken_if(gained, "a token gains or loses a login", call)?;
        }
        let skew = self.plan.skew;
        let outlasts = |start: &Call, term| call.from.time >= start.to.time + term + skew;
        let expired = match (kind, call.act) {
            (TokenKind::Access, Act::Look | Act::Peek) => outlasts(origin, ACCESS),
            (TokenKind::Refresh, _) => outlasts(origin, REFRESH + WINDOW + skew),
            _ => false,
        };
        TokensAreSafe.broken_if(expired, "an expired token is accepted", call)?;

        let used = !matches!(call.act, Act::Respond | Act::Logout | Act::Login { .. });
        for other in life.own_calls().filter(|other| other.is_done()) {
            let replaced = other.changes_privilege() && self.era(other, life) >= Some(era);
            let stale = used && replaced && other.to < call.from;
            TokensAreSafe.broken_if(stale, "a replaced token reads or writes", call)?;
            let twin = other.token == call.token && other.act == call.act;
            let forked = twin && call.act == Act::Refresh && other.issued != call.issued;
            TokensAreSafe.broken_if(forked, "a refresh token gives two different pairs", call)?;
            let reused = twin && call.act == Act::Refresh && outlasts(other, WINDOW);
            TokensAreSafe.broken_if(reused, "a spent refresh token is accepted", call)?;
        }
        let unchanged =
            call.changes_privilege() && call.issued.iter().any(|t| Some(*t) == call.token);
        TokensAreSafe.broken_if(unchanged, "a login or rotation keeps the token", call)
    }

    /// The browser may already hold the next token, so the old one must not cost it that.
    fn check_window(&self, call: &Call, life: &Life<'a>) -> Verdict {
        if self.may_be_over(life, call) {
            return Ok(());
        }
        let displaced = !call.was_admitted() && call.session.is_some_and(|id| id != life.id);
        TokensAreSafe.broken_if(
            displaced,
            "a token that was just replaced starts a session",
            call,
        )?;
        let Act::Login { account, .. } = call.act else { return Ok(()) };
        let mut rivals = life.calls.iter().filter(|other| other.changes_privilege());
        let repeated = rivals.all(|other| {
            other.from > call.to || other.token != call.token || other.logs_in_to(account)
        });
        let refused = repeated && call.outcome == Outcome::Superseded;
        TokensAreSafe.broken_if(refused, "a repeated login does not get the same token", call)
    }
}
