//! `[mcp.server.*]`: an MCP server outside the sandbox.

use std::path::PathBuf;
use std::time::Duration;

use super::context::Context;
use super::credential::{Credential, Secret};
use crate::description::{self, in_order};
use crate::problem::{Location, Problem};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct McpServer {
    pub name: String,
    pub location: Location,
    pub reached: Reached,
    pub timeout: Duration,
    pub is_stateless: bool,
}

#[derive(Debug)]
pub enum Reached {
    ByCommand {
        program: PathBuf,
        arguments: Vec<String>,
        env: Vec<(String, Secret)>,
    },
    ByUrl {
        url: url::Url,
        headers: Vec<Credential>,
    },
}

impl McpServer {
    /// With no final dot.
    pub(crate) fn host(&self) -> Option<&str> {
        match &self.reached {
            Reached::ByUrl { url, .. } => Some(url.host_str()?.trim_end_matches('.')),
            Reached::ByCommand { .. } => None,
        }
    }

    pub(crate) fn check(
        table: &description::McpServer,
        context: Context<'_>,
    ) -> Result<Self, Problem> {
        let location = &context.location;
        let reached = match (&table.command, &table.url, &table.env, &table.headers) {
            (Some(command), None, env, None) => {
                let (program, arguments) = (command.split_first())
                    .ok_or_else(|| command.problem("`command` needs a program"))?;
                let env = env.iter().flat_map(|env| in_order(env));
                Reached::ByCommand {
                    program: match program.contains('/') {
                        true => context.path(program)?,
                        false => program.as_str().into(),
                    },
                    arguments: arguments.iter().map(|own| own.value.clone()).collect(),
                    env: (env.map(|(name, value)| (name.value.clone(), Secret::of(value))))
                        .collect(),
                }
            }
            (None, Some(written), None, headers) => {
                let url: url::Url = written.parsed("a URL, such as https://example.com/mcp")?;
                if !["http", "https"].contains(&url.scheme()) {
                    return Err(written.problem("`url` starts with https:// or http://"));
                }
                let headers = headers.iter().flat_map(|headers| in_order(headers));
                let headers = headers.map(Credential::check).collect::<Result<_, _>>()?;
                Reached::ByUrl { url, headers }
            }
            _ => {
                return Err(location.problem(format!(
                    "{location} takes either `command` and `env`, or `url` and `headers`"
                )));
            }
        };
        Ok(Self {
            name: context.name.to_owned(),
            reached,
            timeout: table.timeout.map_or(DEFAULT_TIMEOUT, |time| time.0),
            is_stateless: table.stateless.unwrap_or(false),
            location: context.location,
        })
    }
}
