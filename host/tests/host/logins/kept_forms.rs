//! A form that is sent after its login has ended.

use super::*;

crate::also_on_postgres!(a_kept_form_is_sealed_and_opens_only_in_its_own_browser);

const FORM: &str = "<meta charset=utf-8><form method=post action=echo?to=list><textarea name=text></textarea>\
    <button id=save name=do value=save>Save</button><button id=upload formenctype=multipart/form-data>Upload</button></form>";
const FROM_PAGE: &str =
    "referer: http://test/private/form\r\ncontent-type: application/x-www-form-urlencoded\r\n";

/// Each user's requests are listed in `homes/NAME/seen`.
fn site() -> Site {
    let site = accounts_site();
    site.edit(
        "policy.toml",
        "['pages', 'open', 'salaries']",
        "['pages', 'home']",
    );
    append(
        &site,
        "[mount.home]\nhost = 'homes/{auth.user}'\nguest = '/open'\nwritable = true\nsecrecy = ['user:{auth.user}']",
    );
    append(
        &site,
        "[server]\naccess_log = 'text'\n[terminal]\naccepts = []",
    );
    site.page("form", "", FORM);
    site
}

fn end_logins(server: &Server, name: &str) {
    let command = format!("user passwd policy.toml {name}");
    Finished::of(server.feed(&command, PASSWORD.as_bytes())).ok();
}

fn write_as(name: &str, server: &Server, browser: &Browser, text: &str) {
    browser.visit(&format!(
        "http://{}/_difc/login?next=/private/",
        server.address
    ));
    browser.submit_login(name, PASSWORD);
    eventually("a login", || !browser.url().contains("/_difc/"));
    browser.visit(&format!("http://{}/private/form", server.address));
    browser.fill("textarea", text);
}

fn the_text_is_sent_once_and_only_as_its_writer(engine: Engine) {
    let (server, browser) = (site().serve(), Browser::start(engine));
    // The second time, the browser has had two users.
    for (writer, other) in [("alice", "bob"), ("bob", "alice")] {
        let text = format!("by-{writer}\n\"<b>é</textarea>");
        write_as(writer, &server, &browser, &text);
        end_logins(&server, writer);
        browser.click("#save");
        browser.shows("what you wrote is kept");
        browser.submit_login(other, PASSWORD);
        assert_lacks(&browser.shows("The login has changed"), "by-");
        browser.click(".button");
        browser.submit_login(writer, PASSWORD);
        assert_has(&browser.shows("Send it now"), &text);
        double_click(&browser, "button");
        let sent = format!(
            "echo?to=list body[text=by-{writer}%0D%0A%22%3Cb%3E%C3%A9%3C%2Ftextarea%3E&do=save]"
        );
        browser.shows(&sent);
        let seen = server.read(&format!("homes/{writer}/seen"));
        assert_eq!(seen.matches("by-").count(), 1, "{seen}");
    }
}

#[test]
fn in_chromium_the_text_is_sent_once_and_only_as_its_writer() {
    the_text_is_sent_once_and_only_as_its_writer(Engine::Chromium);
}

#[test]
fn in_firefox_the_text_is_sent_once_and_only_as_its_writer() {
    the_text_is_sent_once_and_only_as_its_writer(Engine::Firefox);
}

#[test]
fn an_upload_waits_in_its_tab_and_a_reload_sends_it_only_as_its_writer() {
    for (engine, name, shown) in [
        (Engine::Chromium, "alice", "her-text"),
        (Engine::Chromium, "bob", "The login has changed"),
        (Engine::Firefox, "alice", "her-text"),
        (Engine::Firefox, "bob", "The login has changed"),
    ] {
        let (server, browser) = (site().serve(), Browser::start(engine));
        write_as("alice", &server, &browser, "her-text");
        end_logins(&server, "alice");
        browser.click("#upload");
        browser.shows("Not sent yet");
        let waiting = browser.new_tab();
        write_as(name, &server, &browser, "");
        browser.show_tab(&waiting);
        browser.reload();
        browser.shows(shown);
    }
}

fn expired(server: &Server) -> Tab<'_> {
    let mut tab = Tab::new(server);
    tab.log_in("alice", PASSWORD);
    tab.get("/private/form").ok();
    tab.cookies.remove("difc-login");
    tab
}

#[test]
fn a_kept_form_is_sealed_and_opens_only_in_its_own_browser() {
    let site = site();
    let (mut first, second) = (site.serve(), site.serve());
    let mut tab = expired(&first);
    let to_login = location(&tab.ask(
        "POST",
        "/private/echo?her-query",
        FROM_PAGE,
        "text=her-text",
    ));
    let page = parameter(&to_login, "next").unwrap();
    assert_eq!(location(&tab.get(&page)), to_login);
    assert_lacks(&format!("{to_login}{}", tab.get(&to_login).ok()), "her-");

    let mut elsewhere = expired(&first);
    elsewhere.log_in("alice", PASSWORD);
    assert_has(&elsewhere.get(&page).body, "no longer kept");
    tab.server = &second;
    tab.log_in("alice", PASSWORD);
    assert_has(&tab.get(&page).ok(), "her-text");
    tab.headers = FROM_TAB.replace("document", "empty");
    assert_eq!(tab.get(&page).status, 404);

    assert_lacks(&first.stop(), "her-");
    assert_lacks(&site.run("data export policy.toml").ok(), "form-1");
    for name in site.list(".difc") {
        let bytes = std::fs::read(site.path(".difc").join(name)).unwrap_or_default();
        assert_lacks(&String::from_utf8_lossy(&bytes), "her-text");
    }
}

#[test]
fn a_form_is_kept_only_if_its_page_is_known_and_it_can_be_sent_again() {
    let server = site().serve();
    let tab = expired(&server);
    let send = |tab: &Tab<'_>, headers: &str, body: &str| {
        tab.clone()
            .ask("POST", "/private/echo", headers, body)
            .status
    };
    let long = |kib: usize| format!("text={}", "x".repeat(kib << 10));
    assert_eq!(send(&tab, FROM_PAGE, &long(250)), 303);
    for (headers, body) in [
        (FROM_PAGE.replace("/private/form", "/_difc/leave"), "a=b"),
        (FROM_PAGE.replace("referer", "x-other"), "a=b"),
        (FROM_PAGE.to_owned(), "a=%E9"),
        (FROM_PAGE.to_owned(), &long(260)),
    ] {
        assert_eq!(send(&tab, &headers, body), 401, "{headers}");
    }
    let mut from_other_site = tab.clone();
    from_other_site.headers = FROM_TAB.replace("same-origin", "cross-site");
    assert_eq!(send(&from_other_site, FROM_PAGE, "a=b"), 401);
    assert_eq!(send(&Tab::new(&server), FROM_PAGE, "a=b"), 401);
    // One address has only so much room.
    assert_eq!(
        [(); 4].map(|()| send(&tab, FROM_PAGE, &long(250))),
        [303, 303, 303, 401]
    );
}

#[test]
fn a_user_who_has_lost_the_route_does_not_see_its_form() {
    let server = site().serve();
    let mut tab = expired(&server);
    let to_login = location(&tab.ask("POST", "/teams/red/echo", FROM_PAGE, "text=the-plan"));
    let page = parameter(&to_login, "next").unwrap();
    tab.log_in("alice", PASSWORD);
    let refused = tab.get(&page);
    assert_eq!(
        (refused.status, refused.body.contains("the-plan")),
        (403, false)
    );
    server.run("user groups policy.toml alice red").ok();
    assert_has(&tab.get(&page).ok(), "the-plan");
}
