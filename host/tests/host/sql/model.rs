//! Each label's results, beside those of a plain SQLite that holds only what the label sees.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rusqlite::types::ValueRef;

use crate::support::*;

const TABLES: [&str; 3] = ["t0", "t1", "t2"];
const DUMP: [&str; 4] = [
    "SELECT * FROM t0",
    "SELECT * FROM t1",
    "SELECT * FROM t2",
    "SELECT group_concat(what) FROM (SELECT what FROM log ORDER BY id)",
];

struct Dice(StdRng);

impl Dice {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices.choose(&mut self.0).unwrap()
    }

    fn number(&mut self) -> u32 {
        self.0.random_range(1..9)
    }

    fn text(&mut self) -> &'static str {
        self.pick(&[
            "'a'",
            "'A'",
            "'b'",
            "'c'",
            "'d'",
            "'e'",
            "'é;'",
            "'ON CONFLICT ('",
            "NULL",
        ])
    }

    fn row(&mut self) -> String {
        format!("({}, {}, {})", self.number(), self.text(), self.number())
    }

    /// Each table has the columns `k`, `a` and `b`, and `b` may point to the `k` of `t0`.
    fn schema(&mut self) -> String {
        let mut schema =
            "CREATE TABLE log (id INTEGER PRIMARY KEY, what); CREATE TABLE t3 (k);".to_owned();
        for table in TABLES {
            let keys = [
                ("INTEGER PRIMARY KEY", ""),
                ("INT PRIMARY KEY", ""),
                ("INT PRIMARY KEY", "WITHOUT ROWID"),
                ("INT UNIQUE", ""),
                ("INT", ""),
            ];
            let (key, suffix) = *keys[..if table == "t0" { 4 } else { 5 }]
                .choose(&mut self.0)
                .unwrap();
            let a = self.pick(&[
                "",
                "",
                "UNIQUE",
                "COLLATE NOCASE UNIQUE",
                "NOT NULL DEFAULT 'z'",
                "UNIQUE ON CONFLICT REPLACE",
            ]);
            let b = match table {
                "t0" => self.pick(&["", "CHECK (b < 8)"]),
                _ => self.pick(&[
                    "",
                    "REFERENCES t0 (k)",
                    "REFERENCES t0 (k) ON DELETE CASCADE ON UPDATE CASCADE",
                    "REFERENCES t0 (k) ON DELETE SET NULL",
                    "REFERENCES t0 (k) DEFERRABLE INITIALLY DEFERRED",
                ]),
            };
            schema += &format!("CREATE TABLE {table} (k {key}, a TEXT {a}, b INT {b}) {suffix};");
            schema += &self
                .pick(&[
                    "",
                    "CREATE INDEX @_b ON @ (b, a);",
                    "CREATE UNIQUE INDEX @_u ON @ (lower(a), b) WHERE b > 2;",
                    "CREATE TRIGGER @_t AFTER DELETE ON @ BEGIN INSERT INTO log (what) VALUES (OLD.k); END;",
                    "CREATE TRIGGER @_t AFTER INSERT ON @ BEGIN INSERT INTO log (what) VALUES (NEW.k);
                        UPDATE log SET what = what + 10 WHERE id = last_insert_rowid(); END;",
                    "INSERT INTO @ (k, a) VALUES (7, 'seed');",
                ])
                .replace('@', table);
        }
        schema
    }

    fn statement(&mut self) -> String {
        let (t, u, n, text) = (
            self.pick(&TABLES),
            self.pick(&TABLES),
            self.number(),
            self.text(),
        );
        let or = self.pick(&[
            "",
            "",
            "",
            "OR REPLACE",
            "OR IGNORE",
            "OR FAIL",
            "OR ROLLBACK",
        ]);
        let test = format!(
            "{} {} {n}",
            self.pick(&["k", "b"]),
            self.pick(&["=", "=", "<", ">"])
        );
        let returning = self.pick(&["", "RETURNING *"]);
        match self.0.random_range(0..20) {
            0..=3 => format!("INSERT {or} INTO {t} VALUES {} {returning}", self.row()),
            4 => format!(
                "INSERT {or} INTO \"{t}\" (k, a, b) VALUES {}, {}",
                self.row(),
                self.row()
            ),
            5 => format!(
                "INSERT INTO {t} AS x VALUES {} ON CONFLICT DO UPDATE SET b = excluded.b WHERE x.b < 7 {returning}",
                self.row()
            ),
            6 => format!(
                "WITH s AS (SELECT * FROM {u} WHERE {test}) INSERT {or} INTO {t} SELECT k + 1, a, b FROM s ORDER BY 1, 2, 3 LIMIT 3"
            ),
            7 | 8 => format!("UPDATE {or} {t} SET a = {text} WHERE {test} {returning}"),
            9 => format!(
                "UPDATE {or} {t} SET k = k + 1, b = {} WHERE {test}",
                self.number()
            ),
            10 => format!("UPDATE {t} SET b = (SELECT max(k) FROM {u}) WHERE k = {n}"),
            11 => format!("DELETE FROM {t} WHERE {test} {returning}"),
            12 => format!(
                "SELECT x.a, count(*), sum(y.b) FROM {t} x LEFT JOIN {u} y ON x.b = y.k GROUP BY x.a COLLATE BINARY"
            ),
            13 => format!(
                "SELECT k, rank() OVER (ORDER BY b) FROM {t} WHERE k NOT IN (SELECT b FROM {u} WHERE {test})"
            ),
            14 => format!("INSERT INTO log (what) VALUES ({n})"),
            15 => self.pick(&DUMP).to_owned(),
            16 | 17 => self
                .pick(&["BEGIN", "BEGIN", "COMMIT", "COMMIT", "ROLLBACK"])
                .to_owned(),
            _ => self
                .pick(&[
                    "SAVEPOINT s",
                    "RELEASE s",
                    "ROLLBACK TO s",
                    "DELETE FROM log",
                ])
                .to_owned(),
        }
    }

    /// It treats each row by itself, or makes a new table, so plain SQLite's result is the right one.
    fn migration(&mut self, number: usize) -> String {
        let (t, u) = (self.pick(&TABLES[1..]), self.pick(&TABLES));
        let steps = [
            "UPDATE @ SET b = b + 1 WHERE k > 3",
            "UPDATE @ SET a = upper(a) || k",
            "UPDATE @ SET k = k + 100",
            "DELETE FROM @ WHERE k % 2",
            "ALTER TABLE @ ADD c# DEFAULT 'x'; UPDATE @ SET c# = k * 2 WHERE b < 5",
            "ALTER TABLE @ ADD d# AS (k + 1) CHECK (d# > 0)",
            "ALTER TABLE @ ADD e# DEFAULT 1; ALTER TABLE @ ADD f#; UPDATE @ SET f# = a; ALTER TABLE @ DROP e#",
            "CREATE TABLE n (k INT UNIQUE, a, b); INSERT INTO n SELECT k, a, b FROM @; DROP TABLE @; ALTER TABLE n RENAME TO @",
            "CREATE TABLE n (k, a, b); INSERT INTO n SELECT k, a, b FROM @ WHERE k > 2; DROP TABLE @; ALTER TABLE n RENAME TO @",
            "DROP TABLE t3; CREATE TABLE t3 AS SELECT b, count(*), max(k) FROM ? GROUP BY b",
            "DROP TABLE t3; CREATE TABLE t3 (b PRIMARY KEY); INSERT INTO t3 SELECT DISTINCT b FROM ? WHERE b NOTNULL",
            "DROP TABLE t3; CREATE TABLE t3 AS SELECT x.k, y.a FROM @ x JOIN ? y ON x.b = y.k",
            "CREATE TEMP TABLE o AS SELECT k, a, b FROM @; DELETE FROM @; INSERT INTO @ (k, a, b) SELECT * FROM o; DROP TABLE o",
            "CREATE UNIQUE INDEX u# ON @ (k, b)",
        ];
        (self.pick(&steps).replace('@', t).replace('?', u)).replace('#', &number.to_string())
    }

    fn request(&mut self) -> Vec<String> {
        let statements: Vec<_> = (0..12).map(|_| self.statement()).collect();
        statements
            .into_iter()
            .chain(
                ["COMMIT", "ROLLBACK"]
                    .into_iter()
                    .chain(DUMP)
                    .map(String::from),
            )
            .collect()
    }
}

fn plainly(database: &rusqlite::Connection, sql: &str) -> String {
    let cell = |value: ValueRef<'_>| match value {
        ValueRef::Integer(integer) => integer.to_string(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
        _ => "null".to_owned(),
    };
    let rows = database.prepare(sql).and_then(|mut statement| {
        let width = statement.column_count();
        let row = |row: &rusqlite::Row<'_>| {
            Ok((0..width)
                .map(|at| cell(row.get_ref_unwrap(at)))
                .collect::<Vec<_>>()
                .join("|"))
        };
        statement.query_map([], row)?.collect::<Result<Vec<_>, _>>()
    });
    match rows {
        Ok(rows) if rows.is_empty() => "ok".to_owned(),
        Ok(rows) => rows.join(";"),
        Err(error) => format!("!{error}"),
    }
}

fn unordered(line: &str) -> Vec<&str> {
    let mut rows: Vec<_> = line.split(';').collect();
    rows.sort_unstable();
    rows
}

/// The public label, Alice and Bob.
const WRITERS: [Who<'_>; 3] = [ANONYMOUS, ALICE, BOB];
const ROWS: [&str; 4] = [DUMP[0], DUMP[1], DUMP[2], "SELECT * FROM t3"];

struct Case {
    seed: u64,
    dice: Dice,
    schema: String,
    /// What each of the writers sees.
    plain: [rusqlite::Connection; 3],
    history: Vec<String>,
    /// How many statements changed rows, and how many were denied.
    changed: usize,
    denied: usize,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let schema = dice.schema();
        let plain = [(); 3].map(|()| rusqlite::Connection::open_in_memory().unwrap());
        for plain in &plain {
            (plain.execute_batch(&format!("{schema} PRAGMA foreign_keys = ON"))).unwrap();
            // SQL does not fix the order in which rows are updated, and a trigger changes SQLite's.
            for table in TABLES {
                let trigger = format!(
                    "CREATE TEMP TRIGGER {table}_order AFTER UPDATE ON {table} BEGIN SELECT 1; END"
                );
                plain.execute_batch(&trigger).unwrap();
            }
        }
        Self {
            seed,
            dice,
            schema,
            plain,
            history: Vec::new(),
            changed: 0,
            denied: 0,
        }
    }

    fn has_private_copies(&self) -> bool {
        self.seed.is_multiple_of(2)
    }

    fn send(&self, server: &Server, who: Who<'_>, request: &[impl AsRef<str>]) -> Vec<String> {
        let lines: Vec<_> = request.iter().map(AsRef::as_ref).collect();
        let lines = format!(".open d{}\n{}", self.seed, lines.join("\n"));
        server.sql(who, &lines).split_off(1)
    }

    #[track_caller]
    fn assert_same(&self, ours: &str, theirs: &str) {
        let (seed, schema, history) = (self.seed, &self.schema, self.history.join("\n"));
        assert_eq!(
            unordered(ours),
            unordered(theirs),
            "seed {seed}\n{schema}\n{history}"
        );
    }

    fn compare(&mut self, server: &Server, writer: usize, request: &[impl AsRef<str>]) {
        const CHANGES: &str = "SELECT changes()";
        let is_write = |sql: &str| {
            ["INSERT", "UPDATE", "DELETE", "WITH"]
                .iter()
                .any(|verb| sql.starts_with(verb))
        };
        let request = request.iter().map(AsRef::as_ref);
        let request = request.flat_map(|sql| [Some(sql), is_write(sql).then_some(CHANGES)]);
        let (request, mut has_failed): (Vec<_>, _) = (request.flatten().collect(), false);
        for (sql, ours) in request
            .iter()
            .zip(self.send(server, WRITERS[writer], &request))
        {
            self.history
                .push(format!("{:?}: {sql}", WRITERS[writer].user));
            // A statement that is denied changes nothing, so plain SQLite does without it.
            if ours == DENIED && writer > 0 && !self.has_private_copies() {
                (has_failed, self.denied) = (true, self.denied + 1);
                continue;
            }
            let theirs = plainly(&self.plain[writer], sql);
            if writer == 0 {
                self.plain[1..]
                    .iter()
                    .for_each(|user| drop(plainly(user, sql)));
            }
            if !(has_failed && *sql == CHANGES) {
                self.assert_same(&ours, &theirs);
                self.changed += usize::from(*sql == CHANGES && ours != "0");
            }
            has_failed = theirs.starts_with('!');
        }
    }

    /// With no private copies, `user:*` sees the public rows and each user's own, whatever their keys.
    fn compare_all_users(&self, server: &Server, queries: &[&str]) -> Vec<String> {
        let seen = self.send(server, ROOT, queries);
        for (sql, ours) in queries
            .iter()
            .zip(&seen)
            .filter(|_| !self.has_private_copies())
        {
            let [public, alice, bob] = self.plain.each_ref().map(|plain| plainly(plain, sql));
            let mut rows = [unordered(&alice), unordered(&bob)].concat();
            for row in unordered(&public).into_iter().filter(|row| *row != "ok") {
                for user in [&alice, &bob] {
                    assert!(unordered(user).contains(&row), "seed {}: {row}", self.seed);
                }
                rows.remove(rows.iter().position(|own| *own == row).unwrap());
            }
            rows.retain(|row| *row != "ok");
            self.assert_same(
                ours,
                &if rows.is_empty() {
                    "ok".to_owned()
                } else {
                    rows.join(";")
                },
            );
        }
        seen
    }

    /// Returns whether plain SQLite takes it at every label. Only then is it kept.
    fn migrate_plainly(&mut self, sql: &str) -> bool {
        let run = |plain: &rusqlite::Connection| {
            plain.execute_batch(&format!("PRAGMA foreign_keys = OFF; BEGIN; {sql}"))
        };
        let is_taken = self.plain.each_ref().map(run).iter().all(Result::is_ok);
        let end = if is_taken { "COMMIT" } else { "ROLLBACK" };
        (self.plain.iter()).for_each(|plain| drop(plain.execute_batch(end)));
        self.history.push(format!("migration ({is_taken}): {sql}"));
        is_taken
    }
}

#[test]
fn each_labels_results_are_plain_sqlites_whatever_the_others_do() {
    let count = std::env::var("DIFC_SQL_CASES").map_or(40, |count| count.parse().unwrap());
    let start = std::env::var("DIFC_SEED").map_or(0, |seed| seed.parse().unwrap());
    for first in (start..start + count).step_by(40) {
        run_cases((first..first + count.min(40)).map(Case::new).collect());
    }
}

fn run_cases(mut cases: Vec<Case>) {
    let table = |case: &Case| {
        let copied = match case.has_private_copies() {
            true => "['log', 't0', 't1', 't2']",
            false => "[]",
        };
        let (seed, is_small) = (case.seed, case.seed.is_multiple_of(3));
        format!(
            "[database.d{seed}]\nmigrations = 'd{seed}'\nprivate_copies = {copied}\nsmall_ids = {is_small}\n"
        )
    };
    let names: Vec<_> = cases.iter().map(|case| format!("d{}", case.seed)).collect();
    let site = town(
        &[("app", "spin", &format!("databases = {names:?}\n{CLEARED}"))],
        &(cases.iter().map(table).collect::<String>() + ALL_USERS),
    );
    for case in &cases {
        site.write(&format!("d{}/1.sql", case.seed), &case.schema);
    }
    let server = site.serve();
    for case in &mut cases {
        for writer in [0, 0, 0, 1, 2, 1, 2, 2, 1] {
            let request = case.dice.request();
            case.compare(&server, writer, &request);
            case.compare_all_users(&server, &DUMP[..3]);
        }
    }
    let total = |of: fn(&Case) -> usize| cases.iter().map(of).sum::<usize>();
    assert!(total(|case| case.changed) > cases.len() * 10);
    assert!(total(|case| case.denied) > cases.len() / 4);
    // Views that are made anew hold the same rows as those that were kept, in the same order.
    let fresh = site.serve();
    for case in &mut cases {
        (0..3).for_each(|writer| case.compare(&fresh, writer, &DUMP));
        assert_eq!(
            case.compare_all_users(&fresh, &ROWS),
            case.compare_all_users(&server, &ROWS)
        );
    }
    drop(fresh);
    migrate(&server, &mut cases);
}

fn migrate(server: &Server, cases: &mut [Case]) {
    let mut refused = Vec::new();
    for number in 2..5 {
        for case in cases.iter_mut() {
            let (sql, file) = (
                case.dice.migration(number),
                format!("d{}/{number}.sql", case.seed),
            );
            match case.migrate_plainly(&sql) {
                true => server.write(&file, sql),
                false if number == 4 => refused.push((file, sql)),
                false => {}
            }
        }
        let is_applied = server.reload();
        assert!(
            is_applied,
            "{}",
            server.run("audit policy.toml --show user:*").stdout + &server.terminal()
        );
        for case in cases.iter_mut() {
            for (writer, who) in WRITERS.into_iter().enumerate() {
                case.history.push(format!("{:?} looks", who.user));
                let plain = &case.plain[writer];
                for (sql, ours) in ROWS.iter().zip(case.send(server, who, &ROWS)) {
                    case.assert_same(&ours, &plainly(plain, sql));
                }
            }
        }
    }
    for (file, sql) in refused {
        server.write(&file, &sql);
        assert!(!server.reload(), "{file}: {sql}");
        std::fs::remove_file(server.path(&file)).unwrap();
    }
}
