//! `[database.*]`: SQL tables in which each row has its writer's label.

use std::path::PathBuf;
use std::time::Duration;

use crate::document::{Table, Value};
use crate::problem::{Problem, Site, Span};

#[derive(Debug)]
pub struct Database {
    /// As the policy and its file know it.
    pub name: String,
    pub site: Site,
    /// As the guest opens it.
    pub guest_name: String,
    /// A folder of SQL files.
    pub migrations: PathBuf,
    pub migrations_span: Span,
    /// How long they may run on one label's rows.
    pub migration_timeout: Option<Duration>,
}

impl Database {
    pub(crate) fn parse(table: &Table<'_>) -> Result<Self, Problem> {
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
