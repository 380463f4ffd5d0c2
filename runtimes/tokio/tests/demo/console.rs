//! The second context.

use crate::rig::{Demo, Visitor, in_parallel};

fn operator(demo: &Demo) -> Visitor {
    let mut operator = Visitor::default();
    assert_eq!(operator.send(demo, "POST /console/login", "user=root").status, 303);
    operator
}

#[test]
fn a_token_of_one_context_is_worthless_in_the_other() {
    let dir = tempfile::tempdir().unwrap();
    let demo = Demo::with(&format!("file:{}", dir.path().display()), "");
    let (ada, operator) = (Visitor::logged_in(&demo, "user=ada"), operator(&demo));
    let [site, console] = [&ada, &operator].map(|visitor| visitor.cookie.split_once('=').unwrap());
    assert_eq!((site.0, console.0), ("__Host-session", "__Host-session-console"));

    let holding = |name, token| Visitor { cookie: format!("{name}={token}"), ..Visitor::default() };
    assert_eq!(holding(site.0, console.1).user(&demo), None);
    let revoke = format!("POST /console/revoke/{}", ada.id(&demo));
    for outsider in [&ada, &holding(console.0, site.1), &Visitor::default()] {
        for line in ["GET /console", "GET /console/", &revoke] {
            assert_eq!(outsider.ask(&demo, line).status, 401);
        }
    }
    assert!(ada.user(&demo).is_some());
    assert_eq!(operator.ask(&demo, &revoke).status, 303);
    assert_eq!(ada.user(&demo), None);
}

#[test]
fn the_console_says_when_it_shows_only_some_sessions() {
    let demo = Demo::start();
    let operator = operator(&demo);
    for (more, rows, cut) in [(99, 99, false), (50, 100, true)] {
        in_parallel(more, |_| demo.send("GET /", &[], ""));
        let page = operator.ask(&demo, "GET /console").text;
        assert_eq!((page.matches("/revoke/").count(), page.contains("seshen list")), (rows, cut));
    }
}
