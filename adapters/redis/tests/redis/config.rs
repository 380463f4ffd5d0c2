use std::time::Duration;

use serde_json::{from_value, json};
use seshen_redis::{ConnectError, RedisConfig, RedisStore};

#[test]
fn a_file_gives_durations_as_text_and_leaves_the_rest_to_defaults() {
    let file = json!({ "url": "redis://a", "response_timeout": "1500ms", "keep_alive": 5, "tls": { "ca_file": "ca" } });
    let config: RedisConfig = from_value(file).unwrap();
    assert_eq!(config.response_timeout, Duration::from_millis(1500));
    assert_eq!(config.keep_alive, Duration::from_secs(5));
    assert_eq!(config.tls.ca_file, Some("ca".into()));
    assert_eq!(config.pool_size, RedisConfig::default().pool_size);
}

#[test]
fn an_unknown_key_is_refused() {
    for file in [json!({ "pool": 1 }), json!({ "tls": { "ca": "" } }), json!({ "client": 1 })] {
        let error = from_value::<RedisConfig>(file).unwrap_err();
        assert!(error.to_string().contains("unknown field"), "{error}");
    }
}

#[test]
fn debug_shows_no_credential() {
    let file = json!({ "url": "redis://:hunter2@a", "password": "hunter2", "sentinel_password": "hunter2" });
    let text = format!("{:?}", from_value::<RedisConfig>(file).unwrap());
    assert!(text.contains("6379") && !text.contains("hunter2"), "{text}");
}

#[tokio::test]
async fn a_wrong_setting_is_named_before_any_connection() {
    // Should a check be missing, this leads nowhere.
    let url = "redis+unix:///dev/null/redis";
    let tls_url = "rediss://127.0.0.1:0";
    for (file, reason) in [
        (json!({}), "`url` is missing"),
        (json!({ "url": "redis://ada:hunter2" }), "host:port"),
        (json!({ "url": url, "pool_size": 0 }), "`pool_size` is 0"),
        (json!({ "url": url, "pool_size": 33 }), "`pool_size` is 33"),
        (json!({ "url": url, "max_pending": 0 }), "`max_pending`"),
        (json!({ "url": url, "replica_timeout": "0s" }), "`replica_timeout`"),
        (json!({ "url": url, "keep_alive": "1ms" }), "`keep_alive`"),
        (json!({ "url": url, "address_map": { "a": "b:1" } }), "`address_map`"),
        (json!({ "url": url, "tls": { "ca_file": "ca" } }), "rediss"),
        (
            json!({ "url": tls_url, "tls": { "ca_file": "/dev/null/ca" } }),
            "cannot read /dev/null/ca",
        ),
        (json!({ "url": tls_url, "tls": { "key_file": "/dev/null" } }), "go together"),
    ] {
        let error =
            RedisStore::connect(from_value::<RedisConfig>(file).unwrap()).await.unwrap_err();
        let ConnectError::Config(text) = &error else { panic!("{error}") };
        assert!(text.contains(reason) && !text.contains("hunter2"), "{text}");
    }
}
