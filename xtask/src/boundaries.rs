//! Which crates may depend on which.

use anyhow::{Result, ensure};

use crate::workspace::{Dependency, Package};

pub(crate) fn check(members: &[Package]) -> Result<()> {
    let mut breaches = Vec::new();
    for package in members {
        for dependency in &package.dependencies {
            if let Some(rule) = broken_rule(package, dependency) {
                breaches.push(format!("{} depends on {}, but {rule}", package.dir, dependency.dir));
            }
        }
    }
    ensure!(breaches.is_empty(), "{}", breaches.join("\n"));
    Ok(())
}

fn broken_rule(package: &Package, dependency: &Dependency) -> Option<&'static str> {
    let layer = |dir| str::split(dir, '/').next().unwrap_or(dir);
    match (layer(&package.dir), layer(&dependency.dir), dependency.dev) {
        ("core" | "adapters" | "conformance", "runtimes", _) => {
            Some("only a runtime may depend on a runtime, even in tests")
        }
        ("core", _, false) => Some("the core stands alone"),
        ("conformance", "adapters", false) => Some("the suite knows no store"),
        (_, _, true) if package.published && dependency.has_version => {
            Some("a dev-dependency within the workspace must have a path and no version")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(from: &str, to: &str, dev: bool, has_version: bool) -> bool {
        let dependencies = vec![Dependency { dir: to.into(), dev, has_version }];
        let package =
            Package { dir: from.into(), published: true, dependencies, ..Package::default() };
        check(&[package]).is_ok()
    }

    #[test]
    fn dependencies_point_inwards() {
        assert!(allowed("runtimes/tokio", "adapters/file", false, true));
        assert!(allowed("adapters/flash", "adapters/memory", false, true));
        assert!(allowed("core", "adapters/memory", true, false));
        assert!(!allowed("core", "adapters/memory", false, true));
        assert!(!allowed("conformance", "adapters/memory", false, true));
        for inner in ["core", "adapters/redis", "conformance"] {
            assert!(!allowed(inner, "runtimes/tokio", true, false));
        }
    }

    #[test]
    fn dev_dependencies_have_no_version() {
        assert!(!allowed("adapters/file", "conformance", true, true));
    }
}
