//! Non-persistent attributes stay on their node.

use std::sync::Arc;

use seshen_core::Error;

use crate::world::*;

/// Gives the session a value, and returns a way to tell whether that has been dropped.
fn attach(node: &Node, token: &str) -> std::sync::Weak<()> {
    let (request, socket) = (node.resume(token), Arc::new(()));
    let watch = Arc::downgrade(&socket);
    request.insert_local("socket", socket).ok();
    request.commit().ok();
    watch
}

fn has_socket(node: &Node, token: &str) -> bool {
    node.resume(token).get_local::<Arc<()>>("socket").ok().is_some()
}

#[test]
fn a_listed_name_never_reaches_the_store() {
    for w in World::stored(defaults().non_persistent(["scratch"])) {
        let token = w.a.guest();
        w.a.write(&token, "scratch", 77_777);
        w.a.resume(&token).update("scratch", |n: Option<u64>| n.unwrap() + 1).ok();
        w.a.write(&token, "n", 1);
        assert_eq!(w.a.read(&token, "scratch"), Some(77_778));
        assert_eq!(w.node().read(&token, "scratch"), None);
        assert!(!w.store.holds(b"scratch") && !w.store.holds(b"7777"));
    }
}

#[test]
fn local_values_survive_a_refresh_a_login_and_idleness() {
    for w in World::each(defaults().non_persistent(["scratch"])) {
        let token = w.a.guest();
        attach(&w.a, &token);
        w.a.write(&token, "scratch", 5);
        w.b.write(&token, "n", 1);
        let token = w.b.sign_in(Some(&token), "ada").unwrap();
        w.advance(IDLE - TICK);
        w.a.sweep().ok();
        assert_eq!((w.a.read(&token, "n"), w.a.read(&token, "scratch")), (Some(1), Some(5)));
        assert!(has_socket(&w.a, &token));
        assert_eq!(has_socket(&w.b, &token), w.mode != Mode::Cluster);
    }
}

#[test]
fn a_local_value_is_dropped_when_it_is_removed_or_its_session_ends_anywhere() {
    let ways: [fn(&World, &Handle); 4] = [
        |_, request| request.remove_local("socket").ok(),
        |_, request| request.clear().ok(),
        |w, _| assert_eq!(w.b.revoke_everyone().ok(), 1),
        |w, _| w.advance(IDLE),
    ];
    for way in ways {
        for w in World::each(defaults()) {
            let token = w.a.guest();
            let socket = attach(&w.a, &token);
            let request = w.a.resume(&token);
            way(&w, &request);
            request.commit().ok();
            drop(request);
            w.advance(minutes(11));
            w.a.sweep().ok();
            assert!(socket.upgrade().is_none());
        }
    }
}

#[test]
fn a_local_value_alone_creates_a_session_and_has_one_type() {
    for w in World::each(defaults()) {
        let session = w.a.open(None);
        session.insert_local("port", 80_u16).ok();
        let request = w.a.resume(&token_of(&session));
        assert_eq!(request.get_local("port").ok(), Some(Arc::new(80_u16)));
        assert_matches!(request.get_local::<u8>("port").err(), Error::Value { .. });
    }
}

#[test]
fn the_destroyed_event_has_the_local_values() {
    for w in World::each(defaults()) {
        let token = w.a.guest();
        attach(&w.a, &token);
        let mut listener = w.a.subscribe();
        w.a.open(Some(&token)).logout().ok();
        let last = listener.try_next().unwrap().session;
        assert!(last.get_local::<Arc<()>>("socket").unwrap().is_some());
    }
}

#[test]
fn without_persist_new_a_session_is_stored_once_its_token_comes_back() {
    for w in World::stored(defaults().persist_new(false)) {
        let token = w.a.visitor();
        assert_eq!((w.faults.total(), w.a.page(None, 9).ok().sessions.len()), (0, 1));
        assert!(w.a.serves(&token));
        assert_eq!(w.node().read(&token, "n"), Some(0));
        assert!(w.node().serves(&w.a.sign_in(None, "ada").unwrap()));
    }
}
