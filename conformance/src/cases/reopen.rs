//! What a durable store acknowledged is there when it is opened again.

use alloc::vec::Vec;

use seshen_core::store::{Expect, Key, Kind, Loaded, Store, Touch};

use crate::check::{Checked, ensure};
use crate::rig::{Rig, accessed, at, current, delete, put};

pub(super) async fn records_survive(rig: &mut Rig) -> Checked {
    rig.promise(
        "Records of every kind and namespace keep their version, times and data on reopening.",
        "What `swap` writes before it returns, and what opening reads back.",
    );
    let key = rig.key();
    let elsewhere = Key { namespace: rig.other_namespace()?, ..key };
    let keys = Kind::ALL.map(|kind| Key { kind, ..key }).into_iter().chain([elsewhere]);
    let sizes = [rig.limits.record_size, 1, 24, 24];
    let mut records = Vec::new();
    for ((key, size), number) in keys.zip(sizes).zip(1..) {
        let (record, due) = (accessed(&rig.record_of(size), at(number)), at(100 + number));
        rig.apply(&key, put(Expect::Absent, &record, due)).await?;
        records.push((key, record, due));
    }
    for _ in 0..2 {
        rig.reopen().await?;
        for (key, record, due) in &records {
            rig.holds(key, Some(record)).await?;
            rig.is_due(key, Some(*due)).await?;
        }
    }
    Ok(())
}

pub(super) async fn only_the_last_write_survives(rig: &mut Rig) -> Checked {
    rig.promise(
        "After reopening, a record is as its last applied swap left it, and swaps check against it.",
        "Recovery: versions are random, so they cannot tell which write came last.",
    );
    let (key, mut record) = rig.create(at(100)).await?;
    for round in 0..3 {
        let (stale, due) = (record.clone(), at(90 - round));
        for _ in 0..3 {
            let next = rig.record();
            rig.apply(&key, put(current(&record), &next, due)).await?;
            record = next;
        }
        rig.conflicts(&key, put(current(&stale), &rig.record(), at(500)), Some(&record)).await?;
        rig.reopen().await?;
        rig.conflicts(&key, put(Expect::Absent, &rig.record(), at(500)), Some(&record)).await?;
        rig.conflicts(&key, delete(current(&stale)), Some(&record)).await?;
        rig.is_due(&key, Some(due)).await?;
    }
    Ok(())
}

pub(super) async fn deleted_records_stay_deleted(rig: &mut Rig) -> Checked {
    rig.promise(
        "A deleted record does not come back on reopening, in any of its versions.",
        "`swap` with no `put`: a delete must be as durable as a write.",
    );
    let ((key, first), second) = (rig.create(at(100)).await?, rig.record());
    let (neighbour, kept) = rig.create(at(100)).await?;
    rig.reopen().await?;
    rig.apply(&key, put(current(&first), &second, at(200))).await?;
    rig.apply(&key, delete(current(&second))).await?;
    rig.reopen().await?;
    rig.holds(&key, None).await?;
    rig.is_due(&key, None).await?;
    rig.holds(&neighbour, Some(&kept)).await?;

    let third = rig.record();
    rig.apply(&key, put(Expect::Absent, &third, at(300))).await?;
    rig.reopen().await?;
    rig.holds(&key, Some(&third)).await
}

pub(super) async fn touch_survives_or_is_undone(rig: &mut Rig) -> Checked {
    rig.promise(
        "Reopening may undo a touch, but not the record, nor an access that a swap has kept.",
        "Where `touch` writes, and the last access that `swap` stores.",
    );
    let (key, old) = rig.create(at(100)).await?;
    let touch = |time| Touch { version: old.version, accessed: Some(time), due: Some(at(200)) };
    rig.touches(&key, touch(at(7)), true).await?;
    rig.reopen().await?;
    let loaded = rig.store().load(&key, None).await?;
    let either = [at(0), at(7)].map(|time| Loaded::Found(accessed(&old, time)));
    ensure!(either.contains(&loaded), "a load gave {loaded:?}, not one of {either:?}");
    if rig.is_due(&key, Some(at(100))).await.is_err() {
        rig.is_due(&key, Some(at(200))).await?;
    }

    rig.touches(&key, touch(at(9)), true).await?;
    let new = rig.record();
    rig.apply(&key, put(current(&old), &new, at(300))).await?;
    rig.reopen().await?;
    rig.holds(&key, Some(&accessed(&new, at(9)))).await
}

pub(super) async fn due_index_survives(rig: &mut Rig) -> Checked {
    rig.promise(
        "After reopening, a walk finds every due record, though none has been loaded.",
        "Opening: it must restore the due index, or old sessions are never swept.",
    );
    let mut due = Vec::new();
    for number in 0..rig.limits.records.min(40) as u64 {
        let (key, _) = rig.create(at(100 + number % 2)).await?;
        due.extend((number % 2 == 0).then_some(key.id));
    }
    rig.reopen().await?;
    rig.walk(&rig.key(), at(100), 3).yields(due).await
}
