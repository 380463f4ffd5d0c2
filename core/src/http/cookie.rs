use alloc::borrow::Cow;
use alloc::string::String;
use core::fmt::Write;

use crate::Timestamp;
use crate::record::Meta;
use crate::time::Span;

#[derive(Clone)]
pub(crate) struct CookieRules {
    pub(crate) name: Cow<'static, str>,
    pub(crate) path: Cow<'static, str>,
    /// Everything after the value but `Max-Age`.
    pub(crate) attributes: String,
    pub(crate) max_age: Option<Span>,
}

impl CookieRules {
    /// The values of our cookie in a `Cookie` header.
    ///
    /// Browsers separate cookies by `;` and nothing else, so no neighbour is parsed, and none can
    /// hide ours or pose as it.
    pub(super) fn values<'a>(&'a self, header: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut start = 0;
        memchr::memchr_iter(b';', header).chain([header.len()]).filter_map(move |end| {
            let pair = &header[core::mem::replace(&mut start, end + 1)..end];
            let rest = pair.trim_ascii_start().strip_prefix(self.name.as_bytes())?;
            Some(match rest.trim_ascii_start().strip_prefix(b"=")?.trim_ascii() {
                [b'"', value @ .., b'"'] | value => value,
            })
        })
    }

    /// A `Set-Cookie` value.
    pub(super) fn set(&self, value: impl FnOnce(&mut String), max_age: Option<Span>) -> String {
        const TOKEN: usize = 43;
        let mut line = String::with_capacity(self.name.len() + 1 + TOKEN + self.attributes.len());
        line.push_str(&self.name);
        line.push('=');
        value(&mut line);
        line.push_str(&self.attributes);
        if let Some(age) = max_age {
            let seconds = age.0.div_ceil(1000);
            let _ = write!(line, "; Max-Age={seconds}");
        }
        line
    }

    /// Whether to send a persistent cookie again.
    ///
    /// Doing so after a tenth of its life keeps it for any pause of up to nine tenths, and leaves
    /// most responses without a token.
    pub(crate) fn needs_renewal(&self, meta: &Meta<'_>, now: Timestamp) -> bool {
        let remembered = meta.limits.is_some_and(|limits| limits.remembered);
        let sent = meta.resent.unwrap_or(meta.issued);
        !remembered && self.max_age.is_some_and(|age| now >= sent + Span(age.0 / 10))
    }
}
