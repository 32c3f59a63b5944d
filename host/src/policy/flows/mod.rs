//! Where each tag can go under a policy, whatever its components do. It may find a flow that no run
//! has, and misses none.

mod assertions;
mod circles;
mod clicks;
mod comparison;
mod influence;
mod map;
mod mixing;
mod search;

use serde::Serialize;

pub(super) use assertions::Assertion;

use super::Policy;
use crate::label::Tag;
use map::Map;

#[derive(Serialize)]
pub(crate) struct Flows {
    pub(crate) secrecy: Vec<SecrecyFlows>,
    pub(crate) integrity: Vec<IntegrityFlows>,
}

#[derive(Serialize)]
pub(crate) struct SecrecyFlows {
    pub(crate) tag: String,
    pub(crate) enters_at: Vec<String>,
    pub(crate) held_by: Vec<String>,
    pub(crate) stored_in: Vec<String>,
    pub(crate) declassified_by: Vec<String>,
    /// The shortest path through each last step to each exit.
    pub(crate) exits: Vec<Path>,
    /// Lower addresses that a page with the tag may link to. Which one its reader picks shows there.
    pub(crate) links: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct IntegrityFlows {
    pub(crate) tag: String,
    pub(crate) held_by: Vec<String>,
    /// Their data has the tag on the policy's word.
    pub(crate) trusted: Vec<String>,
    pub(crate) endorsed_by: Vec<String>,
    /// From each source that can reach an endorser.
    pub(crate) influenced_by: Vec<Path>,
}

#[derive(Serialize)]
pub(crate) struct Path {
    /// The exit, or for an integrity tag the source.
    pub(crate) party: String,
    /// What stands behind that name, such as its URLs.
    pub(crate) detail: String,
    pub(crate) is_declassified: bool,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Step {
    pub(crate) at: String,
    pub(crate) line: Option<usize>,
    /// What happens to the data there.
    pub(crate) action: &'static str,
}

impl Policy {
    pub(crate) fn flows(&self) -> Flows {
        let map = Map::of(self);
        let tags = || self.glossary.declared();
        let (trusted, secret) = (map.integrity_names(), map.secrecy_names());
        let is_secrecy = |tag: &&Tag| secret.contains(tag.name()) || !trusted.contains(tag.name());
        Flows {
            secrecy: tags()
                .filter(is_secrecy)
                .map(|tag| search::Search::run(&map, tag, &[]).report())
                .collect(),
            integrity: tags()
                .filter(|tag| trusted.contains(tag.name()))
                .map(|tag| influence::report(&map, tag))
                .collect(),
        }
    }
}

impl Path {
    /// As `a → b (declassifies) → c`, without the middle of a long one.
    pub(crate) fn summary(&self) -> String {
        const AT_EACH_END: usize = 5;
        let name = |step: &Step| match step.action {
            search::DECLASSIFIES | search::RELEASES => format!("{} ({})", step.at, step.action),
            _ => step.at.clone(),
        };
        let mut names: Vec<_> = self.steps.iter().map(name).collect();
        if names.len() > 2 * AT_EACH_END + 1 {
            let left_out = AT_EACH_END..names.len() - AT_EACH_END;
            names.splice(left_out.clone(), [format!("… {} more", left_out.len())]);
        }
        names.join(" → ")
    }
}
