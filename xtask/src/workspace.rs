//! Where things are, and what cargo knows of the crates.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::{Run, cargo};

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

pub(crate) fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// A member of the workspace.
#[derive(Default)]
pub(crate) struct Package {
    pub(crate) name: String,
    /// Relative to the root, as in `adapters/file`.
    pub(crate) dir: String,
    pub(crate) published: bool,
    pub(crate) no_std: bool,
    pub(crate) features: Vec<String>,
    /// Only those within the repository.
    pub(crate) dependencies: Vec<Dependency>,
}

pub(crate) struct Dependency {
    pub(crate) dir: String,
    pub(crate) dev: bool,
    pub(crate) has_version: bool,
}

pub(crate) fn members() -> Result<Vec<Package>> {
    let json = cargo("metadata").args(["--no-deps", "--format-version=1"]).read()?;
    let metadata: Value = serde_json::from_str(&json)?;
    items(&metadata["packages"]).map(package).collect()
}

fn package(json: &Value) -> Result<Package> {
    let manifest = relative(&json["manifest_path"]).context("a member is outside the root")?;
    let library = items(&json["targets"]).find(|target| target["kind"][0] == "lib");
    let source = library.and_then(|library| library["src_path"].as_str()).map(fs::read_to_string);
    let source = source.transpose()?.unwrap_or_default();
    let dependencies = items(&json["dependencies"]).filter_map(|json| {
        let (dev, has_version) = (json["kind"] == "dev", json["req"] != "*");
        Some(Dependency { dir: relative(&json["path"])?, dev, has_version })
    });
    Ok(Package {
        name: json["name"].as_str().context("a member has no name")?.into(),
        dir: manifest.trim_end_matches("/Cargo.toml").into(),
        published: json["publish"].is_null(),
        no_std: source.lines().any(|line| line.starts_with("#![") && line.contains("no_std")),
        features: json["features"]
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys().cloned())
            .collect(),
        dependencies: dependencies.collect(),
    })
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn relative(path: &Value) -> Option<String> {
    Some(Path::new(path.as_str()?).strip_prefix(root()).ok()?.to_str()?.replace('\\', "/"))
}
