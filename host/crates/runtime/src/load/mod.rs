//! Reading, compiling and checking what a policy names. Nothing here runs a guest.

mod compiler;
mod component;
mod concurrency;
mod credentials;
mod engine;
pub(crate) mod folders;
mod function_cache;
mod imports;
pub(crate) mod linking;
mod local_state;
pub(crate) mod module;
mod progress;
mod review;
pub(crate) mod stores;
mod survey;
mod tool_docs;
pub(crate) mod tools;
mod unoffered;
mod wasm_file;

use difc_audit::terminal::printable;
use difc_policy::{Domain, Problem};

pub use compiler::{COMPILER_COMMAND, serve_as_compiler};
pub(crate) use component::{Capture, Compiled, Linked, find_function, instrumented};
pub(crate) use credentials::Credentials;
pub(crate) use engine::Engine;
pub(crate) use linking::ImportTarget;
pub(crate) use local_state::LocalState;
pub use review::{Review, review};
pub use stores::{database_storage, local_databases, migrations_of, refuse_local_databases};
pub use survey::{Import, Survey, survey};
pub use tools::Export;

/// Words a problem with a domain's component.
fn component_problem(domain: &Domain, fault: &str) -> Problem {
    let component = match domain.embedded {
        Some(_) => format!("the component of {}", domain.location),
        None => domain.component.display().to_string(),
    };
    // The fault may quote names from the component.
    Problem::new(
        domain.component_span.clone(),
        printable(&format!("{component} {fault}")),
    )
}
