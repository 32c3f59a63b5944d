//! `difc:host/seals`.

use std::sync::Arc;

use difc_label::Label;
use difc_monitor::{Activity, Attempt};
use difc_resources::{Attachment, MAX_SEALED_BYTES, Sealed};
use difc_store::{BucketWrite, Store, check_key};
use wasmtime::component::{Linker, Resource};

use super::parcel::{Handle, Shared};
use super::wire::{Outcome, WireLabel, at_most, failed, store_fault};
use super::{fallible, infallible};
use crate::link::resource;
use crate::{Guest, keyvalue};

/// Results of children that one activation may leave the host to store.
const MAX_PROMISED_STORES: usize = 256;

pub(crate) type SealedHandle = Handle<Sealed>;
type This = Resource<SealedHandle>;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut seals = linker.instance(name)?;
    resource::<SealedHandle>(&mut seals, "sealed")?;
    fallible!(
        seals,
        "[static]sealed.make",
        |guest, label: WireLabel, bytes: Vec<u8>| {
            let subject = guest.subject();
            let label = label.parse(&subject)?;
            at_most(bytes.len(), MAX_SEALED_BYTES, "a sealed value", "bytes")?;
            subject.claim(&label, "a sealed value")?;
            guest.hold(Arc::new(Sealed::of_known(label, bytes.into())))
        }
    )?;
    fallible!(
        seals,
        "[static]sealed.load",
        async |guest, bucket: String, key: String, label: WireLabel| {
            guest.load_sealed(&bucket, key, &label).await
        }
    )?;
    infallible!(seals, "[method]sealed.label", |guest, sealed: This| {
        WireLabel::from(guest.table.get(&sealed)?.shared.label())
    })?;
    fallible!(seals, "[method]sealed.open", async |guest, sealed: This| {
        guest.open_sealed(&sealed).await
    })?;
    fallible!(
        seals,
        "[method]sealed.relabel",
        |guest, sealed: This, label: WireLabel| {
            let (subject, sealed) = (guest.subject(), guest.table.get(&sealed)?.shared.clone());
            let label = label.parse(&subject)?;
            subject.relabel_data(sealed.label(), &label, Attempt::Lower("a sealed value"))?;
            guest.hold(Arc::new(sealed.relabelled(label)))
        }
    )?;
    fallible!(
        seals,
        "[method]sealed.store",
        async |guest, sealed: This, bucket: String, key: String| {
            guest.store_sealed(&sealed, &bucket, key).await
        }
    )?;
    fallible!(seals, "[method]sealed.share", |guest, sealed: This| guest
        .share(&sealed))
}

impl Guest {
    pub(super) fn open_store(&self) -> Outcome<Arc<Store>> {
        self.host
            .store
            .get()
            .cloned()
            .ok_or_else(|| failed("the store is unavailable"))
    }

    async fn open_sealed(&mut self, handle: &This) -> Outcome<Vec<u8>> {
        let Handle { shared, object, .. } = self.table.get(handle)?;
        let (sealed, permit) = (shared.clone(), self.tracker.access(object, "")?);
        let contents = sealed.open(&permit).await;
        self.family.reap(&permit, &sealed);
        contents.map(Vec::from).map_err(failed)
    }

    async fn load_sealed(&mut self, bucket: &str, key: String, label: &WireLabel) -> Outcome<This> {
        let subject = self.subject();
        let bucket = subject.bucket(bucket)?;
        check_key(&key).map_err(|error| store_fault(&subject, error))?;
        let (permit, reader) = subject.delegate(&bucket, &label.parse(&subject)?, &key)?;
        let contents = match self
            .open_store()?
            .get(permit, bucket.grant().clone(), vec![key])
            .await
        {
            Ok(mut found) => (found.pop().and_then(|(value, _)| value))
                .ok_or_else(|| "nothing is stored under that key".to_owned()),
            Err(error) => Err(keyvalue::report(&reader, error)),
        };
        self.hold(Arc::new(Sealed::of_unseen(
            reader.label().clone(),
            contents.map(Into::into),
        )))
    }

    async fn store_sealed(&mut self, handle: &This, bucket: &str, key: String) -> Outcome<()> {
        let (subject, store) = (self.subject(), self.open_store()?);
        let Handle { shared, object, .. } = self.table.get(handle)?;
        let (sealed, bucket) = (shared.clone(), subject.bucket(bucket)?);
        check_key(&key).map_err(|error| store_fault(&subject, error))?;
        let (permit, writer) = subject.delegate(&bucket, sealed.label(), &key)?;
        self.tracker.note(Activity::Write);
        let is_told = subject.may_observe(object) && subject.may_observe(&bucket);
        let is_promised = sealed.is_promised();
        let write = async move {
            let contents = sealed.open_for(&permit).await.map_err(|why| {
                writer.failed("could not store a sealed value", &why);
                failed(why)
            })?;
            let quota = writer.domain().limits.storage;
            let change = BucketWrite {
                permit,
                bucket: bucket.grant().clone(),
                quota,
            };
            let written = store.set(change, vec![(key, Some(contents.into()))]).await;
            written.map_err(|error| store_fault(&writer, error))
        };
        match (is_told, is_promised) {
            (true, _) => return write.await,
            (false, false) => drop(write.await),
            // To wait would be to learn when the child ends.
            (false, true) => {
                self.family.promised_stores += 1;
                at_most(
                    self.family.promised_stores,
                    MAX_PROMISED_STORES,
                    "an activation",
                    "unopened results stored",
                )?;
                self.host.tasks.spawn(write);
            }
        }
        Ok(())
    }
}

impl Shared for Sealed {
    fn label(&self) -> &Label {
        self.label()
    }

    fn title() -> &'static str {
        "a sealed value"
    }

    fn attachment(sealed: Arc<Self>) -> Attachment {
        Attachment::Sealed(sealed)
    }
}
