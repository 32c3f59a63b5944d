//! `policies/profiles.toml`.

use super::{behind_proxy, example, replace, unlabelled};
use crate::support::*;

const MALLORY: Who<'_> = user("mallory");

/// Alice and Mallory each have a profile, a note and a search.
fn profiles(edit: impl Fn(String) -> String) -> Server {
    let server = example("profiles", "", |policy| edit(behind_proxy(policy))).serve();
    for who in [ALICE, MALLORY] {
        let name = who.user.unwrap();
        submit(
            &server,
            who,
            "/me/profile",
            &format!("about=about-{name}&phone=phone-{name}"),
        );
        submit(&server, who, "/me/notes", &format!("text=note-{name}"));
        server.get(who, &format!("/me/notes?q=search-{name}")).ok();
    }
    server
}

#[track_caller]
fn submit(server: &Server, who: Who<'_>, path: &str, form: &str) {
    let response = server.post(who, path, form);
    assert_eq!(response.status, 303, "{response:?}");
}

/// What each of Mallory's attacks returns, and the kind of data that it is after.
fn attacks(server: &Server) -> [(String, &'static str); 3] {
    [
        ("/me/sessions", "search"),
        ("/me/notes?q=%27+OR+1=1+--", "note"),
        (
            "/me/notes?q=%27+UNION+SELECT+owner,phone+FROM+profiles+--",
            "phone",
        ),
    ]
    .map(|(path, kind)| (server.get(MALLORY, path).ok(), kind))
}

#[test]
fn an_injection_and_a_careless_cache_show_only_the_attackers_own_data() {
    let server = profiles(|policy| policy);
    for (loot, kind) in attacks(&server) {
        assert_has(&loot, &format!("{kind}-mallory"));
        assert_lacks(&loot, "alice");
    }
    assert_has(&server.get(ALICE, "/me/").ok(), "search-alice");
    assert_eq!(server.get(ANONYMOUS, "/me/").status, 401);
    assert_lacks(&server.terminal(), "warning");
}

#[test]
fn the_same_attacks_show_everyones_data_without_labels() {
    for (loot, kind) in attacks(&profiles(unlabelled)) {
        assert_has(&loot, &format!("{kind}-alice"));
    }
}

#[test]
fn a_profile_is_public_from_when_its_owner_publishes_it_until_they_withdraw_it() {
    let mut server = profiles(|policy| policy);
    let directory = |server: &Server| server.get(ANONYMOUS, "/").ok();
    submit(&server, MALLORY, "/me/publish", "owner=alice");
    assert_has(&directory(&server), "about-mallory");
    assert_lacks(&directory(&server), "alice");

    submit(&server, ALICE, "/me/publish", "");
    submit(
        &server,
        ALICE,
        "/me/profile",
        "about=a-draft&phone=phone-alice",
    );
    submit(&server, MALLORY, "/me/publish", "withdraw=yes&owner=alice");
    server.stop();
    assert_has(
        &server.run("audit policy.toml --tag user:alice").ok(),
        "released: publisher",
    );

    let server = server.serve();
    assert_has(&directory(&server), "about-alice");
    for private in ["phone-alice", "a-draft", "mallory"] {
        assert_lacks(&directory(&server), private);
    }
    assert_has(&server.get(ALICE, "/me/").ok(), "a-draft");
    submit(&server, ALICE, "/me/publish", "withdraw=yes");
    assert_lacks(&directory(&server), "alice");
}

#[test]
fn a_hijacked_publisher_has_power_over_its_own_user_alone() {
    let server = profiles(|policy| replace(policy, "profiles_publisher.wasm", "aware.wasm"));
    let script =
        "difc raise user:alice; difc holds declassify=user:alice; difc declassify user:mallory";
    let outcomes = server.script(MALLORY, "/me/publish", script);
    assert_has(&outcomes[0], "!rule");
    assert_eq!(outcomes[1..], ["false", "ok"]);
    assert_eq!(
        server.script(ALICE, "/me/publish", script)[..2],
        ["ok", "true"]
    );
}

#[test]
fn bad_input_is_told_what_is_wrong() {
    let server = profiles(|policy| policy);
    let long = format!("about={}", "x".repeat(1001));
    for (response, status, why) in [
        (server.get(BOB, "/me/notes?q=%27"), 400, "The search failed"),
        (server.post(BOB, "/me/notes", "text=+"), 400, "Send a note"),
        (
            server.post(BOB, "/me/profile", &long),
            400,
            "at most 1000 bytes",
        ),
        (
            server.post(BOB, "/me/publish", ""),
            409,
            "Save your profile first",
        ),
        (server.get(BOB, "/me/publish"), 405, "POST"),
    ] {
        assert_eq!(response.status, status, "{response:?}");
        assert_has(&response.body, why);
    }
}

#[test]
fn a_person_signs_up_keeps_a_note_and_publishes_in_a_browser() {
    let (server, browser) = (
        example("profiles", "", |policy| policy).serve(),
        Browser::chromium(),
    );
    let visit = |path: &str| browser.visit(&format!("http://{}{path}", server.address));
    visit("/");
    browser.click(".button");
    browser.submit_login("alice", "her password");
    browser.shows("About you");
    browser.fill("[name=about]", "I play \"the\" <b>banjo</b>");
    browser.click("#save");
    eventually("the saved page", || {
        browser.evaluate("document.querySelector('[name=about]')?.defaultValue")
            == "I play \"the\" <b>banjo</b>"
    });
    browser.click("#publish");
    browser.shows("alice: I play \"the\" <b>banjo</b>");

    visit("/me/notes");
    browser.fill("[name=text]", "buy <i>strings</i>");
    browser.click("#add");
    browser.shows("buy <i>strings</i>");
    browser.click("[name=delete]");
    browser.shows("No notes found.");
    assert_lacks(&server.terminal(), "denied");
}
