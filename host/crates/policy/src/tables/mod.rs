//! The checked form of each table. Its `check` function parses the description's strings, looks up
//! the names in them and fills in the defaults.

mod assertion;
mod auth;
mod bucket;
mod call_graph;
mod context;
mod database;
mod declarations;
mod domain;
mod function;
mod grant;
mod jwt;
mod limits;
mod mailbox;
mod mount;
mod network;
mod oidc;
mod route;
mod settings;
mod share;
mod store;
mod web_origin;

pub(crate) use assertion::{Assertion, Forbidden, OWNER};
pub use auth::{Auth, AuthKind, ProxyLogin, Role};
pub use bucket::Bucket;
pub(crate) use call_graph::{CallGraph, collect_placeholders};
pub(crate) use context::Context;
pub use database::Database;
pub(crate) use declarations::{Declarations, DeclaredTags, Var};
pub(crate) use domain::Grantable;
pub use domain::{Domain, DomainRef, Init};
pub use function::Function;
pub use grant::Grant;
pub use jwt::{Jwks, Jwt, TokenTerms, is_protected};
pub use limits::Limits;
pub use mailbox::Mailbox;
pub use mount::{FileLabels, Mount};
pub use network::{Allowed, Network, Origin, is_private};
pub use oidc::Oidc;
pub use route::{OWN_SEGMENT, Route, Target};
pub(crate) use route::{Routable, check_routes};
pub use settings::{Settings, Tls};
pub use share::Share;
pub use store::StoreUrl;
pub use web_origin::WebOrigin;
