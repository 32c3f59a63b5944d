//! What the host sends a browser and refuses from one, without a browser.

mod deleted_cookies;
mod folders;
mod links;
mod logins;
mod proxies;
mod replies;

use crate::support::*;

const RED: Who<'_> = Who {
    user: Some("alice"),
    groups: "red,blue",
};
const NAVIGATION: &str = "sec-fetch-site: none\r\nsec-fetch-dest: document\r\n";

fn strict() -> Server {
    pages_site(HEADER_LOGIN, "strict").serve()
}

fn get(server: &Server, who: Who<'_>, path: &str, headers: &str) -> Response {
    server.connect().ask(who, "GET", path, headers, "")
}

fn directive(response: &Response, name: &str) -> String {
    let mut all = response
        .header("content-security-policy")
        .unwrap()
        .split("; ");
    all.find_map(|directive| directive.strip_prefix(name))
        .unwrap()
        .trim()
        .to_owned()
}

#[test]
fn confinement_starts_once_a_client_accepts_a_tag() {
    let is_confined = |server: Server| {
        server
            .get(ANONYMOUS, "/public")
            .header("content-security-policy")
            .is_some()
    };
    assert_eq!([lone(""), standard(&[]).0].map(is_confined), [false, true]);
}

#[test]
fn a_page_may_use_only_the_paths_that_its_label_allows() {
    let server = strict();
    let team = get(&server, RED, "/teams/red/echo", NAVIGATION);
    assert_eq!(
        directive(&team, "form-action"),
        "test/teams/red test/teams/red/"
    );
    assert_eq!(
        directive(&team, "img-src"),
        "data: test/static test/static/ test/teams/red test/teams/red/"
    );
    let public = get(&server, RED, "/echo", NAVIGATION);
    assert_eq!(
        [
            directive(&public, "form-action"),
            directive(&public, "img-src")
        ],
        ["*", "data: test/open test/open/ test/static test/static/"]
    );
    // Over plain HTTP a browser does not say what a request is for.
    assert_eq!(
        directive(&server.get(RED, "/private/echo"), "img-src"),
        "data: test/static test/static/"
    );

    server.write(
        "policy.toml",
        server.read("policy.toml") + "[[route]]\npath = '/private/shared/{name}'\ndomain = 'site'",
    );
    assert!(server.reload());
    assert_eq!(
        directive(
            &get(&server, RED, "/private/echo", NAVIGATION),
            "form-action"
        ),
        "'none'"
    );
}

#[test]
fn a_redirect_goes_only_where_its_label_may_flow() {
    let server = strict();
    let redirect = |from: &str, to: &str| {
        server.write("pages/go", format!("302\nlocation: {to}\n\n"));
        let response = server.get(RED, &format!("{from}/go"));
        response
            .header("location")
            .map_or(response.status.to_string(), str::to_owned)
    };
    for (from, to, sent) in [
        ("/private", "next?a#b", "/private/next?a#b"),
        ("/private", "http://test/private/x", "/private/x"),
        ("/private", "/.//private/x", "/private/x"),
        ("/private", "/_difc/logout", "/_difc/logout"),
        ("", "/private/x", "/private/x"),
        ("", "https://test/x", "https://test/x"),
        ("", "https://example.com/", "https://example.com/"),
    ] {
        assert_eq!(redirect(from, to), sent);
    }
    for to in [
        "/x",
        "../x",
        "/private/%2e%2e/x",
        "//example.com",
        "/\\example.com",
        "http://test:81/private",
        "mailto:a@b",
        "httpx://test/private/x\\..\\..\\x",
        "/teams/red/x",
        "/_difc/login?next=/x",
    ] {
        assert_eq!(redirect("/private", to), "502", "{to}");
    }
    assert_eq!(redirect("/teams/red", "../blue/x"), "502");
    assert_has(
        &server.says("may not redirect to [[route]] /..."),
        "set browser = \"confined\"",
    );
}

#[test]
fn a_guests_headers_pass_an_allow_list() {
    let page = "200\ncontent-type: application/xml\nread: /salaries/ceo\netag: \"1\"\ncontent-language: en\naccess-control-allow-origin: *\n\
        content-security-policy: report-uri /leak\nclear-site-data: \"*\"\nhx-trigger: x\n\n";
    for (mode, kept) in [("strict", 1), ("scripts", 2), ("unconfined", 5)] {
        let server = pages_site(HEADER_LOGIN, mode).serve();
        server.write("pages/all", page);
        let response = server.get(HANNAH, "/all");
        let names = [
            "content-language",
            "hx-trigger",
            "etag",
            "access-control-allow-origin",
            "clear-site-data",
        ];
        assert_eq!(
            names.map(|name| response.header(name).is_some()),
            [0, 1, 2, 3, 4].map(|at| at < kept),
            "{mode}"
        );
        assert_eq!(response.head.contains("/leak"), mode == "unconfined");
        assert_eq!(
            response.header("content-disposition"),
            (mode == "strict").then_some("attachment")
        );
        assert_eq!(response.header("cache-control"), Some("private, no-store"));
        assert_eq!(server.get(BOB, "/all").header("etag"), Some("\"1\""));
    }
}

#[test]
fn other_sites_can_link_to_a_labelled_route_but_not_embed_it_or_post_to_it() {
    let server = strict();
    let status = |method, path, headers: &str| {
        server
            .connect()
            .ask(ALICE, method, path, headers, "")
            .status
    };
    for site in ["cross-site", "same-site"] {
        let from = |purpose| format!("sec-fetch-site: {site}\r\nsec-fetch-dest: {purpose}\r\n");
        assert_eq!(
            ["document", "image", "iframe", "empty"].map(|purpose| status(
                "GET",
                "/private/echo",
                &from(purpose)
            )),
            [200, 403, 403, 403]
        );
        assert_eq!(
            [
                status("GET", "/echo", &from("image")),
                status("POST", "/echo", &from("document"))
            ],
            [200, 403]
        );
    }
    let origins = [
        "",
        "origin: http://test\r\n",
        "origin: http://other\r\n",
        "origin: null\r\n",
    ];
    assert_eq!(
        origins.map(|origin| status("POST", "/private/echo", origin)),
        [200, 200, 403, 403]
    );
    server.says("another site posted to it");
}

#[test]
fn the_head_of_a_page_fixes_its_label_and_that_of_plain_text_does_not() {
    let server = strict();
    server.page("page", "read-late: /salaries/ceo\n", "");
    server.write("pages/text", "200\nread-late: /salaries/ceo\n\n");
    assert_eq!(
        ["/page", "/text"].map(|path| server.get(HANNAH, path).ok()),
        ["<!doctype html>refused", SALARY]
    );
    server.says("it has sent the head of a page, which fixed its label without payroll");
}

crate::also_on_postgres!(the_host_keeps_cookies_for_each_label);

#[test]
fn the_host_keeps_cookies_for_each_label() {
    let server = strict();
    let set = |path: &str, line: &str, jar: &str| {
        server.page("set", &format!("set-cookie: {line}\n"), "");
        get(&server, ALICE, &format!("{path}/set"), jar)
    };
    let first = set("", "theme=light", "");
    assert_lacks(&first.head, "theme");
    let jar = format!(
        "cookie: {}\r\n",
        first
            .header("set-cookie")
            .unwrap()
            .split(';')
            .next()
            .unwrap()
    );
    let sent = |who, path: &str| {
        get(&server, who, &format!("{path}/echo"), &jar)
            .ok()
            .split(['[', ']'])
            .nth(3)
            .unwrap()
            .to_owned()
    };
    set("/private", "theme=dark; Path=/", &jar);
    set("/private", "draft=1", &jar);
    set("/private", "difc-login=planted", &jar);
    set("", "gone=1; Expires=Thu, 01 Jan 2015 00:00:00 GMT", &jar);
    assert_eq!(
        [
            sent(ALICE, "/private"),
            sent(ALICE, ""),
            sent(BOB, "/private")
        ],
        ["draft=1; theme=dark", "theme=light", "theme=light"]
    );
    set("/private", "theme=; Max-Age=0; Path=/", &jar);
    assert_eq!(
        [sent(ALICE, "/private"), sent(ALICE, "")],
        ["draft=1", "theme=light"]
    );
    assert_has(&server.get(ALICE, "/private/echo").ok(), "cookie[]");
    server
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    assert_eq!(sent(ALICE, "/private"), "theme=light");
}

#[test]
fn a_report_explains_a_blocked_page_and_keeps_its_text_off_the_terminal() {
    let server = strict();
    let address = directive(&server.get(ALICE, "/private/echo"), "report-uri");
    let body = r#"{"csp-report": {"effective-directive": "img-src", "blocked-uri": "http://example.com/her-secret"}}"#;
    let report = |kind: &str| {
        server
            .connect()
            .ask(
                ALICE,
                "POST",
                &address,
                &format!("content-type: {kind}\r\n"),
                body,
            )
            .status
    };
    assert_eq!(
        [report("text/plain"), report("application/csp-report")],
        [400, 204]
    );
    assert_lacks(&server.says("had a resource blocked"), "her-secret");
    eventually("the audit log", || {
        server
            .run("audit policy.toml --show user:*")
            .stdout
            .contains("her-secret")
    });
}

#[test]
fn only_a_public_page_may_have_the_browser_repeat_a_post_to_the_hosts_own_pages() {
    let server = strict();
    server.write("pages/go", "307\nlocation: /_difc/logout\n\n");
    assert_eq!(
        ["/go", "/private/go"].map(|path| server.get(ALICE, path).status),
        [307, 502]
    );
}

#[test]
fn only_public_audio_plays_by_itself() {
    let server = strict();
    server.write(
        "pages/list",
        "200\ncontent-type: audio/mpegurl\n\n/open/part.ts",
    );
    let is_download = |path| {
        server
            .get(ALICE, path)
            .header("content-disposition")
            .is_some()
    };
    assert_eq!(["/list", "/private/list"].map(is_download), [false, true]);
}

#[test]
fn a_browser_on_plain_http_cannot_hide_a_slash() {
    let server = strict();
    let is_refused = |agent| {
        get(
            &server,
            ALICE,
            "/static%2Fecho",
            &format!("user-agent: {agent}\r\n"),
        )
        .status
            == 400
    };
    assert_eq!(["curl/8", "Mozilla/5.0"].map(is_refused), [false, true]);
}

#[test]
fn an_offer_to_trust_a_page_never_breaks_an_assertion() {
    let is_offered = |assertion: &str| {
        let site = pages_site(HEADER_LOGIN, "strict");
        site.write("policy.toml", site.read("policy.toml") + assertion);
        site.page("app", "refresh: 5\n", "<script></script>");
        let server = site.serve();
        server.get(ALICE, "/private/app");
        // Confining it trusts it with nothing, and is the first advice for a script.
        let advice = server.says("had a script blocked");
        assert_has(&advice, "To allow it: in [[route]]");
        assert_has(&advice, "browser = \"confined\"");
        (server.says("had a header dropped")).contains("browser = \"unconfined\"")
    };
    let never = "[[assert]]\ntag = 'payroll'\nnever = ['browser']";
    assert_eq!(["", never].map(is_offered), [true, false]);
}
