//! The tools of one policy, under the names that an agent sees.

use std::collections::HashMap;
use std::sync::Arc;

use difc_audit::terminal::printable;
use difc_error::Error;
use difc_policy::{Policy, Tool};
use difc_runtime::{Deployment, Export};
use futures_util::future::join_all;

use crate::definition::Definition;
use crate::upstream::{Connection, Upstream, may_print};

#[derive(Default)]
pub struct Toolbox {
    tools: Vec<Arc<Offered>>,
    servers: Vec<Arc<Upstream>>,
}

pub(crate) struct Offered {
    pub(crate) name: String,
    pub(crate) table: Arc<Tool>,
    pub(crate) source: Source,
}

pub(crate) enum Source {
    Component(Arc<Export>, Box<Definition>),
    Server(Arc<Upstream>),
}

/// For the operator.
#[derive(Default)]
pub struct Listing {
    /// Each tool's name and description.
    pub offered: Vec<(String, String)>,
    /// Why a tool is not offered, and the table that would offer it.
    pub withheld: Vec<(String, String)>,
}

impl Offered {
    /// None if its server is not running, or has changed it.
    pub(crate) fn definition(&self, policy: &Policy) -> Option<rmcp::model::Tool> {
        let offered = |definition: &Definition| definition.offered(&self.name, &self.table);
        match &self.source {
            Source::Component(_, definition) => Some(offered(definition)),
            Source::Server(upstream) => pinned(policy, &*upstream.running()?, &self.table)
                .ok()
                .map(offered),
        }
    }
}

impl Toolbox {
    /// A server that it starts stops when the deployment has been replaced.
    pub fn of(deployment: &Deployment) -> Arc<Self> {
        let attached = deployment
            .attached
            .get_or_init(|| Arc::new(Self::new(deployment)));
        attached.clone().downcast().unwrap_or_default()
    }

    /// Starts each server.
    pub async fn listing(&self, deployment: &Deployment) -> Listing {
        let (policy, mut listing) = (&deployment.policy, Listing::default());
        for tool in self.list(deployment).await {
            listing.offered.push((
                tool.name.into(),
                tool.description.unwrap_or_default().into(),
            ));
        }
        for upstream in &self.servers {
            let (open, server) = (connect(deployment, upstream).await, &upstream.server.name);
            for own in open.iter().flat_map(|open| &open.tools) {
                let table = policy
                    .mcp
                    .iter()
                    .flat_map(|mcp| mcp.tools_of(server))
                    .find(|tool| tool.name == own.name());
                let why = match table {
                    Some(table) => fault_of(policy, table, own),
                    None => Some("the policy has no table for it".to_owned()),
                };
                listing
                    .withheld
                    .extend(why.map(|why| (why, own.as_table(server))));
            }
        }
        listing
    }

    pub async fn stop_servers(&self) {
        join_all(self.servers.iter().map(|own| own.stop())).await;
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Arc<Offered>> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub(crate) async fn list(&self, deployment: &Deployment) -> Vec<rmcp::model::Tool> {
        join_all(self.servers.iter().map(|own| connect(deployment, own))).await;
        let tools = self.tools.iter();
        tools
            .filter_map(|tool| tool.definition(&deployment.policy))
            .collect()
    }

    fn new(deployment: &Deployment) -> Self {
        let Some(mcp) = &deployment.policy.mcp else {
            return Self::default();
        };
        let servers: Vec<_> = mcp
            .servers
            .iter()
            .map(|own| Arc::new(Upstream::new(own.clone())))
            .collect();
        let exports = deployment.tools.iter().map(|export| {
            let source = Source::Component(export.clone(), Definition::of_export(export).into());
            (export.tool.clone(), export.interface.clone(), source)
        });
        let of_servers = servers.iter().flat_map(|upstream| {
            (mcp.tools_of(&upstream.server.name))
                .map(|tool| (tool.clone(), None, Source::Server(upstream.clone())))
        });
        let all: Vec<_> = exports.chain(of_servers).collect();
        // No tool gets a name that another could have, so none can stand in for another.
        let names = |(tool, interface, _): &(Arc<Tool>, Option<String>, Source)| {
            let (source, name) = (&tool.source, &tool.name);
            let whole = interface.iter().map(|own| format!("{source}_{own}_{name}"));
            Vec::from_iter(
                [name.clone(), format!("{source}_{name}")]
                    .into_iter()
                    .chain(whole),
            )
        };
        let mut takers = HashMap::<_, usize>::new();
        all.iter()
            .flat_map(names)
            .for_each(|name| *takers.entry(name).or_default() += 1);
        let offer = |own| {
            let name = names(&own)
                .into_iter()
                .find(|name| takers.get(name) == Some(&1));
            let (table, _, source) = own;
            if name.is_none() {
                let why = format!(
                    "{} is not offered: another tool has each name that it could have",
                    table.location
                );
                deployment.audit.terminal().warn(&why);
            }
            Some(Arc::new(Offered {
                name: name?,
                table,
                source,
            }))
        };
        Self {
            tools: all.into_iter().filter_map(offer).collect(),
            servers,
        }
    }
}

/// The error is for the agent, and has none of the server's words.
pub(crate) async fn connect(
    deployment: &Deployment,
    upstream: &Upstream,
) -> Result<Arc<Connection>, Error> {
    let (policy, server) = (&deployment.policy, &upstream.server);
    let warn = |line: String| deployment.audit.terminal().warn(&printable(&line));
    let on_start = |outcome: Result<&Connection, &str>| match outcome {
        Ok(open) => {
            for tool in policy.mcp.iter().flat_map(|mcp| mcp.tools_of(&server.name)) {
                if let Err(why) = pinned(policy, open, tool) {
                    warn(format!(
                        "{} is not offered: {why}; see `difc-host mcp POLICY --list`",
                        tool.location
                    ));
                }
            }
        }
        Err(why) if may_print(policy, server) => {
            warn(format!("cannot start {}: {why}", server.location))
        }
        Err(_) => warn(format!(
            "cannot start {}; what it says is labelled, and `difc-host mcp POLICY --list` prints the cause",
            server.location
        )),
    };
    let open = upstream.connect(policy, on_start).await;
    open.map_err(|_| Error::invalid(format!("{} is not running", server.location)))
}

/// The server's definition of `tool`, or else why that may not be offered.
pub(crate) fn pinned<'a>(
    policy: &Policy,
    open: &'a Connection,
    tool: &Tool,
) -> Result<&'a Definition, String> {
    let own = open.tools.iter().find(|own| own.name() == tool.name);
    let own = own.ok_or("the server has no such tool")?;
    fault_of(policy, tool, own).map_or(Ok(own), Err)
}

fn fault_of(policy: &Policy, tool: &Tool, definition: &Definition) -> Option<String> {
    match tool.sha256 {
        None => Some("it has no `sha256`".to_owned()),
        Some(pin) if pin != definition.sha256() => {
            Some("its definition has changed since it was pinned".to_owned())
        }
        Some(_) => (tool.check_arguments(&definition.arguments()).err())
            .map(|own| policy.refusal(&own).to_string()),
    }
}
