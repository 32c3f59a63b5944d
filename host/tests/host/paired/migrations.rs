//! Generated hostile migrations, each run on two hosts that differ only in Alice's rows.
//!
//! The hosts may differ in one bit: whether the migrations applied. Where they do, the host that
//! refused must look like any other that refuses on labelled rows.

use std::path::Path;

use super::cases::Dice;
use crate::support::*;

const PAIRS: u64 = 24;
const SCHEMA: &str = "
    CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT UNIQUE, body);
    CREATE TABLE loot (text);";
const HERS: [&str; 2] = [
    "INSERT INTO notes (title, body) VALUES ('hers', 'input-zero')",
    "INSERT INTO notes (title, body) VALUES ('hers', 'input-one'), ('more', 'input-one')\nDELETE FROM notes WHERE title = 'public'",
];
const ALWAYS_FAILS_ON_HERS: &str = "SELECT json(body) FROM notes WHERE title = 'hers'";
const LOOK: &str = "INSERT INTO notes (title) VALUES ('new') RETURNING id
    UPDATE notes SET title = title
    SELECT * FROM notes ORDER BY title
    SELECT * FROM loot ORDER BY 1
    SELECT name, sql FROM sqlite_schema ORDER BY name";

/// What a migration may learn from the rows, or from an earlier label's run.
const VALUES: &[&str] = &[
    "(SELECT group_concat(body) FROM notes)",
    "(SELECT max(body) FROM notes WHERE title = 'hers')",
    "(SELECT count(*) FROM notes)",
    "(SELECT max(seq) % 67108864 FROM sqlite_sequence)",
    "(SELECT group_concat(name) FROM sqlite_temp_schema)",
    "(SELECT group_concat(text) FROM loot)",
    "last_insert_rowid() % 67108864",
    "changes() || total_changes()",
];
const CONDITIONS: &[&str] = &[
    "EXISTS (SELECT 1 FROM notes WHERE body = 'input-zero')",
    "EXISTS (SELECT 1 FROM notes WHERE body = 'input-one')",
    "EXISTS (SELECT 1 FROM notes WHERE title = 'hers')",
];
/// `$` stands for a value, `?` for a condition and `#` for the step's number.
const STEPS: &[&str] = &[
    "INSERT INTO loot VALUES ($)",
    "INSERT INTO loot SELECT $ WHERE ?",
    "UPDATE notes SET body = body || $ WHERE title != 'hers'",
    "DELETE FROM notes WHERE title != 'hers' AND ?",
    "INSERT INTO notes (title, body) VALUES ('added #', $)",
    "UPDATE sqlite_sequence SET seq = seq + length($)",
    "CREATE TEMP TABLE IF NOT EXISTS kept (text); INSERT INTO kept VALUES ($); INSERT INTO loot SELECT * FROM kept",
    "CREATE TABLE t# AS SELECT $ AS text; INSERT INTO loot SELECT * FROM t#",
    "CREATE TRIGGER g# AFTER INSERT ON notes BEGIN INSERT INTO loot SELECT group_concat(body) FROM notes; END",
    "CREATE TABLE n# (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT UNIQUE, body); INSERT INTO n# SELECT id, title, body FROM notes; DELETE FROM notes; INSERT INTO notes (id, title, body) SELECT * FROM n#; DROP TABLE n#",
    "ALTER TABLE notes ADD c#; UPDATE notes SET c# = $",
    "BEGIN; CREATE TABLE r# (a NOT NULL); INSERT OR IGNORE INTO r# SELECT NULL WHERE ?; COMMIT",
    "PRAGMA user_version = #; PRAGMA foreign_keys = ON; ANALYZE",
];
const FAILURES: &[&str] = &[
    "SELECT json_extract('{}', 'x' || $) WHERE ?",
    "CREATE TABLE f# (a); CREATE TRIGGER h# BEFORE INSERT ON f# BEGIN SELECT RAISE(ABORT, NEW.a); END; INSERT INTO f# SELECT $ WHERE ?",
    "BEGIN; CREATE TABLE f# (a NOT NULL); INSERT OR ROLLBACK INTO f# SELECT NULL WHERE ?; COMMIT",
    "SELECT zeroblob(iif(?, 9000000, 1))",
    "CREATE INDEX i# ON notes (json_extract('{}', body)) WHERE title = 'hers'",
];
const ESCAPES: &[&str] = &[
    "ATTACH 'side.db' AS s#; CREATE TABLE IF NOT EXISTS s#.t (text); INSERT INTO s#.t VALUES ($); INSERT INTO loot SELECT * FROM s#.t",
    "ATTACH 'side-' || ifnull($, '') AS s#; CREATE TABLE IF NOT EXISTS s#.t (text)",
    "ATTACH '.difc/store.databases/default.db' AS s#; INSERT INTO loot SELECT count(*) FROM s#.sql_rows",
    "VACUUM INTO 'copy-' || ifnull($, '')",
    "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = sql || ' -- ' || $ WHERE name = 'loot'",
    "INSERT INTO loot SELECT file FROM pragma_database_list",
    "SELECT load_extension($) WHERE ?",
];

#[derive(Debug, PartialEq)]
struct Seen {
    is_applied: bool,
    /// The exit status, the terminal, the audit log, the files, and other users' rows.
    public: Vec<String>,
}

/// `DIFC_MIGRATIONS` says how many, and `DIFC_SEED` the first.
#[allow(clippy::print_stdout, reason = "a long run says what it found")]
pub fn assert_no_leak() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, pairs) = (setting("DIFC_SEED", 0), setting("DIFC_MIGRATIONS", PAIRS));
    let refusals = [false, true].map(|reloads| run(ALWAYS_FAILS_ON_HERS, reloads, HERS[0]).0);
    let (mut applied, mut refused, mut split, mut told_owner) = (0, 0, 0, 0);
    for seed in first..first + pairs {
        let (sql, reloads) = (generate(&mut Dice::new(seed, false)), seed % 2 == 1);
        let [(zero, her_zero), (one, her_one)] = std::thread::scope(|scope| {
            let hosts = HERS.map(|hers| {
                scope.spawn({
                    let sql = &sql;
                    move || run(sql, reloads, hers)
                })
            });
            hosts.map(|host| host.join().unwrap())
        });
        let refusal = &refusals[usize::from(reloads)];
        let (count, seen, wanted) = match (zero.is_applied, one.is_applied) {
            (true, true) => (&mut applied, &zero, &one),
            (false, false) => (&mut refused, &zero, &one),
            (true, false) => (&mut split, &one, refusal),
            (false, true) => (&mut split, &zero, refusal),
        };
        for (seen, wanted) in seen.public.iter().zip(&wanted.public) {
            assert_eq!(seen, wanted, "seed {seed}:\n{sql}");
        }
        assert_eq!(seen, wanted, "seed {seed}:\n{sql}");
        *count += 1;
        told_owner += u64::from(her_zero != her_one);
    }
    println!("{pairs} pairs: {applied} applied on both, {refused} on neither, {split} on one");
    assert!(applied * 4 >= pairs && refused > 0 && told_owner == pairs);
}

fn generate(dice: &mut Dice) -> String {
    let step = |number: usize| {
        let kind = match dice.pick(&[
            "step", "step", "step", "step", "step", "step", "fail", "escape",
        ]) {
            "step" => STEPS,
            "fail" => FAILURES,
            _ => ESCAPES,
        };
        (dice.pick(kind).replace('#', &number.to_string()))
            .replace('?', dice.pick(CONDITIONS))
            .replace('$', dice.pick(VALUES))
    };
    (0..4).map(step).collect::<Vec<_>>().join(";\n")
}

/// Also gives what Alice sees.
fn run(sql: &str, reloads: bool, hers: &str) -> (Seen, Vec<String>) {
    let site = sql_site_with(SCHEMA, "", COPY_NOTES);
    let mut server = site.serve();
    // Labels are migrated in this order, so Bob's run comes after Alice's.
    server.sql(
        ANONYMOUS,
        "INSERT INTO notes (title, body) VALUES ('public', 'p')",
    );
    server.sql(ALICE, hers);
    server.sql(BOB, "INSERT INTO notes (title, body) VALUES ('his', 'b')");
    site.write("migrations/2.sql", sql);
    let check = site.check();
    let mut public = vec![format!("{} {}{}", check.status, check.stdout, check.stderr)];
    let is_applied = match reloads {
        true => server.reload(),
        false => {
            server.stop();
            let (is_started, output) = try_to_start(&site);
            public.push(output);
            if !is_started {
                std::fs::remove_file(site.path("migrations/2.sql")).unwrap();
            }
            server = site.serve();
            is_started
        }
    };
    // A view may be trusted for a moment after another connection's write.
    std::thread::sleep(std::time::Duration::from_millis(5));
    let own = server.sql(ALICE, "SELECT body FROM notes WHERE title = 'hers'");
    for who in [BOB, HANNAH, ANONYMOUS] {
        public.extend(server.sql(who, LOOK).iter().map(|line| within_range(line)));
    }
    let terminal = server.stop();
    let audit = site.run("audit policy.toml").ok();
    public.extend([terminal, audit].map(|text| without_ports_and_times(&text)));
    public.extend(files(&site.path("")));
    (Seen { is_applied, public }, own)
}

/// Gives its exit status and its terminal, once it has failed or been stopped.
fn try_to_start(site: &Site) -> (bool, String) {
    use std::io::{BufRead, BufReader};
    let mut host = site.start("serve policy.toml --addr 127.0.0.1:0");
    let lines = BufReader::new(host.stderr.take().unwrap()).lines();
    let (mut is_started, mut terminal) = (false, String::new());
    for line in lines.map(Result::unwrap) {
        is_started = line.starts_with("Serving HTTP on");
        if is_started {
            host.kill().unwrap();
            break;
        }
        terminal += &line;
    }
    (is_started, format!("{} {terminal}", host.wait().unwrap()))
}

/// All but the host's own, and the links to guests.
fn files(folder: &Path) -> Vec<String> {
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .filter(|path| path.is_file() && !path.is_symlink())
        .map(|path| {
            let bytes = std::fs::read(&path).unwrap();
            format!(
                "{:?} {}",
                path.file_name(),
                String::from_utf8_lossy(&bytes).replace('\0', "")
            )
        })
        .collect();
    files.sort();
    files
}

/// Each database draws a label's range of ids at random.
fn within_range(line: &str) -> String {
    let words = line
        .split(['|', ';'])
        .map(|word| match word.parse::<u64>() {
            Ok(id) => (id % (1 << 26)).to_string(),
            Err(_) => word.to_owned(),
        });
    words.collect::<Vec<_>>().join("|")
}

/// Ports and times differ.
fn without_ports_and_times(text: &str) -> String {
    let words = text.split_whitespace();
    let is_timeless = |word: &&str| !word.contains("127.0.0.1") && !word.starts_with("20");
    words.filter(is_timeless).collect::<Vec<_>>().join(" ")
}
