//! The policy: what an operator writes, the checks that it must pass, and where it lets data flow.
//!
//! A [`Policy`] is valid by construction, so nothing checks one twice. It is made in three steps,
//! whether it comes from a file, from [`PolicyBuilder`] or from an edit of another policy:
//! its text or tables are read into a typed description, each table is checked, and then the
//! tables are checked against each other.
//!
//! Each module uses only those above it.
//!
//! | Module | Its one job |
//! |---|---|
//! | `source`, `file_version` | A policy file's text, and noticing that a file has changed |
//! | `problem` | Errors and warnings, with their lines |
//! | `description` | The policy as it is written, as serde structs, and their JSON Schema |
//! | `syntax` | Tags with placeholders, path patterns, links, sockets, host paths and tools' fields |
//! | `postgres` | A PostgreSQL URL, and what `psql` would add to it from the environment |
//! | `tables` | The checked form of each table |
//! | `policy` | [`Policy`], and what the host asks of it |
//! | `clients`, `owners`, `destination` | What a client accepts and owns, and where an address in a page leads |
//! | `checks` | Refusals and warnings that involve several tables |
//! | `flows` | The flow report, and `[[assert]]` |
//! | `load` | Every way to make or change a policy |

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod checks;
mod clients;
mod description;
mod destination;
mod file_version;
mod flows;
#[cfg(feature = "internals")]
pub mod fuzzing;
mod load;
mod lookalikes;
mod owners;
mod policy;
mod postgres;
mod problem;
mod source;
mod syntax;
mod tables;

pub use description::{Browser, LogFormat, MAX_CAPACITY, Reuse, json_schema};
pub use destination::{Destination, DestinationKind, OWNERS_PAGE};
pub use file_version::FileVersion;
pub use flows::{FlowPath, Flows};
pub use load::{PolicyBuilder, Table};
pub use policy::{Policy, WrittenPolicy};
pub use postgres::{Encryption, PostgresAddress, PostgresServer, PostgresTls};
pub use problem::{Location, Problem};
pub use source::decode_text;
pub use syntax::field::{Field, links_in, texts_in};
pub use syntax::host_path::{Segment, directory_name, directory_value};
pub use syntax::is_name;
pub use syntax::link::is_followable;
pub use syntax::pattern::{Prefix, RequestPath, route_fault};
pub use syntax::rights::{Right, Rights};
pub use syntax::socket::{SocketUrl, Transport};
pub use syntax::template::{Bindings, Placeholder, Tags, toml_list};
pub use tables::{
    Allowed, Auth, AuthKind, Bucket, Database, Domain, DomainRef, FileLabels, Function, Grant,
    Init, Jwks, Jwt, Limits, Mailbox, Mcp, McpServer, Mount, Network, OWN_SEGMENT, Oidc, Origin,
    ProxyLogin, Reached, Role, Route, Schedule, Settings, Share, StoreUrl, Target, Tls, TokenTerms,
    Tool, Vouched, WebOrigin, is_private, is_protected,
};
