//! Where each tag can go under a policy, whatever its components do. The report may have a
//! flow that no run has, and it misses none.

mod agents;
mod assertions;
mod comparison;
mod graph;
mod groups;
mod integrity;
mod links;
mod mixing;
mod owners;
mod report;
mod secrecy;

use difc_label::Tag;

use crate::policy::Policy;
use graph::Graph;
pub use report::{FlowPath, Flows};

#[doc(hidden)]
impl Policy {
    pub fn flows(&self) -> Flows {
        let graph = Graph::of(self);
        let tags = || self.tags.declared();
        let (trusted, secret) = (graph.integrity_names(), graph.secrecy_names());
        let is_secrecy = |tag: &&Tag| secret.contains(tag.name()) || !trusted.contains(tag.name());
        Flows {
            secrecy: tags()
                .filter(is_secrecy)
                .map(|tag| secrecy::Search::run(&graph, tag, &[]).report())
                .collect(),
            integrity: tags()
                .filter(|tag| trusted.contains(tag.name()))
                .map(|tag| integrity::report(&graph, tag))
                .collect(),
        }
    }
}
