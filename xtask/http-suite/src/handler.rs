use futures_util::future::BoxFuture;
use http::Response;
use seshen_tokio::core::{self, Result};
use seshen_tokio::{Session, Tokio};

type Answering = BoxFuture<'static, Result<Response<String>>>;

/// What the route is to do with one request. It travels with the request.
pub struct Handler(Box<dyn FnOnce(Session) -> Answering + Send + Sync>);

impl Handler {
    pub(crate) fn new<F>(handle: impl FnOnce(Session) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Response<String>>> + Send + 'static,
    {
        Self(Box::new(|session| Box::pin(handle(session))))
    }

    /// Runs it on the session that the framework extracted. Pass its error on with `?`.
    pub fn run(self, session: &core::Session<Tokio, seshen_tokio::Measured>) -> Answering {
        self.0(session.clone().into())
    }
}
