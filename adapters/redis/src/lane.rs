//! Sends the calls that wait for a server, in as few commands as it can.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{Cmd, Pipeline, Value};
use seshen_core::store::Failure;
use tokio::sync::mpsc;

use crate::dialer::within;
use crate::error::Cause;
use crate::layout::Name;
use crate::request::{Call, Fault, Operation, Request};
use crate::script;
use crate::url::Address;

/// The most calls in a batch. More would save little, and would leave this process idle while the
/// server works, and the server idle while this process does.
const BATCH: usize = 32;

/// Connections to one server, and how to use them.
pub(crate) struct Lane<'a> {
    pub(crate) server: &'a Address,
    pub(crate) connections: &'a [MultiplexedConnection],
    /// The most batches in flight. Calls that arrive beyond it gather into the next.
    pub(crate) depth: usize,
    /// Whether a script may name the keys of several records, which in a Cluster it may not.
    pub(crate) merges: bool,
    pub(crate) response_timeout: Duration,
    /// How many replicas must have a write before it is acknowledged.
    pub(crate) replicas: &'a (dyn Fn() -> usize + Sync),
    pub(crate) replica_timeout: Duration,
}

/// Calls that share a command.
type Group = Vec<Call>;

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
                    let groups = self.group(&mut waiting);
                    if !groups.is_empty() && let Some(connection) = connections.next() {
                        in_flight.push(self.exchange(connection.clone(), groups));
                    }
                }
                else => return Ok(()),
            }
        }
    }

    fn group(&self, waiting: &mut Vec<Call>) -> Vec<Group> {
        let mut groups = Vec::new();
        let mut merged: [Group; 2] = Default::default();
        let count = waiting.len();
        for call in waiting.drain(..).filter(|call| !call.reply.is_closed()) {
            match &call.request {
                Request::Record(Operation { action, large: false, .. }) if self.merges => {
                    let group = &mut merged[usize::from(action.needs_room())];
                    group.reserve(count - group.len());
                    group.push(call);
                }
                _ => groups.push(vec![call]),
            }
        }
        groups.extend(merged.into_iter().filter(|group| !group.is_empty()));
        groups
    }

    /// Sends a batch once, and answers each of its calls.
    async fn exchange(
        &self,
        mut connection: MultiplexedConnection,
        groups: Vec<Group>,
    ) -> Result<(), Cause> {
        let mut pipeline = Pipeline::with_capacity(groups.len());
        for group in &groups {
            if group[0].attempt.asking {
                pipeline.cmd("ASKING");
            }
            pipeline.add_command(command(group));
        }
        let sent = connection.req_packed_commands(&pipeline, 0, pipeline.len());
        let mut replies = match within(self.response_timeout, self.server, sent).await {
            Ok(replies) => replies.into_iter(),
            Err(cause) => {
                let lost = Fault::Lost(cause.clone());
                groups.into_iter().flatten().for_each(|call| call.answer(Err(lost.clone())));
                return Err(cause);
            }
        };

        let replicas = (self.replicas)();
        let mut applied = Vec::new();
        for group in groups {
            let Some(reply) = replies.nth(group[0].attempt.asking.into()) else { break };
            self.share_out(group, reply, |call, answer| match answer {
                Ok(Value::Int(_)) if replicas > 0 => applied.push(call),
                answer => call.answer(answer),
            });
        }
        if applied.is_empty() { Ok(()) } else { self.confirm(connection, applied, replicas).await }
    }

    /// Gives each call its part of the reply to its group's command.
    fn share_out(
        &self,
        group: Group,
        reply: Value,
        mut answer: impl FnMut(Call, Result<Value, Fault>),
    ) {
        let is_record = matches!(group[0].request, Request::Record(_));
        let whole = match reply {
            Value::Array(parts) if is_record => {
                for (call, part) in group.into_iter().zip(parts) {
                    match part {
                        Value::ServerError(error) => {
                            let cause = Cause::at(self.server, format_args!("due index: {error}"));
                            answer(call, Err(Fault::Final(Failure::Unavailable, cause)));
                        }
                        part => answer(call, Ok(part)),
                    }
                }
                return;
            }
            Value::ServerError(error) if error.code() == "WRONGTYPE" && is_plain_load(&group) => {
                Ok(Value::BulkString(Vec::new()))
            }
            Value::ServerError(error) => Err(Fault::of(&error, self.server)),
            reply => Ok(reply),
        };
        let answers = std::iter::repeat_n(whole, group.len());
        group.into_iter().zip(answers).for_each(|(call, whole)| answer(call, whole));
    }

    /// Answers applied swaps once replicas have them. WAIT covers only its own connection's writes.
    async fn confirm(
        &self,
        mut connection: MultiplexedConnection,
        applied: Vec<Call>,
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
        for call in applied {
            call.answer(match &shortfall {
                None => Ok(Value::Int(0)),
                Some(cause) => Err(Fault::Final(Failure::Unreplicated, cause.clone())),
            });
        }
        reply.map(drop)
    }
}

fn is_plain_load(group: &[Call]) -> bool {
    matches!(
        group,
        [Call { request: Request::Record(Operation { action, large: false, .. }), .. }]
            if action.only_reads()
    )
}

fn command(group: &[Call]) -> Cmd {
    match &group[0].request {
        Request::Query(command) | Request::Publish(command) => Cmd::clone(command),
        // As quick as GET, but it counts as a write, so a demoted primary refuses it.
        Request::Record(operation) if is_plain_load(group) => {
            let mut command = Cmd::with_capacity(2, 96);
            command.arg("GETEX").arg(Name::of_record(&operation.key).as_bytes());
            command
        }
        Request::Record(_) => {
            let operations = group.iter().filter_map(|call| match &call.request {
                Request::Record(operation) => Some(operation),
                _ => None,
            });
            script::command(operations, group.iter().any(|call| call.attempt.with_source))
        }
    }
}
