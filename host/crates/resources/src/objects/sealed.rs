//! A value that can be held and passed on without being seen. A child's result is one.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use difc_label::Label;
use difc_monitor::{Activity, Immutable, LabelTracker, Made, Object, Permit, Read};
use difc_monitor::{SafeOnRelabel, Subject, Unlock, Write};
use difc_store::{Store, check_key};
use tokio::sync::SetOnce;

use super::bucket::Bucket;
use super::error::{Error, Result, at_most, report};
use super::shared::{ObjectRef, Shared};

const TITLE: &str = "a sealed value";
const MAX_SEALED_BYTES: usize = 1 << 20;

pub type Sealed = ObjectRef<Value>;

#[derive(Clone)]
pub struct Value {
    outcome: Arc<SetOnce<Outcome>>,
    /// The time at which a child's result arrives is as secret as the result.
    is_child_result: bool,
}

/// A sealed value that the monitor has allowed to be read.
pub struct Unsealed(Value);

/// Gives a child's result its value. Dropping it fails the result, so no opener waits for ever.
pub struct ResultSender(Arc<SetOnce<Outcome>>);

/// Tells whether a sealed value is one child's result, under whichever label.
pub(super) struct ResultId(Weak<SetOnce<Outcome>>);

/// The bytes, or why there are none.
type Outcome = Result<Bytes, String>;

impl Sealed {
    pub fn make(subject: &Subject, label: &Label, bytes: Vec<u8>) -> Result<Self> {
        let size = bytes.len();
        at_most(size, MAX_SEALED_BYTES, TITLE, "bytes")?;
        subject.claim(label, TITLE)?;
        Ok(Self::new(TITLE, label, Value::of(Ok(bytes.into())), size))
    }

    /// Seals what a reader at `label` would find under `key`. The guest does not rise, and so is
    /// not told whether there was anything.
    pub async fn load(
        store: Option<&Arc<Store>>,
        subject: &Subject,
        bucket: &str,
        key: String,
        label: &Label,
    ) -> Result<Self> {
        let bucket = bucket_for(store, subject, bucket, &key)?;
        let (bucket, reader) = bucket.0.unlock_at::<Read>(subject, label, &key)?;
        let outcome = match bucket.get_one(key).await {
            Ok((Some(value), _)) => Ok(value.into()),
            Ok((None, _)) => Err("nothing is stored under that key".to_owned()),
            Err(error) => Err(report(&reader, error)),
        };
        let value = Value::of(outcome);
        Ok(Self::new(TITLE, reader.label(), value, MAX_SEALED_BYTES))
    }

    /// The same contents under another label. Going down takes privilege.
    pub fn relabel(&self, subject: &Subject, label: &Label) -> Result<Self> {
        let contents = self.contents.relabel(subject, label, TITLE)?;
        Ok(Self { contents, ..*self })
    }

    /// Writes the value under `key` at its own label, without raising the guest. If the guest may
    /// not wait for that, returns the write for the host to finish.
    pub(super) async fn store(
        &self,
        store: Option<&Arc<Store>>,
        tracker: &LabelTracker,
        bucket: &str,
        key: String,
    ) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
        let subject = tracker.now();
        let Bucket(bucket) = bucket_for(store, &subject, bucket, &key)?;
        let is_told =
            subject.may_observe(self.contents.object()) && subject.may_observe(bucket.object());
        let (bucket, writer) = bucket.unlock_at::<Write>(&subject, &self.label(), &key)?;
        let value = self.contents.unlock_for(&writer);
        let value = value.ok_or_else(|| Error::invalid("its label may not flow there"))?;
        tracker.note(Activity::Write);
        let is_child_result = value.0.is_child_result;
        let write = async move {
            let bytes = value.wait().await.map_err(|why| {
                writer.failed("could not store a sealed value", &why);
                Error::Failed(why)
            })?;
            let quota = writer.domain().limits.storage;
            let written = bucket.set(vec![(key, Some(bytes.into()))], quota).await;
            written.map_err(|error| Error::from_store(&writer, error))
        };
        match (is_told, is_child_result) {
            (true, _) => write.await?,
            (false, false) => drop(write.await),
            // To wait would be to learn when the child ends.
            (false, true) => return Ok(Some(write)),
        }
        Ok(None)
    }

    /// Raises the guest to the value's label.
    pub(super) fn unseal(&self, tracker: &LabelTracker) -> Result<Unsealed> {
        Ok(self.contents.unlock::<Read>(tracker, "")?)
    }

    pub(super) fn child_result(label: &Label) -> (Self, ResultSender) {
        let sender = ResultSender(Arc::default());
        let value = Value {
            outcome: sender.0.clone(),
            is_child_result: true,
        };
        (Self::new(TITLE, label, value, MAX_SEALED_BYTES), sender)
    }
}

impl Unsealed {
    pub(super) async fn wait(&self) -> Outcome {
        self.0.outcome.wait().await.clone()
    }

    pub(super) fn is(&self, result: &ResultId) -> bool {
        std::ptr::eq(Arc::as_ptr(&self.0.outcome), result.0.as_ptr())
    }
}

impl ResultSender {
    pub fn send(self, outcome: Result<Bytes, String>) {
        let _only_sender = self.0.set(bounded(outcome));
    }

    pub(super) fn id(&self) -> ResultId {
        ResultId(Arc::downgrade(&self.0))
    }
}

impl Drop for ResultSender {
    fn drop(&mut self) {
        if !self.0.initialized() {
            let _only_sender = self.0.set(Err("the child was stopped".to_owned()));
        }
    }
}

impl Value {
    fn of(outcome: Outcome) -> Self {
        Self {
            outcome: Arc::new(SetOnce::new_with(Some(bounded(outcome)))),
            is_child_result: false,
        }
    }
}

impl SafeOnRelabel for Value {}

impl Immutable for Value {}

impl<'a> Unlock<'a, Read> for &'a Value {
    type Open = Unsealed;

    fn unlock(self, _: &'a Object<Made>, _: Permit<Read>) -> Unsealed {
        Unsealed(self.clone())
    }
}

fn bucket_for(
    store: Option<&Arc<Store>>,
    subject: &Subject,
    name: &str,
    key: &str,
) -> Result<Bucket> {
    let bucket = Bucket::new(store, subject.bucket(name)?)?;
    check_key(key).map_err(|error| Error::from_store(subject, error))?;
    Ok(bucket)
}

fn bounded(outcome: Outcome) -> Outcome {
    match outcome.as_ref().map_or_else(String::len, Bytes::len) {
        0..=MAX_SEALED_BYTES => outcome,
        _ => Err(format!("{TITLE} has at most {MAX_SEALED_BYTES} bytes")),
    }
}
