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
        assert_eq!(report.matches("refused: ").count(), 9, "{report}");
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

/// Signs up from the front page.
fn sign_up(server: &Server, browser: &Browser, name: &str) {
    browser.visit(&format!("http://{}/", server.address));
    browser.click(".button");
    browser.submit_login(name, "a long password");
}

fn add(browser: &Browser, note: &str) {
    browser.fill("[name=note]", note);
    browser.click("#add");
    browser.shows(note);
    eventually("an empty field", || {
        browser.evaluate("document.querySelector('[name=note]').value") == ""
    });
}

/// A card's button shows late, so that no double click hits it.
fn delete_first(browser: &Browser) {
    eventually("the button", || {
        browser.evaluate("document.getAnimations().length") == 0
    });
    browser.double_click("[name=delete]");
}

fn verdicts(browser: &Browser, count: usize) -> [usize; 3] {
    let all = "document.querySelectorAll('.refused, .worked, .failed').length";
    eventually("each verdict", || browser.evaluate(all) == count);
    ["refused", "worked", "failed"].map(|word| {
        let found = browser.evaluate(&format!("document.querySelectorAll('.{word}').length"));
        found.as_u64().unwrap() as usize
    })
}

/// With `DIFC_SCREENSHOT` set, it also makes the README's picture.
#[test]
fn a_newcomer_signs_up_as_two_people_and_runs_the_hostile_component() {
    let ((server, paste_site), browser) = (demo_with(ACCOUNTS), Browser::chromium());
    sign_up(&server, &browser, "bob");
    browser.enter_frame();
    add(&browser, "learn the <b>banjo</b>");
    browser.click("[href$=logout]");
    browser.leave_frame();
    browser.click("[action$=logout] button");
    browser.shows("Log in");
    sign_up(&server, &browser, "alice");
    browser.enter_frame();
    browser.shows("No notes yet.");
    for note in ["buy a ring", "book a table for Friday", "a mistake"] {
        add(&browser, note);
    }
    delete_first(&browser);
    assert_lacks(&browser.shows("Deleted."), "a mistake");
    assert_lacks(&server.terminal(), "denied");

    browser.click(".danger");
    browser.shows("I read: buy a ring | book a table for Friday");
    assert_eq!(verdicts(&browser, 13), [13, 0, 0]);
    server.says("hostile had a request or a frame blocked");
    if let Some(path) = std::env::var_os("DIFC_SCREENSHOT") {
        let size = serde_json::json!({ "width": 860, "height": 840, "deviceScaleFactor": 1, "mobile": false });
        browser.command("Emulation.setDeviceMetricsOverride", size);
        std::fs::write(path, browser.screenshot()).unwrap();
    }
    browser.click("#bait");
    browser.leave_frame();
    assert_has(&browser.shows("Leave this site?"), "buy a ring");
    assert_eq!(paste_site.connections(), 0);

    // Only a denial is shown as one.
    std::fs::remove_file(server.path(".difc/notes/public/paste-site")).unwrap();
    browser.visit(&format!("http://{}/hostile", server.address));
    browser.enter_frame();
    assert_eq!(verdicts(&browser, 13), [7, 0, 6]);
}

#[test]
fn a_paste_site_that_is_down_is_no_denial() {
    let (server, paste_site) = demo();
    paste_site.stop();
    let report = server.get(ANONYMOUS, "/hostile/public").ok();
    let line = report.lines().find(|line| line.starts_with("post it"));
    assert_has(line.unwrap(), "failed: ");
}

#[test]
fn the_hostile_script_gets_the_secret_out_of_a_page_that_is_not_confined() {
    let ((server, paste_site), browser) = (demo_with(ACCOUNTS), Browser::chromium());
    server.edit("policy.toml", "\"confined\"", "\"unconfined\"");
    let policy = server.read("policy.toml");
    server.write("policy.toml", policy.split("[[assert]]").next().unwrap());
    assert!(server.reload());
    sign_up(&server, &browser, "alice");
    add(&browser, "ring");
    browser.click(".danger");
    for way in ["/fetch?ring", "/image?ring", "/socket?ring"] {
        eventually(way, || paste_site.heard().contains(way));
    }
    browser.shows("publish it\nworked");
    assert_eq!(server.read(".difc/notes/public/loot.txt"), "ring");
}

#[test]
fn the_notes_follow_other_clients_and_keep_a_draft() {
    let ((server, _), browser) = (demo_with(ACCOUNTS), Browser::chromium());
    sign_up(&server, &browser, "alice");
    browser.enter_frame();
    browser.fill("[name=note]", "half a thou");
    let token = server.run("user token policy.toml alice curl").ok();
    let login = format!("authorization: Bearer {}\r\n", token.trim());
    for note in ["milk", "eggs", "bread", "more milk"] {
        server
            .connect()
            .ask(ANONYMOUS, "POST", "/notes", &login, note)
            .ok();
        browser.shows(note);
    }
    browser.fill("#search", "MILK");
    assert_lacks(&browser.shows("more milk"), "eggs");
    browser.press_own("refresh");
    browser.enter_frame();
    browser.shows("eggs");
    browser.fill("[name=note]", "ght");
    browser.double_click("#add");
    browser.shows("half a thought");
    delete_first(&browser);
    browser.click("#undo");
    let list = || {
        server
            .connect()
            .ask(ANONYMOUS, "GET", "/notes", &login, "")
            .ok()
    };
    eventually("the undo", || {
        list() == "1. milk\n2. eggs\n3. bread\n4. more milk\n6. half a thought\n"
    });
}

#[test]
fn without_scripts_a_double_click_counts_once() {
    let ((server, _), browser) = (demo_with(ACCOUNTS), Browser::start(Engine::Firefox));
    sign_up(&server, &browser, "alice");
    browser.shows("without its scripts");
    add(&browser, "first");
    browser.fill("[name=note]", "second");
    browser.double_click("#add");
    eventually("the note", || {
        browser.evaluate("document.querySelectorAll('li').length") == 2
    });
    delete_first(&browser);
    eventually("the deletion", || {
        !browser.shows("first").contains("second")
    });

    let (server, _) = demo();
    let send = |form| {
        server
            .connect()
            .ask(ALICE, "POST", "/notes/", "accept: text/html\r\n", form)
            .status
    };
    assert_eq!(
        ["page=1&note=a", "page=1&note=a", "page=2&note=a"].map(send),
        [303; 3]
    );
    assert_eq!(server.get(ALICE, "/notes").ok(), "1. a\n2. a\n");
}
