//! The home page. Maud escapes everything that it is given, and the script writes only text.

use std::time::{Duration, SystemTime};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use seshen_tokio::{SessionInfo, Timestamp};

pub(crate) fn home(visits: u64, session: &SessionInfo, devices: &[SessionInfo]) -> Markup {
    let content = html! {
        p #no-cookie .notice hidden {
            "Your browser is not sending the session cookie back. Some browsers refuse a Secure "
            "cookie over plain HTTP. For development, put " code { "cookie.allow_http = true" }
            " in the file that " code { "--config" } " names."
        }
        p { "Visits in this session: " strong #visits { (visits) } }
        @if let Some(account) = session.account() {
            form method="post" action="/logout" {
                span { "Logged in as " strong #user { (account.name()) } " (" (account.realm()) ")" }
                button { "Log out" }
            }
            h2 { "Devices" }
            (device_table(session, devices))
        } @else {
            (login_form())
        }
        script { (PreEscaped(include_str!("page.js"))) }
    };
    layout("Seshen demo", content)
}

pub(crate) fn layout(title: &str, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (title) }
                p .muted { "This demo checks no passwords: anyone can log in as anyone." }
                nav { a href="/" { "Site" } " · " a href="/console" { "Console" } " · " a href="/metrics" { "Metrics" } }
                (content)
            }
        }
    }
}

fn login_form() -> Markup {
    html! {
        form #login method="post" action="/login" {
            input name="user" placeholder="Name" aria-label="Name" required;
            select name="role" aria-label="Role" {
                option value="merchant" { "merchant: 3 seats" }
                option value="operator" { "operator: newest login only" }
            }
            button { "Log in" }
        }
        div #refusal .notice role="alert" hidden {}
    }
}

fn device_table(current: &SessionInfo, devices: &[SessionInfo]) -> Markup {
    html! {
        table #devices {
            tr { th { "Client" } th { "Address" } th { "Started" } th { "Last used" } th {} }
            @for device in devices {
                tr {
                    td .text {
                        (device.user_agent().unwrap_or("unknown".into()))
                        @if device.id() == current.id() { " " strong { "(this one)" } }
                    }
                    td { @if let Some(address) = device.address() { (address) } }
                    td { (ago(device.created())) }
                    td { (ago(device.last_access())) }
                    td { button data-end=(device.id()) { "End" } }
                }
            }
        }
    }
}

pub(crate) fn ago(time: Timestamp) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(time.as_millis());
    match time.elapsed().unwrap_or_default().as_secs() {
        seconds @ ..60 => format!("{seconds}\u{a0}s\u{a0}ago"),
        seconds => format!("{}\u{a0}min\u{a0}ago", seconds / 60),
    }
}
