//! What clients and listeners asked and were told, and when. It is all that the model sees.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use seshen_core::store::Failure;
use seshen_core::{Error, Id, Reason, SessionInfo};

use crate::model::Promise;
use crate::scheduler::Millis;
use crate::world::World;

pub(crate) const ACCOUNTS: [&str; 2] = ["ada", "bob"];
/// The attribute that `update` appends to.
pub(crate) const LOG: &str = "log";
/// The attributes that are inserted and taken.
pub(crate) const CELLS: [&str; 2] = ["a", "b"];

/// No two writes have the same.
pub(crate) type Value = u64;
/// Tokens are numbered in the order in which they were first handed out.
pub(crate) type TokenNumber = usize;

/// A point in the run. Many fall in one millisecond, but they still have an order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub(crate) time: Millis,
    order: u64,
}

impl Moment {
    pub(crate) const NEVER: Self = Self::end_of(Millis::MAX / 2);

    pub(crate) const fn end_of(time: Millis) -> Self {
        Self { time, order: u64::MAX }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Act {
    /// A request's first sight of its session. The acts down to `Issue` each follow one.
    Look,
    Append(Value),
    Insert(usize, Value),
    Take(usize),
    Respond,
    Rotate,
    Login {
        account: usize,
        device: bool,
    },
    Logout,
    Issue,
    Peek,
    Refresh,
    Revoke,
    RevokeAll(usize),
    RevokeEveryone,
    List(usize),
    /// A listener handles a destroyed event.
    Hear {
        reason: Reason,
        redelivery: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Done,
    /// The token opens nothing.
    Refused,
    Ended,
    Superseded,
    SeatsTaken,
    /// An error that says that nothing was changed.
    Unavailable,
    /// An error that says that it may have been.
    Indeterminate,
    /// It was cancelled, or its node crashed.
    Dropped,
    /// An error that nothing in a run gives cause for.
    Unexpected,
}

impl Outcome {
    pub(crate) fn of(error: &Error) -> Self {
        match error {
            Error::InvalidToken => Self::Refused,
            Error::Ended => Self::Ended,
            Error::Superseded => Self::Superseded,
            Error::SeatsTaken(_) => Self::SeatsTaken,
            Error::Store(error) if error.failure() != Failure::Unavailable => Self::Indeterminate,
            Error::Store(_) | Error::Busy | Error::TooLarge { .. } => Self::Unavailable,
            _ => Self::Unexpected,
        }
    }

    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Unavailable | Self::Indeterminate | Self::Dropped)
    }
}

/// A session as a caller saw it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct View {
    pub(crate) account: Option<usize>,
    pub(crate) log: Vec<Value>,
    pub(crate) cells: [Option<Value>; 2],
}

impl View {
    pub(crate) fn of(session: &SessionInfo) -> Self {
        let account = session.account();
        Self {
            account: ACCOUNTS.iter().position(|name| account == Some((*name).into())),
            log: session.get(LOG).expect("a log reads back").unwrap_or_default(),
            cells: CELLS.map(|name| session.get(name).expect("a value reads back")),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call {
    node: usize,
    pub(crate) from: Moment,
    pub(crate) to: Moment,
    pub(crate) act: Act,
    pub(crate) token: Option<TokenNumber>,
    /// When the request's look began, if that found a session.
    pub(crate) admitted: Option<Moment>,
    pub(crate) outcome: Outcome,
    /// The session that it acted on, or made.
    pub(crate) session: Option<Id>,
    /// What it saw. `Append` sees only the log, and `Take` only its cell.
    pub(crate) view: Option<View>,
    /// The sessions that it listed, that it replaced, or that hold the seats.
    pub(crate) named: Vec<Id>,
    pub(crate) issued: Vec<TokenNumber>,
    /// Whether the response told the client to forget its token.
    pub(crate) removal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TokenKind {
    Own,
    Access,
    Refresh,
    /// A session's id with a wrong secret.
    Forged,
}

#[derive(Clone)]
pub(crate) struct Token {
    pub(crate) text: String,
    pub(crate) kind: TokenKind,
    pub(crate) session: Id,
}

#[derive(Default)]
pub(crate) struct History {
    /// In the order in which they returned or were dropped.
    pub(crate) calls: Vec<Call>,
    pub(crate) tokens: Vec<Token>,
    /// From then on, no fault is at work.
    pub(crate) recovered: Millis,
    pub(crate) outages: Vec<Range<Millis>>,
    pub(crate) first_eviction: Option<Millis>,
    pub(crate) crashes: usize,
    moments: u64,
    notes: Vec<(Moment, String)>,
}

impl History {
    fn moment(&mut self, time: Millis) -> Moment {
        self.moments += 1;
        Moment { time, order: self.moments }
    }

    pub(crate) fn note(&mut self, time: Millis, text: String) {
        self.notes.push((Moment { time, order: self.moments }, text));
    }
}

/// A call in progress. It enters the history when it is dropped, finished or not.
pub(crate) struct Entry<'a> {
    world: &'a World,
    call: Call,
}

impl World {
    pub(crate) fn begin(&self, node: usize, token: Option<TokenNumber>, act: Act) -> Entry<'_> {
        let from = self.history.borrow_mut().moment(self.scheduler.now());
        let (to, admitted, session, view, named, issued, removal) = Default::default();
        let outcome = Outcome::Dropped;
        let call = Call {
            node,
            from,
            to,
            act,
            token,
            admitted,
            outcome,
            session,
            view,
            named,
            issued,
            removal,
        };
        Entry { world: self, call }
    }

    /// The number of a token, which is new unless the same text has been seen before.
    pub(crate) fn enrol(&self, text: &str, kind: TokenKind) -> TokenNumber {
        let tokens = &mut self.history.borrow_mut().tokens;
        tokens.iter().position(|token| token.text == text).unwrap_or_else(|| {
            let bytes = URL_SAFE_NO_PAD.decode(text).expect("a token is base64url");
            let session = Id::from_bytes(*bytes.first_chunk().expect("a token starts with an id"));
            if self.network.records.borrow().session_contains(session, &bytes[bytes.len() - 16..]) {
                self.breach(Promise::TokensAreSafe, "the store holds a token's secret");
            }
            tokens.push(Token { text: text.into(), kind, session });
            tokens.len() - 1
        })
    }
}

impl Deref for Entry<'_> {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.call
    }
}

impl DerefMut for Entry<'_> {
    fn deref_mut(&mut self) -> &mut Call {
        &mut self.call
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let mut history = self.world.history.borrow_mut();
        let to = history.moment(self.world.scheduler.now());
        history.calls.push(Call { to, ..self.call.clone() });
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { node, from, to, act, outcome, .. } = self;
        write!(f, "n{node} {}..{} {act:?}", from.time, to.time)?;
        self.token.iter().try_for_each(|token| write!(f, " with t{token}"))?;
        self.session.iter().try_for_each(|id| write!(f, " on {:.6}", id.to_string()))?;
        write!(f, ": {outcome:?}")?;
        self.view.iter().try_for_each(|view| write!(f, ", {view:?}"))?;
        self.named.iter().try_for_each(|id| write!(f, ", names {:.6}", id.to_string()))?;
        self.issued.iter().try_for_each(|token| write!(f, ", gives t{token}"))
    }
}

/// Each call as it ends, among the notes.
impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = self.calls.iter().map(|call| (call.to, call.to_string()));
        let mut lines: Vec<_> = calls.chain(self.notes.iter().cloned()).collect();
        lines.sort_by_key(|(moment, _)| *moment);
        lines.iter().try_for_each(|(moment, text)| writeln!(f, "{:>6} {text}", moment.time))
    }
}
