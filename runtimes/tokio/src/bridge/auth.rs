use axum_login::{AuthManager, AuthnBackend};
use tower_layer::Layer;

use super::{BridgeService, TowerSessionsLayer};
use crate::SessionService;

/// Takes the place of axum-login's `AuthManagerLayer`. See [`TowerSessionsLayer::axum_login`].
#[derive(Clone, Debug)]
pub struct AxumLoginLayer<B> {
    sessions: TowerSessionsLayer,
    backend: B,
}

impl TowerSessionsLayer {
    /// Also gives each request an `AuthSession` of this backend.
    ///
    /// Its login takes a seat once the handler has returned. A refusal replaces the response with
    /// a 409, unless the handler met it first by calling `save` on the session.
    pub fn axum_login<B: AuthnBackend>(self, backend: B) -> AxumLoginLayer<B> {
        AxumLoginLayer { sessions: self, backend }
    }
}

impl<S, B: AuthnBackend> Layer<S> for AxumLoginLayer<B> {
    type Service = SessionService<BridgeService<AuthManager<S, B>>>;

    fn layer(&self, inner: S) -> Self::Service {
        self.sessions.layer(AuthManager::new(
            inner,
            self.backend.clone(),
            self.sessions.0.login_key,
        ))
    }
}
