use serde_json::Value;

use crate::rig::Site;

#[track_caller]
fn verdict(site: &Site, check: &str, code: i32) -> Value {
    let checks: Vec<Value> = serde_json::from_str(&site.run("doctor --json", code)).unwrap();
    checks.into_iter().find(|found| found["check"] == check).unwrap()["verdict"].take()
}

#[test]
#[ignore = "needs Redis, run by cargo xtask test"]
fn it_judges_how_redis_is_set_up() {
    let mut site = Site::on_redis();
    let redis = site.redis.as_ref().unwrap();
    for check in ["connection", "eviction", "clock", "backlog"] {
        assert_eq!(verdict(&site, check, 0), "ok");
    }
    let steps = [
        (["save", "3600 1"], "persistence", "warn"),
        (["appendonly", "yes"], "persistence", "warn"),
        (["appendfsync", "always"], "persistence", "ok"),
        (["maxmemory", "1gb"], "eviction", "ok"),
        (["maxmemory-policy", "volatile-lru"], "eviction", "warn"),
        (["maxmemory-policy", "allkeys-lru"], "eviction", "fail"),
        (["maxmemory-policy", "noeviction"], "eviction", "ok"),
        (["maxmemory", "1"], "eviction", "fail"),
    ];
    for ([name, value], check, expected) in steps {
        redis.run(&["CONFIG", "SET", name, value]);
        assert_eq!(verdict(&site, check, (expected == "fail").into()), expected, "{name} {value}");
    }
    site.redis.as_mut().unwrap().stop();
    assert_eq!(verdict(&site, "connection", 1), "fail");
    assert!(site.run("list", 1).contains("refused"));
}

#[tokio::test]
async fn it_says_when_a_server_holds_the_files() {
    let site = Site::on_files();
    let server = site.app().await;
    for line in ["doctor", "list"] {
        assert!(site.run(line, 1).contains("a running server"));
    }
    drop(server);
    assert_eq!(verdict(&site, "connection", 0), "ok");
}
