//! Presets, defaults that yield, and the refusal of what cannot work.

use std::time::Duration;

use seshen_conformance::testing::TestPlatform;
use seshen_core::{CookieSettings, Error, Preset, SameSite, SeatLimit, Sessions, Settings};

use crate::world::*;

const ZERO: Duration = Duration::ZERO;

fn refused(settings: Settings) -> Option<&'static str> {
    Sessions::new(settings, TestPlatform::new(0)).err().map(|error| error.name)
}

/// The idle limits that a normal and a new session get, in seconds.
fn idle_limits(settings: Settings) -> [u64; 2] {
    let w = World::new(Mode::NoStore, settings);
    [Node::guest, Node::visitor].map(|make| {
        let token = make(&w.a);
        let expires = w.a.peek(&token).unwrap().expires();
        w.a.open(Some(&token)).logout().ok();
        expires.since(w.now()).as_secs()
    })
}

#[test]
fn a_setting_that_cannot_work_is_refused_by_name() {
    let cases = [
        ("max_lifetime", defaults().max_lifetime(ZERO)),
        ("max_idle", defaults().max_idle(ZERO)),
        ("max_idle", defaults().max_idle(LIFETIME + TICK)),
        ("max_idle", defaults().max_idle(seconds(2)).max_lifetime(seconds(1))),
        ("max_idle_for_new", defaults().max_idle_for_new(ZERO)),
        ("max_idle_for_new", defaults().max_idle_for_new(IDLE + TICK)),
        ("lease", defaults().lease(ZERO)),
        ("orphan_age", defaults().orphan_age(ZERO)),
        ("scavenging_interval", defaults().scavenging_interval(ZERO)),
        ("store_timeout", defaults().store_timeout(Duration::from_micros(999))),
        ("max_active_sessions", defaults().max_active_sessions(0)),
        ("max_active_sessions", defaults().max_active_sessions((1 << 30) + 1)),
        ("max_cache_size", defaults().max_cache_size(255)),
        ("max_session_size", defaults().max_session_size(0)),
        ("max_session_size", defaults().max_session_size((256 << 20) + 1)),
        ("cluster", defaults().cluster(true)),
        ("route_id", defaults().route_id("")),
        ("route_id", defaults().route_id("a;b")),
        ("route_id", defaults().route_id("a".repeat(33))),
        ("realms", defaults().realm("staff", SeatLimit::Replace(0))),
        ("header_name", defaults().header_name("X Token")),
        ("header_name", defaults().header_name("authorization")),
        ("header_name", defaults().header_name("Cookie")),
    ];
    for (name, settings) in cases {
        assert_eq!(refused(settings), Some(name));
    }
    assert_eq!(refused(defaults().max_idle(LIFETIME).max_idle_for_new(LIFETIME)), None);
}

#[test]
fn a_cookie_that_browsers_would_reject_is_refused_by_name() {
    let set = CookieSettings::default;
    let cases = [
        ("cookie.path", set().path("app")),
        ("cookie.path", set().path("/a; Domain=example.com")),
        ("cookie.path", set().path("/\r\n")),
        ("cookie.domain", set().domain("https://example.com")),
        ("cookie.domain", set().domain("")),
        ("cookie.same_site", set().allow_http(true).same_site(SameSite::None)),
        ("cookie.partitioned", set().allow_http(true).partitioned(true)),
        ("cookie.max_age", set().max_age(TICK)),
        ("cookie.name", set().name("a=b")),
        ("cookie.name", set().name("")),
        ("cookie.name", set().name("__Host-id").path("/app")),
        ("cookie.name", set().name("__host-id").domain("example.com")),
        ("cookie.name", set().name("__Host-id").allow_http(true)),
        ("cookie.name", set().name("__Secure-id").allow_http(true)),
        ("cookie.name", set().name("__Http-id").http_only(false)),
    ];
    for (name, cookie) in cases {
        assert_eq!(refused(defaults().cookie(cookie)), Some(name));
    }
}

#[test]
fn a_default_yields_to_a_shorter_limit_and_a_preset_to_any_setting() {
    assert_eq!(idle_limits(defaults().max_idle(seconds(2))), [2, 2]);
    assert_eq!(idle_limits(defaults().max_lifetime(seconds(5))), [5, 5]);
    assert_eq!(idle_limits(defaults().max_idle(seconds(900)).preset(Preset::Edge)), [900, 30]);
}

#[test]
fn each_preset_has_its_limits_evictions_and_sweep() {
    let table = [
        (None, [1800, 600], [600, 30], 60),
        (Some(Preset::AdminConsole), [600, 120], [300, 60], 180),
        (Some(Preset::PublicWeb), [1800, 60], [600, 30], 60),
        (Some(Preset::Edge), [300, 30], [120, 15], 60),
        (Some(Preset::Development), [3600, 300], [1800, 180], 300),
        (Some(Preset::Shell), [1800, 1800], [1800, 1800], 600),
    ];
    for (preset, idle, evictions, sweep) in table {
        let settings = preset.map_or_else(defaults, |preset| defaults().preset(preset));
        assert_eq!(idle_limits(settings.clone()), idle);
        for (make, eviction) in [Node::guest, Node::visitor].into_iter().zip(evictions) {
            let w = World::new(Mode::Standalone, settings.clone());
            make(&w.a);
            let cached = [seconds(eviction), SAVE_PERIOD].map(|wait| {
                w.advance(wait);
                w.a.sweep().ok();
                w.a.stats().active
            });
            assert_eq!(cached, [1, 0], "{preset:?}");
            let _housekeeper = w.a.housekeep().stuck();
            assert_eq!(w.platform.clock.next_wake(), Some(seconds(sweep)));
        }
    }
}

#[test]
fn each_preset_holds_its_number_of_sessions() {
    use Preset::*;
    let table = [
        (AdminConsole, 999),
        (PublicWeb, 50_000),
        (Edge, 5_000),
        (Development, 100),
        (Shell, 1),
        (Device, 16),
    ];
    for (preset, active) in table {
        let w = World::new(Mode::NoStore, defaults().preset(preset));
        for _ in 0..=active {
            w.a.open(None).start().ok();
        }
        assert_eq!(w.a.stats().active, active);
    }
}

#[test]
fn the_device_preset_spares_the_flash() {
    let w = World::new(Mode::Standalone, defaults().preset(Preset::Device));
    assert_eq!(w.trips(|| w.a.visitor()), 0);
    let token = w.a.member("admin");
    w.advance(minutes(4));
    assert_eq!(w.trips(|| assert!(w.a.serves(&token))), 0);
    assert_matches!(w.a.open(None).insert("s", "x".repeat(256)).err(), Error::TooLarge { .. });
}

#[test]
fn the_windows_and_periods_can_be_set() {
    let settings =
        defaults().rotation_window(seconds(3)).grace_period(seconds(2)).lease(seconds(4));
    let w = World::new(Mode::Cluster, settings);
    let old = w.a.guest();
    let new = w.a.sign_in(Some(&old), "ada").unwrap();
    w.advance(seconds(3));
    w.a.open(Some(&old)).logout().ok();
    let (_stalled, mut listener) = (w.a.subscribe(), w.b.subscribe());
    assert!(w.a.revoke(id_of(&new)).ok());
    w.b.sweep().ok();
    w.advance(seconds(6));
    w.b.sweep().ok();
    assert_eq!(ends(&mut listener).len(), 1);
}

#[cfg(feature = "config")]
mod files {
    use super::*;

    fn parse(text: &str) -> Result<Settings, String> {
        toml::from_str(text).map_err(|error| error.to_string())
    }

    #[test]
    fn times_and_sizes_are_read_as_people_type_them() {
        for text in ["5400", "5400.0", "'5400'", "'1h 30m'", "'90M'", "'5400000ms'"] {
            assert_eq!(parse(&format!("max_idle = {text}")), Ok(defaults().max_idle(minutes(90))));
        }
        for text in ["65536", "'64 KiB'", "'64kib'"] {
            let expected = defaults().max_cache_size(65_536);
            assert_eq!(parse(&format!("max_cache_size = {text}")), Ok(expected));
        }
    }

    #[test]
    fn tables_set_the_cookie_and_the_realms() {
        let expected = defaults()
            .preset(Preset::PublicWeb)
            .cookie(CookieSettings::default().same_site(SameSite::Strict))
            .realm("staff", SeatLimit::Refuse(3));
        let text = "preset = 'public_web'\ncookie.same_site = 'Strict'\nrealms.staff.refuse = 3";
        assert_eq!(parse(text), Ok(expected));
    }

    #[test]
    fn a_mistake_is_named() {
        let cases = [
            ("max_idel = 5", "unknown field `max_idel`"),
            ("max_idle = -1", "is not a duration"),
            ("max_idle = 'soon'", "is not a duration"),
            ("max_idle = nan", "is not a duration"),
            ("max_cache_size = 'lots'", "is not a size"),
            ("namespace = 'A B'", "a namespace is"),
        ];
        for (text, complaint) in cases {
            assert_matches!(parse(text), Err(error) if error.contains(complaint));
        }
    }
}
