use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use seshen_conformance::testing::{Call, Calls, Fault, Faults, ManualClock, SeededRng};
use seshen_core::store::{
    Expect, Failure, Key, Kind, Loaded, Put, Record, SendStore, StoreError, Swap, Swapped, Urgency,
    Version,
};
use seshen_core::{Clock, Id, Timer, Timestamp};
use seshen_memory::MemoryStore;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn sleep_ends_exactly_on_time_and_ignores_the_wall_clock() {
    let clock = ManualClock::new();
    let mut sleep = pin!(clock.sleep(SECOND));
    clock.advance(SECOND - Duration::from_nanos(1));
    clock.set(Timestamp::MAX);
    assert_eq!(sleep.as_mut().now_or_never(), None);
    assert_eq!(clock.next_wake(), Some(Duration::from_nanos(1)));
    clock.advance(Duration::from_nanos(1));
    assert_eq!((sleep.now_or_never(), clock.next_wake()), (Some(()), None));
}

#[tokio::test]
async fn advancing_wakes_a_sleeping_task() {
    let clock = ManualClock::new();
    let shared = clock.clone();
    let task = tokio::spawn(async move { shared.sleep(SECOND).await });
    while clock.next_wake().is_none() {
        tokio::task::yield_now().await;
    }
    clock.advance(SECOND);
    task.await.unwrap();
}

#[test]
fn dropped_sleep_is_forgotten() {
    let clock = ManualClock::new();
    assert_eq!(clock.sleep(SECOND).now_or_never(), None);
    assert_eq!(clock.next_wake(), None);
}

#[test]
fn parts_of_a_millisecond_add_up() {
    let clock = ManualClock::new();
    (0..10).for_each(|_| clock.advance(Duration::from_micros(300)));
    assert_eq!(clock.now().since(ManualClock::START), Duration::from_millis(3));
}

#[test]
fn clones_of_a_generator_share_its_sequence() {
    let rng = SeededRng::new(0);
    assert_eq!(rng.next_u64(), 0xe220_a839_7b1d_cdaf);
    assert_eq!(rng.clone().next_u64(), 0x6e78_9e6a_a1b9_65f4);
}

fn key(kind: Kind) -> Key {
    Key { namespace: Default::default(), kind, id: Id::from_bytes([1; 16]) }
}

async fn create(store: &impl SendStore) -> Result<Swapped, Failure> {
    let due = ManualClock::START;
    let record = Record { version: Version(1), accessed: due, data: b"data"[..].into() };
    let put = Some(Put { record, due, amends: None, forget_after: None });
    let swap = Swap { expect: Expect::Absent, put, urgency: Urgency::Ordinary };
    store.swap(&key(Kind::Session), swap).await.map_err(|error: StoreError| error.failure())
}

#[test]
fn each_fault_has_its_effect_and_its_answer() {
    let applied = Some(Ok(Swapped::Applied));
    for (fault, stored_at_once, answer) in [
        (Fault::Refuse, false, Some(Err(Failure::Unavailable))),
        (Fault::Full, false, Some(Err(Failure::Full))),
        (Fault::Hang, false, None),
        (Fault::LoseReply, true, Some(Err(Failure::Indeterminate))),
        (Fault::Unreplicated, true, Some(Err(Failure::Unreplicated))),
        (Fault::Hold, false, applied.clone()),
        (Fault::HoldReply, true, applied.clone()),
    ] {
        let (faults, memory) = (Faults::new(), MemoryStore::new());
        let store = faults.wrap(memory.clone());
        let injected = faults.inject(Calls::all(), fault);
        assert_eq!(injected.reached().now_or_never(), None);

        let mut call = pin!(create(&store));
        let early = call.as_mut().now_or_never();
        assert_eq!(early.is_some(), matches!(answer, Some(Err(_))), "{fault:?}");
        assert_eq!(!memory.is_empty(), stored_at_once, "{fault:?}");
        assert_eq!((injected.reached().now_or_never(), injected.hits()), (Some(()), 1));
        drop(injected);
        assert_eq!(early.or_else(|| call.now_or_never()), answer, "{fault:?}");
    }
}

#[tokio::test]
async fn fault_strikes_only_the_chosen_calls() {
    let faults = Faults::new();
    let store = faults.wrap(MemoryStore::new());
    let chosen = Calls::of(Call::Load).on(Kind::Account).skip(1).take(2);
    let _injected = faults.inject(chosen, Fault::Refuse);

    assert_eq!(store.load(&key(Kind::Session), None).await.unwrap(), Loaded::Missing);
    assert_eq!(create(&store).await, Ok(Swapped::Applied));
    for struck in [false, true, true, false] {
        assert_eq!(store.load(&key(Kind::Account), None).await.is_err(), struck);
    }
    assert_eq!((faults.count(Call::Load), faults.count(Call::Swap), faults.total()), (5, 1, 6));
    faults.reset_counts();
    assert_eq!(faults.total(), 0);
}
