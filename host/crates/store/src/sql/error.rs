//! Why a statement or a migration failed.

use std::fmt;

use difc_label::Label;
use difc_monitor::RowRefusal;
use rusqlite::ErrorCode;

use crate::StoreError;
use crate::writer::WriteError;

#[derive(Clone, Debug)]
pub enum SqlError {
    /// The statement is wrong, or broke a constraint. The text may quote labelled data.
    Sql(String),
    /// The monitor does not let it change a row of this table.
    Refused(RowRefusal, String),
    /// A migration failed on the rows that this label sees. The text has that label.
    Labelled(Label, String),
    /// It met a limit of size.
    Full(String),
    /// It ran out of time.
    Late,
    /// What it read is out of date, so it must read again.
    Stale,
    Store(StoreError),
}

impl SqlError {
    pub(super) fn sql(text: impl Into<String>) -> Self {
        Self::Sql(text.into())
    }

    pub(super) fn busy() -> Self {
        Self::sql("database is locked")
    }

    pub(super) fn damaged() -> Self {
        Self::Store(StoreError::unavailable("the database is damaged"))
    }
}

impl WriteError for SqlError {
    fn as_store_failure(&self) -> Option<StoreError> {
        match self {
            Self::Store(failure) => Some(failure.clone()),
            _ => None,
        }
    }
}

impl From<StoreError> for SqlError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<std::io::Error> for SqlError {
    fn from(cause: std::io::Error) -> Self {
        Self::Store(StoreError::unavailable(cause))
    }
}

impl From<rusqlite::Error> for SqlError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{
            CannotOpen, DatabaseBusy, DatabaseCorrupt, DiskFull, NotADatabase,
            OperationInterrupted, SystemIoFailure,
        };
        match (error.sqlite_error_code(), error) {
            (Some(OperationInterrupted), _) => Self::Late,
            (Some(ErrorCode::OutOfMemory), _) => {
                Self::Full("a statement may use no more than `limits.memory`".to_owned())
            }
            (
                Some(
                    CannotOpen | DatabaseBusy | DatabaseCorrupt | DiskFull | NotADatabase
                    | SystemIoFailure,
                ),
                error,
            ) => Self::Store(error.into()),
            (_, rusqlite::Error::SqlInputError { msg, .. }) => Self::Sql(msg),
            (_, error) => Self::Sql(error.to_string()),
        }
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sql(text) | Self::Full(text) => f.write_str(text),
            Self::Refused(_, table) => write!(f, "that row of {table} may not be changed"),
            Self::Labelled(..) => {
                f.write_str("a migration fails on labelled rows, so nothing was changed")
            }
            Self::Late => f.write_str("the statement ran past `limits.timeout`"),
            Self::Stale => f.write_str("the database changed meanwhile"),
            Self::Store(error) => error.fmt(f),
        }
    }
}
