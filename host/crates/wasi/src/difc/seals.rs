//! `difc:host/seals`.

use difc_resources::objects::Sealed;
use wasmtime::component::Linker;

use super::handles::{Handle, hold, link_resource};
use super::wire::{WireError, WireLabel};
use crate::Guest;
use crate::functions::functions;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut seals = linker.instance(name)?;
    link_resource::<Sealed>(&mut seals, "sealed")?;
    functions! { seals, WireError;
        "[static]sealed.make" => |guest, label: WireLabel, bytes: Vec<u8>| {
            let subject = guest.subject();
            hold(guest, Sealed::make(&subject, &label.parse(&subject)?, bytes)?)
        }
        "[static]sealed.load" => async |guest, bucket: String, key: String, label: WireLabel| {
            let (store, subject) = (guest.host.store.get(), guest.subject());
            let label = label.parse(&subject)?;
            let sealed = Sealed::load(store, &subject, &bucket, key, &label).await?;
            hold(guest, sealed)
        }
        "[method]sealed.open" => async |guest, this: Handle<Sealed>| {
            let sealed = &guest.table.get(&this)?.object;
            Ok(guest.children.open_sealed(sealed, &guest.tracker).await?)
        }
        "[method]sealed.relabel" => |guest, this: Handle<Sealed>, label: WireLabel| {
            let (sealed, subject) = (&guest.table.get(&this)?.object, guest.subject());
            hold(guest, sealed.relabel(&subject, &label.parse(&subject)?)?)
        }
        "[method]sealed.store" => async |guest, this: Handle<Sealed>, bucket: String, key: String| {
            let sealed = &guest.table.get(&this)?.object;
            let host = (guest.host.store.get(), &guest.host.tasks);
            Ok(guest.children.store_sealed(sealed, &guest.tracker, host, &bucket, key).await?)
        }
    }
    Ok(())
}
