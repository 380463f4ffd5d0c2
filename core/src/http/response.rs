use alloc::borrow::Cow;
use alloc::string::String;
use core::fmt;

use futures_util::FutureExt;

use crate::node::Node;
use crate::session::{Outbox, State};
use crate::store::Store;
use crate::time::Span;
use crate::token::{Source, push_token};
use crate::{Error, Platform, Session, Transport};

/// What a finished session means for the response.
#[derive(Default)]
#[must_use]
pub struct Reply {
    /// If the commit failed, answer with this in place of the handler's response.
    pub error: Option<Error>,
    vary: Option<Cow<'static, str>>,
    token: Option<Header>,
}

/// One change to the response's headers. Its text is always valid in a header.
#[derive(Clone, PartialEq, Eq)]
pub enum Header {
    /// Add a `Vary` header with this value, beside any others.
    Vary(Cow<'static, str>),
    /// Add a `Set-Cookie` header with this value, beside any others.
    SetCookie(String),
    /// Set the header that carries the token, in place of any other value.
    Token {
        /// The setting `header_name`.
        name: String,
        /// The token, or nothing after a logout.
        token: String,
    },
    /// Set `Cache-Control` to `no-store`, in place of any other value.
    NoStore,
}

impl Reply {
    /// The changes to make, to the handler's response or to the error's.
    pub fn headers(self) -> impl Iterator<Item = Header> {
        let no_store = self.token.as_ref().map(|_| Header::NoStore);
        self.vary.map(Header::Vary).into_iter().chain(self.token).chain(no_store)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("error", &self.error).finish_non_exhaustive()
    }
}

impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vary(value) => f.debug_tuple("Vary").field(value).finish(),
            Self::SetCookie(_) => f.write_str("SetCookie(redacted)"),
            Self::Token { .. } => f.write_str("Token(redacted)"),
            Self::NoStore => f.write_str("NoStore"),
        }
    }
}

impl<P: Platform, S: Store> Session<P, S> {
    /// Commits for a response of this status, which may leave only once this has returned.
    ///
    /// A 5xx response discards the pending changes, unless `commit_on_server_error` is set.
    pub async fn respond(&self, status: u16) -> Reply {
        let (node, state) = (self.node(), &mut *self.0.borrow().await);
        node.discard_after(status, state);
        let error = node.commit(state).await.err().map(Error::from);
        Reply { error, ..node.reply(state) }
    }

    /// Like [`respond`](Self::respond), if there is nothing to wait for. It spares most requests a future.
    #[inline]
    pub fn try_respond(&self, status: u16) -> Option<Reply> {
        let node = self.node();
        let unchanged = self.0.view().and_then(|mut state| {
            node.discard_after(status, &mut state);
            (state.pending.is_empty() && !node.owes_token(&state)).then(|| node.reply(&mut state))
        });
        // With no store, a commit waits only before it has begun, and so can be given up.
        if unchanged.is_some() || node.policy.has_store {
            return unchanged;
        }
        self.respond(status).now_or_never()
    }
}

impl<P: Platform, S: Store> Node<P, S> {
    fn discard_after(&self, status: u16, state: &mut State) {
        // The store may be what failed, so renewing the token could take a second timeout.
        state.answered |= status >= 500;
        if status >= 500 && !self.policy.commit_on_server_error {
            state.pending.reset();
        }
    }

    fn reply(&self, state: &mut State) -> Reply {
        (state.committed, state.answered) = (true, true);
        // What could not be stored has been answered with an error.
        if !state.pending.is_empty() {
            state.pending.reset();
        }
        let token = match core::mem::take(&mut state.outbox) {
            Outbox::Nothing => None,
            Outbox::Token => self.token_header(state),
            Outbox::Removal if state.origin.uses_header() => Some(Header::Token {
                name: String::from(&*self.policy.http.header_name),
                token: String::new(),
            }),
            Outbox::Removal => {
                Some(Header::SetCookie(self.policy.http.cookie.set(|_| {}, Some(Span::ZERO))))
            }
        };
        Reply { error: None, vary: state.used.then(|| self.vary(state)), token }
    }

    fn token_header(&self, state: &mut State) -> Option<Header> {
        let policy = &self.policy;
        let (session, claim) = state.sight.session().zip(state.claim.as_mut())?;
        if claim.source == Source::Fresh {
            claim.source = Source::HandedOut;
        }
        let push = |out: &mut String| push_token(out, &claim.parts(), policy.route.as_deref());
        if state.origin.uses_header() {
            let mut token = String::new();
            push(&mut token);
            return Some(Header::Token { name: String::from(&*policy.http.header_name), token });
        }
        let until_the_end = || policy.end_of_life(&session.meta()).after(self.platform.now());
        let max_age = session.outline.remembered.then(until_the_end).or(policy.http.cookie.max_age);
        Some(Header::SetCookie(policy.http.cookie.set(push, max_age)))
    }

    /// Names whatever could carry a session token, for a cache must tell its absence too.
    fn vary(&self, state: &State) -> Cow<'static, str> {
        let http = &self.policy.http;
        let mut vary = match http.transport() {
            Transport::Cookie => Cow::Borrowed("Cookie"),
            Transport::Header => http.header_name.clone(),
            Transport::Either => Cow::Owned(String::from("Cookie, ") + &http.header_name),
        };
        if state.origin.has_bearer {
            vary.to_mut().push_str(", Authorization");
        }
        vary
    }
}
