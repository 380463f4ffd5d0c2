//! What users can set, and the [`Policy`] that it comes to once checked.

mod cookie;
mod policy;
mod preset;
#[cfg(feature = "config")]
pub mod typed;

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use serde::Deserialize;

pub use self::cookie::{CookieSettings, SameSite};
pub(crate) use self::policy::Policy;
pub use self::preset::Preset;
use crate::SeatLimit;
use crate::store::Namespace;

/// Declares a struct of optional settings, each with a method that sets it and a reader for files.
macro_rules! settings {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $($(#[doc = $doc:literal])* $field:ident: $type:ty $(as $input:ty)? $(= $read:literal)?,)*
            $(; $($(#[$list_attribute:meta])* $list:ident: $list_type:ty,)*)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "config", derive(serde::Deserialize))]
        #[cfg_attr(feature = "config", serde(default, deny_unknown_fields))]
        #[must_use]
        pub struct $name {
            $(
                $(#[cfg_attr(feature = "config", serde(deserialize_with = $read))])?
                $field: Option<$type>,
            )*
            $($($(#[$list_attribute])* $list: $list_type,)*)?
        }

        impl Default for $name {
            #[inline(always)]
            fn default() -> Self {
                Self { $($field: None,)* $($($list: Vec::new(),)*)? }
            }
        }

        impl $name {$(
            $(#[doc = $doc])*
            #[inline(always)]
            pub fn $field(mut self, value: $crate::settings::first!($($input,)? $type)) -> Self {
                self.$field.replace(value.into());
                self
            }
        )*}
    };
}

macro_rules! first {
    ($first:ty $(, $rest:ty)?) => {
        $first
    };
}

use {first, settings};

settings! {
    /// A manager's settings. They are checked when the manager is made.
    ///
    /// A time that is not set yields to a shorter limit that is, so `max_idle` alone is enough.
    ///
    /// ```
    /// use core::time::Duration;
    /// use seshen_core::{Preset, Settings};
    ///
    /// let settings = Settings::default().preset(Preset::PublicWeb).max_idle(Duration::from_secs(900));
    /// ```
    pub struct Settings {
        /// Replaces the defaults of the sizes and times that are not set.
        preset: Preset = "typed::some_choice",
        /// Keeps this manager's records apart from others' in the same store. Default `seshen`.
        namespace: Namespace,
        /// A suffix for tokens, by which a sticky load balancer knows this node.
        route_id: String as impl Into<String> = "typed::some_text",
        /// The most sessions on this node: all of them with no store, else the cache. Default 100,000.
        max_active_sessions: usize = "typed::some_count",
        /// The most bytes of sessions on this node. Default 256 MiB.
        max_cache_size: usize = "typed::some_size",
        /// The most bytes of attributes in a session. Default 1 MiB.
        max_session_size: usize = "typed::some_size",
        /// Ends a session that is unused for this long. Default 30 minutes.
        max_idle: Duration = "typed::some_duration",
        /// Ends a new session that is unused for this long. Default 10 minutes.
        max_idle_for_new: Duration = "typed::some_duration",
        /// Ends a session this long after its creation or its last login. Default 24 hours.
        max_lifetime: Duration = "typed::some_duration",
        /// Drops the cached copy of a stored session that is unused for this long. Default 10 minutes.
        eviction_idle: Duration = "typed::some_duration",
        /// The same for a new session. Default 30 seconds.
        eviction_idle_for_new: Duration = "typed::some_duration",
        /// The time between the housekeeper's sweeps. Default 60 seconds.
        scavenging_interval: Duration = "typed::some_duration",
        /// How long a sweep of a shared store leaves what is due, for clock skew. Default 60 seconds.
        grace_period: Duration = "typed::some_duration",
        /// Gives up on a destroyed event that nobody has delivered in this long. Default 100 minutes.
        orphan_age: Duration = "typed::some_duration",
        /// How long a node has to deliver a destroyed event before another does. Default 60 seconds.
        lease: Duration = "typed::some_duration",
        /// The least time between stored touches of a session; zero stores each. Default 1 second.
        save_period: Duration = "typed::some_duration",
        /// Replaces the token of a session in use this often. Off by default.
        rotate_every: Duration = "typed::some_duration",
        /// How long a replaced token is recognised. Default 30 seconds.
        rotation_window: Duration = "typed::some_duration",
        /// Fails a call that the store has not answered in this long. Default 5 seconds.
        store_timeout: Duration = "typed::some_duration",
        /// Gives requests node-local sessions once the store has been down this long. Off by default.
        ///
        /// A runtime's layer does so through a [`Fallback`](crate::Fallback).
        fallback_after: Duration = "typed::some_duration",
        /// Whether other nodes use the store, so that every read checks it. Default: if it is shared.
        cluster: bool = "typed::some_switch",
        /// Whether a session's first change is stored at once, not at the commit. Default false.
        save_on_create: bool = "typed::some_switch",
        /// When changes are stored. Default [`WriteMode::OnCommit`].
        write_mode: WriteMode = "typed::some_choice",
        /// Whether new anonymous sessions reach the store. If not, a restart loses them. Default true.
        persist_new: bool = "typed::some_switch",
        /// Whether a corrupt session record is deleted. It is never served. Default true.
        remove_unloadable: bool = "typed::some_switch",
        /// Whether a full node with no store ends its idlest session of any kind. Default false.
        displace_any: bool = "typed::some_switch",
        /// Whether changes are committed even when the response is a 5xx. Default false.
        commit_on_server_error: bool = "typed::some_switch",
        /// Whether this node delivers the destroyed events of sessions that it ends. Default true.
        ///
        /// A tool that has no listeners turns this off, and a server's sweep delivers them.
        deliver_events: bool = "typed::some_switch",
        /// Whether creations, promotions and logins are announced to other nodes. Default false.
        ///
        /// Ends and rotations always are.
        announce_all: bool = "typed::some_switch",
        /// What carries the token. Default [`Transport::Cookie`].
        transport: Transport = "typed::some_choice",
        /// The header of [`Transport::Header`]. Default `X-Auth-Token`.
        header_name: String as impl Into<String>,
        /// The cookie of [`Transport::Cookie`].
        cookie: CookieSettings,
        /// How many proxies in front of this server add to `X-Forwarded-For`. Default 0.
        trusted_proxies: usize = "typed::some_count",
        ;
        non_persistent: Vec<String>,
        #[cfg_attr(feature = "config", serde(deserialize_with = "typed::entries"))]
        realms: Vec<(String, SeatLimit)>,
    }
}

impl Settings {
    /// Keeps the attributes of these names on this node only. They never reach the store.
    #[inline(always)]
    pub fn non_persistent(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut non_persistent = self.non_persistent;
        non_persistent.extend(names.into_iter().map(Into::into));
        Self { non_persistent, ..self }
    }

    /// Limits each account of `realm`. A realm with no limit is unlimited.
    #[inline(always)]
    pub fn realm(self, realm: impl Into<String>, limit: SeatLimit) -> Self {
        let mut realms = self.realms;
        realms.push((realm.into(), limit));
        Self { realms, ..self }
    }
}

/// When `insert`, `remove` and the like reach the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteMode {
    /// Together, at the commit.
    OnCommit,
    /// Each before it returns.
    Immediate,
}

/// What carries a session's token. An access token is always taken from `Authorization: Bearer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    /// A cookie.
    Cookie,
    /// A header, in the request and in the response.
    Header,
    /// The header for a client that sends it, even empty, and the cookie for the others.
    Either,
}

/// A setting that cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("setting `{name}` {problem}")]
pub struct InvalidSetting {
    /// The setting, as a configuration file names it.
    pub name: &'static str,
    /// What is wrong with it.
    pub problem: &'static str,
}

#[inline(always)]
fn require(holds: bool, name: &'static str, problem: &'static str) -> Result<(), InvalidSetting> {
    if holds { Ok(()) } else { Err(InvalidSetting { name, problem }) }
}

/// Whether `name` can be the name of a header or a cookie.
fn is_http_token(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    (1..=256).contains(&name.len()) && name.bytes().all(allowed)
}
