//! What is written is what is read.

use alloc::vec::Vec;

use seshen_core::store::{Expect, Key, Kind, Known, Loaded, Record, Store, Version};
use seshen_core::{Id, Timestamp};

use crate::check::{Checked, same};
use crate::rig::{Rig, accessed, at, current, delete, put};

pub(super) async fn unknown_key_is_missing(rig: &Rig) -> Checked {
    rig.promise(
        "A key that was never written loads as missing, and loading does not create it.",
        "`load`: absence is `Loaded::Missing`, whatever `known` says.",
    );
    let key = rig.key();
    let known = Known { version: rig.version(), touch: Some(at(5)) };
    same("a load with a touch", rig.store().load(&key, Some(known)).await?, Loaded::Missing)?;
    rig.holds(&key, None).await?;
    rig.is_due(&key, None).await
}

pub(super) async fn any_bytes_read_back(rig: &Rig) -> Checked {
    rig.promise(
        "A record reads back byte for byte as it was written.",
        "The encoding of `data`: it is not text, and may hold NUL, CR LF and invalid UTF-8.",
    );
    let every_byte: Vec<u8> = (0..=255).collect();
    let key = rig.key();
    let mut expect = Expect::Absent;
    for data in [&every_byte[..], b"\0", b"\xff\xff\xff\xff", b" 007\r\n", b"a\0\0", b"1e3"] {
        let record = Record { data: data.into(), ..rig.record() };
        rig.apply(&key, put(expect, &record, at(100))).await?;
        rig.holds(&key, Some(&record)).await?;
        expect = current(&record);
    }
    Ok(())
}

pub(super) async fn largest_record_reads_back(rig: &Rig) -> Checked {
    rig.promise(
        "A record of the fixture's largest size reads back whole, and can be replaced.",
        "Buffer and column sizes, and `Limits::record_size`.",
    );
    let (key, small) = rig.create(at(100)).await?;
    let large = rig.record_of(rig.limits.record_size);
    rig.apply(&key, put(current(&small), &large, at(100))).await?;
    rig.holds(&key, Some(&large)).await?;
    rig.conflicts(&key, delete(current(&small)), Some(&large)).await?;
    let small = rig.record();
    rig.apply(&key, put(current(&large), &small, at(100))).await?;
    rig.holds(&key, Some(&small)).await
}

pub(super) async fn versions_keep_every_bit(rig: &Rig) -> Checked {
    rig.promise(
        "A version is any 64 bits, and versions that differ in one bit differ.",
        "The type that holds a version: a double or a signed integer loses some.",
    );
    for bits in [1, (1 << 53) + 1, 1 << 63, u64::MAX] {
        let (key, record) = (rig.key(), Record { version: Version(bits), ..rig.record() });
        rig.apply(&key, put(Expect::Absent, &record, at(100))).await?;
        for flipped in [1, 1 << 32, 1 << 63] {
            let version = Version(bits ^ flipped);
            rig.conflicts(&key, delete(Expect::Version(version)), Some(&record)).await?;
            let loaded = rig.store().load(&key, Some(Known { version, touch: None })).await?;
            same("a load that knew another version", loaded, Loaded::Found(record.clone()))?;
        }
        rig.apply(&key, delete(current(&record))).await?;
    }
    Ok(())
}

pub(super) async fn times_keep_every_millisecond(rig: &Rig) -> Checked {
    rig.promise(
        "Times are kept to the millisecond, from zero to `Timestamp::MAX`.",
        "The type that holds a time, and how it is printed or sorted: it needs 48 bits.",
    );
    for millis in [0, 9, 10, (1 << 32) + 1, at(1).as_millis(), (1 << 48) - 2, (1 << 48) - 1] {
        let time = Timestamp::from_millis(millis);
        let (key, record) = (rig.key(), accessed(&rig.record(), time));
        rig.apply(&key, put(Expect::Absent, &record, time)).await?;
        rig.holds(&key, Some(&record)).await?;
        rig.is_due(&key, Some(time)).await?;
    }
    Ok(())
}

pub(super) async fn current_version_loads_as_unchanged(rig: &Rig) -> Checked {
    rig.promise(
        "A load that knows the current version answers `Unchanged`, with the last access.",
        "`load`: the comparison with `known.version`.",
    );
    let (key, record) = rig.create(at(100)).await?;
    let known = Known { version: record.version, touch: None };
    let loaded = rig.node(1).load(&key, Some(known)).await?;
    same("a load", loaded, Loaded::Unchanged { accessed: at(0) })?;
    rig.holds(&key, Some(&record)).await
}

pub(super) async fn load_touches_only_forward(rig: &Rig) -> Checked {
    rig.promise(
        "A load that knows the current version applies its touch, and never moves the time back.",
        "`load`: store and return the later of `known.touch` and the last access.",
    );
    let (key, record) = rig.create(at(100)).await?;
    for time in [at(7), at(6)] {
        let known = Known { version: record.version, touch: Some(time) };
        let loaded = rig.store().load(&key, Some(known)).await?;
        same("a load with a touch", loaded, Loaded::Unchanged { accessed: at(7) })?;
        rig.holds(&key, Some(&accessed(&record, at(7)))).await?;
    }
    rig.is_due(&key, Some(at(100))).await
}

pub(super) async fn stale_load_touches_nothing(rig: &Rig) -> Checked {
    rig.promise(
        "A load that knows another version returns the record, and changes nothing.",
        "`load`: the touch must wait for the version check, or an old token extends a session.",
    );
    let (key, record) = rig.create(at(100)).await?;
    let known = Known { version: rig.version(), touch: Some(at(7)) };
    same("a load", rig.store().load(&key, Some(known)).await?, Loaded::Found(record.clone()))?;
    rig.holds(&key, Some(&record)).await
}

pub(super) async fn namespaces_are_isolated(rig: &Rig) -> Checked {
    rig.promise(
        "The same id in two namespaces names two records, in two due indexes.",
        "How a key is stored, and the filter in `due`: one namespace may begin with another.",
    );
    let key = rig.key();
    are_distinct(rig, &[key, Key { namespace: rig.other_namespace()?, ..key }]).await
}

pub(super) async fn kinds_are_isolated(rig: &Rig) -> Checked {
    rig.promise(
        "The same id under two kinds names two records, in two due indexes.",
        "How a key is stored, and the filter in `due`: both need the kind.",
    );
    let key = rig.key();
    are_distinct(rig, &Kind::ALL.map(|kind| Key { kind, ..key })).await
}

pub(super) async fn ids_keep_every_bit(rig: &Rig) -> Checked {
    rig.promise(
        "Ids that differ in one bit name two records.",
        "How an id is stored: all 16 bytes count, leading zeros too.",
    );
    let key = rig.key();
    let ids = [0, 1, 1 << 64, 1 << 127, u128::MAX].map(|id| Id::from_bytes(id.to_be_bytes()));
    are_distinct(rig, &ids.map(|id| Key { id, ..key })).await
}

async fn are_distinct(rig: &Rig, keys: &[Key]) -> Checked {
    let mut records = Vec::new();
    for (key, number) in keys.iter().zip(100..) {
        rig.holds(key, None).await?;
        rig.is_due(key, None).await?;
        let (record, due) = (rig.record(), at(number));
        rig.apply(key, put(Expect::Absent, &record, due)).await?;
        records.push((key, record, due));
    }
    for (key, record, due) in records {
        rig.holds(key, Some(&record)).await?;
        rig.is_due(key, Some(due)).await?;
        rig.apply(key, delete(current(&record))).await?;
    }
    Ok(())
}
