//! Builds the example firmware, and runs it in QEMU.

mod browser;
mod emulator;
mod image;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

pub(crate) use self::browser::Browser;
pub(crate) use self::emulator::{Device, Provision, run_to_end};
pub(crate) use self::image::Image;
use crate::process::Run;
use crate::setup::Target;
use crate::workspace;

/// It stands outside the workspace, as a user's firmware would.
pub(crate) const DIR: &str = "runtimes/embassy/firmware";

const TRIPLE: &str = "thumbv7m-none-eabi";

/// One build of one of the firmware's binaries.
#[derive(Clone, Copy)]
pub(crate) struct Program {
    binary: &'static str,
    features: &'static str,
}

impl Program {
    pub(crate) const ADMIN: Self = Self { binary: "admin", features: "flash" };
    pub(crate) const ADMIN_IN_RAM: Self = Self { binary: "admin", features: "" };
    pub(crate) const ADMIN_IN_RAM_WITH_JSON: Self = Self { binary: "admin", features: "json" };
    pub(crate) const BASELINE: Self = Self { binary: "baseline", features: "" };
    pub(crate) const CONFORMANCE: Self = Self { binary: "conformance", features: "" };

    pub(crate) fn build(self) -> Result<Image> {
        let Self { binary, features } = self;
        let mut build = cargo("build")?;
        build.args(["--bin", binary, "--no-default-features", "--features", features]).run()?;
        // The builds of one binary share a path, so each gets a copy.
        let copy = output_dir().join(format!("{binary}-{features}").trim_end_matches('-'));
        let copy = copy.with_extension("elf");
        fs::copy(output_dir().join(TRIPLE).join("release").join(binary), &copy)?;
        Image::read(copy)
    }
}

/// A cargo command on the firmware.
pub(crate) fn cargo(verb: &str) -> Result<Command> {
    let mut command = Target::obtain(TRIPLE)?.cargo(verb);
    command.arg("--release").current_dir(workspace::root().join(DIR));
    // RUSTFLAGS would replace the firmware's own, and so change its size.
    command.env("CARGO_TARGET_DIR", output_dir()).env_remove("RUSTFLAGS");
    Ok(command)
}

/// Holds the builds, and the emulated devices' files.
pub(crate) fn output_dir() -> PathBuf {
    workspace::target_dir().join("firmware")
}
