//! Typed attribute names, and the codecs that turn values into tagged bytes.

mod faithful;

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::any::type_name;
use core::fmt;
use core::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::sealed::Codec;
use crate::{Error, Result};

const JSON: u8 = 0;
const POSTCARD: u8 = 1;

/// An attribute's name together with its type, so that the compiler checks every use.
///
/// ```
/// use seshen_core::{Attribute, Postcard};
///
/// const CART: Attribute<Vec<u32>> = Attribute::new("cart");
/// const LEVEL: Attribute<u8, Postcard> = Attribute::postcard("level", 1);
/// ```
pub struct Attribute<T, C = Json> {
    name: &'static str,
    codec: C,
    value: PhantomData<fn(T) -> T>,
}

impl<T> Attribute<T> {
    /// An attribute stored as JSON, like one that is named by a string.
    pub const fn new(name: &'static str) -> Self {
        Self { name, codec: Json, value: PhantomData }
    }
}

impl<T> Attribute<T, Postcard> {
    /// An attribute stored with postcard, which is compact and links no JSON code.
    ///
    /// Postcard cannot tell that a type has changed, so change `version` whenever `T` does. A
    /// value of another version is then an error, not a misreading.
    pub const fn postcard(name: &'static str, version: u8) -> Self {
        Self { name, codec: Postcard { version }, value: PhantomData }
    }
}

impl<T, C: Copy> Clone for Attribute<T, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, C: Copy> Copy for Attribute<T, C> {}

impl<T, C> fmt::Debug for Attribute<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Attribute").field(&self.name).finish()
    }
}

/// Names an attribute of type `T`: a string, or an [`Attribute`].
pub trait AttributeName<T> {
    /// The name, and the codec of the value.
    #[doc(hidden)]
    fn parts(&self) -> (&str, impl Codec);
}

impl<T> AttributeName<T> for &str {
    fn parts(&self) -> (&str, impl Codec) {
        (self, Json)
    }
}

impl<T> AttributeName<T> for &String {
    fn parts(&self) -> (&str, impl Codec) {
        (self.as_str(), Json)
    }
}

impl<T> AttributeName<T> for String {
    fn parts(&self) -> (&str, impl Codec) {
        (self.as_str(), Json)
    }
}

impl<T, C: Codec> AttributeName<T> for Attribute<T, C> {
    fn parts(&self) -> (&str, impl Codec) {
        (self.name, self.codec)
    }
}

pub(crate) fn name<T>(key: &impl AttributeName<T>) -> &str {
    key.parts().0
}

/// Appends the tagged bytes of `value` to `out`.
pub(crate) fn encode<T: Serialize>(
    key: &impl AttributeName<T>,
    value: &T,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (name, codec) = key.parts();
    codec.encode(value, out).map_err(|problem| Error::Value { name: name.into(), problem })
}

pub(crate) fn decode<T: DeserializeOwned>(
    key: &impl AttributeName<T>,
    tagged: Option<&[u8]>,
) -> Result<Option<T>> {
    let (name, codec) = key.parts();
    let value = tagged.map(|tagged| codec.decode(tagged)).transpose();
    value.map_err(|problem| Error::Value { name: name.into(), problem })
}

mod sealed {
    use super::{Box, DeserializeOwned, Serialize, Vec};

    pub trait Codec: Copy {
        fn encode<T: Serialize>(self, value: &T, out: &mut Vec<u8>) -> Result<(), Box<str>>;
        fn decode<T: DeserializeOwned>(self, tagged: &[u8]) -> Result<T, Box<str>>;
    }
}

/// The default codec. It refuses a value that JSON would change, such as NaN or `Some(None)`.
#[derive(Clone, Copy, Debug)]
pub struct Json;

impl Codec for Json {
    fn encode<T: Serialize>(self, value: &T, out: &mut Vec<u8>) -> Result<(), Box<str>> {
        let describe = |error: serde_json::Error| error.to_string().into_boxed_str();
        out.push(JSON);
        if faithful::check(value, out).map_err(describe)? {
            return Ok(());
        }
        #[cfg(feature = "std")]
        serde_json::to_writer(out, value).map_err(describe)?;
        #[cfg(not(feature = "std"))]
        out.append(&mut serde_json::to_vec(value).map_err(describe)?);
        Ok(())
    }

    fn decode<T: DeserializeOwned>(self, tagged: &[u8]) -> Result<T, Box<str>> {
        let json = tagged.strip_prefix(&[JSON]).ok_or("it was not stored as JSON")?;
        serde_json::from_slice(json).map_err(|error| mismatch(type_name::<T>(), &error))
    }
}

/// Serde's own message quotes the value, which may be a secret, and errors end up in logs.
fn mismatch(wanted: &str, error: &serde_json::Error) -> Box<str> {
    format!("it does not read as `{wanted}`, at byte {} of its JSON", error.column()).into()
}

/// The codec of [`Attribute::postcard`].
#[derive(Clone, Copy, Debug)]
pub struct Postcard {
    version: u8,
}

impl Codec for Postcard {
    fn encode<T: Serialize>(self, value: &T, out: &mut Vec<u8>) -> Result<(), Box<str>> {
        out.extend([POSTCARD, self.version]);
        crate::record::append(value, out).map_err(|_| "postcard cannot encode this type".into())
    }

    fn decode<T: DeserializeOwned>(self, tagged: &[u8]) -> Result<T, Box<str>> {
        let bytes = tagged.strip_prefix(&[POSTCARD, self.version]);
        match postcard::take_from_bytes(bytes.ok_or("it has another codec or version")?) {
            Ok((value, [])) => Ok(value),
            _ => Err("it is not of this type".into()),
        }
    }
}
