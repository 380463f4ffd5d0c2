//! Tokens are safe, and so is replacing them.

use seshen_core::{Error, NoEntropy, Sessions, TokenTerms};

use crate::rigged::Rigged;
use crate::world::*;

fn rotate(node: &Node, token: &str) -> String {
    let request = node.resume(token);
    request.rotate().ok();
    token_of(&request)
}

/// The token that a read hands out, if any.
fn reissued(node: &Node, token: &str) -> Option<String> {
    node.resume(token).commit().ok().token().map(|token| token.expose().into())
}

#[test]
fn a_token_that_the_server_did_not_issue_is_never_adopted() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        for forged in (0..32).map(|at| altered(&token, at)) {
            let request = w.b.open(Some(&forged));
            assert_eq!(request.update("n", |n: Option<u64>| n.unwrap_or(7)).ok(), 7);
            let issued = token_of(&request);
            assert!(id_of(&issued) != id_of(&forged) && !w.a.serves(&forged));
        }
    }
}

#[test]
fn an_id_without_its_secret_ends_nothing() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        w.b.open(Some(&altered(&token, 16))).logout().ok();
        w.b.open(Some(&id_of(&token).to_string())).logout().ok();
        assert!(w.a.serves(&token));
    }
}

#[test]
fn neither_the_store_nor_debug_output_holds_a_secret() {
    for w in World::stored(defaults()) {
        let mut listener = w.a.subscribe();
        let old = w.a.guest();
        let request = w.a.resume(&old);
        request.login("ada").ok();
        let pair = request.issue_tokens(TokenTerms::new(IDLE, IDLE)).ok();
        let next = w.a.refresh(pair.refresh.expose()).ok();
        let committed = request.commit().ok();
        let events = Vec::from_iter(std::iter::from_fn(|| listener.try_next()));
        let listing = serde_json::to_string(&w.a.list("ada").ok()).unwrap();
        let shown = format!("{request:?}{committed:?}{pair:?}{events:?}{:?}{listing}", w.a);

        let tokens = [&pair.access, &pair.refresh, &next.access, &next.refresh];
        let tokens = tokens.into_iter().chain(committed.token()).map(|token| token.expose());
        for token in tokens.chain([old.as_str()]) {
            assert!(!shown.contains(&token[24..]) && !w.store.holds(&token.as_bytes()[24..]));
            assert!(!bytes_of(token)[16..].chunks(16).any(|secret| w.store.holds(secret)));
        }
    }
}

#[test]
fn without_entropy_no_token_is_made() {
    let sessions = Sessions::new(defaults(), Rigged(|_| Err(NoEntropy))).unwrap();
    assert_matches!(sessions.open(None).start().err(), Error::NoEntropy(_));
    assert_matches!(sessions.open(None).login("ada").err(), Error::NoEntropy(_));
}

#[test]
fn a_token_carries_its_nodes_route_and_works_with_any() {
    let w = World::new(Mode::Cluster, defaults().route_id("east-1"));
    let token = w.a.guest();
    let bare = token.strip_suffix(".east-1").unwrap();
    let west = w.node_with(defaults().route_id("west"));
    assert!(west.serves(&token) && west.serves(bare));
    assert!(rotate(&west, &token).ends_with(".west"));
}

#[test]
fn rotation_keeps_the_id_and_the_attributes() {
    for w in World::each(defaults()) {
        let old = w.a.member("ada");
        let new = rotate(&w.b, &old);
        assert!(new != old && id_of(&new) == id_of(&old));
        assert_eq!((w.a.read(&new, "n"), w.a.read(&old, "n")), (Some(0), None));
    }
}

#[test]
fn a_handle_under_an_older_secret_neither_writes_nor_reads_newer_data() {
    for w in World::each(defaults()) {
        let old = w.a.guest();
        let stale = w.a.resume(&old);
        let new = w.b.sign_in(Some(&old), "ada").unwrap();
        w.b.write(&new, "secret", 1);
        assert_eq!(stale.get::<u64>("secret").ok(), None);
        assert_matches!(stale.take::<u64>("secret").err(), Error::Superseded);
        stale.insert("n", 9).ok();
        assert_matches!(stale.commit().err(), Error::Superseded);
        assert_matches!(stale.get::<u64>("secret").err(), Error::Superseded);
        assert_eq!(w.b.read(&new, "n"), Some(0));
    }
}

#[test]
fn a_just_superseded_token_is_anonymous_and_cannot_write_until_the_window_closes() {
    for w in World::each(defaults()) {
        let old = w.a.guest();
        let new = rotate(&w.b, &old);
        w.advance(WINDOW - TICK);
        let request = w.a.open(Some(&old));
        assert_eq!((request.get::<u64>("n").ok(), request.take::<u64>("n").ok()), (None, None));
        assert_matches!(request.insert("n", 1).err(), Error::Superseded);
        let committed = request.commit().ok();
        assert!(committed.token().is_none() && !committed.logged_out());

        w.advance(TICK);
        let request = w.a.open(Some(&old));
        request.insert("n", 1).ok();
        assert_ne!(id_of(&token_of(&request)), id_of(&new));
    }
}

#[test]
fn a_just_superseded_token_may_log_out_until_the_window_closes() {
    for (wait, survives) in [(WINDOW - TICK, false), (WINDOW, true)] {
        for w in World::each(defaults()) {
            let old = w.a.guest();
            let new = w.b.sign_in(Some(&old), "ada").unwrap();
            w.advance(wait);
            w.a.open(Some(&old)).logout().ok();
            assert_eq!(w.b.serves(&new), survives);
        }
    }
}

#[test]
fn a_token_in_use_is_replaced_once_its_period_is_up() {
    for w in World::each(defaults().rotate_every(minutes(5))) {
        let old = w.a.guest();
        w.advance(minutes(5) - TICK);
        assert_eq!(reissued(&w.a, &old), None);
        w.advance(TICK);
        let new = reissued(&w.a, &old).unwrap();
        assert!(new != old && reissued(&w.b, &new).is_none());
    }
}

#[test]
fn after_a_periodic_rotation_the_old_token_works_for_the_window_and_leads_to_the_new() {
    for w in World::each(defaults().rotate_every(minutes(5))) {
        let old = w.a.guest();
        w.advance(minutes(5));
        let (first, second) = (w.a.resume(&old), w.b.resume(&old));
        let new = token_of(&first);
        second.insert("n", 1).ok();
        assert!(second.commit().ok().token().is_none_or(|token| token.expose() == new));
        w.advance(WINDOW - TICK);
        assert_eq!(reissued(&w.b, &old), Some(new.clone()));
        w.advance(TICK);
        assert_eq!((w.b.read(&old, "n"), w.b.read(&new, "n")), (None, Some(1)));
    }
}

#[test]
fn a_login_shuts_out_the_token_that_a_periodic_rotation_left_valid() {
    for w in World::each(defaults().rotate_every(minutes(5))) {
        let oldest = w.a.guest();
        w.advance(minutes(5));
        let old = reissued(&w.a, &oldest).unwrap();
        let new = w.b.sign_in(Some(&old), "ada").unwrap();
        assert!(!w.a.serves(&oldest) && !w.a.serves(&old) && w.a.serves(&new));
    }
}

#[test]
fn a_request_that_learns_it_was_superseded_hands_out_no_older_token() {
    for w in World::each(defaults().rotate_every(minutes(5))) {
        let oldest = w.a.guest();
        w.advance(minutes(5));
        let old = reissued(&w.a, &oldest).unwrap();
        let cookie = format!("__Host-session={oldest}");
        let slow = w.a.open_request([("cookie", cookie.as_bytes())], None);
        slow.insert("n", 1).ok();
        w.b.sign_in(Some(&old), "ada").unwrap();
        let reply = slow.respond(200).now();
        assert_matches!(&reply.error, Some(Error::Superseded));
        assert_eq!(reply.headers().count(), 1, "only Vary");
    }
}

#[test]
fn whichever_call_finds_a_token_dead_keeps_it_from_the_client() {
    let calls: [fn(&Handle) -> bool; 5] = [
        |slow| slow.update("n", |_: Option<u64>| 1).now().is_err(),
        |slow| slow.take::<u64>("n").now().is_err(),
        |slow| slow.login("bob").now().is_err(),
        |slow| slow.issue_tokens(seshen_core::TokenTerms::new(IDLE, IDLE)).now().is_err(),
        |slow| slow.info().now().is_err(),
    ];
    for (step, fails) in calls.into_iter().enumerate() {
        for w in World::each(defaults().rotate_every(minutes(5))) {
            let oldest = w.a.guest();
            w.advance(minutes(5));
            let old = reissued(&w.a, &oldest).unwrap();
            let slow = w.a.open(Some(&oldest));
            // After a mere peek, the next read looks afresh.
            if step == 4 { slow.peek().ok() } else { slow.info().ok() }.unwrap();
            w.b.sign_in(Some(&old), "ada").unwrap();
            assert!(fails(&slow));
            assert!(slow.commit().ok().token().is_none(), "call {step}");
        }
    }
}

#[test]
fn a_request_that_outlasts_its_session_does_not_renew_the_token() {
    for w in World::each(defaults().rotate_every(minutes(5))) {
        let slow = w.a.resume(&w.a.guest());
        w.advance(IDLE + w.slack());
        assert!(slow.commit().ok().token().is_none());
    }
}

#[test]
fn the_salt_leaves_the_store_once_the_window_has_closed() {
    for w in World::stored(defaults()) {
        let token = rotate(&w.a, &w.a.guest());
        let kind = seshen_core::store::Kind::Session;
        let size = || w.store.record(kind, id_of(&token)).unwrap().data.len();
        let salted = size();
        w.advance(WINDOW);
        w.sweep_after_grace(&w.node());
        assert!(size() <= salted - 32 && w.a.serves(&token));
    }
}
