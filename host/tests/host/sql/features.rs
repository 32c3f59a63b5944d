//! The parts of SQLite that apps and ORMs expect.

use crate::support::*;

const SEARCH: &str = "SELECT title, snippet(search, 1, '[', ']', '', 3), round(rank, 8) FROM search('apple') ORDER BY rank";
const INDEXED: &str = "
    CREATE VIRTUAL TABLE search USING fts5 (title, body, content = 'notes', content_rowid = 'id');
    CREATE TRIGGER added AFTER INSERT ON notes BEGIN
        INSERT INTO search (rowid, title, body) VALUES (NEW.id, NEW.title, NEW.body); END;
    CREATE TRIGGER removed AFTER DELETE ON notes BEGIN
        INSERT INTO search (search, rowid, title, body) VALUES ('delete', OLD.id, OLD.title, OLD.body); END;";
const PUBLIC: &str =
    "(title, body) VALUES ('a', 'an apple a day'), ('b', 'pears'), ('c', 'plums'), ('d', 'figs')";
const HERS: &str = "(title, body) VALUES ('hers', 'apple apple pie')";

fn plainly(setup: &str, query: &str) -> String {
    let plain = rusqlite::Connection::open_in_memory().unwrap();
    plain.execute_batch(setup).unwrap();
    let row = |row: &rusqlite::Row<'_>| {
        let (title, snippet, rank): (String, String, f64) = row.try_into()?;
        Ok(format!("{title}|{snippet}|{rank:?}"))
    };
    let mut select = plain.prepare(query).unwrap();
    let rows: Vec<_> = select
        .query_map([], row)
        .unwrap()
        .map(Result::unwrap)
        .collect();
    rows.join(";")
}

#[test]
fn a_trigger_gets_the_id_of_the_row_that_it_has_inserted() {
    let schema = format!(
        "{NOTES} CREATE TABLE parents (id INTEGER PRIMARY KEY, name); CREATE TABLE children (parent, name);
         CREATE TRIGGER both AFTER INSERT ON notes BEGIN
             INSERT INTO parents (name) VALUES (last_insert_rowid() = NEW.id);
             INSERT INTO children VALUES (last_insert_rowid(), NEW.title); END;"
    );
    let server = sql_site(&schema, "").serve();
    server.sql_steps(ALICE, &[
        ("INSERT INTO parents (name) VALUES ('first')", "ok"),
        ("INSERT INTO notes (title) VALUES ('a'), ('b')", "ok"),
        ("SELECT last_insert_rowid() = max(id) FROM notes", "1"),
        ("SELECT p.name, c.name, p.id % 16 FROM children c JOIN parents p ON p.id = c.parent", "1|a|2;1|b|3"),
    ]);
    assert_eq!(server.sql(BOB, "SELECT last_insert_rowid()"), ["0"]);
}

#[test]
fn no_statement_of_a_call_is_dropped() {
    let schema = format!("{NOTES} CREATE TRIGGER t AFTER INSERT ON notes BEGIN SELECT 1; END;");
    let (table, several) = (
        "CREATE TABLE IF NOT EXISTS notes (a)",
        "!several statements in one call…",
    );
    let trigger = "CREATE TRIGGER IF NOT EXISTS t AFTER INSERT ON notes BEGIN SELECT 1; END";
    sql_site(&schema, "").serve().sql_steps(
        ALICE,
        &[
            (
                &format!("{table}; INSERT INTO notes DEFAULT VALUES"),
                several,
            ),
            (
                &format!("{trigger}; INSERT INTO notes DEFAULT VALUES"),
                several,
            ),
            (
                &format!("{table}; CREATE TABLE IF NOT EXISTS other (a)"),
                "!CREATE is not supported…",
            ),
            (
                &format!("PRAGMA foreign_keys = ON; {table}; {trigger};"),
                "ok",
            ),
            ("INSERT INTO notes DEFAULT VALUES; -- One.", "ok"),
            ("SELECT count(*) FROM notes", "1"),
        ],
    );
}

#[test]
fn the_math_functions_work_in_queries_and_in_the_schema() {
    let schema = "CREATE TABLE t (x CHECK (sqrt(x) < 5), side AS (floor(sqrt(x)))); CREATE INDEX i ON t (ln(x));";
    sql_site(schema, "").serve().sql_steps(ALICE, &[
        ("SELECT pow(2, 10), mod(7, 4), log(100), log(2, 8), exp(0), ceil(1.2), floor(3), trunc(-1.5)", "1024.0|3.0|2.0|3.0|1.0|2.0|3|-1.0"),
        ("SELECT degrees(atan2(1, 0)), cos(pi()), sqrt(' 16 '), ceiling('2')", "90.0|-1.0|4.0|2"),
        ("SELECT sqrt(-1), ln(0), log(1, 2), sin('x'), sin('nan'), acos(2), pow(NULL, 1), mod(1, 0)", "null|null|null|null|null|null|null|null"),
        ("INSERT INTO t VALUES (10) RETURNING side", "3.0"),
        ("INSERT INTO t VALUES (30)", "!CHECK constraint failed…"),
    ]);
}

#[test]
fn pragmas_describe_the_apps_schema_alone() {
    let schema = format!("{NOTES} CREATE TABLE links (note REFERENCES notes);");
    sql_site(&schema, "").serve().sql_steps(ALICE, &[
        ("PRAGMA table_info(links)", "0|note||0|null|0"),
        ("PRAGMA main.index_list('notes');", "0|sqlite_autoindex_notes_1|1|u|0"),
        ("PRAGMA index_info = sqlite_autoindex_notes_1", "0|1|title"),
        ("PRAGMA foreign_key_list(\"links\")", "0|0|notes|note|null|NO ACTION|NO ACTION|NONE"),
        ("PRAGMA foreign_keys", "1"),
        ("PRAGMA foreign_key_check", "ok"),
        ("SELECT m.name, count(*) FROM sqlite_master m, pragma_table_xinfo(m.name) GROUP BY 1", "links|1;notes|3"),
        ("SELECT name FROM pragma_table_list WHERE name NOT LIKE 'sqlite%' ORDER BY 1", "links;notes"),
        ("PRAGMA foreign_keys = OFF", "!PRAGMA foreign_keys is not supported"),
    ]);
}

#[test]
fn ranks_and_snippets_come_from_visible_rows_alone() {
    let own_text = "CREATE VIRTUAL TABLE search USING fts5 (title, body);";
    for (schema, table) in [
        (own_text.to_owned(), "search"),
        (format!("{NOTES} {INDEXED}"), "notes"),
    ] {
        let server = sql_site(&schema, "").serve();
        let [public, hers] = [PUBLIC, HERS].map(|rows| format!("INSERT INTO {table} {rows};"));
        assert_eq!(server.sql(ANONYMOUS, &public), ["ok"]);
        let inside = server.sql(ALICE, &format!("BEGIN\n{hers}\n{SEARCH}\nCOMMIT"));
        let wanted = [
            format!("{schema}{public}{hers}"),
            format!("{schema}{public}"),
        ]
        .map(|setup| plainly(&setup, SEARCH));
        assert_eq!(inside[2], wanted[0]);
        for server in [&server, &server.serve()] {
            assert_eq!(
                [ALICE, BOB].map(|who| server.sql(who, SEARCH).concat()),
                wanted
            );
        }
        server.sql_steps(
            ALICE,
            &[
                (&format!("DELETE FROM {table}"), DENIED),
                ("INSERT INTO search (search) VALUES ('optimize')", "ok"),
                ("SELECT * FROM search_data", "!search_data is not supported"),
                (
                    "DELETE FROM search_idx",
                    "!table search_idx may not be modified",
                ),
                (SEARCH, &wanted[0]),
                (&format!("DELETE FROM {table} WHERE title = 'hers'"), "ok"),
                (SEARCH, &wanted[1]),
            ],
        );
    }
}

#[test]
fn a_migration_can_index_the_rows_that_are_there() {
    let copied = "CREATE VIRTUAL TABLE search USING fts5 (title, body);
        INSERT INTO search (rowid, title, body) SELECT id, title, body FROM notes;";
    for migration in [
        copied,
        &format!("{INDEXED} INSERT INTO search (search) VALUES ('rebuild');"),
    ] {
        let server = sql_site(NOTES, "").serve();
        server.sql(ANONYMOUS, &format!("INSERT INTO notes {PUBLIC}"));
        server.sql(ALICE, &format!("INSERT INTO notes {HERS}"));
        server.write("migrations/2.sql", migration);
        assert!(server.reload(), "{}", server.terminal());
        let found = "SELECT title FROM search('apple') ORDER BY rank";
        assert_eq!(
            [ALICE, BOB].map(|who| server.sql(who, found).concat()),
            ["hers;a", "a"]
        );
    }
}

#[test]
fn a_search_table_that_cannot_be_built_for_each_label_is_refused() {
    for (rest, cause) in [
        ("content = '');", "keeps no text"),
        ("content = missing);", "not an ordinary table"),
        (
            "content = notes, content_rowid = body);",
            "not its content's row id",
        ),
        (
            "body); INSERT INTO s (s, rank) VALUES ('rank', 'bm25(2)');",
            "has a stored `rank`",
        ),
    ] {
        let schema = format!("{NOTES} CREATE VIRTUAL TABLE s USING fts5 (title, {rest}");
        assert_has(&sql_site(&schema, "").check().stderr, cause);
    }
}

#[test]
fn a_search_shows_nothing_of_the_searches_before_it() {
    let server = sql_site(
        "CREATE VIRTUAL TABLE f USING fts5 (a); INSERT INTO f VALUES ('x')",
        "",
    )
    .serve();
    let ask = || {
        server.sql(
            BOB,
            "SELECT f FROM f('x')\nSELECT f FROM f('*' || 'reads')\nSELECT a FROM f('x*')",
        )
    };
    let first = ask();
    assert_eq!(
        first[1..],
        ["!fts5: a query must be text, and may not start with *", "x"]
    );
    server.sql(ALICE, &"SELECT a FROM f('x')\n".repeat(5));
    assert_eq!(ask(), first);
}

#[test]
fn a_change_that_no_trigger_sees_is_still_noticed() {
    let schema =
        "CREATE TABLE parents (id INTEGER PRIMARY KEY, k TEXT NOT NULL DEFAULT 'x' UNIQUE);
        CREATE TABLE children (parent REFERENCES parents ON DELETE CASCADE);
        CREATE TRIGGER stop AFTER DELETE ON children BEGIN SELECT RAISE(FAIL, 'no'); END;";
    let (server, replace) = (
        sql_site(schema, "").serve(),
        "REPLACE INTO parents (k) VALUES (NULL)",
    );
    assert_eq!(
        server.sql(ANONYMOUS, &format!("{replace}\n{replace}")),
        ["ok"; 2]
    );
    server.sql_steps(
        ALICE,
        &[
            (replace, DENIED),
            ("INSERT INTO children VALUES (2)", "ok"),
            ("DELETE FROM parents", "!no"),
            ("SELECT * FROM parents, children", "2|x|2"),
        ],
    );
    server.sql(ANONYMOUS, "DELETE FROM parents");
    assert_eq!(
        server.serve().sql(BOB, "SELECT count(*) FROM parents"),
        ["0"]
    );
}

#[test]
fn a_partial_index_is_not_computed_for_the_rows_that_it_leaves_out() {
    let schema = "CREATE TABLE j (id INTEGER PRIMARY KEY, d);
        CREATE UNIQUE INDEX i ON j (json_extract(d, '$.k')) WHERE json_valid(d);";
    let server = sql_site(schema, "").serve();
    for (who, value) in [(ALICE, "plain"), (ANONYMOUS, r#"{"k":1}"#)] {
        assert_eq!(
            server.sql(who, &format!("INSERT INTO j VALUES (5, '{value}')")),
            ["ok"]
        );
    }
    assert_eq!(
        [ALICE, ROOT].map(|who| server.serve().sql(who, "SELECT d FROM j").concat()),
        ["plain"; 2]
    );
}
