//! The demo server as a real process, and requests to it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request, Response};
use ureq::{Agent, Body};

use crate::process::Process;
use crate::wait_until;

/// The demo on a free port, as cargo built it beside the running program.
pub fn command() -> Command {
    let running = std::env::current_exe().expect("cannot find the running program");
    let mut places = running.ancestors().take(3).map(|place| place.join("examples/server"));
    let program = places.find(|place| place.exists());
    let mut command =
        Command::new(program.expect("run `cargo build -p seshen-tokio --example server` first"));
    command.args(["--listen", "127.0.0.1:0"]);
    command
}

/// A client that follows no redirection and takes any status for an answer.
pub fn agent() -> Agent {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
    config.timeout_global(Some(Duration::from_secs(60))).build().into()
}

/// A demo process. Dropping it is a `kill -9`.
pub struct Demo {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    process: Process,
    directory: TempDir,
    printed: Arc<Mutex<Vec<(Instant, String)>>>,
    reader: Option<JoinHandle<()>>,
    agent: Agent,
}

impl Demo {
    /// Starts it with no arguments but its address.
    pub fn start() -> Self {
        Self::spawn(&mut command(), directory())
    }

    /// Starts it on this store, with this text as its configuration file.
    pub fn with(store: &str, config: &str) -> Self {
        let directory = directory();
        let file = directory.path().join("seshen.toml");
        fs::write(&file, config).expect("cannot write the configuration");
        Self::spawn(command().args(["--store", store, "--config"]).arg(file), directory)
    }

    fn spawn(command: &mut Command, directory: TempDir) -> Self {
        let log = File::create(directory.path().join("log")).expect("cannot create the log");
        let process = Process::spawn(command.stdout(Stdio::piped()).stderr(log), directory.path());
        let mut process = process.expect("cannot run the demo");
        let mut lines = BufReader::new(process.take_output()).lines().map_while(Result::ok);
        let url = lines.next().and_then(|first| Some(first[first.find("http://")?..].to_owned()));
        let url =
            url.unwrap_or_else(|| panic!("the demo did not start:\n{}", end_of_log(&directory)));
        let printed = Arc::<Mutex<Vec<_>>>::default();
        let sink = printed.clone();
        let reader = Some(thread::spawn(move || {
            lines.for_each(|line| sink.lock().unwrap().push((Instant::now(), line)));
        }));
        Self { url, process, directory, printed, reader, agent: agent() }
    }

    /// Sends SIGTERM, and says whether the process then ended well.
    pub fn terminate(&mut self) -> bool {
        self.signal("TERM");
        self.reader.take().expect("it has ended already").join().unwrap();
        self.process.succeeds()
    }

    /// Sends a signal, such as `KILL`, `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        self.process.signal(name);
    }

    /// The lines of its output, each with the time when it came.
    pub fn output(&self) -> Vec<(Instant, String)> {
        self.printed.lock().unwrap().clone()
    }

    /// The lines of its output that hold `text`.
    pub fn printed(&self, text: &str) -> Vec<String> {
        let lines = self.output().into_iter().map(|(_, line)| line);
        lines.filter(|line| line.contains(text)).collect()
    }

    /// Waits for a session's destroyed event, and checks that it is the only one.
    #[track_caller]
    pub fn await_destroyed(&self, id: &str, reason: &str) {
        wait_until("the event is printed", || !self.printed(id).is_empty());
        assert_eq!(self.printed(id), [format!("destroyed {id} {reason}")]);
    }

    /// The sum of the site's series that are called `name` and hold `label`.
    #[track_caller]
    pub fn metric(&self, name: &str, label: &str) -> f64 {
        let text = self.send("GET /metrics", &[], "").text;
        let series = format!("{name}{{namespace=\"seshen\"");
        let lines = text.lines().filter(|line| line.starts_with(&series) && line.contains(label));
        let values = lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap());
        values.reduce(|sum, value| sum + value).unwrap_or_else(|| panic!("no {name} in {text}"))
    }

    /// Sends a request such as `GET /me`, which must be answered.
    #[track_caller]
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        self.try_send(line, headers, body).unwrap()
    }

    /// Sends a request, once.
    pub fn try_send(
        &self,
        line: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Answer, ureq::Error> {
        let (head, mut body) = self.begin(line, headers, body)?.into_parts();
        let text = body.read_to_string()?;
        Ok(Answer { status: head.status.as_u16(), headers: head.headers, text })
    }

    /// Sends a request, and returns as soon as the response begins.
    pub fn begin(
        &self,
        line: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Response<Body>, ureq::Error> {
        let (method, path) = line.split_once(' ').expect("no method");
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if method == "POST" {
            request = request.header("content-type", "application/x-www-form-urlencoded");
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        self.agent.run(request.body(body)?)
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the log of {} ends:\n{}", self.url, end_of_log(&self.directory));
        }
    }
}

fn directory() -> TempDir {
    TempDir::with_prefix("seshen-demo-").expect("cannot make a directory")
}

fn end_of_log(directory: &TempDir) -> String {
    let log = fs::read_to_string(directory.path().join("log")).unwrap_or_default();
    let lines = Vec::from_iter(log.lines());
    lines[lines.len().saturating_sub(20)..].join("\n")
}

/// A whole response.
#[derive(Debug)]
pub struct Answer {
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub text: String,
}

impl Answer {
    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The `name=value` of the cookie that it sets.
    pub fn cookie(&self) -> Option<&str> {
        self.header("set-cookie")?.split(';').next()
    }

    /// Its body, which must be JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    /// The ids in a JSON list of sessions, sorted.
    pub fn ids(&self) -> Vec<String> {
        let list = self.json();
        let ids = list.as_array().unwrap().iter().map(|info| info["id"].as_str().unwrap().into());
        let mut ids = Vec::from_iter(ids);
        ids.sort();
        ids
    }
}
