//! The cookie and header rules, free of any framework.
//!
//! A binding passes a request's headers to [`Sessions::open_request`](crate::Sessions::open_request),
//! runs the handler, and applies what [`Session::respond`](crate::Session::respond) returns.

mod cookie;
mod request;
mod response;

use alloc::string::String;

pub(crate) use self::cookie::CookieRules;
pub(crate) use self::request::Origin;
pub use self::response::{Header, Reply};
use crate::Transport;

#[derive(Clone)]
pub(crate) struct HttpRules {
    pub(crate) transport: Transport,
    pub(crate) header_name: String,
    pub(crate) cookie: CookieRules,
    pub(crate) trusted_proxies: usize,
}
