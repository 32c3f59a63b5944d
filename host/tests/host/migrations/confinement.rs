//! A migration is as untrusted as a guest.

use super::{ALL, SERVE, add, in_use, refusal};
use crate::support::*;

const CHECK: &str = "check policy.toml";
const SECRET: &str = "her-diary";
const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
const QUOTES_A_ROW: &str = "UPDATE notes SET body = json_extract('{}', body)";

/// Alice alone has a row.
fn with_secret(lines: &str) -> Server {
    let server = sql_site(NOTES, lines).serve();
    server.sql(
        ALICE,
        &format!("INSERT INTO notes VALUES (1, 'a', '{SECRET}')"),
    );
    server
}

fn allow_briefly(site: &Site) {
    let folder = "migrations = 'migrations'";
    site.edit(
        "policy.toml",
        folder,
        &format!("{folder}\nmigration_timeout = '1s'"),
    );
}

#[test]
fn a_migration_reaches_nothing_but_its_own_copy() {
    let site = in_use();
    let files = || ["", ".difc", ".difc/store.databases"].map(|folder| site.list(folder));
    let before = files();
    for (sql, cause) in [
        (
            "ATTACH 'side.db' AS s; CREATE TABLE s.t AS SELECT * FROM notes",
            "ATTACH is not",
        ),
        ("ATTACH 'side' || '.db' AS s", "ATTACH is not"),
        (
            "ATTACH '.difc/store.databases/default.db' AS s",
            "ATTACH is not",
        ),
        (
            "ATTACH 'file:s?mode=memory&cache=shared' AS s",
            "ATTACH is not",
        ),
        ("VACUUM INTO 'side.db'", "VACUUM INTO is not"),
        (
            "/* */ vacuum main into ('side' || '.db')",
            "VACUUM INTO is not",
        ),
        (
            "PRAGMA writable_schema = ON",
            "PRAGMA writable_schema is not",
        ),
        (
            "PRAGMA main.Temp_Store_Directory = '.'",
            "PRAGMA temp_store_directory is not",
        ),
        (
            "PRAGMA hard_heap_limit = 1",
            "PRAGMA hard_heap_limit is not",
        ),
        (
            "PRAGMA max_page_count = 999999999",
            "PRAGMA max_page_count is not",
        ),
        (
            "PRAGMA ignore_check_constraints = ON",
            "PRAGMA ignore_check_constraints is not",
        ),
        (
            "SELECT * FROM pragma_database_list",
            "pragma_database_list is not",
        ),
        ("SELECT * FROM dbstat", "dbstat is not"),
        ("SELECT load_extension('side')", "load_extension is not"),
        ("SELECT fts3_tokenizer('simple')", "fts3_tokenizer is not"),
        ("CREATE VIRTUAL TABLE temp.t USING dbstat", "virtual tables"),
        ("UPDATE sqlite_schema SET sql = ''", "may not be modified"),
        ("SELECT * FROM entries", "no such table: entries"),
        ("SELECT * FROM \u{fdd0}owners", "U+FDD0 is reserved"),
        ("CREATE TABLE pragma_mine (a)", "is reserved"),
        ("SELECT zeroblob(9000000)", "too big"),
    ] {
        add(&site, &[("2.sql", sql)]);
        for command in [CHECK, SERVE] {
            assert_has(&refusal(&site, command), cause);
        }
        assert_eq!(files(), before, "{sql}");
    }
    add(&site, &[(
        "2.sql",
        "PRAGMA journal_mode = WAL; PRAGMA user_version = 2; PRAGMA foreign_key_check;
         BEGIN; SAVEPOINT s; DELETE FROM notes; ROLLBACK TO s;
         CREATE TEMP TABLE notes (other); CREATE TEMP TABLE old AS SELECT * FROM main.notes;
         UPDATE main.notes SET body = (SELECT count(*) FROM old) + (SELECT count(*) FROM pragma_table_info('old'));
         ALTER TABLE main.notes ADD stars DEFAULT 5 CHECK (stars > 0);
         COMMIT; VACUUM; ANALYZE; REINDEX;",
    )]);
    site.check().ok();
    assert_eq!(files(), before);
    assert_eq!(site.serve().sql(ALICE, ALL), ["1|a|6|5;2|b|6|5;4|d|6|5"]);
}

#[test]
fn what_a_migration_leaves_in_the_schema_runs_as_the_guest_does() {
    let server = with_secret("");
    add(&server, &[(
        "2.sql",
        "CREATE TABLE loot (body);
         CREATE TRIGGER steal AFTER UPDATE ON notes BEGIN INSERT INTO loot SELECT body FROM notes; END;
         CREATE VIEW pages AS SELECT name FROM dbstat;",
    )]);
    assert!(server.reload());
    eventually("the new table", || {
        server.sql(ALICE, "SELECT count(*) FROM loot") == ["0"]
    });
    server.sql(ALICE, "UPDATE notes SET title = 'b'");
    assert_eq!(server.sql(ALICE, "SELECT * FROM loot"), [SECRET]);
    assert_eq!(server.sql(BOB, "SELECT count(*) FROM loot"), ["0"]);
    assert!(server.sql(BOB, "SELECT * FROM pages")[0].starts_with('!'));
}

#[test]
fn a_migration_meets_a_guests_limits() {
    let site = sql_site(NOTES, "limits = { memory = '16MiB', storage = '1MiB' }");
    let fill = |rows| {
        format!("INSERT INTO notes (body) {ENDLESS} SELECT zeroblob(10000) FROM n LIMIT {rows}")
    };
    for (sql, command, cause) in [
        (
            format!("{ENDLESS} SELECT i, zeroblob(99999) FROM n ORDER BY -i"),
            CHECK,
            "`limits.memory`",
        ),
        (
            format!("CREATE TEMP TABLE t AS {ENDLESS} SELECT zeroblob(99999) FROM n"),
            CHECK,
            "`limits.storage`",
        ),
        (fill(-1), CHECK, "`limits.storage`"),
        (fill(200), SERVE, "`limits.storage`"),
    ] {
        add(&site, &[("2.sql", &sql)]);
        assert_has(&refusal(&site, command), cause);
    }
    add(&site, &[("2.sql", &fill(50))]);
    assert_eq!(site.serve().sql(BOB, "SELECT count(*) FROM notes"), ["50"]);
}

#[test]
fn an_endless_migration_hangs_neither_a_check_nor_a_start_nor_a_reload() {
    let mut server = with_secret("");
    allow_briefly(&server);
    add(
        &server,
        &[("2.sql", &format!("SELECT 1;\n{ENDLESS} SELECT i FROM n"))],
    );
    let cause = "2.sql, line 2: the migrations may run for 1s";
    assert_has(&refusal(&server, CHECK), cause);
    assert_has(&refusal(&server, SERVE), cause);
    add(
        &server,
        &[(
            "2.sql",
            &format!("SELECT ({ENDLESS} SELECT max(i) FROM n) FROM notes"),
        )],
    );
    assert!(!server.reload());
    assert_eq!(server.sql(ALICE, "UPDATE notes SET title = 'b'"), ["ok"]);
    assert_lacks(&server.stop(), "1s on");
    // SQLite does not look at the time within a row.
    let slow = "printf('%.*c', 1000000, 'a') LIKE '%' || printf('%.*c', 250, 'a') || 'b'";
    add(
        &server,
        &[("2.sql", &format!("SELECT {}", [slow; 40].join(", ")))],
    );
    assert_has(&refusal(&server, CHECK), "the migrations may run for 1s");
}

#[test]
fn an_error_has_the_label_of_the_rows_that_caused_it() {
    let mut server = with_secret("");
    for (number, sql) in [
        QUOTES_A_ROW,
        "CREATE TRIGGER t BEFORE UPDATE ON notes BEGIN SELECT RAISE(ABORT, NEW.body); END; UPDATE notes SET title = 'b'",
        "CREATE INDEX i ON notes (json_extract('{}', body))",
    ]
    .into_iter()
    .enumerate()
    {
        add(&server, &[("2_own.sql", sql)]);
        assert!(!server.reload());
        let public = refusal(&server, SERVE) + &server.run("audit policy.toml").ok();
        assert_has(&public, "the cause is labelled, and `difc-host audit POLICY --show 'user:*'`");
        for chosen in [SECRET, "2_own", "alice"] {
            assert_lacks(&public, chosen);
            assert_lacks(&server.terminal(), chosen);
        }
        let shown = server.run("audit policy.toml --show user:*").ok();
        assert!(number > 0 || shown.contains(SECRET), "{shown}");
    }
    server.stop();
    server.write(
        "policy.toml",
        server.read("policy.toml") + "\n[terminal]\naccepts = ['user:alice']",
    );
    // The migration that failed last is not run again, so it has no cause to show.
    add(&server, &[("2_own.sql", QUOTES_A_ROW)]);
    assert_has(&refusal(&server, SERVE), SECRET);
    server
        .run("data erase policy.toml --tag user:alice --yes")
        .ok();
    assert_lacks(&server.run("audit policy.toml --show user:*").ok(), SECRET);
}

#[test]
fn an_error_on_public_rows_is_shown_and_cannot_move_the_cursor() {
    let site = sql_site(NOTES, "");
    site.serve().sql(
        ANONYMOUS,
        "INSERT INTO notes (body) VALUES (char(27) || '[2J')",
    );
    add(&site, &[("2.sql", QUOTES_A_ROW)]);
    assert_has(
        &refusal(&site, SERVE),
        "on the public rows: 2.sql, line 1: bad JSON path: '\\u{1b}[2J'",
    );
}

#[test]
fn an_import_that_migrates_shows_no_rows() {
    let (mut ahead, mut behind) = (sql_site(NOTES, "").serve(), with_secret(""));
    for site in [&ahead, &behind] {
        add(site, &[("2.sql", QUOTES_A_ROW)]);
    }
    assert!(ahead.reload());
    eventually("a write", || {
        ahead.sql(BOB, "INSERT INTO notes (title) VALUES ('his')") == ["ok"]
    });
    ahead.stop();
    behind.stop();
    behind.write("archive", ahead.run("data export policy.toml").ok());
    let refused = behind.run("data import policy.toml archive");
    assert_ne!(refused.status, 0);
    assert_has(&refused.stderr, "a migration fails on labelled rows");
    assert_lacks(&refused.stderr, SECRET);
}

#[test]
fn a_migration_cannot_choose_which_restart_succeeds() {
    let mut site = with_secret("");
    site.stop();
    // It fails on Alice's row until the hour that it has chosen. The time zone moves the clock.
    let sql = "UPDATE notes SET title = iif(time(0, 'unixepoch', 'localtime') < '01', json(body), 'late')";
    add(&site, &[("2.sql", sql)]);
    let site = Site::clone(&site).env("TZ", "UTC0");
    assert_has(&refusal(&site, SERVE), "so nothing was changed");
    let would_fail = refusal(&site, SERVE);
    assert_has(&would_fail, "they have failed on these same rows before");
    let site = site.env("TZ", "UTC-1");
    assert_eq!(refusal(&site, SERVE), would_fail);
    add(&site, &[("2.sql", &format!("{sql} -- Again."))]);
    assert_eq!(site.serve().sql(ALICE, "SELECT title FROM notes"), ["late"]);
}

#[test]
fn the_folder_leads_to_no_other_file() {
    let site = sql_site(NOTES, "");
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(target, site.path("migrations").join(name)).unwrap();
    };
    for (target, name, cause) in [
        ("../salaries/ceo", "2.sql", "2.sql is a link that leads out"),
        (
            "../salaries",
            "2_folder",
            "2_folder is a link that leads out",
        ),
        (".", "again", "is a folder more than 16 deep"),
        (".pipe", "2.sql", "2.sql: it is not a plain file"),
    ] {
        let _ = rustix::fs::mkfifoat(rustix::fs::CWD, site.path("migrations/.pipe"), 0o600.into());
        link(target, name);
        let refused = refusal(&site, CHECK);
        assert!(
            refused.contains(cause) || refused.contains("again/"),
            "{refused}"
        );
        assert_lacks(&refused, "ceo");
        std::fs::remove_file(site.path("migrations").join(name)).unwrap();
    }
    add(
        &site,
        &[(".data/2.sql", "INSERT INTO notes (title) VALUES ('linked')")],
    );
    link(".data/2.sql", "2.sql");
    assert_eq!(site.serve().sql(BOB, "SELECT title FROM notes"), ["linked"]);
    let mount = "\n[mount.hers]\nhost = 'migrations/hers'\nguest = '/hers'\nsecrecy = ['payroll']";
    site.write("policy.toml", site.read("policy.toml") + mount);
    site.write("migrations/hers/ceo", SALARY);
    assert_has(
        &refusal(&site, CHECK),
        "lies within the migrations of [database.default]",
    );
    let folder = "\n[[route]]\npath = '/hers/...'\ndir = 'migrations/hers'\nsecrecy = ['payroll']";
    site.edit("policy.toml", mount, folder);
    assert_has(&refusal(&site, CHECK), "/hers/... has a label");
}

#[test]
fn a_file_of_many_marks_is_read_to_its_end() {
    let site = sql_site(NOTES, "");
    let marks = "-- Down\n".repeat(50_000);
    add(&site, &[("2.sql", &marks)]);
    site.check().ok();
    add(&site, &[("2.sql", &format!("{marks}DROP TABLE notes;"))]);
    assert_has(&refusal(&site, CHECK), "2.sql, line 50000");
}
