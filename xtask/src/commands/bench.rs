//! Builds and runs the benchmark, which is a workspace of its own.

use anyhow::Result;
use pico_args::Arguments;

use crate::process::{Run, cargo};
use crate::setup::Tool;
use crate::workspace;

pub(super) const HELP: &str = "\
cargo xtask bench [--quick] [--json] [--check] [--only GROUP]... [--chart FILE]
    Times Seshen beside its peers in one run, and prints the ratios with their spread.
    --quick    smaller and shorter: under a minute, once built
    --check    exits with an error if a target is missed
    --only     no-store redis memory scale shapes accounts interfaces file http
    --chart    also draws the headline rows as SVG
";

pub(super) const DIR: &str = "xtask/bench";

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let redis = Tool::REDIS.obtain()?;
    let manifest = workspace::root().join(DIR).join("Cargo.toml");
    let mut command = cargo("run");
    command.args(["--release", "--bin", "seshen-bench", "--manifest-path"]).arg(manifest);
    command.arg("--").args(arguments.finish()).envs([redis.variable()]).run()
}
