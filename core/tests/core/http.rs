//! The cookie and header rules.

use std::net::IpAddr;

use seshen_conformance::testing::Fault;
use seshen_core::http::Header;
use seshen_core::{CookieSettings, Limits, SameSite, Settings, TokenTerms, Transport};

use crate::world::*;

const FLAGS: &str = "; Path=/; Secure; HttpOnly; SameSite=Lax";

fn server(settings: Settings) -> World {
    World::new(Mode::Cluster, settings)
}

fn request(w: &World, headers: &[(&str, &str)]) -> Handle {
    let headers = headers.iter().map(|(name, value)| (*name, value.as_bytes()));
    w.a.open_request(headers, "192.0.2.1".parse().ok())
}

fn cookie(token: &str) -> String {
    format!("__Host-session={token}")
}

fn with_cookie(w: &World, token: &str) -> Handle {
    request(w, &[("Cookie", &cookie(token))])
}

/// The response's headers as lines, after the status of any error.
fn respond(session: &Handle, status: u16) -> Vec<String> {
    let reply = session.try_respond(status).unwrap_or_else(|| session.respond(status).now());
    let error = reply.error.as_ref().map(|error| error.status().to_string());
    let lines = reply.headers().map(|header| match header {
        Header::Vary(value) => format!("Vary: {value}"),
        Header::SetCookie(value) => format!("Set-Cookie: {value}"),
        Header::Token { name, token } => format!("{name}: {token}"),
        Header::NoStore => "Cache-Control: no-store".into(),
    });
    error.into_iter().chain(lines).collect()
}

/// The token that the response's one cookie sets, and what follows it.
#[track_caller]
fn set_cookie(session: &Handle) -> (String, String) {
    let [_, line, no_store] = &respond(session, 200)[..] else { panic!("not one cookie") };
    assert_eq!(no_store, "Cache-Control: no-store");
    let (token, flags) = line.split_once('=').unwrap().1.split_at(43);
    (token.into(), flags.into())
}

fn read(session: Handle) -> Handle {
    session.info().ok();
    session
}

#[test]
fn a_route_that_does_not_use_the_session_costs_nothing_and_sets_nothing() {
    let w = server(defaults());
    let token = w.a.guest();
    assert_eq!(w.trips(|| assert!(respond(&with_cookie(&w, &token), 200).is_empty())), 0);
}

#[test]
fn the_first_write_sets_the_cookie_and_later_requests_only_vary() {
    for w in World::each(defaults()) {
        let first = request(&w, &[]);
        first.insert("n", 1).ok();
        let (token, flags) = set_cookie(&first);
        assert_eq!((w.a.cookie_name(), &*flags), ("__Host-session", FLAGS));
        let second = with_cookie(&w, &token);
        second.insert("n", 2).ok();
        assert_eq!(respond(&second, 200), ["Vary: Cookie"]);
        assert_eq!(w.b.read(&token, "n"), Some(2));
    }
}

#[test]
fn no_neighbour_or_stale_duplicate_hides_a_live_token() {
    for w in World::each(defaults()) {
        let superseded = w.a.guest();
        let token = w.a.sign_in(Some(&superseded), "ada").unwrap();
        let live = cookie(&token);
        let others = [
            &cookie(&superseded),
            &cookie(&altered(&token, 0)),
            "__Host-session=",
            "a=\"b",
            "=",
            ";;",
            "é=\u{0}",
            "x",
        ];
        for other in others {
            for [first, second] in [[other, &live], [&live, other]] {
                let joined = request(&w, &[("cookie", &format!("{first}; {second}"))]);
                let apart = request(&w, &[("cookie", first), ("COOKIE", second)]);
                for session in [joined, apart] {
                    assert_eq!(session.account().ok(), Some("ada".into()), "beside {other:?}");
                }
            }
        }
        assert!(with_cookie(&w, &format!("\"{token}\"")).account().ok().is_some());
    }
}

#[test]
fn no_other_cookie_poses_as_ours() {
    let w = server(defaults());
    let token = w.a.guest();
    for name in ["x__Host-session", "__Host-session2", "__host-session", "a=b,__Host-session"] {
        let session = request(&w, &[("cookie", &format!("{name}={token}"))]);
        assert_eq!(w.trips(|| assert!(session.info().ok().is_none())), 0);
    }
}

#[test]
fn a_crowd_of_tokens_costs_at_most_eight_lookups() {
    let w = server(defaults());
    let token = w.a.guest();
    let crowd: String = (0..16).map(|at| cookie(&altered(&token, at)) + ";").collect();
    assert_eq!(w.trips(|| request(&w, &[("cookie", &crowd)]).info().ok()), 8);
}

#[test]
fn only_a_logout_removes_the_cookie_and_it_ends_every_session_that_was_sent() {
    let w = server(defaults());
    let (first, second) = (w.a.guest(), w.a.guest());
    let session = request(&w, &[("cookie", &cookie(&first)), ("cookie", &cookie(&second))]);
    session.logout().ok();
    let removal = format!("Set-Cookie: __Host-session={FLAGS}; Max-Age=0");
    assert_eq!(respond(&session, 200), ["Vary: Cookie", &removal, "Cache-Control: no-store"]);
    assert!(!w.b.serves(&second));
    assert_eq!(respond(&read(with_cookie(&w, &first)), 200), ["Vary: Cookie"]);
}

#[test]
fn a_response_has_one_cookie_whatever_the_handler_did() {
    let w = server(defaults());
    let session = with_cookie(&w, &w.a.guest());
    session.logout().ok();
    session.login("ada").ok();
    session.commit().ok();
    session.rotate().ok();
    assert!(w.b.serves(&set_cookie(&session).0));
}

#[test]
fn a_failed_commit_is_an_error_response_that_leaves_the_cookie_alone() {
    let w = server(defaults());
    for session in [with_cookie(&w, &w.a.guest()), request(&w, &[])] {
        session.insert("n", 1).ok();
        let _outage = w.outage(Fault::Refuse);
        assert_eq!(respond(&session, 200), ["503", "Vary: Cookie"]);
    }
    assert!(w.platform.take_incidents().is_empty());
}

#[test]
fn a_server_error_discards_pending_changes_unless_configured() {
    for (status, configured, kept) in [(499, false, 1), (500, false, 0), (500, true, 1)] {
        let w = server(defaults().commit_on_server_error(configured));
        let token = w.a.guest();
        let session = with_cookie(&w, &token);
        session.insert("n", 1).ok();
        respond(&session, status);
        assert_eq!(w.b.read(&token, "n"), Some(kept));
    }
}

#[test]
fn a_server_error_still_carries_the_token_of_a_login() {
    let w = server(defaults());
    let session = with_cookie(&w, &w.a.guest());
    session.login("ada").ok();
    assert!(respond(&session, 500)[1].starts_with("Set-Cookie"));
}

#[test]
fn the_header_transport_ignores_cookies() {
    let w = server(defaults().transport(Transport::Header).header_name("X-Key"));
    let session = with_cookie(&w, &w.a.guest());
    assert!(session.info().ok().is_none());
    session.start().ok();
    let lines = respond(&session, 200);
    assert_eq!([&lines[0], &lines[2]], ["Vary: X-Key", "Cache-Control: no-store"]);
    let session = request(&w, &[("x-key", lines[1].strip_prefix("X-Key: ").unwrap())]);
    assert!(session.info().ok().is_some());
    session.logout().ok();
    assert_eq!(respond(&session, 200)[1], "X-Key: ");
}

#[test]
fn the_cookie_transport_ignores_the_header() {
    let w = server(defaults());
    assert!(request(&w, &[("X-Auth-Token", &w.a.guest())]).info().ok().is_none());
}

#[test]
fn with_either_transport_a_script_never_gets_the_cookies_session() {
    let w = server(defaults().transport(Transport::Either));
    let token = w.a.guest();
    assert_eq!(respond(&read(with_cookie(&w, &token)), 200), ["Vary: Cookie, X-Auth-Token"]);
    assert!(request(&w, &[("X-Auth-Token", &token)]).info().ok().is_some());
    let (by_cookie, by_header) = (("cookie", &*cookie(&token)), ("x-auth-token", ""));
    for headers in [[by_cookie, by_header], [by_header, by_cookie]] {
        let session = request(&w, &headers);
        assert_ne!(session.start().ok(), id_of(&token));
        assert!(respond(&session, 200)[1].starts_with("X-Auth-Token: "));
    }
}

#[test]
fn a_bearer_token_comes_before_a_cookie() {
    let w = server(defaults());
    let pair = w.a.resume(&w.a.member("ada")).issue_tokens(TokenTerms::new(IDLE, IDLE)).ok();
    let (bob, bearer) = (cookie(&w.a.member("bob")), format!("bEarer {}", pair.access.expose()));
    let session = request(&w, &[("cookie", &bob), ("Authorization", &bearer)]);
    assert_eq!(session.account().ok(), Some("ada".into()));
    assert_eq!(respond(&session, 200), ["Vary: Cookie, Authorization"]);
    let foreign = request(&w, &[("cookie", &bob), ("Authorization", "Bearer a.b.c")]);
    assert_eq!(foreign.account().ok(), Some("bob".into()));
}

#[test]
fn a_persistent_cookie_is_sent_again_after_a_tenth_of_its_life() {
    for w in World::each(defaults().cookie(CookieSettings::default().max_age(seconds(1000)))) {
        let token = w.a.guest();
        for _ in 0..2 {
            w.advance(seconds(100) - TICK);
            assert_eq!(respond(&read(with_cookie(&w, &token)), 200).len(), 1);
            w.advance(TICK);
            let sent = set_cookie(&read(with_cookie(&w, &token)));
            assert_eq!(sent, (token.clone(), format!("{FLAGS}; Max-Age=1000")));
        }
    }
}

#[test]
fn remember_me_makes_the_cookie_last_as_long_as_the_session_can() {
    let w = server(defaults());
    let token = w.a.member("ada");
    w.advance(seconds(100));
    let limits = Limits::new(seconds(500), seconds(1000));
    for (limits, tail) in [(limits.remembered(), "; Max-Age=900"), (limits, "")] {
        let session = with_cookie(&w, &token);
        session.set_limits(limits).ok();
        assert_eq!(set_cookie(&session), (token.clone(), format!("{FLAGS}{tail}")));
    }
}

#[test]
fn no_token_is_rotated_once_the_response_has_gone() {
    let w = server(defaults().rotate_every(minutes(1)));
    let token = w.a.guest();
    let socket = read(with_cookie(&w, &token));
    respond(&socket, 101);
    w.advance(minutes(1));
    socket.insert("n", 1).ok();
    assert!(socket.commit().ok().token().is_none());
    w.advance(WINDOW);
    assert_eq!(w.b.read(&token, "n"), Some(1));
}

#[test]
fn the_cookies_name_and_flags_follow_its_settings() {
    let set = CookieSettings::default;
    let cases = [
        (set().path("/app"), "__Secure-session", "; Path=/app; Secure; HttpOnly; SameSite=Lax"),
        (
            set().domain(".a.example"),
            "__Secure-session",
            "; Path=/; Domain=a.example; Secure; HttpOnly; SameSite=Lax",
        ),
        (set().allow_http(true), "session", "; Path=/; HttpOnly; SameSite=Lax"),
        (
            set().name("id").http_only(false).same_site(SameSite::Strict),
            "id",
            "; Path=/; Secure; SameSite=Strict",
        ),
        (
            set().same_site(SameSite::None).partitioned(true),
            "__Host-session",
            "; Path=/; Secure; HttpOnly; SameSite=None; Partitioned",
        ),
    ];
    for (settings, name, flags) in cases {
        let w = server(defaults().cookie(settings));
        let session = request(&w, &[]);
        session.start().ok();
        let (token, sent) = set_cookie(&session);
        assert_eq!((w.a.cookie_name(), &*sent), (name, flags));
        assert!(request(&w, &[("cookie", &format!("{name}={token}"))]).info().ok().is_some());
    }
}

#[test]
fn forwarding_headers_are_trusted_only_as_far_as_configured() {
    let lines = ["203.0.113.9, [2001:db8::1]:443", "::ffff:198.51.100.7"];
    let expected = ["192.0.2.1", "198.51.100.7", "2001:db8::1", "203.0.113.9", "192.0.2.1"];
    for (proxies, address) in expected.into_iter().enumerate() {
        let w = server(defaults().trusted_proxies(proxies));
        let session = request(&w, &lines.map(|line| ("X-Forwarded-For", line)));
        session.login("ada").ok();
        assert_eq!(w.b.list("ada").ok()[0].address(), address.parse::<IpAddr>().ok());
    }
}

#[test]
fn a_login_records_a_bounded_user_agent() {
    let w = server(defaults());
    let agent = "é".repeat(1000);
    request(&w, &[("user-agent", &agent), ("cookie", &cookie(&w.a.guest()))]).login("ada").ok();
    assert_eq!(w.b.list("ada").ok()[0].user_agent().unwrap(), agent[..256]);
}
