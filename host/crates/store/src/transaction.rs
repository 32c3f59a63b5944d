//! A transaction on the store's tables. The same SQL serves both SQLite and PostgreSQL.

use difc_label::Label;
use rusqlite::types::{FromSql, Value, ValueRef};
use rusqlite::{Connection, params_from_iter};
use sha2::{Digest, Sha256};

use crate::writer::Batch;
use crate::{Result, StoreError};

pub(crate) trait Transaction {
    /// Parameters are written `?1`, `?2`.
    fn run(&self, sql: &'static str, parameters: &[&dyn Parameter]) -> Result<Vec<Vec<Value>>>;

    /// A number above that of every earlier write.
    fn next_sequence(&self) -> Result<i64>;

    /// On PostgreSQL each statement is a round trip, so many lookups are sent as one.
    fn is_sqlite(&self) -> bool {
        false
    }
}

/// Which other writes must wait for this one, on PostgreSQL. SQLite runs one write at a time.
#[derive(Clone, Copy)]
pub(crate) enum WriteLock {
    /// The writes to one bucket at one secrecy, named by a digest of the two.
    Level(i64),
    /// The writes at either of two levels.
    Levels(i64, i64),
    Everything,
}

pub(crate) trait Parameter {
    fn value(&self) -> ValueRef<'_>;
}

pub(crate) trait FromRow: Sized {
    fn from_row(row: &[Value]) -> Option<Self>;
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

/// A list as one parameter, for PostgreSQL's `string_to_array(?1, ',')`.
pub(crate) fn listed(items: impl Iterator<Item = impl ToString>) -> String {
    let texts: Vec<_> = items.map(|item| item.to_string()).collect();
    texts.join(",")
}

impl dyn Transaction + '_ {
    pub(crate) fn all<T: FromRow>(
        &self,
        sql: &'static str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<T>> {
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
    ) -> Result<Option<T>> {
        Ok(self.all(sql, parameters)?.into_iter().next())
    }
}

impl Transaction for Connection {
    fn run(&self, sql: &'static str, parameters: &[&dyn Parameter]) -> Result<Vec<Vec<Value>>> {
        run_on_sqlite(self, sql, parameters, || Ok(()))
    }

    fn next_sequence(&self) -> Result<i64> {
        Err(StoreError::Unavailable("a reader cannot write".to_owned()))
    }

    fn is_sqlite(&self) -> bool {
        true
    }
}

impl Transaction for Batch<'_> {
    fn run(&self, sql: &'static str, parameters: &[&dyn Parameter]) -> Result<Vec<Vec<Value>>> {
        self.connection.run(sql, parameters)
    }

    fn next_sequence(&self) -> Result<i64> {
        Ok(self.tick())
    }

    fn is_sqlite(&self) -> bool {
        true
    }
}

/// An error from `before_row` ends the statement.
pub(crate) fn run_on_sqlite(
    connection: &Connection,
    sql: &str,
    parameters: &[&dyn Parameter],
    before_row: impl Fn() -> Result<()>,
) -> Result<Vec<Vec<Value>>> {
    let mut statement = connection.prepare_cached(sql)?;
    let width = statement.column_count();
    let values = parameters.iter().map(|parameter| parameter.value());
    let rows = statement.query_and_then(params_from_iter(values), |row| {
        before_row()?;
        (0..width).map(|at| Ok(row.get(at)?)).collect()
    })?;
    rows.collect()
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

rows!((A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(
    A, B, C, D, E, F
));
