//! Runs handlers that were written for tower-sessions and axum-login on Seshen, unchanged.
//!
//! A `SessionStore` that all requests share sees only whole records, so it could neither merge
//! overlapping writes nor tell a rotation from a logout. This layer gives each request a store of
//! its own, which turns what the handler did into calls on the request's [`Session`].
//!
//! ```
//! use axum::{Router, routing::post};
//! use seshen_tokio::bridge::TowerSessionsLayer;
//! use seshen_tokio::{Sessions, Settings};
//!
//! async fn darken(session: tower_sessions::Session) {
//!     session.insert("theme", "dark").await.unwrap();
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), seshen_tokio::SetupError> {
//! let sessions = Sessions::new(Settings::default())?;
//! let app: Router = Router::new().route("/", post(darken)).layer(TowerSessionsLayer::new(&sessions));
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "axum-login")]
mod auth;
mod store;
mod translation;

use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use http::{Request, Response};
use tower_layer::Layer;
use tower_service::Service;

#[cfg(feature = "axum-login")]
pub use self::auth::AxumLoginLayer;
use self::store::Bridged;
use crate::layer::failure;
use crate::{Session, SessionService, Sessions};

/// Takes the place of tower-sessions' `SessionManagerLayer`, and of [`Sessions::layer`].
///
/// Handlers under it can ask for either crate's `Session`. It loads the session before every
/// request, because tower-sessions' `id` cannot wait, so keep static files outside it.
#[derive(Clone, Debug)]
pub struct TowerSessionsLayer(Arc<Options>);

#[derive(Clone, Debug)]
struct Options {
    sessions: Sessions,
    login_key: &'static str,
    realm: String,
}

impl TowerSessionsLayer {
    /// The layer of a manager, whose settings decide the cookie, the limits and the store.
    pub fn new(sessions: &Sessions) -> Self {
        let (sessions, realm) = (sessions.clone(), "default".into());
        Self(Arc::new(Options { sessions, login_key: "axum-login.data", realm }))
    }

    /// Names the attribute that says who is logged in. Default `axum-login.data`.
    ///
    /// Its value is the user's id, or an object with that id as `user_id`. Setting it is a
    /// [login](seshen_core::Session::login) to the account of that name, and removing it a logout.
    #[must_use]
    pub fn login_key(mut self, key: &'static str) -> Self {
        Arc::make_mut(&mut self.0).login_key = key;
        self
    }

    /// The realm of those accounts, which decides their seat limit. Default `default`.
    #[must_use]
    pub fn realm(mut self, realm: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).realm = realm.into();
        self
    }
}

impl<S> Layer<S> for TowerSessionsLayer {
    type Service = SessionService<BridgeService<S>>;

    fn layer(&self, inner: S) -> Self::Service {
        self.0.sessions.layer().layer(BridgeService { inner, options: self.0.clone() })
    }
}

/// The inner part of the service that [`TowerSessionsLayer`] makes.
#[derive(Clone, Debug)]
pub struct BridgeService<S> {
    inner: S,
    options: Arc<Options>,
}

impl<S, In, Out> Service<Request<In>> for BridgeService<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: Default + Send + 'static,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Out>, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        // Only the service that was polled is ready.
        let clone = self.inner.clone();
        let mut inner = std::mem::replace(&mut self.inner, clone);
        let session = request.extensions().get::<Session>().cloned();
        let session = session.expect("only a SessionService ever holds this service");
        let options = self.options.clone();
        Box::pin(async move {
            let bridged = match Bridged::open(session, options).await {
                Ok(bridged) => bridged,
                Err(error) => return Ok(failure(&error)),
            };
            request.extensions_mut().insert(bridged.session());
            let response = inner.call(request).await?;
            let closed = bridged.close(response.status()).await;
            Ok(closed.map_or_else(|error| failure(&error), |()| response))
        })
    }
}
