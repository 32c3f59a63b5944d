//! `fermyon:spin/key-value@2.0.0`, and `spin:key-value/key-value@3.0.0`, whose functions are async.

use difc_resources::objects::{Bucket, Error};
use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Linker, Lower, Resource};

use super::answers::Unread;
use crate::Guest;
use crate::functions::functions;
use crate::keyvalue::link_bucket;
use crate::link::{held, resource};

type This = Resource<Bucket>;

/// The first two never occur: `limits.handles` traps, and a bucket that is not granted is denied.
#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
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

pub(crate) fn link_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut store = linker.instance(name)?;
    link_bucket::<WireError>(&mut store, "store", "[static]store.open")?;
    functions! { store, WireError;
        "[method]store.get-keys" => async |guest, this: This| {
            Ok(guest.table.get(&this)?.list_all(&guest.tracker, guest.memory.free()).await?)
        }
    }
    Ok(())
}

#[rustfmt::skip]
pub(crate) fn link_3(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut store = linker.instance(name)?;
    resource::<Bucket>(&mut store, "store")?;
    held!(store, "[static]store.open", async |guest, name: String| {
        match Bucket::open(guest.host.store.get(), &guest.tracker, &name) {
            Ok(bucket) => Ok(guest.table.push(bucket)?),
            Err(error) => Err(WireError::from(error)),
        }
    })?;
    held!(store, "[method]store.get", async |guest, this: This, key: String| {
        match guest.table.get(&this)?.get(&guest.tracker, key).await {
            Ok(value) => Ok((guest.calls.keep_result(&value)?, value)),
            Err(error) => Err(WireError::from(error)),
        }
    }, then |_accessor, found| found.map(|(_charge, value)| value))?;
    held!(store, "[method]store.exists", async |guest, this: This, key: String| {
        let found = guest.table.get(&this)?.get(&guest.tracker, key).await;
        found.map(|value| value.is_some()).map_err(WireError::from)
    })?;
    held!(store, "[method]store.set", async |guest, this: This, key: String, value: Vec<u8>| {
        guest.table.get(&this)?.set(&guest.tracker, vec![(key, Some(value))]).await.map_err(WireError::from)
    })?;
    held!(store, "[method]store.delete", async |guest, this: This, key: String| {
        guest.table.get(&this)?.set(&guest.tracker, vec![(key, None)]).await.map_err(WireError::from)
    })?;
    held!(store, "[method]store.get-keys", async |guest, this: This| {
        match guest.table.get(&this)?.list_all(&guest.tracker, guest.memory.free()).await {
            Ok(keys) => (Unread::new(guest, keys)?, Ok(())),
            Err(error) => (Unread::new(guest, Vec::new())?, Err(WireError::from(error))),
        }
    }, then |accessor, (keys, outcome)| keys.open(accessor, outcome)?)
}

impl From<Error> for WireError {
    fn from(error: Error) -> Self {
        error.into_text().map_or(Self::AccessDenied, Self::Other)
    }
}
