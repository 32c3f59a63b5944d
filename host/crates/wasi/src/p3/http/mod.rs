//! `wasi:http`. To build a message has no effect. Only `client.send`, and a handler's result, lead
//! anywhere.

mod body;
mod client;
mod fields;
mod handler;
mod messages;
mod options;

use wasmtime::Result;
use wasmtime::component::Linker;

pub(crate) use client::link as link_client;
pub use handler::{Handler, answer};
pub use messages::{Request, Response};
pub(crate) use options::Options;

use crate::Guest;

pub(crate) fn link_types(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut types = linker.instance(name)?;
    fields::link(&mut types)?;
    options::link(&mut types)?;
    messages::link(&mut types)
}
