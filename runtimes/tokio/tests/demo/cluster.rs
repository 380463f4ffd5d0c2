//! Two demo processes on one Redis.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use seshen_servers::Server;

use crate::browser::log_in;
use crate::chromium::Tab;
use crate::rig::{Demo, Visitor, in_parallel, wait_until};

const SECOND: Duration = Duration::from_secs(1);
const BRIEF: &str = "max_idle = '3s'\nscavenging_interval = '200ms'\ngrace_period = '100ms'";

fn pair(redis: &Server, config: &str) -> [Demo; 2] {
    // A busy machine does not reach these.
    let config = format!("{config}\n[redis]\nconnect_timeout = '20s'\nresponse_timeout = '20s'");
    [(); 2].map(|()| Demo::with(&redis.url(), &config))
}

fn destroyed(nodes: &[Demo]) -> Vec<String> {
    nodes.iter().flat_map(|node| node.printed("destroyed")).collect()
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn overlapping_requests_lose_no_write() {
    let redis = Server::start();
    let nodes = pair(&redis, "");
    let ada = Visitor::logged_in(&nodes[0], "user=ada");
    in_parallel(25, |n| {
        let line = format!("PUT /attributes/{n}?delay_ms=300");
        assert_eq!(ada.clone().send(&nodes[n % 2], &line, &n.to_string()).status, 204);
    });
    for (n, node) in (0..25).flat_map(|n| nodes.iter().map(move |node| (n, node))) {
        assert_eq!(ada.ask(node, &format!("GET /attributes/{n}")).text, n.to_string());
    }
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn a_thousand_parallel_increments_give_a_thousand() {
    let redis = Server::start();
    let nodes = pair(&redis, "");
    let ada = Visitor::logged_in(&nodes[0], "user=ada");
    let mut counts = in_parallel(1000, |n| {
        let answer = ada.ask(&nodes[n % 2], "POST /counter");
        answer.text.parse::<u32>().unwrap_or_else(|_| panic!("{answer:?}"))
    });
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=1000));
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn a_logout_is_final_on_the_other_node_even_against_a_running_request() {
    let redis = Server::start();
    let [a, b] = &pair(&redis, "");
    let ada = Visitor::logged_in(a, "user=ada");
    assert!(ada.user(b).is_some());
    let late = ada.write_late(b, || {
        ada.ask(a, "POST /logout");
        assert_eq!(ada.user(b), None);
    });
    assert_eq!((late.status, late.header("set-cookie")), (401, None));
    for node in [a, b] {
        assert_eq!((ada.user(node), ada.ask(node, "GET /attributes/late").status), (None, 404));
    }
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn a_session_kept_busy_on_one_node_is_not_expired_by_the_other() {
    let redis = Server::start();
    let nodes = pair(&redis, BRIEF);
    let busy = Visitor::logged_in(&nodes[0], "user=ada");
    // The end of a younger session shows that the busy one's first deadline has been swept.
    let idle = Visitor::logged_in(&nodes[0], "user=bob").id(&nodes[0]);
    wait_until("the idle session has expired", || {
        assert!(busy.user(&nodes[1]).is_some());
        thread::sleep(SECOND / 10);
        !destroyed(&nodes).is_empty()
    });
    assert!(busy.user(&nodes[0]).is_some());
    assert_eq!(destroyed(&nodes), [format!("destroyed {idle} expired")]);
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn a_thousand_expiring_sessions_give_one_event_each_and_leave_nothing() {
    let redis = Server::start();
    let mut nodes = pair(&redis, BRIEF);
    let expected = BTreeSet::from_iter(in_parallel(1000, |n| {
        // Both nodes get a copy, so that both will want to end it.
        let visitor = Visitor::logged_in(&nodes[n % 2], &format!("user={n}"));
        format!("destroyed {} expired", visitor.id(&nodes[1 - n % 2]))
    }));
    wait_until("Redis is empty", || redis.query::<u64>(&["DBSIZE"]) == 0);
    assert!(nodes.iter_mut().all(Demo::terminate));
    let events = destroyed(&nodes);
    assert_eq!(events.len(), 1000);
    assert_eq!(BTreeSet::from_iter(events), expected);
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn an_outage_gives_503_in_time_and_logs_nobody_out() {
    let mut redis = Server::with(&["appendonly yes", "appendfsync always"]);
    let nodes = pair(&redis, "store_timeout = '2s'");
    let ada = Visitor::logged_in(&nodes[0], "user=ada");
    let stream = ada.watch(&nodes[1]);
    let unavailable = || {
        let lines = ["GET /me", "POST /counter", "PUT /attributes/a", "GET /sessions"];
        in_parallel(8, |n| {
            let began = Instant::now();
            let answer = ada.ask(&nodes[n % 2], lines[n / 2]);
            assert_eq!((answer.status, answer.header("set-cookie")), (503, None));
            assert!(began.elapsed() < 4 * SECOND, "{:?}", began.elapsed());
            assert_eq!(ada.ask(&nodes[n % 2], "GET /health").status, 200);
        });
    };
    let recovered = || {
        for node in &nodes {
            wait_until("the node has recovered", || ada.ask(node, "GET /me").status != 503);
            assert_eq!(ada.user(node).as_deref(), Some("ada"));
        }
    };
    redis.freeze();
    unavailable();
    redis.thaw();
    recovered();
    redis.stop();
    unavailable();
    redis.restart();
    recovered();

    assert!(!stream.is_finished());
    ada.ask(&nodes[0], "POST /logout");
    stream.join().unwrap();
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn a_read_or_a_creation_is_one_round_trip_and_a_write_two() {
    let redis = Server::start();
    let [a, b] = &pair(&redis, "save_period = 0");
    // Each exchange about a record has just one of these, and no script runs them.
    let sent = || ["evalsha", "eval", "exec", "getex"].map(|name| redis.calls(name)).iter().sum();
    let tour = || {
        let mut visitor = Visitor::default();
        let (read, write) = ("GET /attributes/a", "PUT /attributes/a");
        [
            (a, "GET /health"),
            (a, write),
            (a, read),
            (a, read),
            (a, write),
            (b, read),
            (b, write),
            (a, read),
        ]
        .map(|(node, line)| {
            let before: u64 = sent();
            assert!(visitor.send(node, line, &before.to_string()).status < 300);
            sent() - before
        })
    };
    // The first has Redis cache the scripts.
    tour();
    // A copy that is missing or stale costs one more.
    assert_eq!(tour(), [0, 1, 1, 1, 2, 2, 2, 2]);
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn under_an_evicting_policy_a_session_does_not_outlive_its_accounts_list() {
    let redis = Server::with(&["maxmemory-policy allkeys-lru"]);
    let [a, b] = &pair(&redis, "");
    let [reader, returner] = [(); 2].map(|()| Visitor::logged_in(a, "user=ada"));
    assert!(reader.user(b).is_some());
    let returned = returner.id(b);
    let account: [String; 1] = redis.query(&["KEYS", "seshen:account:{*"]);
    redis.run(&["DEL", &account[0]]);

    // A new login makes a new list, which must not take in a session that the old one had.
    let mut again = returner.clone();
    assert_eq!(again.send(a, "POST /login", "user=ada").status, 303);
    assert_ne!(again.id(b), returned);
    for node in [b, a] {
        assert_eq!((reader.user(node), returner.user(node)), (None, None));
    }
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn a_stream_closes_within_a_second_of_a_logout_or_revocation_on_the_other_node() {
    let redis = Server::start();
    let [a, b] = &pair(&redis, "");
    let [first, second, keeper] = [(); 3].map(|()| Visitor::logged_in(a, "user=ada"));
    let revoke = format!("DELETE /sessions/{}", second.id(a));
    let endings = [(first.watch(b), &first, "POST /logout"), (second.watch(b), &keeper, &revoke)];
    for (stream, by, line) in endings {
        assert!(!stream.is_finished());
        by.ask(a, line);
        let ended = Instant::now();
        let lag = stream.join().unwrap().saturating_duration_since(ended);
        assert!(lag < SECOND, "{line}: {lag:?}");
    }
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn a_stream_closes_within_a_second_of_the_deadline_that_the_other_node_moved() {
    let redis = Server::start();
    let [a, b] = &pair(&redis, "max_idle = '3s'\nscavenging_interval = '1h'");
    let ada = Visitor::logged_in(a, "user=ada");
    let stream = ada.watch(b);
    thread::sleep(SECOND);
    assert!(ada.user(a).is_some());
    let expires = ada.ask(a, "GET /session").json()["expires"].as_u64().unwrap();
    stream.join().unwrap();
    let lag = (SystemTime::UNIX_EPOCH + Duration::from_millis(expires)).elapsed();
    assert!(lag.as_ref().is_ok_and(|lag| *lag < SECOND), "{lag:?}");
}

#[test]
#[ignore = "needs Redis and Chromium, run by cargo xtask test"]
fn subdomains_that_share_a_cookie_domain_and_a_namespace_share_a_login() {
    let redis = Server::start();
    let config = "namespace = 'sso'\ncookie = { domain = 'example.test', allow_http = true }";
    let [shop, help] = &pair(&redis, config);
    let at = |node: &Demo, host| node.url.replace("127.0.0.1", host);
    let mut tab = Tab::open(&at(shop, "shop.example.test"));
    log_in(&mut tab, "ada");
    tab.visit(&at(help, "help.other.test"));
    assert!(tab.shows("#login"));
    tab.visit(&at(help, "help.example.test"));
    assert_eq!(tab.texts("#user"), ["ada"]);
    tab.follow("[action='/logout'] button");
    tab.visit(&at(shop, "shop.example.test"));
    assert!(tab.shows("#login"));
}
