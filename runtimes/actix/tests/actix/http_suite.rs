use std::net::SocketAddr;

use actix_web::http::StatusCode;
use actix_web::test::{self, TestRequest};
use actix_web::{App, HttpMessage, HttpRequest, HttpResponse, web};
use http::{Request, Response};
use seshen_actix::{Result, Session, SessionMiddleware, Sessions};
use seshen_http_suite::{Handler, Page};

seshen_http_suite::http_cases!(serve);

// actix-web has header types of its own, so requests and responses are copied across.
async fn serve(sessions: Sessions, request: Request<Handler>, peer: SocketAddr) -> Page {
    let app = App::new().wrap(SessionMiddleware::new(&sessions)).route("/", web::to(handle));
    let app = test::init_service(app).await;

    let mut sent = TestRequest::default().peer_addr(peer);
    for (name, value) in request.headers() {
        sent = sent.append_header((name.as_str(), value.as_bytes()));
    }
    let sent = sent.to_request();
    sent.extensions_mut().insert(request.into_body());
    let received = test::call_service(&app, sent).await;

    let mut response = Response::builder().status(received.status().as_u16());
    for (name, value) in received.headers() {
        let mut copy = http::HeaderValue::from_bytes(value.as_bytes()).unwrap();
        copy.set_sensitive(value.is_sensitive());
        response = response.header(name.as_str(), copy);
    }
    response
        .body(String::from_utf8(test::read_body(received).await.into()).unwrap())
        .unwrap()
        .into()
}

async fn handle(session: Session, request: HttpRequest) -> Result<HttpResponse> {
    let handler: Handler = request.extensions_mut().remove().unwrap();
    let answer = handler.run(&session).await?;
    let mut response = HttpResponse::build(StatusCode::from_u16(answer.status().as_u16()).unwrap());
    for (name, value) in answer.headers() {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    Ok(response.body(answer.into_body()))
}
