//! Follows one primary, by asking Sentinels or the servers themselves.
//!
//! Each witness has a task of its own, so that a silent one holds up no news from the others.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use redis::RedisResult;
use redis::aio::MultiplexedConnection;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::diagnosis::Hello;
use crate::dialer::{Dialer, within};
use crate::error::Cause;
use crate::router::Router;
use crate::url::Address;

const POLL_PERIOD: Duration = Duration::from_millis(250);
/// How long calls are refused for a promotion. One takes a second, unless it is going to fail.
const PROMOTION_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) enum Witness {
    /// A server, which knows only whether it is the primary.
    Server,
    /// A Sentinel that watches the service of this name.
    Sentinel(String),
}

/// Who a witness takes for the primary. A failover raises the epoch.
#[derive(Clone, Debug, PartialEq)]
struct Claim {
    primary: Address,
    epoch: u64,
    /// A replica is being promoted, so the primary would lose what it acknowledged now.
    is_leaving: bool,
}

type Report = Result<Claim, Cause>;
type Fields = HashMap<String, String>;

pub(super) async fn follow(
    router: &Arc<Router>,
    tasks: &mut JoinSet<()>,
    dialer: Dialer,
    addresses: &[Address],
    witness: Witness,
) {
    let (sender, mut receiver) = mpsc::channel(addresses.len());
    for (number, address) in addresses.iter().cloned().enumerate() {
        let (dialer, witness, reports) = (dialer.clone(), witness.clone(), sender.clone());
        tasks.spawn(Scout { number, address, dialer, witness, reports }.run());
    }

    let mut reports = vec![None; addresses.len()];
    while reports.contains(&None)
        && let Some((number, report)) = receiver.recv().await
    {
        reports[number] = Some(report);
    }
    let mut reports: Vec<Report> = reports.into_iter().flatten().collect();
    let (mut epoch, mut primary) =
        elect(&reports, 0).unwrap_or_else(|| (0, Err(no_primary(&reports))));
    router.assign(|_| primary.clone());

    let router = router.clone();
    tasks.spawn(async move {
        while let Some((number, report)) = receiver.recv().await {
            reports[number] = report;
            // Those who missed a failover may outlast those who saw it. Their claim counts only when
            // its primary is down, as it will be if Sentinels that were reset have chosen another.
            let oldest = if router.has_gaps() { 0 } else { epoch };
            // With no word from anyone the last primary stays, and its node checks its role.
            let Some((newest, elected)) = elect(&reports, oldest) else { continue };
            epoch = newest;
            if elected != primary {
                match &elected {
                    Ok(server) => tracing::info!(%server, "Redis has a new primary"),
                    Err(cause) => tracing::warn!(%cause, "Redis has no primary to use"),
                }
                primary = elected;
                router.assign(|_| primary.clone());
            }
        }
    });
}

/// The newest epoch that is claimed, unless it is before `oldest`, and its primary.
fn elect(reports: &[Report], oldest: u64) -> Option<(u64, Result<Address, Cause>)> {
    let claims = || reports.iter().flatten().filter(|claim| claim.epoch >= oldest);
    let Claim { primary, epoch, .. } = claims().max_by_key(|claim| claim.epoch)?;
    let objection = claims().filter(|claim| claim.epoch == *epoch).find_map(|claim| {
        if claim.primary != *primary {
            // Nodes that chose differently would each miss the other's logouts.
            return Some(Cause::new(format_args!(
                "both {} and {primary} are primaries",
                claim.primary
            )));
        }
        claim.is_leaving.then(|| Cause::at(primary, "a Sentinel is promoting its replica"))
    });
    Some((*epoch, objection.map_or(Ok(primary.clone()), Err)))
}

fn no_primary(reports: &[Report]) -> Cause {
    let causes = reports.iter().filter_map(|report| report.as_ref().err());
    let causes: Vec<_> = causes.map(Cause::to_string).collect();
    Cause::new(format_args!("found no primary ({})", causes.join("; ")))
}

struct Scout {
    number: usize,
    address: Address,
    dialer: Dialer,
    witness: Witness,
    reports: mpsc::Sender<(usize, Report)>,
}

impl Scout {
    async fn run(self) {
        loop {
            let Err(cause) = self.keep_asking().await;
            self.report(Err(cause)).await;
            sleep(POLL_PERIOD).await;
        }
    }

    async fn keep_asking(&self) -> Result<Infallible, Cause> {
        let news = Arc::new(Notify::new());
        let herald = news.clone();
        let mut connection =
            self.dialer.connect(&self.address, move |_| herald.notify_one()).await?;
        if let Witness::Sentinel(_) = self.witness {
            // The Sentinel that leads a failover tells of it well before it says "switch".
            let events = ["+selected-slave", "+promoted-slave", "+switch-master"];
            within(self.dialer.timeout, &self.address, connection.subscribe(&events)).await?;
        }
        let mut steady_at = Instant::now();
        loop {
            let mut report =
                within(self.dialer.timeout, &self.address, self.ask(&mut connection)).await?;
            match &mut report {
                Ok(Claim { is_leaving: leaving @ true, .. }) => {
                    *leaving = steady_at.elapsed() < PROMOTION_LIMIT;
                }
                _ => steady_at = Instant::now(),
            }
            self.report(report).await;
            let _ = timeout(POLL_PERIOD, news.notified()).await;
        }
    }

    async fn ask(&self, connection: &mut MultiplexedConnection) -> RedisResult<Report> {
        let Witness::Sentinel(service) = &self.witness else {
            return Ok(match Hello::ask(connection).await?.is_primary() {
                true => Ok(Claim { primary: self.address.clone(), epoch: 0, is_leaving: false }),
                false => Err(Cause::at(&self.address, "it is a replica")),
            });
        };
        let mut questions = redis::pipe();
        for question in ["MASTER", "GET-MASTER-ADDR-BY-NAME", "MASTER"] {
            questions.cmd("SENTINEL").arg(question).arg(service);
        }
        loop {
            let (before, (host, port), after): (Fields, (String, u16), Fields) =
                questions.query_async(connection).await?;
            // Otherwise a failover came between the answers, and the address may be of either epoch.
            if before.get("config-epoch") == after.get("config-epoch") {
                let field = |name| after.get(name).map_or("", String::as_str);
                let stage = field("failover-state");
                return Ok(Ok(Claim {
                    primary: self.address.peer(&host, port),
                    epoch: field("config-epoch").parse().unwrap_or(0),
                    is_leaving: stage.starts_with("send_") || stage == "wait_promotion",
                }));
            }
        }
    }

    async fn report(&self, report: Report) {
        // The receiver goes only when this task is being ended too.
        let _ = self.reports.send((self.number, report)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(port: u16) -> Address {
        Address::Tcp("redis".into(), port)
    }

    fn claim(port: u16, epoch: u64) -> Report {
        Ok(Claim { primary: server(port), epoch, is_leaving: false })
    }

    #[test]
    fn one_sentinel_that_saw_the_failover_outweighs_two_that_did_not() {
        assert_eq!(elect(&[claim(1, 4), claim(2, 5), claim(1, 4)], 4), Some((5, Ok(server(2)))));
    }

    #[test]
    fn those_two_do_not_lead_back_when_it_falls_silent() {
        assert_eq!(elect(&[claim(1, 4), Err(Cause::new("down")), claim(1, 4)], 5), None);
    }

    #[test]
    fn a_promotion_counts_only_in_the_newest_epoch() {
        let leaving = claim(1, 4).map(|claim| Claim { is_leaving: true, ..claim });
        assert!(matches!(elect(&[leaving.clone(), claim(1, 4)], 0), Some((4, Err(_)))));
        assert_eq!(elect(&[leaving, claim(2, 5)], 0), Some((5, Ok(server(2)))));
    }

    #[test]
    fn rivals_of_one_epoch_elect_nobody() {
        assert!(matches!(elect(&[claim(1, 0), claim(2, 0)], 0), Some((_, Err(_)))));
    }

    #[test]
    fn silence_changes_nothing() {
        assert_eq!(elect(&[Err(Cause::new("down"))], 0), None);
    }
}
