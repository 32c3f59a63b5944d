//! `[database.*]`: SQL tables in which each row has its writer's label.

use std::path::PathBuf;
use std::time::Duration;

use super::document::{Table, Value};
use super::problem::{Problem, Site, Span};

#[derive(Debug)]
pub(crate) struct Database {
    /// As the policy and its file know it.
    pub(crate) name: String,
    pub(crate) site: Site,
    /// As the guest opens it.
    pub(crate) guest_name: String,
    /// A folder of SQL files.
    pub(crate) migrations: PathBuf,
    pub(crate) migrations_span: Span,
    /// How long they may run on one label's rows.
    pub(crate) migration_timeout: Option<Duration>,
}

impl Database {
    pub(super) fn parse(table: &Table<'_>) -> Result<Self, Problem> {
        table.only(&["migrations", "migration_timeout", "name"])?;
        let migrations = table.required("migrations")?;
        Ok(Self {
            name: table.name.to_owned(),
            site: table.site(),
            guest_name: table
                .optional("name", Value::string)?
                .unwrap_or_else(|| table.name.to_owned()),
            migrations: migrations.path()?,
            migrations_span: migrations.span(),
            migration_timeout: table.optional("migration_timeout", Value::duration)?,
        })
    }
}
