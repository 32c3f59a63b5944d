//! After a migration each row has the label that it had, and what was public is the same for everyone.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use super::add;
use crate::support::*;

const SHOP: &str = "
    CREATE TABLE items (id INTEGER PRIMARY KEY, name UNIQUE, uuid);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, item REFERENCES items ON DELETE CASCADE, uuid);
    INSERT INTO items (name) VALUES ('seed');";
const LOWER_ITEMS: &str = "SELECT * FROM items WHERE name != 'hers' ORDER BY name";

crate::also_on_postgres!(
    a_random_value_is_computed_once_and_a_public_row_stays_public,
    users_go_on_writing_during_a_migration,
    a_reload_migrates_all_databases_or_none,
    a_backup_holds_the_rows_that_migrations_inserted,
);

fn shop() -> Server {
    let server = sql_site(SHOP, "").serve();
    server.sql(ANONYMOUS, "INSERT INTO items (name) VALUES ('a'), ('b')");
    server.sql(
        ALICE,
        "INSERT INTO items (name) VALUES ('hers')\nINSERT INTO orders (item) SELECT id FROM items",
    );
    server.sql(BOB, "INSERT INTO orders (item) VALUES (2)");
    server
}

#[track_caller]
fn migrate(server: &Server, sql: &str) {
    let number = server.list("migrations").len() + 1;
    add(server, &[(&format!("{number}.sql"), sql)]);
    assert!(server.reload(), "{}", server.terminal());
}

/// How many rows Alice and Bob keep.
fn kept(server: &Server) -> [u64; 2] {
    ["alice", "bob"].map(|name| {
        let listed = server
            .run(&format!("data list policy.toml --tag user:{name} --json"))
            .ok();
        let listed: serde_json::Value = serde_json::from_str(&listed).unwrap();
        listed["holdings"][0]["items"].as_u64().unwrap()
    })
}

#[test]
fn a_random_value_is_computed_once_and_a_public_row_stays_public() {
    let server = shop();
    for sql in [
        "UPDATE items SET uuid = hex(randomblob(4)); UPDATE orders SET uuid = (SELECT uuid FROM items WHERE id = item)",
        "CREATE TABLE new (id INTEGER PRIMARY KEY, name UNIQUE, uuid, made DEFAULT CURRENT_TIMESTAMP);
         INSERT INTO new (id, name, uuid) SELECT id, name, hex(randomblob(4)) FROM items;
         DROP TABLE items; ALTER TABLE new RENAME TO items;
         UPDATE orders SET uuid = items.uuid FROM items WHERE items.id = item",
    ] {
        migrate(&server, sql);
        let public = server.sql(ANONYMOUS, LOWER_ITEMS);
        assert_lacks(&public[0], "null");
        assert_eq!([ALICE, BOB, ROOT].map(|who| server.sql(who, LOWER_ITEMS)), [(); 3].map(|()| public.clone()));
        let joined = "SELECT count(*) FROM orders JOIN items USING (uuid)";
        assert_eq!([ALICE, BOB].map(|who| server.sql(who, joined).concat()), ["4", "1"]);
        assert_eq!(kept(&server), [5, 1]);
    }
    server.sql(ANONYMOUS, "UPDATE items SET uuid = 'restocked'");
    assert_eq!(
        server.sql(ALICE, "SELECT count(*) FROM items WHERE uuid = 'restocked'"),
        ["3"]
    );
}

#[test]
fn a_public_row_is_computed_from_public_rows_alone() {
    let server = shop();
    migrate(
        &server,
        "UPDATE items SET uuid = (SELECT count(*) FROM items) || '/' || (SELECT count(*) FROM orders)",
    );
    let all = "SELECT name, uuid FROM items ORDER BY name";
    assert_eq!(server.sql(ALICE, all), ["a|3/0;b|3/0;hers|4/4;seed|3/0"]);
    assert_eq!(server.sql(BOB, all), ["a|3/0;b|3/0;seed|3/0"]);
    assert_eq!(kept(&server), [5, 1]);
}

#[test]
fn a_new_seed_takes_no_id_or_key_from_a_guests_row() {
    let server = shop();
    migrate(
        &server,
        "INSERT INTO items (name) VALUES ('new'); INSERT INTO orders (item) VALUES (last_insert_rowid());
         INSERT OR IGNORE INTO items (name, uuid) VALUES ('a', 'ignored'), ('hers', 'public');",
    );
    let all = "SELECT name, uuid FROM items ORDER BY name\nSELECT name FROM orders JOIN items ON items.id = item WHERE orders.id = 1";
    assert_eq!(
        server.sql(BOB, all),
        ["a|null;b|null;hers|public;new|null;seed|null", "new"]
    );
    assert_eq!(
        server.sql(ALICE, all),
        ["a|null;b|null;hers|null;new|null;seed|null", "new"]
    );
}

#[test]
fn what_plain_sqlite_would_refuse_at_one_label_changes_nothing() {
    let server = shop();
    for sql in [
        "INSERT INTO items (name) VALUES ('hers')",
        "UPDATE items SET name = 'hers' WHERE name = 'a'",
        "UPDATE items SET uuid = 1 WHERE name IN ('a', 'hers'); CREATE UNIQUE INDEX one ON items (uuid)",
        "CREATE TABLE new (n UNIQUE); INSERT INTO new SELECT length(name) FROM items WHERE name > 'c'",
        // Plain SQLite takes this one, and then cannot write the rows.
        "ALTER TABLE orders ADD parsed AS (json('x' || item))",
    ] {
        add(
            &server,
            &[("2.sql", &format!("ALTER TABLE items ADD stars; {sql}"))],
        );
        assert!(!server.reload(), "{sql}");
        assert_eq!(
            server.sql(
                ALICE,
                ".columns SELECT * FROM items\nSELECT count(*) FROM orders"
            ),
            ["id|name|uuid", "4"]
        );
    }
    add(
        &server,
        &[(
            "2.sql",
            "INSERT INTO items (name) VALUES ('free'); CREATE UNIQUE INDEX one ON items (uuid)",
        )],
    );
    assert!(server.reload());
}

#[test]
fn a_deleted_public_parent_takes_each_users_children_with_it() {
    let server = shop();
    migrate(
        &server,
        "PRAGMA foreign_keys = ON; DELETE FROM items WHERE name = 'a'",
    );
    let count = "SELECT count(*) FROM orders";
    assert_eq!(
        [ALICE, BOB].map(|who| server.sql(who, count).concat()),
        ["3", "0"]
    );
}

#[test]
fn a_label_that_sees_several_keeps_only_its_own_rows() {
    let server = shop();
    server.sql(BOB, "INSERT INTO items (name) VALUES ('hers')");
    server.sql(ROOT, "INSERT INTO items (name) VALUES ('all')");
    migrate(
        &server,
        "UPDATE items SET uuid = (SELECT count(*) FROM items);
         CREATE TABLE new (name PRIMARY KEY, uuid); INSERT INTO new SELECT name, uuid FROM items;
         DROP TABLE items; ALTER TABLE new RENAME TO items",
    );
    assert_eq!(
        server.sql(
            ROOT,
            "SELECT name, uuid, difc_tags FROM items ORDER BY 1, 3"
        ),
        ["a|3|;all|6|user:*;b|3|;hers|4|user:alice;hers|4|user:bob;seed|3|"]
    );
}

#[test]
fn users_go_on_writing_during_a_migration() {
    let server = sql_site("CREATE TABLE t (n, m)", "").serve();
    for name in 0..60 {
        server.sql(user(&format!("u{name}")), "INSERT INTO t (n) VALUES (1)");
    }
    let slow = "WITH RECURSIVE c (i) AS (SELECT n UNION ALL SELECT i + 1 FROM c LIMIT 5000) SELECT max(i) FROM c";
    let (counts, is_done) = ([0, 0].map(AtomicU32::new), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for (who, count) in [ANONYMOUS, user("u0")].into_iter().zip(&counts) {
            let (server, is_done) = (&server, &is_done);
            scope.spawn(move || {
                while !is_done.load(SeqCst) && count.load(SeqCst) < 150 {
                    assert_eq!(server.sql(who, "INSERT INTO t (n) VALUES (2)"), ["ok"]);
                    count.fetch_add(1, SeqCst);
                    std::thread::sleep(std::time::Duration::from_millis(10));
                }
            });
        }
        add(&server, &[("2.sql", &format!("UPDATE t SET m = ({slow})"))]);
        let is_applied = server.reload();
        is_done.store(true, SeqCst);
        assert!(is_applied, "{}", server.terminal());
    });
    let total: u32 = counts.map(AtomicU32::into_inner).iter().sum();
    let counted = "SELECT sum(n = 2), sum(m = 5000), sum(m = 5001) > 0 FROM t";
    assert_eq!(server.sql(ROOT, counted), [format!("{total}|60|1")]);
}

#[test]
fn a_reload_migrates_all_databases_or_none() {
    let tables =
        "[database.default]\nmigrations = 'migrations'\n[database.other]\nmigrations = 'other'";
    let site = town(
        &[("app", "spin", "databases = ['default', 'other']")],
        tables,
    );
    for folder in ["migrations", "other"] {
        site.write(&format!("{folder}/1.sql"), NOTES);
    }
    let server = site.serve();
    server.sql(ALICE, ".open other\nINSERT INTO notes (body) VALUES ('x')");
    site.write("migrations/2.sql", "ALTER TABLE notes RENAME body TO text");
    for (function, columns) in [("json", "id|title|body"), ("upper", "id|title|text")] {
        site.write(
            "other/2.sql",
            format!("UPDATE notes SET body = {function}(body)"),
        );
        assert_eq!(server.reload(), function == "upper");
        assert_eq!(server.sql(ALICE, ".columns SELECT * FROM notes"), [columns]);
    }
}

#[test]
fn a_backup_holds_the_rows_that_migrations_inserted() {
    let schema =
        "CREATE TABLE teams (id PRIMARY KEY); INSERT INTO teams VALUES (hex(randomblob(8)));
        CREATE TABLE members (team REFERENCES teams);";
    let (server, join) = (
        sql_site(schema, "").serve(),
        "SELECT count(*), sum(team NOTNULL) FROM teams LEFT JOIN members ON team = id",
    );
    server.sql(ALICE, "INSERT INTO members SELECT id FROM teams");
    let archive = server.run("data export policy.toml").ok();
    let [new, used] = [(); 2].map(|()| {
        let site = on_sqlite(|| sql_site(schema, ""));
        site.write("archive", &archive);
        site
    });
    new.run("data import policy.toml archive").ok();
    assert_eq!(new.serve().sql(ALICE, join), ["1|1"]);
    assert_has(
        &new.run("data import policy.toml archive").ok(),
        "Imported 0 item(s)",
    );
    used.serve().sql(BOB, "INSERT INTO members VALUES (NULL)");
    assert_has(
        &used.run("data import policy.toml archive").stderr,
        "that a migration inserted",
    );
    used.run("data import policy.toml archive --overwrite").ok();
    assert_eq!(used.serve().sql(ALICE, join), ["1|1"]);
}

/// Gives what Alice gets from `look`, after the public label and she have written.
fn after(schema: &str, [public, hers]: [&str; 2], migration: &str, look: &str) -> Vec<String> {
    let server = sql_site_with(schema, "", "private_copies = ['t']").serve();
    for (who, lines) in [(ANONYMOUS, public), (ALICE, hers)] {
        assert!(server.sql(who, lines).iter().all(|line| line == "ok"));
    }
    migrate(&server, migration);
    server.sql(ALICE, look)
}

#[test]
fn a_row_whose_key_moves_stays_its_owners() {
    let schema = "CREATE TABLE t (name PRIMARY KEY); CREATE TABLE n (tag PRIMARY KEY REFERENCES t ON UPDATE CASCADE);";
    let rows = [
        "INSERT INTO t VALUES ('Red')",
        "INSERT INTO n VALUES ('Red')",
    ];
    let lower = "PRAGMA foreign_keys = ON; UPDATE t SET name = lower(name)";
    assert_eq!(
        after(schema, rows, lower, "SELECT tag, difc_tags FROM n"),
        ["red|user:alice"]
    );
    let rows = ["INSERT INTO t VALUES (1), (2)", "INSERT INTO t VALUES (3)"];
    let look = "SELECT name, difc_tags FROM t ORDER BY 1";
    assert_eq!(
        after(schema, rows, "UPDATE t SET name = name - 1", look),
        ["0|;1|;2|user:alice"]
    );
}

#[test]
fn a_copy_loses_none_of_a_users_rows_and_brings_back_no_deleted_one() {
    let schema = "CREATE TABLE T (id INTEGER PRIMARY KEY, k, v);";
    let rows = [
        "INSERT INTO t (k, v) VALUES ('theme', 'light')",
        "INSERT INTO t (k, v) VALUES ('theme', 'dark')",
    ];
    let copy = "CREATE TABLE kv (k PRIMARY KEY, v); INSERT OR REPLACE INTO kv SELECT k, v FROM t ORDER BY id;
        CREATE TABLE ones (n); INSERT INTO ones SELECT 1 FROM t";
    assert_eq!(
        after(
            schema,
            rows,
            copy,
            "SELECT v FROM kv\nSELECT count(*) FROM ones"
        ),
        ["dark", "2"]
    );
    let many = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 60) INSERT INTO t (k) SELECT i FROM n";
    let copy = "CREATE TABLE new (k, coin); INSERT INTO new SELECT k, abs(random() % 2) FROM t";
    assert_eq!(
        after(
            schema,
            [many, "DELETE FROM t WHERE k > 1"],
            copy,
            "SELECT k FROM new"
        ),
        ["1"]
    );
}

#[test]
fn a_row_that_was_only_hidden_returns_after_a_rebuild() {
    let server = sql_site(NOTES, "").serve();
    for who in [ALICE, ANONYMOUS] {
        server.sql(who, "INSERT INTO notes (title) VALUES ('same')");
    }
    migrate(
        &server,
        &format!("ALTER TABLE notes RENAME TO old; {NOTES} INSERT INTO notes SELECT * FROM old"),
    );
    let look = "SELECT count(*) FROM notes\nDELETE FROM notes\nSELECT id FROM notes";
    assert_eq!(server.sql(ALICE, look), ["1", "ok", "1"]);
}

#[test]
fn a_seed_reuses_no_public_id_and_its_triggers_reach_public_rows() {
    let schema = "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT); CREATE TABLE counts (n); CREATE TABLE events (a);
        CREATE TRIGGER counted AFTER INSERT ON events BEGIN UPDATE counts SET n = n + 1; END;";
    let rows = [
        "INSERT INTO t DEFAULT VALUES\nDELETE FROM t\nINSERT INTO counts VALUES (0)",
        "SELECT 1 WHERE 0",
    ];
    let seeds = "INSERT INTO t DEFAULT VALUES; CREATE TABLE between_them (a); INSERT INTO events VALUES (1)";
    assert_eq!(
        after(schema, rows, seeds, "SELECT id, n FROM t, counts"),
        ["2|1"]
    );
}
