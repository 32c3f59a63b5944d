//! Whose requests a frame makes.

use super::{PASSWORD, Tab, site};
use crate::support::*;

impl Tab {
    /// Does `act` in another tab, and comes back.
    fn meanwhile(&self, act: impl FnOnce()) {
        let first = self.new_tab();
        act();
        self.show_tab(&first);
    }

    fn log_out(&self) {
        self.visit(&self.url("/_difc/logout"));
        self.click("button");
        self.shows("Log in");
    }

    fn log_in(&self, name: &str) {
        self.visit(&self.url("/_difc/login?next=/private/"));
        self.submit_login(name, PASSWORD);
        self.enter_frame();
    }
}

fn with_two_users() -> Tab {
    let site = site();
    Finished::of(site.feed("user add policy.toml mallory", PASSWORD.as_bytes())).ok();
    Tab::on(&site)
}

#[test]
fn a_page_stops_with_its_login_and_goes_on_with_the_next() {
    let tab = Tab::new();
    tab.server.page(
        "home",
        "",
        "<form method=post action=echo><input name=note><button>Send</button></form>",
    );
    tab.open("/private/home", "Send");
    tab.fill("input", "typed");
    tab.meanwhile(|| tab.log_out());
    tab.enter_frame();
    assert_has(&tab.fetch("'echo'"), "401");
    tab.leave_frame();
    tab.shows("The login that opened this page has ended");
    tab.meanwhile(|| tab.log_in("hannah"));
    tab.enter_frame();
    eventually("the new login", || tab.fetch("'echo'").starts_with("200"));
    tab.click("button");
    tab.shows("body[note=typed]");
}

#[test]
fn a_page_never_runs_as_the_next_user() {
    let tab = with_two_users();
    tab.run("history.pushState(0, '', '?secret')");
    tab.comes_to("/private/echo?secret");
    tab.meanwhile(|| {
        tab.log_out();
        tab.log_in("mallory");
    });
    tab.shows("The login that opened this page has ended");
    tab.enter_frame();
    assert_has(&tab.fetch("'echo'"), "401");
    tab.press_own("refresh");
    assert_has(&tab.shows("Go there"), "The login has changed");
    tab.agree();
    tab.frame_shows("/private/echo?secret");
    // From now on her addresses are marked as hers, and still work.
    tab.run("history.pushState(0, '', '?own')");
    eventually("the address", || {
        tab.browser.url().contains("?own&difc-page=")
    });
    tab.press_own("refresh");
    tab.frame_shows("/private/echo?own ");
}

#[test]
fn local_storage_outlasts_a_logout_for_its_user_alone() {
    let tab = with_two_users();
    tab.run("localStorage.theme = 'dark'");
    let saved = "count(*) FROM entries, shares WHERE share = id AND bucket LIKE '%page storage'";
    eventually("it is saved", || tab.server.count_in_store(saved) == 1);
    for (name, items) in [("mallory", 0), ("hannah", 1)] {
        tab.leave_frame();
        tab.log_out();
        tab.log_in(name);
        tab.open("/private/echo", "/private/echo");
        assert_eq!(tab.evaluate("localStorage.length"), items);
    }
}

#[test]
fn a_script_cannot_become_another_user() {
    let tab = with_two_users();
    let token = tab.server.run("user token policy.toml mallory script").ok();
    let ticket = {
        let other = Browser::chromium();
        other.visit(&tab.url("/private/echo"));
        other.submit_login("mallory", PASSWORD);
        other.enter_frame();
        other.leave_frame();
        other.evaluate("fetch('/_difc/shell/ticket', { method: 'POST', body: document.documentElement.dataset.facts }).then(answer => answer.json()).then(ticket => window.ticket = ticket)");
        eventually("a ticket", || other.evaluate("window.ticket").is_string());
        other.evaluate("ticket").as_str().unwrap().to_owned()
    };
    let keeps = |name: &str| {
        tab.run(&format!("document.cookie = 'by={name}; path=/'"));
        format!("cookie[by={name}]")
    };
    let hers = keeps("hannah");
    let bearer = format!(
        "'echo', {{ headers: {{ authorization: 'Bearer {}' }} }}",
        token.trim()
    );
    assert_has(&tab.fetch(&bearer), &hers);
    assert_has(&tab.fetch("'echo', { credentials: 'omit' }"), "401");
    let enter = format!(
        "'/_difc/frame/enter', {{ method: 'POST', body: new URLSearchParams({{ ticket: '{ticket}' }}) }}"
    );
    assert_has(&tab.fetch(&enter), "403");
    let plant = "cookieStore.set({ name: '__Host-Http-difc-frame', value: '1.x', sameSite: 'none', partitioned: true })";
    assert_eq!(tab.run(plant), "TypeError");
    assert_has(&tab.fetch("'echo'"), &hers);

    // The same ticket is good from the shell.
    let port = tab.server.address.rsplit(':').next().unwrap();
    let enters = |origin: &str| {
        let headers = format!(
            "host: difc-frame.localhost:{port}\r\nsec-fetch-dest: iframe\r\norigin: {origin}\r\n"
        );
        tab.server
            .connect()
            .ask(
                ANONYMOUS,
                "POST",
                "/_difc/frame/enter",
                &headers,
                &format!("ticket={ticket}"),
            )
            .status
    };
    assert_eq!(
        [
            enters(&tab.url("")),
            enters(&format!("http://difc-frame.localhost:{port}"))
        ],
        [303, 403]
    );
}

#[test]
fn behind_a_login_proxy_the_frame_needs_no_login_of_its_own() {
    let (server, browser) = (
        pages_site(HEADER_LOGIN, "confined").serve(),
        Browser::chromium(),
    );
    // A login with this many groups does not fit in a cookie. On the frame origin, these headers count for nothing.
    let groups: Vec<_> = (0..200)
        .map(|number| format!("a-long-name-of-a-group-{number}"))
        .collect();
    let headers = serde_json::json!({ "x-forwarded-user": "alice", "x-forwarded-groups": groups.join(",") + ",red" });
    browser.command("Network.enable", serde_json::json!({}));
    browser.command(
        "Network.setExtraHTTPHeaders",
        serde_json::json!({ "headers": headers }),
    );
    let tab = Tab { browser, server };
    tab.open("/teams/red/echo", "/teams/red/echo");
    assert_has(
        &tab.fetch("'/open/echo?theirs', { headers: { 'x-forwarded-user': 'bob' } }"),
        "200",
    );
    assert_lacks(&tab.server.read("open/seen"), "theirs");
    tab.server
        .edit("policy.toml", ", \"team:{auth.groups}\"]", "]");
    assert!(tab.server.reload());
    assert_has(&tab.fetch("'/open/echo'"), "403");
    tab.server.says("its user no longer accepts team:*");
}
