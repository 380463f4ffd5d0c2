//! The faults, and the controls that show that each measure can go wrong.

use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use seshen_servers::{Cluster, Sentinel, Server, wait_until};

use crate::clients::Load;
use crate::fleet::PLACES;
use crate::trial::{Fault, trial};
use crate::verdict::Measure::{self, *};
use crate::verdict::Verdict;

pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    /// The measures that must go past their limits. The others must not.
    pub(crate) breaks: &'static [Measure],
    pub(crate) run: fn() -> Verdict,
}

const ROLLBACK: &[Measure] = &[LostWrites, RevivedLogouts, MissingEvents, DuplicateEvents];

pub(crate) const SCENARIOS: &[Scenario] = &[
    Scenario { name: "node-kill", breaks: &[], run: node_kill },
    Scenario { name: "node-freeze", breaks: &[], run: node_freeze },
    Scenario { name: "restart", breaks: &[], run: restart },
    Scenario { name: "freeze", breaks: &[], run: freeze },
    Scenario { name: "script-flush", breaks: &[], run: script_flush },
    Scenario { name: "full", breaks: &[], run: full },
    Scenario { name: "sentinel-kill", breaks: &[], run: sentinel_kill },
    Scenario { name: "sentinel-forced", breaks: &[], run: sentinel_forced },
    Scenario { name: "reshard", breaks: &[], run: reshard },
    Scenario { name: "cluster-planned", breaks: &[], run: cluster_planned },
    Scenario { name: "cluster-kill", breaks: &[], run: cluster_kill },
    Scenario { name: "cluster-freeze", breaks: &[], run: cluster_freeze },
    Scenario { name: "snapshot", breaks: ROLLBACK, run: snapshot },
    Scenario { name: "power-loss", breaks: ROLLBACK, run: power_loss },
    Scenario { name: "resent-request", breaks: &[DoubleIncrements], run: resent_request },
    Scenario { name: "deleted-accounts", breaks: &[ExcessSeats], run: deleted_accounts },
    Scenario { name: "late-node", breaks: &[Recovery], run: late_node },
];

const SECOND: Duration = Duration::from_secs(1);
/// Outlasts a lease, and the timeouts that open the circuit breaker.
const FROZEN: Duration = Duration::from_secs(4);

fn on_one_server(config: &[&str], strike: impl FnOnce(&mut Server, &Load<'_>) -> Fault) -> Verdict {
    let mut redis = Server::with(config);
    trial(&redis.url(), |load| strike(&mut redis, load))
}

fn node_kill() -> Verdict {
    on_one_server(&[], |_, load| {
        for turn in 0..3 * PLACES {
            sleep(SECOND / 4);
            load.fleet.replace(turn % PLACES);
        }
        Fault::over()
    })
}

fn node_freeze() -> Verdict {
    on_one_server(&[], |_, load| {
        load.fleet.freeze_first(FROZEN);
        Fault::over()
    })
}

fn restart() -> Verdict {
    on_one_server(&["appendonly yes", "appendfsync always"], |redis, _| {
        for _ in 0..3 {
            sleep(SECOND / 2);
            redis.stop();
            sleep(SECOND / 2);
            redis.restart();
        }
        Fault::over()
    })
}

fn freeze() -> Verdict {
    on_one_server(&[], |redis, _| {
        redis.freeze();
        sleep(FROZEN);
        redis.thaw();
        Fault::over()
    })
}

fn script_flush() -> Verdict {
    on_one_server(&[], |redis, _| {
        for _ in 0..30 {
            let before = redis.errors("NOSCRIPT");
            redis.run(&["SCRIPT", "FLUSH"]);
            wait_until("a call misses its script", || redis.errors("NOSCRIPT") > before);
            sleep(SECOND / 20);
        }
        Fault::over()
    })
}

fn full() -> Verdict {
    on_one_server(&["maxmemory 16mb"], |redis, _| {
        redis.run(&["SETRANGE", "ballast", "20000000", "x"]);
        wait_until("a write is refused", || redis.errors("OOM") > 0);
        sleep(3 * SECOND);
        redis.run(&["DEL", "ballast"]);
        Fault::over()
    })
}

fn sentinel_kill() -> Verdict {
    let mut sentinel = Sentinel::start(1, &[]);
    trial(&sentinel.url(), |_| {
        sentinel.grow_impatient();
        Fault::of_failover(|| {
            sentinel.servers[0].stop();
            sentinel.await_successor(0);
        })
    })
}

/// The old primary runs on, and acknowledges writes for as long as anyone sends them.
fn sentinel_forced() -> Verdict {
    let sentinel = Sentinel::start(1, &[]);
    trial(&sentinel.url(), |_| Fault::of_failover(|| _ = sentinel.fail_over()))
}

/// Moves the slots of 64 shards, a quarter of all sessions, each with a stop half way.
fn reshard() -> Verdict {
    let cluster = Cluster::start(3, 0, &[]);
    trial(&cluster.url(), |_| {
        for shard in 0..64 {
            let slot = cluster.slot_of(&format!("{shard:02x}"));
            let from = cluster.first_owner(slot);
            let to = (from + 1) % 3;
            cluster.begin_move(slot, from, to);
            cluster.move_keys(slot, from, to, 1);
            sleep(SECOND / 25);
            while cluster.move_keys(slot, from, to, 10) > 0 {}
            cluster.finish_move(slot, from, to);
        }
        let redirections = |code| cluster.servers.iter().map(|node| node.errors(code)).sum();
        assert!(!["MOVED", "ASK"].map(redirections).contains(&0_u64), "no call met a move");
        Fault::over()
    })
}

/// The primaries pause their writes for it, so it excuses no loss.
fn cluster_planned() -> Verdict {
    let cluster = Cluster::start(3, 1, &[]);
    trial(&cluster.url(), |_| {
        for replica in 3..6 {
            sleep(SECOND / 2);
            cluster.fail_over(replica);
        }
        Fault::over()
    })
}

fn lose_cluster_primary(strike: fn(&mut Server)) -> Verdict {
    let mut cluster = Cluster::start(3, 1, &[]);
    trial(&cluster.url(), |_| {
        cluster.grow_impatient();
        Fault::of_failover(|| {
            strike(&mut cluster.servers[0]);
            wait_until("the replica takes over", || cluster.servers[3].is_primary());
            Cluster::await_health(&cluster.servers[1..]);
        })
    })
}

fn cluster_kill() -> Verdict {
    lose_cluster_primary(Server::stop)
}

fn cluster_freeze() -> Verdict {
    lose_cluster_primary(|primary| primary.freeze())
}

fn snapshot() -> Verdict {
    on_one_server(&[], |redis, _| {
        redis.run(&["SAVE"]);
        sleep(3 * SECOND);
        redis.restart();
        Fault::over()
    })
}

/// A kill loses nothing that the kernel has, so this cuts off what a second's sync would not have.
fn power_loss() -> Verdict {
    on_one_server(&["appendonly yes", "appendfsync everysec"], |redis, _| {
        let path = redis.directory().join("appendonlydir/appendonly.aof.1.incr.aof");
        let file = File::options().write(true).open(path).expect("no append-only file");
        let synced = file.metadata().expect("cannot measure the file").len();
        sleep(SECOND);
        redis.stop();
        file.set_len(synced).expect("cannot cut the file");
        redis.restart();
        Fault::over()
    })
}

fn resent_request() -> Verdict {
    on_one_server(&[], |_, load| {
        load.resends.store(true, Relaxed);
        Fault::over()
    })
}

fn deleted_accounts() -> Verdict {
    on_one_server(&[], |redis, _| {
        let accounts: Vec<String> = redis.query(&["KEYS", "seshen:account:{*"]);
        redis.run(&Vec::from_iter(["DEL"].into_iter().chain(accounts.iter().map(String::as_str))));
        Fault::over()
    })
}

/// The time runs from the start of the pause, as if the node were slow to recover.
fn late_node() -> Verdict {
    on_one_server(&[], |_, load| {
        let fault = Fault::over();
        load.fleet.freeze_first(FROZEN);
        fault
    })
}
