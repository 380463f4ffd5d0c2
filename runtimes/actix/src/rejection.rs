use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use actix_web::{HttpResponse, ResponseError};
use seshen_tokio::Error;

/// The result of a handler that uses `?` on session calls.
pub type Result<T, E = Rejection> = std::result::Result<T, E>;

/// An [`Error`] as a response: its status and a line that gives nothing away. The cause is logged.
///
/// In a handler that returns `actix_web::Result`, write `.map_err(Rejection)?`.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Rejection(#[from] pub Error);

impl ResponseError for Rejection {
    fn status_code(&self) -> StatusCode {
        self.0.status().try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let (status, error) = (self.status_code(), &self.0);
        if status.is_server_error() {
            tracing::error!(%error, "a session call failed");
        }
        HttpResponse::build(status)
            .content_type(ContentType::plaintext())
            .body(error.public_message())
    }
}
