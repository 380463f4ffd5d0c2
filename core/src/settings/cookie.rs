use alloc::borrow::Cow;
use alloc::string::String;
use core::time::Duration;

use serde::Deserialize;

#[cfg(feature = "config")]
use super::typed;
use super::{InvalidSetting, is_http_token, require, settings};
use crate::http::CookieRules;

settings! {
    /// The session cookie. By default it is `__Host-session; Path=/; Secure; HttpOnly; SameSite=Lax`.
    ///
    /// A mix that browsers would reject fails when the manager is made.
    pub struct CookieSettings {
        /// Its name. By default `session`, behind the strongest prefix that the rest allows.
        name: String as impl Into<String>,
        /// The path under which browsers send it. Default `/`.
        path: String as impl Into<String>,
        /// A domain whose subdomains all receive it. By default only the host that set it does.
        domain: String as impl Into<String>,
        /// Whether scripts are barred from reading it. Default true.
        http_only: bool = "typed::some_switch",
        /// Whether requests from other sites carry it. Default [`SameSite::Lax`].
        same_site: SameSite = "typed::some_choice",
        /// Keeps it after the browser closes, until it is unused for this long.
        max_age: Duration = "typed::some_duration",
        /// Whether it is kept apart for each top-level site that embeds this one. Default false.
        partitioned: bool = "typed::some_switch",
        /// Drops `Secure`, so that it travels over plain HTTP, where others can read it. Default false.
        allow_http: bool = "typed::some_switch",
    }
}

/// Which requests from other sites carry the cookie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SameSite {
    /// None of them.
    Strict,
    /// Top-level navigations by GET.
    Lax,
    /// All of them.
    None,
}

impl CookieSettings {
    #[inline(always)]
    pub(super) fn is_persistent(&self) -> bool {
        self.max_age.is_some()
    }

    #[inline(always)]
    pub(super) fn resolve(self) -> Result<CookieRules, InvalidSetting> {
        let Self { name, path, domain, .. } = self;
        let secure = !self.allow_http.unwrap_or(false);
        let http_only = self.http_only.unwrap_or(true);
        let partitioned = self.partitioned.unwrap_or(false);
        let same_site = self.same_site.unwrap_or(SameSite::Lax);

        if let Some(path) = &path {
            let plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b';');
            let problem =
                "must start with `/`, and be at most 1024 ASCII characters with no space or `;`";
            require(path.starts_with('/') && plain && path.len() <= 1024, "cookie.path", problem)?;
        }
        let domain = domain.as_deref().map(|name| name.strip_prefix('.').unwrap_or(name));
        let problem = "must be a host name such as `example.com`, with no scheme or port";
        require(domain.is_none_or(is_host_name), "cookie.domain", problem)?;
        let needs_https = "needs HTTPS, so it cannot go with `cookie.allow_http`";
        require(secure || same_site != SameSite::None, "cookie.same_site", needs_https)?;
        require(secure || !partitioned, "cookie.partitioned", needs_https)?;
        let valid = self.max_age.is_none_or(|age| age.as_secs() > 0);
        require(valid, "cookie.max_age", "must be at least 1 second")?;

        let path = path.map_or(Cow::Borrowed("/"), Cow::Owned);
        let host_only = secure && path == "/" && domain.is_none();
        let name = match (name, host_only, secure) {
            (None, true, _) => Cow::Borrowed("__Host-session"),
            (None, false, true) => Cow::Borrowed("__Secure-session"),
            (None, false, false) => Cow::Borrowed("session"),
            (Some(name), ..) => {
                check_name(&name, host_only, secure, http_only)?;
                Cow::Owned(name)
            }
        };

        let flag = |set, text| if set { text } else { "" };
        let attributes = [
            "; Path=",
            &path,
            flag(domain.is_some(), "; Domain="),
            domain.unwrap_or(""),
            flag(secure, "; Secure"),
            flag(http_only, "; HttpOnly"),
            match same_site {
                SameSite::Strict => "; SameSite=Strict",
                SameSite::Lax => "; SameSite=Lax",
                SameSite::None => "; SameSite=None",
            },
            flag(partitioned, "; Partitioned"),
        ];
        let attributes = attributes.iter().copied().collect();
        Ok(CookieRules { name, path, attributes, max_age: self.max_age.map(Into::into) })
    }
}

fn check_name(
    name: &str,
    host_only: bool,
    secure: bool,
    http_only: bool,
) -> Result<(), InvalidSetting> {
    require(is_http_token(name), "cookie.name", "has a character that no cookie name may")?;
    // Browsers match these prefixes in any case.
    let has =
        |prefix: &str| name.get(..prefix.len()).is_some_and(|s| s.eq_ignore_ascii_case(prefix));
    let problem = "starts with `__Host-`, which needs HTTPS, the path `/` and no domain";
    require(host_only || !has("__Host-"), "cookie.name", problem)?;
    let problem = "starts with `__Secure-`, which needs HTTPS";
    require(secure || !has("__Secure-"), "cookie.name", problem)?;
    let problem = "has the prefix `Http-`, which needs HTTPS and `cookie.http_only`";
    let http_prefix = has("__Http-") || has("__Host-Http-");
    require((secure && http_only) || !http_prefix, "cookie.name", problem)
}

fn is_host_name(name: &str) -> bool {
    let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    let is_label = |label: &[u8]| !label.is_empty() && label.iter().all(allowed);
    name.len() <= 253 && name.as_bytes().split(|byte| *byte == b'.').all(is_label)
}
