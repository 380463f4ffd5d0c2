use axum::response::{IntoResponse, Response};

use crate::Error;
use crate::layer::failure;

/// The result of a handler that uses `?` on session calls.
pub type Result<T, E = Rejection> = std::result::Result<T, E>;

/// An [`Error`] as a response: its status and a line that gives nothing away. The cause is logged.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Rejection(#[from] pub Error);

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        failure(&self.0)
    }
}
