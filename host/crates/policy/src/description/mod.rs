//! A policy as it is written, in typed form. Each value has the right type and range, but no name
//! has been looked up and no rule checked.

mod agents;
mod read;
mod schema;
mod tables;
mod values;

pub(crate) use agents::{Mcp, McpServer, Tool};
pub(crate) use read::{from_table, from_text};
pub use schema::json_schema;
pub(crate) use tables::*;
pub use tables::{Browser, LogFormat, MAX_CAPACITY, Reuse};
pub(crate) use values::{
    ComponentBytes, List, Map, Number, Size, Spanned, Text, TextOr, each, in_order, strings,
};
