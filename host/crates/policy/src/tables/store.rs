//! `[store]`: where stored data is kept.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::context::Context;
use crate::description::{self, TextOr};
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

/// A PostgreSQL server and how to connect to it. It is displayed without its password.
pub struct PostgresAddress {
    pub config: Config,
    /// A file of certificates to trust in place of the system's.
    pub root_certificates: Option<PathBuf>,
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
                url.address().map(|_| Self::Postgres(url))
            }
            _ => Err(url
                .problem("the store's `url` must start with `sqlite:` or `postgres://`")
                .help("for example, \"sqlite:.difc/store.db\"")),
        }
    }
}

impl PostgresUrl {
    /// Reads the environment, if the URL is there.
    pub fn address(&self) -> Result<PostgresAddress, Problem> {
        let problem = |message: String| Problem::new(self.span.clone(), message);
        let url = match self.is_variable {
            true => std::env::var(&self.text).map_err(|_| {
                problem(format!(
                    "the store needs the environment variable {}",
                    self.text
                ))
            })?,
            false => self.text.clone(),
        };
        self.parse(url.trim())
            .map_err(|cause| problem(format!("the store's URL is not valid: {cause}")))
    }

    fn parse(&self, url: &str) -> Result<PostgresAddress, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("it must start with `postgres://`".to_owned());
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (tls, rest): (Vec<_>, Vec<_>) = query
            .split('&')
            .partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let option = |name| tls.iter().find_map(|pair| pair.strip_prefix(name));
        let cause = |error: tokio_postgres::Error| {
            std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
        };
        let mut config: Config = format!("{base}?{}", rest.join("&"))
            .parse()
            .map_err(cause)?;
        if config.get_hosts().is_empty() {
            return Err("it names no host".to_owned());
        }
        let root_certificates = option("sslrootcert=").filter(|file| *file != "system");
        let is_local = config.get_hosts().iter().all(is_this_machine)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        // Labelled data crosses this connection, so it never falls back to plain text or an unchecked server.
        config.ssl_mode(match option("sslmode=") {
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if is_local && root_certificates.is_none() => {
                SslMode::Disable
            }
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => {
                SslMode::Require
            }
            Some(other) => return Err(format!("`sslmode` cannot be `{other}`")),
        });
        let root_certificates = root_certificates.map(|file| {
            self.folder
                .join(&*percent_decode_str(file).decode_utf8_lossy())
        });
        Ok(PostgresAddress {
            config,
            root_certificates,
        })
    }
}

impl PostgresAddress {
    pub fn uses_tls(&self) -> bool {
        self.config.get_ssl_mode() != SslMode::Disable
    }
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresUrl").finish_non_exhaustive()
    }
}

impl fmt::Display for PostgresAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let database = self.config.get_dbname().unwrap_or_default();
        write!(f, "postgres://{host}:{port}/{database}")
    }
}
