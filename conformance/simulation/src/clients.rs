//! The workload: browsers with several tabs, API clients and operators, on nodes picked at random.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use futures_channel::oneshot;
use seshen_core::http::Header;
use seshen_core::{Error, LoggedIn, Login, Result, Session, SessionInfo, TokenPair, TokenTerms};

use crate::history::{
    ACCOUNTS, Act, CELLS, Entry, LOG, Outcome, Token, TokenKind, TokenNumber, Value, View,
};
use crate::network::Link;
use crate::plan::{ACCESS, Errand, IDLE, IDLE_FOR_NEW, REFRESH, WINDOW};
use crate::scheduler::Millis;
use crate::world::{Machine, Node, World};

const ERRANDS_PER_CLIENT: usize = 12;

pub(crate) struct Clients {
    world: Rc<World>,
    browsers: Vec<RefCell<Browser>>,
    values: Cell<Value>,
}

#[derive(Default)]
struct Browser {
    cookie: Option<TokenNumber>,
    /// Every token that it has received, the latest last.
    received: Vec<TokenNumber>,
    last_served: Millis,
}

/// One request, on its node.
struct Request {
    clients: Rc<Clients>,
    browser: usize,
    number: usize,
    node: Node,
    token: Option<TokenNumber>,
}

impl Clients {
    pub(crate) fn new(world: Rc<World>) -> Rc<Self> {
        let browsers = (0..world.plan.browsers).map(|_| RefCell::default()).collect();
        Rc::new(Self { world, browsers, values: Cell::new(0) })
    }

    pub(crate) async fn gather_crowd(self: &Rc<Self>) {
        let browsers = (0..self.browsers.len()).cycle().take(self.world.plan.crowd);
        let logins = browsers.map(|browser| self.send(browser, None, Errand::Login));
        wait_for(logins.collect()).await;
    }

    pub(crate) async fn work(self: &Rc<Self>) {
        let clients = (0..self.world.plan.clients).map(|client| {
            let (clients, (done, finished)) = (self.clone(), oneshot::channel());
            self.world.scheduler.spawn(None, async move {
                for _ in 0..ERRANDS_PER_CLIENT {
                    clients.pause().await;
                    clients.run_errand(client % clients.browsers.len()).await;
                }
                drop(done);
            });
            finished
        });
        wait_for(clients.collect()).await;
    }

    async fn run_errand(self: &Rc<Self>, browser: usize) {
        let World { scheduler, plan, .. } = &*self.world;
        let errand = scheduler.pick(&plan.errands);
        if errand == Errand::Login && scheduler.chance(plan.guests) {
            let _ = self.send(browser, None, Errand::Insert).await;
        }
        let token = self.token_for(browser, errand);
        let mut clicks = vec![self.send(browser, token, errand)];
        if scheduler.chance(plan.doubled) {
            scheduler.sleep(scheduler.draw(..=scheduler.pick(&[0, 30, 100]))).await;
            clicks.push(self.send(browser, token, errand));
        }
        wait_for(clicks).await;
        // A limit that is exceeded for a moment shows only to someone who is looking.
        if errand == Errand::Login && scheduler.chance(50) {
            self.each_browser(Errand::Peek).await;
        }
    }

    pub(crate) async fn each_browser(self: &Rc<Self>, errand: Errand) {
        let cookies = self.browsers.iter().map(|browser| browser.borrow().cookie);
        let reads = cookies.enumerate().map(|(at, cookie)| self.send(at, cookie, errand));
        wait_for(reads.collect()).await;
    }

    /// Most races need calls close together, and the rest need them close to a deadline.
    async fn pause(&self) {
        let World { scheduler, plan, .. } = &*self.world;
        if scheduler.chance(plan.lingering) {
            let since = self.browsers[scheduler.index(self.browsers.len())].borrow().last_served;
            let limit = scheduler.pick(&[WINDOW, IDLE_FOR_NEW, IDLE, IDLE, IDLE]);
            let slack = scheduler.pick(&[0, plan.save_period, plan.save_period]);
            let jitter = scheduler.pick(&[5, 20 + plan.skew]);
            let end = since + limit + slack - jitter + scheduler.draw(..2 * jitter);
            return scheduler.sleep_until(end).await;
        }
        scheduler.sleep(scheduler.draw(..=scheduler.pick(&[0, 5, 30, 200]))).await;
    }

    fn token_for(&self, browser: usize, errand: Errand) -> Option<TokenNumber> {
        let (world, browser) = (&self.world, self.browsers[browser].borrow());
        let stale = world.scheduler.chance(world.plan.stale);
        let held = |kind| {
            let tokens = &world.history.borrow().tokens;
            let held = browser.received.iter().rev().filter(|token| tokens[**token].kind == kind);
            let held: Vec<_> = held.take(if stale { 3 } else { 1 }).copied().collect();
            (!held.is_empty()).then(|| world.scheduler.pick(&held))
        };
        match (errand, world.scheduler.draw(..40)) {
            (Errand::Refresh, _) => held(TokenKind::Refresh),
            (Errand::RevokeAll | Errand::RevokeEveryone | Errand::List, _) => None,
            (Errand::Revoke, _) => held(TokenKind::Own),
            (_, 0) => browser.cookie.map(|cookie| self.forge(cookie)),
            (Errand::Login, 1..6) => None,
            (Errand::Rotate | Errand::Issue, _) | (_, 12..) if stale => held(TokenKind::Own),
            (Errand::Rotate | Errand::Issue, _) | (_, 12..) => browser.cookie,
            _ => held(TokenKind::Access).or(browser.cookie),
        }
    }

    fn forge(&self, token: TokenNumber) -> TokenNumber {
        let mut text = self.world.history.borrow().tokens[token].text.clone();
        text.replace_range(28..36, "AAAAAAAA");
        self.world.enrol(&text, TokenKind::Forged)
    }

    /// Starts a request. The channel closes when it returns or is dropped.
    fn send(
        self: &Rc<Self>,
        browser: usize,
        token: Option<TokenNumber>,
        errand: Errand,
    ) -> oneshot::Receiver<()> {
        let (world, (done, finished)) = (&self.world, oneshot::channel());
        let (number, node) = world.any_node();
        let request = Request { clients: self.clone(), browser, number, node, token };
        let fuse = world.strikes(world.plan.cancelled).then(|| world.scheduler.draw(..16));
        world.scheduler.spawn(Some(number), async move {
            cancel_after(fuse, request.run(errand)).await;
            drop(done);
        });
        finished
    }
}

async fn wait_for(tasks: Vec<oneshot::Receiver<()>>) {
    for task in tasks {
        let _ = task.await;
    }
}

/// Drops `work` at one of its awaits: just after it began to wait, or just as it has been woken.
async fn cancel_after(mut fuse: Option<u64>, work: impl Future<Output = ()>) {
    let mut work = pin!(work);
    let mut burnt =
        || fuse.as_mut().is_some_and(|fuse| std::mem::replace(fuse, fuse.saturating_sub(1)) == 0);
    poll_fn(|cx| {
        let over = burnt() || work.as_mut().poll(cx).is_ready() || burnt();
        if over { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

impl Request {
    fn world(&self) -> &World {
        &self.clients.world
    }

    fn begin(&self, act: Act) -> Entry<'_> {
        self.world().begin(self.number, self.token, act)
    }

    async fn run(self, errand: Errand) {
        let World { scheduler, plan, history, .. } = self.world();
        let (account, cell) = (scheduler.index(plan.accounts), scheduler.index(CELLS.len()));
        self.clients.values.update(|value| value + 1);
        let value = self.clients.values.get();
        let token = self.token.map(|token| history.borrow().tokens[token].clone());
        let act = match errand {
            Errand::Read => Act::Respond,
            Errand::Peek => Act::Peek,
            Errand::Append => Act::Append(value),
            Errand::Insert => Act::Insert(cell, value),
            Errand::Take => Act::Take(cell),
            Errand::Rotate => Act::Rotate,
            Errand::Login => Act::Login { account, device: scheduler.chance(10) },
            Errand::Logout => Act::Logout,
            Errand::Issue => Act::Issue,
            Errand::Refresh => Act::Refresh,
            Errand::Revoke => Act::Revoke,
            Errand::RevokeAll => Act::RevokeAll(account),
            Errand::RevokeEveryone => Act::RevokeEveryone,
            Errand::List => Act::List(account),
        };
        match act {
            Act::Refresh | Act::Revoke if token.is_none() => {}
            Act::Refresh | Act::Revoke | Act::RevokeAll(_) | Act::RevokeEveryone | Act::List(_) => {
                let mut call = self.begin(act);
                let result = self.manage(&mut call, token).await;
                self.conclude(&mut call, result);
            }
            _ => {
                let header = token.map(|token| match token.kind {
                    TokenKind::Access => ("authorization", format!("Bearer {}", token.text)),
                    _ => ("x-auth-token", token.text),
                });
                let headers = header.iter().map(|(name, value)| (*name, value.as_bytes()));
                self.handle(self.node.open_request(headers, None), act).await;
            }
        }
    }

    /// What needs no session handle.
    async fn manage(&self, call: &mut Entry<'_>, token: Option<Token>) -> Result<()> {
        call.session = token.as_ref().map(|token| token.session);
        match (call.act, token) {
            (Act::Refresh, Some(token)) => {
                self.take_pair(call, &self.node.refresh(&token.text).await?);
            }
            (Act::Revoke, Some(token)) => drop(self.node.revoke(token.session).await?),
            (Act::RevokeAll(account), _) => drop(self.node.revoke_all(ACCOUNTS[account]).await?),
            (Act::List(account), _) => call.named = ids(&self.node.list(ACCOUNTS[account]).await?),
            _ => drop(self.node.revoke_everyone().await?),
        }
        Ok(())
    }

    /// Looks at the session, takes its time, acts and responds, as a handler in a layer does.
    async fn handle(&self, session: Session<Machine, Link>, act: Act) {
        let scheduler = &self.world().scheduler;
        let (mut seen, mut admitted) = (None, None);
        if self.token.is_some() && (act != Act::Logout || scheduler.chance(50)) {
            let mut look = self.begin(if act == Act::Peek { act } else { Act::Look });
            match if act == Act::Peek { session.peek().await } else { session.info().await } {
                Ok(info) => {
                    look.outcome = if info.is_some() { Outcome::Done } else { Outcome::Refused };
                    seen = info.as_ref().map(SessionInfo::id);
                    admitted = seen.map(|_| look.from);
                    (look.session, look.view) = (seen, info.as_ref().map(View::of));
                }
                Err(error) => return look.outcome = Outcome::of(&error),
            }
        }
        if act == Act::Peek || (seen.is_none() && matches!(act, Act::Rotate | Act::Issue)) {
            return;
        }
        if seen.is_some() {
            self.clients.browsers[self.browser].borrow_mut().last_served = scheduler.now();
            if scheduler.chance(40) {
                self.clients.pause().await;
            }
        }
        let mut call = self.begin(act);
        (call.admitted, call.session) = (admitted, seen);
        let result = self.perform(&mut call, &session).await;
        let status = result.as_ref().err().map_or(200, Error::status);
        let mut reply = match session.try_respond(status) {
            Some(reply) => reply,
            None => session.respond(status).await,
        };
        let result = result.and(reply.error.take().map_or(Ok(()), Err));
        for header in reply.headers() {
            match header {
                Header::Token { token, .. } if token.is_empty() => call.removal = true,
                Header::Token { token, .. } => self.take_token(&mut call, &token, TokenKind::Own),
                _ => {}
            }
        }
        self.conclude(&mut call, result);
    }

    async fn perform(&self, call: &mut Entry<'_>, session: &Session<Machine, Link>) -> Result<()> {
        match call.act {
            Act::Append(value) => {
                let append = |log: Option<Vec<_>>| [log.unwrap_or_default(), vec![value]].concat();
                call.view =
                    Some(View { log: session.update(LOG, append).await?, ..View::default() });
            }
            Act::Insert(cell, value) => session.insert(CELLS[cell], value).await?,
            Act::Take(cell) => {
                let taken = session.take(CELLS[cell]).await?;
                call.view.insert(View::default()).cells[cell] = taken;
            }
            Act::Rotate => session.rotate().await?,
            Act::Login { account, device } => {
                let login = Login::new(ACCOUNTS[account]);
                let login = if device { login.device("phone") } else { login };
                let LoggedIn { id, replaced, .. } = session.login(login).await?;
                (call.session, call.named) = (Some(id), replaced);
            }
            Act::Logout => session.logout().await?,
            Act::Issue => {
                let [access, refresh] = [ACCESS, REFRESH].map(Duration::from_millis);
                let pair = session.issue_tokens(TokenTerms::new(access, refresh)).await?;
                self.take_pair(call, &pair);
            }
            _ => {}
        }
        Ok(())
    }

    fn take_pair(&self, call: &mut Entry<'_>, pair: &TokenPair) {
        self.take_token(call, pair.access.expose(), TokenKind::Access);
        self.take_token(call, pair.refresh.expose(), TokenKind::Refresh);
    }

    fn take_token(&self, call: &mut Entry<'_>, text: &str, kind: TokenKind) {
        let token = self.world().enrol(text, kind);
        call.session = Some(self.world().history.borrow().tokens[token].session);
        call.issued.push(token);
    }

    /// Records the result, and gives the response to the browser unless it is lost on the way.
    fn conclude(&self, call: &mut Entry<'_>, result: Result<()>) {
        call.outcome = result.as_ref().err().map_or(Outcome::Done, Outcome::of);
        if let Err(Error::SeatsTaken(holders)) = &result {
            call.named = ids(holders);
        }
        let (world, mut browser) = (self.world(), self.clients.browsers[self.browser].borrow_mut());
        if world.strikes(world.plan.cancelled) {
            return;
        }
        browser.cookie.take_if(|_| call.removal);
        for &token in &call.issued {
            browser.received.push(token);
            if world.history.borrow().tokens[token].kind == TokenKind::Own {
                (browser.cookie, browser.last_served) = (Some(token), world.scheduler.now());
            }
        }
    }
}

fn ids(sessions: &[SessionInfo]) -> Vec<seshen_core::Id> {
    sessions.iter().map(SessionInfo::id).collect()
}
