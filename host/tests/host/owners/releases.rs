//! Forms from a higher page to a route with `releases`.

use super::*;
use crate::browser::logged_in;

crate::also_on_postgres!(a_form_runs_once_with_only_what_was_shown);

const NAVIGATION: &str = "sec-fetch-site: same-origin\r\nsec-fetch-dest: document\r\nsec-fetch-mode: navigate\r\n\
    cookie: difc-form=t\r\n";
const FORM: &str = "<form method=post action=/open/echo><input name=b value=two><input type=hidden name=a value=one>\
    <button>Publish</button></form>";
const ENTER: &str = "\u{e007}";
const TAB_AND_ENTER: &str = "\u{e004}\u{e007}";
const URLENCODED: &str = "content-type: application/x-www-form-urlencoded\r\n";

fn releasing(auth: &str, mode: &str) -> Site {
    let site = pages_site(auth, mode);
    site.write("policy.toml", with_owners(&site.read("policy.toml")));
    site.edit(
        "policy.toml",
        "path = '/open/...'",
        "path = '/open/...'\nreleases = true",
    );
    site.page("form", "", FORM);
    site
}

#[track_caller]
fn after<'a>(text: &'a str, start: &str) -> &'a str {
    let (_, rest) = text
        .split_once(start)
        .unwrap_or_else(|| panic!("no `{start}` in {text}"));
    rest.split('"').next().unwrap()
}

/// Clicks `button` in the frame, answers the shell's question with `keys`, and returns its text.
fn answer_in_shell(browser: &Browser, button: &str, keys: &str) -> String {
    let sheet = "document.querySelector('dialog[open] div')?.shadowRoot";
    browser.enter_frame();
    browser.click(button);
    browser.leave_frame();
    eventually("the question", || {
        browser.evaluate(&format!("{sheet}?.querySelectorAll('button')[1].disabled")) == false
    });
    let question = browser.evaluate(&format!("{sheet}.querySelector('main').innerText"));
    browser.type_keys(keys);
    browser.enter_frame();
    question.as_str().unwrap().to_owned()
}

impl Server {
    fn navigate(
        &self,
        who: Who<'_>,
        method: &str,
        path: &str,
        headers: &str,
        body: &str,
    ) -> Response {
        self.connect()
            .ask(who, method, path, &format!("{NAVIGATION}{headers}"), body)
    }

    /// Where the form of `page` is sent.
    fn action_of(&self, who: Who<'_>, page: &str) -> String {
        after(&self.navigate(who, "GET", page, "", "").ok(), "action=\"").to_owned()
    }

    fn agree(&self, who: Who<'_>, question: &str, token: &str) -> Response {
        let body = format!(
            "token={token}\r\nheld={}\r\n",
            after(question, "name=\"held\" value=\"")
        );
        let kind = "content-type: text/plain\r\n";
        self.navigate(who, "POST", after(question, "action=\""), kind, &body)
    }
}

#[test]
fn a_form_runs_once_with_only_what_was_shown() {
    let mut server = releasing(HEADER_LOGIN, "strict").serve();
    let action = server.action_of(ALICE, "/private/form");
    let headers = format!("{URLENCODED}if-none-match: in-a-header\r\n");
    let asked = server.navigate(
        ALICE,
        "POST",
        &format!("{action}?z=1&%79=2"),
        &headers,
        "b=%74wo++&&a=%E2%80%8B%3Cb%3E",
    );
    assert_has(
        asked.header("content-security-policy").unwrap(),
        "frame-ancestors 'none'",
    );
    let question = asked.ok();
    for shown in [
        "user:alice",
        "POST /open/echo",
        "<mark>U+200B</mark>&lt;b&gt;",
        "two<mark>·</mark><mark>·</mark>",
        "In the address: <bdi>y",
    ] {
        assert_has(&question, shown);
    }
    assert_eq!(
        [
            server.agree(BOB, &question, "t"),
            server.agree(ALICE, &question, "u")
        ]
        .map(|answer| answer.status),
        [403; 2]
    );
    assert_eq!(server.read("open/seen"), "");

    assert_eq!(
        [(); 2].map(|()| server.agree(ALICE, &question, "t").status),
        [200, 410]
    );
    assert_eq!(
        server.read("open/seen"),
        "/open/echo?y=2&z=1 body[a=%E2%80%8B%3Cb%3E&b=two++] cookie[] referer[] tag[]\n"
    );
    assert_has(
        &server.audit(),
        r#"let a form go to [[route]] /open/...: "alice" saw it and agreed"#,
    );
}

#[test]
fn only_the_owner_of_each_dropped_tag_is_asked_and_only_for_a_route_that_releases() {
    let server = releasing(HEADER_LOGIN, "strict").serve();
    let in_red = Who {
        groups: "red",
        ..ALICE
    };
    assert_eq!(
        server.action_of(in_red, "/teams/red/form"),
        "/_difc/refused"
    );
    server.page("risen", "read: /salaries/ceo\n", FORM);
    assert_eq!(server.action_of(HANNAH, "/private/risen"), "/_difc/refused");

    let action = server.action_of(ALICE, "/private/form");
    let ask = |who, action: &str| {
        server
            .navigate(who, "POST", action, URLENCODED, "a=1")
            .status
    };
    let (elsewhere, forged) = (
        action.replace("/open/echo", "/echo"),
        action.replace("/release/", "/release/A"),
    );
    assert_eq!(
        [
            ask(BOB, &action),
            ask(ALICE, &elsewhere),
            ask(ALICE, &forged),
            ask(ALICE, &action)
        ],
        [403, 403, 403, 200]
    );
    let many = server.navigate(ALICE, "POST", &action, URLENCODED, &"a=1&".repeat(1001));
    assert_eq!(many.status, 413);
    let with_text = |bytes: usize| {
        let body = format!("a={}", "x".repeat(bytes));
        server
            .navigate(ALICE, "POST", &action, URLENCODED, &body)
            .status
    };
    assert_eq!([250 << 10, 256 << 10].map(with_text), [200, 413]);
}

#[test]
fn a_private_page_redirects_to_no_address_of_the_hosts_that_could_carry_a_secret() {
    let server = releasing(HEADER_LOGIN, "strict").serve();
    let status = |to: &str| {
        server.write("pages/go", format!("303\nlocation: {to}\n\n"));
        server.navigate(ALICE, "GET", "/private/go", "", "").status
    };
    let question = server.action_of(ALICE, "/private/form");
    assert_eq!(
        [
            &question,
            "/_difc/me/join/doc:1/secret",
            "/_difc/me",
            "/_difc/login"
        ]
        .map(status),
        [502, 502, 303, 303]
    );
}

#[test]
fn a_form_on_the_answers_page_reaches_its_guest() {
    let server = releasing(HEADER_LOGIN, "strict").serve();
    let answer = server.navigate(
        ALICE,
        "POST",
        "/open/echo?difc-release",
        URLENCODED,
        "a=again",
    );
    assert_has(&answer.ok(), "/open/echo body[a=again]");
}

#[test]
fn nothing_goes_along_that_the_question_hides() {
    let server = releasing(HEADER_LOGIN, "strict").serve();
    let body = "--b\r\nContent-Disposition: form-data; filename=\"secret\"; name=\"a filename\"\r\n\r\n\
        e\u{301}\u{302}\u{303}\r\n--b--\r\n";
    let kind = "content-type: multipart/form-data; boundary=b\r\n";
    let question = server
        .navigate(
            ALICE,
            "POST",
            &server.action_of(ALICE, "/private/form"),
            kind,
            body,
        )
        .ok();
    assert_has(&question, "e\u{301}\u{302}<mark>U+0303</mark>");
    server.agree(ALICE, &question, "t").ok();
    let seen = server.read("open/seen");
    assert_has(&seen, "a filename");
    assert_eq!(seen.contains("secret"), question.contains("<bdi>secret"));
}

#[test]
fn a_file_is_shown_and_sent_in_a_body_of_the_hosts_own() {
    let server = releasing(HEADER_LOGIN, "strict").serve();
    let body = "preamble\r\n--secret\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.txt\"\r\n\
        Content-Type: text/plain; secret=1\r\nX-Secret: 1\r\n\r\nits text\r\n--secret--\r\nsecret";
    let (action, kind) = (
        server.action_of(ALICE, "/private/form"),
        "content-type: multipart/form-data; boundary=secret\r\n",
    );
    let question = server.navigate(ALICE, "POST", &action, kind, body).ok();
    assert_has(
        &question,
        "the file <bdi>a.txt</bdi>, text/plain, 8 bytes</bdi></dt><dd dir=\"auto\">its text",
    );
    server.agree(ALICE, &question, "t").ok();
    let seen = server.read("open/seen");
    assert_has(
        &seen,
        "filename=\"a.txt\"\r\nContent-Type: text/plain\r\n\r\nits text\r\n",
    );
    assert_lacks(&seen.to_lowercase(), "secret");
    assert_lacks(&seen, "preamble");
}

#[test]
fn in_firefox_a_double_click_sends_nothing_and_an_answer_does() {
    let site = releasing("kind = 'accounts'", "strict");
    let (server, browser) = logged_in(&site, Engine::Firefox);
    browser.visit(&format!("http://{}/private/form", server.address));
    browser.double_click("button");
    browser.shows("Send it");
    assert_eq!(server.read("open/seen"), "");
    browser.click("button");
    browser.shows("/open/echo body[a=one&b=two]");
}

#[test]
fn a_confined_page_asks_in_the_shell() {
    let site = releasing("kind = 'accounts'", "confined");
    let script = "fetch('/open/echo', { method: 'POST', headers: { 'content-type': 'application/json', 'if-none-match': 'hidden' }, \
        body: JSON.stringify({ z: 1, a: 2 }) }).then(async answer => out.innerText = answer.status + ' ' + await answer.text())";
    site.page(
        "app",
        "",
        &format!("<p id=out>Ready</p><button id=fetch onclick=\"{script}\">Fetch</button>{FORM}"),
    );
    let (server, browser) = logged_in(&site, Engine::Chromium);
    browser.visit(&format!("http://{}/private/app", server.address));
    assert_has(
        &answer_in_shell(&browser, "#fetch", ENTER),
        r#"{"a":2,"z":1}"#,
    );
    browser.shows("403 The user did not send this");
    assert_eq!(server.read("open/seen"), "");

    answer_in_shell(&browser, "#fetch", TAB_AND_ENTER);
    browser.shows(r#"/open/echo body[{"a":2,"z":1}] cookie[] referer[] tag[]"#);
    assert_has(
        &answer_in_shell(&browser, "form button", TAB_AND_ENTER),
        "one",
    );
    browser.shows("It was sent.");
    assert_eq!(server.read("open/seen").lines().count(), 2);
    assert_has(&server.read("open/seen"), "body[a=one&b=two]");
}

#[test]
fn a_confined_page_gets_no_answer_that_holds_more_than_it_does() {
    let site = releasing("kind = 'accounts'", "confined");
    site.edit(
        "policy.toml",
        "path = '/teams/{team}/...'",
        "path = '/teams/{team}/...'\nreleases = true",
    );
    site.page("salary", "read: /salaries/ceo\n", "{secret}");
    let (server, browser) = logged_in(&site, Engine::Chromium);
    for (path, wanted) in [("/open/salary", "got 200"), ("/teams/red/echo", "got 202")] {
        let script = format!(
            "fetch('{path}', {{ method: 'POST' }}).then(async answer => out.innerText = `got ${{answer.status}} ${{await answer.text()}}`)"
        );
        server.page(
            "app",
            "",
            &format!("<p id=out></p><button onclick=\"{script}\">Fetch</button>"),
        );
        browser.visit(&format!("http://{}/private/app", server.address));
        answer_in_shell(&browser, "button", TAB_AND_ENTER);
        let shown = browser.shows(wanted);
        assert_lacks(&shown, SALARY);
        assert_lacks(&shown, "body[");
    }
}
