//! The programs that tests run against.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::{install_from_conda, tools_dir};
use crate::process::Run;

/// A program, and the ways to get it.
pub(crate) struct Tool {
    /// Tells xtask where the program is. Xtask sets it for the tests.
    variable: &'static str,
    /// What it may be called on the `PATH`, the usual name first.
    names: &'static [&'static str],
    conda: Option<&'static str>,
    debian: &'static str,
    homebrew: &'static str,
}

/// A program that is there.
pub(crate) struct Found {
    variable: &'static str,
    pub(crate) path: PathBuf,
}

impl Found {
    /// The environment variable through which tests find it.
    pub(crate) fn variable(&self) -> (&'static str, &Path) {
        (self.variable, &self.path)
    }
}

impl Tool {
    pub(crate) const REDIS: Self = Self {
        variable: "XTASK_REDIS_SERVER",
        names: &["redis-server", "valkey-server"],
        conda: Some("redis-server"),
        debian: "redis-server",
        homebrew: "redis",
    };

    pub(crate) const CHROMIUM: Self = Self {
        variable: "XTASK_CHROMIUM",
        names: &["chromium", "chromium-browser", "google-chrome"],
        conda: None,
        debian: "chromium",
        homebrew: "--cask chromium",
    };

    pub(crate) const QEMU: Self = Self {
        variable: "XTASK_QEMU",
        names: &["qemu-system-arm"],
        conda: None,
        debian: "qemu-system-arm",
        homebrew: "qemu",
    };

    /// Finds the program, or installs it, or fails with the command that would.
    pub(crate) fn obtain(&self) -> Result<Found> {
        let Self { variable, names, debian, homebrew, .. } = self;
        let path = match env::var_os(variable) {
            Some(chosen) => which::which(&chosen)
                .ok()
                .with_context(|| format!("{variable} is {chosen:?}, which is no program"))?,
            None => match self.find().map_or_else(|| self.install(), Ok) {
                Ok(path) => path,
                Err(cause) => bail!(
                    "{} is missing, and could not be installed: {cause:#}.\n\
                     Run `sudo apt-get install {debian}` or `brew install {homebrew}`, \
                     or set {variable} to its path.",
                    names[0]
                ),
            },
        };
        Ok(Found { variable, path })
    }

    fn find(&self) -> Option<PathBuf> {
        let installed =
            self.conda.map(|package| tools_dir(package).join("bin").join(self.names[0]));
        self.names
            .iter()
            .map(PathBuf::from)
            .chain(installed)
            .find_map(|name| which::which(name).ok())
    }

    fn install(&self) -> Result<PathBuf> {
        match self.conda.map(install_from_conda) {
            Some(Ok(_)) => {}
            Some(Err(conda)) => self.install_from_debian().with_context(|| format!("{conda:#}"))?,
            None => self.install_from_debian()?,
        }
        self.find().context("its package did not provide it")
    }

    /// Only as root, as in a container: xtask never asks for a password.
    fn install_from_debian(&self) -> Result<()> {
        let apt = which::which("apt-get").ok().context("there is no apt-get")?;
        ensure!(Command::new("id").arg("-u").read()?.trim() == "0", "apt-get needs root");
        eprintln!("installing {} on this system with apt-get", self.debian);
        Command::new(&apt).args(["update", "-qq"]).run()?;
        let mut install = Command::new(&apt);
        install.args(["install", "-qq", "--yes", "--no-install-recommends", self.debian]);
        install.env("DEBIAN_FRONTEND", "noninteractive").run()
    }
}
