//! Keeps the map of a Cluster's slots.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::{Value, from_redis_value_ref};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::dialer::{Dialer, within};
use crate::error::Cause;
use crate::node::RECONNECT_PAUSE;
use crate::router::Router;
use crate::url::Address;

/// How often the map is read when nothing seems wrong.
const REFRESH_PERIOD: Duration = Duration::from_secs(10);
/// How many nodes are asked at once, so that a silent one delays nothing.
const ASKED: usize = 3;

struct Range {
    slots: RangeInclusive<u16>,
    /// The primary, and then its replicas.
    servers: Vec<Address>,
}

pub(super) async fn follow(
    router: &Arc<Router>,
    tasks: &mut JoinSet<()>,
    seeds: &[Address],
) -> Result<(), Cause> {
    let mut known = refresh(router, seeds).await?;
    let (router, seeds) = (router.clone(), seeds.to_vec());
    tasks.spawn(async move {
        // Taking turns gets past a node that is cut off and has an old map.
        for turn in 0_usize.. {
            let period = if router.has_gaps() { RECONNECT_PAUSE } else { REFRESH_PERIOD };
            let _ = timeout(period, router.context.trouble.notified()).await;
            let all: Vec<_> =
                known.iter().chain(seeds.iter().filter(|seed| !known.contains(seed))).collect();
            let asked = all.iter().cycle().skip(turn % all.len()).take(ASKED.min(all.len()));
            let asked: Vec<_> = asked.map(|&address| address.clone()).collect();
            match refresh(&router, &asked).await {
                Ok(servers) => known = servers,
                Err(cause) => tracing::debug!(%cause, "cannot read the Redis Cluster's slots"),
            }
            sleep(RECONNECT_PAUSE).await;
        }
    });
    Ok(())
}

/// Routes by the first map that any of `asked` gives, and returns the servers in it.
async fn refresh(router: &Router, asked: &[Address]) -> Result<Vec<Address>, Cause> {
    let asking = asked.iter().map(|server| Box::pin(read_map(&router.context.dialer, server)));
    let (ranges, _) = select_ok(asking).await?;
    router.assign(|shard| {
        let slot = shard.cluster_slot();
        let range = ranges.iter().find(|range| range.slots.contains(&slot));
        let primary = range.and_then(|range| range.servers.first()).cloned();
        primary.ok_or_else(|| Cause::new(format_args!("no node serves Cluster slot {slot}")))
    });
    let mut servers = Vec::new();
    for server in ranges.into_iter().flat_map(|range| range.servers) {
        if !servers.contains(&server) {
            servers.push(server);
        }
    }
    Ok(servers)
}

async fn read_map(dialer: &Dialer, server: &Address) -> Result<Vec<Range>, Cause> {
    let mut connection = dialer.connect(server, drop).await?;
    let mut slots = redis::cmd("CLUSTER");
    let asking = slots.arg("SLOTS").query_async::<Vec<Value>>(&mut connection);
    let reply = within(dialer.timeout, server, asking).await?;
    match reply.iter().map(|range| parse_range(range, server)).collect::<Option<Vec<_>>>() {
        None => Err(Cause::at(server, "its reply to CLUSTER SLOTS is malformed")),
        Some(ranges) if ranges.is_empty() => Err(Cause::at(server, "its Cluster has no slots")),
        Some(ranges) => Ok(ranges),
    }
}

fn parse_range(range: &Value, source: &Address) -> Option<Range> {
    let [first, last, servers @ ..] = range.as_sequence()? else { return None };
    let address = |server: &Value| {
        let [host, port, ..] = server.as_sequence()? else { return None };
        let host: Option<String> = from_redis_value_ref(host).ok()?;
        Some(source.peer(&host.unwrap_or_default(), from_redis_value_ref(port).ok()?))
    };
    Some(Range {
        slots: from_redis_value_ref(first).ok()?..=from_redis_value_ref(last).ok()?,
        servers: servers.iter().map(address).collect::<Option<_>>()?,
    })
}
