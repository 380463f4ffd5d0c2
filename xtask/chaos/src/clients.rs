//! The load. Each client works until the trial stops, and then checks what it was promised.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use seshen_servers::demo::Answer;
use seshen_servers::wait_until;

use crate::fleet::{Fleet, PLACES};
use crate::history::{Exchange, History, Increment, Role, Session, Tenure, Write};

/// What each client waits between its steps.
const PAUSE: Duration = Duration::from_millis(20);
/// Enough that each primary of a Cluster is all but sure to have one.
const SHARED_SESSIONS: usize = 24;
/// How many sessions a commuter keeps, so that some logins and logouts are far apart.
const KEPT_SESSIONS: usize = 40;

const MERCHANT: Role = Role { name: "merchant", seats: 3 };
const OPERATOR: Role = Role { name: "operator", seats: 1 };

/// The clients that run at once. Each is given its place in this list.
pub(crate) const CLIENTS: [fn(&Load<'_>, usize); 10] = [
    |load, client| load.write(client),
    |load, client| load.write(client),
    |load, _| load.count(),
    |load, _| load.count(),
    |load, client| load.commute(client),
    |load, _| load.compete(MERCHANT),
    |load, _| load.compete(MERCHANT),
    |load, _| load.compete(OPERATOR),
    |load, _| load.compete(OPERATOR),
    |load, _| load.visit(),
];

pub(crate) struct Load<'a> {
    pub(crate) fleet: &'a Fleet,
    /// Whether an increment is sent twice and reported once, as by a proxy that retries.
    pub(crate) resends: AtomicBool,
    running: AtomicBool,
    /// The sessions that writers and counters have in common.
    shared: Vec<Session>,
    history: Mutex<History>,
}

impl<'a> Load<'a> {
    pub(crate) fn new(fleet: &'a Fleet) -> Self {
        let (resends, shared, history) = Default::default();
        let mut load = Self { fleet, resends, running: true.into(), shared, history };
        for number in 0..SHARED_SESSIONS {
            let session = load.log_in(&format!("user=shared{number}"));
            load.shared.push(session.expect("a login failed before any fault"));
        }
        load
    }

    pub(crate) fn stop(&self) {
        self.running.store(false, Relaxed);
    }

    /// Reads each counter a last time and ends every login, once the clients have returned.
    pub(crate) fn finish(self) -> History {
        for counter in 0..SHARED_SESSIONS {
            wait_until("a counter is read", || self.increment(counter));
        }
        let history = self.history.into_inner().unwrap();
        for member in &history.members {
            self.fleet.insist("POST /logout", &member.cookie);
        }
        history
    }

    fn steps(&self) -> impl Iterator<Item = usize> {
        (0..).take_while(|_| {
            sleep(PAUSE);
            self.running.load(Relaxed)
        })
    }

    fn record(&self, entry: impl FnOnce(&mut History)) {
        entry(&mut self.history.lock().unwrap());
    }

    /// Gives the answer instead if the login is refused.
    fn log_in(&self, form: &str) -> Result<Session, Option<Box<Answer>>> {
        let (exchange, answer) = self.fleet.send("POST /login", "", form);
        let session = created(exchange, answer.as_ref()).ok_or(answer.map(Box::new))?;
        self.record(|history| history.members.push(session.clone()));
        Ok(session)
    }

    /// Writes a new attribute at each step, and at the end reads them all back.
    fn write(&self, client: usize) {
        let mut written = Vec::new();
        for step in self.steps() {
            let (name, cookie) =
                (format!("{client}-{step}"), &self.shared[step % SHARED_SESSIONS].cookie);
            let (exchange, answer) =
                self.fleet.send(&format!("PUT /attributes/{name}"), cookie, &name);
            // A new cookie says that the session is gone, and that this write went to another.
            if answer.is_some_and(|answer| answer.status == 204 && answer.cookie().is_none()) {
                written.push((name, cookie, exchange.answered));
            }
        }
        for (name, cookie, acknowledged) in written {
            let kept = self.fleet.insist(&format!("GET /attributes/{name}"), cookie).text == name;
            self.record(|history| history.writes.push(Write { acknowledged, kept }));
        }
    }

    /// Those who count dwell on a session, so that they meet there.
    fn count(&self) {
        for step in self.steps() {
            self.increment(step / 4 % SHARED_SESSIONS);
        }
    }

    fn increment(&self, counter: usize) -> bool {
        let send = || self.fleet.send("POST /counter", &self.shared[counter].cookie, "");
        if self.resends.swap(false, Relaxed) {
            send();
        }
        let (exchange, answer) = send();
        let count = answer.and_then(|answer| answer.text.parse().ok());
        self.record(|history| history.increments.push(Increment { counter, exchange, count }));
        count.is_some()
    }

    /// Logs in and out. It tries each token on every node right after its logout, and at the end.
    fn commute(&self, client: usize) {
        let log_in = |step| self.log_in(&format!("user=commuter{client}-{step}")).ok();
        let mut kept = VecDeque::from_iter((0..KEPT_SESSIONS).filter_map(log_in));
        let accepts = |answer: Answer| answer.status == 200;
        let mut ended = Vec::new();
        for step in self.steps() {
            if kept.len() <= KEPT_SESSIONS {
                kept.extend(log_in(KEPT_SESSIONS + step));
            }
            let Some(Session { cookie, .. }) = kept.front().cloned() else { continue };
            // As a user would, it tries a logout that failed again.
            if self.fleet.send("POST /logout", &cookie, "").1.is_some_and(|to| to.status == 303) {
                kept.pop_front();
                let ask = |place| self.fleet.send_to(place, "GET /me", &cookie, "").1;
                let revived = (0..PLACES).filter_map(ask).any(accepts);
                ended.push((cookie, revived));
            }
        }
        for (cookie, revived) in ended {
            let revived = revived || accepts(self.fleet.insist("GET /me", &cookie));
            self.record(|history| history.revivals.push(revived));
        }
    }

    /// Takes seats in an account that another client wants too, and tries all of its tokens.
    fn compete(&self, role: Role) {
        let (mut seated, mut replace) = (Vec::new(), String::new());
        let leave = |(_, tenure)| self.record(|history| history.tenures.push(tenure));
        for step in self.steps() {
            match self.log_in(&format!("user=rival&role={}&replace={replace}", role.name)) {
                Ok(session) => {
                    let (from, until) = (session.created, session.created);
                    seated.push((session, Tenure { role, from, until }));
                }
                Err(Some(refusal)) if refusal.text.starts_with('[') => {
                    let holders = refusal.ids();
                    replace.clone_from(&holders[step % holders.len()]);
                }
                Err(_) => {}
            }
            let has_ended = |(session, tenure): &mut (Session, Tenure)| {
                let (exchange, answer) = self.fleet.send("GET /me", &session.cookie, "");
                let status = answer.map(|answer| answer.status);
                if status == Some(200) {
                    tenure.until = exchange.sent;
                }
                status == Some(401)
            };
            seated.extract_if(.., has_ended).for_each(leave);
        }
        seated.into_iter().for_each(leave);
    }

    /// Starts sessions and never returns to them.
    fn visit(&self) {
        for _ in self.steps().step_by(2) {
            let (exchange, answer) = self.fleet.send("PUT /attributes/seen", "", "once");
            self.record(|history| history.visitors.extend(created(exchange, answer.as_ref())));
        }
    }
}

fn created(exchange: Exchange, answer: Option<&Answer>) -> Option<Session> {
    let cookie = answer.filter(|answer| answer.status < 400)?.cookie()?.into();
    Some(Session { cookie, created: exchange.answered })
}
