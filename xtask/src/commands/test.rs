//! Every check that a change must pass.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use pico_args::Arguments;

use super::{bench, conformance, firmware};
use crate::process::{Run, cargo};
use crate::setup::{Target, Tool};
use crate::workspace::{self, Package};
use crate::{boundaries, device, packaging};

pub(super) const HELP: &str = "\
cargo xtask test [STEP...]
    Runs every check, and obtains the targets and programs that they need.
    Steps: fmt boundaries clippy tests sqlite doc bare-metal firmware package
";

type Step = (&'static str, fn() -> Result<()>);

/// The quickest come first.
const STEPS: &[Step] = &[
    ("fmt", fmt),
    ("boundaries", boundaries),
    ("clippy", clippy),
    ("tests", tests),
    ("sqlite", sqlite),
    ("doc", doc),
    ("bare-metal", bare_metal),
    ("firmware", firmware),
    ("package", package),
];

/// The example store, which stands outside the workspace as a user's would.
const SQLITE: &str = "conformance/sqlite";
const FUZZ: &str = "xtask/fuzz";

const BARE_METAL: [&str; 3] =
    ["thumbv7em-none-eabihf", "thumbv6m-none-eabi", "riscv32imc-unknown-none-elf"];

/// The features that a bare-metal target cannot have.
const NEED_STD: [&str; 3] = ["default", "std", "config"];

const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];

pub(super) fn run(mut arguments: Arguments) -> Result<()> {
    let mut steps = Vec::new();
    while let Some(name) = arguments.subcommand()? {
        match STEPS.iter().find(|step| step.0 == name) {
            Some(step) => steps.push(*step),
            None => bail!("there is no step {name:?}; see `cargo xtask help`"),
        }
    }
    super::finish(arguments)?;

    let mut summary = String::new();
    for (name, step) in if steps.is_empty() { STEPS } else { &steps } {
        eprintln!("\n== {name}");
        let start = Instant::now();
        step().with_context(|| format!("`cargo xtask test {name}` failed"))?;
        summary += &format!("{name:<12} passed in {:>3} s\n", start.elapsed().as_secs());
    }
    print!("\n{summary}");
    Ok(())
}

/// The steps select the same packages and features, so that they share what is compiled.
fn on_everything(verb: &str) -> Command {
    let mut command = cargo(verb);
    command.args(["--workspace", "--all-features", "--locked"]);
    command
}

/// For a crate that is a workspace of its own.
fn apart(dir: &str, verb: &str) -> Command {
    let mut command = cargo(verb);
    command.current_dir(workspace::root().join(dir));
    command.env("CARGO_TARGET_DIR", workspace::target_dir());
    command
}

fn fmt() -> Result<()> {
    cargo("fmt").args(["--all", "--check"]).run()?;
    [SQLITE, FUZZ, bench::DIR, device::DIR]
        .into_iter()
        .try_for_each(|dir| apart(dir, "fmt").arg("--check").run())
}

fn boundaries() -> Result<()> {
    boundaries::check(&workspace::members()?)
}

fn clippy() -> Result<()> {
    on_everything("clippy").arg("--all-targets").args(DENY_WARNINGS).run()?;
    apart(FUZZ, "clippy").arg("--no-default-features").args(DENY_WARNINGS).run()?;
    apart(bench::DIR, "clippy").args(DENY_WARNINGS).run()
}

fn tests() -> Result<()> {
    let tools = [Tool::REDIS.obtain()?, Tool::CHROMIUM.obtain()?, Tool::QEMU.obtain()?];
    on_everything("test").arg("--no-fail-fast").run()?;
    // Apart, because `--include-ignored` would also run the doc tests that are marked `ignore`.
    let ignored = ["--no-fail-fast", "--tests", "--", "--ignored"];
    on_everything("test").args(ignored).envs(tools.iter().map(|tool| tool.variable())).run()
}

fn sqlite() -> Result<()> {
    apart(SQLITE, "clippy").arg("--all-targets").args(DENY_WARNINGS).run()?;
    apart(SQLITE, "test").arg("--doc").run()?;
    conformance::prove([("sqlite".to_owned(), apart(SQLITE, "test"))])
}

fn doc() -> Result<()> {
    on_everything("doc").arg("--no-deps").env("RUSTDOCFLAGS", "-D warnings").run()
}

fn bare_metal() -> Result<()> {
    let mut crates = workspace::members()?;
    crates.retain(|package| package.no_std);
    for triple in BARE_METAL {
        check_without_std(triple, &crates)?;
    }
    crates.retain(|package| package.name == "seshen-core");
    check_without_std("wasm32-unknown-unknown", &crates)
}

fn check_without_std(triple: &'static str, crates: &[Package]) -> Result<()> {
    let mut command = Target::obtain(triple)?.cargo("clippy");
    command.args(["--locked", "--no-default-features"]);
    for Package { name, features, .. } in crates {
        let wanted = features.iter().filter(|feature| !NEED_STD.contains(&&feature[..]));
        command.arg(format!("--package={name}"));
        command.args(wanted.map(|feature| format!("--features={name}/{feature}")));
    }
    command.args(DENY_WARNINGS).run()
}

fn firmware() -> Result<()> {
    device::cargo("clippy")?.args(DENY_WARNINGS).run()?;
    firmware::check()?;
    conformance::prove_on_device()
}

fn package() -> Result<()> {
    let mut crates = workspace::members()?;
    crates.retain(|package| package.published);
    packaging::check(&crates)
}
