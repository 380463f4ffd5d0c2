//! Readers for values as people type them, for use with `#[serde(deserialize_with)]`.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use serde::de::{Deserialize, Deserializer, Error, IntoDeserializer, Visitor};

/// Reads `5s`, `5000ms`, `1m`, `1h 30m`, or a bare number of seconds.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = deserializer.deserialize_any(Text("a duration such as \"30m\""))?;
    let parsed = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // To humantime `30M` is thirty months, which is not what anyone means by it here.
        Err(_) => humantime::parse_duration(&text.trim().to_lowercase()).ok(),
    };
    let hint = "write it like 30s, 500ms, 1h 30m, or as a number of seconds";
    parsed.ok_or_else(|| Error::custom(format!("{text:?} is not a duration: {hint}")))
}

pub(super) fn some_duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}

pub(super) fn some_size<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<usize>, D::Error> {
    let text = deserializer.deserialize_any(Text("a size such as \"1 MiB\""))?;
    let size = text.trim().parse::<bytesize::ByteSize>().ok();
    let size = size.and_then(|size| size.as_u64().try_into().ok());
    let hint = "write it like 64 KiB, 1 MB, or as a number of bytes";
    size.map(Some).ok_or_else(|| Error::custom(format!("{text:?} is not a size: {hint}")))
}

pub(super) fn some_count<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<usize>, D::Error> {
    let text = deserializer.deserialize_any(Text("a whole number"))?;
    let count = text.trim().parse().map(Some);
    count.map_err(|_| Error::custom(format!("{text:?} is not a whole number")))
}

pub(super) fn some_switch<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<bool>, D::Error> {
    let text = deserializer.deserialize_any(Text("true or false"))?;
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(Some(true)),
        "false" | "no" | "off" | "0" => Ok(Some(false)),
        _ => Err(Error::custom(format!("{text:?} is neither true nor false"))),
    }
}

pub(super) fn some_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    deserializer.deserialize_any(Text("text")).map(Some)
}

/// Reads one of an enum's words, in any case. By way of text, so that an error lists them.
pub(super) fn some_choice<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let word = deserializer.deserialize_any(Text("a word"))?;
    T::deserialize(word.trim().to_lowercase().replace('-', "_").into_deserializer()).map(Some)
}

pub(super) fn entries<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<(String, T)>, D::Error> {
    Ok(BTreeMap::deserialize(deserializer)?.into_iter().collect())
}

/// Takes a string, a number or a switch as text, and says what it expects otherwise.
struct Text(&'static str);

macro_rules! as_text {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<String, E> {
            Ok(value.to_string())
        }
    )*};
}

impl Visitor<'_> for Text {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    as_text!(visit_str(&str) visit_bool(bool) visit_u64(u64) visit_i64(i64) visit_f64(f64));
}
