//! A full store refuses new records, loses none, and still lets sessions end.

use alloc::vec::Vec;

use seshen_core::store::{Expect, Failure, Key, Kind, Record, Store, Swap, Urgency, Version};

use crate::check::{Checked, Happened, ensure, same};
use crate::rig::{Rig, access, at, current, delete, put};

const SIZE: usize = 200;

/// The same for a key whenever it is asked for, so that a device need not keep the records.
fn record_for(key: &Key) -> Record {
    let id = u128::from_be_bytes(*key.id.as_bytes());
    let data: Vec<u8> = key.id.as_bytes().iter().copied().cycle().take(SIZE).collect();
    Record { version: Version(id as u64), accessed: at(0), data: data[..].into() }
}

/// Creates records until one is refused, and returns the keys of the others.
async fn fill(rig: &Rig) -> Checked<impl Iterator<Item = Key> + Clone> {
    let mut ids = Vec::new();
    while ids.len() < 30_000 {
        let key = rig.key();
        match rig.store().swap(&key, put(Expect::Absent, &record_for(&key), at(100))).await {
            Ok(_) => ids.push(key.id),
            Err(error) => {
                same("the write that found no room", error.failure(), Failure::Full)?;
                ensure!(!ids.is_empty(), "an empty store refused {SIZE} bytes");
                rig.holds(&key, None).await?;
                rig.is_due(&key, None).await?;
                return Ok(ids.into_iter().map(move |id| Key { id, ..key }));
            }
        }
    }
    Err(Happened(alloc::format!("{} records did not fill the store", ids.len())))
}

pub(super) async fn full_store_refuses_and_loses_nothing(rig: &Rig) -> Checked {
    rig.promise(
        "A write that finds no room fails as `Full`, and every stored record stays usable.",
        "`swap`: the kind of error, and that nothing is evicted or half written.",
    );
    for key in fill(rig).await? {
        let record = record_for(&key);
        rig.holds(&key, Some(&record)).await?;
        rig.touches(&key, access(&record, at(7)), true).await?;
    }
    Ok(())
}

pub(super) async fn failed_growth_keeps_the_old_record(rig: &Rig) -> Checked {
    rig.promise(
        "A replace that finds no room leaves the old record.",
        "`swap`: make sure of the room before giving up the old record.",
    );
    for key in fill(rig).await?.take(4) {
        let (old, large) = (record_for(&key), rig.record_of(rig.limits.record_size));
        match rig.store().swap(&key, put(current(&old), &large, at(200))).await {
            Ok(_) => rig.holds(&key, Some(&large)).await?,
            Err(error) => {
                same("a replace that found no room", error.failure(), Failure::Full)?;
                rig.holds(&key, Some(&old)).await?;
                rig.is_due(&key, Some(at(100))).await?;
            }
        }
    }
    Ok(())
}

pub(super) async fn sessions_end_in_a_full_store(rig: &Rig) -> Checked {
    rig.promise(
        "In a full store a lease can be taken and sessions can end, which makes room again.",
        "`swap`: keep a reserve for `Urgency::Ending` and `Urgency::Cleanup`.",
    );
    let keys = fill(rig).await?;
    let lease = put(Expect::Absent, &rig.record_of(8), at(100));
    let lease_key = Key { kind: Kind::Lease, ..rig.key() };
    rig.apply(&lease_key, Swap { urgency: Urgency::Cleanup, ..lease }).await?;
    for (key, urgency) in keys.zip([Urgency::Ending, Urgency::Cleanup].into_iter().cycle()) {
        let (old, tombstone) = (record_for(&key), rig.record_of(SIZE + 16));
        rig.apply(&key, Swap { urgency, ..put(current(&old), &tombstone, at(50)) }).await?;
        rig.holds(&key, Some(&tombstone)).await?;
        rig.apply(&key, Swap { urgency, ..delete(current(&tombstone)) }).await?;
    }
    rig.create(at(100)).await.map(drop)
}
