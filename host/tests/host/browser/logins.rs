//! Two users in one browser.

use super::{PASSWORD, logged_in};
use crate::support::*;

const PAGE: &str = "<form method=post action=save><input name=text value=TEXT><button id=post>Save</button></form>\
    <form action=save><input name=text value=TEXT><button id=get>Find</button></form>\
    <a id=link href='save?TEXT' rel=noreferrer>More</a>\
    <input id=open type=checkbox><p>.<style>:checked + p { background: url(save?TEXT) }</style>";

fn an_earlier_users_page_sends_nothing_as_the_next(engine: Engine) {
    let site = pages_site("kind = 'accounts'", "strict");
    site.edit(
        "policy.toml",
        "mounts = ['pages', 'open', 'salaries']",
        "mounts = ['pages', 'home']",
    );
    let home = "[mount.home]\nhost = 'homes/{auth.user}'\nguest = '/open'\nwritable = true\nsecrecy = ['user:{auth.user}']\n";
    site.edit(
        "policy.toml",
        "[mount.pages]",
        &format!("{home}[mount.pages]"),
    );
    site.page("hers", "", &PAGE.replace("TEXT", "her-text"));
    site.page("his", "", &PAGE.replace("TEXT", "his-text"));
    site.page(
        "save",
        "",
        &format!("saved {{request}}{}", PAGE.replace("TEXT", "again")),
    );
    Finished::of(site.feed("user add policy.toml bob", PASSWORD.as_bytes())).ok();
    let (server, browser) = logged_in(&site, engine);
    let visit = |path: &str| browser.visit(&format!("http://{}{path}", server.address));

    let mut tabs = Vec::new();
    for _ in 0..4 {
        visit("/private/hers");
        assert!(browser.url().ends_with("/private/hers"));
        tabs.push(browser.new_tab());
    }
    visit("/_difc/login?next=/private/");
    browser.submit_login("bob", PASSWORD);
    eventually("Bob is logged in", || {
        server.path("homes/bob/seen").exists()
    });

    for (tab, control) in tabs.iter().zip(["#open", "#post", "#get", "#link"]) {
        browser.show_tab(tab);
        browser.click(control);
        match control {
            "#open" => drop(server.says("a page that was opened under another login")),
            _ => drop(browser.shows("The login has changed")),
        }
    }

    visit("/private/his");
    for (control, sent) in [
        ("#post", "body[text=his-text]"),
        ("#post", "body[text=again]"),
        ("#get", "save?text=again body"),
    ] {
        browser.click(control);
        browser.shows(sent);
    }
    browser.click("#open");
    eventually("his picture", || {
        server.read("homes/bob/seen").contains("save?again")
    });
    let seen = server.read("homes/bob/seen");
    assert_lacks(&seen, "her-text");
    assert_lacks(&seen, "difc-");
}

#[test]
fn in_chromium_an_earlier_users_page_sends_nothing_as_the_next() {
    an_earlier_users_page_sends_nothing_as_the_next(Engine::Chromium);
}

#[test]
fn in_firefox_an_earlier_users_page_sends_nothing_as_the_next() {
    an_earlier_users_page_sends_nothing_as_the_next(Engine::Firefox);
}

#[test]
fn a_link_that_waits_for_a_login_goes_on_only_for_the_same_user() {
    let site = pages_site("kind = 'accounts'", "strict");
    site.page("hers", "", "<a href='echo?her-text'>More</a>");
    Finished::of(site.feed("user add policy.toml bob", PASSWORD.as_bytes())).ok();
    let (server, browser) = logged_in(&site, Engine::Chromium);
    for (name, shown) in [
        ("hannah", "echo?her-text body"),
        ("bob", "The login has changed"),
    ] {
        browser.visit(&format!("http://{}/private/hers", server.address));
        Finished::of(server.feed("user passwd policy.toml hannah", PASSWORD.as_bytes())).ok();
        browser.click("a");
        browser.submit_login(name, PASSWORD);
        browser.shows(shown);
    }
    browser.agree();
    browser.shows("echo?her-text body");
}

#[test]
fn a_script_cannot_run_as_the_owner_of_a_token() {
    let site = pages_site("kind = 'accounts'", "scripts");
    Finished::of(site.feed("user add policy.toml author", PASSWORD.as_bytes())).ok();
    let (server, browser) = logged_in(&site, Engine::Chromium);
    let [authors, hers] = ["author", "hannah"].map(|name| {
        server
            .run(&format!("user token policy.toml {name} api"))
            .ok()
            .trim()
            .to_owned()
    });
    let ask = |token, credentials| {
        format!(
            "(await fetch('echo', {{ credentials: '{credentials}', headers: {{ authorization: 'Bearer {token}' }} }})).status"
        )
    };
    let statuses = [
        ask(&authors, "include"),
        ask(&authors, "omit"),
        ask(&hers, "include"),
    ]
    .join(", ");
    server.page(
        "app",
        "",
        &format!(
            "<body><script type=module>document.body.innerText = 'got ' + [{statuses}]</script>"
        ),
    );
    browser.visit(&format!("http://{}/private/app", server.address));
    assert_eq!(browser.shows("got "), "got 403,403,200");
    let bearer = format!("authorization: Bearer {authors}\r\n");
    assert_eq!(
        server
            .connect()
            .ask(ANONYMOUS, "GET", "/private/echo", &bearer, "")
            .status,
        200
    );
}
