use std::future::{Ready, ready};
use std::ops::Deref;

use actix_web::dev::Payload;
use actix_web::error::ErrorInternalServerError;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use seshen_tokio::Tokio;

type Handle = seshen_tokio::core::Session<Tokio, seshen_tokio::Measured>;

/// One request's session. Its methods are those of [the core's handle](seshen_tokio::core::Session).
///
/// Name it as a handler's argument. A middleware gets it from `request.extract::<Session>()`.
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

impl FromRequest for Session {
    type Error = actix_web::Error;
    type Future = Ready<actix_web::Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let hint = "no session: add `.wrap(SessionMiddleware::new(&sessions))` to the app";
        ready(request.extensions().get().cloned().ok_or_else(|| ErrorInternalServerError(hint)))
    }
}
