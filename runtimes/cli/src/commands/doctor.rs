use std::time::{Duration, Instant};

use humantime::format_duration;
use serde::Serialize;
use seshen_tokio::redis::{Diagnosis, Persistence, RedisStore};
use seshen_tokio::{Clock, Id, Timestamp};

use self::Verdict::{Fail, Ok as Good, Warn};
use super::count_due;
use crate::output::{Report, row};
use crate::target::{Backend, Manager, Target};

const DEFAULT_GRACE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Warn,
    Fail,
}

type Finding = (Verdict, String);

#[derive(Serialize)]
struct Check {
    check: &'static str,
    verdict: Verdict,
    detail: String,
}

#[derive(Default, Serialize)]
pub(crate) struct Checkup(Vec<Check>);

pub(crate) async fn run(target: Target) -> Checkup {
    let mut checkup = Checkup::default();
    if let Err(error) = checkup.examine(target).await {
        checkup.note("connection", (Fail, error.to_string()));
    }
    checkup
}

impl Checkup {
    async fn examine(&mut self, target: Target) -> anyhow::Result<()> {
        let (sessions, backend) = target.connect().await?;
        let began = Instant::now();
        sessions.inspect(Id::from_bytes([0; 16])).await?;
        let (namespace, took) = (sessions.namespace(), began.elapsed());
        self.note("connection", (Good, format!("a read in namespace {namespace} took {took:.1?}")));
        match backend {
            Backend::Redis(redis) => self.examine_redis(&sessions, &redis).await,
            Backend::File(dir) => {
                self.note("persistence", (Good, format!("every write is synced to {dir:?}")));
            }
        }
        self.note("backlog", backlog(&sessions).await?);
        Ok(())
    }

    async fn examine_redis(&mut self, sessions: &Manager, redis: &RedisStore) {
        let asked = sessions.platform().now();
        let servers = match redis.diagnose().await {
            Ok(servers) => servers,
            Err(error) => {
                return self.note("server", (Warn, format!("cannot be examined: {error}")));
            }
        };
        let answered = sessions.platform().now();
        for server in servers {
            let findings = [
                (
                    "server",
                    (Good, format!("{}, replicas online: {}", server.version, server.replicas)),
                ),
                ("eviction", eviction(&server)),
                ("persistence", persistence(server.persistence)),
                ("clock", clock(server.time, [asked, answered], DEFAULT_GRACE)),
            ];
            for (check, (verdict, detail)) in findings {
                self.note(check, (verdict, format!("{}: {detail}", server.address)));
            }
        }
    }

    fn note(&mut self, check: &'static str, (verdict, detail): Finding) {
        self.0.push(Check { check, verdict, detail });
    }
}

fn eviction(server: &Diagnosis) -> Finding {
    let policy = &server.eviction_policy;
    let Some(limit) = server.max_memory else {
        return (Good, format!("{policy}, and no maxmemory, so nothing is evicted"));
    };
    let percent = server.used_memory.saturating_mul(100) / limit;
    let (verdict, outcome) = match policy.split('-').next() {
        Some("noeviction") if percent >= 100 => (Fail, "logins and writes are being refused"),
        Some("noeviction") if percent >= 90 => (Warn, "logins and writes will soon be refused"),
        Some("noeviction") => (Good, "nothing is evicted"),
        Some("volatile") => (Warn, "a full server logs users out; prefer noeviction"),
        _ => (Fail, "a full server drops sessions, account lists and indexes; set noeviction"),
    };
    (verdict, format!("{policy}, at {percent}% of maxmemory: {outcome}"))
}

fn persistence(persistence: Persistence) -> Finding {
    let (verdict, detail) = match persistence {
        Persistence::EveryWrite => (Good, "every write is synced"),
        Persistence::AppendOnly => {
            (Warn, "a power loss can undo the latest logouts; set appendfsync always")
        }
        Persistence::None => (Warn, "none, so a restart logs everyone out"),
        Persistence::Snapshots => {
            (Warn, "snapshots only, so a restart can undo logouts; set appendonly yes")
        }
        _ => (Warn, "no append-only file, and CONFIG GET is denied; snapshots could undo logouts"),
    };
    (verdict, detail.into())
}

/// The server read its clock at some moment of the call, so only what lies outside that is skew.
fn clock(theirs: Timestamp, [asked, answered]: [Timestamp; 2], grace: Duration) -> Finding {
    let skew = theirs.since(answered).max(asked.since(theirs));
    if skew < Duration::from_secs(1) {
        return (Good, "this host's clock agrees with it to within a second".into());
    }
    let side = if theirs > answered { "behind" } else { "ahead of" };
    let (verdict, outcome) = match skew > grace {
        true => (Fail, "which is more than the default grace_period"),
        false => (Warn, "and nodes that differ so much disagree on expiry"),
    };
    (verdict, format!("this host's clock is {} {side} it, {outcome}", format_duration(skew)))
}

async fn backlog(sessions: &Manager) -> anyhow::Result<Finding> {
    // Under any preset, a server has swept by then.
    let patience = Duration::from_mins(15);
    let overdue = count_due(sessions, sessions.platform().now() - patience).await?;
    let patience = format_duration(patience);
    Ok(match overdue {
        0 => (Good, format!("no record is overdue by {patience}")),
        _ => (Warn, format!("records overdue by {patience}: {overdue}; no server is keeping up")),
    })
}

impl Report for Checkup {
    fn rows(&self) -> Vec<Vec<String>> {
        let verdict = |check: &Check| format!("{:?}", check.verdict).to_lowercase();
        self.0.iter().map(|check| row![verdict(check), check.check, check.detail]).collect()
    }

    fn succeeded(&self) -> bool {
        self.0.iter().all(|check| check.verdict != Fail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skew_is_what_the_round_trip_cannot_explain() {
        let call = [100_000, 105_000].map(Timestamp::from_millis);
        let check = |theirs| clock(Timestamp::from_millis(theirs), call, Duration::from_secs(60));
        for (theirs, verdict) in [(99_001, Good), (105_999, Good), (40_000, Warn), (39_999, Fail)] {
            assert_eq!(check(theirs).0, verdict, "{theirs}");
        }
        assert!(check(107_000).1.contains("2s behind"));
        assert!(check(97_000).1.contains("3s ahead of"));
    }
}
