use std::convert::Infallible;
use std::time::Duration;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Redirect, Response, Sse};
use axum::routing::{delete, get, post};
use axum::{Form, Json, Router};
use futures_util::{StreamExt, stream};
use maud::Markup;
use serde::Deserialize;
use serde_json::json;
use seshen_tokio::{Account, Attribute, Error, Id, Login, Result, Session, Sessions};

use crate::page;

const VISITS: Attribute<u64> = Attribute::new("visits");
const COUNTER: Attribute<u64> = Attribute::new("counter");

pub(crate) fn router() -> Router<Sessions> {
    Router::new()
        .route("/", get(home))
        .route("/health", get("ok"))
        .route("/login", post(log_in))
        .route("/logout", post(log_out))
        .route("/me", get(me))
        .route("/session", get(describe))
        .route("/attributes/{key}", get(read_attribute).put(write_attribute))
        .route("/counter", post(count))
        .route("/sessions", get(list_devices))
        .route("/sessions/{id}", delete(end_device))
        .route("/events", get(events))
}

async fn home(State(sessions): State<Sessions>, session: Session) -> Result<Markup> {
    let visits = session.update(VISITS, |visits| visits.unwrap_or(0) + 1).await?;
    let info = session.info().await?.ok_or(Error::Ended)?;
    let devices = match info.account() {
        Some(account) if session.outage().await.is_none() => sessions.list(account).await?,
        _ => Vec::new(),
    };
    Ok(page::home(visits, &info, &devices))
}

#[derive(Deserialize)]
struct LoginForm {
    user: String,
    role: Option<String>,
    replace: Option<String>,
}

async fn log_in(session: Session, Form(form): Form<LoginForm>) -> Result<Response> {
    let refuse = |problem| Ok((StatusCode::BAD_REQUEST, problem).into_response());
    let role = match form.role.as_deref() {
        None | Some("" | "merchant") => "merchant",
        Some("operator") => "operator",
        Some(_) => return refuse("`role` is merchant or operator"),
    };
    if form.user.is_empty() {
        return refuse("`user` is empty");
    }
    // A real application checks the user's password here.
    let mut login = Login::new(Account::new(role, form.user));
    match form.replace.filter(|id| !id.is_empty()).map(|id| id.parse()) {
        Some(Ok(id)) => login = login.replacing(id),
        Some(Err(_)) => return refuse("`replace` is not a session id"),
        None => {}
    }
    match session.login(login).await {
        Ok(_) => Ok(Redirect::to("/").into_response()),
        Err(Error::SeatsTaken(live)) => Ok((StatusCode::CONFLICT, Json(live)).into_response()),
        Err(error) => Err(error.into()),
    }
}

async fn log_out(session: Session) -> Result<Redirect> {
    session.logout().await?;
    Ok(Redirect::to("/"))
}

async fn me(session: Session) -> Result<Response> {
    let account = session.account().await?;
    let me =
        account.map(|account| Json(json!({ "user": account.name(), "role": account.realm() })));
    Ok(me.ok_or(StatusCode::UNAUTHORIZED).into_response())
}

/// A page can poll this without keeping its session alive.
async fn describe(session: Session) -> Result<Response> {
    Ok(session.peek().await?.map(Json).ok_or(StatusCode::NOT_FOUND).into_response())
}

/// Clients choose these names, so they are kept apart from the application's own.
fn client_name(key: &str) -> String {
    format!("text:{key}")
}

async fn read_attribute(session: Session, Path(key): Path<String>) -> Result<Response> {
    let text = session.get::<String>(client_name(&key)).await?;
    Ok(text.ok_or(StatusCode::NOT_FOUND).into_response())
}

#[derive(Deserialize)]
struct Delay {
    delay_ms: Option<u64>,
}

async fn write_attribute(
    session: Session,
    Path(key): Path<String>,
    Query(delay): Query<Delay>,
    text: String,
) -> Result<StatusCode> {
    if let Some(millis) = delay.delay_ms {
        session.info().await?;
        tokio::time::sleep(Duration::from_millis(millis.min(5000))).await;
    }
    session.insert(client_name(&key), text).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn count(session: Session) -> Result<String> {
    Ok(session.update(COUNTER, |count| count.unwrap_or(0) + 1).await?.to_string())
}

async fn list_devices(State(sessions): State<Sessions>, session: Session) -> Result<Response> {
    let Some(account) = session.account().await? else {
        return Ok(StatusCode::UNAUTHORIZED.into_response());
    };
    Ok(Json(sessions.list(account).await?).into_response())
}

async fn end_device(
    State(sessions): State<Sessions>,
    session: Session,
    id: Result<Path<Id>, PathRejection>,
) -> Result<StatusCode> {
    let Some(account) = session.account().await? else { return Ok(StatusCode::UNAUTHORIZED) };
    let Ok(Path(id)) = id else { return Ok(StatusCode::NOT_FOUND) };
    let ended = sessions.revoke_of(account, id).await?;
    Ok(if ended { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND })
}

async fn events(session: Session) -> Result<Response> {
    if session.peek().await?.is_none() {
        return Ok(StatusCode::UNAUTHORIZED.into_response());
    }
    let event = |name| Ok::<_, Infallible>(Event::default().event(name).data(name));
    let ended = stream::once(async move {
        session.ended().await;
        event("ended")
    });
    let events = stream::iter([event("watching")]).chain(ended);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}
