//! A client of the admin page, which keeps its cookie.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ureq::Agent;
use ureq::http::Request;

use super::Device;

const PATIENCE: Duration = Duration::from_secs(60);

const CHROME: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) \
    Chrome/140.0.0.0 Safari/537.36";

/// Clones share a connection, since the device has only two sockets, but not the cookie.
#[derive(Clone)]
pub(crate) struct Browser {
    agent: Agent,
    pub(crate) cookie: Option<String>,
}

impl Browser {
    pub(crate) fn new() -> Self {
        let config = Agent::config_builder()
            .proxy(None)
            .user_agent(CHROME)
            .http_status_as_error(false)
            .max_redirects(0)
            // The device closes a connection that is idle for a second.
            .max_idle_age(Duration::from_millis(300))
            .timeout_recv_response(Some(PATIENCE))
            .timeout_recv_body(Some(PATIENCE));
        Self { agent: config.build().into(), cookie: None }
    }

    /// Sends a request such as `POST /note`, which must be answered with `status`. Returns the body.
    pub(crate) fn send(
        &mut self,
        device: &Device,
        line: &str,
        form: &str,
        status: u16,
    ) -> Result<String> {
        let (method, path) = line.split_once(' ').context("a request has a method and a path")?;
        let mut request =
            Request::builder().method(method).uri(format!("http://{}{path}", device.address));
        if let Some(cookie) = &self.cookie {
            request = request.header("cookie", cookie);
        }
        let unanswered =
            || format!("`{line}` had no answer; the console has:\n{}", device.console());
        let mut response = self.agent.run(request.body(form)?).with_context(unanswered)?;
        let body = response.body_mut().read_to_string().with_context(unanswered)?;
        let found = response.status();
        ensure!(found == status, "`{line}` gave {found}, not {status}: {body}");
        if let Some(set) = response.headers().get("set-cookie") {
            let pair = set.to_str()?.split(';').next();
            self.cookie = pair.filter(|pair| !pair.ends_with('=')).map(String::from);
        }
        Ok(body)
    }
}
