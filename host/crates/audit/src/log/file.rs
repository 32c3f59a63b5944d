//! The audit log on disk: JSON Lines, with a budget for each domain and kind of record.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use difc_system::private_file;

use crate::record::{FORMAT, Kind, Line, Record};

/// Past this, the oldest records of that share are dropped until half of it is free.
const SHARE_BYTES: usize = 1 << 20;

/// Records that compete for space. A flood in one share takes none from another.
pub(super) type Allotment = (String, Kind);

pub(super) struct AuditFile {
    pub(super) path: PathBuf,
    used: HashMap<Allotment, usize>,
}

/// What a log holds: each distinct record once, oldest first.
#[derive(Default)]
pub struct Contents {
    pub lines: Vec<Line>,
    /// Damaged, or written by a newer release. Rotation keeps them.
    pub unreadable: Vec<Vec<u8>>,
}

/// Counts repeats instead of listing them.
#[derive(Default)]
pub(super) struct Tally(HashMap<Record, Line>);

impl AuditFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        private_file::create(path)?;
        let mut file = Self {
            path: path.to_owned(),
            used: HashMap::new(),
        };
        let _lock = lock(path)?;
        let bytes = std::fs::read(path)?;
        for (text, line) in parse(&bytes) {
            if let Some(line) = line {
                *file.used.entry(share(&line.record)).or_default() += text.len();
            }
        }
        if !bytes.is_empty() && !bytes.ends_with(b"\n") {
            // A crash left half a line, which must not swallow the next one.
            file.writer()?.write_all(b"\n")?;
        }
        Ok(file)
    }

    pub(super) fn append(&mut self, lines: &[Line], durable: bool) -> io::Result<()> {
        let _lock = lock(&self.path)?;
        let encoded = lines.iter().map(encode).collect::<io::Result<Vec<_>>>()?;
        let mut file = self.writer()?;
        let before = file.metadata()?.len();
        if let Err(cause) = file.write_all(&encoded.concat()) {
            let _ = file.set_len(before);
            return Err(cause);
        }
        if durable {
            file.sync_data()?;
        }
        for (line, text) in lines.iter().zip(&encoded) {
            *self.used.entry(share(&line.record)).or_default() += text.len();
        }
        if self.used.values().any(|used| *used > SHARE_BYTES) {
            // The lines are written either way, and the next append tries again.
            let _ = self.rotate();
        }
        Ok(())
    }

    fn rotate(&mut self) -> io::Result<()> {
        let contents = read(&self.path)?;
        let mut used = HashMap::<Allotment, usize>::new();
        let mut kept = Vec::new();
        for line in contents.lines.iter().rev() {
            let (share, text) = (share(&line.record), encode(line)?);
            let is_over = self.used.get(&share).is_some_and(|all| *all > SHARE_BYTES);
            let used = used.entry(share).or_default();
            if !is_over || *used + text.len() <= SHARE_BYTES / 2 {
                *used += text.len();
                kept.push(text);
            }
        }
        kept.extend(contents.unreadable.into_iter().rev());
        kept.reverse();
        let folder = self.path.parent().unwrap_or(&self.path);
        let mut next = tempfile::NamedTempFile::new_in(folder)?;
        next.as_file()
            .set_permissions(Permissions::from_mode(0o600))?;
        next.write_all(&kept.concat())?;
        next.as_file().sync_data()?;
        next.persist(&self.path)?;
        self.used = used;
        Ok(())
    }

    fn writer(&self) -> io::Result<File> {
        (OpenOptions::new().append(true).create(true).mode(0o600)).open(&self.path)
    }
}

/// Keeps one process from appending while another rewrites the log.
pub(super) fn lock(log: &Path) -> io::Result<File> {
    let lock = private_file::create(&log.with_added_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}

pub fn read(path: &Path) -> io::Result<Contents> {
    let mut tally = Tally::default();
    let mut unreadable = Vec::new();
    for (text, line) in parse(&std::fs::read(path)?) {
        match line {
            Some(line) => drop(tally.add(line)),
            None => unreadable.push(text.to_owned()),
        }
    }
    Ok(Contents {
        lines: tally.into_lines(),
        unreadable,
    })
}

pub(super) fn share(record: &Record) -> Allotment {
    (record.domain.clone(), record.kind)
}

impl Tally {
    /// Returns whether the record is new.
    pub(super) fn add(&mut self, line: Line) -> bool {
        match self.0.entry(line.record.clone()) {
            Entry::Vacant(entry) => {
                entry.insert(line);
                true
            }
            Entry::Occupied(mut entry) => {
                let known = entry.get_mut();
                known.first = known.first.min(line.first);
                known.last = known.last.max(line.last);
                known.count = known.count.saturating_add(line.count);
                false
            }
        }
    }

    pub(super) fn has(&self, record: &Record) -> bool {
        self.0.contains_key(record)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn into_lines(self) -> Vec<Line> {
        let mut lines: Vec<_> = self.0.into_values().collect();
        lines.sort_by_key(|line| line.last);
        lines
    }
}

fn parse(bytes: &[u8]) -> impl Iterator<Item = (&[u8], Option<Line>)> {
    bytes.split_inclusive(|byte| *byte == b'\n').map(|text| {
        let line = serde_json::from_slice::<Line>(text).ok();
        (text, line.filter(|line| line.version == FORMAT))
    })
}

fn encode(line: &Line) -> io::Result<Vec<u8>> {
    let mut text = serde_json::to_vec(line)?;
    text.push(b'\n');
    Ok(text)
}
