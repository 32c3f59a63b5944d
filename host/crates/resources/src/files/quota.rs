//! `limits.storage`, for one label's files in one mount's folder.
//!
//! The host adds up what guests write, and counts the folder afresh before it refuses anything. So
//! a refusal depends only on what the folder holds, and removals need no bookkeeping.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use cap_fs_ext::OpenOptionsFollowExt;
use cap_primitives::fs::{self as sandboxed, FollowSymlinks, MetadataExt as _};
use difc_label::{Label, TagSet};
use difc_monitor::{CutOnRelabel, FileLabel, LabelTracker, Registered, Subject};
use difc_policy::FileLabels;
use parking_lot::Mutex;
use rustix::io::Errno;

use super::label_attribute;

/// What a name costs, so that empty files and folders are not free.
const NAME_BYTES: u64 = 1024;
/// Past this many, those that a new count would make again are dropped.
const MAX_LEDGERS: usize = 10_000;

/// A folder's device and inode, and the secrecy of the files that are counted.
type LedgerKey = (u64, u64, TagSet);

#[derive(Default)]
pub(super) struct Ledgers(Mutex<HashMap<LedgerKey, Arc<Mutex<Ledger>>>>);

#[derive(Default)]
struct Ledger {
    /// At least what is in use. None until the folder has been counted.
    bytes: Option<u64>,
    /// Files that have grown. They take room while they are open, even with no name.
    written: Vec<(Weak<File>, Registered<Writer>)>,
}

/// Once its label has changed, whether it keeps a file open must not show in the quota (rule 5).
pub(super) struct Writer {
    label: Label,
    has_left: AtomicBool,
}

impl Writer {
    pub(super) fn of(tracker: &LabelTracker) -> Registered<Self> {
        let subject = tracker.now();
        let (label, has_left) = (subject.label().clone(), false.into());
        tracker.register(Arc::new(Self { label, has_left }), &subject)
    }
}

impl CutOnRelabel for Writer {
    fn on_relabel(&self, subject: &Arc<Subject>) {
        self.has_left
            .fetch_or(*subject.label() != self.label, SeqCst);
    }
}

/// What one open file or folder counts against. Each method blocks.
#[derive(Clone)]
pub(super) struct Quota {
    pub(super) ledgers: Arc<Ledgers>,
    pub(super) root: Arc<File>,
    pub(super) writer: Registered<Writer>,
    /// Whether each file may have a label of its own, and so a quota of its own.
    pub(super) has_file_labels: bool,
    pub(super) of_mount: TagSet,
    pub(super) secrecy: TagSet,
    pub(super) limit: u64,
}

/// Runs `write`, which takes `file` to the length that `end` gives for its length now.
pub(super) fn grow<T>(
    quota: Option<&Quota>,
    file: &Arc<File>,
    end: impl FnOnce(u64) -> u64,
    write: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let Some(quota) = quota else {
        return write();
    };
    let ledger = quota.ledger()?;
    // Held while it writes, or a new count could miss bytes that have been granted.
    let mut ledger = ledger.lock();
    let length = file.metadata()?.len();
    if let added @ 1.. = end(length).saturating_sub(length) {
        ledger
            .written
            .retain(|(other, _)| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(file));
        ledger
            .written
            .push((Arc::downgrade(file), quota.writer.clone()));
        quota.charge(&mut ledger, added)?;
    }
    write()
}

/// Runs `make`, which may add a name.
pub(super) fn add_name<T>(
    quota: Option<&Quota>,
    make: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let Some(quota) = quota else {
        return make();
    };
    let ledger = quota.ledger()?;
    let mut ledger = ledger.lock();
    quota.charge(&mut ledger, NAME_BYTES)?;
    make()
}

impl Quota {
    /// For a file that is about to come from another mount. Fails if the quota is used up already.
    pub(super) fn recount_soon(&self) -> io::Result<()> {
        let ledger = self.ledger()?;
        let mut ledger = ledger.lock();
        self.charge(&mut ledger, NAME_BYTES)?;
        ledger.bytes = None;
        Ok(())
    }

    fn ledger(&self) -> io::Result<Arc<Mutex<Ledger>>> {
        let root = self.root.metadata()?;
        let mut all = self.ledgers.0.lock();
        let key = (root.dev(), root.ino(), self.secrecy.clone());
        if let Some(ledger) = all.get(&key) {
            return Ok(ledger.clone());
        }
        if all.len() >= MAX_LEDGERS.max(all.capacity()) {
            let has_open_files =
                |own: &Ledger| own.written.iter().any(|(file, _)| file.strong_count() > 0);
            all.retain(|_, own| Arc::strong_count(own) > 1 || has_open_files(&own.lock()));
        }
        let ledger = Arc::<Mutex<Ledger>>::default();
        all.insert(key, ledger.clone());
        Ok(ledger)
    }

    fn charge(&self, ledger: &mut Ledger, added: u64) -> io::Result<()> {
        let fits = |used: &u64| used.saturating_add(added) <= self.limit;
        let used = match ledger.bytes.filter(fits) {
            Some(used) => used,
            None => {
                let used = self.count(ledger)?;
                // A count that stopped early says too little to a domain with a higher limit.
                ledger.bytes = (used <= self.limit).then_some(used);
                used
            }
        };
        if !fits(&used) {
            return Err(Errno::DQUOT.into());
        } else if !difc_system::disk_room::fits_a_guests(&rustix::fs::fstatvfs(&*self.root)?, added)
        {
            return Err(Errno::NOSPC.into());
        }
        ledger.bytes = Some(used + added);
        Ok(())
    }

    /// Stops once it has passed the limit.
    fn count(&self, ledger: &Ledger) -> io::Result<u64> {
        let (mut bytes, mut seen) = (0_u64, HashSet::new());
        let written = (ledger.written.iter()).filter(|(_, writer)| !writer.has_left.load(SeqCst));
        for file in written.filter_map(|(file, _)| file.upgrade()) {
            let file = file.metadata()?;
            bytes = bytes.saturating_add(if seen.insert(file.ino()) {
                file.len()
            } else {
                0
            });
        }
        let mut folders = vec![PathBuf::from(".")];
        while let Some(folder) = folders.pop().filter(|_| bytes <= self.limit) {
            let entries = match sandboxed::read_dir(&self.root, &folder) {
                Ok(entries) => entries,
                // A guest could hide any amount below a path that is too long to open.
                Err(cause) if super::errno(&cause) == Errno::NAMETOOLONG => return Ok(u64::MAX),
                Err(_) => continue,
            };
            for entry in entries.flatten() {
                let (Ok(found), path) = (entry.metadata(), folder.join(entry.file_name())) else {
                    continue;
                };
                let name = if self.secrecy == self.of_mount {
                    NAME_BYTES
                } else {
                    0
                };
                let is_counted =
                    found.is_file() && self.has_own_label(&path) && seen.insert(found.ino());
                bytes = bytes.saturating_add(name + if is_counted { found.len() } else { 0 });
                folders.extend(found.is_dir().then_some(path));
            }
        }
        Ok(bytes)
    }

    /// The size of a file with another label must not decide whether a write at this one fails.
    fn has_own_label(&self, path: &Path) -> bool {
        if !self.has_file_labels {
            return true;
        }
        let mut how = sandboxed::OpenOptions::new();
        let file = sandboxed::open(&self.root, path, how.read(true).follow(FollowSymlinks::No));
        match file.and_then(|file| label_attribute::read(&file, FileLabels::Stored)) {
            Ok(FileLabel::Stored(label)) => self.of_mount.union(label.secrecy()) == self.secrecy,
            Ok(FileLabel::None) => self.of_mount == self.secrecy,
            _ => false,
        }
    }
}
