//! `fermyon:spin/key-value@2.0.0`.

use difc_resources::objects::{Bucket, Error};
use wasmtime::component::{ComponentType, Linker, Lower, Resource};

use crate::Guest;
use crate::functions::functions;
use crate::keyvalue::link_bucket;

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(
    dead_code,
    reason = "`limits.handles` traps, and a bucket that is not granted is denied"
)]
enum WireError {
    #[component(name = "store-table-full")]
    StoreTableFull,
    #[component(name = "no-such-store")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut store = linker.instance(name)?;
    link_bucket::<WireError>(&mut store, "store", "[static]store.open")?;
    functions! { store, WireError;
        "[method]store.get-keys" => async |guest, this: Resource<Bucket>| {
            Ok(guest.table.get(&this)?.list_all(&guest.tracker, guest.memory.free()).await?)
        }
    }
    Ok(())
}

impl From<Error> for WireError {
    fn from(error: Error) -> Self {
        error.into_text().map_or(Self::AccessDenied, Self::Other)
    }
}
