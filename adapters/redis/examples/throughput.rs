//! Measures the store alone, on one thread, against a `redis-server` that it starts.
//!
//! `cargo run --release -p seshen-redis --example throughput -- [IN_FLIGHT [POOL_SIZE...]]`

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::time::{Duration, Instant};

use seshen_core::store::{
    Data, Expect, Key, Kind, Known, Loaded, Namespace, Put, Record, SendStore, Swap, Swapped,
    Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_redis::{RedisConfig, RedisStore, redis};
use seshen_servers::Server;
use tokio::task::{JoinSet, LocalSet};

const SESSIONS: u64 = 20_000;
const ROUNDS: usize = 9;

#[derive(Clone, Copy, Debug)]
enum Work {
    Create,
    Load,
    LoadAndTouch,
    LoadAndSwap,
    /// For comparison: the same value through the `redis` crate alone.
    PlainGet,
}

struct Bench {
    store: RedisStore,
    plain: redis::aio::MultiplexedConnection,
    ids: RandomState,
    data: Data,
    next: Cell<u64>,
}

impl Bench {
    async fn request(&self, work: Work, number: u64) {
        let id = u128::from(self.ids.hash_one(number)) << 64 | u128::from(number);
        let id = Id::from_bytes(id.to_be_bytes());
        let key = Key { namespace: Namespace::default(), kind: Kind::Session, id };
        let time = |millis| Timestamp::from_millis(1_800_000_000_000 + millis);
        let load = async |touch| {
            let loaded = self.store.load(&key, Some(Known { version: Version(1), touch })).await;
            assert!(matches!(loaded, Ok(Loaded::Unchanged { .. })));
        };
        let swap = async |expect, version, accessed| {
            let record = Record { version: Version(version), accessed, data: self.data.clone() };
            let forget_after = Some(Duration::from_secs(86_400));
            let amends = Some(self.data.clone());
            let put = Some(Put { record, due: time(number), amends, forget_after });
            let swapped = self.store.swap(&key, Swap { expect, put, urgency: Urgency::Ordinary });
            assert!(matches!(swapped.await, Ok(Swapped::Applied)));
        };
        match work {
            Work::Create => swap(Expect::Absent, 1, time(0)).await,
            Work::Load => load(None).await,
            Work::LoadAndTouch => load(Some(time(1))).await,
            Work::LoadAndSwap => {
                load(None).await;
                swap(Expect::Version(Version(1)), 2, time(2)).await;
            }
            Work::PlainGet => {
                let (mut get, mut plain) = (redis::cmd("GET"), self.plain.clone());
                let value = get.arg("plain").query_async::<Vec<u8>>(&mut plain).await;
                assert_eq!(value.unwrap().len(), self.data.len());
            }
        }
    }

    /// Microseconds for each request: elapsed, and of this thread's and the server's processor time.
    async fn measure(self: &Rc<Self>, server: &Server, work: Work, in_flight: usize) -> [f64; 3] {
        let cpu =
            || ["used_cpu_sys", "used_cpu_user"].map(|field| server.info::<f64>(field).unwrap());
        let (cpu_before, own_before, began) = (cpu(), own_cpu(), Instant::now());
        self.next.set(0);
        let mut tasks = JoinSet::new();
        for bench in std::iter::repeat_n(self.clone(), in_flight) {
            tasks.spawn_local(async move {
                while let number @ ..SESSIONS = bench.next.replace(bench.next.get() + 1) {
                    bench.request(work, number).await;
                }
            });
        }
        tasks.join_all().await;
        let (elapsed, own) = (began.elapsed().as_secs_f64(), own_cpu() - own_before);
        let busy = cpu().iter().sum::<f64>() - cpu_before.iter().sum::<f64>();
        [elapsed, own, busy].map(|seconds| seconds * 1e6 / SESSIONS as f64)
    }
}

/// The seconds for which this thread has run, where the system tells that.
fn own_cpu() -> f64 {
    let stats = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    stats.split(' ').next().and_then(|nanos| nanos.parse().ok()).unwrap_or(f64::NAN) / 1e9
}

async fn run(in_flight: usize, pool_sizes: &[usize]) {
    use Work::*;
    let works = [Create, Load, LoadAndTouch, LoadAndSwap, PlainGet];
    let server = Server::start();
    let mut benches = Vec::new();
    for &pool_size in pool_sizes {
        let mut config = RedisConfig::new(server.url());
        config.pool_size = pool_size;
        let client = redis::Client::open(server.url()).unwrap();
        let bench = Bench {
            store: RedisStore::connect(config).await.unwrap(),
            plain: client.get_multiplexed_async_connection().await.unwrap(),
            ids: RandomState::new(),
            data: [7; 300][..].into(),
            next: Cell::new(0),
        };
        benches.push((Rc::new(bench), works.map(|_| Vec::new())));
    }
    for _ in 0..ROUNDS {
        for (bench, samples) in &mut benches {
            server.run(&["FLUSHALL"]);
            server.run(&["SET", "plain", &"7".repeat(300)]);
            for (work, samples) in works.into_iter().zip(samples) {
                samples.push(bench.measure(&server, work, in_flight).await);
            }
        }
    }
    println!("{in_flight} in flight; median µs a request: elapsed, client CPU, server CPU");
    for (pool_size, (_, samples)) in pool_sizes.iter().zip(benches) {
        for (work, mut samples) in works.into_iter().zip(samples) {
            let [elapsed, client, server] = [0, 1, 2].map(|column| {
                samples.sort_by(|a, b| a[column].total_cmp(&b[column]));
                samples[ROUNDS / 2][column]
            });
            let work = format!("{work:?}");
            println!("pool {pool_size:2}  {work:12} {elapsed:6.2} {client:6.2} {server:6.2}");
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut numbers = std::env::args().skip(1).map(|text| text.parse().expect("not a number"));
    let in_flight = numbers.next().unwrap_or(64);
    let mut pool_sizes: Vec<_> = numbers.collect();
    if pool_sizes.is_empty() {
        pool_sizes.push(RedisConfig::default().pool_size);
    }
    LocalSet::new().run_until(run(in_flight, &pool_sizes)).await;
}
