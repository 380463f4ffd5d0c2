//! A swap applies exactly when the record is as expected.

use core::time::Duration;

use seshen_core::Timestamp;
use seshen_core::store::{Expect, Put, Record, Swap, Urgency};

use crate::check::Checked;
use crate::rig::{Rig, access, accessed, at, current, delete, put, put_with};

pub(super) async fn create_never_overwrites(rig: &Rig) -> Checked {
    rig.promise(
        "A swap that expects no record conflicts with one, returns it and changes nothing.",
        "`swap` with `Expect::Absent`: an insert, not an upsert.",
    );
    let (key, record) = rig.create(at(100)).await?;
    let other = accessed(&rig.record(), at(9));
    rig.conflicts(&key, put(Expect::Absent, &other, at(200)), Some(&record)).await?;
    rig.conflicts(&key, delete(Expect::Absent), Some(&record)).await?;
    rig.is_due(&key, Some(at(100))).await
}

pub(super) async fn replace_needs_the_current_version(rig: &Rig) -> Checked {
    rig.promise(
        "A replace applies to the current version. Any other conflicts, and changes nothing.",
        "`swap`: the version check, and that a conflict returns the stored record.",
    );
    let (key, first) = rig.create(at(100)).await?;
    let second = accessed(&rig.record(), at(3));
    rig.apply(&key, put(current(&first), &second, at(200))).await?;
    let late = accessed(&rig.record(), at(9));
    rig.conflicts(&key, put(current(&first), &late, at(300)), Some(&second)).await?;
    rig.is_due(&key, Some(at(200))).await
}

pub(super) async fn replace_never_creates(rig: &Rig) -> Checked {
    rig.promise(
        "A replace of a deleted record conflicts, so that no running request undoes a logout.",
        "`swap`: a missing record meets only `Expect::Absent`.",
    );
    let (key, record) = rig.create(at(100)).await?;
    rig.apply(&key, delete(current(&record))).await?;
    for expect in [current(&record), Expect::Untouched(record.version, at(9))] {
        rig.conflicts(&key, put(expect, &rig.record(), at(200)), None).await?;
    }
    rig.is_due(&key, None).await
}

pub(super) async fn delete_needs_the_current_version(rig: &Rig) -> Checked {
    rig.promise(
        "A delete applies once, to the current version, and removes the due entry.",
        "`swap` with no `put`: it is as conditional as a write.",
    );
    let (key, record) = rig.create(at(100)).await?;
    rig.conflicts(&key, delete(Expect::Version(rig.version())), Some(&record)).await?;
    rig.is_due(&key, Some(at(100))).await?;
    rig.apply(&key, delete(current(&record))).await?;
    rig.is_due(&key, None).await?;
    rig.conflicts(&key, delete(current(&record)), None).await
}

pub(super) async fn delete_of_nothing_applies_if_expected(rig: &Rig) -> Checked {
    rig.promise(
        "A delete that expects no record applies when there is none.",
        "`swap`: `Expect::Absent` with no `put`.",
    );
    let key = rig.key();
    rig.apply(&key, delete(Expect::Absent)).await?;
    rig.holds(&key, None).await?;
    rig.is_due(&key, None).await
}

pub(super) async fn deleted_key_starts_afresh(rig: &Rig) -> Checked {
    rig.promise(
        "A record created after a delete inherits nothing.",
        "`swap`: a delete must also drop the last access and the due time.",
    );
    let (key, old) = rig.create(at(200)).await?;
    rig.touches(&key, access(&old, at(50)), true).await?;
    rig.apply(&key, delete(current(&old))).await?;
    let new = rig.record();
    rig.apply(&key, put(Expect::Absent, &new, at(100))).await?;
    rig.conflicts(&key, delete(current(&old)), Some(&new)).await?;
    rig.is_due(&key, Some(at(100))).await
}

pub(super) async fn expiry_yields_to_a_later_access(rig: &Rig) -> Checked {
    rig.promise(
        "`Expect::Untouched` applies only to that version, with no access after that time.",
        "`swap`: compare the last access too, or a session in use on another node expires.",
    );
    let (key, record) = rig.create(at(100)).await?;
    rig.touches(&key, access(&record, at(10)), true).await?;
    let (touched, tombstone) = (accessed(&record, at(10)), accessed(&rig.record(), at(10)));
    for stale in
        [Expect::Untouched(record.version, at(9)), Expect::Untouched(rig.version(), at(10))]
    {
        rig.conflicts(&key, put(stale, &tombstone, at(200)), Some(&touched)).await?;
        rig.conflicts(&key, delete(stale), Some(&touched)).await?;
    }
    rig.apply(&key, put(Expect::Untouched(record.version, at(10)), &tombstone, at(200))).await?;
    rig.apply(&key, delete(Expect::Untouched(tombstone.version, at(11)))).await?;
    rig.holds(&key, None).await
}

pub(super) async fn replace_keeps_the_later_access(rig: &Rig) -> Checked {
    rig.promise(
        "A replace keeps the later of the stored last access and its own.",
        "`swap`: the writer may not have seen another node's touch.",
    );
    let (key, first) = rig.create(at(100)).await?;
    rig.touches(&key, access(&first, at(10)), true).await?;
    let second = accessed(&rig.record(), at(5));
    rig.apply(&key, put(current(&first), &second, at(100))).await?;
    rig.holds(&key, Some(&accessed(&second, at(10)))).await?;
    let third = accessed(&rig.record(), at(11));
    rig.apply(&key, put(current(&second), &third, at(100))).await?;
    rig.holds(&key, Some(&third)).await
}

pub(super) async fn replace_moves_the_due_time_either_way(rig: &Rig) -> Checked {
    rig.promise(
        "A replace sets the due time, even to an earlier one.",
        "`swap`: remove the old entry of the due index, and add the new one.",
    );
    let (key, mut record) = rig.create(at(100)).await?;
    for due in [at(200), at(50), at(50)] {
        let next = rig.record();
        rig.apply(&key, put(current(&record), &next, due)).await?;
        rig.is_due(&key, Some(due)).await?;
        record = next;
    }
    Ok(())
}

pub(super) async fn kept_due_time_stays_in_the_index(rig: &Rig) -> Checked {
    rig.promise(
        "Under `amends` a record has its old due time or its new one, and never none.",
        "`swap`: the hint applies only when a record is replaced.",
    );
    let (key, first, second) = (rig.key(), rig.record(), rig.record());
    let keeping = |expect, record, due| {
        put_with(expect, record, due, |put| put.amends = Some(first.data.clone()))
    };
    rig.apply(&key, keeping(Expect::Absent, &first, at(100))).await?;
    rig.is_due(&key, Some(at(100))).await?;
    rig.apply(&key, keeping(current(&first), &second, at(200))).await?;
    rig.holds(&key, Some(&second)).await?;
    if rig.is_due(&key, Some(at(100))).await.is_err() {
        rig.is_due(&key, Some(at(200))).await?;
    }
    rig.apply(&key, delete(current(&second))).await?;
    rig.is_due(&key, None).await
}

pub(super) async fn amended_record_reads_back_whole(rig: &Rig) -> Checked {
    rig.promise(
        "A record that `amends` another reads back whole, wherever the two differ.",
        "`swap`: if it writes only what differs, the offsets, the length and the last access.",
    );
    let length = rig.limits.record_size.min(3000);
    let (key, mut data) = (rig.key(), alloc::vec![0_u8; length]);
    let mut old = Record { data: data[..].into(), ..accessed(&rig.record(), at(5)) };
    rig.apply(&key, put(Expect::Absent, &old, at(100))).await?;
    let last = length - 1;
    let edits: [(&[usize], usize); 7] = [
        (&[], length),
        (&[0], length),
        (&[last], length),
        (&[length / 2], length),
        (&[0, last], length),
        (&[], length / 2),
        (&[], length),
    ];
    for (places, length) in edits {
        places.iter().for_each(|place| data[*place] += 1);
        let new = Record { data: data[..length].into(), ..accessed(&rig.record(), at(1)) };
        let hint = |put: &mut Put| put.amends = Some(old.data.clone());
        rig.apply(&key, put_with(current(&old), &new, at(100), hint)).await?;
        old = accessed(&new, at(5));
        rig.holds(&key, Some(&old)).await?;
    }
    Ok(())
}

pub(super) async fn nothing_is_forgotten_early(rig: &Rig) -> Checked {
    rig.promise(
        "A record stays until `forget_after` has passed, however long ago it was due.",
        "Expiry in the store: only `forget_after` allows it. It counts from now, and may be huge.",
    );
    let long_ago = Timestamp::from_millis(1000);
    for forget_after in [None, Some(Duration::from_secs(3600)), Some(Duration::MAX)] {
        let (key, record) = (rig.key(), accessed(&rig.record(), long_ago));
        let swap =
            put_with(Expect::Absent, &record, long_ago, |put| put.forget_after = forget_after);
        rig.apply(&key, swap).await?;
        rig.is_due(&key, Some(long_ago)).await?;
        rig.holds(&key, Some(&record)).await?;
    }
    Ok(())
}

pub(super) async fn every_urgency_is_conditional(rig: &Rig) -> Checked {
    rig.promise(
        "Urgency changes neither the condition nor the effect of a swap.",
        "`swap`: the paths for `Critical`, `Ending` and `Cleanup`.",
    );
    for urgency in [Urgency::Ordinary, Urgency::Critical, Urgency::Ending, Urgency::Cleanup] {
        let ((key, old), new) = (rig.create(at(100)).await?, rig.record());
        let replace = Swap { urgency, ..put(current(&old), &new, at(50)) };
        rig.apply(&key, replace).await?;
        let again = Swap { urgency, ..put(current(&old), &rig.record(), at(60)) };
        rig.conflicts(&key, again, Some(&new)).await?;
        rig.conflicts(&key, Swap { urgency, ..delete(current(&old)) }, Some(&new)).await?;
        rig.is_due(&key, Some(at(50))).await?;
        rig.apply(&key, Swap { urgency, ..delete(current(&new)) }).await?;
        rig.holds(&key, None).await?;
    }
    Ok(())
}
