//! The manager's public face.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::convert::Infallible;
use core::fmt;
use core::future::{poll_fn, ready};
use core::net::IpAddr;
use core::pin::pin;

use futures_util::{Stream, StreamExt};

use crate::node::{Node, join_few, yield_now};
use crate::record::{self, Snapshot};
use crate::session::State;
use crate::settings::Policy;
use crate::store::{Cursor, Due, Kind, Namespace, NoStore, Notice, Store};
use crate::time::Span;
use crate::token::Purpose;
use crate::{
    Account, Announcement, Arc, Id, InvalidSetting, Platform, Reason, Result, Session, SessionInfo,
    Settings, Stats, Subscription, Timestamp, TokenPair,
};

/// A session manager: one node of an application. Clones share everything.
///
/// Keep [`housekeep`](Self::housekeep) running beside it; a runtime crate does so for you.
pub struct Sessions<P: Platform, S = NoStore> {
    node: Arc<Node<P, S>>,
}

/// One page of a walk through all live sessions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SessionPage {
    /// The sessions, in no order. There may be few or none before the walk ends.
    pub sessions: Vec<SessionInfo>,
    /// Where the walk goes on, or `None` at its end.
    pub next: Option<Cursor>,
}

/// A walk passes through this node's own table, and then the store.
#[derive(serde::Serialize, serde::Deserialize)]
enum Bookmark {
    Table(crate::cache::Position),
    Store(Option<Vec<u8>>),
}

impl<P: Platform> Sessions<P> {
    /// A manager with no store, whose sessions last as long as it does.
    #[inline(always)]
    pub fn new(settings: Settings, platform: P) -> Result<Self, InvalidSetting> {
        Self::with_optional_store(settings, platform, None)
    }
}

impl<P: Platform, S: Store> Sessions<P, S> {
    /// A manager that keeps its sessions in `store`.
    #[inline(always)]
    pub fn with_store(settings: Settings, platform: P, store: S) -> Result<Self, InvalidSetting> {
        Self::with_optional_store(settings, platform, Some(store))
    }

    /// A manager whose configuration decides whether it has a store.
    #[inline(always)]
    pub fn with_optional_store(
        settings: Settings,
        platform: P,
        store: Option<S>,
    ) -> Result<Self, InvalidSetting> {
        let policy = Policy::new(settings, store.as_ref())?;
        Ok(Self::start(policy, platform, store))
    }

    pub(crate) fn start(policy: Policy, platform: P, store: Option<S>) -> Self {
        Self { node: Arc::new(Node::new(policy, platform, store)) }
    }

    pub(crate) fn node(&self) -> &Arc<Node<P, S>> {
        &self.node
    }

    /// A handle on the session of `token`. With none, or one that opens nothing, a write starts one.
    pub fn open(&self, token: Option<&str>) -> Session<P, S> {
        self.open_with(token.unwrap_or_default(), Purpose::Session)
    }

    /// A handle on the session of an access token.
    pub fn open_access(&self, token: &str) -> Session<P, S> {
        self.open_with(token, Purpose::Access)
    }

    fn open_with(&self, token: &str, purpose: Purpose) -> Session<P, S> {
        let mut state = Box::<State>::default();
        state.offer(token.as_bytes().trim_ascii(), purpose);
        Session::new(self.node.clone(), state)
    }

    /// A handle for an HTTP request with these headers, from `peer`. End it with [`Session::respond`].
    pub fn open_request<'a>(
        &self,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
        peer: Option<IpAddr>,
    ) -> Session<P, S> {
        Session::new(self.node.clone(), self.node.policy.http.read(headers, peer))
    }

    /// Spends a refresh token on the next pair.
    ///
    /// A retry within `rotation_window` gets the same pair. Any later use ends the session.
    pub async fn refresh(&self, refresh_token: &str) -> Result<TokenPair> {
        Ok(self.node.refresh(refresh_token).await?)
    }

    /// The live session with this id. Looking does not count as use.
    pub async fn inspect(&self, id: Id) -> Result<Option<SessionInfo>> {
        Ok(self.node.inspect(id).await?.map(|session| self.node.info(id, session)))
    }

    /// An account's live sessions, most recently used first.
    pub async fn list(&self, account: impl Into<Account>) -> Result<Vec<SessionInfo>> {
        let account = account.into();
        let lists = self.node.listed(account.id()).await?;
        let mut ids: Vec<_> = lists.into_iter().flat_map(|(_, ids)| ids).collect();
        ids.sort_unstable();
        ids.dedup();
        let mut sessions = self.for_each(&ids, |id| self.inspect(id)).await?;
        sessions.retain(|info| info.snapshot.meta().is_bound_to(&account));
        sessions.sort_unstable_by_key(|info| core::cmp::Reverse(info.last_access()));
        Ok(sessions)
    }

    /// Up to `limit` of all live sessions, from the start or from an earlier page's `next`.
    ///
    /// A session that changes during the walk may be seen twice.
    pub async fn page(&self, cursor: Option<Cursor>, limit: usize) -> Result<SessionPage> {
        let (ids, next) = self.ids(cursor, limit.clamp(1, 10_000)).await?;
        Ok(SessionPage { sessions: self.for_each(&ids, |id| self.inspect(id)).await?, next })
    }

    /// Ends the session with this id, and says whether it was live.
    ///
    /// For an id that a user chose, call [`revoke_of`](Self::revoke_of).
    pub async fn revoke(&self, id: Id) -> Result<bool> {
        Ok(self.revoke_if(id, |_| true).await?.is_some())
    }

    /// Ends the session with this id only if it is the account's, and says whether it was.
    pub async fn revoke_of(&self, account: impl Into<Account>, id: Id) -> Result<bool> {
        let account = account.into().id();
        Ok(self.revoke_if(id, |session| session.meta().has_seat_in(account)).await?.is_some())
    }

    /// Ends all of an account's sessions but one, and returns how many.
    pub async fn revoke_others(&self, account: impl Into<Account>, keep: Id) -> Result<usize> {
        self.revoke_listed(account.into().id(), Some(keep)).await
    }

    /// Ends all of an account's sessions, and returns how many: "log out everywhere".
    pub async fn revoke_all(&self, account: impl Into<Account>) -> Result<usize> {
        self.revoke_listed(account.into().id(), None).await
    }

    /// Ends every session that exists when it is called, and returns how many.
    pub async fn revoke_everyone(&self) -> Result<usize> {
        let mut total = 0;
        // A write can move a session behind a walk, so a further one looks for stragglers.
        let mut created_by = Timestamp::MAX;
        let begun = self.node.platform.now() + self.node.policy.grace_period;
        for walk in 0..4 {
            let (before, mut cursor) = (total, None);
            loop {
                let (ids, next) = self.ids(cursor, self.node.policy.concurrency() * 8).await?;
                let doomed = |session: &Snapshot| session.meta().created <= created_by;
                total += self.for_each(&ids, |id| self.revoke_if(id, doomed)).await?.len();
                cursor = next;
                if cursor.is_none() {
                    break;
                }
            }
            if total == before && walk > 0 {
                break;
            }
            created_by = begun;
        }
        Ok(total)
    }

    /// Adds a listener for this node's events.
    pub fn subscribe(&self) -> Subscription<P, S> {
        Subscription::new(self.node.clone())
    }

    /// What all nodes announce, if the store can carry that. Any announcement may be lost.
    pub fn announcements(
        &self,
    ) -> Option<impl Stream<Item = Announcement> + Send + Unpin + use<P, S>> {
        let notices = self.node.store.as_ref()?.watch(&self.node.policy.namespace)?;
        Some(notices.filter_map(|notice| match notice {
            Notice::Message(message) => ready(Announcement::decode(&message)),
            Notice::Listening | Notice::Interrupted => ready(None),
        }))
    }

    /// This node's statistics.
    pub fn stats(&self) -> Stats {
        let mut stats = self.node.cache.stats();
        stats.sweep_lag = self.node.sweeps.lock().lag.into();
        stats
    }

    /// Sweeps every `scavenging_interval`, and tidies up after listeners. It never completes.
    pub async fn housekeep(&self) -> Infallible {
        self.node.housekeep(|| Span::MAX).await
    }

    /// Like [`housekeep`](Self::housekeep), but also wakes for the next deadline in this node's
    /// table, at most once a second. It suits a node with few sessions.
    pub async fn housekeep_on_time(&self) -> Infallible {
        let node = &self.node;
        let until_due = || node.cache.next_due().after(node.platform.now());
        node.housekeep(|| until_due().max(Span::seconds(1))).await
    }

    /// Sweeps once, for a program too short-lived to [`housekeep`](Self::housekeep).
    pub async fn sweep(&self) -> Result<()> {
        Ok(self.node.sweep().await?)
    }

    /// Waits up to `store_timeout` for listeners to finish, and records that they have.
    ///
    /// Call it before exiting, so that no destroyed event is delivered twice. Nothing else is
    /// ever pending: a commit is stored before it returns.
    pub async fn drain(&self) -> Result<()> {
        let node = &self.node;
        let drained = poll_fn(|cx| node.inboxes.poll_drained(cx.waker()));
        let _ = node.within(node.policy.store_timeout, pin!(drained)).await;
        Ok(node.bury().await?)
    }

    /// The platform that it runs on.
    pub fn platform(&self) -> &P {
        &self.node.platform
    }

    /// Its store.
    pub fn store(&self) -> Option<&S> {
        self.node.store.as_ref()
    }

    /// Its namespace.
    pub fn namespace(&self) -> Namespace {
        self.node.policy.namespace
    }

    /// The name of its cookie, with any prefix.
    pub fn cookie_name(&self) -> &str {
        &self.node.policy.http.cookie.name
    }

    /// The path of its cookie.
    pub fn cookie_path(&self) -> &str {
        &self.node.policy.http.cookie.path
    }

    /// The name of the header that carries its token.
    pub fn header_name(&self) -> &str {
        &self.node.policy.http.header_name
    }

    /// `Some` if the session was live and has been ended.
    async fn revoke_if(
        &self,
        id: Id,
        doomed: impl Fn(&Snapshot) -> bool + Sync,
    ) -> Result<Option<()>> {
        let verdict = |session: &Snapshot, _| doomed(session).then_some(Reason::Revoked);
        Ok((self.node.end(id, &verdict).await? == Some(Reason::Revoked)).then_some(()))
    }

    async fn revoke_listed(&self, account: Id, keep: Option<Id>) -> Result<usize> {
        let verdict =
            |session: &Snapshot, _| session.meta().has_seat_in(account).then_some(Reason::Revoked);
        let mut total = 0;
        for (seat, mut ids) in self.node.listed(account).await? {
            ids.retain(|id| Some(*id) != keep);
            let end = |id| {
                let ended = self.node.end_keeping_seat(id, &verdict);
                async move { Ok(ended.await?.reason.map(|reason| (id, reason))) }
            };
            let ended = self.for_each(&ids, end).await?;
            total += ended.iter().filter(|(_, reason)| *reason == Reason::Revoked).count();
            let ids: Vec<_> = ended.into_iter().map(|(id, _)| id).collect();
            self.node.tolerate(self.node.unlist(seat, &ids).await);
        }
        Ok(total)
    }

    /// One page of the ids of all session records.
    async fn ids(&self, cursor: Option<Cursor>, limit: usize) -> Result<(Vec<Id>, Option<Cursor>)> {
        let policy = &self.node.policy;
        let all_stored = policy.has_store && policy.persist_new;
        let start = if all_stored { Bookmark::Store(None) } else { Bookmark::Table((0, 0)) };
        let (ids, next) = match cursor.map_or(Ok(start), |cursor| postcard::from_bytes(&cursor.0)) {
            Ok(Bookmark::Table(from)) => {
                let (ids, next) = self.node.cache.unstored(from, limit);
                (
                    ids,
                    next.map(Bookmark::Table).or(policy.has_store.then_some(Bookmark::Store(None))),
                )
            }
            Ok(Bookmark::Store(cursor)) => {
                let (namespace, cursor) = (policy.namespace, cursor.map(Cursor));
                let query =
                    Due { namespace, kind: Kind::Session, by: Timestamp::MAX, cursor, limit };
                let page = self.node.due(query).await?;
                (page.ids, page.next.map(|next| Bookmark::Store(Some(next.0))))
            }
            Err(_) => return Err(crate::Error::InvalidCursor),
        };
        let cursor = next.map(|next| {
            let mut cursor = Cursor(Vec::new());
            record::push(&next, &mut cursor.0);
            cursor
        });
        Ok((ids, cursor))
    }

    /// Runs `work` on a few ids at a time, so that a store can batch the calls.
    async fn for_each<T, F>(&self, ids: &[Id], work: impl Fn(Id) -> F) -> Result<Vec<T>>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let mut found = Vec::new();
        for (step, ids) in ids.chunks(self.node.policy.concurrency()).enumerate() {
            if step > 0 {
                yield_now().await;
            }
            for result in join_few(ids.iter().copied().map(&work)).await {
                found.extend(result?);
            }
        }
        Ok(found)
    }
}

impl<P: Platform, S> Clone for Sessions<P, S> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone() }
    }
}

impl<P: Platform, S> fmt::Debug for Sessions<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = &self.node.policy.namespace;
        f.debug_struct("Sessions").field("namespace", namespace).finish_non_exhaustive()
    }
}
