//! The clients of a demo process.

use std::io::Read;
use std::thread;
use std::time::Instant;

pub(crate) use seshen_servers::demo::{Answer, Demo, agent, command};
pub(crate) use seshen_servers::wait_until;

pub(crate) fn sorted(ids: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut ids = Vec::from_iter(ids);
    ids.sort();
    ids
}

/// A client with room for one cookie. A clone keeps the cookie as it is now.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Visitor {
    pub(crate) cookie: String,
    pub(crate) user_agent: &'static str,
}

impl Visitor {
    #[track_caller]
    pub(crate) fn logged_in(demo: &Demo, form: &str) -> Self {
        let mut visitor = Self::default();
        assert_eq!(visitor.send(demo, "POST /login", form).status, 303);
        visitor
    }

    pub(crate) fn send(&mut self, demo: &Demo, line: &str, body: &str) -> Answer {
        let headers = [("cookie", &*self.cookie), ("user-agent", self.user_agent)];
        let answer = demo.send(line, &headers, body);
        if let Some(cookie) = answer.cookie() {
            self.cookie = cookie.into();
        }
        answer
    }

    /// Sends a request with no body, and ignores any new cookie.
    pub(crate) fn ask(&self, demo: &Demo, line: &str) -> Answer {
        self.clone().send(demo, line, "")
    }

    pub(crate) fn user(&self, demo: &Demo) -> Option<String> {
        let me = self.ask(demo, "GET /me");
        (me.status != 401).then(|| me.json()["user"].as_str().unwrap().into())
    }

    pub(crate) fn id(&self, demo: &Demo) -> String {
        self.ask(demo, "GET /session").json()["id"].as_str().unwrap().into()
    }

    /// Runs `meanwhile` between a request's reading of the session and its write of `late`.
    pub(crate) fn write_late(&self, demo: &Demo, meanwhile: impl FnOnce()) -> Answer {
        let counters = ["seshen_cache_hits_total", "seshen_cache_misses_total"];
        let reads = || counters.map(|name| demo.metric(name, ""));
        let before = reads();
        thread::scope(|scope| {
            let line = "PUT /attributes/late?delay_ms=2000";
            let request = scope.spawn(|| self.clone().send(demo, line, "late"));
            wait_until("the request has read its session", || reads() != before);
            meanwhile();
            request.join().unwrap()
        })
    }

    /// Opens `/events`. The thread tells when the stream closed.
    pub(crate) fn watch(&self, demo: &Demo) -> thread::JoinHandle<Instant> {
        let response = demo.begin("GET /events", &[("cookie", &self.cookie)], "").unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        thread::spawn(move || {
            let mut text = String::new();
            response.into_body().into_reader().read_to_string(&mut text).unwrap();
            assert!(text.contains("event: ended"), "{text}");
            Instant::now()
        })
    }
}

/// Runs `job` for each number below `count`, 25 at a time, and returns the results in order.
pub(crate) fn in_parallel<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let numbers = Vec::from_iter(0..count);
    thread::scope(|scope| {
        let shares = numbers.chunks(count.div_ceil(25));
        let threads: Vec<_> = shares
            .map(|share| scope.spawn(|| Vec::from_iter(share.iter().copied().map(&job))))
            .collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}
