//! A dropped call takes effect whole or not at all, and harms no other.

use core::pin::pin;

use futures_util::future::poll_immediate;
use seshen_core::Timestamp;
use seshen_core::store::{Due, Known, Loaded, Store, Swapped};

use crate::check::{Checked, same};
use crate::rig::{Rig, access, at, current, delete, put};
use crate::turns::yield_now;

/// The numbers of polls after which a call is dropped.
const POLLS: [usize; 12] = [0, 1, 2, 3, 4, 5, 6, 8, 12, 20, 50, 200];

async fn drop_after(polls: usize, call: impl Future) {
    let mut call = pin!(call);
    for _ in 0..polls {
        if poll_immediate(&mut call).await.is_some() {
            return;
        }
        yield_now().await;
    }
}

pub(super) async fn dropped_swap_is_whole_or_nothing(rig: &Rig) -> Checked {
    rig.promise(
        "A dropped swap takes effect whole or not at all, and the store stays usable.",
        "`swap`: each await is a place to stop. Look at locks, transactions and the due index.",
    );
    for (polls, deleting) in POLLS.into_iter().flat_map(|polls| [(polls, false), (polls, true)]) {
        let ((key, old), new) = (rig.create(at(100)).await?, rig.record());
        let swap = if deleting { delete(current(&old)) } else { put(current(&old), &new, at(200)) };
        drop_after(polls, rig.store().swap(&key, swap)).await;

        // The dropped swap may still be on its way. A rival for the same version settles it.
        let rival = rig.record();
        let (record, due) =
            match rig.store().swap(&key, put(current(&old), &rival, at(300))).await? {
                Swapped::Applied => (Some(rival), Some(at(300))),
                conflict => {
                    let left = (!deleting).then_some(new);
                    same("the next swap", conflict, Swapped::Conflict(left.clone()))?;
                    (left, (!deleting).then_some(at(200)))
                }
            };
        rig.holds(&key, record.as_ref()).await?;
        rig.is_due(&key, due).await?;
        if let Some(record) = record {
            rig.apply(&key, delete(current(&record))).await?;
        }
    }
    Ok(())
}

pub(super) async fn dropped_swap_does_not_land_late_unless_shared(rig: &Rig) -> Checked {
    rig.promise(
        "In a store that is not shared, a dropped swap cannot follow a later call on its key.",
        "Background work: a load must wait for the writes to its key that are under way.",
    );
    for polls in POLLS {
        let (key, old) = rig.create(at(100)).await?;
        drop_after(polls, rig.store().swap(&key, put(current(&old), &rig.record(), at(100)))).await;
        let first = rig.store().load(&key, None).await?;
        // A write of another key gives a queued one time to land.
        let (other, record) = rig.create(at(100)).await?;
        rig.apply(&other, delete(current(&record))).await?;
        let second = rig.store().load(&key, None).await?;
        if !rig.store().is_shared() {
            same("a second load", &second, &first)?;
        }
        if let Loaded::Found(record) = second {
            _ = rig.store().swap(&key, delete(current(&record))).await?;
        }
    }
    Ok(())
}

pub(super) async fn dropped_read_leaves_no_stray_reply(rig: &Rig) -> Checked {
    rig.promise(
        "After a dropped load, touch or listing, the next call gets its own answer.",
        "Connections and buffers that are reused while a reply is outstanding.",
    );
    let ((key, record), (other, expected)) =
        (rig.create(at(100)).await?, rig.create(at(100)).await?);
    let store = rig.node(1);
    for polls in POLLS {
        drop_after(polls, store.load(&key, None)).await;
        rig.holds(&other, Some(&expected)).await?;
        let known = Known { version: record.version, touch: Some(at(polls as u64)) };
        drop_after(polls, store.load(&key, Some(known))).await;
        rig.holds(&other, Some(&expected)).await?;
        drop_after(polls, store.touch(&key, access(&record, at(1000 + polls as u64)))).await;
        rig.holds(&other, Some(&expected)).await?;
        let (namespace, kind, by) = (key.namespace, key.kind, Timestamp::MAX);
        drop_after(polls, store.due(Due { namespace, kind, by, cursor: None, limit: 1 })).await;
        rig.holds(&other, Some(&expected)).await?;
    }
    rig.apply(&key, delete(current(&record))).await
}
