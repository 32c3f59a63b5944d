//! What a statement does when it meets other labels' rows.

use crate::support::*;

const STOCK: &str =
    "CREATE TABLE stock (item TEXT PRIMARY KEY, n); INSERT INTO stock VALUES ('seeded', 1);
    CREATE TABLE orders (item); CREATE TABLE settings (name PRIMARY KEY, value);";
const SHEET: &str = "CREATE TABLE sheet (day PRIMARY KEY, hours, note UNIQUE);
    CREATE VIEW totals (day, hours) AS SELECT day, sum(hours) FROM sheet GROUP BY day;";
const FAMILY: &str = "CREATE TABLE parents (id INTEGER PRIMARY KEY, name);
    CREATE TABLE children (id INTEGER PRIMARY KEY, parent REFERENCES parents, name);";

crate::also_on_postgres!(
    rows_of_different_users_with_one_key_are_all_there,
    a_label_of_many_tags_sees_each_label_within_it
);

#[test]
fn changing_a_lower_row_is_a_denial_that_explains_itself() {
    let mut server = sql_site(STOCK, "").serve();
    server.sql(ANONYMOUS, "INSERT INTO stock VALUES ('cake', 1)");
    for who in [ALICE, BOB] {
        server.sql_steps(
            who,
            &[
                ("UPDATE stock SET n = n - 1 WHERE n > 0", DENIED),
                ("DELETE FROM stock WHERE item = 'seeded'", DENIED),
                ("REPLACE INTO stock VALUES ('cake', 0)", DENIED),
                (
                    "INSERT INTO stock VALUES ('cake', 0) ON CONFLICT DO UPDATE SET n = 0",
                    DENIED,
                ),
                ("INSERT OR IGNORE INTO stock VALUES ('cake', 0)", "ok"),
                ("BEGIN", "ok"),
                ("INSERT INTO stock VALUES ('own', 5)", "ok"),
                ("UPDATE stock SET n = 0", DENIED),
                (
                    "UPDATE OR REPLACE stock SET item = 'cake' WHERE item = 'own'",
                    DENIED,
                ),
                ("UPDATE stock SET n = n - 1 WHERE item = 'own'", "ok"),
                ("COMMIT", "ok"),
                ("SELECT * FROM stock ORDER BY item", "cake|1;own|4;seeded|1"),
            ],
        );
    }
    assert_eq!(server.sql(ANONYMOUS, "UPDATE stock SET n = 9"), ["ok"]);
    assert_eq!(server.sql(ALICE, "SELECT sum(n) FROM stock"), ["22"]);
    server.says("may not change a row of [database.default]");
    assert_lacks(&server.audit(), "stock");
    let shown = server.run("audit policy.toml --show user:*").ok();
    assert_has(&shown, "the row has a lower label");
    assert_has(&shown, r#"private_copies = ["stock"]"#);
}

#[test]
fn a_trigger_or_a_cascade_cannot_change_a_lower_row_either() {
    let schema = format!(
        "{STOCK} CREATE TRIGGER take AFTER INSERT ON orders BEGIN UPDATE stock SET n = n - 1 WHERE item = NEW.item; END;"
    );
    let server = sql_site(&schema, "").serve();
    let order =
        "INSERT INTO orders VALUES ('seeded')\nSELECT count(*), (SELECT n FROM stock) FROM orders";
    assert_eq!(server.sql(ALICE, order), [DENIED, "0|1"]);
    assert_eq!(server.sql(ANONYMOUS, order), ["ok", "1|0"]);
}

#[test]
fn private_copies_are_only_for_the_tables_that_the_policy_names() {
    let server = sql_site_with(STOCK, "", "private_copies = ['Settings']").serve();
    server.sql(ANONYMOUS, "INSERT INTO settings VALUES ('theme', 'light')");
    let change = "UPDATE settings SET value = 'dark'\nUPDATE stock SET n = 0";
    assert_eq!(server.sql(ALICE, change), ["ok", DENIED]);
    let seen = [ALICE, BOB].map(|who| server.sql(who, "SELECT value FROM settings").concat());
    assert_eq!(seen, ["dark", "light"]);
    let mistyped = sql_site_with(STOCK, "", "private_copies = ['setings']").check();
    assert_has(
        &mistyped.stderr,
        "they make no table `setings`, which `private_copies` names",
    );
}

#[test]
fn a_closed_table_takes_no_strangers_row() {
    let server = sql_site_with(STOCK, "", "closed_to_public = ['settings']").serve();
    let write = "INSERT INTO settings VALUES ('theme', 1)\nINSERT INTO orders VALUES (1)";
    assert_eq!(server.sql(ANONYMOUS, write), [DENIED, "ok"]);
    assert_eq!(server.sql(ALICE, write), ["ok", "ok"]);
    server.says("`closed_to_public` names the table");
}

#[test]
fn rows_of_different_users_with_one_key_are_all_there() {
    let server = sql_site(SHEET, "").serve();
    let sum = "SELECT count(*), sum(hours) FROM sheet";
    for (who, seen) in [(ALICE, "1|8"), (BOB, "2|16"), (user("carol"), "3|24")] {
        let own = server.sql(
            who,
            &format!("INSERT INTO sheet VALUES ('2026-12-29', 8, 'x')\n{sum}"),
        );
        assert_eq!([&own[1], &server.sql(ROOT, sum)[0]], ["1|8", seen]);
    }
    server.sql(ALICE, "INSERT INTO sheet VALUES ('2026-12-30', 1, 'y')");
    let steps = [
        (
            "SELECT sum(hours) FROM main.sheet WHERE day = '2026-12-29'",
            "24",
        ),
        ("SELECT * FROM totals", "2026-12-29|24;2026-12-30|1"),
        (".columns SELECT * FROM sheet", "day|hours|note"),
        ("SELECT count(DISTINCT rowid) FROM sheet", "4"),
        (
            "WITH s AS (SELECT * FROM sheet) SELECT count(*) FROM s, sheet WHERE s.note = sheet.note",
            "10",
        ),
        (
            "SELECT difc_tags, sum(hours) FROM sheet GROUP BY 1",
            "user:alice|9;user:bob|8;user:carol|8",
        ),
        ("DELETE FROM sheet WHERE hours = 8", DENIED),
        (
            r#"DELETE FROM sheet WHERE "difc_tags" = 'user:*'"#,
            "!no such column: difc_tags",
        ),
        (r#"SELECT min("difc_tags") FROM sheet"#, "user:alice"),
        (
            "INSERT INTO sheet VALUES ('2026-12-29', 0, NULL)",
            "!UNIQUE constraint failed: sheet.day",
        ),
    ];
    server.sql_steps(ROOT, &steps);
    server.serve().sql_steps(ROOT, &steps);
    for (who, left) in [(BOB, "3|17"), (ALICE, "1|8")] {
        server.sql(who, "DELETE FROM sheet");
        assert_eq!(server.sql(ROOT, sum), [left]);
    }
    server.sql_steps(
        ROOT,
        &[
            (
                "INSERT INTO sheet SELECT 'total', sum(hours), NULL FROM sheet",
                "ok",
            ),
            (
                "SELECT difc_tags, day FROM sheet ORDER BY 2",
                "user:carol|2026-12-29;user:*|total",
            ),
        ],
    );
}

#[test]
fn a_change_that_matches_only_a_row_beside_the_table_is_denied() {
    let server = sql_site(SHEET, "").serve();
    for (who, hours) in [(ALICE, 1), (BOB, 2)] {
        server.sql(
            who,
            &format!("INSERT INTO sheet VALUES ('day', {hours}, NULL)"),
        );
    }
    server.sql_steps(ROOT, &[
        ("INSERT INTO sheet VALUES ('own', 3, NULL)", "ok"),
        ("UPDATE sheet SET hours = 9 WHERE hours = 1", DENIED),
        ("DELETE FROM sheet AS s WHERE s.hours = 2 RETURNING day", DENIED),
        ("UPDATE sheet SET hours = (SELECT sum(hours) FROM sheet) WHERE hours = 3 RETURNING hours", "6"),
    ]);
}

#[test]
fn a_trigger_that_would_miss_rows_says_so() {
    let schema = format!(
        "{SHEET} CREATE TABLE sums (n);
         CREATE TRIGGER add_up AFTER INSERT ON sums BEGIN UPDATE sums SET n = (SELECT sum(hours) FROM sheet); END;"
    );
    let (server, add) = (
        sql_site(&schema, "").serve(),
        "INSERT INTO sums VALUES (0)\nSELECT * FROM sums",
    );
    server.sql(ALICE, "INSERT INTO sheet VALUES ('day', 1, NULL)");
    assert_eq!(server.sql(ROOT, add), ["ok", "1"]);
    server.sql(BOB, "INSERT INTO sheet VALUES ('day', 1, NULL)");
    assert_has(
        &server.sql(ROOT, add)[0],
        "the trigger add_up cannot read sheet",
    );
}

#[test]
fn deleting_an_own_row_uncovers_the_lower_one() {
    let server = sql_site(NOTES, "").serve();
    server.sql(ALICE, "INSERT INTO notes VALUES (1, 'a', 'hers')");
    server.sql(ANONYMOUS, "INSERT INTO notes VALUES (1, 'b', 'public')");
    let body = "SELECT body FROM notes";
    assert_eq!(
        [ALICE, ROOT].map(|who| server.sql(who, body).concat()),
        ["hers"; 2]
    );
    server.sql(ALICE, "DELETE FROM notes");
    assert_eq!(
        [ALICE, ROOT].map(|who| server.sql(who, body).concat()),
        ["public"; 2]
    );
}

#[test]
fn small_ids_fit_in_31_bits_and_rows_join_by_their_tags() {
    let server = sql_site_with(FAMILY, "", "small_ids = true").serve();
    let add = |who: Who<'_>, id: &str| {
        let name = who.user.unwrap_or("public");
        let ids = server.sql(
            who,
            &format!(
                "INSERT INTO parents VALUES ({id}, '{name}') RETURNING id
             INSERT INTO children VALUES (NULL, last_insert_rowid(), '{name}') RETURNING id"
            ),
        );
        ids.iter()
            .map(|id| id.parse::<i32>().unwrap())
            .collect::<Vec<_>>()
    };
    let hers = add(ALICE, "NULL")[0];
    assert_eq!(add(ANONYMOUS, "NULL"), [1, 1]);
    assert_eq!(add(ALICE, "NULL")[0], hers + 1);
    add(BOB, &hers.to_string());
    assert!(add(ROOT, "NULL")[0] > hers);
    let join =
        "SELECT count(*), sum(p.name = c.name) FROM parents p JOIN children c ON c.parent = p.id";
    assert_eq!(
        server.sql(
            ROOT,
            &format!("{join}\n{join} AND c.difc_tags = p.difc_tags")
        ),
        ["7|5", "5|5"]
    );
    let usual = sql_site(FAMILY, "").serve();
    let id = usual.sql(ALICE, "INSERT INTO parents DEFAULT VALUES RETURNING id");
    assert!(id[0].parse::<u64>().unwrap() > 1 << 32);
}

#[test]
fn a_label_of_many_tags_sees_each_label_within_it() {
    let route = |name: &str, tags: &str| {
        format!("[[route]]\npath = '/{name}'\ndomain = 'app'\nsecrecy = {tags}\n")
    };
    let routes = [
        route("t", "['t']"),
        route("tu", "['t', 'u']"),
        route("other", "['t', 'checked']"),
        route("wide", "['t', 'u', 'v', 'payroll', 'user:a', 'user:alice']"),
    ];
    let server = sql_site_with(NOTES, "", &routes.concat()).serve();
    for name in ["t", "tu", "other"] {
        server
            .post(ROOT, &format!("/{name}"), &super::insert(name))
            .ok();
    }
    for who in [ALICE, BOB] {
        server.sql(who, &super::insert(who.user.unwrap()));
    }
    assert_eq!(
        server.post(ROOT, "/wide", super::TITLES).lines(),
        ["alice;t;tu"]
    );
}
