//! Takes each request to the primary that has its shard, and decides what may be sent again.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use redis::Value;
use seshen_core::store::{Failure, StoreError};
use tokio::time::{Instant, sleep};

use crate::error::Cause;
use crate::layout::Shard;
use crate::node::{Context, Node};
use crate::request::{Attempt, Fault, Request};
use crate::url::Address;

pub(crate) struct Router {
    pub(crate) context: Arc<Context>,
    table: RwLock<Table>,
}

struct Table {
    /// For each shard, its primary or why it has none.
    shards: Vec<Result<Arc<Node>, Cause>>,
    nodes: HashMap<Address, Arc<Node>>,
}

impl Table {
    fn node(&mut self, address: Address, context: &Arc<Context>) -> Arc<Node> {
        let start = |address: &Address| Node::start(address.clone(), context);
        self.nodes.entry(address).or_insert_with_key(start).clone()
    }
}

impl Router {
    pub(crate) fn new(context: Context) -> Self {
        let shards = vec![Err(Cause::new("no primary is known")); Shard::COUNT];
        Self { context: context.into(), table: Table { shards, nodes: HashMap::new() }.into() }
    }

    /// Sets where every shard is.
    pub(crate) fn assign(&self, primary_of: impl Fn(Shard) -> Result<Address, Cause>) {
        let mut table = self.write();
        let route = |shard| primary_of(shard).map(|address| table.node(address, &self.context));
        table.shards = Shard::all().map(route).collect();

        let Table { shards, nodes } = &mut *table;
        nodes.retain(|_, node| {
            let is_primary = shards.iter().flatten().any(|primary| Arc::ptr_eq(primary, node));
            // A Cluster node may be importing a slot, and itself refuses keys that it has lost.
            if !is_primary && !self.context.topology.is_cluster() {
                node.retire();
            }
            is_primary
        });
    }

    pub(crate) fn primary_of(&self, shard: Shard) -> Result<Arc<Node>, Cause> {
        self.read().shards[usize::from(shard.0)].clone()
    }

    /// Whether some shard has no primary, or one that is down.
    pub(crate) fn has_gaps(&self) -> bool {
        self.read().shards.iter().any(|primary| primary.as_deref().map_or(true, Node::is_down))
    }

    /// Each primary once, in the order of their first shards.
    pub(crate) fn primaries(&self) -> Result<Vec<Arc<Node>>, Cause> {
        let table = self.read();
        let mut primaries = Vec::new();
        for node in table.shards.iter().flatten() {
            if !primaries.iter().any(|known| Arc::ptr_eq(known, node)) {
                primaries.push(node.clone());
            }
        }
        match &table.shards[0] {
            Err(cause) if primaries.is_empty() => Err(cause.clone()),
            _ => Ok(primaries),
        }
    }

    /// Gets a request answered. A swap is sent again only after a refusal, so it applies once.
    pub(crate) async fn call(
        &self,
        shard: Shard,
        request: &Arc<Request>,
    ) -> Result<Value, StoreError> {
        let (mut with_source, mut importer, mut in_doubt) = (false, None, false);
        let mut retries = Retries::default();
        let (failure, cause) = loop {
            let attempt = Attempt { asking: importer.is_some(), with_source };
            let node = match importer.take().map_or_else(|| self.primary_of(shard), Ok) {
                Ok(node) => node,
                Err(cause) => break (Failure::Unavailable, cause),
            };
            let fault = match node.call(request.clone(), attempt).await {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            let cause = match fault {
                Fault::Final(failure, cause) => break (failure, cause),
                Fault::Lost(cause) if !request.is_repeatable() => {
                    break (Failure::Indeterminate, cause);
                }
                Fault::Lost(cause) => {
                    in_doubt = true;
                    cause
                }
                Fault::Again(cause) => cause,
                Fault::ClusterDown(cause) => {
                    self.context.trouble.notify_one();
                    break (Failure::Unavailable, cause);
                }
                Fault::NoScript => {
                    with_source = true;
                    Cause::at(&node.address, "it has not cached the script")
                }
                Fault::Ask(address) => {
                    importer = Some(self.write().node(address, &self.context));
                    Cause::at(&node.address, "the key's slot is migrating")
                }
                Fault::Moved(address) => {
                    let mut table = self.write();
                    table.shards[usize::from(shard.0)] = Ok(table.node(address, &self.context));
                    self.context.trouble.notify_one();
                    Cause::at(&node.address, "the key's slot has moved")
                }
            };
            // Boxed, to keep a timer out of the future of every call that needs none.
            if !Box::pin(retries.pause(self.context.config.response_timeout)).await {
                break (Failure::Unavailable, cause);
            }
        };
        let failure = match failure {
            _ if !request.writes() => Failure::Unavailable,
            _ if in_doubt => Failure::Indeterminate,
            failure => failure,
        };
        Err(StoreError::new(failure, cause))
    }

    fn read(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Table> {
        self.table.write().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
struct Retries {
    count: u32,
    began: Option<Instant>,
}

impl Retries {
    /// Enough to follow a redirection and load a script.
    const IMMEDIATE: u32 = 3;

    /// Waits before another attempt, or says that they have gone on for too long.
    async fn pause(&mut self, limit: Duration) -> bool {
        if self.began.get_or_insert_with(Instant::now).elapsed() >= limit {
            return false;
        }
        if let Some(slow) = self.count.checked_sub(Self::IMMEDIATE) {
            sleep(Duration::from_millis(2 << slow.min(5))).await;
        }
        self.count += 1;
        true
    }
}
