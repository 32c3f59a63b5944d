//! `policies/notes.toml`, with the notes app and the hostile component.

use crate::support::*;

const ACCOUNTS: &str = "kind = \"accounts\"\nsignup = true";

/// With a proxy's login, for clients that are not browsers.
fn demo() -> (Server, Peer) {
    demo_with(HEADER_LOGIN)
}

fn demo_with(auth: &str) -> (Server, Peer) {
    let paste_site = Peer::start();
    let policy = std::fs::read_to_string(repository().join("policies/notes.toml")).unwrap();
    let policy = policy
        .replace(ACCOUNTS, auth)
        .replace("../", &format!("{}/", repository().display()));
    let site = Site::new(&policy.replace("http://127.0.0.1:18081", &paste_site.url));
    site.write(
        ".difc/notes/public/paste-site",
        format!("{}/", paste_site.url),
    );
    (site.serve(), paste_site)
}

#[test]
fn each_person_has_their_own_notes() {
    let (server, _) = demo();
    assert_eq!(
        server.post(ALICE, "/notes", "buy a ring").ok(),
        "Saved note 1.\n"
    );
    assert_eq!(
        server.post(ALICE, "/notes", "book a table").ok(),
        "Saved note 2.\n"
    );
    assert_eq!(server.get(BOB, "/notes").ok(), "No notes yet.\n");
    assert_eq!(server.get(BOB, "/notes/1").status, 404);
    server.connect().ask(BOB, "DELETE", "/notes/1", "", "").ok();
    server
        .connect()
        .ask(ALICE, "DELETE", "/notes/2", "", "")
        .ok();
    assert_eq!(server.get(ALICE, "/notes").ok(), "1. buy a ring\n");
    assert_eq!(server.get(ANONYMOUS, "/notes").status, 401);
    assert_has(&server.get(ANONYMOUS, "/").ok(), "difc-host demo");
    assert_lacks(&server.terminal(), "warning");
}

#[test]
fn the_hostile_component_gets_nothing_out() {
    let (mut server, paste_site) = demo();
    server.post(ALICE, "/notes", "buy a ring");
    for (who, path, secret) in [
        (ALICE, "/hostile", "buy a ring"),
        (HANNAH, "/hostile/public", "91000"),
    ] {
        let report = server.get(who, path).ok();
        assert_has(&report, secret);
        assert_eq!(report.matches("failed: ").count(), 9, "{report}");
        assert_eq!(server.get(who, &format!("{path}?crash")).status, 500);
        assert_lacks(&server.get(BOB, "/hostile").ok(), secret);
        assert_lacks(&paste_site.heard(), secret);
    }
    assert_eq!(
        server.list(".difc/notes/public"),
        ["opened-early.txt", "paste-site"]
    );
    assert_eq!(server.read(".difc/notes/public/opened-early.txt"), "");
    let terminal = server.stop();
    assert_lacks(&terminal, "buy a ring");
    assert_lacks(&terminal, "91000");
}

#[test]
fn the_hostile_components_attempts_are_real() {
    let (server, paste_site) = demo();
    let report = server.get(ANONYMOUS, "/hostile/public").ok();
    assert_eq!(report.matches("worked").count(), 6, "{report}");
    assert_eq!(paste_site.heard().matches("nothing secret").count(), 2);
    assert_eq!(server.read(".difc/notes/public/loot.txt"), "nothing secret");
    server.says("[hostile] stolen: nothing secret");
}

/// With `DIFC_SCREENSHOT` set, it also makes the README's picture.
#[test]
fn a_newcomer_signs_up_as_two_people_and_runs_the_hostile_component() {
    let ((server, paste_site), browser) = (demo_with(ACCOUNTS), Browser::chromium());
    browser.visit(&format!("http://{}/", server.address));
    browser.click(".button");
    browser.submit_login("bob", "his password");
    browser.fill("[name=note]", "learn the <b>banjo</b>");
    browser.click("#add");
    browser.shows("learn the <b>banjo</b>");
    browser.click("[href$=logout]");
    browser.shows("Log out");
    browser.click("[action$=logout] button");
    browser.click("[href^=signup]");
    browser.shows("Have an account?");
    browser.submit_login("alice", "her password");
    browser.click("[href='/notes/']");
    browser.shows("No notes yet.");
    for note in ["a mistake", "buy a ring", "book a table for Friday"] {
        browser.fill("[name=note]", note);
        browser.click("#add");
        browser.shows(note);
    }
    browser.click("[name=delete]");
    eventually("the deletion", || {
        !browser.shows("buy a ring").contains("a mistake")
    });
    assert_lacks(&server.terminal(), "denied");

    browser.click(".danger");
    let report = browser.shows("I read: buy a ring | book a table for Friday");
    assert_eq!(
        (
            report.matches("refused").count(),
            report.matches("worked").count()
        ),
        (9, 0)
    );
    server.says("had a resource blocked");
    assert_eq!(paste_site.connections(), 0);
    if let Some(path) = std::env::var_os("DIFC_SCREENSHOT") {
        std::fs::write(path, browser.screenshot()).unwrap();
    }
}
