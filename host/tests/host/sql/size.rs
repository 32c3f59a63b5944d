//! Many rows, many users and many deletions.

use std::path::Path;

use rustix::process::Signal;

use crate::support::*;

const CACHE: &str = ".difc/store.databases/default.snapshots";

crate::also_on_postgres!(
    what_is_deleted_costs_nothing,
    a_large_commit_is_seen_whole_or_not_at_all
);

pub fn fill(rows: u32, body: &str) -> String {
    format!(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows}) INSERT INTO notes (body) SELECT {body} FROM n"
    )
}

/// Every file beneath `folder`.
fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    (paths.flat_map(|path| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        }
    }))
    .collect()
}

#[test]
fn what_is_deleted_costs_nothing() {
    let server = sql_site(NOTES, "limits = { storage = '100KB' }").serve();
    let (round, count) = (
        format!("{}\nDELETE FROM notes", fill(1000, "i")),
        "SELECT count(*) FROM notes",
    );
    server.sql(ALICE, &fill(3, "0"));
    assert_eq!(server.sql(ROOT, count), ["3"]);
    for _ in 0..8 {
        assert_eq!(server.sql(ALICE, &round), ["ok", "ok"]);
    }
    // Its view has missed removals that the log no longer has.
    assert_eq!(server.sql(ROOT, count), ["0"]);
    assert_eq!(
        server.sql(ALICE, &fill(2000, "i")),
        ["!Error::DatabaseFull"]
    );
    if let Ok(file) = rusqlite::Connection::open_with_flags(
        server.path(".difc/store.databases/default.db"),
        rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY,
    ) {
        let stored: i64 = file
            .query_one("SELECT count(*) FROM sql_rows", [], |row| row.get(0))
            .unwrap();
        assert!(stored < 4000, "{stored}");
    }
}

#[test]
fn a_private_deletion_costs_nothing_once_its_row_is_gone() {
    let server = sql_site_with(NOTES, "limits = { storage = '100KB' }", COPY_NOTES).serve();
    server.sql(ANONYMOUS, &fill(1000, "i"));
    let hers = format!("DELETE FROM notes\n{}", fill(1000, "i"));
    assert_eq!(server.sql(ALICE, &hers), ["ok", "!Error::DatabaseFull"]);
    server.sql(ANONYMOUS, "DELETE FROM notes");
    assert_eq!(server.sql(ALICE, &hers), ["ok", "ok"]);
}

#[test]
fn users_who_take_turns_at_a_connection_see_only_their_own_rows() {
    let server = sql_site(NOTES, "").serve();
    let names: Vec<_> = (10..50).map(|number| format!("u{number}")).collect();
    // Their files are alike in all but the names.
    for name in &names {
        server.sql(user(name), &fill(300, &format!("'{name}'")));
    }
    for name in names.iter().chain(&names) {
        let seen = server.sql(
            user(name),
            "SELECT count(*), min(body), max(body) FROM notes",
        );
        assert_eq!(seen, [format!("300|{name}|{name}")]);
    }
}

#[test]
fn a_large_commit_is_seen_whole_or_not_at_all() {
    let site = sql_site(NOTES, "");
    let (mut server, seen) = (
        site.serve(),
        "SELECT count(*) % 9000, count(DISTINCT body) < 2 FROM notes",
    );
    std::thread::scope(|scope| {
        let writes = format!("{}\nUPDATE notes SET body = 1", fill(9000, "0"));
        let writer = scope.spawn(|| server.sql(ALICE, &{ writes }));
        while !writer.is_finished() {
            assert_eq!(server.sql(ROOT, seen), ["0|1"]);
            assert_eq!(
                server.sql(BOB, "BEGIN\nINSERT INTO notes DEFAULT VALUES\nROLLBACK"),
                ["ok"; 3]
            );
        }
        assert_eq!(writer.join().unwrap(), ["ok"; 2]);
    });
    server.signal(Signal::KILL);
    server.wait();
    assert_eq!(
        site.serve()
            .sql(ALICE, "SELECT count(*), sum(body) FROM notes"),
        ["9000|9000"]
    );
}

#[test]
fn what_a_killed_commit_has_left_never_counts() {
    let site = sql_site(NOTES, "");
    site.serve().sql(ALICE, &fill(2, "i"));
    let file = rusqlite::Connection::open(site.path(".difc/store.databases/default.db")).unwrap();
    let half_done = "INSERT INTO sql_rows SELECT label, sequence + 10, tbl, key, NULL, 1, sequence FROM sql_rows;
        UPDATE sql_labels SET writer = 7 WHERE secrecy != ''";
    file.execute_batch(half_done).unwrap();
    let count = "SELECT count(*) FROM notes";
    assert_eq!(
        site.serve()
            .sql(ALICE, &format!("{count}\n{}", fill(1, "i"))),
        ["2", "ok"]
    );
    assert_eq!(site.serve().sql(ALICE, count), ["3"]);
}

#[test]
fn a_snapshot_outlasts_its_host_but_neither_an_erasure_nor_a_restored_file() {
    let site = sql_site(NOTES, "");
    let (file, count) = (
        site.path(".difc/store.databases/default.db"),
        "SELECT count(*) FROM notes",
    );
    let write = |who, rows| {
        let mut server = site.serve();
        let counted = server
            .sql(
                who,
                &format!("{}\n{count}", fill(rows, "printf('%.2000c', 'x')")),
            )
            .remove(1);
        server.stop();
        let connection = rusqlite::Connection::open(&file).unwrap();
        connection
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
            .unwrap();
        counted
    };
    write(ALICE, 600);
    let backup = std::fs::read(&file).unwrap();
    write(ALICE, 600);
    site.serve().stop();
    let snapshots = files(&site.path(CACHE));
    assert_eq!(site.serve().sql(ALICE, count), ["1200"]);
    assert!(!snapshots.is_empty() && snapshots == files(&site.path(CACHE)));

    drop(
        rusqlite::Connection::open(&file)
            .unwrap()
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"),
    );
    std::fs::write(&file, backup).unwrap();
    assert_eq!(write(ALICE, 1), "601");
    for path in files(&site.path(CACHE)) {
        std::fs::write(path, "damaged").unwrap();
    }
    let server = site.serve();
    assert_eq!(
        [ALICE, ROOT].map(|who| server.sql(who, count).concat()),
        ["601"; 2]
    );
    site.run("data erase policy.toml --tag user:alice --yes")
        .ok();
    assert_eq!(files(&site.path(CACHE)), [] as [&Path; 0]);
    assert_eq!(server.sql(ROOT, count), ["0"]);
}

#[test]
fn a_statements_memory_does_not_grow_with_what_another_label_has_cached() {
    let server = sql_site(NOTES, "limits = { memory = '8MiB' }").serve();
    server.sql(ALICE, &fill(900, "randomblob(1000)"));
    let allocate = |more: u32| {
        server.sql(ALICE, "SELECT sum(length(body || '')) FROM notes");
        let size = format!("{} + (SELECT count(*) FROM notes)", (4 << 20) + more);
        server
            .sql(
                BOB,
                &format!("SELECT length(randomblob({size})) > length(randomblob(4194304)) - 9e6"),
            )
            .concat()
    };
    for _ in 0..10 {
        assert_eq!(allocate(1 << 20), "!Error::DatabaseFull");
    }
    assert_eq!(
        server.sql(BOB, "SELECT length(randomblob(7000000))"),
        ["7000000"]
    );
}
