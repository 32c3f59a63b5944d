//! The host's own 401, 403 and 404, as a person and as a program gets them.

use super::*;

fn site() -> Site {
    let site = accounts_site();
    append(
        &site,
        "[[route]]\npath = '/hr/...'\ndomain = 'site'\nroles = ['hr']\nsecrecy = ['payroll']",
    );
    site
}

#[test]
fn a_person_is_told_who_is_logged_in_and_how_to_go_on() {
    let server = site().serve();
    let mut tab = Tab::new(&server);
    let missing = tab.get("/static/chosen?chosen");
    assert_has(&missing.body, "You are not logged in.");
    assert_has(&missing.body, r#"<a href="/_difc/login">Log in</a>"#);
    tab.log_in("alice", PASSWORD);
    for (path, status, way) in [
        ("/hr/chosen?chosen", 403, "Log in as someone else"),
        ("/static/chosen?chosen", 404, "Log out"),
        ("/_difc/chosen", 404, "Log out"),
        ("/_difc/refused", 403, "Log out"),
    ] {
        let page = tab.get(path);
        assert_eq!(page.status, status);
        for wanted in [
            "logged in as <b>alice</b>",
            r#"<a href="/">Go to the start page"#,
            way,
        ] {
            assert_has(&page.body, wanted);
        }
        assert_lacks(&page.body, "chosen");
        for header in [
            "referrer-policy: no-referrer",
            "cache-control: private, no-store",
            "cross-origin-resource-policy: same-origin",
            "frame-ancestors 'none'",
        ] {
            assert_has(&page.head, header);
        }
        assert_lacks(&page.head, "text/plain");
    }
    let of_guest = tab.get("/open/missing");
    assert_eq!((of_guest.status, &*of_guest.body), (404, ""));
}

#[test]
fn programs_scripts_and_parts_of_pages_get_text() {
    let server = site().serve();
    let mut tab = Tab::new(&server);
    tab.log_in("alice", PASSWORD);
    let like = |purpose| FROM_TAB.replace("document", purpose);
    for headers in [
        "accept: */*\r\n".to_owned(),
        like("empty"),
        like("iframe"),
        like("image"),
    ] {
        tab.headers = headers;
        assert_has(&tab.get("/hr/").body, "403 Forbidden");
        assert_has(&tab.get("/static/missing").body, "404 Not Found");
    }
}

#[test]
fn a_script_that_passes_for_a_tab_does_not_learn_the_name() {
    for (mode, says) in [
        ("strict", "logged in as <b>&lt;i&gt;</b>"),
        ("scripts", "You are logged in."),
    ] {
        let server = pages_site(HEADER_LOGIN, mode).serve();
        let page = (server.connect()).ask(
            user("<i>"),
            "GET",
            "/static/missing",
            "accept: text/html\r\n",
            "",
        );
        assert_has(&page.body, says);
        assert_lacks(&page.body, "/_difc/");
    }
}

#[test]
fn a_site_with_no_root_starts_at_its_first_app() {
    let site = site();
    site.edit("policy.toml", "path = '/...'", "path = '/elsewhere/...'");
    let server = site.serve();
    let mut tab = Tab::new(&server);
    assert_has(
        &tab.get("/").body,
        r#"<a href="/open/">Go to the start page"#,
    );
    assert_eq!(location(&tab.log_in("alice", PASSWORD)), "/open/");
}

#[test]
fn behind_a_proxy_a_missing_login_is_a_page_too() {
    let server = pages_site(HEADER_LOGIN, "strict").serve();
    let page = Tab::new(&server).get("/private/echo");
    assert_eq!(page.status, 401);
    assert_has(&page.body, "<h1>Login needed</h1>");
    assert_has(
        &server.get(ANONYMOUS, "/private/echo").body,
        "401 Unauthorized",
    );
}
