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

pub(crate) use assertions::Assertion;

use difc_label::Tag;

use super::Policy;
use map::Map;

#[derive(Serialize)]
pub struct Flows {
    pub secrecy: Vec<SecrecyFlows>,
    pub integrity: Vec<IntegrityFlows>,
}

#[derive(Serialize)]
pub struct SecrecyFlows {
    pub tag: String,
    pub enters_at: Vec<String>,
    pub held_by: Vec<String>,
    pub stored_in: Vec<String>,
    pub declassified_by: Vec<String>,
    /// The shortest path through each last step to each exit.
    pub exits: Vec<Path>,
    /// Lower addresses that a page with the tag may link to. Which one its reader picks shows there.
    pub links: Vec<String>,
}

#[derive(Serialize)]
pub struct IntegrityFlows {
    pub tag: String,
    pub held_by: Vec<String>,
    /// Their data has the tag on the policy's word.
    pub trusted: Vec<String>,
    pub endorsed_by: Vec<String>,
    /// From each source that can reach an endorser.
    pub influenced_by: Vec<Path>,
}

#[derive(Serialize)]
pub struct Path {
    /// The exit, or for an integrity tag the source.
    pub party: String,
    /// What stands behind that name, such as its URLs.
    pub detail: String,
    pub is_declassified: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone, Serialize)]
pub struct Step {
    pub at: String,
    pub line: Option<usize>,
    /// What happens to the data there.
    pub action: &'static str,
}

impl Policy {
    pub fn flows(&self) -> Flows {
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
    pub fn summary(&self) -> String {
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
