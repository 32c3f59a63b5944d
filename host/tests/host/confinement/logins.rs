//! The marks that tell one user's pages from another's, in one browser.

use super::{NAVIGATION, get, strict};
use crate::support::*;

#[test]
fn a_mark_counts_only_in_the_address_that_it_was_made_for() {
    let server = strict();
    server.edit(
        "policy.toml",
        "'/...'\ndomain = 'site'\nsecrecy = []\nbrowser = 'strict'",
        "'/...'\ndomain = 'site'\nbrowser = 'unconfined'",
    );
    assert!(server.reload());
    let cookie_of = |response: &Response| {
        let pair = response.header("set-cookie").unwrap().split(';').next();
        format!("cookie: {}\r\n", pair.unwrap())
    };
    let alices = cookie_of(&get(&server, ALICE, "/private/echo", NAVIGATION));
    let moved = get(&server, BOB, "/open/echo", &format!("{NAVIGATION}{alices}"));
    let (shared, marked) = (cookie_of(&moved), moved.header("location").unwrap());
    let post = |who, path: &str, page: &str| {
        let from = format!(
            "sec-fetch-site: same-origin\r\nsec-fetch-dest: document\r\nreferer: http://test{page}\r\n{shared}"
        );
        server.connect().ask(who, "POST", path, &from, "text")
    };
    let (hers, his) = ("/private/echo", format!("/open/echo{marked}"));
    assert_eq!(post(BOB, hers, hers).status, 403);
    assert_eq!(post(BOB, &format!("{hers}{marked}"), hers).status, 403);
    assert_eq!(post(ALICE, hers, &his).status, 403);
    // A strict page can have its `Referer` cut down to the origin.
    assert_eq!(
        ["/", "/trusted"].map(|page| post(BOB, hers, page).status),
        [403, 307]
    );
    let repeated = post(BOB, hers, &his);
    assert_eq!(repeated.status, 307);
    let sealed = format!("{hers}{}", repeated.header("location").unwrap());
    assert_has(&post(BOB, &sealed, "").ok(), "/private/echo body[text]");

    // Her page cannot have a stylesheet make requests under his mark.
    let as_stylesheet = |page: &str| {
        let from = format!(
            "sec-fetch-site: same-origin\r\nsec-fetch-dest: style\r\nreferer: http://test{page}\r\n{shared}"
        );
        get(&server, BOB, &format!("/static/style.css{marked}"), &from).status
    };
    assert_eq!([hers, &his].map(as_stylesheet), [403, 200]);
}
