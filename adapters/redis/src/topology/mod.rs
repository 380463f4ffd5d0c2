//! Finds the primaries, and follows them through failovers and resharding.
//!
//! The `redis` crate's own Cluster client resends a command whose outcome is unknown, and its
//! Sentinel client stays with a demoted primary. Either would break a promise of the store.

mod cluster;
mod primary;

use std::sync::Arc;

use tokio::task::JoinSet;

use crate::error::Cause;
use crate::layout::Layout;
use crate::router::Router;
use crate::url::Address;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Topology {
    Single(Address),
    Replicated(Vec<Address>),
    Sentinel { sentinels: Vec<Address>, service: String },
    Cluster(Vec<Address>),
}

impl Topology {
    pub(crate) fn layout(&self) -> Layout {
        if self.is_cluster() { Layout::Sharded } else { Layout::Whole }
    }

    pub(crate) fn is_cluster(&self) -> bool {
        matches!(self, Self::Cluster(_))
    }
}

/// Tells the router where the shards are, and adds the tasks that keep it told.
pub(crate) async fn follow(router: &Arc<Router>, tasks: &mut JoinSet<()>) -> Result<(), Cause> {
    let context = &router.context;
    match &context.topology {
        Topology::Single(address) => router.assign(|_| Ok(address.clone())),
        Topology::Replicated(servers) => {
            let witness = primary::Witness::Server;
            primary::follow(router, tasks, context.dialer.clone(), servers, witness).await;
        }
        Topology::Sentinel { sentinels, service } => {
            let dialer = context.dialer.for_sentinels(&context.config);
            let witness = primary::Witness::Sentinel(service.clone());
            primary::follow(router, tasks, dialer, sentinels, witness).await;
        }
        Topology::Cluster(seeds) => cluster::follow(router, tasks, seeds).await?,
    }
    Ok(())
}
