//! A row's values and its key, as they are stored.

use rusqlite::ToSql;
use rusqlite::types::{Assign, ValueRef};
use serde::{Deserialize, Serialize};

use super::SqlError;

/// The order of the variants is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    /// SQL can make text that is not UTF-8.
    Text(#[serde(with = "serde_bytes")] Vec<u8>),
    Blob(#[serde(with = "serde_bytes")] Vec<u8>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Row {
    /// None in a table without one.
    pub(super) rowid: Option<i64>,
    /// Columns that were added later have their defaults.
    pub(super) cells: Vec<Cell>,
}

/// What makes rows of two labels the same row.
#[derive(Serialize, Deserialize)]
pub(super) enum Key {
    /// Big-endian, so that new rows share a page of the catalog.
    Rowid(#[serde(with = "postcard::fixint::be")] i64),
    Columns(Vec<Cell>),
}

impl Key {
    /// Rows with no primary key, or a null in it, are told apart by their ids.
    pub(super) fn of(rowid: Option<i64>, primary: impl Iterator<Item = Cell>) -> Self {
        let alike = |cell| match cell {
            Cell::Real(real) if real.fract() == 0.0 && real.abs() < 9e18 => {
                Cell::Integer(real as i64)
            }
            cell => cell,
        };
        let primary: Vec<_> = primary.map(alike).collect();
        match rowid.filter(|_| primary.is_empty() || primary.contains(&Cell::Null)) {
            Some(rowid) => Self::Rowid(rowid),
            None => Self::Columns(primary),
        }
    }
}

impl Cell {
    pub(super) fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(bytes) | Self::Blob(bytes) => bytes.len(),
                _ => 0,
            }
    }
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>, SqlError> {
    postcard::to_stdvec(value).map_err(|_| SqlError::damaged())
}

pub(super) fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, SqlError> {
    postcard::from_bytes(bytes).map_err(|_| SqlError::damaged())
}

impl From<ValueRef<'_>> for Cell {
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(integer) => Self::Integer(integer),
            ValueRef::Real(real) => Self::Real(real),
            ValueRef::Text(bytes) => Self::Text(bytes.to_vec()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.to_vec()),
        }
    }
}

impl ToSql for Cell {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(integer) => ValueRef::Integer(*integer),
            Self::Real(real) => ValueRef::Real(*real),
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(place)
    }
}
