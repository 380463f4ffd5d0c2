//! Configuration files, as people type and save them.

use std::time::Duration;

use seshen_tokio::{
    Config, CookieSettings, Preset, SeatLimit, Sessions, Settings, SetupError, StoreUrl,
};

fn read(text: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Config, SetupError> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("seshen.toml");
    std::fs::write(&path, text).unwrap();
    Config::from_file_and_variables(
        path,
        variables.iter().map(|(k, v)| (k.to_string(), v.to_string())),
    )
}

fn settings(text: &str) -> Settings {
    read(text, &[]).unwrap().settings
}

#[track_caller]
fn refused(text: &str, variables: &[(&str, &str)], names: &[&str]) -> String {
    let message = read(text, variables).unwrap_err().to_string();
    assert!(names.iter().all(|name| message.contains(name)), "{message}");
    message
}

fn idle(seconds: u64) -> Settings {
    Settings::default().max_idle(Duration::from_secs(seconds))
}

#[test]
fn durations_are_typed_as_people_type_them() {
    let forms = [
        ("'5s'", 5),
        ("'5000ms'", 5),
        ("'1m'", 60),
        ("'1h 30m'", 5400),
        ("'1h30m'", 5400),
        ("90", 90),
        ("'90'", 90),
        ("' 2 hours '", 7200),
        ("'30M'", 1800),
        ("'1.5h'", 5400),
        ("2.0", 2),
    ];
    for (form, seconds) in forms {
        assert_eq!(settings(&format!("max_idle = {form}")), idle(seconds), "{form}");
    }
}

#[test]
fn a_word_is_read_in_any_case() {
    let cookie = CookieSettings::default().same_site(seshen_tokio::SameSite::Strict);
    let expected = Settings::default().preset(Preset::PublicWeb).cookie(cookie);
    assert_eq!(settings("preset = 'Public-Web'\ncookie.same_site = 'STRICT'"), expected);
}

#[test]
fn every_scheme_of_the_redis_store_is_passed_on() {
    for url in ["redis://a", "rediss+cluster://a", "valkey://a", "valkeys+sentinel://a/service"] {
        assert_eq!(url.parse(), Ok(StoreUrl::Redis(url.into())));
    }
}

#[test]
fn sizes_take_units() {
    for (form, bytes) in [("'64 KiB'", 65_536), ("'1MB'", 1_000_000), ("4096", 4096)] {
        let expected = Settings::default().max_session_size(bytes);
        assert_eq!(settings(&format!("max_session_size = {form}")), expected, "{form}");
    }
}

#[test]
fn tables_hold_the_cookie_and_the_realms() {
    let text = "preset = 'public_web'\nroute_id = 7\nnon_persistent = ['socket']\n\
                [cookie]\nallow_http = true\nmax_age = '7d'\n\
                [realms]\nMerchant = { refuse = 3 }\n'ops.team' = { replace = 1 }\nzoo = 'unlimited'";
    let cookie =
        CookieSettings::default().allow_http(true).max_age(Duration::from_secs(7 * 86_400));
    let expected = Settings::default()
        .preset(Preset::PublicWeb)
        .route_id("7")
        .non_persistent(["socket"])
        .cookie(cookie)
        .realm("Merchant", SeatLimit::Refuse(3))
        .realm("ops.team", SeatLimit::Replace(1))
        .realm("zoo", SeatLimit::Unlimited);
    assert_eq!(settings(text), expected);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = "\u{feff}# durée\r\nmax_idle = \"5s\"\r\n\r\n";
    assert_eq!(settings(text), idle(5));
    let utf_16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read(utf_16, &[]).unwrap().settings, idle(5));
    assert!(read(b"# dur\xe9e", &[]).unwrap_err().to_string().contains("save it as UTF-8"));
    assert_eq!(settings(""), Settings::default());
}

#[test]
fn a_mistake_is_named() {
    refused("max_idel = '5s'", &[], &["seshen.toml", "max_idel"]);
    refused("[cookie]\nsecure = true", &[], &["secure", "cookie"]);
    refused("[redis]\npool = 2", &[], &["pool", "redis"]);
    refused("max_idle = 'soon'", &[], &["max_idle", "soon"]);
    refused("max_idle = -5", &[], &["max_idle"]);
    refused("max_active_sessions = -5", &[], &["max_active_sessions"]);
    refused("max_active_sessions = 'many'", &[], &["max_active_sessions"]);
    refused("max_active_sessions = 50.000", &[], &["max_active_sessions", "whole number"]);
    refused("realms.shop.refuse = 2.5", &[], &["2.5", "integer"]);
    refused("max_cache_size = 'big'", &[], &["max_cache_size"]);
    refused("preset = 'huge'", &[], &["preset", "huge", "public_web"]);
    refused("namespace = 'A B'", &[], &["namespace"]);
    refused("store = 'mysql://db'", &[], &["store", "file:DIR"]);
    refused("max_idle = 5s", &[], &["line 1"]);
    let missing = Config::from_file("no-such-file.toml").unwrap_err().to_string();
    assert!(missing.starts_with("no-such-file.toml: "), "{missing}");
}

#[tokio::test]
async fn an_impossible_setting_stops_start_up() {
    let error = Sessions::from_config(read("max_idle = '48h'", &[]).unwrap()).await.unwrap_err();
    assert!(matches!(error, SetupError::Setting(setting) if setting.name == "max_idle"), "{error}");
}

#[test]
fn a_manager_needs_a_runtime() {
    assert!(matches!(Sessions::new(Settings::default()), Err(SetupError::NoRuntime)));
}

const PROFILES: &str = "store = 'file:sessions'\nmax_idle = '1h'\n[cookie]\npath = '/app'\n\
                        [profile.production]\nstore = 'redis://db'\ncookie.domain = 'example.com'";

#[test]
fn a_profile_lies_over_the_file_and_variables_over_both() {
    let cookie = CookieSettings::default().path("/app");
    assert_eq!(settings(PROFILES), idle(3600).cookie(cookie.clone()));

    let production = read(PROFILES, &[("SESHEN_PROFILE", "production")]).unwrap();
    assert_eq!(production.store, StoreUrl::Redis("redis://db".into()));
    assert_eq!(production.settings, idle(3600).cookie(cookie.clone().domain("example.com")));

    let variables = [
        ("SESHEN_PROFILE", "production"),
        ("SESHEN_MAX_IDLE", "90"),
        ("SESHEN_COOKIE__DOMAIN", "example.org"),
        ("SESHEN_COOKIE__HTTP_ONLY", "false"),
        ("SESHEN_REDIS__PASSWORD", "007"),
        ("SESHEN_REDIS__POOL_SIZE", "4"),
        ("SESHEN_REDIS__RESPONSE_TIMEOUT", "3"),
        ("HOME", "/"),
    ];
    let Config { settings, redis, .. } = read(PROFILES, &variables).unwrap();
    assert_eq!(settings, idle(90).cookie(cookie.domain("example.org").http_only(false)));
    assert_eq!((redis.password.as_deref(), redis.pool_size), (Some("007"), 4));
    assert_eq!(redis.response_timeout, Duration::from_secs(3));
}

#[test]
fn a_mistake_in_a_profile_or_a_variable_is_named() {
    refused(PROFILES, &[("SESHEN_PROFILE", "prod")], &["SESHEN_PROFILE", "prod"]);
    refused(PROFILES, &[("SESHEN_MAX_IDEL", "5s")], &["environment", "max_idel"]);
    refused("[profile.unused]\nmax_idel = 1", &[], &["unused", "max_idel"]);
}

#[test]
fn no_message_shows_a_password() {
    let unclosed = refused("store = \"redis://:hunter2@db", &[], &["line 1"]);
    let misspelt = refused("store = 'reddis://:hunter2@db'", &[], &["store"]);
    let config = read("store = 'redis://:hunter2@db'\nredis.password = 'hunter2'", &[]).unwrap();
    for text in [unclosed, misspelt, format!("{config:?}")] {
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn a_file_store_lies_beside_its_configuration_and_outlives_the_manager() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("seshen.toml");
    std::fs::write(&path, "store = 'file:sessions'").unwrap();
    let token = {
        let sessions = Sessions::from_file(&path).await.unwrap();
        let session = sessions.open(None);
        session.insert("n", 7).await.unwrap();
        session.commit().await.unwrap().token().unwrap().clone()
    };
    assert!(dir.path().join("sessions").is_dir());
    let sessions = Sessions::from_file(&path).await.unwrap();
    assert_eq!(sessions.open(Some(token.expose())).get("n").await.unwrap(), Some(7));
}

#[test]
fn a_url_under_the_wrong_key_is_refused_without_its_password() {
    let url = "redis://:hunter2@example.com";
    let in_file = refused(&format!("redis = '{url}'"), &[], &["`store`"]);
    let in_variable = refused("", &[("SESHEN_REDIS", url)], &["`store`"]);
    assert!(!(in_file + &in_variable).contains("hunter2"));
}

#[test]
fn a_profile_or_a_variable_can_change_a_realms_policy() {
    let text = "realms = { a = { refuse = 3 }, b = { refuse = 2 } }\n\
                profile.live.realms.a = { replace = 1 }";
    let expected = Settings::default().realm("a", SeatLimit::Replace(1));
    let expected = expected.realm("b", SeatLimit::Refuse(2));
    for variable in [("SESHEN_PROFILE", "live"), ("SESHEN_REALMS__A__REPLACE", "1")] {
        assert_eq!(read(text, &[variable]).unwrap().settings, expected);
    }
}

#[test]
fn a_switch_is_no_number_and_a_number_no_switch() {
    refused("max_active_sessions = true", &[], &["max_active_sessions"]);
    refused("cluster = 7", &[], &["cluster"]);
    refused("cookie.allow_http = 2", &[], &["allow_http"]);
    let off = Settings::default().persist_new(false);
    assert_eq!(read("", &[("SESHEN_PERSIST_NEW", "False")]).unwrap().settings, off);
    assert_eq!(settings("persist_new = false"), off);
}
