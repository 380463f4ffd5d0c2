//! A command-line program that stays logged in between runs, with no web stack and no tokio.
//!
//! ```text
//! cargo run -p seshen-file --example shell -- DIR login ada
//! cargo run -p seshen-file --example shell -- DIR whoami
//! ```

use std::error::Error;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use seshen_core::{
    Clock, Incident, NoEntropy, Platform, Preset, Rng, Session, Sessions, Settings, Timer,
    Timestamp,
};
use seshen_file::FileStore;
use tempfile::NamedTempFile;

const USAGE: &str = "usage: shell DIR (login NAME | whoami | set KEY VALUE | get KEY | logout)";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Everything that the core asks of its surroundings.
struct Host;

impl Clock for Host {
    fn now(&self) -> Timestamp {
        Timestamp::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}

impl Rng for Host {
    fn fill(&self, out: &mut [u8]) -> std::result::Result<(), NoEntropy> {
        getrandom::fill(out).map_err(|_| NoEntropy)
    }
}

impl Timer for Host {
    async fn sleep(&self, duration: Duration) {
        futures_timer::Delay::new(duration).await;
    }
}

impl Platform for Host {
    type Mutex = parking_lot::RawMutex;

    fn report(&self, incident: Incident<'_>) {
        eprintln!("warning: {incident}");
    }
}

fn main() -> ExitCode {
    let Err(error) = futures_executor::block_on(run()) else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

async fn run() -> Result<()> {
    let arguments: Option<Vec<_>> = env::args_os().map(|word| word.into_string().ok()).collect();
    let arguments = arguments.ok_or("an argument is not UTF-8")?;
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let [_, home, command @ ..] = &words[..] else { return Err(USAGE.into()) };
    let home = Path::new(home);

    // The store's lock also keeps two runs from racing for the token file.
    let store = FileStore::open(home.join("sessions")).await?;
    let sessions = Sessions::with_store(Settings::default().preset(Preset::Shell), Host, store)?;
    // No housekeeper outlives a run, so each run sweeps once.
    sessions.sweep().await?;

    let token_file = home.join("token");
    let saved = match fs::read_to_string(&token_file) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(read?),
    };
    let session = sessions.open(saved.as_deref());
    let answer = obey(&session, command).await?;
    let committed = session.commit().await?;
    if let Some(token) = committed.token() {
        // Such a file is private to its owner, and replaces the old one whole.
        let mut file = NamedTempFile::new_in(home)?;
        file.write_all(token.expose().as_bytes())?;
        file.persist(&token_file)?;
    } else if committed.logged_out() && saved.is_some() {
        fs::remove_file(&token_file)?;
    }
    println!("{answer}");
    Ok(())
}

async fn obey(session: &Session<Host, FileStore>, command: &[&str]) -> Result<String> {
    let account = session.account().await?.ok_or("not logged in");
    Ok(match *command {
        ["login", name] => {
            // A real program checks the user's password here.
            session.login(name).await?;
            format!("logged in as {name}")
        }
        ["whoami"] => account?.name().into(),
        ["set", key, value] => {
            account?;
            session.insert(key, value).await?;
            "saved".into()
        }
        ["get", key] => {
            account?;
            session.get(key).await?.ok_or("not set")?
        }
        ["logout"] => {
            session.logout().await?;
            "logged out".into()
        }
        _ => return Err(USAGE.into()),
    })
}
