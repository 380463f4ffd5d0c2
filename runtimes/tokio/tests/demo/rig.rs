//! A demo process, and its clients.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use http::{HeaderMap, Request, Response};
use parking_lot::Mutex;
use serde_json::Value;
pub(crate) use seshen_servers::wait_until;
use ureq::{Agent, Body};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = env::current_exe().unwrap().parent().unwrap().with_file_name("examples/server");
    assert!(program.exists(), "run `cargo build -p seshen-tokio --example server` first");
    program
});

pub(crate) fn command() -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.args(["--listen", "127.0.0.1:0"]);
    command
}

pub(crate) fn agent() -> Agent {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
    config.timeout_global(Some(Duration::from_secs(60))).build().into()
}

/// Dropping it is a `kill -9`.
pub(crate) struct Demo {
    process: Child,
    pub(crate) url: String,
    printed: Arc<Mutex<Vec<String>>>,
    reader: Option<thread::JoinHandle<()>>,
    agent: Agent,
}

impl Demo {
    pub(crate) fn start() -> Self {
        Self::spawn(&mut command())
    }

    pub(crate) fn with(store: &str, config: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, config).unwrap();
        Self::spawn(command().args(["--store", store, "--config"]).arg(file.path()))
    }

    fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let first = lines.next().expect("the demo did not start");
        let url = first[first.find("http://").unwrap()..].to_owned();
        let printed = Arc::<Mutex<Vec<_>>>::default();
        let log = printed.clone();
        let reader = Some(thread::spawn(move || lines.for_each(|line| log.lock().push(line))));
        Self { process, url, printed, reader, agent: agent() }
    }

    /// Sends SIGTERM, and says whether the process then ended well.
    pub(crate) fn terminate(&mut self) -> bool {
        let kill = format!("kill -TERM {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.reader.take().unwrap().join().unwrap();
        self.process.wait().unwrap().success()
    }

    /// The lines of its output that hold `text`.
    pub(crate) fn printed(&self, text: &str) -> Vec<String> {
        self.printed.lock().iter().filter(|line| line.contains(text)).cloned().collect()
    }

    #[track_caller]
    pub(crate) fn await_destroyed(&self, id: &str, reason: &str) {
        wait_until("the event is printed", || !self.printed(id).is_empty());
        assert_eq!(self.printed(id), [format!("destroyed {id} {reason}")]);
    }

    /// The sum of the site's series that are called `name` and hold `label`.
    #[track_caller]
    pub(crate) fn metric(&self, name: &str, label: &str) -> f64 {
        let text = self.send("GET /metrics", &[], "").text;
        let series = format!("{name}{{namespace=\"seshen\"");
        let lines = text.lines().filter(|line| line.starts_with(&series) && line.contains(label));
        let values = lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap());
        values.reduce(|sum, value| sum + value).unwrap_or_else(|| panic!("no {name} in {text}"))
    }

    /// Sends a request such as `GET /me`.
    pub(crate) fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let (head, mut body) = self.begin(line, headers, body).into_parts();
        let text = body.read_to_string().unwrap();
        Answer { status: head.status.as_u16(), headers: head.headers, text }
    }

    fn begin(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Response<Body> {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if method == "POST" {
            request = request.header("content-type", "application/x-www-form-urlencoded");
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        self.agent.run(request.body(body).unwrap()).unwrap()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Answer {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    /// The ids in a JSON list of sessions, sorted.
    pub(crate) fn ids(&self) -> Vec<String> {
        let list = self.json();
        let ids = list.as_array().unwrap().iter().map(|info| info["id"].as_str().unwrap().into());
        sorted(ids)
    }
}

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
        if let Some(cookie) = answer.header("set-cookie") {
            self.cookie = cookie.split(';').next().unwrap().into();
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
        let response = demo.begin("GET /events", &[("cookie", &self.cookie)], "");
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
