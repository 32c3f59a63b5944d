//! A policy as `difc-host run` and `difc-host mcp` use it: some domains, and what those can reach.

use std::sync::Arc;

use difc_error::Error;
use difc_label::Tag;

use crate::policy::Policy;
use crate::problem::closest;
use crate::tables::{CallGraph, Domain, Mcp};

#[doc(hidden)]
impl Policy {
    /// Keeps only the domain `name` and what it can reach. `shown` are more tags for the terminal
    /// to accept, or `*`.
    pub fn narrowed_to(mut self, name: &str, shown: &[String]) -> Result<Self, Error> {
        self.hold_assertions()?;
        let Some(command) = self.domains.iter().find(|own| own.name == name).cloned() else {
            let names = || self.domains.iter().map(|domain| domain.name.as_str());
            let hint = match closest(name, names()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("it has `{}`", names().collect::<Vec<_>>().join("`, `")),
            };
            let message = format!("{} has no [domain.{name}]; {hint}", self.name());
            return Err(Error::invalid(message));
        };
        self.show(shown)?;
        (self.runs, self.mcp) = (Some(command.clone()), None);
        Ok(self.keeping(&[command]))
    }

    /// For a policy that has been narrowed to one domain, whose export is called and not its command.
    pub fn for_one_call(mut self) -> (Self, Option<Arc<Domain>>) {
        let domain = self.runs.take();
        (self, domain)
    }

    /// Keeps only the agent's tools, and what they can reach.
    pub fn narrowed_to_tools(mut self, shown: &[String]) -> Result<Self, Error> {
        self.hold_assertions()?;
        self.show(shown)?;
        let domains = self.require_mcp()?.domains.clone();
        Ok(self.keeping(&domains))
    }

    pub fn require_mcp(&self) -> Result<&Arc<Mcp>, Error> {
        self.mcp.as_ref().ok_or_else(|| {
            Error::invalid(format!(
                "{} offers no tools; add [mcp], with the domains that export them in `tools`",
                self.name()
            ))
        })
    }

    fn show(&mut self, shown: &[String]) -> Result<(), Error> {
        for text in shown {
            let tag = match text.parse::<Tag>() {
                _ if text == "*" => None,
                Ok(tag) if self.tags.allows(&tag) => Some(tag),
                _ => {
                    let message = format!("`--show`: the tag `{text}` is not declared in [tags]");
                    return Err(Error::invalid(message));
                }
            };
            self.settings.terminal_accepts = self.settings.terminal_accepts.with(tag);
        }
        Ok(())
    }

    fn keeping(mut self, wanted: &[Arc<Domain>]) -> Self {
        let all = std::mem::take(&mut self.domains);
        let graph = CallGraph::of(&all);
        let reached: Vec<_> = wanted.iter().flat_map(|own| graph.reach(own)).collect();
        let is_reached = |domain: &&Arc<Domain>| reached.iter().any(|own| own.name == domain.name);
        self.domains = all.iter().filter(is_reached).cloned().collect();
        let mounts = reached.iter().flat_map(|domain| &domain.mounts);
        keep_granted(&mut self.mounts, mounts);
        let networks = reached.iter().flat_map(|domain| &domain.networks);
        keep_granted(&mut self.networks, networks);
        self.routes.clear();
        self.schedules.clear();
        self.is_narrowed = true;
        self
    }
}

fn keep_granted<'a, T: 'a>(
    tables: &mut Vec<Arc<T>>,
    granted: impl Iterator<Item = &'a Arc<T>> + Clone,
) {
    tables.retain(|table| granted.clone().any(|grant| Arc::ptr_eq(grant, table)));
}
