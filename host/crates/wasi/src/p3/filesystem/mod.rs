//! `wasi:filesystem`. A descriptor is the same handle as in 0.2.

mod convert;
mod methods;
mod streams;

use difc_resources::files::Descriptor;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime_wasi::p2::bindings::filesystem::preopens;

use crate::Guest;
use crate::link::{function, retyped};

type Fd = Resource<wasmtime_wasi::filesystem::Descriptor>;

pub(crate) fn link_preopens(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    function!(linker.instance(name)?, "get-directories", |guest| {
        preopens::Host::get_directories(guest)?
    })
}

pub(crate) fn link_types(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut types = linker.instance(name)?;
    let descriptor = ResourceType::host::<wasmtime_wasi::filesystem::Descriptor>();
    types.resource("descriptor", descriptor, |mut store, index| {
        (store.data_mut().table).delete(Resource::<Descriptor>::new_own(index))?;
        Ok(())
    })?;
    methods::link(&mut types)?;
    streams::link(&mut types)
}

fn get<'a>(table: &'a wasmtime::component::ResourceTable, fd: &Fd) -> Result<&'a Descriptor> {
    Ok(table.get(&retyped(fd))?)
}
