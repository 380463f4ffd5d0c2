//! A walk of the due index yields each due record once.

use alloc::collections::BTreeMap;

use seshen_core::store::{Key, Record};
use seshen_core::{Id, Timestamp};

use crate::check::{Checked, ensure};
use crate::rig::{Rig, at, current, delete, postpone};

async fn fill(
    rig: &Rig,
    count: usize,
    due: fn(u64) -> Timestamp,
) -> Checked<BTreeMap<Id, (Key, Record)>> {
    let mut records = BTreeMap::new();
    for number in 0..count as u64 {
        let (key, record) = rig.create(due(number)).await?;
        records.insert(key.id, (key, record));
    }
    Ok(records)
}

/// Enough for several pages, and few enough for a store that syncs each write.
fn several(rig: &Rig) -> usize {
    rig.limits.records.min(40)
}

pub(super) async fn due_lists_exactly_what_is_due(rig: &Rig) -> Checked {
    rig.promise(
        "A walk lists the records due at or before its bound, and all of them at the latest time.",
        "`due`: the bound is inclusive.",
    );
    let like = rig.key();
    rig.walk(&like, Timestamp::MAX, 10).yields([]).await?;
    let mut ids = [like.id; 3];
    for (id, due) in ids.iter_mut().zip([at(99), at(100), at(101)]) {
        *id = rig.create(due).await?.0.id;
    }
    for (by, count) in [(at(98), 0), (at(100), 2), (at(100), 2), (Timestamp::MAX, 3)] {
        rig.walk(&like, by, 10).yields(ids[..count].iter().copied()).await?;
    }
    Ok(())
}

pub(super) async fn pages_of_any_size_yield_each_record_once(rig: &Rig) -> Checked {
    rig.promise(
        "A walk yields each due record once, in pages no longer than the limit.",
        "`due`: the cursor, and a limit as large as `usize::MAX`.",
    );
    let count = rig.limits.records;
    let records = fill(rig, count, |number| at(number * 7 % 64)).await?;
    for limit in [1, 3, count - 1, count, count + 1, usize::MAX] {
        rig.walk(&rig.key(), at(100), limit).yields(records.keys().copied()).await?;
    }
    Ok(())
}

pub(super) async fn pages_split_records_due_at_one_time(rig: &Rig) -> Checked {
    rig.promise(
        "A walk yields each record once, even if more are due at one time than fit a page.",
        "`due`: a cursor needs the id as well as the time.",
    );
    let records = fill(rig, several(rig), |_| at(100)).await?;
    rig.walk(&rig.key(), at(100), 3).yields(records.into_keys()).await
}

pub(super) async fn walk_survives_deleting_what_it_saw(rig: &Rig) -> Checked {
    rig.promise(
        "A walk misses nothing when the caller deletes records that it has seen.",
        "`due`: a cursor cannot be an offset, or rely on its record still being there.",
    );
    sweep(rig, async |key, record| rig.apply(key, delete(current(record))).await).await
}

pub(super) async fn walk_survives_postponing_what_it_saw(rig: &Rig) -> Checked {
    rig.promise(
        "A walk misses nothing when the caller reschedules records that it has seen.",
        "`due`: a cursor cannot be an offset, or look up its record's due time again.",
    );
    sweep(rig, async |key, record| rig.touches(key, postpone(record, at(500)), true).await).await
}

/// Walks as the housekeeper does, acting on two of every three records as they come.
async fn sweep(rig: &Rig, act: impl AsyncFn(&Key, &Record) -> Checked) -> Checked {
    let records = fill(rig, several(rig), |number| at(number / 5)).await?;
    let mut left = records.clone();
    let mut walk = rig.walk(&rig.key(), at(100), 2);
    let mut turns = [true, true, false].into_iter().cycle();
    while let Some(ids) = walk.page().await? {
        for id in ids.iter().filter(|_| turns.next() == Some(true)) {
            if let Some((key, record)) = left.remove(id) {
                act(&key, &record).await?;
            }
        }
    }
    walk.yields(records.into_keys()).await?;
    rig.walk(&rig.key(), at(100), 2).yields(left.into_keys()).await
}

pub(super) async fn walk_survives_new_records(rig: &Rig) -> Checked {
    rig.promise(
        "A walk yields each unchanged record once, while other records are created.",
        "`due`: a cursor cannot be an offset.",
    );
    let count = several(rig) / 2;
    let records = fill(rig, count, |number| at(50 + number)).await?;
    let mut walk = rig.walk(&rig.key(), at(100), 2);
    let mut added = 0;
    while let Some(ids) = walk.page().await? {
        if !ids.is_empty() && added < count {
            rig.create(at(0)).await?;
            added += 1;
        }
    }
    let missed = records.keys().filter(|id| !walk.seen.contains(id)).count();
    ensure!(missed == 0, "a walk missed {missed} of {count} due ids");
    Ok(())
}

pub(super) async fn walk_does_not_page_through_the_rest(rig: &Rig) -> Checked {
    rig.promise(
        "The cost of a walk does not grow with the records that are not due.",
        "`due`: it needs an index in order of due time, not a filter over every key.",
    );
    let (key, _) = rig.create(at(100)).await?;
    let pages = async || -> Checked<usize> {
        let mut walk = rig.walk(&key, at(100), 1);
        walk.yields([key.id]).await?;
        Ok(walk.pages)
    };
    let alone = pages().await?;
    let others = fill(rig, several(rig) - 1, |_| at(101)).await?.len();
    let crowded = pages().await?;
    ensure!(crowded <= alone + 2, "{others} more records took it from {alone} to {crowded} pages");
    Ok(())
}
