//! The promises, as rules about a history. They share no code with the engine, and read no record.
//!
//! A call takes effect at some point between its start and its return, and one that failed in doubt
//! at any point after its start, or never. So each rule compares what surely happened with what
//! may have, and gives the engine the benefit of every doubt, including the skew between clocks.

mod ends;
mod expiry;
mod seats;
mod tokens;
mod writes;

use std::collections::BTreeMap;
use std::fmt;

use seshen_core::Id;

use self::tokens::Pedigree;
use crate::history::{Act, Call, History, Moment, Outcome, TokenKind};
use crate::plan::Plan;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Promise {
    NoLostWrite,
    AnEndIsFinal,
    ExpiryIsRight,
    OneEndOneEvent,
    LimitsCountTheLiving,
    TokensAreSafe,
    AnOutageIsNotALogout,
    Bounded,
}

#[derive(Debug)]
pub(crate) struct Violation {
    promise: Promise,
    what: String,
}

impl Violation {
    pub(crate) fn new(promise: Promise, what: impl Into<String>) -> Self {
        Self { promise, what: what.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.promise, self.what)
    }
}

type Verdict = Result<(), Violation>;

impl Promise {
    fn broken_if(self, broken: bool, what: &str, call: &Call) -> Verdict {
        if broken { Err(Violation::new(self, format!("{what}\n  {call}"))) } else { Ok(()) }
    }
}

struct Model<'a> {
    plan: &'a Plan,
    history: &'a History,
    /// One for each token.
    pedigrees: Vec<Pedigree<'a>>,
    /// The sessions whose token some client was given.
    lives: BTreeMap<Id, Life<'a>>,
}

struct Life<'a> {
    id: Id,
    creation: &'a Call,
    /// Those that acted on it or presented a token for it, in the order of their starts.
    calls: Vec<&'a Call>,
}

pub(crate) fn check(plan: &Plan, history: &History) -> Verdict {
    let model = Model::new(plan, history);
    for call in &history.calls {
        model.check_failure(call)?;
    }
    model.check_seats()?;
    model.lives.values().try_for_each(|life| {
        model.check_finality(life)?;
        model.check_writes(life)?;
        model.check_deadlines(life)?;
        model.check_events(life)?;
        model.check_tokens(life)
    })
}

impl<'a> Model<'a> {
    fn new(plan: &'a Plan, history: &'a History) -> Self {
        let mut lives = BTreeMap::new();
        for creation in history.calls.iter().filter(|call| !call.issued.is_empty()) {
            let id = history.tokens[creation.issued[0]].session;
            lives.entry(id).or_insert(Life { id, creation, calls: Vec::new() });
        }
        for call in &history.calls {
            let presented = call.token.map(|token| history.tokens[token].session);
            let made = call.session.filter(|_| call.session != presented);
            for id in presented.into_iter().chain(made) {
                lives.entry(id).and_modify(|life| life.calls.push(call));
            }
        }
        lives.values_mut().for_each(|life| life.calls.sort_by_key(|call| call.from));
        Self { plan, history, pedigrees: Pedigree::of_all(history), lives }
    }

    fn check_failure(&self, call: &Call) -> Verdict {
        let promise = Promise::AnOutageIsNotALogout;
        promise.broken_if(call.outcome == Outcome::Unexpected, "an error has no cause", call)?;
        let late = call.outcome.is_failure() && call.from.time >= self.history.recovered;
        promise.broken_if(late, "a call fails after the faults have stopped", call)?;
        let logout = call.act == Act::Logout && call.is_done();
        promise.broken_if(call.removal != logout, "a token is removed without a logout", call)?;
        let (from, deadline) = (call.from.time, call.from.time + self.plan.store_timeout);
        let cut_off = self.history.outages.iter().any(|o| o.start < from && deadline < o.end);
        // A login may wait for its turn, be refused by the cache, and only then ask the store.
        let waited =
            call.outcome.is_failure() && !matches!(call.act, Act::Login { .. } | Act::Hear { .. });
        let overdue = waited && cut_off && call.to.time > deadline;
        promise.broken_if(overdue, "an outage holds a request for longer than the timeout", call)
    }

    /// The kind of token that the call presented, if that names this session.
    fn presents(&self, call: &Call, life: &Life<'_>) -> Option<TokenKind> {
        let token = &self.history.tokens[call.token?];
        (token.session == life.id && call.act != Act::Revoke).then_some(token.kind)
    }
}

impl<'a> Life<'a> {
    /// The calls that acted on the session itself.
    fn own_calls(&self) -> impl Iterator<Item = &'a Call> {
        self.calls.iter().copied().filter(|call| call.session == Some(self.id))
    }

    /// The calls that show that the session was usable at some point while they ran.
    fn sightings(&self) -> impl Iterator<Item = &'a Call> {
        self.own_calls().filter(|call| call.is_sighting())
    }

    /// Its account, and by when it was surely logged in.
    fn login(&self) -> Option<(usize, Moment)> {
        let account = |call: &Call| match call.act {
            Act::Login { account, .. } => Some(account),
            Act::Look | Act::Peek => call.view.as_ref()?.account,
            _ => None,
        };
        let done = self.own_calls().filter(|call| call.is_done());
        done.filter_map(|call| Some((account(call)?, call.to))).min_by_key(|(_, since)| *since)
    }
}

impl Call {
    fn is_done(&self) -> bool {
        self.outcome == Outcome::Done
    }

    fn is_sighting(&self) -> bool {
        self.is_done() && matches!(self.act, Act::Look | Act::Peek | Act::Refresh)
    }

    fn was_admitted(&self) -> bool {
        self.admitted.is_some()
    }

    fn may_have_applied(&self) -> bool {
        matches!(self.outcome, Outcome::Done | Outcome::Indeterminate | Outcome::Dropped)
    }

    /// When it can no longer take effect.
    fn settled(&self) -> Moment {
        if self.is_done() { self.to } else { Moment::NEVER }
    }

    fn logs_in_to(&self, account: usize) -> bool {
        matches!(self.act, Act::Login { account: target, .. } if target == account)
    }

    fn changes_privilege(&self) -> bool {
        matches!(self.act, Act::Login { .. } | Act::Rotate)
    }
}
