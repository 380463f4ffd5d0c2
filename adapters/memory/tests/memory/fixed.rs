use futures_executor::block_on;
use seshen_core::store::{
    Expect, Failure, Key, Kind, Loaded, Put, Record, Store, Swap, Swapped, Urgency, Version,
};
use seshen_core::{Id, Timestamp};
use seshen_memory::FixedStore;

/// Keys differ in their namespace alone.
fn key(n: usize) -> Key {
    let namespace = format!("n{n}").parse().unwrap();
    Key { namespace, kind: Kind::Session, id: Id::from_bytes([0; 16]) }
}

fn get(store: impl Store, n: usize) -> Option<Vec<u8>> {
    match block_on(store.load(&key(n), None)).unwrap() {
        Loaded::Found(record) => Some(record.data.to_vec()),
        _ => None,
    }
}

fn set(store: impl Store + Copy, n: usize, data: Option<&[u8]>) -> Result<(), Failure> {
    swap(store, n, data, Urgency::Critical)
}

fn swap(
    store: impl Store + Copy,
    n: usize,
    data: Option<&[u8]>,
    urgency: Urgency,
) -> Result<(), Failure> {
    let (version, due) = (Version(1), Timestamp::default());
    let expect = get(store, n).map_or(Expect::Absent, |_| Expect::Version(version));
    let record = data.map(|data| Record { version, accessed: due, data: data.into() });
    let put = record.map(|record| Put { record, due, amends: None, forget_after: None });
    let swapped = block_on(store.swap(&key(n), Swap { expect, put, urgency }));
    swapped.map(|swapped| assert_eq!(swapped, Swapped::Applied)).map_err(|error| error.failure())
}

#[test]
fn it_keeps_back_exactly_what_it_says() {
    let store = &FixedStore::<4, 1000>::new();
    assert_eq!(set(store, 0, Some(&[0; 1000 - 128 - 32 + 1])), Err(Failure::Full));
    assert_eq!(set(store, 0, Some(&[0; 1000 - 128 - 32])), Ok(()));
    assert_eq!(set(store, 0, Some(b"a")), Ok(()));
    assert_eq!(set(store, 1, Some(b"b")), Ok(()));
    assert_eq!(set(store, 2, Some(b"c")), Err(Failure::Full));
}

#[test]
fn visitors_get_half_of_the_records_and_of_the_bytes_and_logins_the_rest() {
    for (size, visitors) in [(1, 5), (268, 4)] {
        let store = &FixedStore::<10, 2000>::new();
        let visit = |n| swap(store, n, Some(&vec![0; size]), Urgency::Ordinary);
        assert_eq!((0..10).take_while(|&n| visit(n).is_ok()).count(), visitors);
        assert_eq!(visit(0), Ok(()));
        assert_eq!([8, 9].map(|n| set(store, n, Some(&[0; 200]))), [Ok(()); 2]);
    }
}

#[test]
fn records_that_grow_shrink_and_go_never_disturb_their_neighbours() {
    let store = &FixedStore::<9, 2000>::new();
    let mut model: [Option<Vec<u8>>; 7] = Default::default();
    for step in 0..500 {
        let n = step * step / 3 % model.len();
        model[n] = (step % 5 != 0).then(|| vec![step as u8; 1 + step * 37 % 200]);
        set(store, n, model[n].as_deref()).unwrap();
        assert_eq!(std::array::from_fn(|n| get(store, n)), model);
    }
}
