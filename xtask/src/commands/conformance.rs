//! Runs the conformance suite on stores, and prints one table for them all.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use pico_args::Arguments;

use crate::device::{self, Program};
use crate::process::{Run, cargo};
use crate::setup::Tool;
use crate::table::Table;
use crate::workspace;

pub(super) const HELP: &str = "\
cargo xtask conformance [--store NAME]... [--path DIR]... [--device]
    Runs the conformance suite, on every bundled store and the device unless some are named.
    --store NAME   a bundled store, by its directory under adapters/
    --path DIR     any crate whose tests invoke `seshen_conformance::store_cases!`
    --device       the fixed-capacity and flash stores, on a Cortex-M3 in QEMU
";

/// The modules that the suite's macros put their tests in.
const FILTERS: [&str; 3] = ["store_cases::", "reopen_cases::", "full_cases::"];

pub(super) fn run(mut arguments: Arguments) -> Result<()> {
    let mut names: Vec<String> = arguments.values_from_str("--store")?;
    let paths: Vec<PathBuf> = arguments.values_from_str("--path")?;
    let mut on_device = arguments.contains("--device");
    super::finish(arguments)?;

    let bundled: Vec<(String, String)> = workspace::members()?
        .into_iter()
        .filter_map(|package| Some((package.dir.strip_prefix("adapters/")?.into(), package.name)))
        .collect();
    let all: Vec<_> = bundled.iter().map(|(name, _)| name.clone()).collect();
    if names.is_empty() && paths.is_empty() && !on_device {
        on_device = true;
        names.clone_from(&all);
    }

    let mut stores = Vec::new();
    for name in names {
        let Some((_, package)) = bundled.iter().find(|store| store.0 == name) else {
            bail!("there is no bundled store {name:?}, only {}", all.join(", "));
        };
        let mut command = cargo("test");
        command.args(["--package", package, "--all-features"]);
        if name == "redis" {
            command.envs([Tool::REDIS.obtain()?.variable()]);
        }
        stores.push((name, command));
    }
    for path in paths {
        ensure!(path.join("Cargo.toml").is_file(), "{path:?} holds no Cargo.toml");
        let dir = path.canonicalize()?;
        let mut command = cargo("test");
        command.current_dir(&dir);
        stores.push((dir.file_name().unwrap_or_default().to_string_lossy().into_owned(), command));
    }
    let mut table = on_host(stores)?;
    if on_device {
        add_device(&mut table)?;
    }
    conclude(&table)
}

/// Runs the suite's cases under each named `cargo test` command.
pub(super) fn prove(stores: impl IntoIterator<Item = (String, Command)>) -> Result<()> {
    conclude(&on_host(stores)?)
}

/// Runs the suite's cases in the emulator.
pub(super) fn prove_on_device() -> Result<()> {
    let mut table = Table::default();
    add_device(&mut table)?;
    conclude(&table)
}

fn on_host(stores: impl IntoIterator<Item = (String, Command)>) -> Result<Table> {
    let mut table = Table::default();
    for (name, mut command) in stores {
        command.args(["--tests", "--no-fail-fast", "--", "--include-ignored", "--format=pretty"]);
        command.args(FILTERS).env_remove("RUST_TEST_NOCAPTURE").stderr(Stdio::inherit());
        let output = command.announce().output().context("cannot start cargo")?;
        table.add(&name, &String::from_utf8_lossy(&output.stdout), output.status.success());
    }
    Ok(table)
}

fn add_device(table: &mut Table) -> Result<()> {
    let (image, dir) = (Program::CONFORMANCE.build()?, device::output_dir().join("conformance"));
    fs::create_dir_all(&dir)?;
    let (output, passed) = device::run_to_end(&image, &dir)?;
    if !passed {
        eprint!("{output}");
    }
    table.add("cortex-m3", &output, passed);
    Ok(())
}

fn conclude(table: &Table) -> Result<()> {
    print!("\n{table}");
    ensure!(table.passed(), "not every store keeps the contract");
    Ok(())
}
