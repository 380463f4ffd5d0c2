use std::time::Duration;

use futures_util::StreamExt;
use seshen_core::store::{Namespace, Notice, Notices, SendStore};
use seshen_redis::RedisStore;
use seshen_servers::Server;

use crate::support::*;

pub(crate) async fn next(notices: &mut Notices) -> Notice {
    tokio::time::timeout(Duration::from_secs(60), notices.next()).await.unwrap().unwrap()
}

pub(crate) async fn listen(store: &RedisStore) -> Notices {
    let mut notices = store.watch(&Namespace::default()).unwrap();
    assert_eq!(next(&mut notices).await, Notice::Listening);
    notices
}

pub(crate) async fn assert_hears(speaker: &RedisStore, listener: &RedisStore) {
    let mut notices = listen(listener).await;
    speaker.announce(&Namespace::default(), b"hello");
    assert_eq!(next(&mut notices).await, Notice::Message(b"hello"[..].into()));
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_watch_says_when_it_is_interrupted_and_resumes() {
    let mut server = Server::start();
    let store = connect(&server.url()).await;
    let mut notices = listen(&store).await;
    server.restart();
    assert_eq!(next(&mut notices).await, Notice::Interrupted);
    assert_eq!(next(&mut notices).await, Notice::Listening);
    await_writes_on(&store, 0, &server).await;
    store.announce(&Namespace::default(), b"again");
    assert_eq!(next(&mut notices).await, Notice::Message(b"again"[..].into()));
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn a_burst_is_cut_to_the_backlog_and_shares_commands() {
    let server = Server::start();
    let store = connect(&server.url()).await;
    let mut notices = listen(&store).await;
    let announce = |number: u32| store.announce(&Namespace::default(), &number.to_be_bytes());
    (0..10_000).for_each(announce);
    for number in 0..4096_u32 {
        assert_eq!(next(&mut notices).await, Notice::Message(number.to_be_bytes()[..].into()));
    }
    announce(0);
    assert_eq!(next(&mut notices).await, Notice::Message([0; 4][..].into()));
    assert_eq!(server.calls("publish"), 4096 / 256 + 1);
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn another_database_is_not_heard() {
    let server = Server::start();
    let (ours, theirs) =
        (connect(&server.url()).await, connect(&format!("{}/1", server.url())).await);
    let mut notices = listen(&ours).await;
    assert_hears(&theirs, &theirs).await;
    ours.announce(&Namespace::default(), b"ours");
    assert_eq!(next(&mut notices).await, Notice::Message(b"ours"[..].into()));
}

#[tokio::test]
#[ignore = "needs redis-server, run by cargo xtask test"]
async fn dropping_the_store_and_its_watches_closes_every_connection() {
    let server = Server::start();
    let notices = listen(&connect(&server.url()).await).await;
    drop(notices);
    let alone = async || (server.info("connected_clients") == Some(1)).then_some(());
    eventually("only the connection that asks is left", alone).await;
}
