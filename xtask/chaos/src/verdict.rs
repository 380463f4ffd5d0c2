//! Counts the broken promises in a history.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use crate::fleet::PLACES;
use crate::history::{Event, Exchange, History, Increment, Session, Tenure};
use crate::trial::Fault;

pub(crate) const MAX_RECOVERY: Duration = Duration::from_secs(2);
/// With fewer acknowledged operations of any kind, a count of zero would say little.
const MIN_EVIDENCE: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Measure {
    LostWrites,
    DoubleIncrements,
    RevivedLogouts,
    ExcessSeats,
    MissingEvents,
    DuplicateEvents,
    Recovery,
}

impl Measure {
    pub(crate) const ALL: [Self; 7] = [
        Self::LostWrites,
        Self::DoubleIncrements,
        Self::RevivedLogouts,
        Self::ExcessSeats,
        Self::MissingEvents,
        Self::DuplicateEvents,
        Self::Recovery,
    ];

    pub(crate) fn heading(self) -> &'static str {
        match self {
            Self::LostWrites => "lost writes",
            Self::DoubleIncrements => "applied twice",
            Self::RevivedLogouts => "revived logouts",
            Self::ExcessSeats => "over the limit",
            Self::MissingEvents => "missing events",
            Self::DuplicateEvents => "duplicate events",
            Self::Recovery => "recovery, ms",
        }
    }

    fn limit(self) -> usize {
        if self == Self::Recovery { MAX_RECOVERY.as_millis() as usize } else { 0 }
    }
}

pub(crate) struct Verdict {
    requests: usize,
    failed: usize,
    /// In the order of [`Measure::ALL`].
    values: [usize; 7],
    redeliveries: usize,
    /// Ordinary writes that only the old primary had: attributes, increments, visits and expiries.
    lost_by_failover: usize,
    evidence: usize,
}

impl Verdict {
    pub(crate) fn reach(
        history: &History,
        exchanges: &[Exchange],
        events: &[Event],
        fault: &Fault,
    ) -> Self {
        let History { writes, increments, revivals, tenures, members, visitors } = history;
        let mut lost_by_failover = 0;
        // Takes the times at which lost writes were acknowledged.
        let mut unexcused = |times: Vec<Instant>| {
            let in_failover = |at: &&Instant| fault.failover.iter().any(|span| span.contains(*at));
            let excused = times.iter().filter(in_failover).count();
            lost_by_failover += excused;
            times.len() - excused
        };

        let lost = writes.iter().filter(|write| !write.kept).map(|write| write.acknowledged);
        let undone = increments.iter().filter(|one| is_undone(one, increments));
        let lost_writes = unexcused(lost.chain(undone.map(|one| one.exchange.answered)).collect());

        let heard: HashSet<_> = events.iter().map(|event| event.id.clone()).collect();
        let unheard = |sessions: &[Session]| {
            let unheard = sessions.iter().filter(|session| !heard.contains(&session.id()));
            Vec::from_iter(unheard.map(|session| session.created))
        };
        // Logins and logouts wait for a replica, so no failover excuses their loss.
        let missing = unheard(members).len() + unexcused(unheard(visitors));
        let (expiries, others): (Vec<_>, _) = repeated(events).partition(|event| event.is_expiry);
        let duplicates = others.len() + unexcused(expiries.iter().map(|event| event.at).collect());

        let counted = increments.iter().filter(|one| one.count.is_some()).count();
        let amounts = [writes.len(), counted, revivals.len(), tenures.len(), visitors.len()];
        Self {
            requests: exchanges.len(),
            failed: exchanges.iter().filter(|exchange| exchange.failed).count(),
            values: Measure::ALL.map(|measure| match measure {
                Measure::LostWrites => lost_writes,
                Measure::DoubleIncrements => applied_twice(increments),
                Measure::RevivedLogouts => revivals.iter().filter(|revived| **revived).count(),
                Measure::ExcessSeats => excess_seats(tenures),
                Measure::MissingEvents => missing,
                Measure::DuplicateEvents => duplicates,
                Measure::Recovery => recovery(exchanges, fault.ready).as_millis() as usize,
            }),
            redeliveries: events.iter().filter(|event| event.is_redelivery).count(),
            lost_by_failover,
            evidence: amounts.into_iter().min().unwrap_or(0),
        }
    }

    /// Its row of the table.
    pub(crate) fn cells(&self) -> Vec<String> {
        let numbers = [self.requests, self.failed].into_iter().chain(self.values);
        numbers.chain([self.redeliveries, self.lost_by_failover]).map(|n| n.to_string()).collect()
    }

    /// What is wrong, given the measures that the scenario is meant to push past their limits.
    pub(crate) fn problems(&self, breaks: &[Measure]) -> impl Iterator<Item = String> {
        let judge = |(measure, value): (Measure, usize)| {
            let (heading, limit) = (measure.heading(), measure.limit());
            match (value > limit, breaks.contains(&measure)) {
                (true, false) => Some(format!("{heading}: {value}, and the limit is {limit}")),
                (false, true) => Some(format!("{heading}: {value}, so the check missed the harm")),
                _ => None,
            }
        };
        let idle = format!("only {} operations of some kind were acknowledged", self.evidence);
        let idle = (self.evidence < MIN_EVIDENCE).then_some(idle);
        Measure::ALL.into_iter().zip(self.values).filter_map(judge).chain(idle)
    }
}

/// Whether a later increment was answered as if this one had not been.
fn is_undone(one: &Increment, all: &[Increment]) -> bool {
    let Some(count) = one.count else { return false };
    let later = |other: &&Increment| {
        other.counter == one.counter && other.exchange.answered > one.exchange.answered
    };
    all.iter().filter(later).any(|other| {
        let overlaps = other.exchange.sent < one.exchange.answered;
        other.count.is_some_and(|other| other == count || (other < count && !overlaps))
    })
}

/// By how much the counters ran ahead, even if every increment that failed took effect.
fn applied_twice(all: &[Increment]) -> usize {
    let lead = |one: &Increment| {
        let count = one.count?;
        let explains = |other: &&Increment| {
            other.counter == one.counter
                && other.exchange.sent < one.exchange.answered
                && other.count.is_none_or(|other| other <= count)
        };
        (count as usize).checked_sub(all.iter().filter(explains).count())
    };
    let counters = BTreeSet::from_iter(all.iter().map(|one| one.counter));
    let greatest = |counter| all.iter().filter(|one| one.counter == counter).filter_map(lead).max();
    counters.into_iter().filter_map(greatest).sum()
}

/// How many logins were answered while the account had all its seats in use.
fn excess_seats(all: &[Tenure]) -> usize {
    let is_excess = |one: &&Tenure| {
        let spans = |other: &&Tenure| other.from < one.from && one.from < other.until;
        let others = all.iter().filter(|other| other.role == one.role).filter(spans);
        // A session that was never seen at work may have been replaced before its login's answer.
        one.until > one.from && others.count() >= one.role.seats
    };
    all.iter().filter(is_excess).count()
}

/// The events that came again with no mark.
fn repeated(events: &[Event]) -> impl Iterator<Item = &Event> {
    let mut later = HashSet::new();
    events.iter().rev().filter(move |event| !event.is_redelivery && !later.insert(&event.id))
}

/// The time until no request fails or is held up any more, and every node has served a new one.
fn recovery(exchanges: &[Exchange], ready: Instant) -> Duration {
    let troubled = exchanges.iter().filter(|exchange| exchange.failed || exchange.sent < ready);
    let first_served = (0..PLACES).map(|place| {
        let served = |one: &&Exchange| one.place == place && one.sent >= ready && !one.failed;
        exchanges.iter().filter(served).map(|one| one.answered).min().unwrap_or_else(Instant::now)
    });
    let recovered = troubled.map(|exchange| exchange.answered).chain(first_served).max();
    recovered.unwrap_or(ready).saturating_duration_since(ready)
}
