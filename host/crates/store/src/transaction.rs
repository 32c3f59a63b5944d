//! The store's tables, and a transaction on them. One SQL serves both SQLite and PostgreSQL.

use std::path::Path;

use difc_label::Label;
use rusqlite::types::{FromSql, Value, ValueRef};
use rusqlite::{Connection, params_from_iter};
use sha2::{Digest, Sha256};

use crate::StoreError;
use crate::schema::{self, Format};
use crate::sqlite::SqliteFile;
use crate::writer::Batch;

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
    "],
};

/// Step `n` takes format `n` to `n + 1`. A released step never changes.
pub(crate) const POSTGRES: [&str; 1] = ["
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
"];

pub(crate) trait Transaction {
    /// Parameters are written `?1`, `?2`.
    fn run(
        &self,
        sql: &'static str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<Vec<Value>>, StoreError>;

    /// A number above that of every earlier write.
    fn next_sequence(&self) -> Result<i64, StoreError>;
}

/// Which other writes must wait for one.
#[derive(Clone, Copy)]
pub(crate) enum WriteLock {
    /// Those to one bucket at one secrecy, by a digest of the two.
    Level(i64),
    /// Those of either of two levels.
    Levels(i64, i64),
    Everything,
}

pub(crate) trait Parameter {
    fn value(&self) -> ValueRef<'_>;
}

pub(crate) trait FromRow: Sized {
    fn from_row(row: &[Value]) -> Option<Self>;
}

pub(crate) fn open_sqlite(path: &Path) -> Result<SqliteFile, StoreError> {
    SqliteFile::start(path, schema::open_for_writing(path, &SQLITE)?)
}

impl WriteLock {
    pub(crate) fn of(bucket: &str, label: &Label) -> Self {
        Self::Level(digest(bucket, label))
    }
}

pub(crate) fn digest(bucket: &str, label: &Label) -> i64 {
    let digest = Sha256::digest(format!("{bucket}\n{}", label.secrecy()));
    digest
        .iter()
        .take(7)
        .fold(0, |number, byte| number << 8 | i64::from(*byte))
}

impl dyn Transaction + '_ {
    pub(crate) fn all<T: FromRow>(
        &self,
        sql: &'static str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<T>, StoreError> {
        let rows: Option<_> = self
            .run(sql, parameters)?
            .iter()
            .map(|row| T::from_row(row))
            .collect();
        rows.ok_or_else(|| StoreError::Unavailable("it holds a damaged row".to_owned()))
    }

    pub(crate) fn first<T: FromRow>(
        &self,
        sql: &'static str,
        parameters: &[&dyn Parameter],
    ) -> Result<Option<T>, StoreError> {
        Ok(self.all(sql, parameters)?.into_iter().next())
    }
}

impl Transaction for Connection {
    fn run(
        &self,
        sql: &'static str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<Vec<Value>>, StoreError> {
        let mut statement = self.prepare_cached(sql)?;
        let width = statement.column_count();
        let rows = statement.query_map(
            params_from_iter(parameters.iter().map(|parameter| parameter.value())),
            |row| (0..width).map(|at| row.get(at)).collect(),
        )?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn next_sequence(&self) -> Result<i64, StoreError> {
        Err(StoreError::Unavailable("a reader cannot write".to_owned()))
    }
}

impl Transaction for Batch<'_> {
    fn run(
        &self,
        sql: &'static str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<Vec<Value>>, StoreError> {
        self.connection.run(sql, parameters)
    }

    fn next_sequence(&self) -> Result<i64, StoreError> {
        Ok(self.tick())
    }
}

macro_rules! parameters {
    ($($type:ty: |$own:ident| $value:expr;)+) => {$(
        impl Parameter for $type {
            fn value(&self) -> ValueRef<'_> {
                let $own = self;
                $value
            }
        }
    )+};
}

parameters! {
    i64: |number| ValueRef::Integer(*number);
    &str: |text| ValueRef::Text(text.as_bytes());
    String: |text| ValueRef::Text(text.as_bytes());
    &[u8]: |bytes| ValueRef::Blob(bytes);
    Vec<u8>: |bytes| ValueRef::Blob(bytes);
    Option<&[u8]>: |bytes| bytes.map_or(ValueRef::Null, ValueRef::Blob);
}

macro_rules! rows {
    ($(($($column:ident),+))+) => {$(
        impl<$($column: FromSql),+> FromRow for ($($column,)+) {
            fn from_row(row: &[Value]) -> Option<Self> {
                let mut values = row.iter();
                Some(($($column::column_result(values.next()?.into()).ok()?,)+))
            }
        }
    )+};
}

rows!((A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E, F));
