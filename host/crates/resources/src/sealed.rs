//! A value that can be held and passed on without being seen. A child's result is one.

use std::sync::Arc;

use bytes::Bytes;
use difc_label::Label;
use difc_monitor::{Permit, Read};
use tokio::sync::SetOnce;

pub const MAX_SEALED_BYTES: usize = 1 << 20;

pub struct Sealed {
    label: Label,
    /// Its size if whoever made it knew that, and otherwise the most that it could be.
    weight: usize,
    /// Whether the time at which it settles is a secret.
    is_promised: bool,
    contents: Arc<SetOnce<Contents>>,
}

/// The bytes, or why there are none.
pub(crate) type Contents = Result<Bytes, String>;

/// Settles a sealed value. Dropping it settles the value as failed, so no opener waits for ever.
pub struct Promise(Arc<SetOnce<Contents>>);

impl Sealed {
    pub fn of_known(label: Label, bytes: Bytes) -> Self {
        Self {
            weight: bytes.len(),
            ..Self::of_unseen(label, Ok(bytes))
        }
    }

    pub fn of_unseen(label: Label, contents: Contents) -> Self {
        let contents = Arc::new(SetOnce::new_with(Some(bounded(contents))));
        Self {
            label,
            weight: MAX_SEALED_BYTES,
            is_promised: false,
            contents,
        }
    }

    pub fn promised(label: Label) -> (Self, Promise) {
        let contents = Arc::new(SetOnce::new());
        let promise = Promise(contents.clone());
        (
            Self {
                label,
                weight: MAX_SEALED_BYTES,
                is_promised: true,
                contents,
            },
            promise,
        )
    }

    /// The same contents under a label that the monitor has allowed.
    pub fn relabelled(&self, label: Label) -> Self {
        Self {
            label,
            contents: self.contents.clone(),
            ..*self
        }
    }

    pub fn label(&self) -> &Label {
        &self.label
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn is_promised(&self) -> bool {
        self.is_promised
    }

    pub fn has_contents_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.contents, &other.contents)
    }

    pub async fn open(&self, _: &Permit<Read>) -> Contents {
        self.contents.wait().await.clone()
    }

    /// For a write at a label that this one flows to.
    pub async fn open_for<E>(&self, permit: &Permit<E>) -> Contents {
        match self.label.flows_to(permit.label()) {
            true => self.contents.wait().await.clone(),
            false => Err("its label may not flow there".to_owned()),
        }
    }
}

impl Promise {
    pub fn keep(self, contents: Contents) {
        let _ = self.0.set(bounded(contents));
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if !self.0.initialized() {
            let _ = self.0.set(Err("the child was stopped".to_owned()));
        }
    }
}

fn bounded(contents: Contents) -> Contents {
    match contents.as_ref().map_or_else(String::len, Bytes::len) {
        0..=MAX_SEALED_BYTES => contents,
        _ => Err(format!(
            "a sealed value has at most {MAX_SEALED_BYTES} bytes"
        )),
    }
}
