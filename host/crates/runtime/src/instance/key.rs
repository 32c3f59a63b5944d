//! What tells one kept instance or checkpoint from another (rule 11).

use std::sync::Arc;

use difc_label::Label;
use difc_monitor::{Kept, Subject};

/// Activations with equal keys have one domain and starting label, and equal privileges and
/// grants. It is bytes, so that a million parked instances can each have one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key(Arc<[u8]>);

impl Key {
    /// None if the domain keeps no instance for such an activation.
    pub(crate) fn of_instance(
        domain: u64,
        subject: &Subject,
        connection: Option<u64>,
    ) -> Option<Self> {
        Self::new(domain, subject, Kept::Instance(connection))
    }

    pub(crate) fn of_checkpoint(domain: u64, subject: &Subject) -> Option<Self> {
        Self::new(domain, subject, Kept::Checkpoint)
    }

    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }

    pub(crate) fn label(&self) -> Option<Label> {
        let ((secrecy, integrity), _) = postcard::take_from_bytes(&self.0).ok()?;
        Some(Label::new(secrecy, integrity))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn new(domain: u64, subject: &Subject, kept: Kept) -> Option<Self> {
        let parts = (subject.reuse_key(kept)?, domain);
        let bytes = postcard::to_extend(&parts, Vec::with_capacity(128)).ok()?;
        Some(Self(bytes.into()))
    }
}
