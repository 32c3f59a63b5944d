//! Each recipe in `docs/how-to/recipes.md` loads with no warning, and does what the page says.

use super::markdown::Page;
use crate::support::*;

const DENIED: &str = "!";

/// Serves the page's first policy and one recipe, with the probe as each component.
fn recipe(heading: &str) -> (Server, Peer) {
    let (page, peer) = (Page::read("docs/how-to/recipes.md"), Peer::start());
    let under = |heading| {
        let mut blocks = page.blocks_in("toml");
        &blocks.find(|block| block.section == heading).unwrap().text
    };
    let policy = format!("{}\n{}", under("Recipes"), under(heading))
        .replace("app.wasm", "probe.wasm")
        .replace("headcount.wasm", "probe.wasm")
        .replace("https://api.example.com", &peer.url);
    let site = Site::new(&policy).env("API_KEY", "the-key");
    site.write("salaries/ceo", SALARY);
    let server = site.serve();
    assert_lacks(&server.terminal(), "warning");
    (server, peer)
}

fn member(name: &'static str, groups: &'static str) -> Who<'static> {
    Who {
        groups,
        ..user(name)
    }
}

#[track_caller]
fn last(server: &Server, who: Who<'_>, path: &str, script: &str) -> String {
    server.script(who, path, script).pop().unwrap()
}

#[test]
fn each_user_has_a_folder() {
    let (server, _) = recipe("A folder for each user");
    server.script(ALICE, "/files", "file write /home/a ring");
    assert_eq!(last(&server, ALICE, "/files", "file read /home/a"), "ring");
    assert!(last(&server, BOB, "/files", "file read /home/a").starts_with(DENIED));
}

#[test]
fn a_team_shares_a_view_that_outsiders_are_refused() {
    let (server, _) = recipe("Teams");
    let (alice, bob) = (member("alice", "red"), member("bob", "red"));
    server.script(alice, "/me", "kv set default own a");
    server.script(alice, "/teams/red", "kv set default plan a");
    assert_eq!(last(&server, bob, "/teams/red", "kv keys default"), "plan");
    assert_eq!(server.get(member("eve", "blue"), "/teams/red").status, 403);
}

#[test]
fn staff_see_one_user_at_a_time_and_others_are_refused() {
    let (server, _) = recipe("Staff who may see any user");
    server.script(ALICE, "/me", "kv set default alices a");
    server.script(BOB, "/me", "kv set default bobs b");
    let sam = member("sam", "support");
    let seen = last(&server, sam, "/support/alice", "kv keys default");
    assert_eq!(seen, "alices");
    assert_eq!(server.get(BOB, "/support/alice").status, 403);
}

#[test]
fn all_read_the_catalogue_and_only_an_editor_writes_it() {
    let (server, _) = recipe("Data that all read and few write");
    server.script(member("ed", "editors"), "/edit", "kv set catalogue pen 5");
    assert_eq!(server.get(BOB, "/edit").status, 403);
    assert!(last(&server, BOB, "/shop", "kv set catalogue pen 0").starts_with(DENIED));
    assert_eq!(
        last(&server, ANONYMOUS, "/shop", "kv get catalogue pen"),
        "5"
    );
}

#[test]
fn only_the_role_is_shown_the_secret() {
    let (server, _) = recipe("A secret for one role");
    assert_eq!(last(&server, HANNAH, "/reports", READ_SALARY), SALARY);
    assert!(last(&server, ALICE, "/reports", READ_SALARY).starts_with(DENIED));
}

#[test]
fn label_creep_closes_the_network_after_the_read_and_not_before() {
    let (server, peer) = recipe("A secret for one role");
    let fetch = format!("http GET {}/rates", peer.url);
    let crept = last(
        &server,
        HANNAH,
        "/reports",
        &format!("{READ_SALARY}; {fetch}"),
    );
    assert!(crept.starts_with(DENIED) && peer.visits().is_empty());
    let reordered = last(
        &server,
        HANNAH,
        "/reports",
        &format!("{fetch}; {READ_SALARY}"),
    );
    assert_eq!((reordered.as_str(), peer.visits().len()), (SALARY, 1));
}

#[test]
fn the_third_party_gets_the_key_and_only_the_allowed_call() {
    let (server, peer) = recipe("A third party that may have users' data");
    let post = |path| format!("http POST {}{path} hello", peer.url);
    assert!(last(&server, ALICE, "/translate", &post("/v1/save")).starts_with(DENIED));
    assert!(!last(&server, ALICE, "/translate", &post("/v1/translate")).starts_with(DENIED));
    assert_has(&peer.heard(), "authorization: Bearer the-key");
    assert_lacks(&peer.heard(), "/v1/save");
}

#[test]
fn the_total_is_published_only_through_its_declassifier() {
    let (server, _) = recipe("Publishing a total");
    assert!(last(&server, ANONYMOUS, "/about", READ_SALARY).starts_with(DENIED));
    let ask = format!("visit headcount [{READ_SALARY}]");
    assert_eq!(last(&server, ANONYMOUS, "/about", &ask), SALARY);
    assert_has(&server.run("audit policy.toml").ok(), "released: headcount");
}
