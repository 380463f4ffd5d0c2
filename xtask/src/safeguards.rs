//! Makes a copy of the workspace in which a variable switches off one safeguard of the core.
//!
//! So the core needs no test hooks, and one build serves every removal.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::workspace;

/// Holds the name of the safeguard to remove.
pub(crate) const VARIABLE: &str = "XTASK_WITHOUT";

const LIST: &str = "conformance/simulation/safeguards.txt";

/// The contents of files, by their paths from the root.
type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Writes the copy to `dir`, and returns the safeguards' names.
pub(crate) fn prepare(dir: &Path) -> Result<Vec<String>> {
    let (files, names) = switchable()?;
    for (path, contents) in files {
        let path = dir.join(path);
        // A file that keeps its time is not compiled again.
        if fs::read(&path).ok().as_ref() != Some(&contents) {
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            fs::write(path, contents)?;
        }
    }
    Ok(names)
}

fn switchable() -> Result<(Files, Vec<String>)> {
    let mut files = Files::new();
    read_tree(Path::new(""), &mut files)?;
    let list = fs::read_to_string(workspace::root().join(LIST))?;
    let (mut names, mut name, mut file, mut old) = (Vec::new(), "", "", "");
    for line in list.lines() {
        match line.split_at_checked(2) {
            Some(("= ", text)) => {
                name = text;
                names.push(name.to_owned());
            }
            Some(("@ ", text)) => file = text,
            Some(("- ", text)) => old = text,
            Some(("+ ", new)) => {
                let new = new.replace("$0", old).replace("$off", &format!("crate::off({name:?})"));
                replace(&mut files, file, old, &new)
                    .with_context(|| format!("{LIST} is out of date, at {name:?}"))?;
            }
            _ => {}
        }
    }
    let switch = format!(
        "extern crate std;
        static WITHOUT: std::sync::LazyLock<std::string::String> =
            std::sync::LazyLock::new(|| std::env::var({VARIABLE:?}).unwrap());
        fn off(name: &str) -> bool {{ *WITHOUT == name }}
        extern crate alloc;"
    );
    replace(&mut files, "lib.rs", "extern crate alloc;", &switch)?;

    Ok((files, names))
}

fn read_tree(dir: &Path, files: &mut Files) -> Result<()> {
    for entry in fs::read_dir(workspace::root().join(dir))? {
        let entry = entry?;
        let (path, kind) = (dir.join(entry.file_name()), entry.file_type()?);
        let built = path.ends_with("target") || entry.path() == workspace::target_dir();
        if kind.is_file() {
            files.insert(path, fs::read(entry.path())?);
        } else if kind.is_dir() && !built && !path.ends_with(".git") {
            read_tree(&path, files)?;
        }
    }
    Ok(())
}

fn replace(files: &mut Files, file: &str, old: &str, new: &str) -> Result<()> {
    let path = Path::new("core/src").join(file);
    let contents = files.get_mut(&path).with_context(|| format!("there is no {path:?}"))?;
    let text = str::from_utf8(contents)?;
    let count = text.matches(old).count();
    ensure!(count == 1, "{old:?} occurs {count} times in {path:?}");
    *contents = text.replace(old, new).into();
    Ok(())
}

#[test]
fn each_safeguard_is_still_where_the_list_says() {
    let (_, names) = switchable().unwrap();
    assert!(!names.is_empty());
}
