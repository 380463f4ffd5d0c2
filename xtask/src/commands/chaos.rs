//! Real faults under load. The work is in `xtask/chaos`.

use std::process::Command;

use anyhow::Result;
use pico_args::Arguments;

use crate::process::{Run, cargo};
use crate::setup::Tool;
use crate::workspace;

pub(super) const HELP: &str = "\
cargo xtask chaos [SCENARIO...]
    Breaks Redis and demo processes under load, on loopback, and counts the broken promises.
    It takes about four minutes. docs/failures.md lists the scenarios.
";

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let redis = Tool::REDIS.obtain()?;
    // With the packages and features of the tests, so as to share what is compiled.
    let mut build = cargo("build");
    build
        .args(["--workspace", "--all-features", "--example=server", "--bin=seshen-chaos"])
        .run()?;
    let mut chaos = Command::new(workspace::target_dir().join("debug/seshen-chaos"));
    chaos.args(arguments.finish()).envs([redis.variable()]).run()
}
