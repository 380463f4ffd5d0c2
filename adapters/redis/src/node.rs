//! One primary: its queues, its connections and its circuit breaker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{InfoDict, PushKind, Value};
use seshen_core::store::Failure;
use tokio::runtime::Handle;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::RedisConfig;
use crate::diagnosis::{Hello, online_replicas};
use crate::dialer::{Dialer, within};
use crate::error::Cause;
use crate::lane::Lane;
use crate::request::{Attempt, Call, Fault, Request};
use crate::topology::Topology;
use crate::url::Address;

/// The pause between attempts to reach a server that is down.
pub(crate) const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// How often a connection is checked.
pub(crate) const CHECK_PERIOD: Duration = Duration::from_secs(1);

/// What all nodes of a store share.
pub(crate) struct Context {
    pub(crate) config: RedisConfig,
    pub(crate) topology: Topology,
    pub(crate) dialer: Dialer,
    pub(crate) runtime: Handle,
    /// Never goes back to false: what was evicted stays lost when the policy changes.
    pub(crate) may_evict: AtomicBool,
    /// Signalled when a shard may have moved.
    pub(crate) trouble: Notify,
}

/// The way to a primary. Once it is dropped, its task answers what it has and ends.
pub(crate) struct Node {
    pub(crate) address: Address,
    ordinary: mpsc::Sender<Call>,
    replicated: mpsc::Sender<Call>,
    retired: Arc<Notify>,
    health: watch::Receiver<Health>,
}

/// The outcome of the last attempt to connect, or `None` before the first.
type Health = Option<Result<(), Cause>>;

impl Node {
    pub(crate) fn start(address: Address, context: &Arc<Context>) -> Arc<Self> {
        let (ordinary, ordinary_calls) = mpsc::channel(context.config.max_pending);
        let (replicated, replicated_calls) = mpsc::channel(context.config.max_pending);
        let (report, health) = watch::channel(None);
        let retired = Arc::new(Notify::new());
        let link = Link { address: address.clone(), context: context.clone(), replicas: 0.into() };
        let mut queues = Queues { ordinary: ordinary_calls, replicated: replicated_calls };
        let retirement = retired.clone();
        context.runtime.spawn(async move {
            tokio::select! {
                biased;
                () = retirement.notified() => {}
                () = link.keep_up(&mut queues, report) => {}
            }
            queues.ordinary.close();
            queues.replicated.close();
            queues.refuse(&superseded(&link.address)).await;
        });
        Arc::new(Self { address, ordinary, replicated, retired, health })
    }

    /// Sends a request at most once.
    pub(crate) async fn call(
        &self,
        request: Arc<Request>,
        attempt: Attempt,
    ) -> Result<Value, Fault> {
        let queue = if request.awaits_replicas() { &self.replicated } else { &self.ordinary };
        let (reply, answer) = oneshot::channel();
        queue.try_send(Call { request, attempt, reply }).map_err(|error| match error {
            TrySendError::Closed(_) => superseded(&self.address),
            TrySendError::Full(_) => Fault::Final(
                Failure::Unavailable,
                Cause::at(&self.address, "`max_pending` calls are already waiting"),
            ),
        })?;
        let lost = |_| Err(Fault::Lost(Cause::at(&self.address, "the connection was lost")));
        answer.await.unwrap_or_else(lost)
    }

    /// Waits for the first attempt to connect, and gives the outcome of the latest.
    pub(crate) async fn health(&self) -> Result<(), Cause> {
        let mut health = self.health.clone();
        let known = health.wait_for(Option::is_some).await.ok().and_then(|known| known.clone());
        known.unwrap_or_else(|| Err(Cause::at(&self.address, "it is no longer the primary")))
    }

    pub(crate) fn is_down(&self) -> bool {
        matches!(*self.health.borrow(), Some(Err(_)))
    }

    /// Cuts off a former primary, which may go on acknowledging writes that it will then lose.
    pub(crate) fn retire(&self) {
        self.retired.notify_one();
    }
}

fn superseded(address: &Address) -> Fault {
    Fault::Again(Cause::at(address, "it is no longer the primary"))
}

struct Queues {
    ordinary: mpsc::Receiver<Call>,
    /// Swaps that wait for replicas have their own connection, because WAIT blocks it.
    replicated: mpsc::Receiver<Call>,
}

impl Queues {
    /// Fails calls as they come, until there can be no more.
    async fn refuse(&mut self, fault: &Fault) {
        let refuse = async |queue: &mut mpsc::Receiver<Call>| {
            while let Some(call) = queue.recv().await {
                call.answer(Err(fault.clone()));
            }
        };
        tokio::join!(refuse(&mut self.ordinary), refuse(&mut self.replicated));
    }
}

struct Link {
    address: Address,
    context: Arc<Context>,
    /// How many replicas must now confirm a swap that waits for them.
    replicas: AtomicUsize,
}

struct Connections {
    /// The replicated lane's, and then the pool.
    all: Vec<MultiplexedConnection>,
    broken: Arc<Notify>,
}

impl Link {
    /// Serves calls until the node is dropped.
    ///
    /// After a break, calls wait for one attempt to reconnect. If that fails the breaker is open:
    /// they fail at once, while attempts go on without them.
    async fn keep_up(&self, queues: &mut Queues, health: watch::Sender<Health>) {
        loop {
            let began = Instant::now();
            let connections = match self.connect().await {
                Ok(connections) => connections,
                Err(cause) => {
                    tracing::warn!(%cause, "Redis is down; its calls fail until it is back");
                    health.send_replace(Some(Err(cause.clone())));
                    let Some(connections) = self.outage(queues, cause).await else { return };
                    tracing::info!(server = %self.address, "Redis is back");
                    connections
                }
            };
            health.send_replace(Some(Ok(())));
            let Err(cause) = self.serve(queues, connections).await else { return };
            tracing::warn!(%cause, "reconnecting to Redis");
            self.context.trouble.notify_one();
            // A server that accepts and then hangs up must not make this loop spin.
            sleep_until(began + RECONNECT_PAUSE).await;
        }
    }

    async fn outage(&self, queues: &mut Queues, mut cause: Cause) -> Option<Connections> {
        self.context.trouble.notify_one();
        loop {
            let fault = Fault::Final(Failure::Unavailable, cause);
            let attempt = async {
                sleep(RECONNECT_PAUSE).await;
                self.connect().await
            };
            cause = tokio::select! {
                () = queues.refuse(&fault) => return None,
                result = attempt => match result {
                    Ok(connections) => return Some(connections),
                    Err(cause) => cause,
                },
            };
        }
    }

    async fn connect(&self) -> Result<Connections, Cause> {
        let broken = Arc::new(Notify::new());
        let open = || {
            let broken = broken.clone();
            self.context.dialer.connect(&self.address, move |push| {
                if push.kind == PushKind::Disconnection {
                    broken.notify_one();
                }
            })
        };
        // One connection probes, so that a struggling server is not met with a whole pool.
        let mut all = vec![open().await?];
        self.inspect(all[0].clone(), self.context.config.connect_timeout).await?;
        all.extend(try_join_all((0..self.context.config.pool_size).map(|_| open())).await?);
        Ok(Connections { all, broken })
    }

    async fn serve(&self, queues: &mut Queues, connections: Connections) -> Result<(), Cause> {
        let config = &self.context.config;
        let (own, pool) = connections.all.split_at(1);
        let ordinary = Lane {
            server: &self.address,
            connections: pool,
            depth: 4 * pool.len(),
            layout: self.context.topology.layout(),
            response_timeout: config.response_timeout,
            replicas: &|| 0,
            replica_timeout: config.replica_timeout,
        };
        let replicas = || self.replicas.load(Relaxed);
        let replicated = Lane { connections: own, depth: 1, replicas: &replicas, ..ordinary };
        let lanes = async {
            tokio::try_join!(
                ordinary.run(&mut queues.ordinary),
                replicated.run(&mut queues.replicated)
            )
        };
        tokio::select! {
            // A known break comes first, so that no call is sent into it and left in doubt.
            biased;
            () = connections.broken.notified() => Err(Cause::at(&self.address, "it hung up")),
            result = lanes => result.map(drop),
            result = self.monitor(&connections.all) => result,
        }
    }

    /// Notices a silent or demoted server even with no calls, and keeps idle connections open.
    async fn monitor(&self, connections: &[MultiplexedConnection]) -> Result<(), Cause> {
        let config = &self.context.config;
        let ping = redis::cmd("PING");
        loop {
            sleep(CHECK_PERIOD).await;
            self.inspect(connections[1].clone(), config.response_timeout).await?;
            let pings = connections
                .iter()
                .map(async |connection| connection.clone().req_packed_command(&ping).await);
            let limit = config.response_timeout + config.replica_timeout;
            within(limit, &self.address, try_join_all(pings)).await?;
        }
    }

    /// Checks that the server is fit to use, and learns its replicas and eviction policy.
    async fn inspect(
        &self,
        mut connection: MultiplexedConnection,
        limit: Duration,
    ) -> Result<(), Cause> {
        let asking = async {
            let hello = Hello::ask(&mut connection).await?;
            let mut info = redis::cmd("INFO");
            info.arg("replication").arg("memory");
            Ok((hello, connection.req_packed_command(&info).await?))
        };
        let (hello, info) = within(limit, &self.address, asking).await?;
        let Context { config, topology, may_evict, .. } = &*self.context;
        if let Some(reason) = unfitness(&hello, topology) {
            return Err(Cause::at(&self.address, reason));
        }

        let info = match info {
            // A long script hides the server's state for a moment, and changes none of it.
            Value::ServerError(error) if error.code() == "BUSY" => {
                return Err(Cause::at(&self.address, error));
            }
            reply => redis::from_redis_value(reply).unwrap_or_else(|_| InfoDict::new("")),
        };
        // Where INFO is denied, assume the worse.
        let policy = info.get::<String>("maxmemory_policy");
        let is_safe = |policy: &str| policy == "noeviction" || policy.starts_with("volatile-");
        if !policy.as_deref().is_some_and(is_safe) && !may_evict.swap(true, Relaxed) {
            let (server, policy) = (&self.address, policy.as_deref().unwrap_or("unreadable"));
            tracing::warn!(%server, policy, "Redis may evict accounts; each request checks its own");
        }
        let has_replicas = online_replicas(&info)
            .map_or(!matches!(topology, Topology::Single(_)), |online| online > 0);
        self.replicas.store(config.wait_for_replicas.unwrap_or(has_replicas.into()), Relaxed);
        Ok(())
    }
}

fn unfitness(hello: &Hello, topology: &Topology) -> Option<&'static str> {
    let major = hello.get("version").split('.').next().and_then(|major| major.parse::<u32>().ok());
    match hello.get("mode") {
        _ if major.is_some_and(|major| major < 7) => Some("it is older than Redis 7.0"),
        "sentinel" => Some("it is a Sentinel, which needs a redis+sentinel:// URL"),
        // A demoted Cluster node redirects calls, which is better than failing them.
        _ if topology.is_cluster() => None,
        "cluster" => Some("it is part of a Cluster, which needs a redis+cluster:// URL"),
        _ if !hello.is_primary() => Some("it is a replica, which may not know of a logout"),
        _ => None,
    }
}
