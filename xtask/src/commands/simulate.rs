//! Runs the simulation, on the engine as it is or without one safeguard after another.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use pico_args::Arguments;

use crate::process::{Run, cargo};
use crate::{safeguards, workspace};

pub(super) const HELP: &str = "\
cargo xtask simulate [--seeds N] [--from SEED] [--safeguards] | --seed SEED
    Runs several nodes under faults in virtual time, and checks the promises.
    --seeds N      how many seeds to run, starting at --from; 1,000 from 0 by default
    --seed SEED    replays one seed, and prints every call
    --safeguards   removes each safeguard from a copy of the core, and expects a seed to fail
";

const PACKAGE: &str = "seshen-simulation";

pub(super) fn run(mut arguments: Arguments) -> Result<()> {
    let without_safeguards = arguments.contains("--safeguards");
    let mut options = Vec::new();
    for name in ["--seeds", "--from", "--seed"] {
        let value: Option<u64> = arguments.opt_value_from_str(name)?;
        options.extend(value.map(|value| format!("{name}={value}")));
    }
    super::finish(arguments)?;
    if !without_safeguards {
        return build(workspace::root(), &workspace::target_dir())?.args(options).run();
    }

    let scratch = workspace::target_dir().join("safeguards");
    let names = safeguards::prepare(&scratch.join("source"))?;
    let mut simulation = build(&scratch.join("source"), &scratch)?;
    simulation.args(options);
    // Otherwise a failure would prove nothing about the safeguard.
    simulation.env(safeguards::VARIABLE, "").run()?;
    simulation.stdout(Stdio::piped());
    let mut missed = 0;
    println!("\n| safeguard removed | first seed to fail | what the model saw |\n|---|---|---|");
    for name in &names {
        let output = simulation.env(safeguards::VARIABLE, name).output();
        let report = String::from_utf8(output.context("cannot start the simulation")?.stdout)?;
        let failure = report.lines().find_map(|line| {
            let (seed, violation) = line.strip_prefix("seed ")?.split_once(" breaks ")?;
            Some((seed, violation.split_once(": ")?.1))
        });
        let (seed, what) = failure.unwrap_or(("none", "nothing"));
        println!("| {name} | {seed} | {what} |");
        missed += usize::from(failure.is_none());
    }
    ensure!(missed == 0, "{missed} of {} removals were not caught; try more seeds", names.len());
    Ok(())
}

/// Builds the simulation of the workspace in `root`.
fn build(root: &Path, target: &Path) -> Result<Command> {
    let mut command = cargo("build");
    command.args(["--locked", "--profile=simulation", "--package", PACKAGE]);
    command.current_dir(root).env("CARGO_TARGET_DIR", target).run()?;
    Ok(Command::new(target.join("simulation").join(PACKAGE)))
}
