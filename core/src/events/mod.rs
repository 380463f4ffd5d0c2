//! What listeners hear, and how it reaches them.

mod announcement;
mod inboxes;
mod subscription;
mod watchers;

use alloc::boxed::Box;

pub use self::announcement::{Announcement, Milestone};
pub(crate) use self::inboxes::{Grave, Inboxes};
pub use self::subscription::Subscription;
pub(crate) use self::watchers::Watchers;
use crate::{Reason, SessionInfo};

/// Something that was committed to a session, or that happened to this node's copy of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The session afterwards. For [`EventKind::Destroyed`], its final state.
    pub session: SessionInfo,
    /// The session beforehand, if a write changed one that existed. It has the old values.
    pub before: Option<SessionInfo>,
}

/// The kinds of [`Event`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The session was committed for the first time.
    Created,
    /// A new session became normal.
    Promoted,
    /// The session logged in.
    LoggedIn,
    /// Its token was replaced.
    Rotated,
    /// It ended. One node hears of this, once, unless that node dies or stalls.
    Destroyed {
        /// Why.
        reason: Reason,
        /// Whether some listener may have heard of it before.
        redelivery: bool,
    },
    /// This node dropped its copy. The session lives on in the store.
    Evicted,
    /// This node fetched the session from the store into its cache.
    Loaded,
    /// The attribute of this name was added.
    AttributeAdded(Box<str>),
    /// The attribute of this name has another value.
    AttributeChanged(Box<str>),
    /// The attribute of this name was removed.
    AttributeRemoved(Box<str>),
}
