use alloc::boxed::Box;
use alloc::vec::Vec;
use core::net::{IpAddr, SocketAddr};

use super::HttpRules;
use crate::Transport;
use crate::linkage::TOKEN_HEADER;
use crate::record::Client;
use crate::session::State;
use crate::token::{Claim, Purpose};

/// The most tokens of one request that are looked up.
const MAX_TOKENS: usize = 8;
const MAX_USER_AGENT: usize = 256;

/// What takes a token back to the client.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Carrier {
    /// There is no request: the caller of `commit` does.
    #[default]
    Caller,
    Cookie,
    Header,
}

/// What a request said of its client.
#[derive(Default)]
pub(crate) struct Origin {
    carrier: Carrier,
    pub(super) has_bearer: bool,
    address: [u8; 16],
    address_len: u8,
    user_agent: Box<[u8]>,
}

impl Origin {
    pub(crate) fn is_request(&self) -> bool {
        self.carrier != Carrier::Caller
    }

    pub(crate) fn uses_cookie(&self) -> bool {
        self.carrier == Carrier::Cookie
    }

    #[inline(always)]
    pub(super) fn uses_header(&self) -> bool {
        TOKEN_HEADER.is_used() && self.carrier == Carrier::Header
    }

    pub(crate) fn client(&self) -> Client<'_> {
        Client { address: &self.address[..self.address_len.into()], user_agent: &self.user_agent }
    }

    fn set_address(&mut self, address: IpAddr) {
        let mut set = |octets: &[u8]| {
            self.address[..octets.len()].copy_from_slice(octets);
            self.address_len = octets.len() as u8;
        };
        match address.to_canonical() {
            IpAddr::V4(address) => set(&address.octets()),
            IpAddr::V6(address) => set(&address.octets()),
        }
    }
}

impl State {
    /// Notes a token to try. Text that is no token is dropped here, and so costs no lookup.
    pub(crate) fn offer(&mut self, text: &[u8], purpose: Purpose) {
        let Some(claim) = Claim::parse(text, purpose) else { return };
        let same = |other: &Claim| other.parts() == claim.parts() && other.purpose == purpose;
        match &mut self.claim {
            None => self.claim = Some(claim),
            Some(first) if same(first) || self.spares.iter().any(same) => {}
            // The client chose to send an access token, where a browser sends cookies unasked.
            Some(first) if purpose == Purpose::Access && first.purpose != purpose => {
                self.spares.insert(0, core::mem::replace(first, claim));
            }
            Some(_) if self.spares.len() + 1 < MAX_TOKENS => self.spares.push(claim),
            Some(_) => {}
        }
    }

    /// Forgets the session tokens offered so far.
    fn withdraw_cookies(&mut self) {
        self.claim.take_if(|claim| claim.purpose == Purpose::Session);
        self.spares.retain(|claim| claim.purpose == Purpose::Access);
    }
}

impl HttpRules {
    pub(crate) fn read<'a>(
        &self,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
        peer: Option<IpAddr>,
    ) -> Box<State> {
        let mut state = Box::<State>::default();
        let by_header = self.transport() == Transport::Header;
        state.origin.carrier = if by_header { Carrier::Header } else { Carrier::Cookie };
        let mut forwarded = Vec::new();
        for (name, value) in headers {
            let is = |other: &str| name.eq_ignore_ascii_case(other);
            if is("cookie") {
                if state.origin.carrier == Carrier::Cookie {
                    self.cookie
                        .values(value)
                        .for_each(|value| state.offer(value, Purpose::Session));
                }
            } else if is("user-agent") {
                state.origin.user_agent = value[..value.len().min(MAX_USER_AGENT)].into();
            } else if is("authorization") {
                if let Some((scheme, token)) = value.split_at_checked(7)
                    && scheme.eq_ignore_ascii_case(b"bearer ")
                {
                    state.origin.has_bearer = true;
                    state.offer(token.trim_ascii(), Purpose::Access);
                }
            } else if self.transport() != Transport::Cookie && is(&self.header_name) {
                // A script can read the answer's header, so it must not get the cookie's session.
                if core::mem::replace(&mut state.origin.carrier, Carrier::Header) == Carrier::Cookie
                {
                    state.withdraw_cookies();
                }
                for token in value.split(|byte| *byte == b',') {
                    state.offer(token.trim_ascii(), Purpose::Session);
                }
            } else if self.trusted_proxies() > 0 && is("x-forwarded-for") {
                forwarded.push(value);
            }
        }
        if let Some(address) = self.forwarded_address(&forwarded).or(peer) {
            state.origin.set_address(address);
        }
        state
    }

    /// Each proxy appends the address that it saw. Whatever is left of ours, the client wrote.
    fn forwarded_address(&self, lines: &[&[u8]]) -> Option<IpAddr> {
        let ours = self.trusted_proxies().checked_sub(1)?;
        let mut hops = lines.iter().rev().flat_map(|line| line.rsplit(|byte| *byte == b','));
        let text = str::from_utf8(hops.nth(ours)?.trim_ascii()).ok()?;
        text.parse().or_else(|_| text.parse().map(|address: SocketAddr| address.ip())).ok()
    }
}
