//! Expiry is right: the earliest and the latest that a session's deadline can have been.

use super::Promise::ExpiryIsRight;
use super::{Life, Model, Verdict};
use crate::history::{Act, Call, Moment, Outcome, TokenKind};
use crate::plan::{IDLE, IDLE_FOR_NEW, LIFETIME};
use crate::scheduler::Millis;

impl Life<'_> {
    fn first_idle_limit(&self) -> Millis {
        if self.creation.changes_privilege() { IDLE } else { IDLE_FOR_NEW }
    }
}

impl Model<'_> {
    /// Whether some clock can have shown the deadline by `time`, given the uses before `known`.
    pub(super) fn may_have_expired(&self, life: &Life<'_>, known: Moment, time: Millis) -> bool {
        let created = life.creation.from.time;
        let uses = life.sightings().filter(|call| call.act == Act::Look && call.to < known);
        let idle = uses.map(|call| call.from.time + IDLE).max();
        let idle = idle.unwrap_or(created + life.first_idle_limit());
        time + self.plan.skew >= idle.min(created + LIFETIME)
    }

    /// Whether every clock showed the deadline when `call` began.
    pub(super) fn had_expired(&self, life: &Life<'_>, call: &Call) -> bool {
        let (skew, slack) = (self.plan.skew, self.plan.save_period);
        let mut idle = life.creation.to.time + life.first_idle_limit() + slack;
        let mut lifetime = life.creation.to.time + LIFETIME;
        for other in life.calls.iter().take_while(|other| other.from < call.to) {
            let genuine = self.presents(other, life).is_some_and(|kind| kind != TokenKind::Forged);
            let active = other.was_admitted() || matches!(other.act, Act::Look | Act::Refresh);
            let in_time = other.from.time < idle.min(lifetime) + skew;
            // One that is refused in the end may have touched the session first.
            let refused = other.outcome == Outcome::Refused && other.to < call.from;
            if genuine && active && in_time && !refused {
                idle = idle.max(other.to.time + IDLE + slack);
                if matches!(other.act, Act::Login { .. }) {
                    lifetime = lifetime.max(other.to.time + LIFETIME);
                }
            }
        }
        call.from.time >= idle.min(lifetime) + skew
    }

    pub(super) fn check_deadlines(&self, life: &Life<'_>) -> Verdict {
        life.sightings().try_for_each(|call| {
            let what = "a session is served past its deadline";
            ExpiryIsRight.broken_if(self.had_expired(life, call), what, call)
        })
    }
}
