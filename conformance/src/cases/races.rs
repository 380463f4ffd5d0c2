//! Each call is atomic. The calls of a race are in flight together, on both nodes.

use alloc::vec::Vec;

use futures_util::future::{join, try_join, try_join_all};
use seshen_core::store::{Expect, Key, Known, Loaded, Record, Store, Swapped, Touch};

use crate::check::{Checked, Happened, ensure, same};
use crate::rig::{Rig, access, accessed, at, current, delete, put};
use crate::turns::{after, yield_now};

const ROUNDS: usize = 8;

fn racers(rig: &Rig) -> usize {
    rig.limits.concurrency.min(16)
}

/// Runs two calls together, giving one or the other a start that depends on the round.
async fn race<A, B, E>(
    round: usize,
    first: impl Future<Output = Result<A, E>>,
    second: impl Future<Output = Result<B, E>>,
) -> Result<(A, B), E> {
    let half = ROUNDS / 2;
    try_join(after(round.saturating_sub(half), first), after(half.saturating_sub(round), second))
        .await
}

/// Races writes with one expectation, and returns the only one that applied.
async fn one_writer_wins(rig: &Rig, key: &Key, expect: Expect) -> Checked<Record> {
    let records: Vec<_> = (0..racers(rig)).map(|_| rig.record()).collect();
    let due = |number| at(100 + number as u64);
    let swaps = records
        .iter()
        .enumerate()
        .map(|(number, record)| rig.node(number).swap(key, put(expect, record, due(number))));
    let outcomes = try_join_all(swaps).await?;
    let winners: Vec<_> = (0..records.len()).filter(|n| outcomes[*n] == Swapped::Applied).collect();
    let [winner] = winners[..] else {
        let (count, all) = (winners.len(), records.len());
        return Err(Happened(alloc::format!("{count} of {all} racing swaps applied")));
    };
    for outcome in outcomes.into_iter().filter(|outcome| *outcome != Swapped::Applied) {
        same("a swap that lost", outcome, Swapped::Conflict(Some(records[winner].clone())))?;
    }
    rig.holds(key, Some(&records[winner])).await?;
    rig.is_due(key, Some(due(winner))).await?;
    Ok(records[winner].clone())
}

pub(super) async fn one_racing_create_wins(rig: &Rig) -> Checked {
    rig.promise(
        "Of simultaneous creates, one applies and the others see its record.",
        "`swap`: the check and the write must be one atomic step.",
    );
    for _ in 0..ROUNDS {
        one_writer_wins(rig, &rig.key(), Expect::Absent).await?;
    }
    Ok(())
}

pub(super) async fn one_racing_replace_wins(rig: &Rig) -> Checked {
    rig.promise(
        "Of simultaneous replaces of one version, one applies and the others see its record.",
        "`swap`: the check and the write must be one atomic step.",
    );
    let (key, mut record) = rig.create(at(50)).await?;
    for _ in 0..ROUNDS {
        record = one_writer_wins(rig, &key, current(&record)).await?;
    }
    Ok(())
}

pub(super) async fn one_racing_delete_wins(rig: &Rig) -> Checked {
    rig.promise(
        "Of simultaneous deletes, one applies, so that a session ends once.",
        "`swap` with no `put`: report whether this call removed the record.",
    );
    for _ in 0..ROUNDS {
        let (key, record) = rig.create(at(100)).await?;
        let deletes = (0..racers(rig)).map(|n| rig.node(n).swap(&key, delete(current(&record))));
        let outcomes = try_join_all(deletes).await?;
        let applied = outcomes.iter().filter(|outcome| **outcome == Swapped::Applied).count();
        ensure!(applied == 1, "{applied} of {} racing deletes applied", outcomes.len());
    }
    Ok(())
}

pub(super) async fn racing_touches_keep_the_latest(rig: &Rig) -> Checked {
    rig.promise(
        "Simultaneous touches all succeed, and leave the latest times.",
        "`touch`: reading the stored time and writing the later one must be one atomic step.",
    );
    let (key, record) = rig.create(at(0)).await?;
    let latest = racers(rig) as u64;
    let touches = (1..=latest).rev().enumerate().map(|(number, millis)| {
        let time = Some(at(millis));
        rig.node(number).touch(&key, Touch { version: record.version, accessed: time, due: time })
    });
    ensure!(!try_join_all(touches).await?.contains(&false), "a touch denied the current version");
    rig.holds(&key, Some(&accessed(&record, at(latest)))).await?;
    rig.is_due(&key, Some(at(latest))).await
}

pub(super) async fn touch_never_disturbs_a_writer(rig: &Rig) -> Checked {
    rig.promise(
        "A touch neither makes a simultaneous write conflict nor undoes it, and is not lost to it.",
        "`touch` and `swap`: neither may write back what it read earlier.",
    );
    let (key, mut record) = rig.create(at(100)).await?;
    for round in 0..ROUNDS {
        let (next, time) = (rig.record(), at(1 + round as u64));
        let write = rig.node(0).swap(&key, put(current(&record), &next, at(100)));
        let (written, touched) =
            race(round, write, rig.node(1).touch(&key, access(&record, time))).await?;
        same("a write beside a touch", written, Swapped::Applied)?;
        record = accessed(&next, if touched { time } else { record.accessed });
        rig.holds(&key, Some(&record)).await?;
    }
    Ok(())
}

pub(super) async fn touch_never_undoes_a_delete(rig: &Rig) -> Checked {
    rig.promise(
        "A touch beside a delete leaves no record and no due entry.",
        "`touch`: the version check and the write must be one atomic step.",
    );
    for round in 0..ROUNDS {
        let (key, record) = rig.create(at(100)).await?;
        let touch = Touch { version: record.version, accessed: Some(at(7)), due: Some(at(200)) };
        let removal = rig.node(0).swap(&key, delete(current(&record)));
        let (removed, _) = race(round, removal, rig.node(1).touch(&key, touch)).await?;
        same("a delete beside a touch", removed, Swapped::Applied)?;
        rig.holds(&key, None).await?;
        rig.is_due(&key, None).await?;
    }
    Ok(())
}

pub(super) async fn either_the_access_or_the_expiry_wins(rig: &Rig) -> Checked {
    rig.promise(
        "Of a load that touches and a simultaneous expiry, exactly one succeeds.",
        "`load` and `swap`: both must check and change the last access in one atomic step.",
    );
    for round in 0..ROUNDS {
        let (key, record) = rig.create(at(100)).await?;
        let known = Known { version: record.version, touch: Some(at(7)) };
        let expiry = rig.node(0).swap(&key, delete(Expect::Untouched(record.version, at(0))));
        let outcome = race(round, expiry, rig.node(1).load(&key, Some(known))).await?;
        let expired = (Swapped::Applied, Loaded::Missing);
        let kept = Swapped::Conflict(Some(accessed(&record, at(7))));
        let used = (kept, Loaded::Unchanged { accessed: at(7) });
        ensure!(outcome == expired || outcome == used, "the two calls gave {outcome:?}");
    }
    Ok(())
}

pub(super) async fn load_never_sees_half_a_write(rig: &Rig) -> Checked {
    rig.promise(
        "A load beside a replace finds the old record or the new one.",
        "`swap`: write aside and switch over; never delete or truncate first.",
    );
    let size = rig.limits.record_size.min(64 << 10) / 2;
    let (key, mut old) = rig.create(at(100)).await?;
    for round in 0..ROUNDS {
        let new = rig.record_of(size - round);
        let write = rig.apply(&key, put(current(&old), &new, at(100)));
        let read = async {
            for _ in 0..4 {
                let loaded = rig.node(1).load(&key, None).await?;
                let whole =
                    matches!(&loaded, Loaded::Found(found) if [&old, &new].contains(&found));
                ensure!(whole, "a load gave {loaded:?}, between {old:?} and {new:?}");
                yield_now().await;
            }
            Ok(())
        };
        race(round, write, read).await?;
        old = new;
    }
    Ok(())
}

pub(super) async fn simultaneous_calls_get_their_own_answers(rig: &Rig) -> Checked {
    rig.promise(
        "Many calls in flight on different keys each get their own answer.",
        "Batching, pipelining and pooling: replies must go back in order.",
    );
    let visitors = (0..rig.limits.concurrency.min(rig.limits.records)).map(async |_| {
        let (key, first) = rig.create(at(100)).await?;
        let stale = rig.conflicts(&key, delete(Expect::Absent), Some(&first));
        let (stale, loaded) = join(stale, rig.holds(&key, Some(&first))).await;
        stale.and(loaded)?;
        rig.touches(&key, access(&first, at(7)), true).await?;
        rig.apply(&key, delete(current(&first))).await?;
        rig.holds(&key, None).await
    });
    try_join_all(visitors).await.map(drop)
}
