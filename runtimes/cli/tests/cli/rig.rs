use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use seshen_servers::Server;
use seshen_tokio::store::AnyStore;
use seshen_tokio::{Account, Clock, Config, Id, Timestamp, Tokio};
use tempfile::TempDir;

pub(crate) type App = seshen_tokio::core::Sessions<Tokio, AnyStore>;

/// A directory with a `seshen.toml`, and the store that it names.
pub(crate) struct Site {
    pub(crate) home: TempDir,
    pub(crate) redis: Option<Server>,
}

impl Site {
    pub(crate) fn on_files() -> Self {
        Self::on("file:sessions")
    }

    pub(crate) fn on_redis() -> Self {
        let redis = Server::with(&["requirepass hunter2"]);
        Self { home: Self::on(&redis.url()).home, redis: Some(redis) }
    }

    pub(crate) fn on(store: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("seshen.toml"), format!("store = '{store}'\nmax_idle = '2h'"))
            .unwrap();
        Self { home, redis: None }
    }

    /// The application, which on files must be dropped before the command can run.
    pub(crate) async fn app(&self) -> App {
        self.app_hours_from_now(0.0).await
    }

    pub(crate) async fn app_hours_from_now(&self, hours: f64) -> App {
        let config = Config::from_file(self.home.path().join("seshen.toml")).unwrap();
        let store = config.open_store().await.unwrap().unwrap();
        App::with_store(config.settings, Tokio::default().with_clock(Shifted(hours)), store)
            .unwrap()
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_seshen"));
        command.args(line.split(' ')).current_dir(&self.home);
        command
    }

    /// What the command printed, on either stream. It must exit with `code`.
    #[track_caller]
    pub(crate) fn run(&self, line: &str, code: i32) -> String {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "seshen {line}: {text}");
        assert!(!text.contains("hunter2"), "{text}");
        text
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        let output = self.command(&format!("{line} --json")).output().unwrap();
        assert!(output.status.success(), "seshen {line}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The ids that a `list` command gives, in its order.
    #[track_caller]
    pub(crate) fn ids(&self, line: &str) -> Vec<Id> {
        let id = |session: &Value| session["id"].as_str().unwrap().parse().unwrap();
        self.json(line).as_array().unwrap().iter().map(id).collect()
    }
}

struct Shifted(f64);

impl Clock for Shifted {
    fn now(&self) -> Timestamp {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        Timestamp::default() + Duration::from_secs_f64(now + self.0 * 3600.0)
    }
}

/// A new session of this merchant: its id and its token.
pub(crate) async fn log_in(app: &App, name: &str) -> (Id, String) {
    let session = app.open(None);
    let id = session.login(Account::new("merchant", name)).await.unwrap().id;
    (id, session.commit().await.unwrap().token().unwrap().expose().into())
}
