//! Labelled SQL, through an app that is written with Spin's SDK.

mod features;
mod hosts;
mod labels;
mod model;
mod size;

use rustix::process::Signal;

use crate::support::*;

const TITLES: &str = "SELECT title FROM notes ORDER BY title";

crate::also_on_postgres!(
    a_query_with_no_where_returns_only_the_rows_that_may_flow_to_it,
    a_private_copy_stays_and_a_later_lower_write_gives_way,
    one_labels_open_transaction_blocks_no_other_label,
);

fn insert(title: &str) -> String {
    format!("INSERT INTO notes (title) VALUES ('{title}')")
}

#[test]
fn a_query_with_no_where_returns_only_the_rows_that_may_flow_to_it() {
    let server = sql_site(NOTES, "").serve();
    for (who, title) in [(ANONYMOUS, "public"), (ALICE, "hers"), (BOB, "his")] {
        assert_eq!(server.sql(who, &insert(title)), ["ok"]);
    }
    let seen = [ALICE, BOB, ANONYMOUS].map(|who| server.sql(who, TITLES).concat());
    assert_eq!(seen, ["hers;public", "his;public", "public"]);
    assert_eq!(
        server.sql(
            HANNAH,
            &format!(".read /salaries/ceo\n{}\n{TITLES}", insert("pay"))
        )[2],
        "pay;public"
    );
    assert_eq!(server.sql(HANNAH, TITLES), ["public"]);
}

#[test]
fn both_versions_of_the_interface_carry_every_type() {
    sql_site(NOTES, "").serve().sql_steps(
        ALICE,
        &[
            (
                ".bind SELECT ?, ?, ?, ?, ?",
                "-9223372036854775808|0.1|'é~|[0, 255]|null",
            ),
            (
                ".bind INSERT INTO notes (body) VALUES (?), (?), (?), (?), (?)",
                "ok",
            ),
            (
                "SELECT body FROM notes",
                "-9223372036854775808;0.1;'é~;[0, 255];null",
            ),
            (
                ".columns SELECT *, 1 AS one FROM notes WHERE 0",
                "id|title|body|one",
            ),
            (
                ".v2 SELECT count(*) FROM notes",
                "[RowResult { values: [Value::Integer(5)] }]",
            ),
            ("SELECT ?", "!Wrong number of parameters…"),
            (".open other", "!Error::AccessDenied"),
        ],
    );
}

#[test]
fn spins_key_value_and_variables_are_buckets_and_config() {
    let site = sql_site(NOTES, "buckets = ['default']\nconfig = { greeting = 'hi' }");
    assert_lacks(&site.check().stderr, "warning");
    let server = site.serve();
    server.sql(ANONYMOUS, ".set shared 1\n.set gone 2");
    server.sql_steps(
        ALICE,
        &[
            (".set own 3", "ok"),
            (".delete gone", "ok"),
            (".keys", "own|shared"),
            (".get default own", "3"),
            (".get other own", "!Error::AccessDenied"),
            (".variable greeting", "hi"),
            (".variable other", "!Error::Undefined(\"other\")"),
        ],
    );
    assert_eq!(
        server.sql(BOB, ".keys\n.exists own\n.exists gone"),
        ["gone|shared", "false", "true"]
    );
}

#[test]
fn a_hidden_row_shows_in_no_error_id_or_count() {
    let schema = format!("{NOTES} CREATE TABLE links (note REFERENCES notes (title));");
    let probe = format!(
        "INSERT INTO links VALUES ('secret')\nSELECT json(body) FROM notes\nDELETE FROM notes\n.counts\n{}\n{}\n\
         UPDATE notes SET body = 1\nSELECT changes(), total_changes(), count(*), max(id) = last_insert_rowid() FROM notes",
        insert("secret"),
        insert("secret")
    );
    let server = sql_site(&schema, "").serve();
    let alone = sql_site(&schema, "")
        .serve()
        .sql(ANONYMOUS, &format!("{probe}\nSELECT id FROM notes"));
    assert_eq!(alone[0], "!FOREIGN KEY constraint failed");
    assert_eq!(
        alone[4..],
        [
            "ok",
            "!UNIQUE constraint failed: notes.title",
            "ok",
            "1|2|1|1",
            "1"
        ]
    );
    server.sql_steps(
        ALICE,
        &[
            ("INSERT INTO notes VALUES (1, 'secret', '{')", "ok"),
            ("INSERT INTO notes (title) VALUES ('more')", "ok"),
            ("INSERT INTO links VALUES ('secret')", "ok"),
            ("SELECT json(body) FROM notes", "!malformed JSON"),
        ],
    );
    assert_eq!(server.sql(BOB, &probe), alone[..8]);
    assert_eq!(
        server.sql(ANONYMOUS, &format!("{probe}\nSELECT id FROM notes")),
        alone
    );
}

#[test]
fn generated_ids_of_different_labels_never_collide() {
    let schema = format!(
        "{NOTES} CREATE TABLE plain (a); CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT, a);
         CREATE TRIGGER logged AFTER INSERT ON notes BEGIN INSERT INTO plain VALUES (NEW.title); END;"
    );
    let server = sql_site(&schema, "").serve();
    for (who, title) in [
        (ALICE, "a"),
        (ANONYMOUS, "b"),
        (ALICE, "c"),
        (ANONYMOUS, "d"),
    ] {
        let id = server.sql(
            who,
            &format!(
                "INSERT INTO counted DEFAULT VALUES\n{} RETURNING id\n.counts",
                insert(title)
            ),
        );
        assert_eq!(id[2], format!("{}|1", id[1]));
        assert!(id[1].parse::<u64>().unwrap() < 1 << 53);
    }
    let counts = "SELECT (SELECT count(*) FROM notes), (SELECT count(*) FROM plain), (SELECT count(*) FROM counted)";
    assert_eq!(
        [ALICE, BOB].map(|who| server.sql(who, counts).concat()),
        ["4|4|4", "2|2|2"]
    );
}

#[test]
fn a_private_copy_stays_and_a_later_lower_write_gives_way() {
    let server = sql_site_with(
        &format!("{NOTES} CREATE TABLE links (note REFERENCES notes);"),
        "",
        COPY_NOTES,
    )
    .serve();
    server.sql(
        ANONYMOUS,
        "INSERT INTO notes VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0)",
    );
    server.sql(ALICE, &format!("UPDATE notes SET body = 7 WHERE id = 1\nDELETE FROM notes WHERE id = 2\nINSERT INTO links VALUES (3)\n{}", insert("d")));
    server.sql(ANONYMOUS, "UPDATE notes SET body = 1\nDELETE FROM notes WHERE id = 3\nINSERT INTO notes VALUES (4, 'd', 1), (5, 'e', 1)");
    let all = "SELECT title, body FROM notes ORDER BY title";
    assert_eq!(server.sql(BOB, all), ["a|1;b|1;d|1;e|1"]);
    let hers = [(all, "a|7;d|null;e|1"), ("SELECT note FROM links", "3")];
    server.sql_steps(ALICE, &hers);
    let restarted = server.serve();
    restarted.sql_steps(ALICE, &hers);
    assert_eq!(
        restarted.sql(
            ALICE,
            &format!("DELETE FROM notes WHERE title = 'd'\n{all}")
        )[1],
        "a|7;d|1;e|1"
    );
}

#[test]
fn unsupported_sql_gets_an_error_that_names_it() {
    sql_site(NOTES, "").serve().sql_steps(ALICE, &[
        ("PRAGMA page_count", "!PRAGMA page_count is not supported"),
        ("ATTACH '.difc/store.db' AS other", "!ATTACH is not supported"),
        ("/* */ vacuum INTO 'copy'", "!VACUUM is not supported"),
        ("ANALYZE", "!ANALYZE is not supported"),
        ("EXPLAIN SELECT 1", "!EXPLAIN is not supported"),
        ("DROP TABLE notes", "!DROP is not supported: the schema comes from…"),
        ("CREATE TEMP TABLE t (a)", "!CREATE is not supported…"),
        ("SELECT * FROM dbstat", "!dbstat is not supported"),
        ("SELECT * FROM pragma_database_list", "!pragma_database_list is not supported"),
        ("SELECT * FROM sqlite_temp_master", "!sqlite_temp_master is not supported"),
        ("SELECT * FROM '\u{fdd0}owners'", "!the character U+FDD0 is reserved…"),
        ("SELECT * FROM pragma_data_version", "!pragma_data_version is not supported"),
        ("SELECT * FROM entries", "!no such table: entries"),
        ("SELECT load_extension('x')", "!load_extension is not supported"),
        ("SELECT 1; SELECT 2", "!several statements in one call are not supported"),
        ("SELEKT 1", "!near \"SELEKT 1\": syntax error"),
        ("CREATE TABLE IF NOT EXISTS notes (a)", "ok"),
        ("PRAGMA foreign_keys = ON", "ok"),
        ("SELECT name FROM sqlite_master WHERE type = 'table'", "notes"),
        ("SELECT count(*) FROM json_each('[1, 2]');", "2"),
        ("SELECT instr('abc', 'c'), trim('xax', 'x'), replace('a', 'a', 1), json_array(json_patch('{}', '{}'))", "3|a|1|[{}]"),
    ]);
}

#[test]
fn one_labels_open_transaction_blocks_no_other_label() {
    let server = sql_site(NOTES, "").serve();
    std::thread::scope(|scope| {
        let script = format!(
            "BEGIN IMMEDIATE\n{}\n.write /open/begun 1\n.await /open/go\nCOMMIT",
            insert("slow")
        );
        let slow = scope.spawn({
            let server = &server;
            move || server.sql(ANONYMOUS, &script)
        });
        server.await_file("open/begun");
        assert_eq!(
            server.sql(
                ALICE,
                &format!("BEGIN EXCLUSIVE\n{}\nCOMMIT\n{TITLES}", insert("hers"))
            ),
            ["ok", "ok", "ok", "hers"]
        );
        server.write("open/go", "");
        assert_eq!(slow.join().unwrap(), ["ok"; 5]);
    });
    assert_eq!(server.sql(ALICE, TITLES), ["hers;slow"]);
}

#[test]
fn a_transaction_ends_with_a_rise_a_trap_or_its_request() {
    let server = sql_site(NOTES, "reuse = 'label'").serve();
    let begun = format!("BEGIN\n{}", insert("early"));
    let risen = server
        .post(
            HANNAH,
            "/app",
            &format!("{begun}\n.read /salaries/ceo\n{TITLES}\nCOMMIT\n{TITLES}"),
        )
        .lines();
    assert!(
        risen[3..5]
            .iter()
            .all(|line| line.contains("was rolled back")),
        "{risen:?}"
    );
    assert_eq!(risen[5], "ok");
    server.says("had its transaction rolled back");
    assert_eq!(
        server
            .post(ANONYMOUS, "/app", &format!("{begun}\n.trap"))
            .status,
        500
    );
    server.sql(ANONYMOUS, &begun);
    server.says("left a transaction open");
    assert_eq!(
        server.sql(
            ANONYMOUS,
            &format!("ROLLBACK\n{TITLES}\n{begun}\nCOMMIT\n{TITLES}")
        ),
        ["ok", "ok", "ok", "ok", "ok", "early"]
    );
}

#[test]
fn a_deferred_foreign_key_is_checked_at_commit() {
    let schema = format!(
        "{NOTES} CREATE TABLE links (note REFERENCES notes DEFERRABLE INITIALLY DEFERRED);"
    );
    let (link, broken) = (
        "INSERT INTO links VALUES (9)",
        "!FOREIGN KEY constraint failed",
    );
    sql_site(&schema, "").serve().sql_steps(
        ALICE,
        &[
            (link, broken),
            ("BEGIN", "ok"),
            (link, "ok"),
            ("COMMIT", broken),
            ("INSERT INTO notes (id) VALUES (9)", "ok"),
            ("COMMIT", "ok"),
            ("SELECT note FROM links", "9"),
        ],
    );
}

#[test]
fn a_connection_survives_parking() {
    let server = sql_site(NOTES, &format!("reuse = 'label'\n{PARK_AT_ONCE}")).serve();
    server.sql(ALICE, "INSERT INTO notes (id) VALUES (4), (5)");
    assert_eq!(
        server.sql(ALICE, ".counts\nSELECT count(*) FROM notes"),
        ["5|2", "2"]
    );
}

#[test]
fn a_statement_is_under_the_guests_limits() {
    let server = sql_site(
        NOTES,
        "limits = { timeout = '3s', memory = '16MiB', storage = '100KB' }",
    )
    .serve();
    let count = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let full = "!Error::DatabaseFull";
    let wide = format!(
        "SELECT length(max({})) FROM (SELECT 7000000 AS n)",
        (0..8)
            .map(|at| format!("randomblob(n + {at})"))
            .collect::<Vec<_>>()
            .join(", ")
    );
    server.sql_steps(
        ALICE,
        &[
            (&format!("{count} SELECT i FROM n"), full),
            (
                &format!(
                    "{count} SELECT max(b) FROM (SELECT randomblob(9000) AS b FROM n GROUP BY 1)"
                ),
                full,
            ),
            (
                &format!("{count} INSERT INTO notes (body) SELECT randomblob(9000) FROM n"),
                full,
            ),
            (&wide, full),
            ("SELECT zeroblob(9000000)", "!string or blob too big"),
            (
                "SELECT instr(hex(zeroblob(900000)), hex(zeroblob(400000)) || 'x')",
                "!the lengths of the first two arguments of instr()…",
            ),
            ("INSERT INTO notes (body) VALUES (randomblob(60000))", "ok"),
            ("INSERT INTO notes (body) VALUES (randomblob(60000))", full),
            ("SELECT count(*) FROM notes", "1"),
        ],
    );
    server.says("`limits.storage`");
    assert_eq!(
        server.sql(BOB, "INSERT INTO notes (body) VALUES (randomblob(60000))"),
        ["ok"]
    );
    let endless = server.post(ALICE, "/my/app", &format!("{count} SELECT count(*) FROM n"));
    assert!(
        endless.status == 504 || endless.body.contains("limits.timeout"),
        "{endless:?}"
    );
    assert_eq!(server.sql(ALICE, "SELECT count(*) FROM notes"), ["1"]);
}

#[test]
fn a_statement_with_many_calls_may_use_only_small_values() {
    let server = sql_site(NOTES, "").serve();
    let many = |call: &str, times, bytes| {
        let calls = vec![call; times].join(", ");
        let calls = vec![format!("max({calls}, 0)"); 100].join(" + ");
        let value = format!("SELECT hex(randomblob({bytes} / 2)) AS a");
        let sql = format!("WITH v AS MATERIALIZED ({value}) SELECT {calls} FROM v");
        server.sql(ALICE, &sql).remove(0)
    };
    let refusal = "!string or blob too big: a statement this long may use values of up to";
    for (call, times) in [
        ("a LIKE '%x'", 1),
        ("a GLOB '*x'", 1),
        ("length(a) = 0", 50),
    ] {
        assert_eq!(many(call, times, 1000), "0");
        let answer = many(call, times, 8_000_000);
        assert!(answer.starts_with(refusal), "{answer}");
    }
    let one = "SELECT hex(zeroblob(4000000)) LIKE '%0'";
    assert_eq!(server.sql(ALICE, one), ["1"]);
}

#[test]
fn a_large_public_table_is_not_copied_for_each_user() {
    let server = sql_site_with(NOTES, "", COPY_NOTES).serve();
    let fill = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 4000) INSERT INTO notes SELECT i, i, randomblob(1000) FROM n";
    assert_eq!(server.sql(ANONYMOUS, fill), ["ok"]);
    for name in 0..20 {
        let script = format!(
            "UPDATE notes SET body = 'own' WHERE id = {name} + 1\n{}\nSELECT count(*), sum(body IS 'own') FROM notes",
            insert("new")
        );
        assert_eq!(
            server.sql(user(&format!("u{name}")), &script),
            ["ok", "ok", "4001|1"]
        );
    }
    let folder = ".difc/store.databases/default.snapshots";
    let labels = server.list(&format!("{folder}/{}", server.list(folder)[0]));
    assert_eq!(labels.len(), 1);
    let listed = server
        .run("data list policy.toml --tag user:u7 --json")
        .ok();
    assert_has(&listed, "\"items\":2,");
}

#[test]
fn acknowledged_rows_survive_kill_9() {
    let mut server = sql_site(NOTES, "").serve();
    assert_eq!(
        server.sql(
            ALICE,
            &format!(
                ".repeat 50 INSERT INTO notes (body) VALUES (?)\nBEGIN\n{}",
                insert("lost")
            )
        ),
        ["0", "ok", "ok"]
    );
    server.signal(Signal::KILL);
    server.wait();
    assert_eq!(
        server.serve().sql(
            ALICE,
            &format!("{}\nSELECT count(*), sum(body) FROM notes", insert("next"))
        ),
        ["ok", "51|1225"]
    );
}

#[test]
fn a_label_draws_new_ids_if_another_takes_its_range_before_its_first_commit() {
    let site = sql_site(NOTES, "");
    let server = site.serve();
    let file = rusqlite::Connection::open(site.path(".difc/store.databases/default.db")).unwrap();
    let add = format!("{} RETURNING id >> 26", insert("first"));
    let take_range_of = |who| {
        let range = server.sql(who, &format!("BEGIN\n{add}\nROLLBACK"))[1].clone();
        let take = "INSERT INTO sql_labels (db, generation, secrecy, integrity, slot) VALUES ('', 0, 'user:' || ?1, '', ?1)";
        file.execute(take, [&range]).unwrap();
        range
    };

    let taken = take_range_of(ALICE);
    let lone = server.sql(ALICE, &format!("{add}\nSELECT total_changes()"));
    assert_ne!(lone[0].parse::<i64>().unwrap().to_string(), taken);
    assert_eq!(lone[1], "1");
    assert_eq!(server.sql(ALICE, TITLES), ["first"]);

    let (taken, whole) = (take_range_of(BOB), format!("BEGIN\n{add}\nCOMMIT"));
    assert_eq!(server.sql(BOB, &whole)[2], "!database is locked");
    let again = server.sql(BOB, &whole);
    assert_ne!(again[1], taken);
    assert_eq!(again[2], "ok");
    assert_eq!(server.sql(BOB, TITLES), ["first"]);
}

#[test]
fn a_database_of_format_1_opens_whole() {
    let site = sql_site(NOTES, "");
    site.write(".difc/store.databases/default.db", "");
    let file = rusqlite::Connection::open(site.path(".difc/store.databases/default.db")).unwrap();
    file.execute_batch(include_str!("../fixtures/database-1.sql"))
        .unwrap();
    drop(file);
    let (server, all) = (site.serve(), "SELECT title, body FROM notes ORDER BY title");
    assert_eq!(
        [ALICE, BOB].map(|who| server.sql(who, all).concat()),
        ["a|0.5;hers|[1]", "a|1;b|null"]
    );
    // Her private copy is still her own row, and her deletion still hides the public one.
    server.sql(ANONYMOUS, "UPDATE notes SET body = 2");
    let changed = format!("UPDATE notes SET body = 3\n{all}");
    assert_eq!(server.sql(ALICE, &changed), ["ok", "a|3;hers|3"]);
    assert_eq!(server.sql(ROOT, all), ["a|3;hers|3"]);
}

#[test]
fn a_quick_statement_still_answers_when_its_values_grow() {
    let server = sql_site(NOTES, "").serve();
    let measure = "SELECT length(max(body)) FROM notes";
    server.sql_steps(
        ALICE,
        &[
            ("INSERT INTO notes (body) VALUES (x'00')", "ok"),
            (measure, "1"),
            (measure, "1"),
            ("UPDATE notes SET body = zeroblob(900000)", "ok"),
            (measure, "900000"),
            (measure, "900000"),
        ],
    );
}

#[test]
fn the_hosts_functions_do_not_show_whether_a_view_has_been_used() {
    let server = sql_site(NOTES, "").serve();
    let ask = || server.sql(ALICE, "SELECT difc_id(0, NULL, NULL)\nSELECT difc_spend(0)");
    let fresh = ask();
    assert_eq!(server.sql(ALICE, "BEGIN\nROLLBACK"), ["ok"; 2]);
    assert_eq!(ask(), fresh);
}
