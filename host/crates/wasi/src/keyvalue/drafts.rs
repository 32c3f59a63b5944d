//! The signatures of `wasi:keyvalue@0.2.0-draft` and `-draft2`.

use difc_monitor::Object;
use difc_policy::Bucket;
use difc_store::Version;
use wasmtime::Result;
use wasmtime::component::{ComponentType, Linker, LinkerInstance, Lower, Resource};

use super::{BucketError, Outcome};
use crate::Guest;
use crate::link::{import, resource};

type Handle = Resource<Object<Bucket>>;

#[derive(ComponentType, Lower)]
#[component(record)]
struct KeyResponse<C> {
    keys: Vec<String>,
    cursor: Option<C>,
}

/// A compare-and-swap in progress. It holds no value, so that many cost the host little.
pub(crate) struct Cas {
    bucket: Object<Bucket>,
    key: String,
    version: Version,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum CasError {
    #[component(name = "store-error")]
    Store(BucketError),
    #[component(name = "cas-failed")]
    Failed(Resource<Cas>),
}

pub(crate) fn link_store_1(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut store = common_store(linker, name)?;
    // The cursor counts pages of this label's own view, so it tells of no other.
    import!(store, "[method]bucket.list-keys", async |guest,
                                                      bucket: Handle,
                                                      pages: Option<
        u64,
    >| {
        let pages = pages.unwrap_or_default();
        guest
            .list(&guest.held(&bucket)?, None, pages)
            .await
            .map(|page| KeyResponse {
                keys: page.keys,
                cursor: page.next_after.map(|_| pages.saturating_add(1)),
            })
    })
}

pub(crate) fn link_store_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut store = common_store(linker, name)?;
    import!(store, "[method]bucket.list-keys", async |guest,
                                                      bucket: Handle,
                                                      after: Option<
        String,
    >| {
        guest
            .list(&guest.held(&bucket)?, after, 0)
            .await
            .map(|page| KeyResponse {
                keys: page.keys,
                cursor: page.next_after,
            })
    })
}

pub(crate) fn link_batch_1(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut batch = common_batch(linker, name)?;
    import!(
        batch,
        "get-many",
        async |guest, bucket: Handle, keys: Vec<String>| {
            let found = guest.get_pairs(&guest.held(&bucket)?, keys).await;
            let present = |(key, value): (String, Option<Vec<u8>>)| Some((key, value?));
            found.map(|pairs| pairs.into_iter().map(present).collect::<Vec<_>>())
        }
    )
}

pub(crate) fn link_batch_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut batch = common_batch(linker, name)?;
    import!(
        batch,
        "get-many",
        async |guest, bucket: Handle, keys: Vec<String>| {
            guest.get_pairs(&guest.held(&bucket)?, keys).await
        }
    )
}

pub(crate) fn link_atomics_1(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    import!(
        linker.instance(name)?,
        "increment",
        async |guest, bucket: Handle, key: String, by: u64| {
            let add = move |count: u64| count.checked_add(by);
            guest.increment(&guest.held(&bucket)?, key, add).await
        }
    )
}

pub(crate) fn link_atomics_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut atomics = linker.instance(name)?;
    resource::<Cas>(&mut atomics, "cas")?;
    import!(
        atomics,
        "increment",
        async |guest, bucket: Handle, key: String, by: i64| {
            let add = move |count: i64| count.checked_add(by);
            guest.increment(&guest.held(&bucket)?, key, add).await
        }
    )?;
    import!(
        atomics,
        "[static]cas.new",
        async |guest, bucket: Handle, key: String| {
            guest.begin_cas(guest.held(&bucket)?, key).await?
        }
    )?;
    // A value that changed since `new` makes the swap fail, so the later one does no harm.
    import!(atomics, "[method]cas.current", async |guest,
                                                   cas: Resource<
        Cas,
    >| {
        let Cas { bucket, key, .. } = guest.table.get(&cas)?;
        let (bucket, key) = (bucket.clone(), key.clone());
        guest.get(&bucket, key).await.map(|(value, _)| value)
    })?;
    import!(
        atomics,
        "swap",
        async |guest, cas: Resource<Cas>, value: Vec<u8>| {
            let Cas {
                bucket,
                key,
                version,
            } = guest.table.delete(cas)?;
            match guest.swap(&bucket, key.clone(), version, value).await {
                Ok(true) => Ok(()),
                Ok(false) => Err((guest.begin_cas(bucket, key).await?)
                    .map_or_else(CasError::Store, CasError::Failed)),
                Err(error) => Err(CasError::Store(error)),
            }
        }
    )
}

fn common_store<'a>(
    linker: &'a mut Linker<Guest>,
    name: &str,
) -> Result<LinkerInstance<'a, Guest>> {
    let mut store = linker.instance(name)?;
    resource::<Object<Bucket>>(&mut store, "bucket")?;
    import!(store, "open", async |guest, name: String| {
        match guest.open_bucket(&name).await {
            Ok(bucket) => Ok(guest.table.push(bucket)?),
            Err(error) => Err(error),
        }
    })?;
    import!(
        store,
        "[method]bucket.get",
        async |guest, bucket: Handle, key: String| {
            guest
                .get(&guest.held(&bucket)?, key)
                .await
                .map(|(value, _)| value)
        }
    )?;
    import!(
        store,
        "[method]bucket.exists",
        async |guest, bucket: Handle, key: String| {
            guest
                .get(&guest.held(&bucket)?, key)
                .await
                .map(|(value, _)| value.is_some())
        }
    )?;
    import!(
        store,
        "[method]bucket.set",
        async |guest, bucket: Handle, key: String, value: Vec<u8>| {
            guest
                .set_many(&guest.held(&bucket)?, vec![(key, Some(value))])
                .await
        }
    )?;
    import!(
        store,
        "[method]bucket.delete",
        async |guest, bucket: Handle, key: String| {
            guest
                .set_many(&guest.held(&bucket)?, vec![(key, None)])
                .await
        }
    )?;
    Ok(store)
}

fn common_batch<'a>(
    linker: &'a mut Linker<Guest>,
    name: &str,
) -> Result<LinkerInstance<'a, Guest>> {
    let mut batch = linker.instance(name)?;
    import!(
        batch,
        "set-many",
        async |guest, bucket: Handle, pairs: Vec<(String, Vec<u8>)>| {
            let changes = pairs.into_iter().map(|(key, value)| (key, Some(value)));
            guest
                .set_many(&guest.held(&bucket)?, changes.collect())
                .await
        }
    )?;
    import!(
        batch,
        "delete-many",
        async |guest, bucket: Handle, keys: Vec<String>| {
            let changes = keys.into_iter().map(|key| (key, None));
            guest
                .set_many(&guest.held(&bucket)?, changes.collect())
                .await
        }
    )?;
    Ok(batch)
}

impl Guest {
    pub(crate) fn held(&self, bucket: &Handle) -> Result<Object<Bucket>> {
        Ok(self.table.get(bucket)?.clone())
    }

    async fn get_pairs(
        &mut self,
        bucket: &Object<Bucket>,
        keys: Vec<String>,
    ) -> Outcome<Vec<(String, Option<Vec<u8>>)>> {
        let found = self.get_many(bucket, keys.clone()).await?;
        Ok(keys
            .into_iter()
            .zip(found.into_iter().map(|(value, _)| value))
            .collect())
    }

    async fn begin_cas(
        &mut self,
        bucket: Object<Bucket>,
        key: String,
    ) -> Result<Outcome<Resource<Cas>>> {
        Ok(match self.get(&bucket, key.clone()).await {
            Ok((_, version)) => Ok(self.table.push(Cas {
                bucket,
                key,
                version,
            })?),
            Err(error) => Err(error),
        })
    }
}
