use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::preset::Defaults;
use super::{
    CookieSettings, InvalidSetting, Settings, Transport, WriteMode, is_http_token, require,
};
use crate::http::HttpRules;
use crate::linkage::{BATCHES, CLUSTER, EARLY_WRITES, EVENTS, LOCALS, RENEWAL};
use crate::store::{Namespace, Store};
use crate::time::Span;
use crate::token::is_route;
use crate::{Limits, SeatLimit};

/// Checked settings, with every default filled in.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) namespace: Namespace,
    pub(crate) route: Option<String>,
    pub(crate) max_sessions: usize,
    pub(crate) max_bytes: usize,
    pub(crate) max_session_size: usize,
    pub(crate) limits: Limits,
    pub(crate) idle_for_new: Span,
    pub(crate) eviction_idle: Span,
    pub(crate) eviction_idle_for_new: Span,
    pub(crate) scavenging_interval: Span,
    pub(crate) grace_period: Span,
    pub(crate) orphan_age: Span,
    pub(crate) lease: Span,
    pub(crate) save_period: Span,
    pub(crate) rotate_every: Option<Span>,
    pub(crate) rotation_window: Span,
    pub(crate) store_timeout: Span,
    pub(crate) fallback_after: Option<Span>,
    pub(crate) has_store: bool,
    cluster: bool,
    concurrency: usize,
    renews_tokens: bool,
    writes_early: bool,
    pub(crate) save_on_create: bool,
    pub(crate) write_mode: WriteMode,
    pub(crate) persist_new: bool,
    pub(crate) remove_unloadable: bool,
    pub(crate) displace_any: bool,
    pub(crate) commit_on_server_error: bool,
    deliver_events: bool,
    pub(crate) announce_all: bool,
    pub(crate) http: HttpRules,
    non_persistent: Vec<String>,
    realms: Vec<(String, SeatLimit)>,
}

impl Policy {
    #[inline(always)]
    pub(crate) fn new(set: Settings, store: Option<&impl Store>) -> Result<Self, InvalidSetting> {
        let (has_store, shared) = (store.is_some(), store.is_some_and(Store::is_shared));
        LOCALS.ask_if(!set.non_persistent.is_empty());
        // Dropping these in place would keep the compiler from seeing through the rest.
        let Settings { route_id: route, header_name, cookie, non_persistent, realms, .. } = set;
        let cookie = cookie.unwrap_or(CookieSettings::default());
        let rotate_every = set.rotate_every.filter(|period| !period.is_zero()).map(Span::from);
        let renews_tokens = RENEWAL.ask_if(rotate_every.is_some() || cookie.is_persistent());
        let cookie = cookie.resolve()?;
        let preset = Defaults::of(set.preset);
        let lifetime = time("max_lifetime", set.max_lifetime, 24 * 3600, UNBOUNDED)?;
        let ceiling = (lifetime, "is longer than `max_lifetime`, which is 24h unless set");
        let idle = time("max_idle", set.max_idle, preset.idle, ceiling)?;
        let ceiling = (idle, "is longer than `max_idle`");
        let idle_for_new =
            time("max_idle_for_new", set.max_idle_for_new, preset.idle_for_new, ceiling)?;
        let eviction_idle = span(set.eviction_idle, preset.eviction, Span::MAX);
        let sweep = preset.sweep.min((idle.0 / 1000).max(1));
        let orphan_age = time("orphan_age", set.orphan_age, 100 * 60, UNBOUNDED)?;
        let ceiling =
            (orphan_age, "is longer than `orphan_age`, so no event would be delivered again");
        let lease = time("lease", set.lease, 60, ceiling)?;

        let max_sessions = set.max_active_sessions.unwrap_or(preset.active);
        let in_range = (1..=1 << 30).contains(&max_sessions);
        require(in_range, "max_active_sessions", "must be from 1 to 1,073,741,824")?;
        let max_bytes = set.max_cache_size.unwrap_or(preset.cache_size);
        require(max_bytes >= 256, "max_cache_size", "must be at least 256 bytes")?;
        let max_session_size = set.max_session_size.unwrap_or(preset.session_size.min(max_bytes));
        let in_range = (1..=256 << 20).contains(&max_session_size);
        require(in_range, "max_session_size", "must be from 1 byte to 256 MiB")?;

        let cluster = set.cluster.unwrap_or(shared);
        require(has_store || !cluster, "cluster", "needs a store")?;
        if let Some(route) = &route {
            let problem = "must be 1 to 32 letters, digits, `-` or `_`";
            require(is_route(route.as_bytes()), "route_id", problem)?;
        }
        let valid = realms.iter().all(|(_, limit)| limit.seats() != Some(0));
        require(valid, "realms", "must give each account at least one seat")?;
        if let Some(name) = &header_name {
            let taken = ["cookie", "authorization"].iter().any(|n| name.eq_ignore_ascii_case(n));
            let problem = "must be a header name other than Cookie and Authorization";
            require(is_http_token(name) && !taken, "header_name", problem)?;
        }

        let deliver_events = set.deliver_events.unwrap_or(true);
        let save_on_create = set.save_on_create.unwrap_or(false);
        let write_mode = set.write_mode.unwrap_or(WriteMode::OnCommit);
        // Each wake polls all of a batch, so batches stay small.
        let concurrency = (max_bytes >> 16).clamp(1, 30);
        CLUSTER.ask_if(cluster);
        BATCHES.ask_if(concurrency > 1);
        EVENTS.ask_if(!deliver_events);
        let writes_early =
            EARLY_WRITES.ask_if(save_on_create || matches!(write_mode, WriteMode::Immediate));

        Ok(Self {
            namespace: set.namespace.unwrap_or_default(),
            route,
            max_sessions,
            max_bytes,
            max_session_size,
            limits: Limits { idle, lifetime, remembered: false },
            idle_for_new,
            eviction_idle,
            eviction_idle_for_new: span(
                set.eviction_idle_for_new,
                preset.eviction_for_new,
                eviction_idle,
            ),
            scavenging_interval: time(
                "scavenging_interval",
                set.scavenging_interval,
                sweep,
                UNBOUNDED,
            )?,
            // One node has one clock, and so no skew.
            grace_period: if cluster { span(set.grace_period, 60, Span::MAX) } else { Span::ZERO },
            orphan_age,
            lease,
            save_period: span(set.save_period, preset.save_period, Span(idle.0 / 4)),
            rotate_every,
            rotation_window: span(set.rotation_window, 30, rotate_every.unwrap_or(Span::MAX)),
            store_timeout: time("store_timeout", set.store_timeout, 5, UNBOUNDED)?,
            fallback_after: set.fallback_after.map(Span::from),
            has_store,
            cluster,
            concurrency,
            renews_tokens,
            writes_early,
            save_on_create,
            write_mode,
            persist_new: set.persist_new.unwrap_or(preset.persist_new),
            remove_unloadable: set.remove_unloadable.unwrap_or(true),
            displace_any: set.displace_any.unwrap_or(false),
            commit_on_server_error: set.commit_on_server_error.unwrap_or(false),
            deliver_events,
            announce_all: set.announce_all.unwrap_or(false),
            http: HttpRules::new(
                set.transport.unwrap_or(Transport::Cookie),
                header_name.map_or(Cow::Borrowed("X-Auth-Token"), Cow::Owned),
                cookie,
                set.trusted_proxies.unwrap_or(0),
            ),
            non_persistent,
            realms,
        })
    }

    /// The same rules with no store, under a cookie that leaves the stored session's alone.
    pub(crate) fn for_fallback(&self) -> Self {
        let mut local = self.clone();
        (local.has_store, local.cluster, local.grace_period) = (false, false, Span::ZERO);
        local.http.cookie.name.to_mut().push_str("-local");
        local
    }

    #[inline(always)]
    pub(crate) fn cluster(&self) -> bool {
        CLUSTER.is_used() && self.cluster
    }

    #[inline(always)]
    pub(crate) fn deliver_events(&self) -> bool {
        !EVENTS.is_used() || self.deliver_events
    }

    /// Whether some changes may not wait for the commit.
    #[inline(always)]
    pub(crate) fn writes_early(&self) -> bool {
        EARLY_WRITES.is_used() && self.writes_early
    }

    /// Whether a token may be replaced or sent again although no handler asks.
    #[inline(always)]
    pub(crate) fn renews_tokens(&self) -> bool {
        RENEWAL.is_used() && self.renews_tokens
    }

    #[inline(always)]
    pub(crate) fn is_non_persistent(&self, name: &str) -> bool {
        LOCALS.is_used() && self.non_persistent.iter().any(|listed| listed == name)
    }

    pub(crate) fn seat_limit(&self, realm: &str) -> SeatLimit {
        let latest = self.realms.iter().rfind(|(name, _)| name == realm);
        latest.map_or(SeatLimit::Unlimited, |(_, limit)| *limit)
    }

    /// How many records bulk work handles at once, so that a store can batch its calls.
    ///
    /// A small node has no room for that many futures.
    #[inline(always)]
    pub(crate) fn concurrency(&self) -> usize {
        if BATCHES.is_used() { self.concurrency } else { 1 }
    }
}

/// The most that a time may be, and what is wrong with a longer one.
type Ceiling = (Span, &'static str);

const UNBOUNDED: Ceiling = (Span::MAX, "");

/// What was set, or else a default in seconds, which yields to the ceiling.
#[inline(always)]
fn span(set: Option<Duration>, default: u64, ceiling: Span) -> Span {
    match set {
        Some(time) => time.into(),
        None => Span::seconds(default).min(ceiling),
    }
}

/// The same, for a time that must be positive and under the ceiling even if it was set.
#[inline(always)]
fn time(
    name: &'static str,
    set: Option<Duration>,
    default: u64,
    (ceiling, too_long): Ceiling,
) -> Result<Span, InvalidSetting> {
    let time = span(set, default, ceiling);
    require(time >= Span::MILLISECOND, name, "must be at least 1 ms")?;
    require(time <= ceiling, name, too_long)?;
    Ok(time)
}
