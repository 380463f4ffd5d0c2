//! The example shell, one process a command. `cargo test` builds it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// What it printed: `Ok` if it succeeded.
fn shell(home: &Path, line: &str) -> Result<String, String> {
    let program = env::current_exe().unwrap().parent().unwrap().with_file_name("examples/shell");
    let output = Command::new(program).arg(home).args(line.split(' ')).output();
    let output = output.expect("run `cargo build -p seshen-file --example shell` first");
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap().trim().into();
    if output.status.success() { Ok(text) } else { Err(text) }
}

#[test]
fn a_login_lasts_from_run_to_run_until_the_logout() {
    let parent = tempfile::tempdir().unwrap();
    let home = &parent.path().join("new");
    let (token, anonymous) = (home.join("token"), Err("not logged in".into()));
    assert_eq!(shell(home, "whoami"), anonymous);
    shell(home, "login ada").unwrap();
    assert_eq!(shell(home, "whoami").unwrap(), "ada");
    shell(home, "set colour teal").unwrap();
    assert_eq!(shell(home, "get colour").unwrap(), "teal");
    assert!(shell(home, "dance").unwrap_err().starts_with("usage"));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&token.metadata().unwrap()) & 0o777, 0o600);

    shell(home, "login bob").unwrap();
    assert_eq!(shell(home, "whoami").unwrap(), "bob");
    assert_eq!(shell(home, "get colour"), Err("not set".into()));

    let copy = fs::read(&token).unwrap();
    shell(home, "logout").unwrap();
    assert!(!token.exists());
    shell(home, "logout").unwrap();
    fs::write(&token, copy).unwrap();
    assert_eq!(shell(home, "whoami"), anonymous);
}
