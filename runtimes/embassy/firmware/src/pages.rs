//! The forms that the device reads and the pages that it sends.

use core::fmt::{self, Display, Write as _};
use core::str::FromStr;

use embassy_time::Instant;
use picoserve::ResponseSent;
use picoserve::io::Read;
use picoserve::response::{
    Connection, IntoResponse, NoContent, Response, ResponseWriter, StatusCode,
};
use serde::Deserialize;

use crate::board::Usage;

/// What the admin jots down for the length of a session.
pub type Note = heapless::String<32>;

/// The path of a `POST`. They share a route, since each of picoserve's takes 2 KiB of stack.
pub enum Action {
    Login,
    Logout,
    Note,
    Theme,
}

impl FromStr for Action {
    type Err = ();

    fn from_str(segment: &str) -> Result<Self, ()> {
        match segment {
            "login" => Ok(Self::Login),
            "logout" => Ok(Self::Logout),
            "note" => Ok(Self::Note),
            "theme" => Ok(Self::Theme),
            _ => Err(()),
        }
    }
}

/// The fields of every form.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    pub password: heapless::String<64>,
    pub note: Note,
}

/// Every answer but a redirect. picoserve's code is repeated for each type of response.
pub enum Page {
    Login { dark: bool },
    Admin { dark: bool, note: Note },
    Refused(u16, &'static str),
    Status(Usage),
}

/// It has no body, unlike picoserve's own, where the second packet costs 10 ms.
pub type Redirect = (StatusCode, [(&'static str, &'static str); 2], NoContent);

/// Sends the browser to the front page.
pub const DONE: Redirect =
    (StatusCode::SEE_OTHER, [("Location", "/"), ("Content-Length", "0")], NoContent);
pub const WRONG_PASSWORD: Page = Page::Refused(403, "wrong password");
pub const LOG_IN_FIRST: Page = Page::Refused(401, "log in first");

impl From<seshen_embassy::Error> for Page {
    fn from(error: seshen_embassy::Error) -> Self {
        Self::Refused(error.status(), error.public_message())
    }
}

const HEAD: &str = "<!doctype html><html lang=en><meta name=viewport content='width=device-width'>\
    <link rel=icon href=data:,><title>Device</title>";
const THEME: &str = "<form method=post action=/theme><button>Switch theme</button></form>";
const LOGIN: &str = "<h1>Log in</h1><form method=post action=/login>\
    <label>Password <input type=password name=password required autofocus></label> \
    <button>Log in</button></form>";

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Login { dark } | Self::Admin { dark, .. } = self {
            let scheme = if *dark { "dark" } else { "light" };
            write!(
                f,
                "{HEAD}<style>html{{color-scheme:{scheme};font:1rem/3 sans-serif;\
                 max-width:30em;margin:auto}}</style>"
            )?;
        }
        match self {
            Self::Login { .. } => write!(f, "{LOGIN}{THEME}"),
            Self::Admin { note, .. } => write!(
                f,
                "<h1>Logged in as admin</h1><form method=post action=/note>\
                 <label>Note <input name=note maxlength=32 value=\"{}\"></label> \
                 <button>Save</button></form>{THEME}\
                 <form method=post action=/logout><button>Log out</button></form>\
                 <a href=/status>Status</a>",
                Escaped(note)
            ),
            Self::Refused(_, reason) => writeln!(f, "{reason}"),
            Self::Status(usage) => writeln!(f, "{usage}uptime_ms {}", Instant::now().as_millis()),
        }
    }
}

/// Text that stays text in HTML.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}

impl IntoResponse for Page {
    async fn write_to<R: Read, W: ResponseWriter<Error = R::Error>>(
        self,
        connection: Connection<'_, R>,
        writer: W,
    ) -> Result<ResponseSent, W::Error> {
        let (status, content_type) = match self {
            Self::Login { .. } | Self::Admin { .. } => (200, "text/html; charset=utf-8"),
            Self::Refused(status, _) => (status, "text/plain; charset=utf-8"),
            Self::Status(_) => (200, "text/plain; charset=utf-8"),
        };
        // picoserve's code is repeated for each type of content, and its own errors have this one.
        let content = format_args!("{self}");
        let response = Response::new(StatusCode::new(status), content);
        writer.write_response(connection, response.with_content_type(content_type)).await
    }
}
