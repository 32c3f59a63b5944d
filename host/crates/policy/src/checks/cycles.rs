//! A kept instance serves one call at a time, so a call that came back to it would wait for itself.

use crate::description::Reuse;
use crate::policy::Policy;
use crate::problem::Problem;
use crate::tables::CallGraph;

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    let graph = CallGraph::of(&policy.domains);
    let domains = policy.domains.iter();
    for kept in domains.filter(|domain| matches!(domain.reuse, Reuse::Label | Reuse::Singleton)) {
        for caller in graph.reach(kept) {
            if let Some(call) = caller.calls.iter().find(|call| call.name == kept.name) {
                let message = format!(
                    "calls run in a cycle from {} to {} and back, so its instance would wait for itself",
                    kept.location, caller.location
                );
                return Err(Problem::new(call.span.clone(), message)
                    .related(&kept.location.span, "this one keeps its instances")
                    .help("give it `reuse = \"request\"`, or send it a message instead"));
            }
        }
    }
    Ok(())
}
