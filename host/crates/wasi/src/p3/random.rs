//! `wasi:random`, in which a guest may get fewer bytes than it asked for.

use wasmtime::Result;
use wasmtime::component::Linker;
use wasmtime_wasi::p2::bindings::random::{insecure_seed, random};

use crate::Guest;
use crate::link::function;
use crate::p2::random::MAX_RANDOM_BYTES;

/// `kind` is `random` or `insecure-random`, which are the same generator.
pub(crate) fn link(linker: &mut Linker<Guest>, name: &str, kind: &str) -> Result<()> {
    let mut own = linker.instance(name)?;
    function!(own, &format!("get-{kind}-bytes"), |guest, most: u64| {
        random::Host::get_random_bytes(guest, most.min(MAX_RANDOM_BYTES))?
    })?;
    function!(own, &format!("get-{kind}-u64"), |guest| {
        random::Host::get_random_u64(guest)?
    })
}

pub(crate) fn link_seed(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    function!(linker.instance(name)?, "get-insecure-seed", |guest| {
        insecure_seed::Host::insecure_seed(guest)?
    })
}
