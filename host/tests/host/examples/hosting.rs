//! `policies/hosting.toml`.

use super::{behind_proxy, example, replace, unlabelled};
use crate::support::*;

const MALLORY: Who<'_> = user("mallory");
const ACME: &str = "host: acme.localhost:8080\r\n";
const GLOBEX: &str = "host: globex.localhost\r\n";
const FILES: &str = "host: files.localhost\r\n";

fn hosting(edit: impl Fn(String) -> String) -> Server {
    example("hosting", "", |policy| edit(behind_proxy(policy))).serve()
}

/// One server with one memory, and one folder for all users.
fn unprotected(policy: String) -> String {
    let policy = replace(
        unlabelled(policy),
        "reuse = \"connection\"",
        "reuse = \"label\"",
    );
    replace(policy, "/{auth.user}", "")
}

fn visit(server: &Server, site: &str, method: &str, path: &str, body: &str) -> Response {
    server.connect().ask(ANONYMOUS, method, path, site, body)
}

fn file(server: &Server, who: Who<'_>, method: &str, path: &str, body: &str) -> Response {
    server.connect().ask(who, method, path, FILES, body)
}

#[test]
fn each_site_has_its_own_pages_and_its_own_inbox() {
    let server = hosting(|policy| policy);
    assert_has(&visit(&server, ACME, "GET", "/", "").ok(), "Anvils");
    assert_has(
        &visit(&server, GLOBEX, "GET", "/index.html", "").ok(),
        "Globes",
    );
    assert_eq!(
        visit(&server, ACME, "GET", "/style.css", "").header("content-type"),
        Some("text/css")
    );
    visit(
        &server,
        ACME,
        "POST",
        "/contact",
        "message=one+anvil%0Aplease",
    )
    .ok();
    assert_eq!(
        server.read(".difc/hosting/inboxes/acme/messages"),
        "\"one anvil\\nplease\"\n"
    );
    for (site, method, path, body, status) in [
        (ACME, "GET", "/missing", "", 404),
        (ACME, "PUT", "/index.html", "", 405),
        (ACME, "POST", "/contact", "message=", 400),
        (ACME, "POST", "/contact", &"x".repeat(16_385), 413),
        (ACME, "POST", "/echo?length=65537", "", 400),
        ("host: other.localhost\r\n", "GET", "/", "", 404),
    ] {
        assert_eq!(
            visit(&server, site, method, path, body).status,
            status,
            "{method} {path}"
        );
    }
    assert_lacks(&server.terminal(), "warning");
}

/// What an over-read at Globex finds after a message to `site`, which `shares_connection` with it or not.
fn over_read_after_message(server: &Server, site: &str, shares_connection: bool) -> String {
    let (mut attacker, mut other) = (server.connect(), server.connect());
    let victim = if shares_connection {
        &mut attacker
    } else {
        &mut other
    };
    victim
        .ask(ANONYMOUS, "POST", "/contact", site, "message=card-4111")
        .ok();
    attacker
        .ask(ANONYMOUS, "POST", "/echo?length=65536", GLOBEX, "hi")
        .ok()
}

#[test]
fn a_faulty_handler_finds_nothing_of_another_site_or_another_connection() {
    // Through a proxy, each of these anonymous requests would count as a connection of its own.
    let server = example("hosting", "", |policy| policy).serve();
    for (site, shares_connection) in [(ACME, false), (ACME, true), (GLOBEX, false)] {
        let loot = over_read_after_message(&server, site, shares_connection);
        assert_eq!(loot.trim_end_matches('\0'), "hi");
    }
    assert!(over_read_after_message(&server, GLOBEX, true).contains("card-4111"));
}

#[test]
fn the_faulty_handler_finds_another_sites_data_in_a_shared_instance() {
    assert!(over_read_after_message(&hosting(unprotected), ACME, false).contains("card-4111"));
}

#[test]
fn a_hijacked_handler_reaches_its_own_sites_inbox_and_no_other() {
    let attack = |server: Server, site: &str| {
        server.write(".difc/hosting/inboxes/acme/messages", "card-4111");
        let path = "/inboxes/acme.localhost/messages";
        let headers = format!("{site}x-script: file read {path}; file write {path} forged\r\n");
        server
            .connect()
            .ask(ANONYMOUS, "GET", "/", &headers, "")
            .lines()
    };
    let hijack = |policy| replace(policy, "hosting.wasm", "probe.wasm");
    assert_eq!(attack(hosting(hijack), GLOBEX), ["!access", "!access"]);
    assert_eq!(attack(hosting(hijack), ACME), ["card-4111", "ok"]);
    assert_eq!(
        attack(hosting(|policy| unprotected(hijack(policy))), GLOBEX),
        ["card-4111", "ok"]
    );
}

#[test]
fn a_user_stores_lists_moves_and_deletes_files() {
    let server = hosting(|policy| policy);
    let alice = |method, path, body| file(&server, ALICE, method, path, body);
    let long = "0123456789".repeat(50_000);
    alice("MKCOL", "/papers", "").ok();
    alice("PUT", "/a%20draft", &long).ok();
    assert_eq!(alice("GET", "/", "").ok(), "a draft\t500000\npapers/\n");
    alice("MOVE", "/a%20draft?to=/papers/final", "").ok();
    assert!(alice("GET", "/papers/final", "").ok() == long);
    assert_eq!(
        alice("GET", "/papers/final?offset=3&length=4", "").ok(),
        "3456"
    );
    for (method, path, status) in [
        ("GET", "/a%20draft", 404),
        ("GET", "/papers/final?offset=first", 400),
        ("PUT", "/nowhere/file", 404),
        ("DELETE", "/papers", 409),
        ("MOVE", "/papers", 405),
    ] {
        assert_eq!(alice(method, path, "").status, status, "{method} {path}");
    }
    assert_eq!(file(&server, BOB, "GET", "/papers/final", "").status, 404);
    assert_eq!(
        file(&server, ANONYMOUS, "GET", "/papers/final", "").status,
        401
    );
    alice("DELETE", "/papers/final", "").ok();
    alice("DELETE", "/papers", "").ok();
    assert_eq!(alice("GET", "/", "").ok(), "\n");
}

/// What Mallory's over-read finds, and Alice's diary after Mallory has tried to move a file onto it.
fn attack_the_store(server: &Server) -> (String, String) {
    file(
        server,
        MALLORY,
        "PUT",
        "/plans",
        &format!("{:>60}", "plans-of-mallory"),
    )
    .ok();
    file(server, MALLORY, "PUT", "/bait", "x").ok();
    file(server, ALICE, "PUT", "/diary", "the diary-of-alice").ok();
    let loot = file(server, MALLORY, "GET", "/bait?length=65536", "").ok();
    for way in ["../alice/diary", "../../alice/alice/diary"] {
        file(server, MALLORY, "MOVE", &format!("/bait?to={way}"), "");
    }
    (
        loot.replace('\0', ""),
        file(server, ALICE, "GET", "/diary", "").ok(),
    )
}

#[test]
fn one_users_file_operations_neither_find_nor_change_anothers_data() {
    let (loot, diary) = attack_the_store(&hosting(|policy| policy));
    assert_has(&loot, "plans-of-mallory");
    assert_lacks(&loot, "alice");
    assert_eq!(diary, "the diary-of-alice");
}

#[test]
fn they_do_both_in_a_store_that_users_share() {
    let (loot, diary) = attack_the_store(&hosting(unprotected));
    assert_has(&loot, "diary-of-alice");
    assert_eq!(diary, "x");
}
