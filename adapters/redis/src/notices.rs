//! Announcements, over pub/sub.
//!
//! Those that are waiting share one PUBLISH: a format byte, and then each message after its
//! length in two bytes, big-endian.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use futures_util::stream;
use redis::aio::ConnectionLike;
use redis::{PushInfo, PushKind, Value};
use seshen_core::store::{Data, Namespace, Notice, Notices};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Notify, broadcast, mpsc};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::dialer::within;
use crate::error::Cause;
use crate::layout::Shard;
use crate::node::{CHECK_PERIOD, RECONNECT_PAUSE};
use crate::request::Request;
use crate::router::Router;

const FORMAT: u8 = 1;
/// How many messages may wait to be sent, and to be read by each watcher.
const BACKLOG: usize = 4096;
/// The most messages in one PUBLISH.
const BATCH: usize = 256;
/// The shard whose primary carries the messages. A Cluster passes them to all its nodes.
const CARRIER: Shard = Shard(0);

pub(crate) struct Announcer(mpsc::Sender<(Namespace, Data)>);

impl Announcer {
    pub(crate) fn start(router: Arc<Router>, tasks: &mut JoinSet<()>) -> Self {
        let (sender, mut receiver) = mpsc::channel::<(Namespace, Data)>(BACKLOG);
        tasks.spawn(async move {
            let mut waiting = Vec::new();
            while receiver.recv_many(&mut waiting, BATCH).await > 0 {
                let mut payloads = BTreeMap::new();
                for (namespace, message) in waiting.drain(..) {
                    pack(payloads.entry(namespace).or_default(), &message);
                }
                for (namespace, payload) in payloads {
                    let mut publish = Box::new(redis::cmd("PUBLISH"));
                    publish.arg(channel(&router, &namespace)).arg(payload);
                    if let Err(error) =
                        router.call(CARRIER, &Request::Publish(publish).into()).await
                    {
                        tracing::debug!(%error, "announcements were lost");
                    }
                }
            }
        });
        Self(sender)
    }

    /// Drops the message if too many wait, or if it has 64 KiB or more.
    pub(crate) fn announce(&self, namespace: &Namespace, message: &[u8]) {
        if u16::try_from(message.len()).is_ok()
            && let Ok(place) = self.0.try_reserve()
        {
            place.send((*namespace, message.into()));
        }
    }
}

/// Subscribes until the stream is dropped, and holds `owner` for as long.
pub(crate) fn watch(
    router: Arc<Router>,
    namespace: Namespace,
    owner: impl Send + 'static,
) -> Notices {
    let (notices, receiver) = broadcast::channel(BACKLOG);
    let runtime = router.context.runtime.clone();
    let mut task = JoinSet::new();
    let subscriber = async move {
        let mut pause = RECONNECT_PAUSE;
        loop {
            let mut listening = false;
            let Err(cause) = listen(&router, &namespace, &notices, &mut listening).await;
            tracing::debug!(%cause, "not listening to announcements");
            if listening {
                let _ = notices.send(Notice::Interrupted);
            }
            pause = if listening { RECONNECT_PAUSE } else { CHECK_PERIOD.min(pause * 2) };
            sleep(pause).await;
        }
    };
    task.spawn_on(subscriber, &runtime);
    Box::pin(stream::unfold((receiver, task, owner), async |mut state| {
        let notice = match state.0.recv().await {
            Ok(notice) => notice,
            Err(RecvError::Lagged(_)) => Notice::Listening,
            Err(RecvError::Closed) => return None,
        };
        Some((notice, state))
    }))
}

async fn listen(
    router: &Router,
    namespace: &Namespace,
    notices: &broadcast::Sender<Notice>,
    listening: &mut bool,
) -> Result<Infallible, Cause> {
    let server = router.primary_of(CARRIER)?.address.clone();
    let broken = Arc::new(Notify::new());
    let (sink, alarm) = (notices.clone(), broken.clone());
    let on_push = move |push: PushInfo| match (push.kind, push.data.as_slice()) {
        // Told from here, so that it comes before the first message.
        (PushKind::Subscribe, _) => drop(sink.send(Notice::Listening)),
        (PushKind::Message, [_, Value::BulkString(payload)]) => {
            unpack(payload).for_each(|message| drop(sink.send(Notice::Message(message.into()))));
        }
        (PushKind::Disconnection, _) => alarm.notify_one(),
        _ => {}
    };
    let mut connection = router.context.dialer.connect(&server, on_push).await?;
    let limit = router.context.config.response_timeout;
    within(limit, &server, connection.subscribe(channel(router, namespace))).await?;
    *listening = true;
    loop {
        let _ = timeout(CHECK_PERIOD, broken.notified()).await;
        within(limit, &server, connection.req_packed_command(&redis::cmd("PING"))).await?;
        if router.primary_of(CARRIER)?.address != server {
            return Err(Cause::at(server, "it is no longer the primary"));
        }
    }
}

// Unlike keys, channels are common to all of a server's databases.
fn channel(router: &Router, namespace: &Namespace) -> String {
    format!("{namespace}:notices:{}", router.context.dialer.database())
}

fn pack(payload: &mut Vec<u8>, message: &[u8]) {
    if payload.is_empty() {
        payload.push(FORMAT);
    }
    payload.extend((message.len() as u16).to_be_bytes());
    payload.extend(message);
}

fn unpack(payload: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = payload.strip_prefix(&[FORMAT]).unwrap_or_default();
    std::iter::from_fn(move || {
        let (length, tail) = rest.split_first_chunk()?;
        let (message, tail) = tail.split_at_checked(u16::from_be_bytes(*length).into())?;
        rest = tail;
        Some(message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_payload_format_is_pinned() {
        let messages: [&[u8]; 3] = [b"hi", b"", b"!"];
        let mut payload = Vec::new();
        messages.iter().for_each(|message| pack(&mut payload, message));
        assert_eq!(payload, b"\x01\0\x02hi\0\0\0\x01!");
        assert!(unpack(&payload).eq(messages));
    }

    #[test]
    fn a_foreign_or_cut_payload_gives_only_whole_messages() {
        assert_eq!(unpack(b"\x02\0\x02hi").count(), 0);
        assert!(unpack(b"\x01\0\x02hi\0\x09cut").eq([b"hi"]));
    }
}
