//! Checks that span several tables: the policies that are refused, and those that get a warning.

mod agents;
mod confined;
mod cycles;
mod folders;
mod listeners;
mod owners;
mod per_host;
mod placeholders;
mod unlabelled;
mod warnings;

use crate::policy::Policy;
use crate::problem::Problem;

pub(crate) fn check(policy: &Policy) -> Result<(), Problem> {
    if let (None, Some(role)) = (&policy.auth, policy.roles.first()) {
        let message = format!(
            "{} needs a login, and the policy has no [auth]",
            role.location
        );
        return Err(role.location.problem(message));
    }
    agents::check(policy)?;
    confined::check(policy)?;
    cycles::check(policy)?;
    listeners::check(policy)?;
    owners::check(policy)?;
    placeholders::check(policy)?;
    per_host::check(policy)?;
    folders::check(policy)?;
    unlabelled::check(policy)
}
