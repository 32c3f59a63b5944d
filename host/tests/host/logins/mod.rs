//! Logging in as people do: the host's pages, a provider, and what can go wrong on the way.

mod errors;
mod guesses;
mod kept_forms;
mod names;
mod pages;
mod provider;
mod provider_faults;

use std::collections::BTreeMap;

use crate::support::*;

const PASSWORD: &str = "long-enough";
/// What a browser sends when a page of the site opens another.
const FROM_TAB: &str = "accept: text/html\r\nuser-agent: Mozilla/5.0\r\nsec-fetch-site: same-origin\r\n\
    sec-fetch-mode: navigate\r\nsec-fetch-dest: document\r\n";

/// A client that sends a browser's headers and keeps its cookies.
#[derive(Clone)]
struct Tab<'a> {
    server: &'a Server,
    cookies: BTreeMap<String, String>,
    /// Whole lines.
    headers: String,
}

impl<'a> Tab<'a> {
    fn new(server: &'a Server) -> Self {
        Self {
            server,
            cookies: BTreeMap::new(),
            headers: FROM_TAB.to_owned(),
        }
    }

    fn with(mut self, header: &str) -> Self {
        self.headers += &format!("{header}\r\n");
        self
    }

    fn get(&mut self, path: &str) -> Response {
        self.ask("GET", path, "", "")
    }

    /// Posts one of the host's forms, with its token.
    fn submit(&mut self, page: &str, fields: &str) -> Response {
        if !self.cookies.contains_key("difc-form") {
            self.get("/_difc/login");
        }
        let body = format!("token={}&{fields}", self.cookies["difc-form"]);
        self.ask("POST", &format!("/_difc/{page}"), "", &body)
    }

    fn log_in(&mut self, name: &str, password: &str) -> Response {
        self.submit("login", &format!("name={name}&password={password}"))
    }

    /// Whom the host's own page says that it is logged in as.
    fn user(&mut self) -> Option<String> {
        let page = self.get("/_difc/logout").ok();
        Some(
            page.split_once("logged in as <b>")?
                .1
                .split_once('<')?
                .0
                .to_owned(),
        )
    }

    fn ask(&mut self, method: &str, path: &str, more: &str, body: &str) -> Response {
        let cookies: String = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}; "))
            .collect();
        let headers = format!("{}cookie: {cookies}\r\n{more}", self.headers);
        let response = self
            .server
            .connect()
            .ask(ANONYMOUS, method, path, &headers, body);
        for line in response
            .head
            .lines()
            .filter_map(|line| line.strip_prefix("set-cookie: "))
        {
            let (name, value) = line.split(';').next().unwrap().split_once('=').unwrap();
            match value {
                "" => self.cookies.remove(name),
                _ => self.cookies.insert(name.to_owned(), value.to_owned()),
            };
        }
        response
    }
}

/// Alice and Bob have accounts, and anyone may make one.
fn accounts_site() -> Site {
    let site = pages_site("kind = 'accounts'\nsignup = true", "strict");
    for name in ["alice", "bob"] {
        let command = format!("user add policy.toml {name}");
        Finished::of(site.feed(&command, PASSWORD.as_bytes())).ok();
    }
    site
}

fn append(site: &Site, lines: &str) {
    site.write(
        "policy.toml",
        format!("{}\n{lines}\n", site.read("policy.toml")),
    );
}

#[track_caller]
fn location(response: &Response) -> String {
    assert_eq!(response.status, 303, "{response:?}");
    response.header("location").unwrap().to_owned()
}

fn parameter(address: &str, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(address.split_once('?')?.1.as_bytes());
    pairs
        .find(|(own, _)| own == name)
        .map(|(_, value)| value.into_owned())
}

/// Two clicks of the mouse in one place, the second while the first is being answered.
fn double_click(browser: &Browser, selector: &str) {
    let style = format!("document.querySelector('{selector}').style");
    // `press` clicks at a fixed point.
    browser.evaluate(&format!(
        "{style}.cssText = 'position: fixed; inset: 0; margin: 0; height: 100%'"
    ));
    browser.press(0, 2);
}
