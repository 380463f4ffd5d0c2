use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::{join_all, try_join_all};
use redis::{InfoDict, Value};
use seshen_core::Timestamp;
use seshen_core::store::{
    Due, Expect, Failure, Key, Known, Loaded, Namespace, Notices, Page, Put, Record, SendStore,
    StoreError, Swap, Swapped, Touch, Urgency,
};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::batch::CREATED_UNLISTED;
use crate::dialer::{Dialer, within};
use crate::error::Cause;
use crate::layout::{Shard, Stored};
use crate::node::Context;
use crate::notices::{self, Announcer};
use crate::request::{Action, Operation, Request};
use crate::router::Router;
use crate::sizes::Sizes;
use crate::{ConnectError, Diagnosis, RedisConfig, due, topology};

/// A store in Redis or Valkey. Clones share its connections, which close with the last.
#[derive(Clone)]
pub struct RedisStore(Arc<Inner>);

struct Inner {
    router: Arc<Router>,
    announcer: Announcer,
    sizes: Sizes,
    /// Ended by being dropped.
    _tasks: JoinSet<()>,
}

impl RedisStore {
    /// Connects, given a URL, a [`RedisConfig`] or a [`redis::Client`].
    ///
    /// The store's tasks run on the current tokio runtime, which must outlive it. From here on it
    /// reconnects and follows failovers by itself.
    ///
    /// # Errors
    /// If the configuration is invalid, or no primary can be reached and logged in to.
    pub async fn connect(config: impl Into<RedisConfig>) -> Result<Self, ConnectError> {
        let config = config.into();
        config.check_limits()?;
        let (dialer, topology) = Dialer::new(&config)?;
        let runtime = Handle::try_current()
            .map_err(|_| ConnectError::config("the store needs a tokio runtime"))?;
        let (may_evict, trouble) = (false.into(), Notify::new());
        let context = Context { config, topology, dialer, runtime, may_evict, trouble };
        let router = Arc::new(Router::new(context));

        let mut tasks = JoinSet::new();
        let reaching = async {
            topology::follow(&router, &mut tasks).await?;
            let primaries = router.primaries()?;
            let health = join_all(primaries.iter().map(|node| node.health())).await;
            // Part of a Cluster is enough, or no process could start during a failover.
            health.into_iter().reduce(Result::or).unwrap_or(Ok(()))
        };
        reaching.await.map_err(|cause: Cause| ConnectError::Server(cause.to_string()))?;

        let announcer = Announcer::start(router.clone(), &mut tasks);
        Ok(Self(Arc::new(Inner { router, announcer, sizes: Sizes::new(), _tasks: tasks })))
    }

    /// Asks each primary about itself.
    ///
    /// # Errors
    /// If one of them does not answer, or denies `INFO`.
    pub async fn diagnose(&self) -> Result<Vec<Diagnosis>, StoreError> {
        let context = &self.0.router.context;
        let primaries = self.0.router.primaries().map_err(Cause::unavailable)?;
        let diagnoses = primaries.iter().map(|node| async move {
            let mut connection = context.dialer.connect(&node.address, drop).await?;
            let asking = async {
                let info: InfoDict = redis::cmd("INFO").query_async(&mut connection).await?;
                let mut config = redis::cmd("CONFIG");
                config.arg(&["GET", "save", "appendfsync"]);
                let config = config.query_async(&mut connection).await.unwrap_or_default();
                Ok(Diagnosis::new(node.address.to_string(), &info, &config))
            };
            within(context.config.response_timeout, &node.address, asking).await
        });
        try_join_all(diagnoses).await.map_err(Cause::unavailable)
    }

    /// Sets the due time of a record that `create` has made, unless it has been replaced since.
    async fn list(&self, create: &Request) -> Result<(), StoreError> {
        let Request::Record(Operation { key, action, .. }) = create else { return Ok(()) };
        let Some(put) = action.put() else { return Ok(()) };
        let expect = Expect::Version(put.record.version);
        let put = Some(Put { amends: None, ..put.clone() });
        let rewrite = Action::Swap(Swap { expect, put, urgency: Urgency::Cleanup });
        let reply = self.0.router.call(Shard::of(&key.id), &self.request(key, rewrite)).await;
        reply.map(drop).map_err(|error| StoreError::new(Failure::Indeterminate, error))
    }

    fn request(&self, key: &Key, action: Action) -> Arc<Request> {
        let sizes = &self.0.sizes;
        if let Some(put) = action.put() {
            sizes.note(&key.id, put.record.data.len());
        }
        Arc::new(Request::Record(Operation { key: *key, action, large: sizes.is_large(&key.id) }))
    }

    /// Reads a reply. A plain load gets the value back even if its version is the `known` one.
    fn outcome(
        &self,
        key: &Key,
        known: Option<Known>,
        reply: Value,
    ) -> Result<Outcome, StoreError> {
        match reply {
            Value::Int(accessed) => Ok(Outcome::Met(Timestamp::from_millis(accessed as u64))),
            Value::Nil => Ok(Outcome::Unmet(None)),
            Value::BulkString(value) => {
                let stored =
                    Stored::decode(&value).map_err(|cause| Cause::at(key, cause).unavailable())?;
                self.0.sizes.note(&key.id, stored.data.len());
                Ok(match known.is_some_and(|known| known.version == stored.version()) {
                    true => Outcome::Met(stored.accessed),
                    false => Outcome::Unmet(Some(stored.to_record())),
                })
            }
            _ => Err(StoreError::new(Failure::Indeterminate, "Redis replied in an unknown form")),
        }
    }
}

/// Whether a record was as an action expected.
enum Outcome {
    /// It was. After a load, this is its last access.
    Met(Timestamp),
    /// It was not, and this is what is there.
    Unmet(Option<Record>),
}

impl SendStore for RedisStore {
    fn is_shared(&self) -> bool {
        true
    }

    fn may_evict(&self) -> bool {
        self.0.router.context.may_evict.load(Relaxed)
    }

    async fn load(&self, key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        let request = self.request(key, Action::Load(known));
        let reply = self.0.router.call(Shard::of(&key.id), &request).await?;
        Ok(match self.outcome(key, known, reply)? {
            Outcome::Met(accessed) => Loaded::Unchanged { accessed },
            Outcome::Unmet(record) => record.map_or(Loaded::Missing, Loaded::Found),
        })
    }

    async fn swap(&self, key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        let request = self.request(key, Action::Swap(swap));
        let reply = self.0.router.call(Shard::of(&key.id), &request).await?;
        if reply == CREATED_UNLISTED {
            return Box::pin(self.list(&request)).await.map(|()| Swapped::Applied);
        }
        Ok(match self.outcome(key, None, reply)? {
            Outcome::Met(_) => Swapped::Applied,
            Outcome::Unmet(record) => Swapped::Conflict(record),
        })
    }

    async fn touch(&self, key: &Key, touch: Touch) -> Result<bool, StoreError> {
        let request = self.request(key, Action::Touch(touch));
        let reply = self.0.router.call(Shard::of(&key.id), &request).await?;
        Ok(matches!(self.outcome(key, None, reply)?, Outcome::Met(_)))
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        due::page(&self.0.router, &query).await
    }

    fn announce(&self, namespace: &Namespace, message: &[u8]) {
        self.0.announcer.announce(namespace, message);
    }

    fn watch(&self, namespace: &Namespace) -> Option<Notices> {
        Some(notices::watch(self.0.router.clone(), *namespace, self.clone()))
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let topology = &self.0.router.context.topology;
        f.debug_struct("RedisStore").field("topology", topology).finish_non_exhaustive()
    }
}
