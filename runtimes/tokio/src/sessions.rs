use std::net::IpAddr;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::{OptionFuture, join3};
use parking_lot::Mutex;
use seshen_core::store::{AnyStore, SendStore};
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use tracing::Instrument;

use crate::listener::{self, Events, Listener};
use crate::telemetry::{self, Measured};
use crate::{Config, Error, Event, SessionLayer, Settings, SetupError, Tokio};

pub(crate) type Manager = seshen_core::Sessions<Tokio, Measured>;
pub(crate) type Fallback = seshen_core::Fallback<Tokio, Measured>;

/// A session manager on tokio. It also has the methods of [the core's manager](seshen_core::Sessions).
///
/// Its housekeeper starts by itself, and runs while a clone or a layer exists.
#[derive(Clone, Debug)]
pub struct Sessions(Arc<Running>);

#[derive(Debug)]
struct Running {
    manager: Manager,
    fallback: Option<Arc<Fallback>>,
    runtime: Handle,
    housekeeper: AbortHandle,
    listeners: Mutex<Vec<Listener>>,
}

impl Sessions {
    /// A manager with no store, whose sessions last as long as the process.
    pub fn new(settings: Settings) -> Result<Self, SetupError> {
        Self::with_platform(settings, None, Tokio::default())
    }

    /// A manager that keeps its sessions in `store`.
    pub fn with_store(
        settings: Settings,
        store: impl SendStore + 'static,
    ) -> Result<Self, SetupError> {
        Self::with_platform(settings, Some(AnyStore::new(store)), Tokio::default())
    }

    /// The manager that a TOML file describes. See [`Config::from_file`].
    pub async fn from_file(path: impl AsRef<Path>) -> Result<Self, SetupError> {
        Self::from_config(Config::from_file(path)?).await
    }

    /// Opens the store that `config` names, and starts a manager on it.
    pub async fn from_config(config: Config) -> Result<Self, SetupError> {
        let store = config.open_store().await?;
        Self::with_platform(config.settings, store, Tokio::default())
    }

    /// A manager with a clock or generator of your own.
    pub fn with_platform(
        settings: Settings,
        store: Option<AnyStore>,
        platform: Tokio,
    ) -> Result<Self, SetupError> {
        let runtime = Handle::try_current().map_err(|_| SetupError::NoRuntime)?;
        let manager = Manager::with_optional_store(settings, platform, store.map(Measured::new))?;
        let fallback = Fallback::of(&manager).map(Arc::new);
        let housekeeper = runtime.spawn({
            let (manager, fallback) = (manager.clone(), fallback.clone());
            let namespace = manager.namespace();
            async move {
                let publishing = telemetry::keep_publishing(&manager, fallback.as_deref());
                let fallback = OptionFuture::from(fallback.as_deref().map(Fallback::housekeep));
                join3(manager.housekeep(), fallback, publishing).await
            }
            .instrument(tracing::debug_span!(parent: None, "seshen.housekeeper", %namespace))
        });
        let (housekeeper, listeners) = (housekeeper.abort_handle(), Mutex::default());
        Ok(Self(Arc::new(Running { manager, fallback, runtime, housekeeper, listeners })))
    }

    /// The tower layer that gives each request its [`Session`](crate::Session) and commits it.
    pub fn layer(&self) -> SessionLayer {
        SessionLayer::new(self.clone())
    }

    /// A handle for an HTTP request, as the layer makes one: a node-local one during a fallback.
    #[inline]
    pub fn open_request<'a>(
        &self,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
        peer: Option<IpAddr>,
    ) -> seshen_core::Session<Tokio, Measured> {
        match self.fallback() {
            Some(fallback) => fallback.open_request(headers, peer),
            None => self.0.manager.open_request(headers, peer),
        }
    }

    /// What stands in during an outage of the store, if `fallback_after` is set.
    pub fn fallback(&self) -> Option<&Fallback> {
        self.0.fallback.as_deref()
    }

    /// Calls `listener` with each of this node's events, in order, on a thread where it may block.
    ///
    /// A listener that is slow or panics holds up no request and no other listener.
    pub fn listen(&self, listener: impl FnMut(Event) + Send + 'static) -> Listener {
        self.keep(listener::blocking(&self.0.runtime, self.events(), listener))
    }

    /// Like [`listen`](Self::listen), but awaits the listener's future before the next event.
    pub fn listen_async<F>(&self, listener: impl FnMut(Event) -> F + Send + 'static) -> Listener
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.keep(listener::asynchronous(&self.0.runtime, self.events(), listener))
    }

    /// Its store, which a manager with another namespace can share.
    pub fn store(&self) -> Option<&AnyStore> {
        self.0.manager.store().map(|measured| &measured.store)
    }

    /// Gives its statistics to the [`metrics`] recorder now, as it does by itself every 5 seconds.
    ///
    /// Call it before answering a scrape, for figures that are current.
    pub fn publish_metrics(&self) {
        telemetry::publish(self, self.fallback());
    }

    /// Stops the housekeeper, lets listeners finish for up to `store_timeout`, and removes them.
    ///
    /// Call it once the server has stopped. Without it no write is lost, but a destroyed event
    /// may be delivered again by another node.
    pub async fn shutdown(&self) -> Result<(), Error> {
        let drained = self.drain().await;
        self.0.stop();
        drained
    }

    fn events(&self) -> Events {
        let local = self.fallback().map(|fallback| fallback.local().subscribe());
        Events { own: self.subscribe(), local }
    }

    fn keep(&self, listener: Listener) -> Listener {
        let mut listeners = self.0.listeners.lock();
        listeners.retain(|other| !other.is_removed());
        listeners.push(listener.clone());
        listener
    }
}

impl Deref for Sessions {
    type Target = Manager;

    fn deref(&self) -> &Manager {
        &self.0.manager
    }
}

impl Running {
    fn stop(&self) {
        self.housekeeper.abort();
        self.listeners.lock().drain(..).for_each(Listener::remove);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}
