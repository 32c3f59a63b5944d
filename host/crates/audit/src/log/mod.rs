//! The audit log: each distinct denial, failure and use of privilege, with repeats counted.

mod erase;
mod file;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

pub use erase::{erase_text, may_quote, quoted_labels};
pub use file::read;

use difc_error::Error;
use difc_label::TagSet;

use crate::advice::Adviser;
use crate::record::{Line, Record};
use crate::terminal::Terminal;
use file::{Allotment, AuditFile, Tally, share};

/// Distinct records of one share that may wait for the disk. Later ones lose their detail.
const MAX_WAITING: usize = 256;
/// The writer rests this long for each line that it wrote, which caps the rate of a flood.
const REST_PER_LINE: Duration = Duration::from_millis(2);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Forgetting a release only means that its next use is written at once again.
const MAX_KNOWN_RELEASES: usize = 1 << 16;

pub(crate) struct AuditLog {
    shared: Arc<Shared>,
    wake: mpsc::SyncSender<()>,
    releases_on_disk: Mutex<HashSet<Record>>,
}

struct Shared {
    waiting: Mutex<Waiting>,
    /// Locked for as long as lines are on their way from `waiting` to the file.
    adviser: Mutex<Adviser>,
    file: Mutex<AuditFile>,
}

#[derive(Default)]
struct Waiting {
    tally: Tally,
    distinct: HashMap<Allotment, usize>,
}

impl AuditLog {
    pub(crate) fn open(path: &Path, terminal: Terminal) -> Result<Self, Error> {
        let name = path.display().to_string();
        let failed = move |cause| format!("cannot write the audit log {name}: {cause}");
        let shared = Arc::new(Shared {
            waiting: Mutex::default(),
            adviser: Mutex::default(),
            file: Mutex::new(AuditFile::open(path).map_err(|cause| Error::failed(failed(cause)))?),
        });
        let (wake, woken) = mpsc::sync_channel(1);
        let writer = shared.clone();
        difc_system::threads::spawn("audit", move || {
            let mut was_failing = false;
            while was_failing || woken.recv().is_ok() {
                let outcome = writer.write_waiting();
                let rest = outcome
                    .as_ref()
                    .map_or(REST_AFTER_FAILURE, |n| REST_PER_LINE * *n);
                let is_failing = outcome.is_err();
                if let (Err(cause), false) = (outcome, was_failing) {
                    terminal.warn(&failed(cause));
                }
                was_failing = is_failing && Arc::strong_count(&writer) > 1;
                std::thread::sleep(rest);
            }
        })?;
        Ok(Self {
            shared,
            wake,
            releases_on_disk: Mutex::default(),
        })
    }

    /// Queues a record. Never waits for the disk.
    pub(crate) fn append(&self, record: Record) {
        self.shared.waiting.lock().add(Line::now(record));
        let _ = self.wake.try_send(());
    }

    /// Returns only once such a record is on disk. Repeats are queued.
    pub(crate) fn commit(&self, record: &Record) -> io::Result<()> {
        if self.releases_on_disk.lock().contains(record) {
            self.append(record.clone());
            return Ok(());
        }
        let line = Line::now(record.clone());
        self.shared.file.lock().append(&[line], true)?;
        let mut on_disk = self.releases_on_disk.lock();
        if on_disk.len() >= MAX_KNOWN_RELEASES {
            on_disk.clear();
        }
        on_disk.insert(record.clone());
        Ok(())
    }

    /// Also reaches the records that still wait for the disk.
    pub(crate) fn erase_text(&self, tags: &TagSet) -> io::Result<()> {
        self.shared.write_waiting()?;
        let mut file = self.shared.file.lock();
        let erased = erase::erase_text(&file.path, tags);
        *file = AuditFile::open(&file.path)?;
        erased.map(drop)
    }

    pub(crate) fn flush(&self) {
        let _ = self.shared.write_waiting();
    }
}

impl Shared {
    /// Returns how many lines it wrote. Those that it could not write go on waiting.
    fn write_waiting(&self) -> io::Result<u32> {
        let mut adviser = self.adviser.lock();
        let tally = std::mem::take(&mut *self.waiting.lock()).tally;
        if tally.is_empty() {
            return Ok(0);
        }
        // A release waits for the file, so that is locked only after the slow part.
        let settle = |line: Line| Line {
            record: line.record.settled(&mut adviser),
            ..line
        };
        let lines: Vec<_> = tally.into_lines().into_iter().map(settle).collect();
        let written = self.file.lock().append(&lines, false);
        match written {
            Ok(()) => Ok(lines.len() as u32),
            Err(cause) => {
                let mut waiting = self.waiting.lock();
                lines.into_iter().for_each(|line| waiting.add(line));
                Err(cause)
            }
        }
    }
}

impl Waiting {
    fn add(&mut self, mut line: Line) {
        let distinct = self.distinct.entry(share(&line.record)).or_default();
        if *distinct >= MAX_WAITING && !self.tally.has(&line.record) {
            line.record = line.record.outline();
        }
        *distinct += usize::from(self.tally.add(line));
    }
}
