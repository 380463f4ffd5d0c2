//! The course of one trial: load, a fault, more load, and an audit.

use std::collections::HashSet;
use std::ops::Range;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use seshen_servers::wait_until;

use crate::clients::{CLIENTS, Load};
use crate::fleet::{EVENT_LAG, Fleet};
use crate::history::History;
use crate::verdict::{MAX_RECOVERY, Verdict};

/// Long enough for the first visitors to be expiring when the fault comes.
const BEFORE: Duration = Duration::from_secs(3);
/// On a slow machine these take longer.
const REQUESTS_BEFORE: usize = 1200;
const AFTER: Duration = MAX_RECOVERY.saturating_add(Duration::from_secs(1));

/// How a fault went.
pub(crate) struct Fault {
    /// When Redis, or the node that was struck, could serve again.
    pub(crate) ready: Instant,
    /// When a primary may have acknowledged writes that its successor does not have.
    pub(crate) failover: Option<Range<Instant>>,
}

impl Fault {
    /// One that has just ended, and excuses no loss.
    pub(crate) fn over() -> Self {
        Self { ready: Instant::now(), failover: None }
    }

    /// Runs `failover`, which returns when there is a new primary.
    pub(crate) fn of_failover(failover: impl FnOnce()) -> Self {
        /// Allows for the lag of a replica before, and for answers on their way after.
        const MARGIN: Duration = Duration::from_millis(250);
        let began = Instant::now();
        failover();
        let ready = Instant::now();
        Self { ready, failover: Some(began - MARGIN..ready + MARGIN) }
    }
}

/// Runs `strike` while a new fleet on `store` is under load.
pub(crate) fn trial(store: &str, strike: impl FnOnce(&Load<'_>) -> Fault) -> Verdict {
    let fleet = Fleet::start(store);
    let load = Load::new(&fleet);
    let (fault, exchanges) = thread::scope(|scope| {
        let _running = Running(&load);
        for (number, client) in CLIENTS.into_iter().enumerate() {
            let load = &load;
            scope.spawn(move || client(load, number));
        }
        sleep(BEFORE);
        wait_until("the load is under way", || fleet.exchanges().len() >= REQUESTS_BEFORE);
        let fault = strike(&load);
        sleep(AFTER);
        (fault, fleet.exchanges())
    });
    let history = load.finish();
    await_events(&fleet, &history);
    Verdict::reach(&history, &exchanges, &fleet.events(), &fault)
}

/// Stops the clients, even when a scenario panics.
struct Running<'a>(&'a Load<'a>);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Waits until every session has an event, or is long overdue for one.
fn await_events(fleet: &Fleet, history: &History) {
    let ids = Vec::from_iter(history.members.iter().chain(&history.visitors).map(|one| one.id()));
    let began = Instant::now();
    while began.elapsed() < EVENT_LAG {
        sleep(Duration::from_millis(250));
        let heard: HashSet<_> = fleet.events().into_iter().map(|event| event.id).collect();
        if ids.iter().all(|id| heard.contains(id)) {
            return;
        }
    }
}
