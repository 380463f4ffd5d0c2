//! One module for each command.

mod bench;
mod chaos;
mod conformance;
mod firmware;
mod simulate;
mod test;

use anyhow::{Result, bail};
use pico_args::Arguments;

struct Task {
    name: &'static str,
    help: &'static str,
    run: fn(Arguments) -> Result<()>,
}

const TASKS: &[Task] = &[
    Task { name: "test", help: test::HELP, run: test::run },
    Task { name: "conformance", help: conformance::HELP, run: conformance::run },
    Task { name: "simulate", help: simulate::HELP, run: simulate::run },
    Task { name: "bench", help: bench::HELP, run: bench::run },
    Task { name: "chaos", help: chaos::HELP, run: chaos::run },
    Task { name: "firmware", help: firmware::HELP, run: firmware::run },
];

/// Runs the command that the arguments name.
pub fn run(mut arguments: Arguments) -> Result<()> {
    let name = arguments.subcommand()?.filter(|name| name != "help");
    let wants_help = arguments.contains(["-h", "--help"]);
    let Some(name) = name else {
        finish(arguments)?;
        TASKS.iter().for_each(|task| println!("{}", task.help));
        return Ok(());
    };
    match TASKS.iter().find(|task| task.name == name) {
        Some(task) if wants_help => print!("{}", task.help),
        Some(task) => (task.run)(arguments)?,
        None => bail!("there is no command {name:?}; `cargo xtask help` lists them"),
    }
    Ok(())
}

/// Refuses the arguments that a command has not taken.
fn finish(arguments: Arguments) -> Result<()> {
    match arguments.finish().first() {
        Some(extra) => bail!("unexpected argument {extra:?}; see `cargo xtask help`"),
        None => Ok(()),
    }
}
