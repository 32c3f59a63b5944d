//! The catalog's tables, in each backend's dialect.

use crate::Result;
use crate::schema::{self, Format};
use crate::transaction::Transaction;

/// A file holds one database, whose name there is empty.
pub(super) const FILE: Format = Format {
    what: "database",
    // "DIFQ".
    application: 0x4449_4651,
    page_bytes: 2048,
    steps: &["
        -- `changed` is the sequence of its last write, and `writes` counts the rows that it has written.
        -- `last_ids` is a JSON object, with the last id that it has generated in each table.
        CREATE TABLE labels (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            secrecy TEXT NOT NULL,
            integrity TEXT NOT NULL,
            slot INTEGER NOT NULL UNIQUE,
            changed INTEGER NOT NULL DEFAULT 0,
            writes INTEGER NOT NULL DEFAULT 0,
            entries INTEGER NOT NULL DEFAULT 0,
            bytes INTEGER NOT NULL DEFAULT 0,
            last_ids TEXT NOT NULL DEFAULT '{}',
            UNIQUE (secrecy, integrity)
        ) STRICT;
        INSERT INTO labels (id, secrecy, integrity, slot) VALUES (0, '', '*', -1);
        -- `key` and `value` are in postcard's encoding. A null `value` is a deletion.
        CREATE TABLE entries (
            tbl TEXT NOT NULL,
            key BLOB NOT NULL,
            label INTEGER NOT NULL,
            sequence INTEGER NOT NULL,
            value BLOB,
            PRIMARY KEY (tbl, key, label)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX by_label ON entries (label, sequence);
        CREATE TABLE migrations (name TEXT NOT NULL, sha256 TEXT NOT NULL) STRICT;
        CREATE TABLE statements (sql TEXT NOT NULL) STRICT;
        -- `era` moves when rows change other than by a guest's write.
        CREATE TABLE clock (sequence INTEGER NOT NULL, era INTEGER NOT NULL, salt BLOB NOT NULL) STRICT;
        INSERT INTO clock VALUES (0, 0, randomblob(32));
    ", "
        -- The files that format 1 did not read and that are not to run, as a JSON list.
        -- It is null until the host has compared the folder with a database that had that format.
        ALTER TABLE clock ADD passed_over TEXT;
        UPDATE clock SET passed_over = '[]' WHERE NOT EXISTS (SELECT 1 FROM migrations);
        -- A digest of the last attempt to migrate that failed on labelled rows.
        ALTER TABLE clock ADD failed_attempt TEXT;
    ", "
        -- `era` moves with the schema. Only the labels of the current `generation` count.
        -- `statements`, `migrations` and `passed_over` are JSON lists.
        CREATE TABLE sql_databases (
            db TEXT PRIMARY KEY,
            generation INTEGER NOT NULL,
            era INTEGER NOT NULL,
            salt BLOB NOT NULL,
            statements TEXT NOT NULL,
            migrations TEXT NOT NULL,
            passed_over TEXT,
            failed_attempt TEXT
        ) STRICT;
        CREATE TABLE sql_labels (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            db TEXT NOT NULL,
            generation INTEGER NOT NULL,
            secrecy TEXT NOT NULL,
            integrity TEXT NOT NULL,
            slot INTEGER NOT NULL,
            changed INTEGER NOT NULL DEFAULT 0,
            writes INTEGER NOT NULL DEFAULT 0,
            entries INTEGER NOT NULL DEFAULT 0,
            bytes INTEGER NOT NULL DEFAULT 0,
            last_ids TEXT NOT NULL DEFAULT '{}',
            removed_bytes INTEGER NOT NULL DEFAULT 0,
            purged INTEGER NOT NULL DEFAULT 0,
            tidied INTEGER NOT NULL DEFAULT 0,
            writer INTEGER NOT NULL DEFAULT 0,
            UNIQUE (db, generation, slot)
        ) STRICT;
        CREATE INDEX by_secrecy ON sql_labels (db, generation, secrecy);
        -- The host fills it for the labels that an earlier format had.
        CREATE TABLE sql_label_keys (key BLOB NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (key, id)) STRICT, WITHOUT ROWID;
        -- `key` and `value` are in postcard's encoding. `replaces` is a sequence, or 0.
        CREATE TABLE sql_rows (
            label INTEGER NOT NULL,
            sequence INTEGER NOT NULL,
            tbl TEXT NOT NULL,
            key BLOB NOT NULL,
            value BLOB,
            is_removal INTEGER NOT NULL,
            replaces INTEGER NOT NULL,
            PRIMARY KEY (label, sequence)
        ) STRICT, WITHOUT ROWID;
        INSERT INTO sql_databases SELECT '', 0, era, salt,
            (SELECT json_group_array(sql ORDER BY rowid) FROM statements),
            (SELECT json_group_array(json_array(name, sha256) ORDER BY rowid) FROM migrations),
            passed_over, failed_attempt FROM clock;
        INSERT INTO sql_labels SELECT id, '', 0, secrecy, integrity, slot, changed, writes, entries, bytes, last_ids, 0, 0, changed, 0 FROM labels;
        INSERT INTO sql_rows SELECT label, sequence, tbl, key, value, 0, 0 FROM entries ORDER BY label, sequence;
        DROP TABLE entries;
        DROP TABLE labels;
        DROP TABLE statements;
        DROP TABLE migrations;
        DROP TABLE clock;
        -- Counts commits, so that another process can tell that nothing has changed.
        CREATE TABLE clock (sequence INTEGER NOT NULL) STRICT;
        INSERT INTO clock VALUES (0);
    "],
};

/// Step `n` takes format `n` to `n + 1`. A released step never changes.
const POSTGRES: [&[&str]; 1] = [&[
    "CREATE TABLE sql_databases (
        db text PRIMARY KEY,
        generation bigint NOT NULL,
        era bigint NOT NULL,
        salt bytea NOT NULL,
        statements text NOT NULL,
        migrations text NOT NULL,
        passed_over text,
        failed_attempt text
    )",
    "CREATE TABLE sql_labels (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        db text NOT NULL,
        generation bigint NOT NULL,
        secrecy text NOT NULL,
        integrity text NOT NULL,
        slot bigint NOT NULL,
        changed bigint NOT NULL DEFAULT 0,
        writes bigint NOT NULL DEFAULT 0,
        entries bigint NOT NULL DEFAULT 0,
        bytes bigint NOT NULL DEFAULT 0,
        last_ids text NOT NULL DEFAULT '{}',
        removed_bytes bigint NOT NULL DEFAULT 0,
        purged bigint NOT NULL DEFAULT 0,
        tidied bigint NOT NULL DEFAULT 0,
        writer bigint NOT NULL DEFAULT 0,
        UNIQUE (slot, generation, db)
    )",
    // A label can be too long for a B-tree, so the writers' lock keeps labels unique.
    "CREATE INDEX ON sql_labels USING hash (secrecy)",
    "CREATE TABLE sql_label_keys (key bytea NOT NULL, id bigint NOT NULL, PRIMARY KEY (key, id))",
    "CREATE TABLE sql_rows (
        label bigint NOT NULL,
        sequence bigint NOT NULL,
        tbl text NOT NULL,
        key bytea NOT NULL,
        value bytea,
        is_removal bigint NOT NULL,
        replaces bigint NOT NULL,
        PRIMARY KEY (label, sequence)
    )",
]];

/// `tx` holds the lock on the whole store.
pub(super) fn upgrade_postgres(tx: &dyn Transaction) -> Result<()> {
    let exists = "SELECT 1 FROM pg_tables WHERE schemaname = 'difc' AND tablename = 'sql_format'";
    if tx.run(exists, &[])?.is_empty() {
        tx.run("CREATE TABLE sql_format (version bigint NOT NULL)", &[])?;
        tx.run("INSERT INTO sql_format VALUES (0)", &[])?;
    }
    let (format,): (u32,) = (tx.first("SELECT version FROM sql_format", &[])?).unwrap_or_default();
    let pending = POSTGRES.get(format as usize..);
    for step in pending.ok_or_else(|| schema::too_new(format, POSTGRES.len()))? {
        step.iter().try_for_each(|sql| tx.run(sql, &[]).map(drop))?;
        tx.run("UPDATE sql_format SET version = version + 1", &[])?;
    }
    Ok(())
}
