//! Announcements, for the stores that have them.

use futures_util::StreamExt;
use futures_util::future::poll_immediate;
use seshen_core::store::{Notice, Store};

use crate::check::{Checked, Happened, ensure, same};
use crate::rig::Rig;
use crate::turns::yield_now;

pub(super) async fn watch_if_offered_hears_its_own_namespace(rig: &Rig) -> Checked {
    rig.promise(
        "A watch says `Listening`, and then hears its namespace's announcements byte for byte.",
        "`watch` and `announce`. A store that has neither returns `None` from `watch`.",
    );
    let (ours, theirs) = (&b"\0ours\xff\r\n"[..], b"theirs");
    let Some(mut notices) = rig.node(1).watch(&rig.namespace) else {
        rig.store().announce(&rig.namespace, ours);
        return rig.holds(&rig.key(), None).await;
    };
    let mut notice = notices.next().await;
    while notice == Some(Notice::Interrupted) {
        notice = notices.next().await;
    }
    same("a new watch", notice, Some(Notice::Listening))?;

    // Any one message may be lost, but not all. The round trips stand in for waiting.
    let mut heard = 0;
    for _ in 0..20_000 {
        rig.store().announce(&rig.other_namespace()?, theirs);
        rig.store().announce(&rig.namespace, ours);
        rig.holds(&rig.key(), None).await?;
        yield_now().await;
        while let Some(notice) = poll_immediate(notices.next()).await {
            ensure!(notice.is_some(), "the watch ended by itself");
            if let Some(Notice::Message(message)) = notice {
                same("the watch", &message[..], ours)?;
                heard += 1;
            }
        }
        if heard >= 3 {
            return Ok(());
        }
    }
    Err(Happened(alloc::format!("the watch heard {heard} of 20,000 announcements")))
}
