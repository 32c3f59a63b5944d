//! The flow report. Its fields are also the keys of `check --format json`.

use serde::Serialize;

pub(super) const DECLASSIFIES: &str = "declassifies it";
pub(super) const RELEASES: &str = "declassifies its replies";
pub(super) const OWNER_RELEASES: &str = "declassifies a form, if its owner agrees";
pub(super) const OWNER_ALLOWS: &str = "declassifies a call, if its owner agrees";
pub(super) const OWNER_AGREES: &str = "passes it on, if its owner agrees";

#[derive(Serialize)]
pub struct Flows {
    pub secrecy: Vec<SecrecyFlows>,
    pub integrity: Vec<IntegrityFlows>,
}

#[derive(Default, Serialize)]
pub struct SecrecyFlows {
    pub tag: String,
    pub enters_at: Vec<String>,
    pub held_by: Vec<String>,
    pub stored_in: Vec<String>,
    pub declassified_by: Vec<String>,
    /// The shortest path through each last step to each exit.
    pub exits: Vec<FlowPath>,
    /// Lower addresses that a page with the tag may link to. Which one its reader picks shows there.
    pub links: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct IntegrityFlows {
    pub tag: String,
    pub held_by: Vec<String>,
    /// Sources whose data has the tag because the policy says so.
    pub trusted: Vec<String>,
    pub endorsed_by: Vec<String>,
    /// A path from each source that can reach an endorser.
    pub influenced_by: Vec<FlowPath>,
}

#[derive(Serialize)]
pub struct FlowPath {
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

impl FlowPath {
    pub fn needs_owner(&self) -> bool {
        (self.steps.iter())
            .any(|step| [OWNER_RELEASES, OWNER_ALLOWS, OWNER_AGREES].contains(&step.action))
    }

    /// As `a → b (declassifies) → c`, without the middle of a long one.
    pub fn summary(&self) -> String {
        const AT_EACH_END: usize = 5;
        let name = |step: &Step| match step.action {
            DECLASSIFIES | RELEASES | OWNER_RELEASES | OWNER_ALLOWS | OWNER_AGREES => {
                format!("{} ({})", step.at, step.action)
            }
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
