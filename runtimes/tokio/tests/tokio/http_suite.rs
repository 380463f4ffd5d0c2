//! The shared HTTP suite on axum.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::ConnectInfo;
use axum::routing::get;
use http::Request;
use seshen_http_suite::{Handler, Page};
use seshen_tokio::{Result, Session, Sessions};

seshen_http_suite::http_cases!(serve);

async fn serve(sessions: Sessions, request: Request<Handler>, peer: SocketAddr) -> Page {
    let (mut head, handler) = request.into_parts();
    head.extensions.insert(ConnectInfo(peer));
    let handler = Arc::new(Mutex::new(Some(handler)));
    let handle = move |session: Session| async move {
        let handler = handler.lock().unwrap().take().unwrap();
        Result::<_>::Ok(handler.run(&session).await?)
    };
    let app = Router::new().route("/", get(handle)).layer(sessions.layer());
    Page::fetch(&app, Request::from_parts(head, ())).await
}
