//! `[store]`: where stored data is kept.

use std::fmt;
use std::path::PathBuf;

use super::context::Context;
use crate::description::{self, TextOr};
use crate::postgres::{Parameters, PostgresAddress};
use crate::problem::{Problem, Span};

pub(super) const DEFAULT_FILE: &str = ".difc/store.db";

#[derive(Debug)]
pub enum StoreUrl {
    Sqlite(PathBuf),
    Postgres(PostgresUrl),
}

pub struct PostgresUrl {
    /// The URL, or the name of the variable that holds it.
    text: String,
    is_variable: bool,
    folder: PathBuf,
    span: Span,
}

impl StoreUrl {
    pub(super) fn check(
        table: &description::Store,
        context: &Context<'_>,
    ) -> Result<Self, Problem> {
        let Some(url) = &table.url else {
            return Ok(Self::Sqlite(context.source.folder.join(DEFAULT_FILE)));
        };
        let postgres = |text: &str, is_variable| PostgresUrl {
            text: text.to_owned(),
            is_variable,
            folder: context.source.folder.clone(),
            span: url.span.clone(),
        };
        let text = match &url.value {
            TextOr::Text(text) => text,
            TextOr::Other(variable) => return Ok(Self::Postgres(postgres(&variable.env, true))),
        };
        match text.split_once(':') {
            Some(("sqlite", ":memory:")) => Err(url.problem("the store must be a file")),
            Some(("sqlite", path)) => {
                let path = path.strip_prefix("//").unwrap_or(path);
                context.path(&url.with(path.to_owned())).map(Self::Sqlite)
            }
            Some(("postgres" | "postgresql", _)) => {
                let url = postgres(text, false);
                url.parameters().map(|_| Self::Postgres(url))
            }
            _ => Err(url
                .problem("the store's `url` must start with `sqlite:` or `postgres://`")
                .help("for example, \"sqlite:.difc/store.db\"")),
        }
    }
}

impl PostgresUrl {
    /// Reads the environment, and the service file if one is named.
    pub fn address(&self) -> Result<PostgresAddress, Problem> {
        PostgresAddress::new(self.parameters()?)
            .map_err(|cause| self.problem(format!("the store's address is not valid: {cause}")))
    }

    fn parameters(&self) -> Result<Parameters, Problem> {
        let url = match self.is_variable {
            true => std::env::var(&self.text).map_err(|_| {
                self.problem(format!(
                    "the store needs the environment variable {}",
                    self.text
                ))
            })?,
            false => self.text.clone(),
        };
        Parameters::of_url(url.trim(), &self.folder)
            .map_err(|cause| self.problem(format!("the store's URL is not valid: {cause}")))
    }

    fn problem(&self, message: String) -> Problem {
        Problem::new(self.span.clone(), message)
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresUrl").finish_non_exhaustive()
    }
}
