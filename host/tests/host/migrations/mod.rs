//! A database's schema, and taking every label's rows from one to the next.

mod confinement;
mod labelled;
mod tools;
mod upgrade;

use crate::support::*;

const SERVE: &str = "serve policy.toml --addr 127.0.0.1:0";
const ALL: &str = "SELECT * FROM notes ORDER BY title";

/// Has a public row, one of Alice's, and her own copy of another public one.
fn in_use() -> Server {
    let mut server = sql_site_with(NOTES, "", COPY_NOTES).serve();
    server.sql(
        ANONYMOUS,
        "INSERT INTO notes VALUES (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x')",
    );
    server.sql(ALICE, "UPDATE notes SET body = 'y' WHERE id = 2\nDELETE FROM notes WHERE id = 3\nINSERT INTO notes VALUES (4, 'd', 'y')");
    server.stop();
    server
}

/// Writes each file, with its name from the folder of migrations.
fn add(site: &Site, files: &[(&str, &str)]) {
    for (name, text) in files {
        site.write(&format!("migrations/{name}"), text);
    }
}

#[track_caller]
fn refusal(site: &Site, command: &str) -> String {
    let refused = site.run(command);
    assert_eq!(refused.status, 2, "{}", refused.stderr);
    refused.stderr
}

#[test]
fn each_file_is_applied_once_and_in_order() {
    let site = sql_site(NOTES, "");
    site.write(
        "migrations/10_last.sql",
        "\u{feff}UPDATE notes SET body = body || '!';\r\n",
    );
    site.write(
        "migrations/2_seed.sql",
        "INSERT INTO notes VALUES (1, 'привет', 'hi')",
    );
    site.write("migrations/2_seed.down.sql", "DELETE FROM notes");
    site.write("migrations/README.md", "not SQL");
    for _ in 0..2 {
        assert_eq!(site.serve().sql(ALICE, ALL), ["1|привет|hi!"]);
    }
}

#[test]
fn a_later_migration_reaches_every_labels_rows_and_mixes_none() {
    let site = in_use();
    site.write(
        "migrations/2.sql",
        "ALTER TABLE notes ADD stars DEFAULT 5; CREATE INDEX by_stars ON notes (stars);",
    );
    assert_eq!(site.serve().sql(ALICE, ALL), ["1|a|x|5;2|b|y|5;4|d|y|5"]);
    site.write(
        "migrations/3.sql",
        "CREATE TABLE new (title TEXT PRIMARY KEY, seen);
         INSERT INTO new SELECT title, (SELECT group_concat(body, '') FROM notes) FROM notes;
         DROP TABLE notes; ALTER TABLE new RENAME TO notes;",
    );
    let server = site.serve();
    assert_eq!(
        [ALICE, BOB].map(|who| server.sql(who, ALL).concat()),
        ["a|xxx;b|xyy;d|xyy", "a|xxx;b|xxx;c|xxx"]
    );
}

#[test]
fn a_migration_that_fails_on_one_labels_rows_changes_nothing() {
    let site = in_use();
    site.write(
        "migrations/2.sql",
        "ALTER TABLE notes ADD stars; CREATE UNIQUE INDEX one ON notes (body) WHERE body = 'y';",
    );
    assert_has(&refusal(&site, SERVE), "so nothing was changed");
    assert_has(
        &site.run("audit policy.toml --show user:*").ok(),
        "on the rows that {user:alice} sees: 2.sql, line 1: UNIQUE constraint failed: notes.body",
    );
    std::fs::remove_file(site.path("migrations/2.sql")).unwrap();
    assert_eq!(site.serve().sql(ALICE, ALL), ["1|a|x;2|b|y;4|d|y"]);
}

#[test]
fn a_migration_sees_the_rows_of_earlier_ones() {
    let site = sql_site(
        "CREATE TABLE roles (id INTEGER PRIMARY KEY, name); INSERT INTO roles VALUES (7, 'admin')",
        "",
    );
    site.serve().stop();
    add(
        &site,
        &[(
            "2.sql",
            "CREATE TABLE grants (role NOT NULL); INSERT INTO grants VALUES ((SELECT id FROM roles))",
        )],
    );
    assert_eq!(site.serve().sql(BOB, "SELECT * FROM grants"), ["7"]);
    add(&site, &[("3.sql", "CREATE TABLE three AS VALUES (3)")]);
    assert_eq!(site.serve().sql(BOB, "SELECT * FROM three"), ["3"]);
}

#[test]
fn an_addition_that_can_fail_on_a_row_is_tried_on_each() {
    let site = sql_site("CREATE TABLE t (body TEXT) STRICT", "");
    site.serve().sql(ALICE, "INSERT INTO t VALUES ('not JSON')");
    for addition in [
        "CREATE INDEX i ON t (json(body))",
        "CREATE INDEX i ON t (body) WHERE json(body)",
        "ALTER TABLE t ADD c TEXT NOT NULL DEFAULT NULL",
        "ALTER TABLE t ADD c TEXT DEFAULT CURRENT_TIMESTAMP",
        "ALTER TABLE t ADD c INT DEFAULT (random())",
        "ALTER TABLE t ADD c INT DEFAULT 'text'",
    ] {
        add(&site, &[("2.sql", addition)]);
        assert_has(&refusal(&site, SERVE), "so nothing was changed");
    }
    add(
        &site,
        &[(
            "2.sql",
            "CREATE INDEX i ON t (lower(body)); ALTER TABLE t ADD c INT NOT NULL DEFAULT -1",
        )],
    );
    assert_eq!(site.serve().sql(ALICE, "SELECT * FROM t"), ["not JSON|-1"]);
}

#[test]
fn a_bad_folder_of_migrations_is_refused_by_name() {
    let site = in_use();
    for (file, text, command, cause) in [
        (
            "2.sql",
            "SELECT 1;\nCREATE TABEL t (a);",
            "check",
            "2.sql, line 2: near \"TABEL\": syntax error",
        ),
        (
            "2.sql",
            "CREATE VIRTUAL TABLE t USING rtree (id, a, b);",
            "check",
            "virtual tables other than FTS5's are not supported",
        ),
        (
            "0.sql",
            "SELECT 1;",
            "serve",
            "1_first.sql has been applied, and now comes after 0.sql",
        ),
        (
            "1_first.sql",
            "CREATE TABLE other (a);",
            "serve",
            "1_first.sql has been applied, and has changed since",
        ),
    ] {
        site.write(&format!("migrations/{file}"), text);
        let refused = site.run(&format!("{command} policy.toml"));
        assert_eq!(refused.status, 2);
        assert_has(&refused.stderr, cause);
        std::fs::remove_file(site.path(&format!("migrations/{file}"))).unwrap();
    }
    std::fs::remove_dir(site.path("migrations")).unwrap();
    assert_has(
        &site.check().stderr,
        "migrations: No such file or directory",
    );
}

#[test]
fn a_guest_can_reach_neither_the_migrations_nor_the_databases_files() {
    for (host, cause) in [
        ("migrations", "holds the migrations of [database.default]"),
        (".difc/store.databases", "holds the store's databases"),
    ] {
        let refused = sql_site(
            NOTES,
            &format!("[mount.more]\nhost = '{host}'\nguest = '/more'\nwritable = true"),
        )
        .check();
        assert_has(&refused.stderr, cause);
    }
}
