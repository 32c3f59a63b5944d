//! What is deleted costs nothing, and a deletion that hides a lower entry is kept (rule 12).

use crate::support::*;

crate::also_on_postgres!(
    a_label_may_set_and_delete_keys_for_ever,
    a_label_may_store_and_delete_privileges_for_ever,
    taken_messages_leave_nothing,
    a_full_label_may_hide_lower_entries,
    a_deletion_is_stored_only_for_a_value_that_its_writer_sees,
    a_deletion_is_dropped_once_it_hides_nothing,
    a_deletion_outlasts_the_sweep_of_a_guest_that_sees_less,
    a_swap_fails_if_the_key_was_deleted_or_set_again,
    a_swap_succeeds_if_the_key_is_still_missing,
    a_backup_keeps_a_deletion,
);

const SMALL: &str = "limits.storage = '1KB'\nclearance = ['user:*', 'team:*']";

/// Rows of format 1. Alice has 601 deletions, of which one hides a value, and 600 users have a key.
const FILLED: &str = "
    CREATE TEMPORARY TABLE numbers AS
        WITH RECURSIVE up (n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM up WHERE n < 699) SELECT n FROM up;
    INSERT INTO shares (bucket, secrecy, integrity, entries, bytes)
        VALUES ('default', '', '', 1, 71), ('default', 'user:alice', '', 602, 40938), ('\tcookies', 'user:alice', '', 2, 160);
    INSERT INTO entries VALUES
        (1, CAST('hidden' AS BLOB), 1, CAST('v' AS BLOB)),
        (2, CAST('hidden' AS BLOB), 2, NULL),
        (2, CAST('own' AS BLOB), 3, CAST('v' AS BLOB)),
        (3, CAST('a' AS BLOB), 4, CAST('999999999999' AS BLOB)),
        (3, CAST('b' AS BLOB), 5, CAST('999999999999=value' AS BLOB));
    INSERT INTO entries SELECT 2, CAST('d' || n AS BLOB), n, NULL FROM numbers;
    INSERT INTO shares (bucket, secrecy, integrity, entries, bytes)
        SELECT 'default', 'team:' || n || ', user:' || n, '', 1, 69 FROM numbers ORDER BY n;
    INSERT INTO entries SELECT n - 96, CAST('u' || n AS BLOB), 1000 + n, CAST('v' AS BLOB) FROM numbers";

/// `lines` go into the domain `app`.
fn site(lines: &str) -> Site {
    let lines = format!("buckets = ['default', 'mine']\n{lines}");
    let tables = "[bucket.mine]\nsecrecy = ['user:{auth.user}']\n[mailbox.box]";
    town(&[("app", "aware", &lines)], tables)
}

/// The number of rows that the store holds for buckets.
fn rows(site: &Site) -> u32 {
    // On PostgreSQL, the first write makes the host keep a key of its own.
    let own = "SELECT id FROM shares WHERE bucket LIKE '_logins'";
    let counts = [
        ("shares", "id"),
        ("share_keys", "share"),
        ("entries", "share"),
    ]
    .map(|(table, share)| format!("(SELECT count(*) FROM {table} WHERE {share} NOT IN ({own}))"));
    site.count_in_store(&counts.join(" + "))
}

fn deletions(site: &Site) -> u32 {
    site.count_in_store("count(*) FROM entries WHERE value IS NULL")
}

/// Runs `script` for 50 values of `#`, and checks that every command succeeds.
fn churn(server: &Server, path: &str, script: &str) {
    let all: Vec<_> = (0..50)
        .map(|n| script.replace('#', &n.to_string()))
        .collect();
    let lines = server.script(ALICE, path, &all.join("; "));
    assert!(lines.iter().all(|line| !line.starts_with('!')), "{lines:?}");
}

#[test]
fn a_label_may_set_and_delete_keys_for_ever() {
    let server = site(SMALL).serve();
    for (path, bucket) in [
        ("/app", "default"),
        ("/my/app", "default"),
        ("/my/app", "mine"),
    ] {
        let script =
            format!("kv set {bucket} k# v; kv delete {bucket} k#; kv delete-many {bucket} never#");
        churn(&server, path, &script);
        assert_eq!(rows(&server), 0);
        assert_has(
            &server.last(ALICE, path, &format!("kv fill {bucket} 50")),
            "limits.storage",
        );
    }
}

#[test]
fn a_label_may_store_and_delete_privileges_for_ever() {
    let server = site(SMALL).serve();
    let script = "difc tag; difc pickle default k# all=$; difc pickle default k# -";
    churn(&server, "/my/app", script);
    assert_eq!(rows(&server), 0);
}

#[test]
fn taken_messages_leave_nothing() {
    let server = site(&format!("{SMALL}\nsends = ['box']\nreceives = ['box']")).serve();
    let script =
        "difc sender box; difc receiver box; repeat 50 [difc send box hello; difc receive box.in]";
    assert_eq!(server.last(ALICE, "/app", script), "ok|hello");
    assert_eq!(rows(&server), 0);
}

#[test]
fn a_full_label_may_hide_lower_entries() {
    let server = site(SMALL).serve();
    server.steps(ALICE, "/app", &[("kv fill default 4", "ok")]);
    server.steps(
        ALICE,
        "/my/app",
        &[
            ("kv set-sized default big 900", "ok"),
            ("kv delete-many default k00000 k00001 k00002", "ok"),
            ("kv keys default", "big,k00003"),
            ("kv set-sized default big 930", "ok"),
        ],
    );
    assert_has(
        &server.last(ALICE, "/my/app", "kv set default k00000 v"),
        "limits.storage",
    );
}

#[test]
fn a_deletion_is_stored_only_for_a_value_that_its_writer_sees() {
    let server = site("").serve();
    server.script(ALICE, "/app", "kv set default public old");
    server.script(BOB, "/my/app", "kv set default his secret");
    server.script(
        ALICE,
        "/my/app",
        "kv delete-many default public his nobodys",
    );
    server.script(
        ALICE,
        "/app",
        "kv set default public new; kv set default his new; kv set default nobodys new",
    );
    assert_eq!(
        server.last(ALICE, "/my/app", "kv keys default"),
        "his,nobodys"
    );
    assert_eq!(deletions(&server), 1);
}

#[test]
fn a_deletion_is_dropped_once_it_hides_nothing() {
    let server = site("").serve();
    server.script(ALICE, "/app", "kv set default kept v");
    server.script(ALICE, "/my/app", "kv delete default kept");
    for number in 0..30 {
        server.script(ALICE, "/app", &format!("kv set default job{number} v"));
        server.script(ALICE, "/my/app", &format!("kv delete default job{number}"));
        server.script(ALICE, "/app", &format!("kv delete default job{number}"));
    }
    assert_eq!(deletions(&server), 2);
    assert_eq!(server.last(ALICE, "/my/app", "kv get default kept"), "none");
}

#[test]
fn a_deletion_outlasts_the_sweep_of_a_guest_that_sees_less() {
    let high = "buckets = ['b']\nintegrity = ['checked']";
    let trusting = format!("{high}\nendorse_inputs = ['checked']");
    let domains = [
        ("low", "aware", "buckets = ['b']\nintegrity = []"),
        ("high", "aware", high),
        ("trusting", "aware", &trusting),
    ];
    let site = town(&domains, "");
    let run = |domain, script| site.run_script(domain, script).ok();
    run("low", "kv set b k low");
    assert_eq!(run("trusting", "kv get b k; kv delete b k"), "low|ok\n");
    assert_eq!(run("high", "kv get b k; kv delete b other"), "none|ok\n");
    assert_eq!(run("trusting", "kv get b k"), "none\n");
    run("low", "kv delete b k");
    run("trusting", "kv delete b other");
    assert_eq!(rows(&site), 0);
}

#[test]
fn a_swap_fails_if_the_key_was_deleted_or_set_again() {
    let server = site("").serve();
    server.script(ALICE, "/app", "kv set default lower v");
    server.steps(
        ALICE,
        "/my/app",
        &[
            ("kv set default k v", "ok"),
            ("kv swap default k mine delete v", "!now v"),
            ("kv swap default k mine delete", "!now none"),
            ("kv swap default lower mine delete", "!now none"),
            // The guest has seen a value, so it may have built on one that is gone.
            ("kv swap default k mine v current delete", "!now none"),
            ("kv get-many default k lower", "none,none"),
        ],
    );
}

#[test]
fn a_swap_succeeds_if_the_key_is_still_missing() {
    let server = site("").serve();
    server.script(ALICE, "/app", "kv set default lower v");
    server.steps(
        ALICE,
        "/my/app",
        &[
            ("kv swap default a mine current", "ok"),
            ("kv swap default b mine v delete current", "ok"),
            ("kv delete default lower", "ok"),
            ("kv swap default lower mine delete current", "ok"),
            ("kv get-many default a b lower", "mine,mine,mine"),
        ],
    );
}

#[test]
fn a_backup_keeps_a_deletion() {
    let server = site("").serve();
    server.script(ALICE, "/app", "kv set default k v");
    server.script(ALICE, "/my/app", "kv delete default k");
    let read = || server.last(ALICE, "/my/app", "kv get default k");
    server
        .run("data export policy.toml --tag user:alice -o hers.jsonl")
        .ok();
    server
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    assert_eq!(read(), "v");
    server.run("data import policy.toml hers.jsonl").ok();
    assert_eq!(read(), "none");
}

#[test]
fn a_store_that_format_1_filled_with_deletions_is_no_longer_full() {
    let site = site(SMALL);
    site.write(".difc/store.db", "");
    let store = rusqlite::Connection::open(site.path(".difc/store.db")).unwrap();
    store
        .execute_batch(include_str!("fixtures/store-1.sql"))
        .unwrap();
    let empty = "DELETE FROM entries; DELETE FROM shares; UPDATE clock SET sequence = 10000";
    store.execute_batch(&format!("{empty}; {FILLED}")).unwrap();
    drop(store);
    assert_upgraded(&site);
}

#[test]
fn a_store_on_postgres_that_format_1_filled_with_deletions_is_no_longer_full() {
    let postgres = Postgres::start();
    postgres.choose();
    let tables = include_str!("fixtures/store-1-postgres.sql");
    let filled = FILLED.replace("BLOB", "bytea");
    postgres.query(&format!(
        "{tables}; SELECT setval('clock', 10000); {filled}"
    ));
    assert_upgraded(&site(SMALL));
}

fn assert_upgraded(site: &Site) {
    let server = site.serve();
    let live_cookie = 64 + 1 + 18;
    assert_eq!(
        site.count_in_store("bytes FROM shares WHERE id = 3"),
        live_cookie
    );
    server.steps(
        ALICE,
        "/my/app",
        &[
            ("kv keys default", "own"),
            ("kv set-sized default new 850", "ok"),
        ],
    );
    assert_has(
        &server.last(ALICE, "/my/app", "kv set default more v"),
        "limits.storage",
    );
    let keys = server.last(
        ROOT,
        "/app",
        "difc raise team:*,user:100,user:699; kv keys default",
    );
    assert_eq!(keys, "hidden,u100,u699");
    churn(&server, "/my/app", "kv delete default never");
    assert_eq!(site.count_in_store("entries FROM shares WHERE id = 2"), 3);
    assert_eq!(server.last(ALICE, "/my/app", "kv keys default"), "new,own");
}
