//! Reading, compiling and checking what a policy names. Nothing here runs a guest.

pub(crate) mod component;
pub(crate) mod credentials;
pub(crate) mod engine;
pub(crate) mod folders;
mod imports;
pub(crate) mod linking;
pub(crate) mod module;
pub(crate) mod review;
pub(crate) mod stores;
mod wasm_file;

use difc_audit::terminal::printable;
use difc_policy::{Domain, Problem};

/// Words a problem with a domain's component.
fn component_problem(domain: &Domain, fault: &str) -> Problem {
    let component = match domain.embedded {
        Some(_) => format!("the component of {}", domain.site),
        None => domain.component.display().to_string(),
    };
    // The fault may quote names from the component.
    Problem::new(
        domain.component_span.clone(),
        printable(&format!("{component} {fault}")),
    )
}
