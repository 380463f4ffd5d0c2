//! The registry behind the demo's two contexts.

use seshen_tokio::{ContextError, Contexts, CookieSettings, EventKind, Sessions, Settings};
use tokio::sync::mpsc;

fn manager(namespace: &str, cookie: &str) -> Sessions {
    let settings = Settings::default().namespace(namespace.parse().unwrap());
    Sessions::new(settings.cookie(CookieSettings::default().name(cookie))).unwrap()
}

fn three() -> Contexts {
    let mut contexts = Contexts::new(manager("site", "site"));
    contexts.add("/console", manager("console", "console")).unwrap();
    contexts.add("console/audit/", manager("audit", "audit")).unwrap();
    contexts
}

#[tokio::test]
async fn a_context_is_found_by_name_or_by_path() {
    let contexts = three();
    let named = |name| contexts.get(name).map(|sessions| sessions.cookie_name());
    assert_eq!(["", "/", "root"].map(named), [Some("site"); 3]);
    assert_eq!(["console", "/console", "/console/"].map(named), [Some("console"); 3]);
    assert_eq!(["Console", "/console/x", "audit"].map(named), [None; 3]);

    let serving = |path| contexts.for_path(path).cookie_name();
    assert_eq!(["", "/", "/consoles", "/x/console", "//console"].map(serving), ["site"; 5]);
    assert_eq!(["/console", "/console/", "/console/auditor"].map(serving), ["console"; 3]);
    assert_eq!(["/console/audit", "/console/audit/7"].map(serving), ["audit"; 2]);
}

#[tokio::test]
async fn no_two_share_a_name_a_namespace_or_a_cookie() {
    let mut contexts = three();
    for (name, taken) in [("/", "root"), ("root", "root"), ("console/", "console")] {
        let refusal = contexts.add(name, manager("other", "other"));
        assert_eq!(refusal, Err(ContextError::NameTaken(taken.into())));
    }
    let mut refusal = |sessions| contexts.add("shop", sessions).unwrap_err().to_string();
    assert!(refusal(manager("site", "other")).contains(r#""root" has the namespace `site`"#));
    assert!(refusal(manager("other", "console")).contains(r#""console" has the cookie `console`"#));
    assert_eq!(contexts.iter().count(), 3);
}

#[tokio::test]
async fn a_sibling_shares_the_store_but_never_the_namespace() {
    let store = seshen_memory::MemoryStore::new();
    let site = Sessions::with_store(Settings::default(), store.clone()).unwrap();
    let refusal = site.sibling(Settings::default()).unwrap_err().to_string();
    assert!(refusal.starts_with("setting `namespace` must differ"), "{refusal}");

    let settings = Settings::default().namespace("console".parse().unwrap());
    assert!(site.sibling(settings.clone()).unwrap_err().to_string().contains("cookie.name"));
    let cookie = seshen_tokio::CookieSettings::default().name("console");
    let console = site.sibling(settings.cookie(cookie)).unwrap();
    let id = console.open(None).start().await.unwrap();
    assert!(store.len() == 1 && site.inspect(id).await.unwrap().is_none());
}

#[tokio::test]
async fn a_listener_hears_only_its_own_context() {
    let (contexts, (sender, mut heard)) = (three(), mpsc::unbounded_channel());
    contexts.get("/").unwrap().listen(move |event| {
        if event.kind == EventKind::Created {
            sender.send(event.session.id()).unwrap();
        }
    });
    contexts.get("console").unwrap().open(None).start().await.unwrap();
    let id = contexts.root().open(None).start().await.unwrap();
    assert_eq!(heard.recv().await, Some(id));
    contexts.shutdown().await.unwrap();
    assert_eq!(heard.recv().await, None);
}
