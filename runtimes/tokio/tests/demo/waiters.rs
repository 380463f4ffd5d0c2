//! What 10,000 streams like `/events` cost a node and its Redis, apart from their sockets.
//!
//! Run alone, with `XTASK_SECONDS=60` and `--nocapture`, it gives the figures of the manual.

use std::time::{Duration, Instant};
use std::{env, fs};

use futures_util::{StreamExt, stream};
use seshen_servers::Server;
use seshen_tokio::redis::RedisStore;
use seshen_tokio::{Sessions, Settings};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const WAITERS: u64 = 10_000;
/// How often a waiter looks for itself while announcements are arriving.
const POLL: Duration = Duration::from_secs(15);

fn resident_kib() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Redis, run by cargo xtask test"]
async fn ten_thousand_waiters_seldom_ask_redis_and_all_hear_of_their_end() {
    let redis = Server::start();
    let node = async || {
        let store = RedisStore::connect(redis.url()).await.unwrap();
        Sessions::with_store(Settings::default(), store).unwrap()
    };
    let (here, there) = (node().await, node().await);
    let start = async |_| {
        let session = here.open(None);
        session.promote().await.unwrap();
        session.commit().await.unwrap().token().unwrap().clone()
    };
    let tokens: Vec<_> = stream::iter(0..WAITERS).map(start).buffer_unordered(64).collect().await;

    let reads = || here.stats().cache_hits + here.stats().cache_misses;
    let (memory, mut waiters) = (resident_kib(), JoinSet::new());
    // In waves, as clients arrive, each of which has settled before the next.
    for wave in tokens.chunks(250) {
        let settled = reads() + 2 * wave.len() as u64;
        for token in wave {
            let session = here.open(Some(token.expose()));
            waiters.spawn(async move { session.ended().await });
        }
        while reads() < settled {
            sleep(Duration::from_millis(5)).await;
        }
    }

    let costs = || {
        let fields = ["total_commands_processed", "used_cpu_user", "used_cpu_sys"];
        let [commands, user, system] = fields.map(|field| redis.info::<f64>(field).unwrap());
        [reads() as f64, commands, (user + system) * 1000.0]
    };
    let seconds = env::var("XTASK_SECONDS").map_or(2, |seconds| seconds.parse().unwrap());
    let (began, before) = (Instant::now(), costs());
    sleep(Duration::from_secs(seconds)).await;
    let (after, seconds) = (costs(), began.elapsed().as_secs_f64());
    let [read, commands, cpu] = [0, 1, 2].map(|n| (after[n] - before[n]) / seconds);
    println!("a second: {read:.0} reads, {commands:.0} Redis commands, {cpu:.1} ms of its CPU");
    if let Some((before, after)) = memory.zip(resident_kib()) {
        println!("{} bytes a waiter", after.saturating_sub(before) * 1024 / WAITERS);
    }
    assert!(read * seconds <= WAITERS as f64 * (seconds / POLL.as_secs_f64() + 1.0));
    assert!(waiters.try_join_next().is_none());

    assert_eq!(there.revoke_everyone().await.unwrap() as u64, WAITERS);
    let revoked = Instant::now();
    timeout(POLL * 4, waiters.join_all()).await.unwrap();
    println!("the last woke {:.0?} after all were revoked", revoked.elapsed());
}
