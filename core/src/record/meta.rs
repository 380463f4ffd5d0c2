//! Everything that a record says of a session but its attributes. Field order is the format.

use serde::{Deserialize, Serialize, Serializer};

use crate::token::{Salt, SecretHash};
use crate::{Id, Limits, Reason, Timestamp};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Meta<'a> {
    pub(crate) phase: Phase,
    /// `None` in a session that lives only through access and refresh tokens.
    pub(crate) secret: Option<SecretHash>,
    /// Counts the changes of privilege. A handle from an earlier epoch is superseded.
    pub(crate) epoch: u32,
    pub(crate) created: Timestamp,
    /// When the secret was made.
    pub(crate) issued: Timestamp,
    /// When the token was last sent again to keep a persistent cookie, if since it was made.
    pub(crate) resent: Option<Timestamp>,
    pub(crate) previous: Option<Previous>,
    pub(crate) limits: Option<Limits>,
    #[serde(borrow)]
    pub(crate) account: Option<Binding<'a>>,
    pub(crate) joining: Option<Mark>,
    /// Access and refresh tokens, which few requests need to decode.
    #[serde(serialize_with = "in_one_piece")]
    pub(crate) grants: &'a [u8],
    pub(crate) client: Client<'a>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Phase {
    /// Made for a login that has not finished. Nobody has its token, or hears of it.
    Provisional,
    New,
    Normal,
    Ended(Tombstone),
}

/// What remains of a session until its destroyed event has been heard.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    pub(crate) reason: Reason,
    pub(crate) at: Timestamp,
    /// Until when a node has the event in hand, if any has had it.
    pub(crate) leased_until: Option<Timestamp>,
}

/// A secret that was just replaced, and the salt that leads from it to its successor.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Previous {
    pub(crate) secret: SecretHash,
    pub(crate) salt: Salt,
    pub(crate) until: Timestamp,
    /// Whether it still opens the session, because no privilege changed.
    pub(crate) still_valid: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Binding<'a> {
    pub(crate) realm: &'a str,
    pub(crate) name: &'a str,
    /// The page of the account's list that has this session, if the first list does not.
    pub(crate) page: u8,
    pub(crate) since: Timestamp,
    /// Whether the current token has come back, which shows that the client received it.
    pub(crate) confirmed: bool,
}

/// A login in progress.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) account: Id,
    pub(crate) page: u8,
    pub(crate) nonce: [u8; 8],
    pub(crate) at: Timestamp,
}

/// Who created the session, or last logged in to it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Client<'a> {
    /// The 4 or 16 bytes of an IP address, or none.
    #[serde(serialize_with = "in_one_piece")]
    pub(crate) address: &'a [u8],
    #[serde(serialize_with = "in_one_piece")]
    pub(crate) user_agent: &'a [u8],
}

/// Serde would write a slice one byte at a time.
fn in_one_piece<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}
