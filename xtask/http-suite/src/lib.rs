//! What a client sees of Seshen over HTTP, whichever framework serves it.
//!
//! A binding's tests supply one function, which sends a request through that framework to a route
//! that runs the request's [`Handler`], and name it in [`http_cases!`]:
//!
//! ```text
//! async fn serve(sessions: Sessions, request: Request<Handler>, peer: SocketAddr) -> Page
//! ```
//!
//! The cases run in virtual time, on a shared store that fails on demand.

mod browser;
#[doc(hidden)]
pub mod cases;
mod handler;
mod page;
mod rig;
mod shop;

pub use self::browser::Browser;
pub use self::handler::Handler;
pub use self::page::Page;
#[doc(hidden)]
pub use self::rig::{Serve, run};
pub use self::shop::check_shop;
