//! The measurements, one module for each table.

mod accounts;
mod file;
mod http;
mod interfaces;
mod memory;
mod peers;
mod scale;
mod shapes;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use seshen_servers::Server;
use seshen_tokio::redis::RedisStore;
use seshen_tokio::{Clock, Sessions, Settings, Timestamp, Tokio};

pub use self::memory::weigh;
use crate::apps::{self, Shape};
use crate::load::{Op, Subject, on_one_thread};
use crate::report::{Row, Samples};

pub struct Group {
    pub name: &'static str,
    pub run: fn(Effort) -> Result<Vec<Row>>,
}

pub const GROUPS: &[Group] = &[
    Group { name: "no-store", run: |effort| on_one_thread(peers::no_store(effort)) },
    Group { name: "redis", run: |effort| on_one_thread(peers::redis(effort)) },
    Group { name: "memory", run: |_| on_one_thread(memory::run()) },
    Group { name: "scale", run: |effort| on_one_thread(scale::run(effort)) },
    Group { name: "shapes", run: |effort| on_one_thread(shapes::run(effort)) },
    Group { name: "accounts", run: |effort| on_one_thread(accounts::run(effort)) },
    Group { name: "interfaces", run: |effort| on_one_thread(interfaces::run(effort)) },
    Group { name: "file", run: |effort| on_one_thread(file::run(effort)) },
    Group { name: "http", run: |effort| on_one_thread(http::run(effort)) },
];

const SESSIONS: usize = 20_000;
const RATE: &str = "req/s";

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Quick,
    Full,
}

impl Effort {
    fn rounds(self) -> usize {
        if self == Self::Quick { 3 } else { 9 }
    }

    /// A quick run has a fifth of the requests, and of the largest populations.
    fn scaled(self, full: usize) -> usize {
        if self == Self::Quick { full / 5 } else { full }
    }
}

/// Measures each contender once a round, starting each round with the next, so that drift hits all alike.
async fn interleave(
    effort: Effort,
    names: &[&'static str],
    mut measure: impl AsyncFnMut(usize) -> Result<f64>,
) -> Result<Vec<Samples>> {
    let mut samples: Vec<_> =
        names.iter().map(|name| Samples { name, rounds: Vec::new() }).collect();
    for round in 0..effort.rounds() {
        for contender in (0..names.len()).map(|turn| (round + turn) % names.len()) {
            samples[contender].rounds.push(measure(contender).await?);
        }
    }
    Ok(samples)
}

/// The rates of the same requests to each subject.
async fn race(
    effort: Effort,
    subjects: &[Subject],
    op: Op,
    requests: usize,
    in_flight: usize,
) -> Result<Vec<Samples>> {
    let names: Vec<_> = subjects.iter().map(|subject| subject.name).collect();
    interleave(effort, &names, async |at| Ok(subjects[at].run(op, requests, in_flight).await)).await
}

/// A row for the first of `samples` against each of the others.
fn against_each(
    name: &str,
    samples: &[Samples],
    target: Option<crate::report::Target>,
) -> Vec<Row> {
    samples[1..]
        .iter()
        .map(|other| Row::ratio(name, RATE, &samples[0], other).aiming(target))
        .collect()
}

fn seshen(sessions: &Sessions) -> Subject {
    Subject::new("Seshen", apps::seshen(sessions, Shape::standard()))
}

async fn on_redis(server: &Server, settings: Settings) -> Result<Sessions> {
    Ok(Sessions::with_store(settings, RedisStore::connect(server.url()).await?)?)
}

/// Settings with the caps raised, and no sweep but those that a measurement asks for.
fn roomy() -> Settings {
    let settings = Settings::default().max_active_sessions(2_000_000).max_cache_size(2 << 30);
    settings.scavenging_interval(Duration::from_secs(86_400))
}

/// The system's clock, which a measurement can set ahead to make sessions expire.
#[derive(Clone, Default)]
struct Shiftable(Arc<AtomicU64>);

impl Shiftable {
    fn manager(&self) -> Result<Sessions> {
        Ok(Sessions::with_platform(roomy(), None, Tokio::default().with_clock(self.clone()))?)
    }

    /// Past the limit of new sessions, and short of that of normal ones.
    fn expire_new_sessions(&self) {
        self.0.fetch_add(11 * 60, Relaxed);
    }
}

impl Clock for Shiftable {
    fn now(&self) -> Timestamp {
        Tokio::default().now() + Duration::from_secs(self.0.load(Relaxed))
    }
}
