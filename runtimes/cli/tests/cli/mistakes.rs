use std::fs;

use crate::rig::{Site, log_in};

#[test]
fn a_mistake_is_named() {
    let site = Site::on_files();
    fs::write(site.home.path().join("typo.toml"), "max_idel = 5").unwrap();
    let id = "0".repeat(32);
    let cases = [
        ("list", 1, "there is no session directory"),
        ("list --config absent.toml", 1, "absent.toml"),
        ("list --config typo.toml", 1, "max_idel"),
        ("list --store memory", 1, "only the server itself"),
        ("list --store reds://:hunter2@127.0.0.1", 1, "a store is"),
        ("list --namespace A/B", 2, "a namespace is"),
        ("sweep --namespace other", 1, "could end live sessions"),
        ("sweep --store file:other", 1, "could end live sessions"),
        ("list --realm merchant", 2, "--account"),
        ("show 12", 2, "32 hexadecimal digits"),
        ("revoke", 2, "--everyone"),
        (&format!("revoke {id} --everyone --yes"), 2, "cannot be used with"),
    ];
    for (line, code, cause) in cases {
        let message = site.run(line, code);
        assert!(message.contains(cause), "seshen {line}: {message}");
    }
    assert!(!site.home.path().join("sessions").exists());
}

#[tokio::test]
async fn with_no_file_it_looks_but_does_not_sweep() {
    let site = Site::on_files();
    let (id, _) = log_in(&site.app().await, "ada").await;
    fs::remove_file(site.home.path().join("seshen.toml")).unwrap();
    assert!(site.run("list", 1).contains("--config"));
    assert_eq!(site.ids("list --store file:sessions"), [id]);
    let by_variable = site.command("list").env("SESHEN_STORE", "file:sessions").output().unwrap();
    assert!(String::from_utf8(by_variable.stdout).unwrap().contains(&id.to_string()));
    assert!(by_variable.stderr.starts_with(b"note: there is no configuration file"));
    assert!(site.run("sweep --store file:sessions", 1).contains("could end live sessions"));
}

#[cfg(unix)]
#[tokio::test]
async fn another_users_file_store_is_left_alone() {
    let site = Site::on_files();
    log_in(&site.app().await, "ada").await;
    let lock = site.home.path().join("sessions/seshen.lock");
    // Only root may give a file away. To anyone else, `/` is another user's.
    if std::os::unix::fs::chown(&lock, Some(65_534), None).is_err() {
        fs::remove_file(&lock).unwrap();
        std::os::unix::fs::symlink("/", &lock).unwrap();
    }
    assert!(site.run("revoke --account ada", 1).contains("sudo -u"));
}

#[tokio::test]
async fn revoking_an_account_that_has_no_session_is_no_success() {
    let site = Site::on_files();
    log_in(&site.app().await, "ada").await;
    assert!(site.run("revoke --account ada --realm other", 1).contains("Revoked 0 sessions"));
}

#[tokio::test]
async fn raw_json_of_any_depth_is_shown() {
    let (site, deep) = (Site::on_files(), "[".repeat(20_000) + &"]".repeat(20_000));
    let session = site.app().await.open(None);
    session.insert("deep", serde_json::value::RawValue::from_string(deep).unwrap()).await.unwrap();
    let id = session.start().await.unwrap();
    drop(session);
    assert!(site.run(&format!("show {id}"), 0).matches('[').count() >= 20_000);
}
