//! The store's tables, in each backend's dialect. A row of `shares` is a partition, and a row of
//! `errands` is an admin request.

use std::path::Path;

use crate::Result;
use crate::schema::{self, Format};
use crate::sqlite::SqliteFile;

const SQLITE: Format = Format {
    what: "store",
    // "DIFC".
    application: 0x4449_4643,
    page_bytes: 4096,
    steps: &["
        -- One label's part of one bucket. `secrecy` and `integrity` are tag sets as text.
        CREATE TABLE shares (
            id INTEGER PRIMARY KEY,
            bucket TEXT NOT NULL,
            secrecy TEXT NOT NULL,
            integrity TEXT NOT NULL,
            entries INTEGER NOT NULL DEFAULT 0,
            bytes INTEGER NOT NULL DEFAULT 0,
            UNIQUE (bucket, secrecy, integrity)
        ) STRICT;
        -- A null `value` is a deletion.
        CREATE TABLE entries (
            share INTEGER NOT NULL,
            key BLOB NOT NULL,
            sequence INTEGER NOT NULL,
            value BLOB,
            UNIQUE (share, key)
        ) STRICT;
        CREATE TABLE errands (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, tags TEXT NOT NULL, posted INTEGER NOT NULL) STRICT;
        CREATE TABLE hosts (id INTEGER PRIMARY KEY, heard INTEGER NOT NULL, instances INTEGER NOT NULL) STRICT;
        -- Orders writes. No guest ever sees it.
        CREATE TABLE clock (sequence INTEGER NOT NULL) STRICT;
        INSERT INTO clock VALUES (0);
    ", "
        -- 1 until `upgrade` has indexed the share and stopped charging for its deletions.
        ALTER TABLE shares ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
        CREATE INDEX shares_in_format_1 ON shares (id) WHERE format = 1;
        -- The key at which the next sweep for needless deletions starts.
        ALTER TABLE shares ADD COLUMN sweep_from BLOB NOT NULL DEFAULT x'';
        -- For a deletion, the integrity that an entry needed for the deletion's writer to see it.
        ALTER TABLE entries ADD COLUMN seen TEXT NOT NULL DEFAULT '';
        CREATE TABLE share_keys (key BLOB NOT NULL, share INTEGER NOT NULL, PRIMARY KEY (key, share)) STRICT, WITHOUT ROWID;
    "],
};

/// Step `n` takes format `n` to `n + 1`. A released step never changes.
pub(crate) const POSTGRES: [&str; 2] = ["
    CREATE TABLE shares (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        bucket text NOT NULL,
        secrecy text NOT NULL,
        integrity text NOT NULL,
        entries bigint NOT NULL DEFAULT 0,
        bytes bigint NOT NULL DEFAULT 0
    );
    -- A label can be too long for a B-tree, so the writers' lock keeps shares unique.
    CREATE INDEX ON shares USING hash (secrecy);
    CREATE TABLE entries (
        share bigint NOT NULL,
        key bytea NOT NULL,
        sequence bigint NOT NULL,
        value bytea,
        PRIMARY KEY (share, key)
    );
    CREATE TABLE errands (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, kind text NOT NULL, tags text NOT NULL, posted bigint NOT NULL);
    CREATE TABLE hosts (id bigint PRIMARY KEY, heard bigint NOT NULL, instances bigint NOT NULL);
    CREATE SEQUENCE clock;
", "
    ALTER TABLE shares ADD COLUMN format bigint NOT NULL DEFAULT 1, ADD COLUMN sweep_from bytea NOT NULL DEFAULT '';
    -- So that an older host that still runs cannot make a share that no search would find.
    ALTER TABLE shares ALTER COLUMN format DROP DEFAULT;
    CREATE INDEX shares_in_format_1 ON shares (id) WHERE format = 1;
    ALTER TABLE entries ADD COLUMN seen text NOT NULL DEFAULT '';
    CREATE TABLE share_keys (key bytea NOT NULL, share bigint NOT NULL, PRIMARY KEY (key, share));
"];

pub(crate) fn open_sqlite(path: &Path) -> Result<SqliteFile> {
    SqliteFile::start(path, schema::open_for_writing(path, &SQLITE)?)
}
