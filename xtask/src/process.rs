//! Runs other programs, and says which.

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::workspace;

/// A cargo command in the workspace's root.
pub(crate) fn cargo(verb: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.arg(verb).current_dir(workspace::root());
    // `cargo run` set these for xtask. A build script that watches one would be run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

pub(crate) trait Run {
    /// Prints the command.
    fn announce(&mut self) -> &mut Self;

    /// Prints the command, runs it, and fails if it does.
    fn run(&mut self) -> Result<()>;

    /// Runs the command for what it prints.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn announce(&mut self) -> &mut Self {
        eprintln!("$ {}", line(self));
        self
    }

    fn run(&mut self) -> Result<()> {
        self.announce().stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start `{}`", line(self)))?;
        ensure!(output.status.success(), "`{}` ended with {}", line(self), output.status);
        Ok(String::from_utf8(output.stdout)?)
    }
}

fn line(command: &Command) -> String {
    let program = std::path::Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
