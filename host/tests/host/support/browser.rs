//! A real Chromium or Firefox, driven over WebDriver.

use std::cell::Cell;
use std::io::{BufRead, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::mouse::Mouse;
use super::{ANONYMOUS, Connection, repository};

const CHROMIUM_FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // As for a person, it tries a page that has failed again.
    "--enable-auto-reload",
    "--window-size=900,880",
    // It reaches only the test's own servers.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*, EXCLUDE *.localhost",
];

/// How WebDriver marks an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Chromium,
    Firefox,
}

pub struct Browser {
    engine: Engine,
    driver: Child,
    address: String,
    session: String,
    /// Where Chromium itself listens.
    devtools: Option<String>,
    is_in_frame: Cell<bool>,
    profile: tempfile::TempDir,
}

impl Engine {
    /// Each driver draws a port, and chromedriver exits if that is taken on IPv4.
    fn start_driver(self) -> (Child, String) {
        let tools = repository().join("target/tools");
        let path = std::env::var("PATH").unwrap();
        let path = format!("{0}/firefox/bin:{0}/bin:{path}", tools.display());
        let (program, flags, before_port): (_, &[_], _) = match self {
            Self::Chromium => ("chromedriver", &[], "successfully on port "),
            Self::Firefox => (
                "geckodriver",
                &["--websocket-port=0"],
                "Listening on 127.0.0.1:",
            ),
        };
        for _ in 0..10 {
            let mut command = Command::new(program);
            command.arg("--port=0").args(flags).env("PATH", &path);
            let driver = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
            let mut driver =
                driver.unwrap_or_else(|_| panic!("{program} is missing; run `scripts/setup test`"));
            let mut said = BufReader::new(driver.stdout.take().unwrap())
                .lines()
                .map_while(Result::ok);
            let port = said.find_map(|line| {
                Some(
                    line.split_once(before_port)?
                        .1
                        .trim_end_matches('.')
                        .to_owned(),
                )
            });
            std::thread::spawn(|| said.count());
            match port {
                Some(port) => return (driver, port),
                None => drop(driver.wait()),
            }
        }
        panic!("{program} did not start");
    }

    /// As for a person, each acts on resource hints, and connects when a link is hovered over.
    fn options(self, profile: &Path, more_flags: &[&str]) -> (&'static str, Value) {
        if self == Self::Firefox {
            let prefs = json!({
                "network.dns.disabled": true,
                "network.http.speculative-parallel-limit": 20,
                "network.prefetch-next": true,
                "devtools.jsonview.enabled": true,
                // The driver would refuse the question before a reload sends a form again.
                "dom.confirm_repost.testing.always_accept": true,
                "browser.download.folderList": 2,
                "browser.download.dir": profile,
                "browser.download.alwaysOpenPanel": false,
            });
            return (
                "moz:firefoxOptions",
                json!({ "args": ["-headless"], "prefs": prefs }),
            );
        }
        let mut flags = Vec::from(CHROMIUM_FLAGS.map(String::from));
        flags.extend(more_flags.iter().map(ToString::to_string));
        flags.push(format!("--user-data-dir={}", profile.display()));
        flags.extend((rustix::process::geteuid().is_root()).then(|| "--no-sandbox".to_owned()));
        // It blocks third parties' cookies, as a private window does.
        let prefs = json!({ "net.network_prediction_options": 0, "download.default_directory": profile, "profile.cookie_controls_mode": 1 });
        (
            "goog:chromeOptions",
            json!({ "args": flags, "prefs": prefs }),
        )
    }
}

impl Browser {
    pub fn chromium() -> Self {
        Self::start(Engine::Chromium)
    }

    pub fn chromium_with(flags: &[&str]) -> Self {
        Self::start_with(Engine::Chromium, flags)
    }

    pub fn start(engine: Engine) -> Self {
        Self::start_with(engine, &[])
    }

    fn start_with(engine: Engine, flags: &[&str]) -> Self {
        let (driver, port) = engine.start_driver();
        let profile = tempfile::tempdir().unwrap();
        let (key, options) = engine.options(profile.path(), flags);
        let mut browser = Self {
            engine,
            driver,
            address: format!("127.0.0.1:{port}"),
            session: String::new(),
            devtools: None,
            is_in_frame: Cell::new(false),
            profile,
        };
        let wanted = json!({ key: options, "timeouts": { "implicit": 20_000 } });
        let started = browser.send(
            "POST",
            "",
            &json!({ "capabilities": { "alwaysMatch": wanted } }),
        );
        let session = started["sessionId"].as_str();
        browser.session = format!("/{}", session.unwrap_or_else(|| panic!("{started}")));
        let devtools = started["capabilities"][key]["debuggerAddress"].as_str();
        browser.devtools = devtools.map(str::to_owned);
        browser
    }

    /// For visits that may never end in a page.
    pub fn wait_for_pages_at_most(&self, milliseconds: u64) {
        self.send("POST", "/timeouts", &json!({ "pageLoad": milliseconds }));
    }

    pub fn url(&self) -> String {
        let url = self.send("GET", "/url", &Value::Null);
        url.as_str().unwrap_or_default().to_owned()
    }

    /// Opens a tab and moves to it. Returns the one that it left.
    pub fn new_tab(&self) -> Value {
        let left = self.send("GET", "/window", &Value::Null);
        let opened = self.send("POST", "/window/new", &json!({ "type": "tab" }));
        self.show_tab(&opened["handle"]);
        left
    }

    pub fn show_tab(&self, tab: &Value) {
        self.is_in_frame.set(false);
        self.send("POST", "/window", &json!({ "handle": tab }));
    }

    pub fn tabs(&self) -> Vec<Value> {
        let tabs = self.send("GET", "/window/handles", &Value::Null);
        tabs.as_array().unwrap_or_else(|| panic!("{tabs}")).clone()
    }

    /// Leaves one tab, with nothing in it.
    pub fn close_tabs(&self) {
        let tabs = self.tabs();
        let (first, others) = tabs.split_first().unwrap();
        for tab in others {
            self.show_tab(tab);
            self.send("DELETE", "/window", &Value::Null);
        }
        self.show_tab(first);
        self.visit("about:blank");
    }

    /// Moves the mouse over the page, and presses `button` that many times.
    pub fn press(&self, button: u8, times: usize) {
        if let Some(address) = &self.devtools {
            let tab = self.send("GET", "/window", &Value::Null);
            return Mouse::of(address, tab.as_str().unwrap()).press(button, times);
        }
        let to = |x| json!({ "type": "pointerMove", "x": x, "y": 120 });
        let pause = json!({ "type": "pause", "duration": 60 });
        let mut actions = vec![to(100), to(120), pause.clone()];
        for _ in 0..times {
            let [down, up] =
                ["pointerDown", "pointerUp"].map(|kind| json!({ "type": kind, "button": button }));
            actions.extend([down, up, pause.clone()]);
        }
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": actions });
        self.send("POST", "/actions", &json!({ "actions": [mouse] }));
    }

    /// Waits for the frame of a confined page. Clicks and scripts then go there.
    #[track_caller]
    pub fn enter_frame(&self) {
        self.leave_frame();
        let frame = json!({ ELEMENT: self.find("#app:not([hidden])") });
        self.send("POST", "/frame", &json!({ "id": frame }));
        self.is_in_frame.set(true);
    }

    pub fn leave_frame(&self) {
        self.is_in_frame.set(false);
        self.send("POST", "/frame", &json!({ "id": null }));
    }

    /// Presses one of the browser's own buttons: `back`, `forward` or `refresh`.
    pub fn press_own(&self, button: &str) {
        self.leave_frame();
        self.send("POST", &format!("/{button}"), &json!({}));
    }

    /// Sends one of Chromium's own commands.
    pub fn command(&self, name: &str, parameters: Value) -> Value {
        self.send(
            "POST",
            "/goog/cdp/execute",
            &json!({ "cmd": name, "params": parameters }),
        )
    }

    /// Waits for a download.
    pub fn saved(&self, name: &str) -> String {
        let file = self.profile.path().join(name);
        let deadline = std::time::Instant::now() + super::PATIENCE / 4;
        let is_there = || file.metadata().is_ok_and(|file| file.len() > 0);
        super::eventually(name, || is_there() || std::time::Instant::now() > deadline);
        std::fs::read_to_string(file).unwrap()
    }

    pub fn double_click(&self, selector: &str) {
        let to = json!({ "type": "pointerMove", "origin": { ELEMENT: self.find(selector) }, "x": 0, "y": 0 });
        let [down, up] =
            ["pointerDown", "pointerUp"].map(|kind| json!({ "type": kind, "button": 0 }));
        let actions = json!([to, down, up, { "type": "pause", "duration": 150 }, down, up]);
        self.send(
            "POST",
            "/actions",
            &json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": actions }] }),
        );
    }

    pub fn visit(&self, url: &str) {
        self.is_in_frame.set(false);
        self.send("POST", "/url", &json!({ "url": url }));
    }

    pub fn click(&self, selector: &str) {
        self.send(
            "POST",
            &format!("/element/{}/click", self.find(selector)),
            &json!({}),
        );
    }

    pub fn fill(&self, selector: &str, text: &str) {
        self.send(
            "POST",
            &format!("/element/{}/value", self.find(selector)),
            &json!({ "text": text }),
        );
    }

    /// Presses each key in turn, wherever the focus is.
    pub fn type_keys(&self, keys: &str) {
        let press =
            |key: char| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions: Vec<_> = keys.chars().flat_map(press).collect();
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": actions });
        self.send("POST", "/actions", &json!({ "actions": [keyboard] }));
    }

    /// Waits until the page's text has `wanted`, and returns all of it.
    #[track_caller]
    pub fn shows(&self, wanted: &str) -> String {
        let text = || {
            self.evaluate("document.body.innerText")
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let deadline = std::time::Instant::now() + super::PATIENCE / 4;
        super::eventually(wanted, || {
            text().contains(wanted) || std::time::Instant::now() > deadline
        });
        let text = text();
        super::assert_has(&text, wanted);
        text
    }

    /// The driver's own script, which no page's policy binds.
    pub fn evaluate(&self, expression: &str) -> Value {
        if self.engine == Engine::Firefox || self.is_in_frame.get() {
            let script = json!({ "script": format!("return {expression}"), "args": [] });
            return self.send("POST", "/execute/sync", &script);
        }
        let parameters =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        self.command("Runtime.evaluate", parameters)["result"]["value"].take()
    }

    /// Fills in and sends the host's form that is showing.
    pub fn submit_login(&self, name: &str, password: &str) {
        self.fill("#name", name);
        self.fill("#password", password);
        self.click("button");
    }

    /// Presses the button of the host's question, once it shows.
    pub fn agree(&self) {
        self.shows("Go there");
        self.click("button");
    }

    pub fn reload(&self) {
        self.send("POST", "/refresh", &json!({}));
    }

    /// As when the cookie expires.
    pub fn forget_cookie(&self, name: &str) {
        self.send("DELETE", &format!("/cookie/{name}"), &Value::Null);
    }

    pub fn screenshot(&self) -> Vec<u8> {
        use base64::Engine;
        base64::prelude::BASE64_STANDARD
            .decode(
                self.send("GET", "/screenshot", &Value::Null)
                    .as_str()
                    .unwrap(),
            )
            .unwrap()
    }

    #[track_caller]
    fn find(&self, selector: &str) -> String {
        let found = self.send(
            "POST",
            "/element",
            &json!({ "using": "css selector", "value": selector }),
        );
        assert!(
            found.get("error").is_none(),
            "no `{selector}` in:\n{}",
            self.evaluate("document.documentElement.outerHTML")
        );
        found
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let answer = Connection::open(&self.address).ask(
            ANONYMOUS,
            method,
            &format!("/session{}{path}", self.session),
            &format!("host: {}\r\n", self.address),
            &body,
        );
        assert_ne!(
            answer.status, 0,
            "the driver never answered {method} {path}"
        );
        serde_json::from_str::<Value>(&answer.body).unwrap_or_default()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The driver may be why the test has failed, and a second panic would abort every test.
        let _ = catch_unwind(AssertUnwindSafe(|| self.send("DELETE", "", &Value::Null)));
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
