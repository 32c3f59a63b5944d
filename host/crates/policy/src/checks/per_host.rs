//! Each entry of `per_host` in `[store]` names a table that can hold state.

use crate::policy::Policy;
use crate::problem::Problem;

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    let tables = || {
        let domains = policy.domains.iter().map(|domain| domain.location.path());
        domains.chain(policy.mounts.iter().map(|mount| mount.location.path()))
    };
    let mut names = policy.written.description.store.per_host.iter().flatten();
    match names.find(|name| name.value != "*" && tables().all(|table| table != name.value)) {
        Some(name) => {
            let message = format!(
                "`per_host` names `{}`, which is no domain or mount",
                name.value
            );
            Err(name.problem(message).suggest(&name.value, tables()))
        }
        None => Ok(()),
    }
}
