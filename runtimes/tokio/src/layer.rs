//! Carries headers to the core and back. The rules are the core's.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use http::header::{CACHE_CONTROL, SET_COOKIE, VARY};
use http::{Extensions, HeaderName, HeaderValue, Request, Response, StatusCode};
use pin_project_lite::pin_project;
use seshen_core::http::{Header, Reply};
use tower_layer::Layer;
use tower_service::Service;

use crate::{Error, Session, Sessions};

/// Puts a [`Session`] in each request's extensions, and commits it before the response leaves.
///
/// A route that does not use the session costs no store call and gets no header.
///
/// To record clients' addresses, serve an axum router with `into_make_service_with_connect_info`,
/// or put the peer's [`SocketAddr`] in the request's extensions.
#[derive(Clone, Debug)]
pub struct SessionLayer {
    sessions: Sessions,
}

impl SessionLayer {
    pub(crate) fn new(sessions: Sessions) -> Self {
        Self { sessions }
    }
}

impl<S> Layer<S> for SessionLayer {
    type Service = SessionService<S>;

    fn layer(&self, inner: S) -> SessionService<S> {
        SessionService { inner, sessions: Arc::new(self.sessions.clone()) }
    }
}

/// The service that [`SessionLayer`] makes.
#[derive(Clone, Debug)]
pub struct SessionService<S> {
    inner: S,
    /// Routers clone a service for each request, so each route gets a count of its own to change.
    sessions: Arc<Sessions>,
}

impl<S, In, Out> Service<Request<In>> for SessionService<S>
where
    S: Service<Request<In>, Response = Response<Out>>,
    Out: Default + Send + 'static,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, Out>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let headers =
            request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let session =
            Session::from(self.sessions.open_request(headers, peer(request.extensions())));
        request.extensions_mut().insert(session.clone());
        ResponseFuture { handler: self.inner.call(request), session: Some(session), commit: None }
    }
}

fn peer(extensions: &Extensions) -> Option<IpAddr> {
    #[cfg(feature = "axum")]
    if let Some(peer) = extensions.get::<axum::extract::ConnectInfo<SocketAddr>>() {
        return Some(peer.ip());
    }
    extensions.get().map(SocketAddr::ip)
}

pin_project! {
    /// The future of a [`SessionService`].
    pub struct ResponseFuture<F, B> {
        #[pin]
        handler: F,
        session: Option<Session>,
        commit: Option<BoxFuture<'static, Response<B>>>,
    }
}

impl<F, B, E> Future for ResponseFuture<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Default + Send + 'static,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        if let Some(commit) = this.commit {
            return commit.as_mut().poll(cx).map(Ok);
        }
        let mut response = ready!(this.handler.poll(cx))?;
        let Some(session) = this.session.take() else { return Poll::Ready(Ok(response)) };
        let status = response.status().as_u16();
        if let Some(reply) = session.try_respond(status) {
            finish(&mut response, reply);
            return Poll::Ready(Ok(response));
        }
        let commit = Box::pin(async move {
            finish(&mut response, session.respond(status).await);
            response
        });
        this.commit.insert(commit).as_mut().poll(cx).map(Ok)
    }
}

#[inline]
fn finish<B: Default + 'static>(response: &mut Response<B>, reply: Reply) {
    if let Some(error) = &reply.error {
        *response = failure(error);
    }
    let headers = response.headers_mut();
    reply.headers().for_each(|header| match header {
        Header::Vary(Cow::Borrowed(names)) => {
            _ = headers.append(VARY, HeaderValue::from_static(names))
        }
        Header::Vary(Cow::Owned(names)) => _ = headers.append(VARY, value(names)),
        Header::SetCookie(cookie) => _ = headers.append(SET_COOKIE, secret(cookie)),
        Header::Token { name, token } => {
            let name = HeaderName::try_from(name).expect("the core checks the header's name");
            headers.insert(name, secret(token));
        }
        Header::NoStore => {
            _ = headers.insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") })
        }
    });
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

/// The response to an error. Only a body that is known to hold text gets the message.
pub(crate) fn failure<B: Default + 'static>(error: &Error) -> Response<B> {
    let mut response = Response::<B>::default();
    *response.status_mut() = error.status().try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    if response.status().is_server_error() {
        tracing::error!(%error, "a session call failed");
    }
    #[cfg(feature = "axum")]
    if let Some(body) = (response.body_mut() as &mut dyn std::any::Any).downcast_mut() {
        *body = axum::body::Body::from(error.public_message());
        let text = HeaderValue::from_static("text/plain; charset=utf-8");
        response.headers_mut().insert(http::header::CONTENT_TYPE, text);
    }
    response
}
