//! Whether a policy's `[[assert]]` tables hold.

use std::fmt::Write;

use difc_error::{Error, ErrorKind};

use super::graph::Graph;
use super::mixing;
use super::report::Step;
use super::secrecy::Search;
use crate::policy::Policy;
use crate::tables::{Assertion, Forbidden};

impl Assertion {
    /// What the policy allows that the assertion forbids, and the path to it.
    fn breach(&self, graph: &Graph<'_>) -> Option<(String, Vec<Step>)> {
        match &self.forbids {
            Forbidden::Flow {
                tag,
                exits,
                except_via,
            } => {
                let search = Search::run(graph, tag, except_via);
                let path = search
                    .paths()
                    .find(|path| exits.iter().any(|exit| is_within(&path.party, exit)))?;
                Some((format!("`{tag}` can reach {}", path.party), path.steps))
            }
            Forbidden::Mixing(families) => families.iter().find_map(|family| {
                let (members, steps) = mixing::find(graph, family)?;
                let members = members.join("` and `");
                let what =
                    format!("one instance can hold two members of `{family}`, through `{members}`");
                Some((what, steps))
            }),
        }
    }
}

#[doc(hidden)]
impl Policy {
    /// The first assertion that does not hold, in one line.
    pub fn first_failed_assertion(&self) -> Option<String> {
        let graph = (!self.assertions.is_empty()).then(|| Graph::of(self))?;
        let (what, _) = self.assertions.iter().find_map(|own| own.breach(&graph))?;
        Some(format!("an assertion fails: {what}"))
    }

    /// Fails if an assertion does not hold. The error shows each offending path.
    pub fn hold_assertions(&self) -> Result<(), Error> {
        if self.assertions.is_empty() {
            return Ok(());
        }
        let (graph, mut failures) = (Graph::of(self), Vec::new());
        for assertion in &self.assertions {
            let Some((what, steps)) = assertion.breach(&graph) else {
                continue;
            };
            let message = format!("an assertion fails: {what}");
            let mut text = self
                .refusal(&assertion.location.problem(message))
                .to_string();
            for Step { at, line, action } in steps {
                let place = line
                    .map(|line| format!(" ({}:{line})", self.name()))
                    .unwrap_or_default();
                let _ = write!(text, "\n  {at}{place} {action}");
            }
            failures.push(text);
        }
        match failures.is_empty() {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Assertion, failures.join("\n\n"))),
        }
    }
}

/// Whatever any client may be sent, a logged-in one may too, and so may one that has a role. A page
/// that the host trusts can send to any network.
fn is_within(exit: &str, forbidden: &str) -> bool {
    let is_client = forbidden == "login" || forbidden.starts_with("role.");
    exit == forbidden
        || forbidden
            .strip_suffix('*')
            .is_some_and(|kind| exit.starts_with(kind))
        || (is_client && (["anonymous", "login"].contains(&exit) || exit.starts_with("share.")))
        || (exit.starts_with("browser ")
            && !["terminal", "program"].contains(&forbidden)
            && !forbidden.starts_with("function."))
}
