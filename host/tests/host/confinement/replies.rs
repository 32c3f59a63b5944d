//! A reply keeps its bytes and its meaning, and what has to go is a denial.

use std::io::Write;

use super::{NAVIGATION, get, strict};
use crate::support::*;

const HTML: &str = "<link rel=preconnect href=//a><a href=//a/b>é</a><iframe>";
const FROM_OTHER_SITE: &str = "sec-fetch-site: cross-site\r\nsec-fetch-dest: document\r\n";

fn answering(server: &Server, head: &str, body: &[u8]) {
    server.write("pages/body", body);
    server.write("pages/it", format!("{head}\nread-late: /pages/body\n\n"));
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn only_a_labelled_page_that_is_shown_is_rewritten() {
    let server = strict();
    let script = "sec-fetch-site: same-origin\r\nsec-fetch-dest: empty\r\n";
    let saved = "\ncontent-disposition: attachment; filename=\"a, b.html\"";
    for (path, more, asked, is_kept) in [
        ("/private/it", saved, NAVIGATION, true),
        ("/private/it", "", script, true),
        ("/it", "", NAVIGATION, true),
        ("/private/it", "", NAVIGATION, false),
    ] {
        answering(
            &server,
            &format!("200\ncontent-type: text/html{more}"),
            HTML.as_bytes(),
        );
        let response = get(&server, ALICE, path, asked);
        assert_eq!(response.body == HTML, is_kept, "{response:?}");
        assert_has(&response.head, more.trim());
        assert_eq!(
            response.header("content-disposition").is_some(),
            is_kept && path != "/it"
        );
    }
    server.says("had a frame, a hint or a connection blocked");
}

#[test]
fn a_type_keeps_its_parameters_and_a_download_its_name() {
    let server = strict();
    for kind in [
        "text/plain; charset=iso-8859-7",
        "text/csv; charset=UTF-16; header=present",
        "multipart/mixed; boundary=\"Aa,b\"",
        "application/vnd.api+json; ext=\"https://example.com/ext\"",
        "video/mp4; codecs=\"avc1, mp4a\"",
    ] {
        answering(&server, &format!("200\ncontent-type: {kind}"), b"bytes");
        let response = server.get(ALICE, "/private/it");
        assert_eq!(
            (response.header("content-type"), &*response.body),
            (Some(kind), "bytes")
        );
    }
    assert_lacks(&server.terminal(), "rule 16");
    answering(
        &server,
        "200\ncontent-type: application/pdf\ncontent-disposition: inline; filename=a.pdf",
        b"",
    );
    let response = get(&server, ALICE, "/private/it", NAVIGATION);
    assert_eq!(
        response.header("content-disposition"),
        Some("attachment; filename=a.pdf")
    );
    server.says("had its body sent as a download");
    answering(&server, "200\ncontent-type: application/pdf", b"");
    let saved = get(&server, ALICE, "/private/it", NAVIGATION);
    assert_has(&saved.head, "attachment; filename*=UTF-8''it.pdf");
    server.says("had its type changed to text");
    assert_eq!(
        server.get(ALICE, "/private/it").header("content-type"),
        Some("application/pdf")
    );
}

#[test]
fn a_compressed_reply_stays_readable() {
    let server = strict();
    let ask = |kind: &str, coding: &str| {
        answering(
            &server,
            &format!("200\ncontent-type: {kind}\ncontent-encoding: {coding}"),
            &gzip(HTML),
        );
        server.get(ALICE, "/private/it")
    };
    let data = ask("application/json", "gzip");
    assert_eq!(data.header("content-encoding"), Some("gzip"));
    assert_eq!(data.body, String::from_utf8_lossy(&gzip(HTML)));
    let page = ask("text/html", "GZIP");
    assert_eq!(page.header("content-encoding"), None);
    assert_has(&page.ok(), "<a href=\"/_difc/leave?");
    assert_eq!(ask("text/html", "br").status, 502);
    server.says("knows only gzip and deflate");
}

#[test]
fn an_apis_headers_are_sent_and_a_command_to_the_browser_is_a_denial() {
    let server = strict();
    let is_sent = |line: &str, asked| {
        answering(
            &server,
            &format!("200\ncontent-type: application/json\n{line}"),
            b"{}",
        );
        get(&server, ALICE, "/private/it", asked)
            .head
            .contains(line)
    };
    for line in [
        "link: <https://example.com/?page=2,3>; rel=\"next\", </?page=9>; rel=last",
        "www-authenticate: Bearer realm=\"api\", error=\"invalid_token\"",
        "x-next-cursor: abc",
        "etag: \"1\"",
    ] {
        assert!(is_sent(line, "") && is_sent(line, NAVIGATION), "{line}");
    }
    assert!(is_sent("upload-offset: 7", ""));
    assert_lacks(&server.terminal(), "header dropped");
    assert!(!is_sent("upload-offset: 7", NAVIGATION));
    for line in [
        "link: <//a>; rel=\"next preconnect\"",
        "link: </a>; rel=next, <//a>; REL = dns-prefetch",
        "link: <//a>; rel=\"pre\\connect\"",
        "link: <//a>; rel=\"next, preconnect\"",
        "link: <//a>; a=<; rel=preconnect; b=>",
        "refresh: 0; url=//a",
        "x-accel-redirect: /open/a",
    ] {
        assert!(!is_sent(line, ""), "{line}");
    }
    server.says("had a header dropped in a reply of [[route]] /private/...");
    eventually("the audit log", || {
        server
            .run("audit policy.toml --show user:*")
            .stdout
            .contains("(refresh)")
    });
}

#[test]
fn a_head_that_a_browser_acts_on_fixes_the_label() {
    let server = strict();
    let rises = |kind: &str, asked| {
        server.write(
            "pages/it",
            format!("200\ncontent-type: {kind}\nread-late: /salaries/ceo\n\n"),
        );
        get(&server, HANNAH, "/it", asked).ok() == SALARY
    };
    let kinds = ["text/plain", "text/csv", "audio/mpegurl"];
    assert_eq!(kinds.map(|kind| rises(kind, "")), [true, true, false]);
    assert_eq!(
        kinds.map(|kind| rises(kind, NAVIGATION)),
        [true, false, false]
    );
}

#[test]
fn a_guest_that_has_risen_cannot_have_the_browser_ask_again() {
    let server = strict();
    for head in [
        "304",
        "408",
        "421",
        "404\ncontent-type: text/csv",
        "200\ncontent-encoding: br",
    ] {
        server.write("pages/it", format!("{head}\nread: /salaries/ceo\n\n"));
        let own = head[..3].parse().unwrap();
        let statuses = [(HANNAH, NAVIGATION), (HANNAH, ""), (BOB, NAVIGATION)]
            .map(|(who, asked)| get(&server, who, "/it", asked).status);
        assert_eq!(statuses, [502, own, own], "{head}");
    }
    server.says("had its head refused");
}

#[test]
fn another_site_cannot_tell_a_labelled_download_from_a_page() {
    let server = strict();
    for head in ["204", "200\ncontent-type: text/csv"] {
        answering(&server, head, b"");
        let is_offered = |path, asked| {
            get(&server, ALICE, path, asked)
                .body
                .contains("Get this file?")
        };
        assert!(is_offered("/private/it", FROM_OTHER_SITE));
        assert!(!is_offered("/private/it", NAVIGATION) && !is_offered("/it", FROM_OTHER_SITE));
    }
}

#[test]
fn a_browser_gets_the_head_of_a_reply_that_breaks_off() {
    let server = strict();
    server.write(
        "pages/it",
        "200\ncontent-length: 99\nread: /salaries/ceo\n\nshort",
    );
    for _ in 0..10 {
        let response = get(&server, HANNAH, "/it", NAVIGATION);
        assert!(
            response.status != 0 && !(response.status == 200 && response.is_complete),
            "{response:?}"
        );
    }
}
