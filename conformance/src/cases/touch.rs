//! A touch moves times forward, and does nothing else.

use seshen_core::store::Touch;

use crate::check::Checked;
use crate::rig::{Rig, access, accessed, at, current, delete, postpone};

pub(super) async fn touch_moves_the_access_only_forward(rig: &Rig) -> Checked {
    rig.promise(
        "A touch moves the last access forward, never back, and leaves the rest as it was.",
        "`touch`: keep the later time, the version, the data and the due time.",
    );
    let (key, record) = rig.create(at(100)).await?;
    for time in [at(7), at(7), at(6)] {
        rig.touches(&key, access(&record, time), true).await?;
        rig.holds(&key, Some(&accessed(&record, at(7)))).await?;
    }
    rig.is_due(&key, Some(at(100))).await
}

pub(super) async fn touch_moves_the_due_time_only_forward(rig: &Rig) -> Checked {
    rig.promise(
        "A touch moves the due time forward, never back, and leaves the record as it was.",
        "`touch`: keep the later due time, and move the entry of the due index.",
    );
    let (key, record) = rig.create(at(100)).await?;
    for time in [at(200), at(200), at(199)] {
        rig.touches(&key, postpone(&record, time), true).await?;
        rig.is_due(&key, Some(at(200))).await?;
    }
    rig.holds(&key, Some(&record)).await
}

pub(super) async fn touch_moves_each_time_by_itself(rig: &Rig) -> Checked {
    rig.promise(
        "A touch may carry both times or neither, and each moves only if it is later.",
        "`touch`: the two times are independent.",
    );
    let (key, record) = rig.create(at(100)).await?;
    let version = record.version;
    rig.touches(&key, Touch { version, accessed: None, due: None }, true).await?;
    for (asked, kept) in [((5, 200), (5, 200)), ((4, 300), (5, 300)), ((6, 250), (6, 300))] {
        let touch = Touch { version, accessed: Some(at(asked.0)), due: Some(at(asked.1)) };
        rig.touches(&key, touch, true).await?;
        rig.holds(&key, Some(&accessed(&record, at(kept.0)))).await?;
        rig.is_due(&key, Some(at(kept.1))).await?;
    }
    Ok(())
}

pub(super) async fn touch_never_creates(rig: &Rig) -> Checked {
    rig.promise(
        "A touch of a deleted record says no, and creates neither a record nor a due entry.",
        "`touch`: an update, not an upsert.",
    );
    let (key, record) = rig.create(at(100)).await?;
    rig.apply(&key, delete(current(&record))).await?;
    let touch = Touch { version: record.version, accessed: Some(at(7)), due: Some(at(200)) };
    rig.touches(&key, touch, false).await?;
    rig.holds(&key, None).await?;
    rig.is_due(&key, None).await
}

pub(super) async fn stale_touch_changes_nothing(rig: &Rig) -> Checked {
    rig.promise(
        "A touch with another version says no, and changes nothing.",
        "`touch`: the version check, which keeps a stale node from postponing a tombstone.",
    );
    let (key, record) = rig.create(at(100)).await?;
    let version = rig.version();
    rig.touches(&key, Touch { version, accessed: Some(at(7)), due: Some(at(200)) }, false).await?;
    rig.touches(&key, Touch { version, accessed: None, due: None }, false).await?;
    rig.holds(&key, Some(&record)).await?;
    rig.is_due(&key, Some(at(100))).await
}
