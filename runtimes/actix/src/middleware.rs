//! Carries headers to the core and back. The rules are the core's.

use std::future::{Ready, ready};
use std::pin::Pin;

use actix_web::body::EitherBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform, forward_ready};
use actix_web::http::StatusCode;
use actix_web::http::header::{
    CACHE_CONTROL, HeaderMap, HeaderName, HeaderValue, SET_COOKIE, VARY,
};
use actix_web::{Error, HttpMessage};
use seshen_tokio::Sessions;
use seshen_tokio::core::http::{Header, Reply};

use crate::{Rejection, Session};

/// Gives each request its [`Session`], and commits it before the response leaves.
///
/// A route that does not use the session costs no store call and gets no header.
#[derive(Clone, Debug)]
pub struct SessionMiddleware {
    sessions: Sessions,
}

impl SessionMiddleware {
    /// The middleware of a manager.
    ///
    /// Make the manager outside the closure of `HttpServer::new`, which runs once for each worker.
    pub fn new(sessions: &Sessions) -> Self {
        Self { sessions: sessions.clone() }
    }
}

impl<S, B> Transform<S, ServiceRequest> for SessionMiddleware
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error, Future: 'static>,
{
    type Response = ServiceResponse<EitherBody<B>>;
    type Error = Error;
    type Transform = SessionService<S>;
    type InitError = ();
    type Future = Ready<Result<SessionService<S>, ()>>;

    fn new_transform(&self, inner: S) -> Self::Future {
        ready(Ok(SessionService { inner, sessions: self.sessions.clone() }))
    }
}

/// The service that [`SessionMiddleware`] makes.
#[derive(Debug)]
pub struct SessionService<S> {
    inner: S,
    sessions: Sessions,
}

impl<S, B> Service<ServiceRequest> for SessionService<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error, Future: 'static>,
{
    type Response = ServiceResponse<EitherBody<B>>;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Error>>>>;

    forward_ready!(inner);

    fn call(&self, request: ServiceRequest) -> Self::Future {
        let headers =
            request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let peer = request.peer_addr().map(|peer| peer.ip());
        let session = Session::from(self.sessions.open_request(headers, peer));
        request.extensions_mut().insert(session.clone());
        let handler = self.inner.call(request);
        Box::pin(async move {
            match handler.await {
                Ok(response) => {
                    let reply = respond(&session, response.status()).await;
                    Ok(finish(response, reply))
                }
                Err(error) => {
                    let reply = respond(&session, error.as_response_error().status_code()).await;
                    Err(finish_error(error, reply))
                }
            }
        })
    }
}

async fn respond(session: &Session, status: StatusCode) -> Reply {
    match session.try_respond(status.as_u16()) {
        Some(reply) => reply,
        None => Box::pin(session.respond(status.as_u16())).await,
    }
}

fn finish<B>(response: ServiceResponse<B>, mut reply: Reply) -> ServiceResponse<EitherBody<B>> {
    let mut response = match reply.error.take() {
        Some(error) => response.error_response(Rejection(error)).map_into_right_body(),
        None => response.map_into_left_body(),
    };
    reply.headers().for_each(|header| apply(header, response.headers_mut()));
    response
}

/// An inner middleware's error becomes a response further out, and must still carry a new token.
fn finish_error(error: Error, mut reply: Reply) -> Error {
    let mut error = reply.error.take().map_or(error, |error| Rejection(error).into());
    let headers: Vec<_> = reply.headers().collect();
    error.add_response_mapper(move |mut response| {
        headers.iter().for_each(|header| apply(header.clone(), response.headers_mut()));
        response
    });
    error
}

fn apply(header: Header, headers: &mut HeaderMap) {
    match header {
        Header::Vary(names) => headers.append(VARY, value(names.into())),
        Header::SetCookie(cookie) => headers.append(SET_COOKIE, secret(cookie)),
        Header::Token { name, token } => {
            let name = HeaderName::try_from(name).expect("the core checks the header's name");
            headers.insert(name, secret(token));
        }
        Header::NoStore => _ = headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store")),
    }
}

fn value(text: String) -> HeaderValue {
    text.try_into().expect("the core's headers are valid")
}

/// Keeps a token out of `Debug` output and of HTTP/2's compression tables.
fn secret(text: String) -> HeaderValue {
    let mut value = value(text);
    value.set_sensitive(true);
    value
}
