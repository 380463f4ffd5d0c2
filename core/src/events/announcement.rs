use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::{Id, Reason, record};

/// A hint, from any node, of a step in a session's life. Any announcement may be lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Announcement {
    /// The session.
    pub id: Id,
    /// What happened to it.
    pub milestone: Milestone,
}

/// What an [`Announcement`] tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Milestone {
    /// It was created. Sent only under `announce_all`.
    Created,
    /// It became normal. Sent only under `announce_all`.
    Promoted,
    /// It logged in. Sent only under `announce_all`.
    LoggedIn,
    /// Its token was replaced.
    Rotated,
    /// It was given limits of its own.
    Limited,
    /// It ended.
    Ended(Reason),
}

impl Announcement {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(18);
        record::push(self, &mut bytes);
        bytes
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}
