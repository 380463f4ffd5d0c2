//! Carries picoserve's requests and responses to and from the core's HTTP rules.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::convert::Infallible;
use core::fmt;

use picoserve::ResponseSent;
use picoserve::extract::FromRequestParts;
use picoserve::io::Read;
use picoserve::request::RequestParts;
use picoserve::response::{
    Body, Connection, ForEachHeader, HeadersIter, IntoResponse, Response, ResponseWriter,
    StatusCode,
};
use picoserve::routing::{Layer, Next};
use seshen_core::Error;
use seshen_core::http::Header;
use seshen_core::store::{NoStore, Store};

use crate::{Session, Sessions};

/// A session keeps its user agent, and a browser's whole one would outweigh all the rest.
const MAX_USER_AGENT: usize = 48;

impl<S> Sessions<S> {
    /// A picoserve layer that gives handlers their [`Session`], and commits it before they answer.
    ///
    /// ```
    /// use picoserve::{Router, routing::{PathRouter, post}};
    /// use seshen_embassy::{Attribute, Postcard, Rejection, Session, Sessions};
    ///
    /// const LEVEL: Attribute<u8, Postcard> = Attribute::postcard("level", 1);
    ///
    /// async fn brighter(session: Session) -> Result<(), Rejection> {
    ///     session.update(LEVEL, |level| level.unwrap_or(0).saturating_add(1)).await?;
    ///     Ok(())
    /// }
    ///
    /// fn app(sessions: &Sessions) -> Router<impl PathRouter> {
    ///     Router::new().route("/brighter", post(brighter)).layer(sessions.layer())
    /// }
    /// ```
    pub fn layer(&self) -> SessionLayer<S> {
        SessionLayer(self.clone())
    }
}

/// See [`Sessions::layer`].
pub struct SessionLayer<S = NoStore>(Sessions<S>);

/// The state of the routes under a [`SessionLayer`].
///
/// To use picoserve's `State` extractor there, implement its `FromRef` from this type.
pub struct WithSession<S = NoStore, State = ()> {
    /// A clone of the state outside the layer. Make that a reference if cloning is dear.
    pub state: State,
    /// The request's session.
    pub session: Session<S>,
}

/// A session [`Error`] as a response: its status, and a line that gives nothing away.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Rejection(#[from] pub Error);

impl<S: Store, State: Clone, Parameters> Layer<State, Parameters> for SessionLayer<S> {
    type NextState = WithSession<S, State>;
    type NextPathParameters = Parameters;

    async fn call_layer<
        'a,
        R: Read + 'a,
        N: Next<'a, R, Self::NextState, Parameters>,
        W: ResponseWriter<Error = R::Error>,
    >(
        &self,
        next: N,
        state: &State,
        parameters: Parameters,
        request: RequestParts<'_>,
        writer: W,
    ) -> Result<ResponseSent, W::Error> {
        let headers = request.headers().iter().filter_map(|(name, value)| {
            let (name, value) = (str::from_utf8(name.as_raw()).ok()?, value.as_raw());
            let is_agent = name.eq_ignore_ascii_case("user-agent");
            Some((name, value.get(..MAX_USER_AGENT).filter(|_| is_agent).unwrap_or(value)))
        });
        // picoserve does not tell a layer the peer's address.
        let session = Session(self.0.open_request(headers, None));
        let state = WithSession { state: state.clone(), session };
        let exchange = Exchange { session: &state.session, is_head: request.method() == "HEAD" };
        next.run(&state, parameters, Committing { exchange: &exchange, writer }).await
    }
}

impl<'r, S, State> FromRequestParts<'r, WithSession<S, State>> for Session<S> {
    type Rejection = Infallible;

    async fn from_request_parts(
        state: &'r WithSession<S, State>,
        _: &RequestParts<'r>,
    ) -> Result<Self, Infallible> {
        Ok(state.session.clone())
    }
}

/// Holds a response back until its session is stored.
struct Committing<'a, S, W> {
    exchange: &'a Exchange<'a, S>,
    writer: W,
}

struct Exchange<'a, S> {
    session: &'a Session<S>,
    is_head: bool,
}

impl<S: Store, W: ResponseWriter> ResponseWriter for Committing<'_, S, W> {
    type Error = W::Error;

    fn write_response<R: Read<Error = W::Error>, H: HeadersIter, B: Body>(
        self,
        connection: Connection<'_, R>,
        response: Response<H, B>,
    ) -> impl Future<Output = Result<ResponseSent, W::Error>> {
        let Self { exchange, writer } = self;
        // Boxed, or each level of picoserve's router would keep room for it on the stack. It is
        // compiled for each type of response, so it leaves all that it can to other functions.
        Box::pin(async move {
            let mut headers = Vec::new();
            let refusal = exchange.commit(response.status_code(), &mut headers).await;
            let changes = Changes(&headers);
            match refusal {
                None => writer.write_response(connection, response.with_headers(changes)).await,
                Some(refusal) => refusal.write(changes, connection, writer).await,
            }
        })
    }
}

impl<S: Store> Exchange<'_, S> {
    /// Collects the headers for the response, or for the refusal that must take its place.
    async fn commit(&self, status: StatusCode, headers: &mut Vec<Header>) -> Option<Refusal> {
        let mut reply = self.session.respond(status.as_u16()).await;
        let error = reply.error.take();
        reply.headers().for_each(|header| headers.push(header));
        let refusal = Refusal::of(error?);
        // picoserve has dropped the handler's body by now, but would send this one.
        Some(if self.is_head { Refusal { message: "", ..refusal } } else { refusal })
    }
}

struct Changes<'a>(&'a [Header]);

impl HeadersIter for Changes<'_> {
    async fn for_each_header<F: ForEachHeader>(self, mut each: F) -> Result<F::Output, F::Error> {
        for header in self.0 {
            let (name, value): (&str, &str) = match header {
                Header::Vary(value) => ("Vary", value),
                Header::SetCookie(value) => ("Set-Cookie", value),
                Header::Token { name, token } => (name, token),
                // picoserve cannot remove a handler's own value, but caches obey the stricter.
                Header::NoStore => ("Cache-Control", "no-store"),
            };
            each.call(name, value).await?;
        }
        each.finalize().await
    }
}

/// What a client is told of an error.
///
/// It is sent as `format_args!`, like picoserve's own errors, and so shares their code.
struct Refusal {
    status: StatusCode,
    message: &'static str,
}

impl Refusal {
    fn of(error: Error) -> Self {
        Self { status: StatusCode::new(error.status()), message: error.public_message() }
    }

    async fn write<R: Read, W: ResponseWriter<Error = R::Error>>(
        self,
        changes: Changes<'_>,
        connection: Connection<'_, R>,
        writer: W,
    ) -> Result<ResponseSent, W::Error> {
        let message = format_args!("{}", self.message);
        let response = Response::new(self.status, message).with_headers(changes);
        writer.write_response(connection, response).await
    }
}

impl IntoResponse for Rejection {
    async fn write_to<R: Read, W: ResponseWriter<Error = R::Error>>(
        self,
        connection: Connection<'_, R>,
        writer: W,
    ) -> Result<ResponseSent, W::Error> {
        let Refusal { status, message } = Refusal::of(self.0);
        (status, format_args!("{message}")).write_to(connection, writer).await
    }
}

impl<S> fmt::Debug for SessionLayer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SessionLayer").field(&self.0).finish()
    }
}
