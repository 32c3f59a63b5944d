//! Domains, their instances, reuse, limits and calls.
//!
//! Each module uses only those above it in this table.
//!
//! | Module | Its job |
//! |---|---|
//! | `load` | Reads, compiles and checks what a policy names, and runs nothing. |
//! | `instance` | One running copy of a domain, and where it waits between two activations. |
//! | `deployment` | One policy with its domains ready to run, and the state that outlasts a reload. |
//! | `activation` | Takes one request, call, child or command through an instance. |
//! | `one_way` | Stores the requests that owe no reply, and runs them again after a crash. |
//! | `schedules` | Runs domains at set times. |
//! | `host` | The interface of a program that embeds the host. |

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod activation;
mod deployment;
#[warn(missing_docs)]
mod host;
mod instance;
mod load;
mod one_way;
mod schedules;

pub use activation::CommandExit;
pub use deployment::{Caller, Connection, Deployment};
#[cfg(feature = "internals")]
pub use host::TestInstance;
pub use host::{AuditEvent, AuditEvents, AuditKind, Call, Host, HostBuilder};
pub use instance::Failure;
pub use load::{
    COMPILER_COMMAND, Export, Import, Review, Survey, database_storage, local_databases,
    migrations_of, refuse_local_databases, review, serve_as_compiler, survey,
};
