//! `[mcp]`: the tools that an agent is offered, and what it may be shown.

use std::sync::Arc;

use super::context::{Context, Use, find};
use super::domain::Domain;
use super::mcp_server::McpServer;
use super::tool::Tool;
use crate::description::{self, Description, Map, Spanned, each, in_order};
use crate::problem::{Location, Problem};
use crate::syntax::is_name;
use crate::syntax::template::Tags;

#[derive(Debug)]
pub struct Mcp {
    pub location: Location,
    pub domains: Vec<Arc<Domain>>,
    pub servers: Vec<Arc<McpServer>>,
    /// The tools that have a table.
    pub tools: Vec<Arc<Tool>>,
    /// It includes `secrecy`.
    pub accepts: Tags,
    pub secrecy: Tags,
    pub integrity: Tags,
    pub asks: bool,
}

impl Mcp {
    pub fn tools_of<'a>(&'a self, source: &'a str) -> impl Iterator<Item = &'a Arc<Tool>> {
        self.tools.iter().filter(move |tool| tool.source == source)
    }

    pub(crate) fn check_all(
        policy: &Description,
        root: &Context<'_>,
        domains: &[Arc<Domain>],
    ) -> Result<Option<Arc<Self>>, Problem> {
        let Some(table) = &policy.mcp else {
            return in_order(&policy.tool)
                .next()
                .map_or(Ok(None), |(source, _)| {
                    Err(source.problem("a tool needs an agent, and the policy has no [mcp]"))
                });
        };
        let check = |context| Self::check(table, &policy.tool, context, domains);
        Ok(Some(Arc::new(root.table("[mcp]", &table.span, check)?)))
    }

    fn check(
        table: &description::Mcp,
        tools: &Map<Map<Spanned<description::Tool>>>,
        context: Context<'_>,
        domains: &[Arc<Domain>],
    ) -> Result<Self, Problem> {
        let location = context.location.clone();
        if context.declared.has_auth && table.secrecy.is_none() {
            return Err(location
                .problem("[mcp] has no `secrecy`, and its users log in")
                .help(
                    "a tool could pass on what users say; add `secrecy = [\"user:{auth.user}\"]`, \
                 or `secrecy = []` if that is meant to be public",
                ));
        }
        let (secrecy, accepts) = (
            context.tags(&table.secrecy, Use::Label)?,
            context.tags(&table.accepts, Use::Grant)?,
        );
        let mut mcp = Self {
            domains: each(&table.tools, |name| {
                find(name, "domain", domains, |own| &own.name)
            })?,
            servers: context.named("mcp.server", &table.server, McpServer::check)?,
            tools: Vec::new(),
            accepts: Tags::new(accepts.iter().chain(secrecy.iter()).cloned().collect()),
            secrecy,
            integrity: context.tags(&table.integrity, Use::Label)?,
            asks: table.ask.unwrap_or(true),
            location,
        };
        let domains = mcp.domains.iter().map(|domain| domain.name.as_str());
        let sources: Vec<_> = domains
            .chain(mcp.servers.iter().map(|own| &*own.name))
            .collect();
        for (at, name) in sources.iter().enumerate() {
            if sources.iter().take(at).any(|earlier| earlier == name) {
                let message = format!("[mcp] has two domains or servers that are named `{name}`");
                return Err(mcp.location.problem(message));
            }
        }
        for (source, tables) in in_order(tools) {
            let Some(at) = sources.iter().position(|name| *name == source.value) else {
                let message = format!(
                    "`{}` is neither in `tools` of [mcp], nor an [mcp.server]",
                    source.value
                );
                return Err(source
                    .problem(message)
                    .suggest(source, sources.iter().copied()));
            };
            for (name, table) in in_order(tables) {
                let key = match is_name(name) {
                    true => name.value.clone(),
                    false => format!("{:?}", name.value),
                };
                let header = format!("[tool.{}.{key}]", source.value);
                let tool = context.table(&header, &table.span, |context| {
                    Tool::check(
                        table,
                        Context { name, ..context },
                        source,
                        at >= mcp.domains.len(),
                    )
                });
                mcp.tools.push(Arc::new(tool?));
            }
        }
        Ok(mcp)
    }
}
