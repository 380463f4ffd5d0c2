//! What each route answers.

use crate::rig::{Demo, Visitor, in_parallel, sorted};

#[test]
fn the_home_page_counts_visits_under_the_default_cookie() {
    let (demo, mut visitor) = (Demo::start(), Visitor::default());
    let first = visitor.send(&demo, "GET /", "");
    assert!(first.text.contains(r#"id="visits">1<"#) && first.text.contains("no passwords"));
    let (cookie, attributes) = first.header("set-cookie").unwrap().split_once("; ").unwrap();
    assert!(cookie.starts_with("__Host-session="));
    assert_eq!(attributes, "Path=/; Secure; HttpOnly; SameSite=Lax");
    assert!(visitor.ask(&demo, "GET /").text.contains(r#"id="visits">2<"#));
}

#[test]
fn health_never_touches_a_session() {
    let demo = Demo::start();
    let ada = Visitor::logged_in(&demo, "user=ada");
    let before = ada.ask(&demo, "GET /session").json();
    for visitor in [&ada, &Visitor::default()] {
        let health = visitor.ask(&demo, "GET /health");
        assert_eq!(health.status, 200);
        assert_eq!((health.header("set-cookie"), health.header("vary")), (None, None));
    }
    assert_eq!(ada.ask(&demo, "GET /session").json(), before);
    assert_eq!(demo.metric("seshen_sessions_created_total", ""), 1.0);
}

#[test]
fn a_login_changes_the_token_and_a_logout_ends_it() {
    let (demo, mut visitor) = (Demo::start(), Visitor::default());
    visitor.send(&demo, "PUT /attributes/cart", "tea");
    let guest = visitor.clone();
    assert_eq!(visitor.send(&demo, "POST /login", "user=ada").status, 303);
    assert_eq!(visitor.user(&demo).as_deref(), Some("ada"));
    assert_eq!(visitor.ask(&demo, "GET /attributes/cart").text, "tea");
    assert_eq!(guest.user(&demo), None);

    let id = visitor.id(&demo);
    let logout = visitor.ask(&demo, "POST /logout");
    assert_eq!(logout.status, 303);
    assert!(logout.header("set-cookie").unwrap().ends_with("Max-Age=0"));
    assert_eq!(visitor.user(&demo), None);
    demo.await_destroyed(&id, "logout");
    assert_eq!(Visitor::default().ask(&demo, "POST /logout").status, 303);
}

#[test]
fn a_merchant_has_three_seats_and_chooses_which_to_give_up() {
    let demo = Demo::start();
    let seated = [(); 3].map(|()| Visitor::logged_in(&demo, "user=ada"));
    let ids = seated.each_ref().map(|visitor| visitor.id(&demo));
    let mut fourth = Visitor::default();
    let refusal = fourth.send(&demo, "POST /login", "user=ada&role=merchant");
    assert_eq!((refusal.status, refusal.ids()), (409, sorted(ids.clone())));
    assert_eq!(fourth.user(&demo), None);

    let stranger = Visitor::logged_in(&demo, "user=bob");
    let form = format!("user=ada&replace={}", stranger.id(&demo));
    assert_eq!(fourth.send(&demo, "POST /login", &form).status, 409);
    assert!(stranger.user(&demo).is_some());

    let form = format!("user=ada&replace={}", ids[1]);
    assert_eq!(fourth.send(&demo, "POST /login", &form).status, 303);
    assert!(fourth.user(&demo).is_some());
    assert_eq!(seated.map(|visitor| visitor.user(&demo).is_some()), [true, false, true]);
    demo.await_destroyed(&ids[1], "replaced");
}

#[test]
fn an_operators_newest_login_wins() {
    let demo = Demo::start();
    let forms = ["user=ada", "user=ada&role=operator", "user=ada&role=operator"];
    let visitors = forms.map(|form| Visitor::logged_in(&demo, form));
    assert_eq!(visitors.map(|visitor| visitor.user(&demo).is_some()), [true, false, true]);
}

#[test]
fn a_bad_login_form_is_refused_and_starts_no_session() {
    let demo = Demo::start();
    let long = format!("user={}", "a".repeat(513));
    let cases = [
        ("", 422, "user"),
        ("user=", 400, "user"),
        ("user=ada&role=king", 400, "role"),
        ("user=ada&replace=7", 400, "replace"),
        (&long, 413, "too large"),
    ];
    for (form, status, cause) in cases {
        let answer = demo.send("POST /login", &[], form);
        assert!(answer.status == status && answer.text.contains(cause), "{form}: {answer:?}");
    }
    assert_eq!(demo.metric("seshen_sessions_created_total", ""), 0.0);
}

#[test]
fn an_attribute_reads_back_as_plain_text() {
    let (demo, mut visitor) = (Demo::start(), Visitor::default());
    assert_eq!(visitor.send(&demo, "GET /attributes/a", "").status, 404);
    assert_eq!(visitor, Visitor::default(), "a read starts no session");
    for (key, text) in [("a", "<b>é\n\"\0"), ("empty", ""), ("%C3%A9%2F", "1"), ("counter", "x")] {
        assert_eq!(visitor.send(&demo, &format!("PUT /attributes/{key}"), text).status, 204);
        let read = visitor.ask(&demo, &format!("GET /attributes/{key}"));
        assert_eq!((read.status, &*read.text), (200, text));
        assert_eq!(read.header("content-type"), Some("text/plain; charset=utf-8"));
    }
    assert_eq!(visitor.ask(&demo, "POST /counter").text, "1");
}

#[test]
fn a_write_past_the_size_limit_gets_413_and_changes_nothing() {
    let (demo, mut visitor) = (Demo::start(), Visitor::default());
    let fits = "a".repeat(1_000_000);
    assert_eq!(visitor.send(&demo, "PUT /attributes/a", &fits).status, 204);
    assert_eq!(visitor.send(&demo, "PUT /attributes/a", &"b".repeat(1 << 20)).status, 413);
    assert!(visitor.ask(&demo, "GET /attributes/a").text == fits);
}

#[test]
fn parallel_increments_each_get_their_own_count() {
    let demo = Demo::start();
    let ada = Visitor::logged_in(&demo, "user=ada");
    let mut counts =
        in_parallel(200, |_| ada.ask(&demo, "POST /counter").text.parse::<u32>().unwrap());
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=200));
}

#[test]
fn an_account_lists_and_ends_only_its_own_sessions() {
    let demo = Demo::start();
    let [here, there, bob] =
        ["user=ada", "user=ada", "user=bob"].map(|form| Visitor::logged_in(&demo, form));
    let [here_id, there_id, bob_id] = [&here, &there, &bob].map(|visitor| visitor.id(&demo));
    assert_eq!(here.ask(&demo, "GET /sessions").ids(), sorted([here_id.clone(), there_id.clone()]));
    assert_eq!(Visitor::default().ask(&demo, "GET /sessions").status, 401);

    let end = |by: &Visitor, id: &str| by.ask(&demo, &format!("DELETE /sessions/{id}")).status;
    for other in [&bob_id, "nonsense", &"0".repeat(32)] {
        assert_eq!(end(&here, other), 404);
    }
    assert_eq!(end(&Visitor::default(), &bob_id), 401);
    assert!(bob.user(&demo).is_some());
    assert_eq!([end(&here, &there_id), end(&here, &there_id)], [204, 404]);
    assert_eq!(there.user(&demo), None);
    assert_eq!(here.ask(&demo, "GET /sessions").ids(), [here_id]);
    demo.await_destroyed(&there_id, "revoked");
}

#[test]
fn the_event_stream_closes_when_its_session_ends() {
    let demo = Demo::start();
    assert_eq!(Visitor::default().ask(&demo, "GET /events").status, 401);
    let [ada, bob] = ["user=ada", "user=bob"].map(|form| Visitor::logged_in(&demo, form));
    let (adas, bobs) = (ada.watch(&demo), bob.watch(&demo));
    ada.ask(&demo, "POST /logout");
    adas.join().unwrap();
    assert!(bob.user(&demo).is_some() && !bobs.is_finished());
    bob.ask(&demo, "POST /logout");
    bobs.join().unwrap();
}

#[test]
fn a_late_write_to_a_session_that_has_ended_is_refused() {
    let demo = Demo::start();
    let ada = Visitor::logged_in(&demo, "user=ada");
    let late = ada.write_late(&demo, || drop(ada.ask(&demo, "POST /logout")));
    assert_eq!((late.status, late.header("set-cookie")), (401, None));
    assert_eq!(ada.ask(&demo, "GET /attributes/late").status, 404);
}

#[test]
fn a_late_write_under_a_superseded_token_is_refused() {
    let (demo, mut visitor) = (Demo::start(), Visitor::default());
    visitor.send(&demo, "GET /", "");
    let guest = visitor.clone();
    let late = guest.write_late(&demo, || drop(visitor.send(&demo, "POST /login", "user=ada")));
    assert_eq!((late.status, late.header("set-cookie")), (409, None));
    assert_eq!(visitor.ask(&demo, "GET /attributes/late").status, 404);
}

#[test]
fn a_client_that_sends_the_header_gets_its_token_there() {
    let demo = Demo::start();
    let login = demo.send("POST /login", &[("x-auth-token", "")], "user=ada");
    assert_eq!(login.header("set-cookie"), None);
    let header = [("x-auth-token", login.header("x-auth-token").unwrap())];
    assert_eq!(demo.send("GET /me", &header, "").json()["user"], "ada");
    assert_eq!(demo.send("POST /logout", &header, "").header("x-auth-token"), Some(""));
    assert_eq!(demo.send("GET /me", &header, "").status, 401);
}

#[test]
fn metrics_are_current_and_name_no_token() {
    let dir = tempfile::tempdir().unwrap();
    let demo = Demo::with(&format!("file:{}", dir.path().display()), "");
    let [ada, bob] = ["user=ada", "user=bob"].map(|form| Visitor::logged_in(&demo, form));
    bob.ask(&demo, "POST /logout");
    demo.send("PUT /attributes/a", &[], &"a".repeat(5000));

    assert_eq!(demo.metric("seshen_sessions_created_total", ""), 3.0);
    assert_eq!(demo.metric("seshen_sessions_ended_total", r#"reason="logout""#), 1.0);
    assert_eq!(demo.metric("seshen_sessions_active", r#"stage="new""#), 1.0);
    assert_eq!(demo.metric("seshen_sessions_active", r#"stage="normal""#), 1.0);
    assert!(demo.metric("seshen_store_duration_seconds_sum", r#"call="swap""#) > 0.0);
    assert!(demo.metric("seshen_session_size_bytes_sum", "") > 5000.0);
    assert_eq!(demo.metric("seshen_sweep_lag_seconds", ""), 0.0);

    let scrape = ada.ask(&demo, "GET /metrics");
    assert!(scrape.header("content-type").unwrap().starts_with("text/plain"));
    assert!(scrape.text.contains("# TYPE seshen_sessions_created_total counter"));
    assert!(scrape.text.contains(r#"seshen_sessions_created_total{namespace="seshen-console"} 0"#));
    assert!(!scrape.text.contains(ada.cookie.split_once('=').unwrap().1));
}
