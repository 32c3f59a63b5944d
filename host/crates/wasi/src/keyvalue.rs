//! `wasi:keyvalue@0.2.0-draft` and `-draft2`. A function's number is that of its draft.

use difc_resources::objects::{Bucket, CompareAndSwap, Error};
use wasmtime::Result;
use wasmtime::component::{ComponentType, Linker, LinkerInstance, Lower, Resource};

use crate::Guest;
use crate::functions::{Outcome, functions};
use crate::link::resource;

type This = Resource<Bucket>;
type Cas = Resource<CompareAndSwap>;

#[derive(ComponentType, Lower)]
#[component(record)]
struct KeyResponse<C> {
    keys: Vec<String>,
    cursor: Option<C>,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum WireError {
    #[component(name = "no-such-store")]
    #[expect(dead_code, reason = "a bucket that is not granted is denied")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum CasError {
    #[component(name = "store-error")]
    Store(WireError),
    #[component(name = "cas-failed")]
    Failed(Cas),
}

pub(crate) fn link_store_1(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut store = linker.instance(name)?;
    link_bucket::<WireError>(&mut store, "bucket", "open")?;
    functions! { store, WireError;
        // The cursor counts pages of this label's own view, so it tells of no other.
        "[method]bucket.list-keys" => async |guest, this: This, pages: Option<u64>| {
            let pages = pages.unwrap_or_default();
            let bucket = guest.table.get(&this)?;
            let name = &bucket.grant().name;
            let (after, skipped) = match guest.bookmarks.remove(name) {
                Some((next, after)) if next == pages => (Some(after), 0),
                _ => (None, pages),
            };
            let page = bucket.list(&guest.tracker, after, skipped).await?;
            let bookmark = page.next_after.map(|after| (pages.saturating_add(1), after));
            let cursor = bookmark.as_ref().map(|(next, _)| *next);
            guest.bookmarks.extend(bookmark.map(|own| (name.clone(), own)));
            Ok(KeyResponse { keys: page.keys, cursor })
        }
    }
    Ok(())
}

pub(crate) fn link_store_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut store = linker.instance(name)?;
    link_bucket::<WireError>(&mut store, "bucket", "open")?;
    functions! { store, WireError;
        "[method]bucket.list-keys" => async |guest, this: This, after: Option<String>| {
            let page = guest.table.get(&this)?.list(&guest.tracker, after, 0).await?;
            Ok(KeyResponse { keys: page.keys, cursor: page.next_after })
        }
    }
    Ok(())
}

pub(crate) fn link_batch_1(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut batch = linker.instance(name)?;
    functions! { batch, WireError;
        "get-many" => async |guest, this: This, keys: Vec<String>| {
            let pairs = guest.table.get(&this)?.get_many(&guest.tracker, keys).await?;
            Ok(pairs.into_iter().map(|(key, value)| Some((key, value?))).collect::<Vec<_>>())
        }
    }
    link_batch_writes(&mut batch)
}

pub(crate) fn link_batch_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut batch = linker.instance(name)?;
    functions! { batch, WireError;
        "get-many" => async |guest, this: This, keys: Vec<String>| {
            Ok(guest.table.get(&this)?.get_many(&guest.tracker, keys).await?)
        }
    }
    link_batch_writes(&mut batch)
}

pub(crate) fn link_atomics_1(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut atomics = linker.instance(name)?;
    functions! { atomics, WireError;
        "increment" => async |guest, this: This, key: String, by: u64| {
            let add = move |count: u64| count.checked_add(by);
            Ok(guest.table.get(&this)?.increment(&guest.tracker, key, add).await?)
        }
    }
    Ok(())
}

pub(crate) fn link_atomics_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut atomics = linker.instance(name)?;
    resource::<CompareAndSwap>(&mut atomics, "cas")?;
    functions! { atomics, WireError;
        "increment" => async |guest, this: This, key: String, by: i64| {
            let add = move |count: i64| count.checked_add(by);
            Ok(guest.table.get(&this)?.increment(&guest.tracker, key, add).await?)
        }
        "[static]cas.new" => async |guest, this: This, key: String| {
            let bucket = guest.table.get(&this)?.clone();
            let cas = CompareAndSwap::begin(bucket, &guest.tracker, key).await?;
            Ok(guest.table.push(cas)?)
        }
        "[method]cas.current" => async |guest, cas: Cas| {
            Ok(guest.table.get(&cas)?.current(&guest.tracker).await?)
        }
    }
    atomics.func_wrap_async("swap", |mut store, (cas, value): (Cas, Vec<u8>)| {
        Box::new(async move {
            let guest = store.data_mut();
            let swapped = match guest.table.delete(cas)?.swap(&guest.tracker, value).await {
                Ok(None) => Ok(()),
                Ok(Some(again)) => Err(CasError::Failed(guest.table.push(again)?)),
                Err(error) => Err(CasError::Store(error.into())),
            };
            Ok((swapped,))
        })
    })
}

/// Defines the resource `name`, the function `open`, and the methods that both drafts and Spin share.
pub(crate) fn link_bucket<E: From<Error> + Lower + 'static>(
    store: &mut LinkerInstance<'_, Guest>,
    name: &str,
    open: &str,
) -> Result<()> {
    resource::<Bucket>(store, name)?;
    functions! { store, E;
        open => |guest, name: String| {
            Ok(guest.table.push(Bucket::open(guest.host.store.get(), &guest.tracker, &name)?)?)
        }
        &format!("[method]{name}.get") => async |guest, this: This, key: String| {
            Ok(guest.table.get(&this)?.get(&guest.tracker, key).await?)
        }
        &format!("[method]{name}.exists") => async |guest, this: This, key: String| {
            Ok(guest.table.get(&this)?.get(&guest.tracker, key).await?.is_some())
        }
        &format!("[method]{name}.set") => async |guest, this: This, key: String, value: Vec<u8>| {
            set(guest, &this, vec![(key, Some(value))]).await
        }
        &format!("[method]{name}.delete") => async |guest, this: This, key: String| {
            set(guest, &this, vec![(key, None)]).await
        }
    }
    Ok(())
}

fn link_batch_writes(batch: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    functions! { batch, WireError;
        "set-many" => async |guest, this: This, pairs: Vec<(String, Vec<u8>)>| {
            let changes = pairs.into_iter().map(|(key, value)| (key, Some(value)));
            set(guest, &this, changes.collect()).await
        }
        "delete-many" => async |guest, this: This, keys: Vec<String>| {
            set(guest, &this, keys.into_iter().map(|key| (key, None)).collect()).await
        }
    }
    Ok(())
}

async fn set(
    guest: &mut Guest,
    this: &This,
    changes: Vec<(String, Option<Vec<u8>>)>,
) -> Outcome<()> {
    Ok(guest.table.get(this)?.set(&guest.tracker, changes).await?)
}

impl From<Error> for WireError {
    fn from(error: Error) -> Self {
        error.into_text().map_or(Self::AccessDenied, Self::Other)
    }
}
