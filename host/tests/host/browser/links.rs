//! Following a labelled page's links.

use super::logged_in;
use crate::support::*;

fn a_link_leaves_only_once_its_reader_agrees(engine: Engine) {
    let site = pages_site("kind = 'accounts'", "strict");
    let labelled = "secrecy = ['user:{auth.user}']";
    site.edit(
        "policy.toml",
        labelled,
        &format!("{labelled}\nlinks = ['/open/{{number}}/echo']"),
    );
    let ((server, browser), elsewhere) = (logged_in(&site, engine), Peer::start());
    let follow = |address: &str| {
        server.page(
            "links",
            "",
            &format!("<a href='{address}' style='position:fixed;inset:0'></a>"),
        );
        browser.visit(&format!("http://{}/private/links", server.address));
        browser.press(0, 1);
    };

    for (address, shown) in [
        ("/private/echo?a=1&amp;b", "/private/echo?a=1&b body"),
        ("/open/12/echo", "/open/12/echo body"),
        ("/static/style.css", "rgb(1, 2, 3)"),
    ] {
        follow(address);
        browser.shows(shown);
    }

    follow("/open/echo?her secret");
    assert_has(
        &browser.shows("/open/echo?her%20secret"),
        "user:hannah: One person's data",
    );
    assert_lacks(&server.read("open/seen"), "secret");
    browser.agree();
    browser.shows("/open/echo?her%20secret body[] cookie[] referer[]");

    follow(&format!("{}/page?her-secret#end", elsewhere.url));
    browser.shows(&format!("{}/page?her-secret#end", elsewhere.url));
    browser.press(0, 0);
    assert_eq!(elsewhere.connections(), 0);
    browser.agree();
    let head = elsewhere.visit("/page?her-secret", |_| true).head;
    assert_lacks(&head.to_lowercase(), "referer");
    assert_has(
        &server.run("audit policy.toml").ok(),
        "let a link lead out of a page",
    );
}

#[test]
fn in_chromium_a_link_leaves_only_once_its_reader_agrees() {
    a_link_leaves_only_once_its_reader_agrees(Engine::Chromium);
}

#[test]
fn in_firefox_a_link_leaves_only_once_its_reader_agrees() {
    a_link_leaves_only_once_its_reader_agrees(Engine::Firefox);
}
