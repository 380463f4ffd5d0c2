use std::ops::Deref;

use crate::{Measured, Tokio};

type Handle = seshen_core::Session<Tokio, Measured>;

/// One request's session. Its methods are those of [the core's handle](seshen_core::Session).
///
/// The layer puts one in each request's extensions. In axum, name it as a handler's argument.
#[derive(Clone, Debug)]
pub struct Session(Handle);

impl Deref for Session {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.0
    }
}

impl From<Handle> for Session {
    fn from(handle: Handle) -> Self {
        Self(handle)
    }
}

#[cfg(feature = "axum")]
impl<S: Sync> axum::extract::FromRequestParts<S> for Session {
    type Rejection = (http::StatusCode, &'static str);

    async fn from_request_parts(
        parts: &mut http::request::Parts,
        _: &S,
    ) -> Result<Self, Self::Rejection> {
        let hint = "no session: add `.layer(sessions.layer())` to the router, after this route";
        parts.extensions.get().cloned().ok_or((http::StatusCode::INTERNAL_SERVER_ERROR, hint))
    }
}
