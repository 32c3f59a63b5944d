//! What lasts of a database: its schema, and a log of each label's own rows. The same SQL serves
//! both SQLite and PostgreSQL. Every call blocks.
//!
//! | Module | Job |
//! |---|---|
//! | `shares`, `entries` | The labels that have written, and what each wrote |
//! | `commit` | Adding a transaction to a label's log, and keeping the log short |
//! | `storage`, `format` | The two backends, and their tables |

mod commit;
mod entries;
mod format;
mod shares;
mod storage;

pub(super) use commit::Commit;
pub(super) use entries::{Change, Content, Entry, Stored, cost};
pub(super) use shares::{SEEDS_SLOT, Share, height_of, seeds_label};
pub use storage::Storage;
pub(super) use storage::{Turn, read_unchanged};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{History, SqlError};
use crate::transaction::Transaction;

/// One database, in one transaction.
#[derive(Clone, Copy)]
pub(crate) struct Catalog<'a> {
    tx: &'a dyn Transaction,
    db: &'a str,
    /// A migration writes every label's rows anew, under a number that counts only once it is done.
    pub(super) generation: i64,
    /// It moves with the schema.
    pub(super) era: i64,
}

#[derive(Clone, Default)]
pub(super) struct Definition {
    /// What makes the schema, in order.
    pub(super) statements: Vec<String>,
    pub(super) migrations: History,
    /// The files that format 1 did not read and that are not to run. None until the host has
    /// compared the folder with a database that had that format.
    pub(super) passed_over: Option<Vec<String>>,
    /// A digest of the last attempt to migrate that failed on labelled rows.
    pub(super) failed_attempt: Option<String>,
}

impl<'a> Catalog<'a> {
    fn open(tx: &'a dyn Transaction, db: &'a str) -> Result<Self, SqlError> {
        let select = "SELECT generation, era FROM sql_databases WHERE db = ?1";
        let (generation, era) = tx.first(select, &[&db])?.ok_or_else(SqlError::damaged)?;
        Ok(Self {
            tx,
            db,
            generation,
            era,
        })
    }

    pub(super) fn at_generation(self, generation: i64) -> Self {
        Self { generation, ..self }
    }

    /// A generation that no other attempt to migrate has. It names the era that it will begin.
    pub(super) fn new_generation(&self) -> i64 {
        (self.era + 1) << 32 | i64::from(rand::random::<u32>())
    }

    /// Random bytes that no guest sees.
    pub(super) fn salt(&self) -> Result<Vec<u8>, SqlError> {
        let found = (self.tx).first("SELECT salt FROM sql_databases WHERE db = ?1", &[&self.db])?;
        found.map(|(salt,)| salt).ok_or_else(SqlError::damaged)
    }

    pub(super) fn definition(&self) -> Result<Definition, SqlError> {
        let select = "SELECT statements, migrations, passed_over, failed_attempt FROM sql_databases WHERE db = ?1";
        let (statements, migrations, passed_over, failed_attempt): (
            String,
            String,
            Option<String>,
            _,
        ) = (self.tx.first(select, &[&self.db])?).ok_or_else(SqlError::damaged)?;
        Ok(Definition {
            statements: from_json(&statements)?,
            migrations: from_json(&migrations)?,
            passed_over: passed_over.as_deref().map(from_json).transpose()?,
            failed_attempt,
        })
    }

    /// Begins the next era, with the rows of this catalog's generation.
    pub(super) fn redefine(&self, new: &Definition) -> Result<(), SqlError> {
        self.tx.run(
            "UPDATE sql_databases SET generation = ?2, era = era + 1, statements = ?3, migrations = ?4,
                passed_over = nullif(?5, 'null'), failed_attempt = NULL WHERE db = ?1",
            &[
                &self.db,
                &self.generation,
                &to_json(&new.statements)?,
                &to_json(&new.migrations)?,
                &to_json(&new.passed_over)?,
            ],
        )?;
        Ok(())
    }

    pub(super) fn note_failure(&self, attempt: &str) -> Result<(), SqlError> {
        let update = "UPDATE sql_databases SET failed_attempt = ?2 WHERE db = ?1";
        Ok(self.tx.run(update, &[&self.db, &attempt]).map(drop)?)
    }
}

fn to_json(value: &impl Serialize) -> Result<String, SqlError> {
    serde_json::to_string(value).map_err(|_| SqlError::damaged())
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, SqlError> {
    serde_json::from_str(text).map_err(|_| SqlError::damaged())
}
