use actix_web::body::{BoxBody, to_bytes};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::error::ErrorForbidden;
use actix_web::middleware::{Next, from_fn};
use actix_web::test::{self, TestRequest};
use actix_web::{App, HttpResponse, web};
use seshen_actix::{Rejection, Session, SessionMiddleware, Sessions, Settings};
use seshen_conformance::testing::{Calls, Fault, Faults};
use seshen_memory::MemoryStore;

async fn turn_away(
    mut request: ServiceRequest,
    _: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let session = request.extract::<Session>().await?;
    session.insert("return_to", "/account").await.map_err(Rejection)?;
    Err(ErrorForbidden("log in first"))
}

async fn turned_away(sessions: &Sessions) -> HttpResponse {
    let app = App::new().wrap(from_fn(turn_away)).wrap(SessionMiddleware::new(sessions));
    let app = test::init_service(app).await;
    let outcome = test::try_call_service(&app, TestRequest::default().to_request()).await;
    outcome.unwrap_err().error_response()
}

#[actix_web::test]
async fn an_inner_middlewares_error_is_committed_and_carries_the_cookie() {
    let sessions = Sessions::new(Settings::default()).unwrap();
    let response = turned_away(&sessions).await;
    assert_eq!(response.status(), 403);
    let cookie = response.headers().get("set-cookie").unwrap().to_str().unwrap();
    let session = sessions.open(cookie.split(['=', ';']).nth(1));
    assert_eq!(session.get::<String>("return_to").await.unwrap().unwrap(), "/account");
    assert_eq!(to_bytes(response.into_body()).await.unwrap(), "log in first");
}

#[actix_web::test]
async fn a_failed_commit_replaces_an_inner_middlewares_error() {
    let faults = Faults::new();
    let sessions = Sessions::with_store(Settings::default(), faults.wrap(MemoryStore::new()));
    let _outage = faults.inject(Calls::all(), Fault::Refuse);
    let response = turned_away(&sessions.unwrap()).await;
    assert_eq!(response.status(), 503);
    assert!(!response.headers().contains_key("set-cookie"));
}

#[actix_web::test]
async fn without_the_middleware_the_extractor_says_what_to_add() {
    let app = App::new().route("/", web::to(async |_: Session| "unreached"));
    let app = test::init_service(app).await;
    let response = test::call_service(&app, TestRequest::default().to_request()).await;
    assert_eq!(response.status(), 500);
    let body = test::read_body(response).await;
    assert!(str::from_utf8(&body).unwrap().contains("SessionMiddleware::new"));
}
