//! Three demo processes behind a load balancer that takes them in turn and never retries.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use seshen_servers::demo::{Answer, Demo};
use seshen_servers::wait_until;

use crate::history::{Event, Exchange};

pub(crate) const PLACES: usize = 3;

/// Short enough for expiry and redelivery to happen within a trial. All timeouts are the defaults.
const CONFIG: &str = "
max_idle_for_new = '2s'
scavenging_interval = '500ms'
grace_period = '500ms'
lease = '2s'
";

/// The longest that an event should lag behind a session's last use, under that configuration.
pub(crate) const EVENT_LAG: Duration = Duration::from_secs(6);

pub(crate) struct Fleet {
    store: String,
    /// For each place, the nodes that it has had. The last is the one that runs.
    places: [Mutex<Vec<Arc<Demo>>>; PLACES],
    turn: AtomicUsize,
    /// Whether the next place gets the requests of the first.
    spares_first: AtomicBool,
    exchanges: Mutex<Vec<Exchange>>,
}

impl Fleet {
    pub(crate) fn start(store: &str) -> Self {
        let places = [(); PLACES].map(|()| vec![Demo::with(store, CONFIG).into()].into());
        let (turn, spares_first, exchanges) = Default::default();
        Self { store: store.into(), places, turn, spares_first, exchanges }
    }

    fn node(&self, place: usize) -> Arc<Demo> {
        self.places[place].lock().unwrap().last().expect("an empty place").clone()
    }

    /// Kills a node, and starts another in its place.
    pub(crate) fn replace(&self, place: usize) {
        self.node(place).signal("KILL");
        let successor = Demo::with(&self.store, CONFIG);
        self.places[place].lock().unwrap().push(successor.into());
    }

    /// Suspends a node with the requests that it has, while the others take the new ones.
    pub(crate) fn freeze_first(&self, time: Duration) {
        self.node(0).signal("STOP");
        self.spares_first.store(true, Relaxed);
        std::thread::sleep(time);
        self.node(0).signal("CONT");
        self.spares_first.store(false, Relaxed);
    }

    /// Sends a request to the next node. There is no answer if it failed.
    pub(crate) fn send(&self, line: &str, cookie: &str, body: &str) -> (Exchange, Option<Answer>) {
        self.send_to(self.turn.fetch_add(1, Relaxed) % PLACES, line, cookie, body)
    }

    pub(crate) fn send_to(
        &self,
        place: usize,
        line: &str,
        cookie: &str,
        body: &str,
    ) -> (Exchange, Option<Answer>) {
        let place = place.max(self.spares_first.load(Relaxed).into());
        let sent = Instant::now();
        let answer = self.node(place).try_send(line, &[("cookie", cookie)], body);
        let answer = answer.ok().filter(|answer| answer.status < 500);
        let exchange = Exchange { place, sent, answered: Instant::now(), failed: answer.is_none() };
        self.exchanges.lock().unwrap().push(exchange);
        (exchange, answer)
    }

    /// Sends a request until it does not fail.
    pub(crate) fn insist(&self, line: &str, cookie: &str) -> Answer {
        let mut answer = None;
        wait_until("the nodes have recovered", || {
            answer = self.send(line, cookie, "").1;
            answer.is_some()
        });
        answer.expect("it was answered")
    }

    pub(crate) fn exchanges(&self) -> Vec<Exchange> {
        self.exchanges.lock().unwrap().clone()
    }

    /// What all nodes, living and dead, have printed so far, in order.
    pub(crate) fn events(&self) -> Vec<Event> {
        let nodes = self.places.iter().flat_map(|place| place.lock().unwrap().clone());
        let lines = nodes.flat_map(|node| node.output());
        let mut events = Vec::from_iter(lines.filter_map(Event::parse));
        events.sort_by_key(|event| event.at);
        events
    }
}
