//! The exchange of a refresh token for the next pair.

use alloc::boxed::Box;

use super::{Action, Node, Revision};
use crate::cache::Slot;
use crate::grants::{Grants, Occasion, RefreshToken, Refreshed};
use crate::platform::random;
use crate::record::Meta;
use crate::store::{Store, Urgency};
use crate::{Error, Platform, Reason, Result, Timestamp, TokenPair};

impl<P: Platform, S: Store> Node<P, S> {
    pub(crate) fn occasion(&self, meta: &Meta<'_>, now: Timestamp) -> Result<Occasion<'_>> {
        let (end_of_life, route) = (self.policy.end_of_life(meta), self.policy.route.as_deref());
        Ok(Occasion { now, end_of_life, salt: random(&self.platform)?, route })
    }

    pub(crate) async fn refresh(&self, token: &str) -> Result<TokenPair> {
        let token = RefreshToken::parse(token).ok_or(Error::InvalidToken)?;
        let policy = &self.policy;
        let mut turn = self.turn(Slot::session(token.id)).await?;
        let decided = turn.decide(|held, now| {
            let held = held.filter(|held| policy.is_live(held, now)).ok_or(Error::InvalidToken)?;
            let (meta, window) = (held.meta(), policy.rotation_window);
            let mut grants = Grants::decode(meta.grants);
            Ok(match grants.refresh(&token, window, self.occasion(&meta, now)?) {
                Refreshed::Unknown => return Err(Error::InvalidToken),
                Refreshed::Reused => (Action::End(Reason::TokenReuse), Err(meta.seat())),
                Refreshed::Repeated(pair) => (Action::Keep, Ok(pair)),
                Refreshed::Renewed(pair) => {
                    let grants = grants.encode(now);
                    let mut revision = Revision::of(policy, held, now);
                    revision.set_grants(&grants);
                    revision.urgency = Urgency::Critical;
                    (Action::Put(revision.returned()), Ok(pair))
                }
            })
        });
        let outcome = decided.await?;
        if let (Ok(_), Some(session)) = (&outcome, turn.into_held())
            && self.may_evict()
            && Box::pin(self.end_if_unlisted(token.id, &session)).await?
        {
            return Err(Error::InvalidToken);
        }
        match outcome {
            Ok(pair) => Ok(pair),
            Err(seat) => {
                self.free_seat(token.id, seat).await;
                Err(Error::InvalidToken)
            }
        }
    }
}
