//! The cookie and header rules, free of any framework.
//!
//! A binding passes a request's headers to [`Sessions::open_request`](crate::Sessions::open_request),
//! runs the handler, and applies what [`Session::respond`](crate::Session::respond) returns.

mod cookie;
mod request;
mod response;

use alloc::borrow::Cow;

pub(crate) use self::cookie::CookieRules;
pub(crate) use self::request::Origin;
pub use self::response::{Header, Reply};
use crate::Transport;
use crate::linkage::{PROXIES, TOKEN_HEADER};

#[derive(Clone)]
pub(crate) struct HttpRules {
    transport: Transport,
    pub(crate) header_name: Cow<'static, str>,
    pub(crate) cookie: CookieRules,
    trusted_proxies: usize,
}

impl HttpRules {
    #[inline(always)]
    pub(crate) fn new(
        transport: Transport,
        header_name: Cow<'static, str>,
        cookie: CookieRules,
        trusted_proxies: usize,
    ) -> Self {
        TOKEN_HEADER.ask_if(!matches!(transport, Transport::Cookie));
        PROXIES.ask_if(trusted_proxies > 0);
        Self { transport, header_name, cookie, trusted_proxies }
    }

    #[inline(always)]
    fn transport(&self) -> Transport {
        if TOKEN_HEADER.is_used() { self.transport } else { Transport::Cookie }
    }

    #[inline(always)]
    fn trusted_proxies(&self) -> usize {
        if PROXIES.is_used() { self.trusted_proxies } else { 0 }
    }
}
