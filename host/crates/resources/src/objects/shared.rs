//! What cells, sealed values and both ends of a mailbox have in common.

use difc_label::{Label, TagSet};
use difc_monitor::{Endpoint, Guarded, Object, SafeOnRelabel, Subject};

use super::error::Result;

/// The most that a payload or a cell may weigh, and that may wait in one mailbox.
pub(super) const MAX_BYTES: usize = 16 << 20;
/// What a payload or an attachment weighs beyond its contents, so that empty ones are not free.
pub(super) const OVERHEAD: usize = 256;

/// An object with a fixed label, which several instances may hold.
pub trait Shared: Send + Sized + 'static {
    fn label(&self) -> Label;

    /// The host's memory that each holder is charged.
    fn weight(&self) -> usize;

    /// Lets this reference act as if its holder had `label`, which takes privilege (rule 7).
    fn use_as(&mut self, subject: &Subject, label: &Label) -> Result<()>;

    /// Another reference for the same holder, to which `use_as` has not been applied.
    fn share(&self) -> Self;
}

/// One holder's reference to a [`Shared`] object, whose contents are an `R`.
#[derive(Clone)]
pub struct ObjectRef<R, K = ()> {
    pub(super) contents: Guarded<R>,
    /// How denials name the object.
    pub(super) title: &'static str,
    /// The most bytes of contents that holding it keeps in use. Any holder may know this.
    pub(super) size: usize,
    /// Anything else that the holder keeps alive.
    pub(super) _kept: K,
}

impl<R: Clone + Send + 'static, K: Clone + Send + 'static> Shared for ObjectRef<R, K> {
    fn label(&self) -> Label {
        self.contents.object().label()
    }

    fn weight(&self) -> usize {
        let label = self.label();
        OVERHEAD + self.size + weigh_tags([label.secrecy(), label.integrity()])
    }

    fn use_as(&mut self, subject: &Subject, label: &Label) -> Result<()> {
        let endpoint = subject.endpoint(label, self.title)?;
        self.contents.set_endpoint(endpoint);
        Ok(())
    }

    fn share(&self) -> Self {
        let mut other = self.clone();
        other.contents.set_endpoint(Endpoint::default());
        other
    }
}

impl<R, K> ObjectRef<R, K> {
    pub(super) fn passed_on(self) -> Self {
        let contents = self.contents.passed_on(self.title);
        Self { contents, ..self }
    }
}

impl<R: SafeOnRelabel> ObjectRef<R> {
    pub(super) fn new(title: &'static str, label: &Label, contents: R, size: usize) -> Self {
        Self {
            contents: Object::made(title, label).guard(contents),
            title,
            size,
            _kept: (),
        }
    }
}

pub(super) fn weigh_tags<'a>(sets: impl IntoIterator<Item = &'a TagSet>) -> usize {
    let tags = sets.into_iter().flat_map(TagSet::iter);
    tags.map(|tag| OVERHEAD / 2 + tag.bytes()).sum()
}
