//! One tab of a headless Chromium, driven by the DevTools protocol.

use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use base64::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::WebSocket;

use crate::rig::{agent, wait_until};

const FLAGS: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--remote-debugging-port=0",
    "--window-size=1000,900",
    // Names under .test are this machine, and no other name resolves.
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub(crate) struct Tab {
    socket: WebSocket<TcpStream>,
    calls: u64,
    browser: Browser,
}

struct Browser {
    process: Child,
    profile: TempDir,
}

impl Tab {
    pub(crate) fn open(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        let process = Command::new(env::var_os("XTASK_CHROMIUM").unwrap_or("chromium".into()))
            .args(FLAGS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("about:blank")
            .stderr(Stdio::null())
            .spawn()
            .expect("cannot run Chromium; install it, or set XTASK_CHROMIUM");
        let browser = Browser { process, profile };

        let mut address = None;
        wait_until("Chromium listens", || {
            let text = fs::read_to_string(browser.profile.path().join("DevToolsActivePort"));
            address =
                text.ok().and_then(|text| Some(format!("127.0.0.1:{}", text.split_once('\n')?.0)));
            address.is_some()
        });
        let address = address.unwrap();
        let mut tab = agent().put(format!("http://{address}/json/new")).send_empty().unwrap();
        let tab: Value = serde_json::from_reader(tab.body_mut().as_reader()).unwrap();
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let (socket, _) =
            tungstenite::client(tab["webSocketDebuggerUrl"].as_str().unwrap(), stream).unwrap();
        let mut tab = Self { socket, calls: 0, browser };
        tab.visit(url);
        tab
    }

    pub(crate) fn visit(&mut self, url: &str) {
        self.until_replaced(|tab| drop(tab.call("Page.navigate", json!({ "url": url }))));
    }

    /// Clicks something that leads to another page, and waits for that page.
    #[track_caller]
    pub(crate) fn follow(&mut self, selector: &str) {
        self.until_replaced(|tab| tab.click(selector));
    }

    #[track_caller]
    pub(crate) fn click(&mut self, selector: &str) {
        assert!(self.shows(selector), "{selector} is not on the page");
        self.evaluate(&format!("document.querySelector({selector:?}).click()"));
    }

    pub(crate) fn type_into(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!("document.querySelector({selector:?}).focus()"));
        self.call("Input.insertText", json!({ "text": text }));
    }

    pub(crate) fn shows(&mut self, selector: &str) -> bool {
        self.evaluate(&format!("document.querySelector({selector:?})?.checkVisibility()")) == true
    }

    /// The text of each element that matches.
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("[...document.querySelectorAll({selector:?})].map(e => e.innerText)");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    /// The value of a script, or null if it throws or its page goes away.
    pub(crate) fn evaluate(&mut self, script: &str) -> Value {
        let parameters =
            json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        self.call("Runtime.evaluate", parameters)["result"]["value"].take()
    }

    /// Leaves `target/tmp/NAME.png` for a person to look at.
    pub(crate) fn screenshot(&mut self, name: &str) {
        let shot = self.call("Page.captureScreenshot", json!({}));
        let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
        fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.png")), png).unwrap();
    }

    fn until_replaced(&mut self, act: impl FnOnce(&mut Self)) {
        self.evaluate("window.stale = true");
        act(self);
        let loaded = "!window.stale && document.readyState === 'complete'";
        wait_until("the next page has loaded", || self.evaluate(loaded) == true);
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let call = json!({ "id": self.calls, "method": method, "params": parameters });
        self.socket.send(call.to_string().into()).unwrap();
        loop {
            let mut reply: Value =
                serde_json::from_slice(&self.socket.read().unwrap().into_data()).unwrap();
            if reply["id"] == self.calls {
                return reply["result"].take();
            }
        }
    }
}

impl Drop for Tab {
    /// A browser that closes takes its helpers along, so that none writes to the profile again.
    fn drop(&mut self) {
        let close = json!({ "id": 0, "method": "Browser.close" });
        if self.socket.send(close.to_string().into()).is_ok() {
            let _ = self.browser.process.wait();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
