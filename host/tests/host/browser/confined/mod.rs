//! `browser = "confined"`, in Chromium.

mod addresses;
mod apps;
mod logins;
mod neighbours;
mod pages;
mod scriptless;
mod ways_out;

use super::{PASSWORD, logged_in};
use crate::support::*;

struct Tab {
    browser: Browser,
    server: Server,
}

fn site() -> Site {
    pages_site("kind = 'accounts'", "confined")
}

impl Tab {
    /// Hannah's, who is in the groups `hr` and `red`.
    fn new() -> Self {
        Self::on(&site())
    }

    fn on(site: &Site) -> Self {
        let (server, browser) = logged_in(site, Engine::Chromium);
        Self { browser, server }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address)
    }

    /// Opens `path`, and waits until its frame shows `text`.
    #[track_caller]
    fn open(&self, path: &str, text: &str) {
        self.browser.visit(&self.url(path));
        self.frame_shows(text);
    }

    #[track_caller]
    fn frame_shows(&self, text: &str) -> String {
        self.browser.enter_frame();
        self.browser.shows(text)
    }

    /// What `expression` comes to in the frame, as text. It may wait.
    #[track_caller]
    fn run(&self, expression: &str) -> String {
        let script =
            format!("(async () => String(await ({expression})))().catch(error => error.name)");
        let value = self.browser.evaluate(&script);
        value
            .as_str()
            .unwrap_or_else(|| panic!("{value}"))
            .to_owned()
    }

    /// The status and body of the page's own request.
    #[track_caller]
    fn fetch(&self, arguments: &str) -> String {
        self.run(&format!(
            "fetch({arguments}).then(async answer => answer.status + ' ' + await answer.text())"
        ))
    }

    #[track_caller]
    fn comes_to(&self, path: &str) {
        let deadline = std::time::Instant::now() + PATIENCE / 8;
        eventually(path, || {
            self.browser.url() == self.url(path) || std::time::Instant::now() > deadline
        });
        assert_eq!(self.browser.url(), self.url(path));
    }

    /// Waits for the host's question about `address`.
    #[track_caller]
    fn is_asked_about(&self, address: &str) {
        self.browser.leave_frame();
        assert_has(&self.browser.shows("Go there"), address);
    }
}

impl std::ops::Deref for Tab {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}
