//! One run: nodes under faults while the clients work, and then calm until all is tidied away.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use seshen_core::{
    Clock, EventKind, NoEntropy, Platform, Rng, Sessions, Subscription, Timer, Timestamp,
};

use crate::clients::Clients;
use crate::history::{Act, History, Outcome, View};
use crate::model::{Promise, Violation};
use crate::network::{Link, Network};
use crate::plan::{Errand, LEASE, LONGEST_DELAY, Mode, Plan};
use crate::scheduler::{Millis, Scheduler};

/// What the slowest clock reads at the start.
const EPOCH: Millis = 1_000_000;
/// Many times what a run takes, and what tidying up takes.
const MAX_STEPS: usize = 1_000_000;
const MAX_TIDYING: Millis = 20_000;

pub(crate) type Node = Sessions<Machine, Link>;

pub(crate) struct World {
    pub(crate) plan: Plan,
    pub(crate) scheduler: Scheduler,
    pub(crate) network: Network,
    pub(crate) history: RefCell<History>,
    nodes: RefCell<Vec<Option<Node>>>,
    stormy: Cell<bool>,
    tracing: bool,
    verdict: RefCell<Option<Result<(), Violation>>>,
}

impl World {
    pub(crate) fn new(seed: u64, tracing: bool) -> Rc<Self> {
        let scheduler = Scheduler::new(seed);
        let plan = Plan::draw(&scheduler);
        let (network, history, stormy, verdict) = Default::default();
        let nodes = RefCell::new(vec![None; plan.nodes]);
        Rc::new(Self { plan, scheduler, network, history, nodes, stormy, tracing, verdict })
    }

    /// Fails for what shows outside the history, such as a hang or a leak.
    pub(crate) fn run(self: &Rc<Self>) -> Result<(), Violation> {
        self.note(|| format!("{:?}", self.plan));
        self.scheduler.spawn(None, self.clone().direct());
        let verdict = (0..MAX_STEPS).find_map(|_| {
            self.scheduler.step();
            self.verdict.take()
        });
        self.scheduler.kill(None);
        self.nodes.take();
        verdict.unwrap_or_else(|| Err(Violation::new(Promise::Bounded, "a call never returns")))
    }

    async fn direct(self: Rc<Self>) {
        (0..self.plan.nodes).for_each(|node| self.boot(node));
        let clients = Clients::new(self.clone());
        clients.gather_crowd().await;
        self.stormy.set(true);
        if self.plan.crashes {
            self.scheduler.spawn(None, self.clone().crash_nodes());
        }
        if self.plan.outages {
            self.scheduler.spawn(None, self.clone().cut_the_store_off());
        }
        if self.plan.evicts {
            self.scheduler.spawn(None, self.clone().evict_accounts());
        }
        clients.work().await;

        self.stormy.set(false);
        let outage = self.history.borrow().outages.last().map_or(0, |outage| outage.end);
        self.scheduler.sleep_until(outage).await;
        self.scheduler.sleep(self.scheduler.pick(&[0, 2 * LONGEST_DELAY])).await;
        let recovered = self.scheduler.now() + 2 * LONGEST_DELAY + self.plan.store_timeout;
        self.history.borrow_mut().recovered = recovered;
        clients.each_browser(Errand::Read).await;
        self.scheduler.sleep_until(recovered).await;
        clients.each_browser(Errand::Read).await;

        let patience = self.scheduler.now() + MAX_TIDYING;
        while self.leftover().is_some() && self.scheduler.now() < patience {
            self.scheduler.sleep(200).await;
        }
        if let Some(leftover) = self.leftover() {
            self.breach(Promise::Bounded, leftover);
        }
        self.verdict.borrow_mut().get_or_insert(Ok(()));
    }

    fn leftover(&self) -> Option<&'static str> {
        let nodes = self.nodes.borrow();
        match self.network.records.borrow().any() {
            Some(seshen_core::store::Kind::Session) => Some("a session's record is never deleted"),
            Some(_) => Some("an account's record is never deleted"),
            None => (nodes.iter().flatten().any(|node| node.stats().bytes > 0))
                .then_some("a cache never empties"),
        }
    }

    /// Whether a fault that has this chance happens now.
    pub(crate) fn strikes(&self, percent: u64) -> bool {
        self.stormy.get() && self.scheduler.chance(percent)
    }

    pub(crate) fn breach(&self, promise: Promise, what: &str) {
        self.verdict.borrow_mut().get_or_insert(Err(Violation::new(promise, what)));
    }

    pub(crate) fn note(&self, text: impl FnOnce() -> String) {
        if self.tracing {
            self.history.borrow_mut().note(self.scheduler.now(), text());
        }
    }

    pub(crate) fn any_node(&self) -> (usize, Node) {
        let number = self.scheduler.index(self.plan.nodes);
        (number, self.nodes.borrow()[number].clone().expect("a node restarts at once"))
    }

    fn boot(self: &Rc<Self>, number: usize) {
        let ahead = self.plan.skew * self.scheduler.draw(..=2) / 2;
        self.note(|| format!("n{number} starts, with its clock {ahead} ms ahead"));
        let machine = Machine { world: self.clone(), ahead };
        let link = (self.plan.mode != Mode::NoStore).then(|| Link::new(self.clone(), number));
        let node = Sessions::with_optional_store(self.plan.settings(), machine, link);
        let node = node.expect("a plan's settings are valid");
        self.nodes.borrow_mut()[number] = Some(node.clone());
        self.scheduler.spawn(Some(number), self.clone().listen(number, node.subscribe()));
        self.scheduler.spawn(Some(number), async move { match node.housekeep().await {} });
    }

    async fn listen(self: Rc<Self>, node: usize, mut events: Subscription<Machine, Link>) {
        loop {
            let event = events.next().await;
            let EventKind::Destroyed { reason, redelivery } = event.kind else { continue };
            let mut call = self.begin(node, None, Act::Hear { reason, redelivery });
            call.session = Some(event.session.id());
            call.view = Some(View::of(&event.session));
            let longest = if self.strikes(self.plan.stalled) { 2 * LEASE } else { 3 };
            self.scheduler.sleep(self.scheduler.draw(..longest)).await;
            call.outcome = Outcome::Done;
        }
    }

    async fn crash_nodes(self: Rc<Self>) {
        let period = self.scheduler.pick(&[200, 1500]);
        while self.wait_in_storm(period).await {
            let number = self.scheduler.index(self.plan.nodes);
            self.scheduler.kill(Some(number));
            self.history.borrow_mut().crashes += 1;
            self.boot(number);
        }
    }

    async fn evict_accounts(self: Rc<Self>) {
        let period = self.scheduler.pick(&[200, 3000]);
        while self.wait_in_storm(period).await {
            if self.network.records.borrow_mut().evict(|count| self.scheduler.index(count)) {
                self.note(|| "the store evicts an account's record".into());
                self.history.borrow_mut().first_eviction.get_or_insert(self.scheduler.now());
            }
        }
    }

    /// Waits for up to `longest`, and says whether faults are still wanted.
    async fn wait_in_storm(&self, longest: Millis) -> bool {
        self.scheduler.sleep(self.scheduler.draw(..longest)).await;
        self.stormy.get()
    }

    async fn cut_the_store_off(self: Rc<Self>) {
        while self.wait_in_storm(2500).await {
            let until = self.scheduler.now() + self.scheduler.draw(..1200);
            self.note(|| format!("the store is down until {until}"));
            self.history.borrow_mut().outages.push(self.scheduler.now()..until);
            self.scheduler.sleep_until(until).await;
        }
    }
}

/// A node's platform.
pub(crate) struct Machine {
    world: Rc<World>,
    ahead: Millis,
}

impl Clock for Machine {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(EPOCH + self.world.scheduler.now() + self.ahead)
    }
}

impl Rng for Machine {
    fn fill(&self, out: &mut [u8]) -> Result<(), NoEntropy> {
        self.world.scheduler.fill(out);
        Ok(())
    }
}

impl Timer for Machine {
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()> {
        self.world.scheduler.sleep(duration.as_millis() as Millis)
    }
}

impl Platform for Machine {
    type Mutex = spin::Mutex<()>;
}
