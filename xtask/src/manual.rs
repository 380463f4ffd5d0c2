//! Keeps the README and the pages under docs/ true to the code around them.

use std::fs;
use std::path::{Path, PathBuf};

use seshen_tokio::{CookieSettings, Settings};

use crate::workspace::root;

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The files under `dir` with this extension, and their text.
fn files(dir: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("target") && !path.ends_with(".git") {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push((path.clone(), read(&path)));
        }
    }
    found
}

fn beside(file: &Path, relative: &str) -> Option<PathBuf> {
    file.parent()?.join(relative).canonicalize().ok()
}

/// What follows the backticks that open each code block.
fn fences(page: &str) -> impl Iterator<Item = &str> {
    page.lines().filter_map(|line| line.trim_start().strip_prefix("```")).step_by(2)
}

#[test]
fn every_rust_snippet_is_compiled() {
    let mut compiled = Vec::new();
    for (path, source) in files(root(), "rs") {
        let included = source.split("doc = include_str!(\"").skip(1);
        compiled.extend(included.filter_map(|rest| beside(&path, rest.split('"').next()?)));
    }
    for (path, page) in files(root(), "md") {
        // To rustdoc, a block with no language is Rust.
        for fence in fences(&page).filter(|fence| fence.is_empty() || fence.starts_with("rust")) {
            assert!(!fence.contains("ignore"), "{path:?} has a snippet that is ignored");
            let listed = compiled.contains(&path.canonicalize().unwrap());
            assert!(listed, "{path:?} has Rust snippets, and needs a line in xtask/src/docs.rs");
        }
    }
}

fn has_heading(page: &str, anchor: &str) -> bool {
    page.lines().filter(|line| line.starts_with('#')).any(|line| {
        let title = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "") == anchor
    })
}

#[test]
fn every_link_leads_to_its_file_heading_or_test() {
    let mut broken = Vec::new();
    for (path, page) in files(root(), "md") {
        let prose = page.split("```").step_by(2).collect::<String>();
        for (at, _) in prose.match_indices("](") {
            let label = prose[..at].rsplit('[').next().unwrap();
            let link = prose[at + 2..].split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { Some(path.clone()) } else { beside(&path, file) };
            // A link to Rust source whose label is a long snake_case name cites a test.
            let test = label.strip_prefix('`').and_then(|name| name.strip_suffix('`'));
            let test = test.filter(|name| file.ends_with(".rs") && name.matches('_').count() > 1);
            let holds = |target: PathBuf| match test {
                Some(name) => read(&target).contains(&format!("fn {name}")),
                None => anchor.is_empty() || has_heading(&read(&target), anchor),
            };
            if !link.contains("://") && !target.is_some_and(holds) {
                broken.push(format!("{}: [{label}]({link})", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_setting_is_in_the_reference() {
    let page = read(&root().join("docs/settings.md"));
    // Serde answers an unknown key with the known ones.
    let unknown = r#"{ "": 0 }"#;
    let tables = [
        ("", serde_json::from_str::<Settings>(unknown).unwrap_err()),
        ("cookie.", serde_json::from_str::<CookieSettings>(unknown).unwrap_err()),
    ];
    for (prefix, error) in tables {
        let error = error.to_string();
        let (_, keys) = error.split_once("expected one of").unwrap();
        for key in keys.split('`').skip(1).step_by(2).filter(|key| *key != "cookie") {
            assert!(page.contains(&format!("`{prefix}{key}`")), "docs/settings.md lacks {key}");
        }
    }
}
