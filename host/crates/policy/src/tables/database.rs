//! `[database.*]`: SQL tables in which each row has its writer's label.

use std::path::PathBuf;
use std::time::Duration;

use super::context::Context;
use crate::description::{self, strings};
use crate::problem::{Location, Problem, Span};

#[derive(Debug)]
pub struct Database {
    /// The name in the policy, from which the database's file is named.
    pub name: String,
    pub location: Location,
    /// The name under which the guest opens the database.
    pub guest_name: String,
    /// A folder of SQL files.
    pub migrations: PathBuf,
    pub migrations_span: Span,
    /// How long new migrations may run on one label's rows.
    pub migration_timeout: Option<Duration>,
    /// Names of tables.
    pub private_copies: Vec<String>,
    pub closed_to_public: Vec<String>,
    pub small_ids: bool,
}

impl Database {
    pub(crate) fn check(
        table: &description::Database,
        context: Context<'_>,
    ) -> Result<Self, Problem> {
        Ok(Self {
            name: context.name.to_owned(),
            guest_name: table.name.as_deref().unwrap_or(context.name).to_owned(),
            migrations: context.path(&table.migrations)?,
            migrations_span: table.migrations.span.clone(),
            migration_timeout: table.migration_timeout.map(|time| time.0),
            private_copies: strings(&table.private_copies),
            closed_to_public: strings(&table.closed_to_public),
            small_ids: table.small_ids,
            location: context.location,
        })
    }
}
