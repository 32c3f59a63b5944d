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

#[test]
fn firefox_makes_no_links_of_labelled_json_and_opens_no_labelled_pdf() {
    let site = pages_site("kind = 'accounts'", "strict");
    site.write(
        "pages/data",
        "200\ncontent-type: application/json\n\n[\"http://127.0.0.1:1/\"]",
    );
    site.write(
        "pages/a.pdf",
        "200\ncontent-type: application/octet-stream\n\n%PDF-1.4\n",
    );
    let (server, browser) = logged_in(&site, Engine::Firefox);
    browser.wait_for_pages_at_most(1500);
    let visit = |path| browser.visit(&format!("http://{}{path}", server.address));
    visit("/private/data");
    assert_eq!(
        browser.evaluate("document.querySelector('pre').innerText"),
        "[\"http://127.0.0.1:1/\"]"
    );
    visit("/open/data");
    eventually("a link", || {
        browser.evaluate("document.querySelector('a[href^=http]') != null") == true
    });

    visit("/private/a.pdf");
    visit("/open/a.pdf");
    eventually("the public one opens", || browser.tabs().len() > 1);
    assert_eq!(browser.tabs().len(), 2);
    browser.show_tab(&browser.tabs()[1]);
    // The labelled one was saved first, and has the plain name.
    assert_has(&browser.url(), ".pdf");
    assert_lacks(&browser.url(), "/a.pdf");
}
