//! Turns the difference between two of tower-sessions' records into calls on a Seshen session.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::Value;
use seshen_core::Result;
use tower_sessions_core::Expiry;

use super::Options;
use crate::{Account, Clock, Error, Id, Limits, Session, Timestamp};

pub(super) type Data = HashMap<String, Value>;

/// An entry whose absence shows a `clear`. Handlers cannot list entries, and it is never stored.
pub(super) const UNCLEARED: &str = "\0seshen.uncleared";

pub(super) struct Translation {
    session: Session,
    options: Arc<Options>,
    /// The record as it was last loaded or saved. What differs from it, the handler has changed.
    base: Data,
    presence: Presence,
    /// Whether a `cycle_id` has yet to take effect.
    cycled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Absent,
    Open,
    /// The session of `base` has been ended. Only what changes from now on goes into another.
    Ended,
}

impl Translation {
    pub(super) fn new(session: Session, options: Arc<Options>) -> Self {
        Self { session, options, base: Data::new(), presence: Presence::Absent, cycled: false }
    }

    /// The session's JSON attributes. Others are hidden from the handler, and so left alone.
    pub(super) async fn load(&mut self) -> Result<Data> {
        let info = self.session.info().await?;
        let attributes = info.iter().flat_map(|info| {
            info.names().filter_map(|name| Some((name.to_owned(), info.get(name).ok()??)))
        });
        self.base = attributes.chain([(UNCLEARED.into(), Value::Null)]).collect();
        self.presence = Presence::Open;
        Ok(self.base.clone())
    }

    /// The id of a record that has just been saved for the first time.
    pub(super) async fn start(&mut self, data: &mut Data) -> Result<Id> {
        data.insert(UNCLEARED.into(), Value::Null);
        self.base.insert(UNCLEARED.into(), Value::Null);
        self.presence = Presence::Open;
        self.session.start().await
    }

    pub(super) fn cycle(&mut self) {
        self.cycled = true;
    }

    pub(super) async fn end(&mut self) -> Result<()> {
        self.session.logout().await?;
        (self.presence, self.cycled) = (Presence::Ended, false);
        Ok(())
    }

    /// Notes a `clear`. After a `cycle_id` that is all that shows of a `flush`, and means the same.
    pub(super) async fn cleared(&mut self) -> Result<()> {
        if self.presence == Presence::Open && self.cycled {
            self.end().await?;
        }
        if self.presence == Presence::Ended {
            (self.presence, self.base) = (Presence::Absent, Data::new());
        }
        Ok(())
    }

    /// Stores all that has changed, or none of the attributes.
    pub(super) async fn save(&mut self, data: &Data, expiry: Option<Expiry>) -> Result<()> {
        let saved = self.apply(data, expiry).await;
        if saved.is_err() {
            self.session.discard().await;
        }
        // A handler that meets a refusal may go on, but what it wrote for the login is dropped.
        if matches!(saved, Ok(()) | Err(Error::SeatsTaken(_))) {
            (self.base, self.cycled) = (data.clone(), false);
        }
        saved
    }

    async fn apply(&mut self, data: &Data, expiry: Option<Expiry>) -> Result<()> {
        if !data.contains_key(UNCLEARED) {
            self.cleared().await?;
        }
        // The login comes first, since `write_mode` may store an attribute as soon as it is set.
        let key = self.options.login_key;
        match self.account(data) {
            Some(account) if data.get(key) != self.base.get(key) => {
                let switches = self.account(&self.base).is_some_and(|old| old != account);
                self.session.login(account).await?;
                // The new session is empty. Only after a `clear` is a value that the old one
                // also had known to be the new user's, and not a leftover that must not pass on.
                if switches && !data.contains_key(UNCLEARED) {
                    self.base.clear();
                }
            }
            None if self.account(&self.base).is_some() => {
                self.end().await?;
                self.cleared().await?;
            }
            _ if self.cycled => self.session.rotate().await?,
            _ => {}
        }

        let is_attribute = |name: &&String| *name != UNCLEARED;
        for name in self.base.keys().filter(is_attribute).filter(|name| !data.contains_key(*name)) {
            self.session.remove::<IgnoredAny>(name).await?;
        }
        for (name, value) in data.iter().filter(|(name, _)| is_attribute(name)) {
            if self.base.get(name) != Some(value) {
                self.session.insert(name, value).await?;
            }
        }
        if self.session.commit().await?.token().is_some() {
            self.presence = Presence::Open;
        }
        match expiry {
            Some(expiry) => self.expire(expiry).await,
            None => Ok(()),
        }
    }

    fn account(&self, data: &Data) -> Option<Account> {
        let login = data.get(self.options.login_key)?;
        let name = match login.get("user_id").unwrap_or(login) {
            Value::Null => return None,
            Value::String(name) => name.clone(),
            id => id.to_string(),
        };
        Some(Account::new(&self.options.realm, name))
    }

    async fn expire(&mut self, expiry: Expiry) -> Result<()> {
        let Some(info) = self.session.info().await? else { return Ok(()) };
        let (now, current) = (self.options.sessions.platform().now(), info.limits());
        let began = info.logged_in().unwrap_or(info.created());
        let limits = match expiry {
            Expiry::OnSessionEnd => Limits::new(current.idle(), current.lifetime()),
            Expiry::OnInactivity(idle) => {
                let idle = Duration::try_from(idle).unwrap_or_default();
                // The absolute limit stays, unless it is too short to hold the idle one.
                let lifetime = current.lifetime();
                let lifetime = if idle > lifetime { (now + idle).since(began) } else { lifetime };
                Limits::new(idle.min(lifetime), lifetime).remembered()
            }
            Expiry::AtDateTime(end) => {
                let millis = (end.unix_timestamp_nanos() / 1_000_000).try_into().unwrap_or(0);
                let lifetime = Timestamp::from_millis(millis).since(began);
                Limits::new(lifetime, lifetime).remembered()
            }
        };
        if limits.idle().is_zero() || began + limits.lifetime() <= now {
            return self.end().await;
        }
        if limits != current {
            self.session.set_limits(limits).await?;
            self.session.commit().await?;
        }
        Ok(())
    }
}

impl fmt::Debug for Translation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Translation").field("session", &self.session).finish_non_exhaustive()
    }
}
