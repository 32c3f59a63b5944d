//! A browser that is logged in.

use super::{Browser, Server};

impl Server {
    /// Makes an account, and logs a new browser in to it on the way to `path`.
    pub fn browse_as(&self, name: &str, groups: &[&str], path: &str) -> Browser {
        let groups: String = groups.iter().map(|own| format!(" --group {own}")).collect();
        let added = self.feed(
            &format!("user add policy.toml {name}{groups}"),
            b"password\n",
        );
        assert!(added.status.success(), "{added:?}");
        let browser = Browser::chromium();
        browser.visit(&format!("http://{}{path}", self.address));
        browser.submit_login(name, "password");
        browser
    }
}
