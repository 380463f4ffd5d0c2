//! What the clients saw, from which alone the verdict is reached.

use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

/// One request.
#[derive(Clone, Copy)]
pub(crate) struct Exchange {
    /// Which of the fleet's places it went to.
    pub(crate) place: usize,
    pub(crate) sent: Instant,
    pub(crate) answered: Instant,
    /// Whether it got a 5xx or no answer, and so may or may not have taken effect.
    pub(crate) failed: bool,
}

/// A session whose creation was acknowledged.
#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) cookie: String,
    pub(crate) created: Instant,
}

impl Session {
    /// Its id, which is the first half of its token. Asking a node for it could fail.
    pub(crate) fn id(&self) -> String {
        let (_, token) = self.cookie.split_once('=').expect("a cookie has a value");
        let bytes = URL_SAFE_NO_PAD.decode(token).expect("a token is base64url");
        bytes[..16].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// An acknowledged write of an attribute that is written only once.
pub(crate) struct Write {
    pub(crate) acknowledged: Instant,
    /// Whether it read back after the fault.
    pub(crate) kept: bool,
}

pub(crate) struct Increment {
    /// Which of the shared sessions it was for.
    pub(crate) counter: usize,
    pub(crate) exchange: Exchange,
    /// The count that it was answered with.
    pub(crate) count: Option<u64>,
}

/// A time throughout which a session of a limited account was usable.
pub(crate) struct Tenure {
    pub(crate) role: Role,
    /// When its login was answered.
    pub(crate) from: Instant,
    /// When the last request that it passed was sent.
    pub(crate) until: Instant,
}

/// One of the demo's realms.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Role {
    pub(crate) name: &'static str,
    pub(crate) seats: usize,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) writes: Vec<Write>,
    pub(crate) increments: Vec<Increment>,
    /// For each acknowledged logout, whether a node accepted the token afterwards.
    pub(crate) revivals: Vec<bool>,
    pub(crate) tenures: Vec<Tenure>,
    /// Sessions that were logged in, all of which have been ended.
    pub(crate) members: Vec<Session>,
    /// Sessions that never were, and have been left to expire.
    pub(crate) visitors: Vec<Session>,
}

/// A destroyed event, as a node printed it.
pub(crate) struct Event {
    pub(crate) id: String,
    pub(crate) at: Instant,
    pub(crate) is_expiry: bool,
    pub(crate) is_redelivery: bool,
}

impl Event {
    pub(crate) fn parse((at, line): (Instant, String)) -> Option<Self> {
        let (id, rest) = line.strip_prefix("destroyed ")?.split_once(' ')?;
        let (is_expiry, is_redelivery) = (rest.starts_with("expired"), rest.contains("redelivery"));
        Some(Self { id: id.into(), at, is_expiry, is_redelivery })
    }
}
