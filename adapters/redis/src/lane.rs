//! Sends the calls that wait for a server, and never waits for more.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::Value;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use seshen_core::store::Failure;
use tokio::sync::mpsc;

use crate::batch::Batch;
use crate::dialer::within;
use crate::error::Cause;
use crate::layout::Layout;
use crate::request::{Call, Fault};
use crate::script::MAX_OPERATIONS;
use crate::url::Address;

/// The most calls in a batch. More would save little, and would leave this process idle while the
/// server works, and the server idle while this process does.
const BATCH: usize = 32;
const _: () = assert!(BATCH <= MAX_OPERATIONS);

/// Connections to one server, and how to use them.
pub(crate) struct Lane<'a> {
    pub(crate) server: &'a Address,
    pub(crate) connections: &'a [MultiplexedConnection],
    /// The most batches in flight. Calls that arrive beyond it gather into the next.
    pub(crate) depth: usize,
    pub(crate) layout: Layout,
    pub(crate) response_timeout: Duration,
    /// How many replicas must have a write before it is acknowledged.
    pub(crate) replicas: &'a (dyn Fn() -> usize + Sync),
    pub(crate) replica_timeout: Duration,
}

impl Lane<'_> {
    /// Runs until the queue is closed and all is answered, or a connection fails.
    pub(crate) async fn run(&self, queue: &mut mpsc::Receiver<Call>) -> Result<(), Cause> {
        let mut connections = self.connections.iter().cycle();
        let mut in_flight = FuturesUnordered::new();
        let mut waiting = Vec::with_capacity(BATCH);
        let mut open = true;
        loop {
            tokio::select! {
                biased;
                Some(result) = in_flight.next() => result?,
                count = queue.recv_many(&mut waiting, BATCH), if open && in_flight.len() < self.depth => {
                    open = count > 0;
                    if let Some(batch) = Batch::gather(&mut waiting, self.layout)
                        && let Some(connection) = connections.next()
                    {
                        in_flight.push(self.exchange(connection.clone(), batch));
                    }
                }
                else => return Ok(()),
            }
        }
    }

    /// Sends a batch once, and answers each of its calls.
    async fn exchange(
        &self,
        mut connection: MultiplexedConnection,
        batch: Batch,
    ) -> Result<(), Cause> {
        let commands = batch.commands();
        let sent = connection.req_packed_commands(&commands, 0, commands.len());
        let replies = match within(self.response_timeout, self.server, sent).await {
            Ok(replies) => replies,
            Err(cause) => {
                batch.fail(&Fault::Lost(cause.clone()));
                return Err(cause);
            }
        };

        let replicas = (self.replicas)();
        let mut applied = Vec::new();
        batch.share_out(replies, self.server, |call, answer| match answer {
            Ok(answer @ (Value::Int(_) | Value::Okay)) if replicas > 0 => {
                applied.push((call, answer))
            }
            answer => call.answer(answer),
        });
        if applied.is_empty() { Ok(()) } else { self.confirm(connection, applied, replicas).await }
    }

    /// Answers applied swaps once replicas have them. WAIT covers only its own connection's writes.
    async fn confirm(
        &self,
        mut connection: MultiplexedConnection,
        applied: Vec<(Call, Value)>,
        replicas: usize,
    ) -> Result<(), Cause> {
        let mut wait = redis::cmd("WAIT");
        wait.arg(replicas).arg(self.replica_timeout.as_millis() as u64);
        let limit = self.replica_timeout + self.response_timeout;
        let reply = within(limit, self.server, connection.req_packed_command(&wait)).await;
        let shortfall = match &reply {
            Ok(Value::Int(count)) if *count >= replicas as i64 => None,
            Ok(Value::ServerError(error)) => Some(Cause::at(self.server, error)),
            Ok(_) => Some(Cause::at(
                self.server,
                format_args!("waited {:?} for {replicas} of its replicas", self.replica_timeout),
            )),
            Err(cause) => Some(cause.clone()),
        };
        for (call, answer) in applied {
            call.answer(match &shortfall {
                None => Ok(answer),
                Some(cause) => Err(Fault::Final(Failure::Unreplicated, cause.clone())),
            });
        }
        reply.map(drop)
    }
}
