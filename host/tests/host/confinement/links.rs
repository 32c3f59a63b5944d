//! Which of a labelled page's addresses are kept, and the question about the others.

use super::{NAVIGATION, RED, get};
use crate::support::*;

fn linking(of_private: &str, of_open: &str) -> Site {
    let site = pages_site(HEADER_LOGIN, "strict");
    for (path, links) in [("'/private/...'", of_private), ("'/open/...'", of_open)] {
        site.edit("policy.toml", path, &format!("{path}\nlinks = [{links}]"));
    }
    site
}

fn sent(server: &Server, path: &str, html: &str) -> String {
    server.page("links", "", html);
    let page = get(server, RED, &format!("{path}/links"), NAVIGATION).ok();
    page.strip_prefix("<!doctype html>").unwrap().to_owned()
}

#[test]
fn a_link_needs_no_question_if_it_leads_up_or_is_spelt_out() {
    let links = "'/products/{number}', '/people/{auth.user}?tab=about', 'https://example.com/help', 'mailto:help@example.com'";
    let server = linking(links, "'/open/{number}'").serve();
    std::os::unix::fs::symlink(".", server.path("static/again")).unwrap();
    let is_kept = |path, address: &str| {
        let link = format!("<a href='{address}'>");
        let page = sent(&server, path, &link);
        assert!(
            page == link || page.starts_with("<a href=\"/_difc/leave?to="),
            "{page}"
        );
        page == link
    };
    for address in [
        "",
        "#top",
        "?page=2&amp;q=a",
        "other",
        "/private/a?b#c",
        "/",
        "/open",
        "/open/",
        "/open/7",
        "/static/style.css",
        "/_difc/logout",
        "/products/0",
        "/products/123456789",
        "/people/alice?tab=about",
        "https://example.com/help",
        "mailto:help@example.com",
    ] {
        assert!(is_kept("/private", address), "{address}");
    }
    for address in [
        "/x",
        "/?",
        "/#a",
        "/open?a",
        "/open//",
        "/%6fpen",
        "../open/x",
        "/teams/red/",
        "/static/absent",
        "/static/again/style.css",
        "/static/style.css?a",
        "/static//style.css",
        "/_difc/login?next=/a",
        "/_difc/leave?to=/a",
        "/products/a",
        "/products/007",
        "/products/1234567890",
        "/products/1?a",
        "/people/bob?tab=about",
        "https://example.com/help#a",
        "https://example.com/",
        "//test:81/private",
        "/\\example.com",
        "tel:123",
    ] {
        assert!(!is_kept("/private", address), "{address}");
    }
    assert_eq!(
        sent(&server, "/private", "<a href=/.///products/1>"),
        "<a href=\"/products/1\">"
    );
    let from_team = ["/teams/red/a", "/open/7", "/products/7", "/teams/blue/a"];
    assert_eq!(
        from_team.map(|address| is_kept("/teams/red", address)),
        [true, true, false, false]
    );
    assert!(is_kept("/open", "https://example.com/anything"));
}

#[test]
fn a_link_that_could_hold_any_text_is_refused_at_load() {
    for link in [
        "/products/{id}",
        "/products/...",
        "products",
        "https://{number}.example.com/",
        "javascript:1",
    ] {
        let checked = linking(&format!("'{link}'"), "").check();
        assert_ne!(checked.status, 0, "{link}");
        assert_has(&checked.stderr, link);
    }
    let site = linking("'/products/{number}'", "");
    assert_has(
        &site.check().ok(),
        "a click can pick /, /open/, /products/{number}, /static/FILE",
    );
    site.write(
        "old.toml",
        site.read("policy.toml").replace("'/products/{number}'", ""),
    );
    let compared = site.run("check policy.toml --against old.toml");
    assert_has(&compared.stdout, "a click can pick /products/{number}\n");
}

#[test]
fn ordinary_markup_keeps_its_bytes_and_the_rest_is_a_denial() {
    let server = linking("", "").serve();
    let ordinary = "<META charset=utf-8><link href=/static/style.css rel='stylesheet'><style>p { background: url(\"data:image/svg+xml,<svg xmlns='a'/>\") }</style>\
        <form action=save><input value='a > b' required></form><img src=a.png srcset='a.png 1x, b,c.png 2x'><svg><use href=#icon /></svg>\
        <a download href='data:text/csv,a b'>1 < 2</a>";
    assert_eq!(sent(&server, "/private", ordinary), ordinary);
    assert_lacks(&server.terminal(), "rule 16");
    let in_math = "<math><mi a='<img b=\"' href=//a c='\"'>";
    assert_lacks(&sent(&server, "/private", in_math), "href");
    assert_lacks(
        &sent(&server, "/private", "<svg><set attributeName=target />"),
        "target",
    );
    for (html, denial) in [
        ("<form action=//elsewhere>", "had a form blocked"),
        (
            "<img srcset='a.png 1x,//elsewhere 2x'>",
            "had a resource blocked",
        ),
        (
            "<svg><use href=/static/elsewhere.svg#a /></svg>",
            "had part of an SVG blocked",
        ),
        ("<a href='data:text/html,elsewhere'>", "had a link blocked"),
        (
            "<a href=/ target=elsewhere referrerpolicy=elsewhere download=elsewhere.pdf>",
            "had an attribute blocked",
        ),
        (
            "<a href=/><img ismap=elsewhere>",
            "had an attribute blocked",
        ),
        (
            "<a href='data:application/json,elsewhere'>",
            "had a link blocked",
        ),
        ("<a href='//elsewhere", "had a tag blocked"),
    ] {
        assert_lacks(&sent(&server, "/private", html), "elsewhere");
        server.says(denial);
    }
}

#[test]
fn a_page_with_many_links_or_one_huge_tag_is_sent_whole() {
    let server = linking("", "").serve();
    let picture = format!("<img src='data:image/png;base64,{}'>", "A".repeat(5 << 20));
    assert!(sent(&server, "/private", &picture) == picture);
    let page = sent(&server, "/private", &"<a href=//a>".repeat(20_000));
    assert_eq!(page.matches("/_difc/leave").count(), 20_000);
    let repeated = sent(
        &server,
        "/private",
        &format!("<a{}>", " href=//a".repeat(500_000)),
    );
    assert_eq!(repeated.matches("href").count(), 1);
    server.page(
        "links",
        "",
        &format!("<img src='{}'>", "A".repeat(20 << 20)),
    );
    assert!(!server.get(RED, "/private/links").is_complete);
}

#[test]
fn only_the_hosts_own_form_goes_on_and_its_text_stays_text() {
    let server = linking("", "").serve();
    let asked = "/_difc/leave?to=/a%3F%22%3E%3Cb%3E&held=user:%3Ci%3E";
    let question = get(&server, RED, asked, NAVIGATION);
    assert_has(&question.body, "/a?&quot;&gt;&lt;b&gt;");
    assert_lacks(&question.body, "<i>");
    let cookie = question
        .header("set-cookie")
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let post = |token: &str, to: &str| {
        let body = format!("token={token}&to={to}&held=user:alice");
        (server.connect()).ask(
            RED,
            "POST",
            "/_difc/leave",
            &format!("cookie: {cookie}\r\n"),
            &body,
        )
    };
    let token = cookie.split_once('=').unwrap().1;
    assert_eq!(
        post(token, "https://example.com/a").header("location"),
        Some("https://example.com/a")
    );
    assert_eq!(
        post("guessed", "https://example.com/a").header("location"),
        None
    );
    assert_eq!(
        ["javascript:1", "//example.com"].map(|to| post(token, to).status),
        [400; 2]
    );
    assert_eq!(
        get(&server, RED, asked, "sec-fetch-site: cross-site\r\n").status,
        403
    );
}
