//! Apps on ordinary frameworks, unchanged.

use super::Tab;
use crate::support::*;

/// A Vite build of React in a `dir`, with the Hono template's project as its API.
fn serve() -> Server {
    let (site, policy) = (crate::frameworks::project("js"), "app/policy.toml");
    let api = repository().join("host/tests/guests/react/api/app.js");
    site.write("app/src/app.js", std::fs::read(api).unwrap());
    site.edit(policy, "path = \"/...\"", "path = \"/api/...\"");
    let front = guests().join("react");
    let confined = "secrecy = ['user:{auth.user}']\nbrowser = 'confined'";
    let routes = format!(
        "[[route]]\npath = '/...'\ndir = '{}'\n{confined}\n[[route]]\npath = '/htmx/...'\ndomain = 'app'\n{confined}\n\
         [[assert]]\ntag = 'user:*'\nnever = ['browser', 'anonymous']",
        front.display()
    );
    site.write(policy, format!("{}\n{routes}", site.read(policy)));
    site.serve_with(&format!("{policy} --build"))
}

#[test]
fn react_with_a_hono_api_and_an_htmx_app_work() {
    let tab = Tab {
        server: serve(),
        browser: Browser::chromium(),
    };
    tab.visit(&tab.url("/_difc/signup"));
    tab.submit_login("alice", "a long password");
    tab.frame_shows("0 notes");
    tab.fill("input", "buy a ring");
    tab.click("button");
    tab.shows("1 notes");
    tab.click("a");
    tab.shows("The note says buy a ring");
    eventually("the address", || tab.browser.url().contains("/notes/"));
    tab.press_own("refresh");
    tab.frame_shows("The note says buy a ring");
    let deep_link = tab.browser.url();
    tab.press_own("back");
    tab.frame_shows("1 notes");
    tab.comes_to("/");
    tab.visit(&deep_link);
    tab.frame_shows("The note says buy a ring");
    assert_has(&tab.fetch("'/assets/missing.js'"), "404");

    tab.open("/htmx", "1 notes");
    tab.fill("input", "book a table");
    tab.click("#add");
    tab.shows("2 notes");
    tab.click("a");
    tab.shows("It is about notes");
    tab.comes_to("/htmx/about");
    tab.press_own("back");
    tab.frame_shows("About");
    tab.click("#done");
    tab.shows("book a table");
    tab.comes_to("/");
    assert_lacks(&tab.server.terminal(), "denied");
}
