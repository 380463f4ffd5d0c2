//! Obtains what a fresh machine lacks, under target/ where it can, and says what it installs.

mod targets;
mod tools;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

pub(crate) use targets::Target;
pub(crate) use tools::Tool;

use crate::process::Run;
use crate::workspace;

fn tools_dir(name: &str) -> PathBuf {
    workspace::target_dir().join("tools").join(name)
}

/// Installs a package of conda-forge in a directory of its own, which needs no privilege.
fn install_from_conda(package: &str) -> Result<PathBuf> {
    let micromamba = which::which("micromamba").ok().context("micromamba is not installed")?;
    let prefix = tools_dir(package);
    eprintln!("installing {package} from conda-forge in {}", prefix.display());
    let mut command = Command::new(micromamba);
    command.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
    command.arg(&prefix).arg(package).run()?;
    Ok(prefix)
}
