use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use redis::{Connection, FromRedisValue, InfoDict, RedisResult};
use tempfile::TempDir;

use crate::port::Port;
use crate::process::Process;
use crate::wait_until;

/// One `redis-server`, with a port and a directory of its own.
pub struct Server {
    process: Option<Process>,
    port: Port,
    directory: TempDir,
    password: Option<String>,
    is_sentinel: bool,
}

impl Server {
    /// Starts a server that keeps nothing on disk.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// Starts a server with these further lines of `redis.conf`, such as `appendonly yes`,
    /// `requirepass secret` or `user ada on >secret ~* +@all`.
    pub fn with(config: &[&str]) -> Self {
        let defaults = ["save \"\"", "repl-diskless-sync-delay 0"];
        Self::launch(&[&defaults, config].concat(), false)
    }

    pub(crate) fn launch(config: &[&str], is_sentinel: bool) -> Self {
        let port = Port::reserve();
        let directory = TempDir::with_prefix("seshen-redis-").expect("cannot make a directory");
        let text = format!("bind 127.0.0.1\nport {}\n{}\n", port.number, config.join("\n"));
        fs::write(directory.path().join("redis.conf"), text).expect("cannot write redis.conf");
        let password = config.iter().find_map(|line| line.strip_prefix("requirepass "));
        let password = password.map(String::from);
        let mut server = Self { process: None, port, directory, password, is_sentinel };
        server.restart();
        server
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    /// Its URL, with the password of `requirepass` if it has one.
    pub fn url(&self) -> String {
        format!("redis://{}{}", self.credentials(), self.address())
    }

    pub(crate) fn credentials(&self) -> String {
        self.password.as_ref().map(|password| format!(":{password}@")).unwrap_or_default()
    }

    /// Its working directory.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Its process id, unless it is stopped.
    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(Process::id)
    }

    /// Kills it, as a crash would. Its files and its port stay.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Kills it if it runs, starts it on the same port and files, and waits until it is ready.
    pub fn restart(&mut self) {
        self.stop();
        let log_path = self.directory().join("log");
        let log = File::create(&log_path).expect("cannot create the log");
        let binary = std::env::var_os("XTASK_REDIS_SERVER").unwrap_or("redis-server".into());
        let mut command = Command::new(binary);
        command.arg(self.directory().join("redis.conf")).current_dir(self.directory());
        command.args(self.is_sentinel.then_some("--sentinel"));
        command.stderr(log.try_clone().expect("cannot share the log")).stdout(log);
        let mut process = Process::spawn(&mut command, self.directory()).unwrap_or_else(|error| {
            let program = command.get_program().display();
            panic!("cannot run {program}: {error}. Install Redis, or set XTASK_REDIS_SERVER")
        });
        let ready = if self.is_sentinel { "+monitor" } else { "eady to accept connections" };
        wait_until("Redis is ready", || {
            let exited = process.has_exited();
            let log = fs::read_to_string(&log_path).unwrap_or_default();
            assert!(!exited, "Redis did not start:\n{log}");
            log.contains(ready)
        });
        self.process = Some(process);
    }

    /// Suspends it. Connections stay open, and nothing is answered.
    pub fn freeze(&self) {
        self.process.as_ref().expect("the server is stopped").signal("STOP");
    }

    /// Lets a frozen server go on.
    pub fn thaw(&self) {
        self.process.as_ref().expect("the server is stopped").signal("CONT");
    }

    /// A new blocking connection.
    pub fn connection(&self) -> RedisResult<Connection> {
        let limit = Duration::from_secs(10);
        let connection = redis::Client::open(self.url())?.get_connection_with_timeout(limit)?;
        connection.set_read_timeout(Some(limit))?;
        Ok(connection)
    }

    /// Runs a command, such as `["CONFIG", "SET", "maxmemory", "1"]`.
    pub fn try_query<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        redis::Cmd::new().arg(command).query(&mut self.connection()?)
    }

    /// Runs a command that must succeed, and returns its reply.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &[&str]) -> T {
        match self.try_query(command) {
            Ok(reply) => reply,
            Err(error) => panic!("{command:?} failed on {}: {error}", self.address()),
        }
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn run(&self, command: &[&str]) {
        self.query::<redis::Value>(command);
    }

    /// A field of `INFO everything`, or `None` if it has no such field or is stopped.
    pub fn info<T: FromRedisValue>(&self, field: &str) -> Option<T> {
        self.process.as_ref()?;
        self.try_query::<InfoDict>(&["INFO", "everything"]).ok()?.get(field)
    }

    /// How often it has run a command, in a script or not.
    pub fn calls(&self, command: &str) -> u64 {
        self.count(&format!("cmdstat_{command}"))
    }

    /// How often it has answered with an error such as `MOVED`.
    pub fn errors(&self, code: &str) -> u64 {
        self.count(&format!("errorstat_{code}"))
    }

    /// The first number of a field such as `calls=3,usec=9`.
    fn count(&self, field: &str) -> u64 {
        let stats = self.info::<String>(field);
        stats.and_then(|stats| stats.split([',', '=']).nth(1)?.parse().ok()).unwrap_or(0)
    }

    /// Whether it runs and is a primary.
    pub fn is_primary(&self) -> bool {
        self.info::<String>("role").is_some_and(|role| role == "master")
    }

    /// Waits until this many of its replicas confirm a write.
    pub fn await_replicas(&self, count: usize) {
        let mut probe = redis::pipe();
        // Unlike a key, a message leaves nothing behind. A script's is replicated in a Cluster too.
        probe.cmd("EVAL").arg("redis.call('PUBLISH', 'probe', '')").arg(0).ignore();
        probe.cmd("WAIT").arg(count).arg(100);
        wait_until("the replicas are online", || {
            let confirmed = self.connection().and_then(|mut link| probe.query(&mut link));
            confirmed.is_ok_and(|(confirmed,): (usize,)| confirmed >= count)
        });
    }
}
