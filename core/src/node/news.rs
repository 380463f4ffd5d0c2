//! Turns what was committed into statistics, events and announcements.

use super::Node;
use super::write::News;
use crate::cache::Slot;
use crate::events::Grave;
use crate::record::{Snapshot, Stage};
use crate::stats::{Counter, Tally};
use crate::store::Store;
use crate::{Announcement, Event, EventKind, Id, Milestone, Platform, Reason, Timestamp};

impl<P: Platform, S: Store> Node<P, S> {
    pub(super) fn changed(
        &self,
        id: Id,
        before: Option<Snapshot>,
        after: &Snapshot,
        news: News,
        tally: &mut Tally,
    ) {
        let was = before.as_ref().map(|before| before.outline.stage);
        let created = was.is_none();
        let promoted = was == Some(Stage::New) && after.outline.stage == Stage::Normal;
        tally.created |= created;
        tally.promoted |= promoted;
        let all = self.policy.announce_all;
        let announce = |reached: bool, milestone| reached.then(|| self.announce(id, milestone));
        announce(created && all, Milestone::Created);
        announce(promoted && all, Milestone::Promoted);
        announce(news.logged_in && all, Milestone::LoggedIn);
        announce(news.rotated && !created, Milestone::Rotated);
        announce(news.limited && !created, Milestone::Limited);
        if self.inboxes.has_listeners() {
            let steps = [
                created.then_some(EventKind::Created),
                promoted.then_some(EventKind::Promoted),
                news.logged_in.then_some(EventKind::LoggedIn),
                (news.rotated && !created).then_some(EventKind::Rotated),
            ];
            self.tell_changes(id, before, after, steps);
        }
    }

    fn tell_changes(
        &self,
        id: Id,
        before: Option<Snapshot>,
        after: &Snapshot,
        steps: [Option<EventKind>; 4],
    ) {
        // The events of one write share their records, which therefore count once.
        let mut weight = after.weight() + before.as_ref().map_or(0, Snapshot::weight);
        let session = self.info(id, after.clone());
        let before = before.map(|before| self.info(id, before));
        let mut post = |kind| {
            let event = Event { kind, session: session.clone(), before: before.clone() };
            self.post(event, None, core::mem::take(&mut weight));
        };
        steps.into_iter().flatten().for_each(&mut post);
        let before = before.as_ref().map(|before| &before.snapshot);
        for name in after.names() {
            match before.and_then(|before| before.value(name)) {
                None => post(EventKind::AttributeAdded(name.into())),
                old if old != after.value(name) => post(EventKind::AttributeChanged(name.into())),
                Some(_) => {}
            }
        }
        let names = before.into_iter().flat_map(Snapshot::names);
        for name in names.filter(|name| after.value(name).is_none()) {
            post(EventKind::AttributeRemoved(name.into()));
        }
    }

    pub(super) fn tell(&self, id: Id, kind: EventKind, session: &Snapshot) {
        if self.inboxes.has_listeners() && session.outline.stage.is_open() {
            let event = Event { kind, session: self.info(id, session.clone()), before: None };
            self.post(event, None, session.weight());
        }
    }

    pub(super) fn ended(
        &self,
        id: Id,
        last: Snapshot,
        reason: Reason,
        grave: Option<Grave>,
        now: Timestamp,
    ) {
        if !last.outline.stage.is_open() {
            return;
        }
        let meta = last.meta();
        let end = now.min(self.policy.deadline(&meta, last.accessed(), last.stored));
        self.cache.shard(Slot::session(id)).counts.add_end(reason, end.after(meta.created));
        self.announce(id, Milestone::Ended(reason));
        if self.policy.deliver_events() {
            self.destroyed(id, last, reason, false, grave);
        }
    }

    pub(super) fn destroyed(
        &self,
        id: Id,
        last: Snapshot,
        reason: Reason,
        redelivery: bool,
        grave: Option<Grave>,
    ) {
        if self.inboxes.has_listeners() {
            let (kind, weight) = (EventKind::Destroyed { reason, redelivery }, last.weight());
            self.post(Event { kind, session: self.info(id, last), before: None }, grave, weight);
        }
    }

    fn post(&self, event: Event, grave: Option<Grave>, weight: usize) {
        let slot = Slot::session(event.session.id());
        let dropped = self.inboxes.post(event, grave, weight, self.platform.now());
        if dropped > 0 {
            self.cache.shard(slot).counts.add(Counter::EventsDropped, dropped);
        }
    }

    pub(super) fn announce(&self, id: Id, milestone: Milestone) {
        self.watchers.nudge(Some(id));
        if let Some(store) = self.store.as_ref().filter(|store| store.is_shared()) {
            store.announce(&self.policy.namespace, &Announcement { id, milestone }.encode());
        }
    }
}
