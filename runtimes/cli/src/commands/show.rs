use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use seshen_tokio::Id;

use super::list::Summary;
use super::scope;
use crate::output::{Report, row};
use crate::target::Manager;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The session's id, as `list` shows it
    id: Id,
}

#[derive(Serialize)]
pub(crate) struct Details {
    #[serde(flatten)]
    summary: Summary,
    attributes: BTreeMap<String, Exact<Box<RawValue>>>,
    /// The names of the attributes that only the application can decode, such as postcard's.
    opaque: Vec<String>,
}

pub(crate) async fn run(sessions: &Manager, Options { id }: Options) -> Result<Details> {
    let info = sessions.inspect(id).await?;
    let info = info.with_context(|| format!("no live session {id} {}", scope(sessions, None)))?;
    let (mut attributes, mut opaque) = (BTreeMap::new(), Vec::new());
    for name in info.names() {
        match info.get(name) {
            Ok(Some(json)) => drop(attributes.insert(name.into(), Exact { json, depth: 0 })),
            _ => opaque.push(name.into()),
        }
    }
    Ok(Details { summary: Summary::of(&info), attributes, opaque })
}

impl Report for Details {
    fn rows(&self) -> Vec<Vec<String>> {
        let mut rows = Vec::from(self.summary.fields().map(|(name, text)| row![name, text]));
        rows.extend(self.opaque.iter().map(|name| row!["not JSON", name]));
        let json = serde_json::to_string_pretty(&self.attributes).expect("the values are JSON");
        rows.extend([""].into_iter().chain(json.lines()).map(|line| row![line]));
        rows
    }
}

/// JSON that can be indented, with its numbers as stored. A `Value` would round a `u128`.
struct Exact<R> {
    json: R,
    depth: u8,
}

impl<R: std::ops::Deref<Target = RawValue>> Serialize for Exact<R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        /// Raw JSON can be nested deeply enough to overflow the stack.
        const MOST_INDENTED: u8 = 32;
        let (text, nested) = (self.json.get(), |json| Exact { json, depth: self.depth + 1 });
        if self.depth == MOST_INDENTED {
            self.json.serialize(serializer)
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
            serializer.collect_seq(items.into_iter().map(nested))
        } else if let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
            serializer.collect_map(members.into_iter().map(|(name, value)| (name, nested(value))))
        } else {
            self.json.serialize(serializer)
        }
    }
}
