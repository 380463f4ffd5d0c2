use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::preset::Defaults;
use super::{InvalidSetting, Settings, Transport, WriteMode, is_http_token, require};
use crate::http::HttpRules;
use crate::store::{Namespace, Store};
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
    pub(crate) idle_for_new: Duration,
    pub(crate) eviction_idle: Duration,
    pub(crate) eviction_idle_for_new: Duration,
    pub(crate) scavenging_interval: Duration,
    pub(crate) grace_period: Duration,
    pub(crate) orphan_age: Duration,
    pub(crate) lease: Duration,
    pub(crate) save_period: Duration,
    pub(crate) rotate_every: Option<Duration>,
    pub(crate) rotation_window: Duration,
    pub(crate) store_timeout: Duration,
    pub(crate) fallback_after: Option<Duration>,
    pub(crate) has_store: bool,
    pub(crate) cluster: bool,
    pub(crate) save_on_create: bool,
    pub(crate) write_mode: WriteMode,
    pub(crate) persist_new: bool,
    pub(crate) remove_unloadable: bool,
    pub(crate) displace_any: bool,
    pub(crate) commit_on_server_error: bool,
    pub(crate) deliver_events: bool,
    pub(crate) announce_all: bool,
    pub(crate) http: HttpRules,
    non_persistent: Vec<String>,
    realms: Vec<(String, SeatLimit)>,
}

impl Policy {
    pub(crate) fn new(set: Settings, store: Option<&impl Store>) -> Result<Self, InvalidSetting> {
        Self::resolve(set, store.is_some(), store.is_some_and(Store::is_shared))
    }

    fn resolve(set: Settings, has_store: bool, shared: bool) -> Result<Self, InvalidSetting> {
        let preset = Defaults::of(set.preset);
        let seconds = Duration::from_secs;
        // A default yields to the ceiling, but a time that was set must be under it.
        let time = |name, set: Option<Duration>, default, ceiling: Duration, problem| {
            let time = set.unwrap_or(seconds(default).min(ceiling));
            require(time >= Duration::from_millis(1), name, "must be at least 1 ms")?;
            require(time <= ceiling, name, problem).map(|()| time)
        };
        let unbounded = |name, set, default| time(name, set, default, Duration::MAX, "");

        let lifetime = unbounded("max_lifetime", set.max_lifetime, 24 * 3600)?;
        let too_long = "is longer than `max_lifetime`, which is 24h unless set";
        let idle = time("max_idle", set.max_idle, preset.idle, lifetime, too_long)?;
        let too_long = "is longer than `max_idle`";
        let idle_for_new =
            time("max_idle_for_new", set.max_idle_for_new, preset.idle_for_new, idle, too_long)?;
        let eviction_idle = set.eviction_idle.unwrap_or(seconds(preset.eviction));
        let sweep = preset.sweep.min(idle.as_secs().max(1));
        let orphan_age = unbounded("orphan_age", set.orphan_age, 100 * 60)?;
        let too_long = "is longer than `orphan_age`, so no event would be delivered again";
        let lease = time("lease", set.lease, 60, orphan_age, too_long)?;
        let rotate_every = set.rotate_every.filter(|period| !period.is_zero());
        let window = seconds(30).min(rotate_every.unwrap_or(Duration::MAX));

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
        let valid = set.route_id.as_ref().is_none_or(|route| is_route(route.as_bytes()));
        require(valid, "route_id", "must be 1 to 32 letters, digits, `-` or `_`")?;
        let valid = set.realms.iter().all(|(_, limit)| limit.seats() != Some(0));
        require(valid, "realms", "must give each account at least one seat")?;
        let header_name = set.header_name.unwrap_or_else(|| "X-Auth-Token".into());
        let taken = ["cookie", "authorization"].iter().any(|n| header_name.eq_ignore_ascii_case(n));
        let problem = "must be a header name other than Cookie and Authorization";
        require(is_http_token(&header_name) && !taken, "header_name", problem)?;

        Ok(Self {
            namespace: set.namespace.unwrap_or_default(),
            route: set.route_id,
            max_sessions,
            max_bytes,
            max_session_size,
            limits: Limits::new(idle, lifetime),
            idle_for_new,
            eviction_idle,
            eviction_idle_for_new: set
                .eviction_idle_for_new
                .unwrap_or(seconds(preset.eviction_for_new).min(eviction_idle)),
            scavenging_interval: unbounded("scavenging_interval", set.scavenging_interval, sweep)?,
            // One node has one clock, and so no skew.
            grace_period: if cluster {
                set.grace_period.unwrap_or(seconds(60))
            } else {
                seconds(0)
            },
            orphan_age,
            lease,
            save_period: set.save_period.unwrap_or(seconds(preset.save_period).min(idle / 4)),
            rotate_every,
            rotation_window: set.rotation_window.unwrap_or(window),
            store_timeout: unbounded("store_timeout", set.store_timeout, 5)?,
            fallback_after: set.fallback_after,
            has_store,
            cluster,
            save_on_create: set.save_on_create.unwrap_or(false),
            write_mode: set.write_mode.unwrap_or(WriteMode::OnCommit),
            persist_new: set.persist_new.unwrap_or(preset.persist_new),
            remove_unloadable: set.remove_unloadable.unwrap_or(true),
            displace_any: set.displace_any.unwrap_or(false),
            commit_on_server_error: set.commit_on_server_error.unwrap_or(false),
            deliver_events: set.deliver_events.unwrap_or(true),
            announce_all: set.announce_all.unwrap_or(false),
            http: HttpRules {
                transport: set.transport.unwrap_or(Transport::Cookie),
                header_name,
                cookie: set.cookie.unwrap_or_default().resolve()?,
                trusted_proxies: set.trusted_proxies.unwrap_or(0),
            },
            non_persistent: set.non_persistent,
            realms: set.realms,
        })
    }

    /// The same rules with no store, under a cookie that leaves the stored session's alone.
    pub(crate) fn for_fallback(&self) -> Self {
        let mut local = self.clone();
        (local.has_store, local.cluster, local.grace_period) = (false, false, Duration::ZERO);
        local.http.cookie.name.push_str("-local");
        local
    }

    pub(crate) fn is_non_persistent(&self, name: &str) -> bool {
        self.non_persistent.iter().any(|listed| listed == name)
    }

    pub(crate) fn seat_limit(&self, realm: &str) -> SeatLimit {
        let latest = self.realms.iter().rfind(|(name, _)| name == realm);
        latest.map_or(SeatLimit::Unlimited, |(_, limit)| *limit)
    }

    /// How many records bulk work handles at once, so that a store can batch its calls.
    ///
    /// A small node has no room for that many futures.
    pub(crate) fn concurrency(&self) -> usize {
        // Each wake polls all of them, so they stay few.
        (self.max_bytes >> 16).clamp(1, 30)
    }
}
