//! Sends requests through a router, in process, and checks every answer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, Method, Request, Uri};
use http_body_util::BodyExt;
use tokio::task::{JoinSet, LocalSet};
use tower_service::Service;

use crate::apps::NEXT_USER;

pub const IN_FLIGHT: usize = 64;

/// Runs `work` on a runtime of this thread alone.
pub fn on_one_thread<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    LocalSet::new().block_on(&runtime.expect("a runtime"), work)
}

/// Does `count` numbered jobs, `in_flight` at a time, and returns how many it did in a second.
pub async fn rate(
    count: usize,
    in_flight: usize,
    job: impl AsyncFnMut(usize) + Clone + 'static,
) -> f64 {
    let (next, mut workers, start) = (Rc::new(Cell::new(0)), JoinSet::new(), Instant::now());
    for _ in 0..in_flight {
        let (next, mut job) = (next.clone(), job.clone());
        workers.spawn_local(async move {
            while next.get() < count {
                job(next.replace(next.get() + 1)).await;
            }
        });
    }
    workers.join_all().await;
    count as f64 / start.elapsed().as_secs_f64()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Op {
    Read,
    Write,
    Create,
    /// Reads back all that a creation set. It is never timed.
    Verify,
}

impl Op {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Create => "create",
            Self::Verify => "verify",
        }
    }
}

#[derive(Clone)]
pub struct Client {
    pub cookie: HeaderValue,
    pub user: u64,
    counter: Cell<u64>,
    writing: Cell<bool>,
}

impl Client {
    /// Calls `ask` with the answer that it must get. Like a browser's, its writes do not overlap.
    pub async fn check(&self, op: Op, ask: impl AsyncFnOnce(u64)) {
        if op != Op::Write {
            return ask(self.user).await;
        }
        while self.writing.replace(true) {
            tokio::task::yield_now().await;
        }
        self.counter.update(|count| count + 1);
        ask(self.counter.get()).await;
        self.writing.set(false);
    }
}

/// One library under test, and the clients that have sessions in it.
#[derive(Clone)]
pub struct Subject {
    pub name: &'static str,
    /// Requests go to these in turn, and so do those of each client.
    pub nodes: Vec<Router>,
    pub clients: Rc<[Client]>,
    /// A round goes on where the last one stopped, so that every client has its share.
    pub sent: Rc<Cell<usize>>,
}

impl Subject {
    pub fn new(name: &'static str, router: Router) -> Self {
        Self { name, nodes: vec![router], clients: Rc::new([]), sent: Rc::default() }
    }

    /// Creates sessions, whose clients then come in scattered order.
    pub async fn populated(self, sessions: usize) -> Self {
        let (made, mut router) = (Rc::new(RefCell::new(Vec::new())), self.nodes[0].clone());
        let keep = made.clone();
        rate(sessions, IN_FLIGHT, async move |_| {
            let (user, headers) = create(&mut router).await;
            keep.borrow_mut().push((user, cookie_of(&headers)));
        })
        .await;
        let mut made = made.take();
        fastrand::Rng::with_seed(7).shuffle(&mut made);
        // Allocated afresh in their new order, so that only the library's own reads are scattered.
        let client = |(user, cookie): &(u64, String)| {
            let cookie = HeaderValue::from_str(cookie).expect("a cookie");
            let (counter, writing) = Default::default();
            Client { cookie: cookie.clone(), user: *user, counter, writing }
        };
        Self { clients: made.iter().map(client).collect(), ..self }
    }

    /// Like [`populated`](Self::populated), after each client has come back once.
    pub async fn warmed(self, sessions: usize) -> Self {
        let subject = self.populated(sessions).await;
        subject.run(Op::Verify, sessions, IN_FLIGHT).await;
        subject
    }

    /// Requests a second.
    pub async fn run(&self, op: Op, requests: usize, in_flight: usize) -> f64 {
        let Self { mut nodes, clients, .. } = self.clone();
        let (population, begun) =
            (clients.len().max(1), self.sent.replace(self.sent.get() + requests));
        rate(requests, in_flight, async move |number| {
            let number = begun + number;
            let node = (number % population + number / population) % nodes.len();
            if op == Op::Create {
                create(&mut nodes[node]).await;
                return;
            }
            let client = &clients[number % population];
            let (method, path) = match op {
                Op::Write => (Method::POST, "/write"),
                Op::Verify => (Method::GET, "/verify"),
                _ => (Method::GET, "/read"),
            };
            let request = || request(method, path, client.cookie.clone());
            client
                .check(op, async |expected| {
                    assert_eq!(send(&mut nodes[node], request()).await.0, expected)
                })
                .await;
        })
        .await
    }
}

const NEIGHBOUR: &str = "_ga=GA1.1.1234567890.1700000000";

fn request(method: Method, path: &'static str, cookie: HeaderValue) -> Request<Body> {
    let mut request = Request::new(Body::empty());
    (*request.method_mut(), *request.uri_mut()) = (method, Uri::from_static(path));
    request.headers_mut().insert(COOKIE, cookie);
    request
}

/// Returns the new session's user number, and the headers with its cookie.
async fn create(router: &mut Router) -> (u64, HeaderMap) {
    let request = request(Method::POST, "/create", HeaderValue::from_static(NEIGHBOUR));
    let least = NEXT_USER.get();
    let (user, headers) = send(router, request).await;
    assert!(user >= least && headers.contains_key(SET_COOKIE), "no session was created");
    (user, headers)
}

/// Returns the number that the answer holds, and its headers.
async fn send(router: &mut Router, request: Request<Body>) -> (u64, HeaderMap) {
    let Ok(response) = router.call(request).await;
    let (head, mut body) = response.into_parts();
    let text =
        body.frame().await.and_then(|frame| frame.ok()?.into_data().ok()).unwrap_or_default();
    let answer = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
    let answer = answer.filter(|_| head.status.is_success());
    (answer.unwrap_or_else(|| panic!("{} {text:?}", head.status)), head.headers)
}

fn cookie_of(headers: &HeaderMap) -> String {
    let lines = headers.get_all(SET_COOKIE).iter().filter_map(|line| line.to_str().ok());
    let pairs = lines.filter_map(|line| line.split(';').next()).filter(|pair| !pair.ends_with('='));
    [NEIGHBOUR].into_iter().chain(pairs).collect::<Vec<_>>().join("; ")
}
