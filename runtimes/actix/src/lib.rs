//! Sessions for actix-web: a middleware and an extractor.
//!
//! The manager, its settings and its configuration file are those of `seshen-tokio`, which this
//! crate re-exports. So it is the only dependency that a server needs.
//!
//! ```no_run
//! use actix_web::{App, HttpServer, web};
//! use seshen_actix::{Session, SessionMiddleware, Sessions, Settings};
//!
//! async fn count(session: Session) -> seshen_actix::Result<String> {
//!     Ok(session.update("n", |n: Option<u64>| n.unwrap_or(0) + 1).await?.to_string())
//! }
//!
//! #[actix_web::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     // Made once, out here, so that all workers share it.
//!     let sessions = Sessions::new(Settings::default())?;
//!     let app = move || {
//!         App::new().wrap(SessionMiddleware::new(&sessions)).route("/", web::post().to(count))
//!     };
//!     Ok(HttpServer::new(app).bind("127.0.0.1:3000")?.run().await?)
//! }
//! ```

mod middleware;
mod rejection;
mod session;

#[doc(no_inline)]
pub use seshen_tokio::*;

pub use self::middleware::{SessionMiddleware, SessionService};
pub use self::rejection::{Rejection, Result};
pub use self::session::Session;
