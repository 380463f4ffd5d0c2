//! Follows one primary, by asking Sentinels or the servers themselves.
//!
//! Each witness has a task of its own, so that a silent one holds up no news from the others.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Value};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::diagnosis::Hello;
use crate::dialer::{Dialer, within};
use crate::error::Cause;
use crate::router::Router;
use crate::url::Address;

const POLL_PERIOD: Duration = Duration::from_millis(250);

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
}

type Report = Result<Claim, Cause>;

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
    let mut primary = elect(&reports).unwrap_or_else(|| Err(no_primary(&reports)));
    router.assign(|_| primary.clone());

    let router = router.clone();
    tasks.spawn(async move {
        while let Some((number, report)) = receiver.recv().await {
            reports[number] = report;
            // With no word from anyone the last primary stays, and its node checks its role.
            if let Some(elected) = elect(&reports).filter(|elected| *elected != primary) {
                match &elected {
                    Ok(server) => tracing::info!(%server, "Redis has a new primary"),
                    Err(cause) => tracing::error!(%cause, "Redis has no single primary"),
                }
                primary = elected;
                router.assign(|_| primary.clone());
            }
        }
    });
}

/// The primary of the newest claims, if there are any.
fn elect(reports: &[Report]) -> Option<Result<Address, Cause>> {
    let claims = || reports.iter().flatten();
    let newest = claims().max_by_key(|claim| claim.epoch)?;
    let rival = claims().find(|claim| claim.epoch == newest.epoch && *claim != newest);
    // Nodes that chose differently would each miss the other's logouts.
    Some(rival.map_or(Ok(newest.primary.clone()), |rival| {
        Err(Cause::new(format_args!("both {} and {} are primaries", rival.primary, newest.primary)))
    }))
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
            // The Sentinel that leads a failover names the new primary before it says "switch".
            let subscribing = connection.subscribe(&["+switch-master", "+promoted-slave"]);
            within(self.dialer.timeout, &self.address, subscribing).await?;
        }
        loop {
            let claim =
                within(self.dialer.timeout, &self.address, self.ask(&mut connection)).await?;
            self.report(claim).await;
            let _ = timeout(POLL_PERIOD, news.notified()).await;
        }
    }

    async fn ask(&self, connection: &mut MultiplexedConnection) -> RedisResult<Report> {
        let Witness::Sentinel(service) = &self.witness else {
            return Ok(match Hello::ask(connection).await?.is_primary() {
                true => Ok(Claim { primary: self.address.clone(), epoch: 0 }),
                false => Err(Cause::at(&self.address, "it is a replica")),
            });
        };
        let mut questions = redis::pipe();
        for question in ["MASTER", "GET-MASTER-ADDR-BY-NAME", "MASTER"] {
            questions.cmd("SENTINEL").arg(question).arg(service);
        }
        let epoch = |fields: &HashMap<String, Value>| {
            fields.get("config-epoch").and_then(|epoch| redis::from_redis_value_ref(epoch).ok())
        };
        loop {
            let (before, (host, port), after): (_, (String, u16), _) =
                questions.query_async(connection).await?;
            // Otherwise a failover came between the answers, and the address may be of either epoch.
            if epoch(&before) == epoch(&after) {
                let primary = self.address.peer(&host, port);
                return Ok(Ok(Claim { primary, epoch: epoch(&after).unwrap_or(0) }));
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
        Ok(Claim { primary: server(port), epoch })
    }

    #[test]
    fn one_sentinel_that_saw_the_failover_outweighs_two_that_did_not() {
        assert_eq!(elect(&[claim(1, 4), claim(2, 5), claim(1, 4)]), Some(Ok(server(2))));
    }

    #[test]
    fn rivals_of_one_epoch_elect_nobody() {
        assert!(matches!(elect(&[claim(1, 0), claim(2, 0)]), Some(Err(_))));
    }

    #[test]
    fn silence_changes_nothing() {
        assert_eq!(elect(&[Err(Cause::new("down"))]), None);
    }
}
