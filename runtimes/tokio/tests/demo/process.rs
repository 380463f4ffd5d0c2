//! Starting, configuring, stopping and killing it.

use std::fs;

use crate::rig::{self, Demo, Visitor, in_parallel, wait_until};

#[test]
fn it_says_that_it_checks_no_passwords_and_stops_when_asked() {
    let mut demo = Demo::start();
    wait_until("it has warned", || demo.printed("checks no passwords").len() == 1);
    Visitor::logged_in(&demo, "user=ada");
    assert!(demo.terminate());
}

#[test]
fn the_config_file_sets_the_idle_limit() {
    let demo = Demo::with("memory", r#"max_idle = "2s""#);
    let ada = Visitor::logged_in(&demo, "user=ada");
    let (id, stream) = (ada.id(&demo), ada.watch(&demo));
    demo.await_destroyed(&id, "expired");
    assert_eq!(ada.user(&demo), None);
    stream.join().unwrap();
}

#[test]
fn a_mistake_stops_start_up_and_is_named() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("typo.toml"), "max_idel = 5").unwrap();
    let holder = format!("file:{}", dir.path().join("held").display());
    let _running = Demo::with(&holder, "");
    let cases = [
        (["--config", "typo.toml"], "max_idel"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--store", "files"], "file:DIR"),
        (["--store", &holder], "another process holds"),
    ];
    for (arguments, cause) in cases {
        let output = rig::command().current_dir(&dir).args(arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
    }
}

#[test]
fn what_was_answered_survives_a_kill() {
    let dir = tempfile::tempdir().unwrap();
    let store = format!("file:{}", dir.path().display());
    let demo = Demo::with(&store, "");
    let seated = [(); 3].map(|()| Visitor::logged_in(&demo, "user=ada"));
    let bob = Visitor::logged_in(&demo, "user=bob");
    in_parallel(50, |_| seated[0].ask(&demo, "POST /counter"));
    bob.ask(&demo, "POST /logout");
    drop(demo);

    let demo = Demo::with(&store, "");
    assert!(seated.iter().all(|visitor| visitor.user(&demo).as_deref() == Some("ada")));
    assert_eq!(seated[0].ask(&demo, "POST /counter").text, "51");
    assert_eq!(bob.user(&demo), None);
    assert_eq!(demo.send("POST /login", &[], "user=ada").status, 409);
}

#[test]
fn a_failing_store_gives_503_and_leaves_the_cookie_alone() {
    let home = tempfile::tempdir().unwrap();
    let dir = home.path().join("sessions");
    let demo = Demo::with(&format!("file:{}", dir.display()), "");
    let ada = Visitor::logged_in(&demo, "user=ada");
    fs::rename(&dir, home.path().join("away")).unwrap();
    fs::write(&dir, "not a directory").unwrap();
    let failed = ada.ask(&demo, "PUT /attributes/a");
    assert_eq!((failed.status, failed.header("set-cookie")), (503, None));

    fs::remove_file(&dir).unwrap();
    fs::rename(home.path().join("away"), &dir).unwrap();
    assert_eq!(ada.user(&demo).as_deref(), Some("ada"));
}
