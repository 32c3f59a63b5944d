//! A route with `{auth.readable}`.

use super::*;

crate::also_on_postgres!(it_reads_all_that_its_user_may_and_writes_nothing);

const IN_RED: Who<'_> = Who {
    user: Some("bob"),
    groups: "red",
};

#[test]
fn it_reads_all_that_its_user_may_and_writes_nothing() {
    let server = site("").serve();
    let [shared, offered] = ["shared", "offered"].map(|name| server.make(ALICE, name));
    server.share(ALICE, &shared, BOB, "writer");
    server.act(
        ALICE,
        json!({ "act": "share", "tag": offered.tag, "user": "bob", "right": "reader" }),
    );
    for (who, path, word) in [
        (ALICE, &*shared.path, "shared"),
        (ALICE, &offered.path, "offered"),
        (ALICE, "/mine", "hers"),
        (BOB, "/mine", "his"),
        (IN_RED, "/teams/red", "team"),
    ] {
        server.script(who, path, &format!("kv set default {word} x"));
        server
            .post(
                who,
                &format!("{path}/sql"),
                &format!("INSERT INTO notes (title) VALUES ('{word}')"),
            )
            .ok();
    }
    server.steps(
        IN_RED,
        "/all",
        &[
            ("kv keys default", "his,shared,team"),
            ("kv set default k v", "!…"),
        ],
    );
    server.says("its route has `{auth.readable}`");
    let sql = "SELECT group_concat(title ORDER BY title) FROM notes\nINSERT INTO notes (title) VALUES ('x')";
    assert_eq!(
        server.post(IN_RED, "/all/sql", sql).lines(),
        ["his,shared,team", DENIED]
    );
    assert_eq!(server.last(BOB, "/all", "kv keys default"), "his,shared");
    server.unshare(ALICE, &shared, BOB).ok();
    assert_eq!(server.last(BOB, "/all", "kv keys default"), "his");
}

#[test]
fn a_link_to_the_root_of_one_of_its_parts_needs_no_question() {
    let server = site("").serve();
    let (own, strangers) = (
        server.make(BOB, "his").path,
        server.make(MALLORY, "hers").path,
    );
    let is_direct = |page: &str, link: &str| {
        let script = format!(
            "reply header content-type text/html; reply head; reply write <a/href='{link}'>"
        );
        let page = server.try_script(IN_RED, page, &script).ok();
        assert_has(&page, "href");
        !page.contains("/_difc/leave")
    };
    for link in [&own, "/teams/red", "/_difc/me"] {
        assert!(is_direct("/all", link), "{link}");
    }
    let (with_query, with_escape) = (format!("{own}?secret"), "/teams/%72ed");
    for link in [
        &strangers,
        "/teams/secret",
        &with_query,
        with_escape,
        "/_difc/me/join/doc:1/secret",
    ] {
        assert!(!is_direct("/all", link), "{link}");
    }
    assert!(!is_direct("/mine", &own));
}
