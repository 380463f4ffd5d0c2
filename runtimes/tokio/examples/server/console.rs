//! An operator's view of the site's sessions.
//!
//! In these handlers `Session` is the console's own, and the `Sessions` of the state are the site's.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use maud::{Markup, html};
use serde::Deserialize;
use seshen_tokio::{Id, Reason, Result, Session, SessionInfo, Sessions, Stats};

use crate::page::{ago, layout};

const MOST_SHOWN: usize = 100;

pub(crate) fn router() -> Router<Sessions> {
    Router::new()
        .route("/console", get(overview))
        .route("/console/", get(overview))
        .route("/console/login", post(log_in))
        .route("/console/logout", post(log_out))
        .route("/console/revoke/{id}", post(revoke))
}

#[derive(Deserialize)]
struct LoginForm {
    user: String,
}

async fn log_in(session: Session, Form(form): Form<LoginForm>) -> Result<Response> {
    if form.user.is_empty() {
        return Ok((StatusCode::BAD_REQUEST, "`user` is empty").into_response());
    }
    // A real console checks here that the user is an operator.
    session.login(form.user).await?;
    Ok(Redirect::to("/console").into_response())
}

async fn log_out(session: Session) -> Result<Redirect> {
    session.logout().await?;
    Ok(Redirect::to("/console"))
}

async fn revoke(
    State(site): State<Sessions>,
    session: Session,
    Path(id): Path<Id>,
) -> Result<Response> {
    if session.account().await?.is_none() {
        return Ok(login_page());
    }
    site.revoke(id).await?;
    Ok(Redirect::to("/console").into_response())
}

async fn overview(State(site): State<Sessions>, session: Session) -> Result<Response> {
    let Some(operator) = session.account().await? else { return Ok(login_page()) };
    let mut page = site.page(None, MOST_SHOWN).await?;
    let mut live = page.sessions;
    while page.next.is_some() && live.len() < MOST_SHOWN {
        page = site.page(page.next, MOST_SHOWN - live.len()).await?;
        live.append(&mut page.sessions);
    }
    live.sort_by_key(|info| std::cmp::Reverse(info.last_access()));

    let content = html! {
        form method="post" action="/console/logout" {
            span { "Logged in to the console as " strong #operator { (operator.name()) } }
            button { "Log out" }
        }
        h2 { "This node" }
        (statistics(&site.stats()))
        h2 { "Live sessions" }
        (session_table(&live))
        @if page.next.is_some() {
            p { "This page stops at " (MOST_SHOWN) ". " code { "seshen list" } " shows them all." }
        }
    };
    Ok(layout("Seshen console", content).into_response())
}

fn login_page() -> Response {
    let form = html! {
        form #login method="post" action="/console/login" {
            input name="user" placeholder="Name" aria-label="Name" required;
            button { "Log in to the console" }
        }
    };
    (StatusCode::UNAUTHORIZED, layout("Seshen console", form)).into_response()
}

fn statistics(stats: &Stats) -> Markup {
    let figures = [
        ("New", stats.active_new),
        ("Normal", stats.active_normal()),
        ("Peak", stats.peak),
        ("Bytes", stats.bytes),
        ("Created", stats.created),
        ("Logged out", stats.ended_by(Reason::Logout)),
        ("Expired", stats.ended_by(Reason::Expired)),
        ("Revoked", stats.ended_by(Reason::Revoked)),
        ("Logins refused", stats.logins_refused),
        ("Store errors", stats.store_errors),
    ];
    html! {
        dl { @for (name, value) in figures { div { dt { (name) } dd data-figure=(name) { (value) } } } }
    }
}

fn session_table(live: &[SessionInfo]) -> Markup {
    html! {
        table #sessions {
            tr { th { "Id" } th { "Account" } th { "Stage" } th { "Client" } th { "Last used" } th {} }
            @for info in live {
                tr {
                    td { code title=(info.id()) { (info.id().to_string()[..8]) } }
                    td .text {
                        @match info.account() {
                            Some(account) => { (account.name()) " (" (account.realm()) ")" }
                            None => span .muted { "guest" },
                        }
                    }
                    td { @if info.is_new() { "new" } @else { "normal" } }
                    td .text { (info.user_agent().unwrap_or("unknown".into())) }
                    td { (ago(info.last_access())) }
                    td { form method="post" action={ "/console/revoke/" (info.id()) } { button { "Revoke" } } }
                }
            }
        }
    }
}
