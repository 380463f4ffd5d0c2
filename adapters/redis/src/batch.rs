//! Turns waiting calls into as few commands as will do, and shares out the replies.

use redis::{Cmd, Pipeline, ServerError, Value};
use seshen_core::store::{Expect, Failure, Key, Kind, Namespace, Put, Swap};

use crate::error::Cause;
use crate::layout::{self, Layout, Name};
use crate::request::{Action, Call, Fault, Operation, Request};
use crate::script;
use crate::url::Address;

/// How a call is sent. Lua costs the server about twice as much, so it is the last choice.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// As the command that it is.
    Verbatim,
    /// Loads that touch nothing fetch the value, and the caller compares versions.
    Fetch,
    /// New sessions are `SET NX` in a transaction with their due times.
    Create(Namespace),
    Script {
        needs_room: bool,
    },
}

impl Method {
    fn of(request: &Request, layout: Layout) -> Self {
        let Request::Record(Operation { key, action, large }) = request else {
            return Self::Verbatim;
        };
        let needs_room = action.needs_room();
        match action {
            Action::Load(known) if action.only_reads() && (known.is_none() || !large) => {
                Self::Fetch
            }
            Action::Swap(Swap { expect: Expect::Absent, .. })
                if needs_room && key.kind == Kind::Session && layout == Layout::Whole =>
            {
                Self::Create(key.namespace)
            }
            _ => Self::Script { needs_room },
        }
    }
}

/// Calls that are sent in one write.
pub(crate) struct Batch {
    groups: Vec<Group>,
    layout: Layout,
}

/// Calls, at least one, that share their commands.
struct Group {
    method: Method,
    calls: Vec<Call>,
}

impl Batch {
    /// Takes the calls whose callers are still there.
    pub(crate) fn gather(waiting: &mut Vec<Call>, layout: Layout) -> Option<Self> {
        let mut groups = Vec::<Group>::new();
        let most = waiting.len();
        for call in waiting.drain(..).filter(|call| !call.reply.is_closed()) {
            let method = Method::of(&call.request, layout);
            // In a Cluster, the keys of one command must be in one slot.
            if layout == Layout::Sharded || method == Method::Verbatim {
                groups.push(Group { method, calls: vec![call] });
            } else if let Some(group) = groups.iter_mut().find(|group| group.method == method) {
                group.calls.push(call);
            } else {
                let mut calls = Vec::with_capacity(most);
                calls.push(call);
                groups.push(Group { method, calls });
            }
        }
        (!groups.is_empty()).then_some(Self { groups, layout })
    }

    pub(crate) fn commands(&self) -> Pipeline {
        let mut pipeline = Pipeline::with_capacity(2 * self.groups.len());
        self.groups.iter().for_each(|group| group.write(&mut pipeline, self.layout));
        pipeline
    }

    /// Passes on each call with its answer, given the replies to [`commands`](Self::commands).
    pub(crate) fn share_out(
        self,
        replies: Vec<Value>,
        server: &Address,
        mut answer: impl FnMut(Call, Result<Value, Fault>),
    ) {
        let mut replies = replies.into_iter();
        for group in self.groups {
            match group.read(&mut replies) {
                Ok(parts) => {
                    for (call, part) in group.calls.into_iter().zip(parts) {
                        answer(call, own_part(part, server));
                    }
                }
                Err(error) => {
                    let fault = Fault::of(&error, server);
                    group.calls.into_iter().for_each(|call| answer(call, Err(fault.clone())));
                }
            }
        }
    }

    pub(crate) fn fail(self, fault: &Fault) {
        let calls = self.groups.into_iter().flat_map(|group| group.calls);
        calls.for_each(|call| call.answer(Err(fault.clone())));
    }
}

impl Group {
    fn operations(&self) -> impl Iterator<Item = &Operation> + Clone {
        self.calls.iter().filter_map(|call| match &*call.request {
            Request::Record(operation) => Some(operation),
            _ => None,
        })
    }

    fn write(&self, pipeline: &mut Pipeline, layout: Layout) {
        if self.calls[0].attempt.asking {
            pipeline.cmd("ASKING");
        }
        match (self.method, &*self.calls[0].request) {
            (_, Request::Query(command) | Request::Publish(command)) => {
                pipeline.add_command(Cmd::clone(command));
            }
            (Method::Fetch, Request::Record(first)) => {
                let names = self.operations().skip(1).map(|other| Name::of_record(&other.key));
                if self.calls.len() > 1 {
                    pipeline.add_command(keyed("MGET", names, self.calls.len()));
                }
                // GETEX counts as a write. A demoted primary refuses it, which fails the group.
                pipeline.add_command(keyed("GETEX", [Name::of_record(&first.key)], 1));
            }
            (Method::Create(_), Request::Record(first)) => self.write_creates(pipeline, &first.key),
            (_, Request::Record(_)) => {
                let with_source = self.calls.iter().any(|call| call.attempt.with_source);
                pipeline.add_command(script::command(self.operations(), layout, with_source));
            }
        }
    }

    fn write_creates(&self, pipeline: &mut Pipeline, first: &Key) {
        let count = self.calls.len();
        let mut index = keyed("ZADD", [Layout::Whole.index_of(first)], count);
        // A create that conflicts must not move the due time of the record that is there.
        index.arg("NX");
        pipeline.cmd("MULTI");
        let mut value = Vec::new();
        for Operation { key, action, .. } in self.operations() {
            let Some(put @ Put { record, due, .. }) = action.put() else { continue };
            layout::encode(record, &mut value);
            let mut set = Cmd::with_capacity(7, 128 + value.len());
            set.arg("SET").arg(Name::of_record(key).as_bytes()).arg(&value).arg("NX").arg("GET");
            if let Some(millis) = layout::time_to_live(key.kind, put) {
                set.arg("PX").arg(millis);
            }
            pipeline.add_command(set);
            index.arg(due.as_millis()).arg(&key.id.as_bytes()[..]);
        }
        pipeline.add_command(index).cmd("EXEC");
    }

    /// Takes this group's replies, and gives a part for each call. A call with none is lost.
    fn read(&self, replies: &mut impl Iterator<Item = Value>) -> Result<Vec<Value>, ServerError> {
        let count = self.calls.len();
        if self.calls[0].attempt.asking {
            replies.next();
        }
        match self.method {
            Method::Verbatim => replies.next().map(checked).into_iter().collect(),
            Method::Script { .. } => items(replies.next()),
            Method::Fetch => {
                let others = if count > 1 { items(replies.next()) } else { Ok(Vec::new()) };
                let Some(first) = replies.next() else { return Ok(Vec::new()) };
                let (first, mut parts) = (checked(stored(first))?, others?);
                parts.insert(0, first);
                Ok(parts)
            }
            Method::Create(_) => {
                let began = replies.next() == Some(Value::Okay);
                let queued: Vec<_> = replies.by_ref().take(count + 1).map(checked).collect();
                let executed = items(replies.next());
                // If only MULTI was refused, the commands ran one by one.
                if !began && queued.iter().any(Result::is_ok) {
                    return Ok(Vec::new());
                }
                // The first refusal says why a transaction was discarded.
                queued.into_iter().try_for_each(|reply| reply.map(drop))?;
                executed.map(created)
            }
        }
    }
}

fn keyed(name: &str, keys: impl IntoIterator<Item = Name>, room: usize) -> Cmd {
    let mut command = Cmd::with_capacity(2 * room + 3, 96 * room);
    command.arg(name);
    for key in keys {
        command.arg(key.as_bytes());
    }
    command
}

/// Reads the results of the `SET`s and then the `ZADD` of a transaction.
fn created(mut results: Vec<Value>) -> Vec<Value> {
    let listed = results.pop();
    let all_listed = listed == Some(Value::Int(results.len() as i64));
    let outcome = |previous| match previous {
        Value::Nil if all_listed => Value::Int(0),
        Value::Nil => CREATED_UNLISTED,
        previous => stored(previous),
    };
    results.into_iter().map(outcome).collect()
}

/// Answers a create whose due time may not be in the index, as when a forgotten record left its own.
pub(crate) const CREATED_UNLISTED: Value = Value::Okay;

/// A key of another type counts as an empty string, which is a damaged record.
fn stored(reply: Value) -> Value {
    match reply {
        Value::ServerError(error) if error.code() == "WRONGTYPE" => Value::BulkString(Vec::new()),
        reply => reply,
    }
}

fn checked(reply: Value) -> Result<Value, ServerError> {
    match reply {
        Value::ServerError(error) => Err(error),
        reply => Ok(reply),
    }
}

fn items(reply: Option<Value>) -> Result<Vec<Value>, ServerError> {
    Ok(reply
        .map(checked)
        .transpose()?
        .and_then(|reply| reply.into_sequence().ok())
        .unwrap_or_default())
}

/// An error for one call of a group says that it changed nothing.
fn own_part(part: Value, server: &Address) -> Result<Value, Fault> {
    checked(part).map_err(|error| Fault::Final(Failure::Unavailable, Cause::at(server, error)))
}
