//! Listeners and the housekeeper, as tasks.

use std::time::Duration;

use seshen_conformance::testing::ManualClock;
use seshen_memory::MemoryStore;
use seshen_tokio::store::{AnyStore, Due, Kind, SendStore};
use seshen_tokio::{Event, EventKind, Reason, Sessions, Settings, Timestamp, Tokio};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const LOGOUT: EventKind = EventKind::Destroyed { reason: Reason::Logout, redelivery: false };

fn manager() -> Sessions {
    Sessions::new(Settings::default()).unwrap()
}

fn kinds(sessions: &Sessions) -> UnboundedReceiver<EventKind> {
    let (heard, kinds) = unbounded_channel();
    sessions.listen(move |event| _ = heard.send(event.kind));
    kinds
}

async fn start_and_log_out(sessions: &Sessions) {
    let session = sessions.open(None);
    session.start().await.unwrap();
    session.logout().await.unwrap();
}

#[tokio::test]
async fn a_listener_that_panics_hears_the_next_event() {
    let sessions = manager();
    let (heard, mut kinds) = unbounded_channel();
    let listener = move |event: Event| match event.kind {
        EventKind::Created => std::panic::resume_unwind(Box::new("on purpose")),
        kind => heard.send(kind).unwrap(),
    };
    sessions.listen(listener.clone());
    sessions.listen_async(move |event| {
        listener(event);
        std::future::ready(())
    });
    start_and_log_out(&sessions).await;
    assert_eq!([kinds.recv().await, kinds.recv().await], [Some(LOGOUT), Some(LOGOUT)]);
}

#[tokio::test]
async fn a_stuck_listener_holds_up_no_request_and_no_other_listener() {
    let sessions = manager();
    let (release, stuck) = std::sync::mpsc::channel::<()>();
    sessions.listen(move |_| _ = stuck.recv());
    sessions.listen_async(|_| std::future::pending());
    let mut kinds = kinds(&sessions);
    for _ in 0..100 {
        start_and_log_out(&sessions).await;
        assert_eq!(
            [kinds.recv().await, kinds.recv().await],
            [Some(EventKind::Created), Some(LOGOUT)]
        );
    }
    drop(release);
}

#[tokio::test]
async fn a_listener_may_call_the_manager() {
    let sessions = manager();
    let manager = sessions.clone();
    sessions.listen_async(move |event| {
        let manager = manager.clone();
        async move { _ = manager.revoke(event.session.id()).await }
    });
    let mut kinds = kinds(&sessions);
    sessions.open(None).start().await.unwrap();
    let revoked = EventKind::Destroyed { reason: Reason::Revoked, redelivery: false };
    assert_eq!([kinds.recv().await, kinds.recv().await], [Some(EventKind::Created), Some(revoked)]);
}

#[tokio::test]
async fn a_removed_listener_hears_no_more() {
    let sessions = manager();
    let (heard, mut kinds) = unbounded_channel();
    let listener = sessions.listen(move |event| _ = heard.send(event.kind));
    sessions.open(None).start().await.unwrap();
    assert_eq!(kinds.recv().await, Some(EventKind::Created));
    listener.remove();
    start_and_log_out(&sessions).await;
    assert_eq!(kinds.recv().await, None);
}

#[tokio::test(start_paused = true)]
async fn the_housekeeper_starts_by_itself_and_lives_as_long_as_a_layer() {
    let clock = ManualClock::new();
    let platform = Tokio::default().with_clock(clock.clone());
    let sessions = Sessions::with_platform(Settings::default(), None, platform).unwrap();
    let (mut events, _layer) = (sessions.subscribe(), sessions.layer());
    sessions.open(None).start().await.unwrap();
    drop(sessions);
    clock.advance(Duration::from_secs(600));
    assert_eq!(events.next().await.kind, EventKind::Created);
    let next = tokio::time::timeout(Duration::from_secs(61), events.next()).await.unwrap();
    assert_eq!(next.kind, EventKind::Destroyed { reason: Reason::Expired, redelivery: false });
}

#[tokio::test(start_paused = true)]
async fn shutdown_lets_listeners_finish_and_leaves_nothing_to_redeliver() {
    let store = AnyStore::new(MemoryStore::new());
    let sessions = Sessions::with_store(Settings::default(), store.clone()).unwrap();
    let (heard, mut kinds) = unbounded_channel();
    sessions.listen_async(move |event| {
        let heard = heard.clone();
        async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            heard.send(event.kind).unwrap();
        }
    });
    start_and_log_out(&sessions).await;
    let (namespace, kind) = (sessions.namespace(), Kind::Session);
    let all = Due { namespace, kind, by: Timestamp::MAX, cursor: None, limit: 10 };
    assert_eq!(store.due(all.clone()).await.unwrap().ids.len(), 1);

    sessions.shutdown().await.unwrap();
    assert_eq!([kinds.try_recv(), kinds.try_recv()], [Ok(EventKind::Created), Ok(LOGOUT)]);
    assert_eq!(store.due(all).await.unwrap().ids, []);
}
