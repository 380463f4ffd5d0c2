//! One request's `SessionStore`: it works out which method of tower-sessions' handle called it.

use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

use async_trait::async_trait;
use futures_util::lock::Mutex;
use http::StatusCode;
use seshen_core::Result;
use tower_sessions_core::session::{Id, Record, Session as Handle};
use tower_sessions_core::{SessionStore, session_store};

use super::Options;
use super::translation::{Translation, UNCLEARED};
use crate::{Error, Session};

/// A tower-sessions handle on a Seshen session, for the length of a request.
pub(super) struct Bridged {
    handle: Arc<Handle>,
    store: Arc<RequestStore>,
}

#[derive(Debug)]
struct RequestStore {
    /// The handle owns its store, so the way back is weak, and lapses with the request.
    handle: OnceLock<Weak<Handle>>,
    translation: Mutex<Translation>,
    /// The cause of the last failure, which tower-sessions can carry only as text.
    failure: parking_lot::Mutex<Option<Error>>,
}

impl Bridged {
    pub(super) async fn open(session: Session, options: Arc<Options>) -> Result<Self> {
        let id = match session.info().await? {
            Some(info) => Some(convert(info.id())),
            // With no session this does nothing, but fails if a login has just replaced the token.
            // Such a token may still log out, and only a handle with an id passes on a `flush`.
            None => session.rotate().await.is_err().then(Id::default),
        };
        let translation = Mutex::new(Translation::new(session, options));
        let (handle, failure) = Default::default();
        let store = Arc::new(RequestStore { handle, translation, failure });
        let handle = Arc::new(Handle::new(id, store.clone(), None));
        store.handle.get_or_init(|| Arc::downgrade(&handle));
        // Else `clear` would skip the load, and leave nothing to compare with.
        if id.is_some() && handle.load().await.is_err() {
            store.take_failure()?;
        }
        Ok(Self { handle, store })
    }

    pub(super) fn session(&self) -> Handle {
        Handle::clone(&self.handle)
    }

    /// Stores what the handler changed. As in tower-sessions, a 5xx response stores nothing.
    pub(super) async fn close(self, status: StatusCode) -> Result<()> {
        let Self { handle, store } = self;
        if !handle.is_modified() {
            return Ok(());
        }
        if matches!(handle.get_value(UNCLEARED).await, Ok(None)) {
            store.translation.lock().await.cleared().await?;
        }
        if !status.is_server_error() && !handle.is_empty().await && handle.save().await.is_err() {
            store.take_failure()?;
        }
        Ok(())
    }
}

impl RequestStore {
    fn handle(&self) -> Option<Arc<Handle>> {
        self.handle.get()?.upgrade()
    }

    fn fail(&self, error: Error) -> session_store::Error {
        let text = error.to_string();
        *self.failure.lock() = Some(error);
        session_store::Error::Backend(text)
    }

    fn take_failure(&self) -> Result<()> {
        self.failure.lock().take().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl SessionStore for RequestStore {
    async fn load(&self, id: &Id) -> session_store::Result<Option<Record>> {
        let data = self.translation.lock().await.load().await.map_err(|error| self.fail(error))?;
        // The handle never reads this date.
        Ok(Some(Record { id: *id, data, expiry_date: SystemTime::UNIX_EPOCH.into() }))
    }

    async fn create(&self, record: &mut Record) -> session_store::Result<()> {
        self.save(record).await?;
        let started = self.translation.lock().await.start(&mut record.data).await;
        record.id = convert(started.map_err(|error| self.fail(error))?);
        Ok(())
    }

    async fn save(&self, record: &Record) -> session_store::Result<()> {
        let expiry = self.handle().and_then(|handle| handle.expiry());
        let saved = self.translation.lock().await.save(&record.data, expiry).await;
        saved.map_err(|error| self.fail(error))
    }

    async fn delete(&self, _: &Id) -> session_store::Result<()> {
        let mut translation = self.translation.lock().await;
        // `cycle_id` drops the handle's id before it comes here, and `flush` only afterwards.
        // Once the response has gone no new token can follow it, so both end the session.
        if self.handle().is_some_and(|handle| handle.id().is_none()) {
            translation.cycle();
            return Ok(());
        }
        translation.end().await.map_err(|error| self.fail(error))
    }
}

fn convert(id: crate::Id) -> Id {
    Id(i128::from_le_bytes(*id.as_bytes()))
}
