//! Accounts: who a session is logged in as, and how many sessions each may have.

mod lists;
mod login;
mod roster;
mod seats;

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

pub(crate) use self::login::Joiner;
use crate::record::{Meta, Snapshot};
use crate::token::digest;
use crate::{Error, Id, Result};

/// The most bytes in a realm, and in a name.
const MAX_NAME: usize = 512;

/// Someone who logs in. The same name in two realms is two accounts.
///
/// A string converts to the account of that name in the realm `default`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Account {
    realm: String,
    name: String,
}

impl Account {
    /// The account `name` in `realm`. Each may have up to 512 bytes, which are compared exactly.
    pub fn new(realm: impl Into<String>, name: impl Into<String>) -> Self {
        Self { realm: realm.into(), name: name.into() }
    }

    /// Its realm.
    pub fn realm(&self) -> &str {
        &self.realm
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn id(&self) -> Id {
        account_id(&self.realm, &self.name)
    }

    pub(crate) fn check(&self) -> Result<()> {
        Error::check_size("the bytes of a realm", self.realm.len(), MAX_NAME)?;
        Error::check_size("the bytes of an account's name", self.name.len(), MAX_NAME)
    }
}

impl From<&str> for Account {
    fn from(name: &str) -> Self {
        Self::new("default", name)
    }
}

impl From<String> for Account {
    fn from(name: String) -> Self {
        Self::new("default", name)
    }
}

impl From<&String> for Account {
    fn from(name: &String) -> Self {
        name.as_str().into()
    }
}

impl From<&Account> for Account {
    fn from(account: &Account) -> Self {
        account.clone()
    }
}

/// The key of an account's list. Being a hash, it brings no user's text into a store's keys.
fn account_id(realm: &str, name: &str) -> Id {
    let realm_len = (realm.len() as u64).to_le_bytes();
    Id::from_bytes(digest(&[b"account", &realm_len, realm.as_bytes(), name.as_bytes()]))
}

/// How many live sessions an account may have, and what a login does when it has that many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SeatLimit {
    /// Any number.
    Unlimited,
    /// This many; a further login fails with [`Error::SeatsTaken`].
    Refuse(usize),
    /// This many; a further login ends the least recently used. With 1, only the newest counts.
    Replace(usize),
}

impl SeatLimit {
    pub(crate) fn seats(self) -> Option<usize> {
        match self {
            Self::Unlimited => None,
            Self::Refuse(seats) | Self::Replace(seats) => Some(seats),
        }
    }
}

/// A login with options. An [`Account`] or a name converts to one with none.
#[derive(Clone, Debug)]
#[must_use]
pub struct Login {
    pub(crate) account: Account,
    limit: Option<SeatLimit>,
    device: Option<Device>,
    replacing: Vec<Id>,
}

/// The hash of a device key.
type Device = [u8; 8];

impl Login {
    /// A login to `account`, under its realm's limit.
    pub fn new(account: impl Into<Account>) -> Self {
        Self { account: account.into(), limit: None, device: None, replacing: Vec::new() }
    }

    /// Applies this limit in place of the realm's.
    pub fn limit(self, limit: SeatLimit) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Ends the account's other session with this key, so that a device takes one seat.
    ///
    /// Use something like an installation id, never an IP address: many people share one.
    pub fn device(self, key: impl AsRef<[u8]>) -> Self {
        let hash = digest(&[b"device", self.account.id().as_bytes(), key.as_ref()]);
        Self { device: hash.first_chunk().copied(), ..self }
    }

    /// Ends this session, if it is the account's. Use it to answer [`Error::SeatsTaken`].
    pub fn replacing(mut self, id: Id) -> Self {
        self.replacing.push(id);
        self
    }

    /// The sessions of one device share a page, so that a login finds them without reading others.
    fn seat(&self, session: Id) -> Seat {
        let page = self.device.map_or(session.as_bytes()[9], |device| device[0]);
        Seat { account: self.account.id(), page }
    }
}

impl<A: Into<Account>> From<A> for Login {
    fn from(account: A) -> Self {
        Self::new(account)
    }
}

/// A successful login.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedIn {
    /// The session's id.
    pub id: Id,
    /// The account's sessions that were ended to make room for it.
    pub replaced: Vec<Id>,
}

/// Where an account lists a session.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub(crate) account: Id,
    page: u8,
}

impl Snapshot {
    pub(crate) fn account(&self) -> Option<Account> {
        self.meta().account.map(|binding| Account::new(binding.realm, binding.name))
    }
}

impl Meta<'_> {
    /// The seat that the session holds, or is taking.
    pub(crate) fn seat(&self) -> Option<Seat> {
        let bound = self.account.map(|binding| Seat {
            account: account_id(binding.realm, binding.name),
            page: binding.page,
        });
        bound.or(self.joining.map(|mark| Seat { account: mark.account, page: mark.page }))
    }

    pub(crate) fn is_bound_to(&self, account: &Account) -> bool {
        self.account.is_some_and(|to| to.realm == account.realm && to.name == account.name)
    }

    pub(crate) fn has_seat_in(&self, account: Id) -> bool {
        self.seat().is_some_and(|seat| seat.account == account)
    }
}
