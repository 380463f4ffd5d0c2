use alloc::borrow::Cow;
use alloc::string::String;
use core::any::Any;
use core::fmt;
use core::net::IpAddr;

use serde::de::DeserializeOwned;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::record::{Phase, Snapshot};
use crate::settings::Policy;
use crate::{Account, Arc, AttributeName, Id, Limits, Result, Timestamp, value};

/// A session as it was committed at one moment. It holds no token.
///
/// It serializes as its id, account, times, address and user agent, without its attributes.
#[derive(Clone)]
pub struct SessionInfo {
    id: Id,
    pub(crate) snapshot: Snapshot,
    limits: Limits,
    expires: Timestamp,
}

impl SessionInfo {
    pub(crate) fn new(id: Id, snapshot: Snapshot, policy: &Policy) -> Self {
        let meta = snapshot.meta();
        let expires = policy.deadline(&meta, snapshot.accessed(), snapshot.stored);
        Self { id, limits: policy.limits_of(&meta), expires, snapshot }
    }

    /// Its public id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The account that it is logged in to.
    pub fn account(&self) -> Option<Account> {
        self.snapshot.account()
    }

    /// Whether its token has yet to come back, and it has neither logged in nor been promoted.
    pub fn is_new(&self) -> bool {
        matches!(self.snapshot.meta().phase, Phase::Provisional | Phase::New)
    }

    /// When it was created.
    pub fn created(&self) -> Timestamp {
        self.snapshot.meta().created
    }

    /// When it last logged in.
    pub fn logged_in(&self) -> Option<Timestamp> {
        self.snapshot.meta().account.map(|binding| binding.since)
    }

    /// When it was last used. With a store this may trail by up to `save_period`.
    pub fn last_access(&self) -> Timestamp {
        self.snapshot.accessed()
    }

    /// When it ends unless it is used again.
    pub fn expires(&self) -> Timestamp {
        self.expires
    }

    /// Its own limits, or else the manager's.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The client's address at its last login, or else at its creation.
    pub fn address(&self) -> Option<IpAddr> {
        let octets = self.snapshot.meta().client.address;
        let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
        v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).ok()
    }

    /// The first 256 bytes of that client's `User-Agent`. The client chose it: escape it.
    pub fn user_agent(&self) -> Option<Cow<'_, str>> {
        let bytes = self.snapshot.meta().client.user_agent;
        (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes))
    }

    /// The names of its attributes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.snapshot.names()
    }

    /// The value of an attribute.
    pub fn get<T: DeserializeOwned>(&self, name: impl AttributeName<T>) -> Result<Option<T>> {
        value::decode(&name, self.snapshot.value(value::name(&name)))
    }

    /// A value that [`Session::insert_local`](crate::Session::insert_local) keeps on this node.
    pub fn get_local<T: Any + Send + Sync>(&self, name: &str) -> Result<Option<Arc<T>>> {
        self.snapshot.local(name).map(|local| local.downcast(name)).transpose()
    }

    /// The bytes of its attributes that count against `max_session_size`.
    pub fn size(&self) -> usize {
        self.snapshot.table().size()
    }
}

impl fmt::Debug for SessionInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionInfo")
            .field("id", &self.id)
            .field("account", &self.account())
            .field("expires", &self.expires)
            .finish_non_exhaustive()
    }
}

impl Serialize for SessionInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("SessionInfo", 8)?;
        fields.serialize_field("id", &self.id)?;
        fields.serialize_field("account", &self.account())?;
        fields.serialize_field("is_new", &self.is_new())?;
        fields.serialize_field("created", &self.created())?;
        fields.serialize_field("last_access", &self.last_access())?;
        fields.serialize_field("expires", &self.expires)?;
        fields.serialize_field("address", &self.address())?;
        fields.serialize_field("user_agent", &self.user_agent())?;
        fields.end()
    }
}
