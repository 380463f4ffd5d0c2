//! The standard library for other processors.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{install_from_conda, tools_dir};
use crate::process::{Run, cargo};

/// A target that cargo can build for.
pub(crate) struct Target {
    triple: &'static str,
    /// Where `core` and `alloc` were built, if the toolchain lacks them.
    sysroot: Option<PathBuf>,
}

impl Target {
    /// Finds the target, or adds it with rustup, or builds its libraries under target/.
    pub(crate) fn obtain(triple: &'static str) -> Result<Self> {
        let toolchain = Command::new("rustc").args(["--print", "sysroot"]).read()?;
        if libraries(Path::new(toolchain.trim()), triple).is_dir() {
            return Ok(Self { triple, sysroot: None });
        }
        let version = Command::new("rustc").arg("--version").read()?;
        let version = version.split(' ').nth(1).context("rustc gave no version")?;
        let sysroot = tools_dir(&format!("sysroot-{version}"));
        if !libraries(&sysroot, triple).is_dir() {
            eprintln!("installing the target {triple} with rustup");
            match Command::new("rustup").args(["target", "add", triple]).run() {
                Ok(()) => return Ok(Self { triple, sysroot: None }),
                Err(error) => eprintln!("{error:#}; building it in {}", sysroot.display()),
            }
            build(triple, version, &sysroot).with_context(|| {
                format!("the target {triple} is missing; run `rustup target add {triple}`")
            })?;
        }
        Ok(Self { triple, sysroot: Some(sysroot) })
    }

    /// A cargo command that builds for this target.
    pub(crate) fn cargo(&self, verb: &str) -> Command {
        let mut command = cargo(verb);
        command.args(["--target", self.triple]);
        if let Some(sysroot) = &self.sysroot {
            // Unlike RUSTFLAGS, this adds to the flags of a firmware's own configuration.
            let flags = serde_json::json!(["--sysroot", sysroot.to_string_lossy()]);
            command.arg(format!("--config=target.{}.rustflags={flags}", self.triple));
        }
        command
    }
}

fn libraries(sysroot: &Path, triple: &str) -> PathBuf {
    sysroot.join("lib/rustlib").join(triple).join("lib")
}

/// Builds `core` and `alloc` from source, by way of an empty crate that needs them.
fn build(triple: &str, version: &str, sysroot: &Path) -> Result<()> {
    let package = format!("rust-src={version}");
    let source = tools_dir(&package).join("lib/rustlib/src/rust/library");
    if !source.is_dir() {
        install_from_conda(&package)?;
    }
    let empty = sysroot.join("empty");
    fs::create_dir_all(empty.join("src"))?;
    fs::write(
        empty.join("Cargo.toml"),
        "[package]\nname = 'empty'\nedition = '2024'\n[workspace]",
    )?;
    fs::write(empty.join("src/lib.rs"), "#![no_std]")?;
    cargo("build")
        .args(["--release", "-Zbuild-std=core,alloc", "--target-dir=.", "--target", triple])
        .current_dir(&empty)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", "-Cembed-bitcode=yes")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source)
        .run()?;

    // One rename, so that an interrupted build never looks finished.
    let libraries = libraries(sysroot, triple);
    fs::create_dir_all(libraries.parent().unwrap_or(sysroot))?;
    Ok(fs::rename(empty.join(triple).join("release/deps"), libraries)?)
}
