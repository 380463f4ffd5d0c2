//! A node's way to the store, on which calls are delayed, reordered and lost.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::future::pending;
use std::rc::Rc;

use futures_channel::oneshot;
use seshen_core::store::{
    Due, Failure, Key, Known, Loaded, Page, Store, StoreError, Swap, Swapped, Touch,
};

use crate::model::Promise;
use crate::plan::{LONGEST_DELAY, Mode};
use crate::records::Records;
use crate::scheduler::Millis;
use crate::world::World;

#[derive(Default)]
pub(crate) struct Network {
    pub(crate) records: RefCell<Records>,
    /// When the latest call on each key reaches the store.
    arrivals: RefCell<BTreeMap<Key, Millis>>,
}

pub(crate) struct Link {
    world: Rc<World>,
    node: usize,
    /// The keys on which this node is waiting for an answer.
    awaited: RefCell<BTreeSet<Key>>,
}

struct Awaiting<'a>(&'a Link, Option<Key>);

impl Drop for Awaiting<'_> {
    fn drop(&mut self) {
        self.1.map(|key| self.0.awaited.borrow_mut().remove(&key));
    }
}

impl World {
    fn delay(&self) -> Millis {
        let slow = self.strikes(self.plan.slow);
        let longest = if slow { self.scheduler.pick(&[30, 30, 150, LONGEST_DELAY]) } else { 3 };
        self.scheduler.draw(..=longest)
    }

    fn loses_message(&self) -> bool {
        let (history, now) = (self.history.borrow(), self.scheduler.now());
        history.outages.last().is_some_and(|outage| outage.contains(&now))
            || self.strikes(self.plan.lost)
    }
}

impl Link {
    pub(crate) fn new(world: Rc<World>, node: usize) -> Self {
        Self { world, node, awaited: RefCell::default() }
    }

    /// The call travels on by itself, so it can take effect after its caller has gone.
    async fn send<Q: Debug + 'static, A: Debug + 'static>(
        &self,
        key: Option<Key>,
        question: Q,
        doubt: Failure,
        apply: impl FnOnce(&mut Records, Q) -> A + 'static,
    ) -> Result<A, StoreError> {
        let (world, node) = (self.world.clone(), self.node);
        if key.is_some_and(|key| !self.awaited.borrow_mut().insert(key)) {
            world.breach(Promise::Bounded, "one node's calls on a record race, and do not queue");
        }
        let _awaiting = Awaiting(self, key);
        let mut arrival = world.scheduler.now() + world.delay();
        // Only a shared store may let a call overtake one that was dropped.
        if let Some(key) = key.filter(|_| world.plan.mode == Mode::Standalone) {
            let mut arrivals = world.network.arrivals.borrow_mut();
            arrival = arrivals.get(&key).map_or(arrival, |latest| arrival.max(latest + 1));
            arrivals.insert(key, arrival);
        }
        let (reply, answer) = oneshot::channel();
        self.world.scheduler.spawn(None, async move {
            world.scheduler.sleep_until(arrival).await;
            let result = if world.loses_message() {
                Err(world.scheduler.pick(&[Failure::Unavailable, doubt]))
            } else {
                let name = |key: Key| format!("{} {:.6}", key.kind.name(), key.id.to_string());
                world.note(|| format!("n{node}   {} {question:?}", key.map_or("".into(), name)));
                let result = apply(&mut world.network.records.borrow_mut(), question);
                world.note(|| format!("n{node}     {result:?}"));
                world.scheduler.sleep(world.delay()).await;
                if world.loses_message() { Err(doubt) } else { Ok(result) }
            };
            // A loss shows as a broken connection, or as silence.
            if result.is_ok() || world.scheduler.chance(50) {
                let _ = reply.send(result);
            }
        });
        match answer.await {
            Ok(result) => Ok(result?),
            Err(oneshot::Canceled) => pending().await,
        }
    }
}

impl Store for Link {
    fn is_shared(&self) -> bool {
        self.world.plan.mode == Mode::Cluster
    }

    fn may_evict(&self) -> bool {
        self.world.plan.evicts
    }

    async fn load(&self, &key: &Key, known: Option<Known>) -> Result<Loaded, StoreError> {
        let load = move |records: &mut Records, known| records.load(&key, known);
        self.send(Some(key), known, Failure::Unavailable, load).await
    }

    async fn swap(&self, &key: &Key, swap: Swap) -> Result<Swapped, StoreError> {
        let apply = move |records: &mut Records, swap| records.swap(&key, swap);
        self.send(Some(key), swap, Failure::Indeterminate, apply).await
    }

    async fn touch(&self, &key: &Key, touch: Touch) -> Result<bool, StoreError> {
        let apply = move |records: &mut Records, touch| records.touch(&key, touch);
        self.send(Some(key), touch, Failure::Unavailable, apply).await
    }

    async fn due(&self, query: Due) -> Result<Page, StoreError> {
        let limit = self.world.plan.page;
        let list = move |records: &mut Records, query| records.due(&query, limit);
        self.send(None, query, Failure::Unavailable, list).await
    }
}
