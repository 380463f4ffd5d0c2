//! The exchange of a refresh token for the next pair.

use super::{Action, Node, Revision, Scene};
use crate::cache::Slot;
use crate::error::Fault;
use crate::grants::{Grants, Occasion, RefreshToken, Refreshed};
use crate::linkage::detour;
use crate::platform::random;
use crate::record::Meta;
use crate::store::{Store, Urgency};
use crate::{Error, Platform, Reason, TokenPair};

impl<'a> Scene<'a> {
    pub(crate) fn occasion(&self, meta: &Meta<'_>) -> Result<Occasion<'a>, Fault> {
        let (end_of_life, route) = (self.policy.end_of_life(meta), self.policy.route.as_deref());
        Ok(Occasion { now: self.now, end_of_life, salt: random(self.rng)?, route })
    }
}

impl<P: Platform, S: Store> Node<P, S> {
    pub(crate) async fn refresh(&self, token: &str) -> Result<TokenPair, Fault> {
        let token = RefreshToken::parse(token).ok_or(Error::InvalidToken)?;
        let (mut turn, mut outcome) = (self.turn(Slot::session(token.id)), Err(None));
        turn.decide(&mut |scene| {
            let Scene { held, now, policy, .. } = *scene;
            let held = held.filter(|held| policy.is_live(held, now)).ok_or(Error::InvalidToken)?;
            let (meta, window) = (held.meta(), policy.rotation_window);
            let mut grants = Grants::decode(meta.grants);
            let action;
            (action, outcome) = match grants.refresh(&token, window, scene.occasion(&meta)?) {
                Refreshed::Unknown => return Err(Error::InvalidToken.into()),
                Refreshed::Reused => (Action::End(Reason::TokenReuse), Err(meta.seat())),
                Refreshed::Repeated(pair) => (Action::Keep, Ok(pair)),
                Refreshed::Renewed(pair) => {
                    let grants = grants.encode(now);
                    let mut revision = Revision::of(policy, held, now);
                    revision.set_grants(&grants);
                    revision.urgency = Urgency::Critical;
                    (Action::Put(revision.returned()), Ok(pair))
                }
            };
            Ok(action)
        })
        .await?;
        let session = turn.take_held();
        drop(turn);
        match (outcome, session.filter(|_| self.may_evict())) {
            (Ok(pair), None) => return Ok(pair),
            (Ok(pair), Some(session)) => {
                if !detour(self.end_if_unlisted(token.id, &session)).await? {
                    return Ok(pair);
                }
            }
            (Err(seat), _) => self.free_seat(token.id, seat).await,
        }
        Err(Error::InvalidToken.into())
    }
}
