//! The fuzz targets. Each demands no panic, no wrong answer and no outsize allocation.

// The file store's parsers are pure, and so run here without a disk or a thread.
#[allow(dead_code)]
#[path = "../../../adapters/file/src/format.rs"]
mod format;
#[allow(dead_code)]
#[path = "../../../adapters/file/src/name.rs"]
mod name;
mod rig;

use futures_executor::block_on;
use seshen_core::store::{Due, Expect, Key, Kind, Loaded, Put, Store, Swap, Urgency, Version};
use seshen_core::{Id, Timestamp};
use seshen_memory::index::Stamp;

use rig::{MINUTE, Rig};

/// The input is header lines, each starting with a byte that picks its name. `$` is a good token.
pub fn cookies(input: &[u8]) {
    const NAMES: [&str; 5] =
        ["cookie", "authorization", "x-auth-token", "x-forwarded-for", "user-agent"];
    let rig = Rig::new();
    let lines = input.split(|byte| *byte == b'\n').filter_map(<[u8]>::split_first);
    let headers: Vec<_> = lines
        .map(|(name, value)| {
            let parts: Vec<_> = value.split(|byte| *byte == b'$').collect();
            (NAMES[usize::from(*name) % NAMES.len()], parts.join(rig.token.as_bytes()))
        })
        .collect();
    let headers = || headers.iter().map(|(name, value)| (*name, &value[..]));
    in_proportion(input, async {
        let request = rig.node.open_request(headers(), None);
        let opened = request.info().await.unwrap().is_some();
        assert!(!opened || headers().any(|(_, value)| contains(value, &rig.token)));
        request.login("bob").await.unwrap();
        let info = request.info().await.unwrap().unwrap();
        let _ = (info.address(), info.user_agent());
        assert!(request.respond(200).await.error.is_none());
    });
    // No neighbour hides a good cookie. Eight tokens before it would, and those are 43 bytes each.
    let before = &input[..input.len().min(8 * 43)];
    let line = [before, b";__Host-session=", rig.token.as_bytes(), b";", input].concat();
    let rig = Rig::new();
    assert!(
        block_on(rig.node.open_request([("cookie", &line[..])], None).info()).unwrap().is_some()
    );
}

/// The input damages a token of each kind, which then opens nothing and ends nothing.
pub fn tokens(input: &[u8]) {
    let rig = Rig::new();
    let spoil = |token: &str| {
        let text = String::from_utf8_lossy(&damage(token.as_bytes(), input)).into_owned();
        (text.trim_ascii().starts_with(token), text)
    };
    in_proportion(input, async {
        let (intact, text) = spoil(&rig.token);
        assert!(rig.node.open(Some(&text)).info().await.unwrap().is_none() || intact);
        let (intact, text) = spoil(rig.pair.access.expose());
        assert!(rig.node.open_access(&text).info().await.unwrap().is_none() || intact);
        let (intact, text) = spoil(rig.pair.refresh.expose());
        assert!(rig.node.refresh(&text).await.is_err() || intact);
        let _ = text.parse::<Id>();
        assert!(rig.node.open(Some(&rig.token)).info().await.unwrap().is_some());
    });
}

/// The input damages the record of a session or of its account, which is then put to every use.
pub fn records(input: &[u8]) {
    let Some((kind, input)) = input.split_first() else { return };
    let (rig, kind) = (Rig::new(), [Kind::Session, Kind::Account][usize::from(kind & 1)]);
    let (node, store) = (&rig.node, rig.node.store().unwrap());
    in_proportion(input, async {
        let namespace = node.namespace();
        let all = Due { namespace, kind, by: Timestamp::MAX, cursor: None, limit: 1 };
        let key = Key { namespace, kind, id: store.due(all).await.unwrap().ids[0] };
        let Ok(Loaded::Found(mut record)) = store.load(&key, None).await else { panic!() };
        let expect = Expect::Version(std::mem::replace(&mut record.version, Version(1)));
        record.data = damage(&record.data, input)[..].into();
        let put = Put { due: record.accessed, record, amends: None, forget_after: None };
        let swap = Swap { expect, put: Some(put), urgency: Urgency::Ordinary };
        let _ = store.swap(&key, swap).await.unwrap();

        let bystander = node.open(None);
        bystander.login("bob").await.unwrap();
        bystander.commit().await.unwrap();
        let request = node.open(Some(&rig.token));
        if let Ok(Some(info)) = request.info().await {
            let _ = (info.account(), info.address(), info.user_agent(), info.limits().idle());
            info.names().for_each(|name| drop(info.get::<Vec<String>>(name)));
        }
        let _ = request.update("n", |n: Option<u64>| n.unwrap_or(0)).await;
        let _ = node.refresh(rig.pair.refresh.expose()).await;
        let _ = node.list("ada").await;
        let _ = request.login("ada").await;
        let _ = request.clear().await;
        let _ = request.commit().await;
        node.platform().advance(20 * MINUTE);
        let _ = node.sweep().await;
        let _ = node.revoke_all("ada").await;
        assert!(bystander.info().await.unwrap().is_some());
    });
}

/// The input is a file, a file's name, the data in a file, and damage to a file.
pub fn files(input: &[u8]) {
    let id = Id::from_bytes([7; 16]);
    let key = Key { namespace: Default::default(), kind: Kind::Session, id };
    let (accessed, due) = (Timestamp::from_millis(2), Timestamp::from_millis(3));
    let stamp = Stamp { version: Version(1), accessed, due };
    in_proportion(input, async {
        let holding = format::encode(&key, stamp, input);
        assert_eq!(format::decode(&key, &holding).unwrap().unwrap().1, input);
        for file in [input, &damage(&format::encode(&key, stamp, b"data"), input)] {
            let start = format::decode_start(&key, file);
            if let Ok(Some((stamp, _))) = format::decode(&key, file) {
                assert_eq!(start.unwrap().unwrap().version, stamp.version);
            }
        }
        for name in [input, &damage(name::of_record(&key).as_bytes(), input)] {
            let name = String::from_utf8_lossy(name);
            assert!(name::parse(&name).is_none_or(|key| name::of_record(&key) == name));
        }
    });
}

/// Flips bits of `good` by all but the first byte, which says how much to cut off its end.
///
/// So small inputs stay close to what a parser accepts, and yet any bytes can result.
fn damage(good: &[u8], input: &[u8]) -> Vec<u8> {
    let (&cut, flips) = input.split_first().unwrap_or((&0, &[]));
    let mut bytes = good[..good.len().saturating_sub(cut.into())].to_vec();
    bytes.resize(bytes.len().max(flips.len()), 0);
    bytes.iter_mut().zip(flips).for_each(|(byte, flip)| *byte ^= flip);
    bytes
}

fn in_proportion(input: &[u8], work: impl Future<Output = ()>) {
    let peak = allocation_counter::measure(|| block_on(work)).bytes_max;
    assert!(peak < (64 << 10) + 32 * input.len() as u64, "{peak} bytes were allocated");
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|part| part == text.as_bytes())
}
