//! The signatures of `fermyon:spin/key-value@2.0.0`.

use difc_monitor::Object;
use difc_policy::Bucket;
use wasmtime::Result;
use wasmtime::component::{ComponentType, Linker, Lower, Resource};

use crate::Guest;
use crate::keyvalue::{BucketError, Outcome};
use crate::link::{import, resource};

type Handle = Resource<Object<Bucket>>;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum SpinError {
    #[component(name = "store-table-full")]
    #[expect(dead_code, reason = "`limits.handles` traps instead")]
    StoreTableFull,
    #[component(name = "no-such-store")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut store = linker.instance(name)?;
    resource::<Object<Bucket>>(&mut store, "store")?;
    import!(store, "[static]store.open", async |guest, name: String| {
        match told(guest.open_bucket(&name).await) {
            Ok(bucket) => Ok(guest.table.push(bucket)?),
            Err(error) => Err(error),
        }
    })?;
    import!(
        store,
        "[method]store.get",
        async |guest, this: Handle, key: String| {
            told(guest.get(&guest.held(&this)?, key).await).map(|(value, _)| value)
        }
    )?;
    import!(
        store,
        "[method]store.exists",
        async |guest, this: Handle, key: String| {
            told(guest.get(&guest.held(&this)?, key).await).map(|(value, _)| value.is_some())
        }
    )?;
    import!(
        store,
        "[method]store.set",
        async |guest, this: Handle, key: String, value: Vec<u8>| {
            told(
                guest
                    .set_many(&guest.held(&this)?, vec![(key, Some(value))])
                    .await,
            )
        }
    )?;
    import!(
        store,
        "[method]store.delete",
        async |guest, this: Handle, key: String| {
            told(guest.set_many(&guest.held(&this)?, vec![(key, None)]).await)
        }
    )?;
    import!(
        store,
        "[method]store.get-keys",
        async |guest, this: Handle| told(guest.all_keys(&guest.held(&this)?).await)
    )
}

impl Guest {
    async fn all_keys(&mut self, bucket: &Object<Bucket>) -> Outcome<Vec<String>> {
        let (mut keys, mut bytes, mut after) = (Vec::new(), 0, None);
        loop {
            let page = self.list(bucket, after, 0).await?;
            bytes += page
                .keys
                .iter()
                .map(|key| key.len() + size_of::<String>())
                .sum::<usize>();
            if !self.memory.has_room_for(bytes) {
                return Err(BucketError::Other(
                    "the keys would take the instance past `limits.memory`".to_owned(),
                ));
            }
            keys.extend(page.keys);
            after = page.next_after;
            if after.is_none() {
                return Ok(keys);
            }
        }
    }
}

fn told<T>(outcome: Outcome<T>) -> Result<T, SpinError> {
    outcome.map_err(|error| match error {
        BucketError::NoSuchStore => SpinError::NoSuchStore,
        BucketError::AccessDenied => SpinError::AccessDenied,
        BucketError::Other(why) => SpinError::Other(why),
    })
}
