//! Tokens: a public id and a secret, of which a record keeps only a hash.

use alloc::string::String;
use core::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::Id;

/// What a client presents to use a session. `Debug` hides it, and there is no `Display`.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The text, to give to the client and to nobody else.
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn new(parts: &[[u8; 16]], route: Option<&str>) -> Self {
        let mut text = String::new();
        push_token(&mut text, parts, route);
        Self(text)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(redacted)")
    }
}

pub(crate) fn push_token(out: &mut String, parts: &[[u8; 16]], route: Option<&str>) {
    let mut text = [0; 64];
    let len = URL_SAFE_NO_PAD.encode_slice(parts.as_flattened(), &mut text).unwrap_or_default();
    out.push_str(str::from_utf8(&text[..len]).unwrap_or_default());
    if let Some(route) = route {
        out.push('.');
        out.push_str(route);
    }
}

/// Decodes a token of `N` parts. Any route is accepted, since another node may have issued it.
pub(crate) fn parse_token<const N: usize>(text: &[u8]) -> Option<[[u8; 16]; N]> {
    let (encoded, route) = text.split_at_checked((N * 64).div_ceil(3))?;
    if !route.is_empty() && !route.strip_prefix(b".").is_some_and(is_route) {
        return None;
    }
    let mut parts = [[0; 16]; N];
    URL_SAFE_NO_PAD.decode_slice(encoded, parts.as_flattened_mut()).ok()?;
    Some(parts)
}

pub(crate) fn is_route(route: &[u8]) -> bool {
    let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    (1..=32).contains(&route.len()) && route.iter().all(allowed)
}

/// What a secret is for. It is part of the hash, so that no secret serves another purpose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Session = 0,
    Access = 1,
    Refresh = 2,
    Family = 3,
    FamilyMask = 4,
}

pub(crate) type Salt = [u8; 16];

#[derive(Clone, Copy)]
pub(crate) struct Secret(pub(crate) [u8; 16]);

impl Secret {
    pub(crate) fn hash(&self, id: Id, purpose: Purpose) -> SecretHash {
        SecretHash(digest(&[&[purpose as u8], id.as_bytes(), &self.0]))
    }

    /// The next secret. Only one who has both this secret and the record's salt can derive it.
    pub(crate) fn successor(&self, salt: &Salt, purpose: Purpose) -> Self {
        // HMAC pads a short key with zeros; doing so here leaves it no way to fail.
        let mut key = [0; 64];
        key[..16].copy_from_slice(&self.0);
        let mac = Hmac::<Sha256>::new(&key.into()).chain_update([purpose as u8]).chain_update(salt);
        Self(first_half(mac.finalize().into_bytes().into()))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct SecretHash(pub(crate) [u8; 16]);

/// As a byte string, because every request decodes one, and serde reads an array byte by byte.
impl Serialize for SecretHash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for SecretHash {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        bytes.try_into().map(Self).map_err(|_| de::Error::custom("a hash has 16 bytes"))
    }
}

/// Compares in constant time.
impl PartialEq for SecretHash {
    fn eq(&self, other: &Self) -> bool {
        u128::from_ne_bytes(self.0).ct_eq(&u128::from_ne_bytes(other.0)).into()
    }
}

/// The first 128 bits of the SHA-256 of `parts`, joined.
#[inline]
pub(crate) fn digest(parts: &[&[u8]]) -> [u8; 16] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
    }
    first_half(hasher.finalize().into())
}

fn first_half(bytes: [u8; 32]) -> [u8; 16] {
    core::array::from_fn(|i| bytes[i])
}

/// A handle's right to a session.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) id: Id,
    pub(crate) secret: Secret,
    pub(crate) purpose: Purpose,
    /// The session's epoch once the secret has been checked. The claim holds while that lasts.
    pub(crate) epoch: Option<u32>,
    pub(crate) source: Source,
}

/// Where a claim's secret came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// The client sent it.
    Presented,
    /// This handle made it, and nobody else has seen it.
    Fresh,
    /// This handle made it and gave it out.
    HandedOut,
}

impl Claim {
    pub(crate) fn parse(text: &[u8], purpose: Purpose) -> Option<Self> {
        let [id, secret] = parse_token(text)?;
        let (id, secret) = (Id::from_bytes(id), Secret(secret));
        Some(Self { id, secret, purpose, epoch: None, source: Source::Presented })
    }

    /// The claim to a session that is about to be created.
    pub(crate) fn fresh(rng: &impl crate::Rng) -> Result<Self, crate::NoEntropy> {
        let mut parts = [[0; 16]; 2];
        rng.fill(parts.as_flattened_mut())?;
        let (id, secret) = (Id::from_bytes(parts[0]), Secret(parts[1]));
        Ok(Self { id, secret, purpose: Purpose::Session, epoch: Some(0), source: Source::Fresh })
    }

    pub(crate) fn hash(&self) -> SecretHash {
        self.secret.hash(self.id, self.purpose)
    }

    pub(crate) fn parts(&self) -> [[u8; 16]; 2] {
        [*self.id.as_bytes(), self.secret.0]
    }
}
