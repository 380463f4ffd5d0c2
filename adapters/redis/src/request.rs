//! What is asked of a server, and how that can go wrong.

use std::sync::Arc;

use redis::{Cmd, ServerError, Value};
use seshen_core::store::{Expect, Failure, Key, Known, Put, Swap, Touch, Urgency};
use tokio::sync::oneshot;

use crate::error::Cause;
use crate::url::Address;

pub(crate) enum Request {
    Record(Operation),
    /// A command that changes nothing, and so may be repeated.
    Query(Box<Cmd>),
    /// A command that must not be repeated.
    Publish(Box<Cmd>),
}

/// One call of the store port on one record.
pub(crate) struct Operation {
    pub(crate) key: Key,
    pub(crate) action: Action,
    /// Whether the record is probably too large to fetch just for its header.
    pub(crate) large: bool,
}

pub(crate) enum Action {
    Load(Option<Known>),
    Touch(Touch),
    Swap(Swap),
}

impl Action {
    pub(crate) fn only_reads(&self) -> bool {
        matches!(self, Self::Load(None | Some(Known { touch: None, .. })))
    }

    /// Whether a full server should refuse it.
    pub(crate) fn needs_room(&self) -> bool {
        matches!(
            self,
            Self::Swap(Swap { put: Some(_), urgency: Urgency::Ordinary | Urgency::Critical, .. })
        )
    }

    /// The state in which the action applies. A load never applies to an absent record.
    pub(crate) fn condition(&self) -> Expect {
        match self {
            Self::Load(known) => {
                known.map_or(Expect::Absent, |known| Expect::Version(known.version))
            }
            Self::Touch(touch) => Expect::Version(touch.version),
            Self::Swap(swap) => swap.expect,
        }
    }

    pub(crate) fn put(&self) -> Option<&Put> {
        match self {
            Self::Swap(swap) => swap.put.as_ref(),
            _ => None,
        }
    }
}

impl Request {
    /// Whether sending it twice does no more than sending it once.
    pub(crate) fn is_repeatable(&self) -> bool {
        !matches!(self, Self::Publish(_) | Self::Record(Operation { action: Action::Swap(_), .. }))
    }

    pub(crate) fn writes(&self) -> bool {
        matches!(self, Self::Record(operation) if !operation.action.only_reads())
    }

    pub(crate) fn awaits_replicas(&self) -> bool {
        let Self::Record(Operation { action: Action::Swap(swap), .. }) = self else { return false };
        matches!(swap.urgency, Urgency::Critical | Urgency::Ending)
    }
}

/// What earlier refusals of a request have taught.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attempt {
    /// Its slot is migrating to this server.
    pub(crate) asking: bool,
    /// The server has not cached the script.
    pub(crate) with_source: bool,
}

/// A request on its way to one server.
pub(crate) struct Call {
    /// Shared with the caller, who may have to send it again.
    pub(crate) request: Arc<Request>,
    pub(crate) attempt: Attempt,
    /// Dropping this reports [`Fault::Lost`].
    pub(crate) reply: oneshot::Sender<Result<Value, Fault>>,
}

impl Call {
    pub(crate) fn answer(self, answer: Result<Value, Fault>) {
        // The caller may have gone.
        let _ = self.reply.send(answer);
    }
}

/// Why a call has no answer. All but the first two say that nothing was applied.
#[derive(Clone)]
pub(crate) enum Fault {
    /// Trying again would not help.
    Final(Failure, Cause),
    /// It was sent, and may have been applied.
    Lost(Cause),
    /// The obstacle should soon be gone.
    Again(Cause),
    /// Another server has the slot.
    Moved(Address),
    /// Another server has this key, of a slot that is migrating.
    Ask(Address),
    /// The server is in a Cluster that is down, or is cut off from one that may go on without it.
    ClusterDown(Cause),
    NoScript,
}

impl Fault {
    /// Classifies the error that `server` gave for a whole command.
    pub(crate) fn of(error: &ServerError, server: &Address) -> Self {
        let details = error.details().unwrap_or_default();
        let cause = Cause::at(server, format_args!("{} {details}", error.code()));
        let target = || {
            let (host, port) = details.split_once(' ')?.1.rsplit_once(':')?;
            Some(server.peer(host, port.parse().ok()?))
        };
        match error.code() {
            // A script that fails midway keeps what it has written.
            _ if details.contains("user_script") => Self::Final(Failure::Indeterminate, cause),
            "NOSCRIPT" => Self::NoScript,
            "MOVED" => target().map_or(Self::Again(cause), Self::Moved),
            "ASK" => target().map_or(Self::Again(cause), Self::Ask),
            "TRYAGAIN" | "READONLY" | "REDIRECT" => Self::Again(cause),
            "OOM" => Self::Final(Failure::Full, cause),
            // Queueing a transaction's commands can itself use up the last room.
            "EXECABORT" if details.contains("OOM") => Self::Final(Failure::Full, cause),
            "CLUSTERDOWN" => Self::ClusterDown(cause),
            "BUSY" | "CROSSSLOT" | "EXECABORT" | "LOADING" | "MASTERDOWN" | "MISCONF"
            | "NOAUTH" | "NOPERM" | "NOREPLICAS" => Self::Final(Failure::Unavailable, cause),
            _ => Self::Final(Failure::Indeterminate, cause),
        }
    }
}
