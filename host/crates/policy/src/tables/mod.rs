//! The checked form of each table. Its `check` function parses the description's strings, looks up
//! the names in them and fills in the defaults.

pub(crate) mod assertion;
pub(crate) mod auth;
pub(crate) mod bucket;
pub(crate) mod call_graph;
pub(crate) mod context;
pub(crate) mod database;
pub(crate) mod declarations;
pub(crate) mod domain;
pub(crate) mod function;
pub(crate) mod grant;
pub(crate) mod jwt;
pub(crate) mod limits;
pub(crate) mod mailbox;
pub(crate) mod mount;
pub(crate) mod network;
pub(crate) mod route;
pub(crate) mod settings;
pub(crate) mod store;
