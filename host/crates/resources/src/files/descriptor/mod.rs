//! An open file or folder behind its label, and the views that the monitor unlocks.

mod cached;
mod contents;
mod names;
mod open;
mod root;
mod streams;

use std::fs::File;
use std::io;
use std::sync::{Arc, OnceLock};

use difc_monitor::{Denied, Effect, Endpoint, Guarded, LabelTracker, Object, Permit};
use difc_monitor::{SafeOnRelabel, Subject, Unlock};
use difc_policy::{FileLabels, Mount};
use rustix::io::Errno;

pub use open::OpenOptions;
pub use streams::{FileReader, FileWriter};

use super::quota::{Quota, Writer};
use super::{Disk, refused};

/// Like a file descriptor, except that each use is checked against its mount's label, or its file's own.
pub struct Descriptor {
    guarded: Guarded<Inner, Mount>,
    tracker: LabelTracker,
    kind: Kind,
}

/// A descriptor that the monitor has allowed one effect on. Each method uses the decision up.
pub struct Unlocked<'a, E> {
    descriptor: &'a Descriptor,
    inner: &'a Inner,
    _permit: Permit<E>,
}

/// As [`Unlocked`], for one path below a folder. No `..` or link in the path leads out of the folder.
pub struct UnlockedPath<'a, E> {
    folder: Unlocked<'a, E>,
    path: String,
}

/// What a descriptor was opened for. The mount decides what it may really do.
#[derive(Clone, Copy)]
pub struct AccessMode {
    pub read: bool,
    pub write: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Root,
    Folder,
    File,
}

struct Inner {
    /// Empty for a mount that the guest has been handed but has not looked into.
    file: OnceLock<Arc<File>>,
    /// The mount's folder. None for the mount itself, and where there is no quota.
    root: Option<Arc<File>>,
    mode: AccessMode,
    disk: Disk,
}

impl Descriptor {
    /// Being handed a mount is no look inside, so this touches no disk.
    pub fn root(mount: Object<Mount>, tracker: &LabelTracker, disk: &Disk) -> Self {
        let inner = Inner {
            file: OnceLock::new(),
            root: None,
            mode: AccessMode::of_root(&mount),
            disk: disk.for_tenant(tracker.now().tenant()),
        };
        Self {
            guarded: mount.guard(inner),
            tracker: tracker.clone(),
            kind: Kind::Root,
        }
    }

    /// May raise the guest.
    pub fn unlock<E: Effect>(&self) -> io::Result<Unlocked<'_, E>> {
        self.decide("").map_err(refused)
    }

    /// May raise the guest, whether or not `path` exists.
    pub fn unlock_path<E: Effect>(&self, path: String) -> io::Result<UnlockedPath<'_, E>> {
        Ok(self.decide(&path).map_err(refused)?.at(path))
    }

    /// Language runtimes ask this of every mount at start, so it is no look inside.
    pub fn is_folder(&self) -> bool {
        self.kind != Kind::File
    }

    /// For the same reason, a mount's mode comes from the policy alone.
    pub fn access_mode(&self) -> io::Result<AccessMode> {
        Ok(match self.kind {
            Kind::Root => AccessMode::of_root(self.object()),
            _ => self.unlock::<difc_monitor::Status>()?.inner.mode,
        })
    }

    /// The mount that [`Self::root`] would make this descriptor from, if there is one.
    pub fn as_root(&self) -> Option<&Arc<Mount>> {
        (self.kind == Kind::Root && !self.object().has_endpoint()).then(|| self.object().grant())
    }

    pub fn set_endpoint(&mut self, endpoint: Endpoint) {
        self.guarded.set_endpoint(endpoint);
    }

    /// The mount's folder, once that is open. `own` is what this descriptor was unlocked to.
    fn root_of<'a>(&self, own: &'a Inner) -> Option<&'a Arc<File>> {
        match self.kind {
            Kind::Root => own.file.get(),
            _ => own.root.as_ref(),
        }
    }

    pub(super) fn object(&self) -> &Object<Mount> {
        self.guarded.object()
    }

    pub(super) fn subject(&self) -> Arc<Subject> {
        self.tracker.now()
    }

    /// `path` is only for the denial's record.
    pub(super) fn decide<E: Effect>(&self, path: &str) -> Result<Unlocked<'_, E>, Denied> {
        let (inner, _permit) = self.guarded.unlock::<E>(&self.tracker, path)?;
        Ok(Unlocked {
            descriptor: self,
            inner,
            _permit,
        })
    }
}

impl AccessMode {
    fn of_root(mount: &Object<Mount>) -> Self {
        let write = mount.grant().writable;
        Self { read: true, write }
    }
}

/// A descriptor moves data only through a view.
impl SafeOnRelabel for Inner {}

impl<'a, E> Unlock<'a, E, Mount> for &'a Inner {
    type Open = (&'a Inner, Permit<E>);

    fn unlock(self, _: &'a Object<Mount>, permit: Permit<E>) -> Self::Open {
        (self, permit)
    }
}

impl<'a, E> Unlocked<'a, E> {
    pub(super) fn at(self, path: String) -> UnlockedPath<'a, E> {
        UnlockedPath { folder: self, path }
    }

    async fn opened(&self) -> io::Result<&'a Arc<File>> {
        if let Some(file) = self.inner.file.get() {
            return Ok(file);
        }
        let (mount, subject) = (self.descriptor.object(), self.descriptor.subject());
        let folder = root::open(mount, &subject, &self.inner.disk).await?;
        Ok(self.inner.file.get_or_init(|| Arc::new(folder)))
    }

    fn file(&self) -> io::Result<&'a Arc<File>> {
        let file = self.inner.file.get();
        Ok((file.filter(|_| !self.descriptor.is_folder())).ok_or(Errno::BADF)?)
    }

    async fn folder(&self) -> io::Result<&'a Arc<File>> {
        match self.descriptor.is_folder() {
            true => self.opened().await,
            false => Err(Errno::NOTDIR.into()),
        }
    }

    /// Call it once the file or folder is open.
    fn quota(&self) -> Option<Quota> {
        let (object, subject) = (self.descriptor.object(), self.descriptor.subject());
        let (mount, secrecy) = (object.grant(), object.label().secrecy().clone());
        let has_file_labels = mount.files == FileLabels::Stored;
        Some(Quota {
            ledgers: self.inner.disk.ledgers.clone()?,
            root: self.descriptor.root_of(self.inner)?.clone(),
            writer: Writer::of(&self.descriptor.tracker),
            of_mount: match has_file_labels {
                true => mount
                    .secrecy
                    .as_label(subject.bindings())
                    .unwrap_or_default(),
                false => secrecy.clone(),
            },
            limit: subject.domain().limits.storage,
            has_file_labels,
            secrecy,
        })
    }

    /// Does `work` on a thread that may block.
    async fn run<T: Send + 'static>(
        &self,
        file: &Arc<File>,
        work: impl FnOnce(&File) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let file = file.clone();
        let outcome = self.inner.disk.start(move || work(&file)).result().await;
        outcome.map_err(|cause| {
            reported_if_full(&self.descriptor.tracker, self.descriptor.object(), cause)
        })
    }
}

/// The guest gets `ENOSPC` for a quota too, since Wasmtime's bindings would make `EDQUOT` a plain `EIO`.
fn reported_if_full(tracker: &LabelTracker, mount: &Object<Mount>, cause: io::Error) -> io::Error {
    let why = match super::errno(&cause) {
        Errno::DQUOT => "its label has used up its quota (`limits.storage`)",
        Errno::NOSPC => "the disk is full",
        _ => return cause,
    };
    let summary = format!("could not write to {}: {why}", mount.grant().location);
    tracker.now().failed(&summary, "");
    Errno::NOSPC.into()
}
