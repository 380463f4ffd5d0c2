//! The `seshen` command: an operator's view of the sessions that a configuration file describes.

mod commands;
mod output;
mod target;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{doctor, list, revoke, show, stats, sweep};
use crate::output::Format;

/// Lists, inspects and ends Seshen sessions, and checks their store.
///
/// It reads the server's own configuration file, with SESHEN_PROFILE and the other SESHEN_
/// variables laid over it. It never shows a token, because the store holds none.
#[derive(Parser)]
#[command(name = "seshen", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten, next_help_heading = "Which sessions")]
    target: target::Options,
}

#[derive(Subcommand)]
enum Command {
    /// List live sessions, most recently used first
    List(list::Options),
    /// Show one session with its attributes
    Show(show::Options),
    /// End sessions: by id, an account's, or everyone's
    Revoke(revoke::Options),
    /// Count the live sessions in the store
    Stats,
    /// End the sessions that have expired, as a server's housekeeper does
    Sweep,
    /// Check the connection, eviction policy, persistence, clock skew and sweep backlog
    Doctor,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run(Arguments::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {}", output::inert(&error.to_string()));
        ExitCode::FAILURE
    })
}

async fn run(Arguments { command, json, target }: Arguments) -> anyhow::Result<ExitCode> {
    let format = if json { Format::Json } else { Format::Table };
    let target = target.load()?;
    match command {
        Command::List(options) => format.print(&list::run(&target.open().await?, options).await?),
        Command::Show(options) => format.print(&show::run(&target.open().await?, options).await?),
        Command::Revoke(options) => {
            format.print(&revoke::run(&target.open().await?, options).await?)
        }
        Command::Stats => format.print(&stats::run(&target.open().await?).await?),
        Command::Sweep => format.print(&sweep::run(target).await?),
        Command::Doctor => format.print(&doctor::run(target).await),
    }
}
