//! The handle through which an application uses one session.

mod desk;
mod operations;
mod state;

use alloc::boxed::Box;
use core::any::Any;
use core::fmt;
use core::future::poll_fn;
use core::pin::pin;

use portable_atomic::Ordering::SeqCst;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::desk::{Desk, Loan, View};
pub(crate) use self::state::{Outbox, Pending, State};
use crate::cache::Slot;
use crate::error::Fault;
use crate::lifecycle::Activity::{self, Active, Passive};
use crate::linkage::detour;
use crate::node::{Admission, Node};
use crate::record::{Local, Snapshot, Stage};
use crate::settings::Policy;
use crate::store::{NoStore, Store};
use crate::time::Span;
use crate::token::{Purpose, Source};
use crate::{
    Account, Arc, AttributeName, Error, Id, Limits, LoggedIn, Login, Outage, Platform, Result,
    SessionInfo, Token, TokenPair, TokenTerms, WriteMode, value,
};

/// One client's session, for one request or job. Clones share their state.
///
/// Nothing is loaded until it is asked for, and nothing is created until something is written.
/// [`update`](Self::update), [`take`](Self::take), [`login`](Self::login) and
/// [`logout`](Self::logout) reach the store before they return. Other changes wait for the
/// [`commit`](Self::commit), which a server's layer makes; on one name the last writer wins.
///
/// Until its first commit a handle reads the session as it first found it, with its own changes.
/// After that, as in a WebSocket's task, every call looks afresh.
pub struct Session<P: Platform, S = NoStore>(pub(crate) Arc<Desk<P, S>>);

/// What a [`commit`](Session::commit) means for the client.
#[derive(Clone, Debug)]
pub struct Committed {
    token: Option<Token>,
    logged_out: bool,
}

impl Committed {
    /// The token that the client must keep from now on, if it is not the one that it has.
    pub fn token(&self) -> Option<&Token> {
        self.token.as_ref()
    }

    /// Whether the client should forget its token, and has no other.
    pub fn logged_out(&self) -> bool {
        self.logged_out
    }
}

impl<P: Platform, S: Store> Session<P, S> {
    pub(crate) fn new(node: Arc<Node<P, S>>, state: Box<State>) -> Self {
        if let Some(claim) = &state.claim {
            node.cache.prefetch(Slot::session(claim.id));
        }
        Self(Arc::new(Desk::new(node, state)))
    }

    /// The value of an attribute.
    pub async fn get<T: DeserializeOwned>(&self, name: impl AttributeName<T>) -> Result<Option<T>> {
        let state = self.view(Active).await?;
        value::decode(&name, state.pending.value(state.readable()?, value::name(&name)))
    }

    /// Sets an attribute. If the value is refused, the session is as it was.
    pub async fn insert<T: Serialize>(&self, name: impl AttributeName<T>, value: T) -> Result<()> {
        self.change(move |policy, base, pending| pending.insert(policy, base, &name, &value)).await
    }

    /// Removes an attribute and returns its value. One that is not a `T` is removed, and is an error.
    pub async fn remove<T: DeserializeOwned>(
        &self,
        name: impl AttributeName<T>,
    ) -> Result<Option<T>> {
        self.change(move |policy, base, pending| {
            let Some(old) = pending.value(base, value::name(&name)) else { return Ok(Ok(None)) };
            let old = value::decode(&name, Some(old));
            pending.remove(policy, base, value::name(&name)).map(|()| old)
        })
        .await?
    }

    /// Removes every attribute. The session and its login stay.
    pub async fn clear(&self) -> Result<()> {
        self.change(|_, base, pending| pending.clear(base)).await
    }

    /// Replaces an attribute atomically, and returns the new value once it is stored.
    ///
    /// `change` runs again if another request changes the session first.
    pub async fn update<T: Serialize + DeserializeOwned>(
        &self,
        name: impl AttributeName<T>,
        mut change: impl FnMut(Option<T>) -> T,
    ) -> Result<T> {
        let (node, mut state) = (self.node(), self.borrow(Active).await?);
        let mut new = None;
        node.modify(&mut state, value::name(&name), |old, base, pending| {
            pending.insert(
                &node.policy,
                base,
                &name,
                new.insert(change(value::decode(&name, old)?)),
            )
        })
        .await?;
        Ok(new.expect("a write is planned at least once"))
    }

    /// Removes an attribute atomically, so that of all who try, only one gets its value.
    pub async fn take<T: DeserializeOwned>(
        &self,
        name: impl AttributeName<T>,
    ) -> Result<Option<T>> {
        let (node, mut state) = (self.node(), self.borrow(Active).await?);
        // To a request that is anonymous because its token was just replaced, there is nothing to take.
        if state.sight.writable().is_err() && !state.has_been_admitted() {
            return Ok(None);
        }
        let mut taken = None;
        node.modify(&mut state, value::name(&name), |old, base, pending| {
            taken = value::decode(&name, old)?;
            if taken.is_some() {
                pending.remove(&node.policy, base, value::name(&name))?;
            }
            Ok(())
        })
        .await?;
        Ok(taken)
    }

    /// Keeps any value, such as a connection, with the session on this node only.
    ///
    /// It is dropped when the session ends, or when a full cache evicts the session.
    pub async fn insert_local<T: Any + Send + Sync>(&self, name: &str, value: T) -> Result<()> {
        let local = Some(Local::new(value));
        self.change(move |_, _, pending| {
            pending.locals.set(name, local);
            Ok(())
        })
        .await
    }

    /// A value that [`insert_local`](Self::insert_local) kept.
    pub async fn get_local<T: Any + Send + Sync>(&self, name: &str) -> Result<Option<Arc<T>>> {
        let state = self.view(Active).await?;
        let committed = state.readable()?.and_then(|session| session.local(name));
        let local = state.pending.locals.get(name).map_or(committed, Option::as_ref);
        local.map(|local| local.downcast(name)).transpose()
    }

    /// Drops a value that [`insert_local`](Self::insert_local) kept.
    pub async fn remove_local(&self, name: &str) -> Result<()> {
        self.change(|_, base, pending| {
            match base {
                Some(_) => pending.locals.set(name, None),
                None => pending.locals.remove(name),
            }
            Ok(())
        })
        .await
    }

    /// The session as it is committed: its id, account, times and attributes. `None` if there is none.
    pub async fn info(&self) -> Result<Option<SessionInfo>> {
        self.describe(Active).await
    }

    /// Like [`info`](Self::info), but does not count as use, so polling keeps no session alive.
    pub async fn peek(&self) -> Result<Option<SessionInfo>> {
        self.describe(Passive).await
    }

    /// The account that the session is logged in to.
    pub async fn account(&self) -> Result<Option<Account>> {
        Ok(self.view(Active).await?.readable()?.and_then(Snapshot::account))
    }

    /// Whether there is no session yet, or only a new one, which has the short `max_idle_for_new`.
    pub async fn is_new(&self) -> Result<bool> {
        let state = self.view(Active).await?;
        let normal =
            state.readable()?.is_some_and(|session| session.outline.stage == Stage::Normal);
        Ok(!normal && !state.pending.promote)
    }

    /// `Some` if the store is down and this is a node-local session, as `fallback_after` allows.
    pub async fn outage(&self) -> Option<Outage> {
        let mut state = self.0.borrow().await;
        state.used = true;
        state.outage
    }

    /// Creates the session now if there is none, and returns its id.
    pub async fn start(&self) -> Result<Id> {
        let mut state = self.borrow(Active).await?;
        if state.sight.writable()?.is_none() {
            detour(self.node().flush(&mut state)).await?;
        }
        state.claim.map(|claim| claim.id).ok_or(Error::Ended)
    }

    /// Makes the session normal without waiting for its token to come back, creating it if need be.
    pub async fn promote(&self) -> Result<()> {
        self.change(|_, base, pending| {
            pending.promote = base.is_none_or(|session| session.outline.stage != Stage::Normal);
            Ok(())
        })
        .await
    }

    /// Gives the session its own limits. While it is new, `max_idle_for_new` applies as well.
    #[doc(alias = "set_expiry")]
    pub async fn set_limits(&self, limits: Limits) -> Result<()> {
        limits.check()?;
        self.change(|_, _, pending| {
            pending.limits = Some(limits);
            Ok(())
        })
        .await
    }

    /// Replaces the token, and withdraws any access and refresh tokens. The id stays.
    ///
    /// Call it when privileges change. [`login`](Self::login) does so itself.
    #[doc(alias = "cycle_id")]
    pub async fn rotate(&self) -> Result<()> {
        let mut state = self.borrow(Active).await?;
        let Some(session) = state.sight.writable()? else { return Ok(()) };
        let by_access = state.claim.is_some_and(|claim| claim.purpose == Purpose::Access);
        if by_access || session.meta().secret.is_none() {
            return Err(Error::NeedsSessionToken);
        }
        state.pending.rotate = state.claim.is_some_and(|claim| claim.source != Source::Fresh);
        Ok(self.flush_if_due(&mut state).await?)
    }

    /// Binds the session to an account, takes one of its seats and replaces the token.
    ///
    /// Check the user's credentials first. A guest's attributes carry over; those of a session of
    /// another account do not. A refusal, [`Error::SeatsTaken`], leaves the session as it was.
    pub async fn login(&self, login: impl Into<Login>) -> Result<LoggedIn> {
        let login = login.into();
        let work = async move {
            let mut state = self.borrow(Active).await?;
            self.node().log_in(&mut state, &login).await.inspect_err(|fault| state.heed(fault))
        };
        Ok(Box::pin(work).await?)
    }

    /// Ends the session on every node, for good. A later write on this handle starts another.
    #[doc(alias = "flush")]
    pub async fn logout(&self) -> Result<()> {
        Ok(Box::pin(async { self.node().log_out(&mut *self.0.borrow().await).await }).await?)
    }

    /// Issues an access token and a refresh token, for an API client. A session has up to 16 pairs.
    pub async fn issue_tokens(&self, terms: TokenTerms) -> Result<TokenPair> {
        let mut state = self.borrow(Active).await?;
        Ok(Box::pin(self.node().issue_tokens(&mut state, terms)).await?)
    }

    /// Stores the pending changes in one step, laid over whatever other requests have stored.
    ///
    /// After a failure of the store they are still pending, and a second call tries again.
    pub async fn commit(&self) -> Result<Committed> {
        let (node, state) = (self.node(), &mut *self.0.borrow().await);
        node.commit(state).await?;
        let outbox = state.outbox;
        // A response has yet to carry the token.
        if !state.origin.is_request() || state.answered {
            state.outbox = Outbox::Nothing;
        }
        let token = state.claim.as_mut().filter(|_| outbox == Outbox::Token).map(|claim| {
            if claim.source == Source::Fresh {
                claim.source = Source::HandedOut;
            }
            Token::new(&claim.parts(), node.policy.route.as_deref())
        });
        Ok(Committed { token, logged_out: outbox == Outbox::Removal })
    }

    /// Drops the pending changes.
    pub async fn discard(&self) {
        self.0.borrow().await.pending.reset();
    }

    /// Completes within a second of this handle losing its session, on any node: by logout,
    /// revocation, expiry or a new login. If it has none, that is at once.
    ///
    /// Waiting does not count as use. An outage of the store does not end the wait.
    pub async fn ended(&self) {
        /// How often to look when nothing would tell of another node's doing, and when it would.
        const POLL: [Span; 2] = [Span(750), Span::seconds(15)];
        let node = self.node();
        let claim = loop {
            let seen = self.view(Passive).await.map(|state| state.sight.session().and(state.claim));
            match seen {
                Ok(Some(claim)) => break claim,
                Ok(None) => return,
                Err(_) => node.sleep(POLL[0]).await,
            }
        };
        loop {
            let watch = node.watchers.watch(claim.id);
            let informed = !node.policy.cluster() || node.watchers.listening.load(SeqCst);
            let wait = match Box::pin(node.admit(claim, Passive)).await {
                Ok(Admission::Granted(_, session)) => POLL[usize::from(informed)]
                    .min(node.policy.deadline_of(&session).after(node.platform.now())),
                Ok(Admission::Refused | Admission::Superseded) => return,
                Err(_) => POLL[0],
            };
            let _ = node.within(wait, pin!(poll_fn(|cx| watch.poll_nudged(cx.waker())))).await;
        }
    }

    pub(crate) fn node(&self) -> &Node<P, S> {
        &self.0.node
    }

    async fn describe(&self, activity: Activity) -> Result<Option<SessionInfo>> {
        let state = self.view(activity).await?;
        let session = state.readable()?.zip(state.claim);
        Ok(session.map(|(session, claim)| self.node().info(claim.id, session.clone())))
    }

    /// Borrows the state, with its sight up to date.
    async fn borrow(&self, activity: Activity) -> Result<Loan<'_, P, S>, Fault> {
        let mut state = self.0.borrow().await;
        if !self.node().glance(&mut state, activity) {
            Box::pin(self.node().look(&mut state, activity)).await?;
        }
        Ok(state)
    }

    /// Locks the state, with its sight up to date. Usually that needs no waiting.
    #[inline]
    async fn view(&self, activity: Activity) -> Result<View<'_, P>, Fault> {
        if let Some(mut state) = self.0.view()
            && self.node().glance(&mut state, activity)
        {
            return Ok(state);
        }
        Ok(self.borrow(activity).await?.into_view())
    }

    #[inline]
    async fn change<R>(
        &self,
        edit: impl FnOnce(&Policy, Option<&Snapshot>, &mut Pending) -> Result<R>,
    ) -> Result<R> {
        let policy = &self.node().policy;
        if !policy.writes_early() {
            let state = &mut *self.view(Active).await?;
            return edit(policy, state.sight.writable()?, &mut state.pending);
        }
        detour(async move {
            let state = &mut *self.borrow(Active).await?;
            let outcome = edit(policy, state.sight.writable()?, &mut state.pending)?;
            self.flush_if_due(state).await?;
            Ok(outcome)
        })
        .await
    }

    /// Stores the pending changes if the settings forbid them to wait for the commit.
    async fn flush_if_due(&self, state: &mut State) -> Result<(), Fault> {
        let node = self.node();
        let at_once = node.policy.write_mode == WriteMode::Immediate
            || (node.policy.save_on_create && state.claim.is_none());
        if at_once && !state.pending.is_empty() {
            Box::pin(node.flush(state)).await
        } else {
            Ok(())
        }
    }
}

impl<P: Platform, S> Clone for Session<P, S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Platform, S> fmt::Debug for Session<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("id", &self.0.id_if_free()).finish_non_exhaustive()
    }
}
