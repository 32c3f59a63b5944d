//! An agent in the graph. It takes in each tool's result, and can pass that to any other tool.

use super::graph::{Edge, Graph, Kind};
use crate::tables::Mcp;

impl<'a> Graph<'a> {
    pub(super) fn add_agent(&mut self, mcp: &'a Mcp) {
        let line = mcp.location.line;
        let agent = self.node("the agent's conversation", "", line, Kind::Agent(mcp));
        let model = self.node("agent", "", line, Kind::Exit(Some(&mcp.accepts)));
        self.edge(agent, model, Edge::Write);
        let settings = &self.policy.settings;
        let terminal = self.table(
            &settings.terminal,
            Kind::Exit(Some(&settings.terminal_accepts)),
        );
        // A denial quotes the call's arguments.
        self.edge(agent, terminal, Edge::Write);
        let mut called = Vec::new();
        for domain in &mcp.domains {
            if let Some(domain) = self.find(domain.location.path()) {
                called.push((domain, Edge::Starts));
                self.edge(domain, agent, Edge::Replies);
            }
        }
        for tool in &mcp.tools {
            let (name, line) = (
                format!("tool.{}.{}", tool.source, tool.name),
                tool.location.line,
            );
            let results = Kind::Answers(&tool.response_secrecy, &tool.response_integrity);
            let results = self.node(&format!("answers of {name}"), "", line, results);
            self.edge(results, agent, Edge::Read);
            if tool.is_of_server {
                let exit = self.node(&name, "", line, Kind::Exit(tool.accepts.as_ref()));
                called.push((exit, Edge::Write));
                // A server's stderr may show all that it answers.
                self.edge(results, terminal, Edge::Write);
            }
        }
        for (tool, edge) in called {
            self.edge(agent, tool, edge);
            if mcp.asks {
                self.edge(agent, tool, Edge::Released);
            }
        }
    }
}
