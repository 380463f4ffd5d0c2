//! What a plan can do with a record. This node does what it can at once, and the store the rest.

use core::future::ready;

use futures_util::future::Either;

use super::Turn;
use super::write::{Draft, Write};
use crate::error::Fault;
use crate::linkage::detour;
use crate::record::{Locals, Tombstone};
use crate::store::{Store, Touch, Urgency};
use crate::{Arc, Platform, Reason, Timestamp};

pub(crate) enum Action {
    Keep,
    /// Checks the copy against the store, and touches the record if it is unchanged.
    Load {
        touch: Option<Timestamp>,
    },
    /// Moves the record's times forward.
    Touch {
        accessed: Option<Timestamp>,
        due: Option<Timestamp>,
    },
    /// Changes only what this node keeps beside a session.
    Localize(Option<Arc<Locals>>),
    Put(Draft),
    End(Reason),
    /// Takes over a tombstone whose event nobody has in hand.
    Redeliver(Tombstone),
    Delete(Urgency),
}

impl Action {
    pub(super) fn checks_itself(&self) -> bool {
        matches!(self, Self::Put(_) | Self::End(_) | Self::Redeliver(_) | Self::Delete(_))
    }
}

/// What is left of an action for the store to do.
enum Errand {
    Load(Option<Timestamp>),
    Touch(Touch),
    Write(Write),
}

enum Progress {
    Done,
    /// The record was not as `held` had it.
    Defeated,
    Left(Errand),
}

impl<P: Platform, S: Store> Turn<'_, P, S> {
    /// Does `action` in a turn that has begun, and says whether the record was as `held` had it.
    ///
    /// Every action passes through here, so that its callers all await one small future.
    pub(crate) fn act(&mut self, action: Action) -> impl Future<Output = Result<bool, Fault>> {
        let node = self.node;
        let done = match (self.start(action), &node.store) {
            (Ok(Progress::Left(errand)), Some(store)) => {
                return Either::Right(detour(self.run(store, errand)));
            }
            // With no store, every copy is current and none is stored, so nothing is ever left.
            (progress, _) => progress.map(|progress| !matches!(progress, Progress::Defeated)),
        };
        Either::Left(ready(done))
    }

    fn start(&mut self, action: Action) -> Result<Progress, Fault> {
        let mut write = match action {
            Action::Keep => return Ok(Progress::Done),
            Action::Load { touch } => return Ok(Progress::Left(Errand::Load(touch))),
            Action::Touch { accessed, due } => {
                if let Some(held) = self.held.as_ref().filter(|held| held.stored) {
                    let touch = Touch { version: held.record.version, accessed, due };
                    return Ok(Progress::Left(Errand::Touch(touch)));
                }
                self.note_access(accessed.unwrap_or_default());
                return Ok(Progress::Done);
            }
            Action::Localize(locals) => return self.localize(locals).map(|()| Progress::Done),
            Action::Put(draft) => Write::put(draft),
            Action::Delete(urgency) => Write::delete(urgency),
            Action::End(reason) => self.ending(reason),
            Action::Redeliver(tombstone) => self.redelivery(tombstone),
        };
        if self.prepare(&mut write)? {
            return Ok(Progress::Left(Errand::Write(write)));
        }
        Ok(if self.swap_here(write)? { Progress::Done } else { Progress::Defeated })
    }

    async fn run(&mut self, store: &S, errand: Errand) -> Result<bool, Fault> {
        match errand {
            Errand::Load(touch) => self.load(store, touch).await,
            Errand::Touch(touch) => self.touch(store, touch).await.map(|()| self.current),
            Errand::Write(write) => {
                self.in_doubt = true;
                let answer = self.send(store, self.swap_for(&write)).await;
                self.swapped(write, answer)
            }
        }
    }
}
