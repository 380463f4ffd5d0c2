//! Checks that each published crate compiles from its archive alone.
//!
//! `cargo package` has such a check, but it keeps the first copy of each crate and version that it
//! unpacks, and so judges later changes against an old core.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{Run, cargo};
use crate::workspace::{self, Package};

/// What each archive must hold a copy of. In a crate's directory the licences are symbolic links.
const FROM_THE_ROOT: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];

pub(crate) fn check(published: &[Package]) -> Result<()> {
    let target = workspace::target_dir();
    let selection = published.iter().map(|package| format!("--package={}", package.name));
    let mut pack = cargo("package");
    pack.args(selection.clone()).args(["--locked", "--allow-dirty", "--no-verify"]).run()?;

    let unpacked = target.join("unpacked");
    if unpacked.exists() {
        fs::remove_dir_all(&unpacked)?;
    }
    fs::create_dir_all(&unpacked)?;
    // The profile is the workspace's, so that dependencies are not checked again.
    let mut manifest = "workspace = { resolver = '3', members = ['*-*'] }\n\
        profile.dev = { debug = 'line-tables-only', package.'*'.debug = false }\n"
        .to_owned();
    for Package { name, .. } in published {
        let dir = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        // `-m` dates the files now, or cargo would take them for unchanged.
        let archive = target.join(format!("package/{dir}.crate"));
        Command::new("tar").arg("-xzmf").arg(archive).current_dir(&unpacked).run()?;
        for file in FROM_THE_ROOT {
            let packed = fs::read(unpacked.join(&dir).join(file)).unwrap_or_default();
            ensure!(packed == fs::read(workspace::root().join(file))?, "{name} lacks {file}");
        }
        manifest += &format!("patch.crates-io.{name}.path = '{dir}'\n");
    }
    fs::write(unpacked.join("Cargo.toml"), manifest)?;
    fs::copy(workspace::root().join("Cargo.lock"), unpacked.join("Cargo.lock"))?;

    // One by one, so that no crate leans on a feature that another turns on.
    for package in selection {
        let mut check = cargo("check");
        check.arg(package).current_dir(&unpacked).env("CARGO_TARGET_DIR", &target).run()?;
    }
    Ok(())
}
