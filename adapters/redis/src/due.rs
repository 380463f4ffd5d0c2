//! Walks the due index, shard by shard, and within a shard by due time and then id.

use futures_util::future::try_join_all;
use seshen_core::Id;
use seshen_core::store::{Cursor, Due, Page, StoreError};

use crate::error::Cause;
use crate::layout::Shard;
use crate::request::Request;
use crate::router::Router;

/// The most ids in a page, so that no listing holds up the server.
const MAX_PAGE: usize = 1000;

/// A member of an index and its score.
type Entry = (Vec<u8>, f64);

pub(crate) async fn page(router: &Router, query: &Due) -> Result<Page, StoreError> {
    let (first, mut after) = match &query.cursor {
        None => (Shard(0), None),
        Some(cursor) => decode(cursor).map(|(shard, entry)| (shard, Some(entry)))?,
    };
    let mut shards = router.context.topology.layout().parts().skip(first.0.into());
    let mut room = query.limit.clamp(1, MAX_PAGE);
    let mut ids = Vec::new();
    // Asking more shards each time crosses a Cluster's empty index in five round trips, and fetches
    // little in vain from a full one.
    for width in [1, 4, 16, 64, Shard::COUNT] {
        let window = shards.by_ref().take(width);
        let lists = window.map(|shard| list(router, query, shard, after.take(), room));
        for (shard, entries) in try_join_all(lists).await? {
            for entry in entries {
                ids.extend(entry.0.as_slice().try_into().map(Id::from_bytes));
                room -= 1;
                if room == 0 {
                    return Ok(Page { ids, next: Some(encode(shard, &entry)) });
                }
            }
        }
    }
    Ok(Page { ids, next: None })
}

async fn list(
    router: &Router,
    query: &Due,
    shard: Shard,
    after: Option<Entry>,
    limit: usize,
) -> Result<(Shard, Vec<Entry>), StoreError> {
    let index = router.context.topology.layout().index(&query.namespace, query.kind, shard);
    let by = query.by.as_millis();
    let mut command = Box::new(redis::Cmd::with_capacity(9, 128));
    match after {
        None => {
            command.arg("ZRANGE").arg(index.as_bytes()).arg("-inf").arg(by).arg("BYSCORE");
            command.arg("LIMIT").arg(0).arg(limit).arg("WITHSCORES");
        }
        Some((member, score)) => {
            command.arg("EVAL").arg(include_str!("resume.lua")).arg(1).arg(index.as_bytes());
            command.arg(by).arg(limit).arg(score).arg(member);
        }
    }
    let reply = router.call(shard, &Request::Query(command).into()).await?;
    let entries = redis::from_redis_value(reply)
        .map_err(|_| Cause::new("Redis listed a due index in an unknown form").unavailable())?;
    Ok((shard, entries))
}

fn encode(shard: Shard, (member, score): &Entry) -> Cursor {
    Cursor([&[shard.0][..], &score.to_be_bytes(), member].concat())
}

fn decode(cursor: &Cursor) -> Result<(Shard, Entry), StoreError> {
    let Some((&[shard, score @ ..], member)) = cursor.0.split_first_chunk::<9>() else {
        return Err(Cause::new("the cursor is not from a Redis store").unavailable());
    };
    Ok((Shard(shard), (member.to_vec(), f64::from_be_bytes(score))))
}
