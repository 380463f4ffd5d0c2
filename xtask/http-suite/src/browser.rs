use std::collections::HashMap;

use axum::Router;
use axum::body::{Body, to_bytes};
use cookie_store::CookieStore;
use http::header::{CONTENT_TYPE, COOKIE};
use http::{Method, Request, Response};
use tower::ServiceExt;
use url::Url;

use crate::Page;

/// Visits routers in this process, and keeps their cookies by the rules of RFC 6265.
///
/// It follows no redirect. A clone has a copy of the cookies, as a thief or a stale tab would.
#[derive(Clone, Debug)]
pub struct Browser {
    sites: HashMap<String, Router>,
    cookies: CookieStore,
}

impl Browser {
    /// A browser with no cookies, for which `app` is `https://example.com`.
    pub fn new(app: &Router) -> Self {
        Self { sites: HashMap::new(), cookies: CookieStore::default() }
            .with_site("example.com", app)
    }

    /// Lets it reach `app` at `host`.
    #[must_use]
    pub fn with_site(mut self, host: &str, app: &Router) -> Self {
        self.sites.insert(host.into(), app.clone());
        self
    }

    /// Gets a URL, or a path of `https://example.com`.
    pub async fn get(&mut self, url: &str) -> Page {
        self.send(Method::GET, url, "").await
    }

    /// Posts a URL-encoded form.
    pub async fn post(&mut self, url: &str, form: &str) -> Page {
        self.send(Method::POST, url, form).await
    }

    /// Closes and reopens it, which drops the cookies that have no `Max-Age`.
    pub fn restart(&mut self) {
        let kept = self.cookies.iter_unexpired().filter(|cookie| cookie.is_persistent());
        self.cookies = CookieStore::from_cookies(kept.cloned().map(Ok::<_, ()>), false).unwrap();
    }

    async fn send(&mut self, method: Method, url: &str, form: &str) -> Page {
        let url = Url::parse("https://example.com").unwrap().join(url).unwrap();
        let mut request = Request::builder().method(method).uri(url.as_str());
        for (name, value) in self.cookies.get_request_values(&url) {
            request = request.header(COOKIE, format!("{name}={value}"));
        }
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let site = &self.sites[url.host_str().unwrap()];
        let page = Page::fetch(site, request.body(form.to_owned()).unwrap()).await;
        for line in page.all("set-cookie") {
            // A cookie that breaks the rules is ignored.
            let _ = self.cookies.parse(line, &url);
        }
        page
    }
}

impl Page {
    /// Sends one request to a router, as a client that keeps no cookies.
    pub async fn fetch(app: &Router, request: Request<impl Into<Body>>) -> Self {
        let (head, body) = app.clone().oneshot(request.map(Into::into)).await.unwrap().into_parts();
        let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        Response::from_parts(head, text).into()
    }
}
