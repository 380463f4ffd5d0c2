//! Node-local sessions, which stand in while the store is down.

use alloc::vec::Vec;
use core::convert::Infallible;
use core::fmt;
use core::net::IpAddr;
use core::time::Duration;

use futures_util::future::join;
use portable_atomic::AtomicBool;
use portable_atomic::Ordering::SeqCst;

use crate::cache::Slot;
use crate::store::Store;
use crate::time::Span;
use crate::{Error, Id, Incident, Platform, Session, Sessions};

/// How often the store is asked whether it is there.
const PROBE_PERIOD: Duration = Duration::from_millis(250);

/// A second manager, with no store and a cookie of its own, for the setting `fallback_after`.
///
/// Once the store has failed for that long, requests get their sessions from it. No stored session
/// is served, and its cookie is left alone. When the store is back, the local sessions end.
pub struct Fallback<P: Platform, S> {
    stored: Sessions<P, S>,
    local: Sessions<P, S>,
    after: Span,
    engaged: AtomicBool,
}

/// What an outage means for a request that was given a node-local session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outage {
    /// The client sent no token of a stored session.
    Local,
    /// It sent one, which cannot be checked. Unless it has logged in since, ask it to do so again.
    Unchecked,
}

impl<P: Platform, S: Store> Fallback<P, S> {
    /// The fallback of this manager, if it has a store and its settings ask for one.
    pub fn of(stored: &Sessions<P, S>) -> Option<Self>
    where
        P: Clone,
    {
        let node = stored.node();
        let after = node.policy.fallback_after.filter(|_| node.policy.has_store)?;
        let local = Sessions::start(node.policy.for_fallback(), node.platform.clone(), None);
        Some(Self { stored: stored.clone(), local, after, engaged: AtomicBool::new(false) })
    }

    /// Whether requests get local sessions now.
    pub fn is_engaged(&self) -> bool {
        self.engaged.load(SeqCst)
    }

    /// The manager of the local sessions, to list or revoke them.
    pub fn local(&self) -> &Sessions<P, S> {
        &self.local
    }

    /// Like [`Sessions::open_request`], on whichever manager serves now.
    pub fn open_request<'a>(
        &self,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
        peer: Option<IpAddr>,
    ) -> Session<P, S> {
        if !self.is_engaged() {
            return self.stored.open_request(headers, peer);
        }
        let (local, headers) = (self.local.node(), headers.into_iter().collect::<Vec<_>>());
        let offered = self.stored.node().policy.http.read(headers.iter().copied(), None);
        // A header carries the tokens of both managers.
        let is_local = |slot| local.cache.shard(slot).get(slot).is_some();
        let mut claims = offered.claim.iter().chain(&offered.spares);
        let unchecked = claims.any(|claim| !is_local(Slot::session(claim.id)));
        let mut state = local.policy.http.read(headers, peer);
        state.outage = Some(if unchecked { Outage::Unchecked } else { Outage::Local });
        Session::new(local.clone(), state)
    }

    /// Watches the store, and keeps house for the local sessions. It never completes.
    pub async fn housekeep(&self) -> Infallible {
        join(self.watch(), self.local.housekeep()).await.0
    }

    async fn end_local_sessions(&self) {
        let ended = self.local.revoke_everyone().await;
        self.stored.node().tolerate(ended.map(drop).map_err(Into::into));
    }

    async fn watch(&self) -> Infallible {
        let node = self.stored.node();
        let mut failing_since = None;
        loop {
            let asked = node.platform.now();
            match node.inspect(Id::from_bytes([0; 16])).await.map_err(Error::from) {
                Err(Error::Store(error)) => {
                    let since = *failing_since.get_or_insert(asked);
                    if !self.is_engaged() && node.platform.now().after(since) >= self.after {
                        // A request that was running when the last outage ended may have left one.
                        self.end_local_sessions().await;
                        self.engaged.store(true, SeqCst);
                        node.platform.report(Incident::FallbackBegan(&error));
                    }
                }
                _ => {
                    failing_since = None;
                    if self.engaged.swap(false, SeqCst) {
                        self.end_local_sessions().await;
                        node.platform.report(Incident::FallbackEnded);
                    }
                }
            }
            node.platform.sleep(PROBE_PERIOD).await;
        }
    }
}

impl<P: Platform, S> fmt::Debug for Fallback<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fallback").field("engaged", &self.engaged).finish_non_exhaustive()
    }
}
