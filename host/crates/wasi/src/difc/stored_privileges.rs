//! `difc:host/pickles`, which is Asbestos's name for stored privileges.

use difc_resources::objects::{load_privileges, store_privileges};
use wasmtime::component::Linker;

use super::wire::{WireError, WirePrivileges};
use crate::Guest;
use crate::functions::functions;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut interface = linker.instance(name)?;
    functions! { interface, WireError;
        "store" => async |guest, bucket: String, key: String, privileges: WirePrivileges| {
            let (store, privileges) = (guest.host.store.get(), privileges.parse(&guest.subject())?);
            Ok(store_privileges(store, &guest.tracker, &bucket, key, privileges).await?)
        }
        "load" => async |guest, bucket: String, key: String| {
            let loaded = load_privileges(guest.host.store.get(), &guest.tracker, &bucket, key);
            Ok(loaded.await?.as_ref().map(WirePrivileges::from))
        }
    }
    Ok(())
}
