//! Tokens in headers, what caches are told, and who the client is.

use std::time::Duration;

use http::Response;
use seshen_tokio::{Settings, TokenTerms, Transport};
use tokio::time::advance;

use crate::Serve;
use crate::rig::{PEER, Rig, token};

const HEADER: &str = "x-auth-token";

fn either(serve: Serve) -> Rig {
    Rig::with(serve, Settings::default().transport(Transport::Either))
}

pub async fn one_router_answers_each_client_as_it_asked(serve: Serve) {
    let rig = either(serve);
    let browser = rig.request().write(1).await;
    let script = rig.request().header(HEADER, "").write(2).await;
    assert_eq!((browser.header(HEADER), script.header("set-cookie")), (None, None));
    let token = script.header(HEADER).unwrap();
    assert!(!format!("{script:?}").contains(token), "the header is marked sensitive");
    assert_eq!(rig.cookie(&browser.cookie()).read().await.text, "Some(1)");
    let again = rig.request().header(HEADER, token).read().await;
    assert_eq!((again.answer(), again.header(HEADER)), ((200, "Some(2)"), None));

    let logout = rig.request().header(HEADER, token).logout().await;
    assert_eq!((logout.header(HEADER), logout.header("set-cookie")), (Some(""), None));
    assert_eq!(rig.request().header(HEADER, token).read().await.text, "None");
}

pub async fn a_script_cannot_get_the_cookies_session_into_a_header(serve: Serve) {
    let rig = either(serve);
    let cookie = rig.visitor(1).await;
    let header_first = rig.request().header(HEADER, "").header("cookie", &cookie);
    for request in [rig.cookie(&cookie).header(HEADER, ""), header_first] {
        let page = request.run(async |session| {
            session.rotate().await?;
            session.get::<u32>("n").await
        });
        let page = page.await;
        assert_eq!((page.answer(), page.header(HEADER)), ((200, "None"), None));
    }
}

pub async fn a_transport_that_is_off_opens_nothing(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    assert_eq!(rig.request().header(HEADER, token(&cookie)).read().await.text, "None");

    let settings = Settings::default().transport(Transport::Header).header_name("X-Shop");
    let rig = Rig::with(serve, settings);
    let page = rig.request().write(1).await;
    assert_eq!((page.header("set-cookie"), page.header("vary")), (None, Some("X-Shop")));
    let token = page.header("x-shop").unwrap();
    assert_eq!(rig.request().header("x-shop", token).read().await.text, "Some(1)");
    assert_eq!(rig.cookie(&format!("__Host-session={token}")).read().await.text, "None");
}

pub async fn an_access_token_opens_its_session_until_it_expires(serve: Serve) {
    let rig = Rig::new(serve);
    let (cookie, other) = (rig.visitor(1).await, rig.visitor(2).await);
    let terms = TokenTerms::new(Duration::from_secs(60), Duration::from_secs(600));
    let pair = rig.sessions.open(Some(token(&cookie))).issue_tokens(terms).await.unwrap();
    let bearer = |token: &str| rig.request().header("authorization", format!("Bearer {token}"));

    advance(Duration::from_secs(59)).await;
    let page = bearer(pair.access.expose()).header("cookie", other).read().await;
    assert_eq!((page.answer(), page.header("set-cookie")), ((200, "Some(1)"), None));
    assert_eq!(page.header("vary"), Some("Cookie, Authorization"));
    let rotation = bearer(pair.access.expose()).run(async |session| session.rotate().await).await;
    assert_eq!((rotation.status, rotation.header("set-cookie")), (403, None));

    for wrong_kind in [pair.refresh.expose(), token(&cookie)] {
        assert_eq!(bearer(wrong_kind).read().await.text, "None");
    }
    let as_cookie = format!("__Host-session={}", pair.access.expose());
    assert_eq!(rig.cookie(&as_cookie).read().await.text, "None");

    advance(Duration::from_secs(1)).await;
    assert_eq!(bearer(pair.access.expose()).read().await.text, "None");
}

pub async fn anothers_authorization_hides_no_cookie(serve: Serve) {
    let rig = Rig::new(serve);
    let cookie = rig.visitor(1).await;
    for credentials in ["Basic YWRhOg==", "Bearer a.json.web-token", "Bearer"] {
        let page = rig.cookie(&cookie).header("authorization", credentials).read().await;
        assert_eq!(page.text, "Some(1)");
    }
}

pub async fn a_response_that_used_the_session_varies_on_its_carriers(serve: Serve) {
    for (rig, vary) in [(Rig::new(serve), "Cookie"), (either(serve), "Cookie, X-Auth-Token")] {
        let cookie = rig.visitor(1).await;
        for request in [rig.request(), rig.cookie(&cookie)] {
            let page = request.read().await;
            assert_eq!((page.header("vary"), page.header("cache-control")), (Some(vary), None));
        }
    }
}

pub async fn a_token_bars_caching_and_other_headers_stay(serve: Serve) {
    let rig = either(serve);
    for (request, cookies) in [(rig.request(), 2), (rig.request().header(HEADER, ""), 1)] {
        let page = request.respond(async |session| {
            session.insert("n", 1).await?;
            let response = Response::builder()
                .header("cache-control", "public")
                .header("cache-control", "s-maxage=600")
                .header("vary", "Accept-Language")
                .header("set-cookie", "theme=dark");
            Ok(response.body(String::new()).unwrap())
        });
        let page = page.await;
        assert_eq!(page.all("cache-control"), ["no-store"]);
        assert_eq!(page.all("vary"), ["Accept-Language", "Cookie, X-Auth-Token"]);
        assert_eq!(page.all("set-cookie")[0], "theme=dark");
        assert_eq!(page.all("set-cookie").len(), cookies);
    }
    assert_eq!(rig.request().logout().await.header("cache-control"), Some("no-store"));
}

pub async fn forwarded_addresses_count_only_from_trusted_proxies(serve: Serve) {
    let table: [(usize, &[&str], &str); 8] = [
        (0, &["203.0.113.9"], PEER),
        (1, &[], PEER),
        (1, &["203.0.113.9, 198.51.100.7"], "198.51.100.7"),
        (1, &["[2001:db8::1]:443"], "2001:db8::1"),
        (1, &["203.0.113.9, unknown"], PEER),
        (2, &["203.0.113.9, 198.51.100.7", "192.0.2.8"], "198.51.100.7"),
        (2, &["203.0.113.9", "::ffff:198.51.100.7", "192.0.2.8"], "198.51.100.7"),
        (2, &["203.0.113.9"], PEER),
    ];
    for (proxies, lines, expected) in table {
        let rig = Rig::with(serve, Settings::default().trusted_proxies(proxies));
        let request = rig.request().header("user-agent", "Lynx/2.9");
        let request =
            lines.iter().fold(request, |request, line| request.header("x-forwarded-for", line));
        request.login("ada").await;
        let device = rig.sessions.list("ada").await.unwrap().remove(0);
        assert_eq!(device.address(), expected.parse().ok(), "{proxies} proxies, {lines:?}");
        assert_eq!(device.user_agent().unwrap(), "Lynx/2.9");
    }
}
