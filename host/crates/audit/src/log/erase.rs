//! Erasing what guests of some label chose from the audit log, and from the copies beside it.
//!
//! The records stay, without their text. Lines are read as plain JSON, so that a newer release's
//! are reached too.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use difc_label::{Label, TagSet};
use serde_json::{Map, Value};

use super::file::lock;

/// The fields that have their record's label.
const TEXTS: [&str; 2] = ["text", "text_fix"];
const COMPRESSED: [&str; 4] = ["gz", "zst", "xz", "bz2"];

/// The label of each record that quotes its guest.
pub fn quoted_labels(log: &Path) -> io::Result<Vec<Label>> {
    let mut labels = Vec::new();
    for path in files(log)?.iter().filter(|path| !is_compressed(path)) {
        each_line(path, |line| {
            let fields = serde_json::from_slice(line).unwrap_or_default();
            labels.extend(label_of_text(&fields));
            Ok(())
        })?;
    }
    Ok(labels)
}

/// A record has `user:*` for a member that its guest chose, so it may quote any member's data.
pub fn may_quote(label: &Label, tags: &TagSet) -> bool {
    label.is_under(tags) || !label.secrecy().intersection(tags).is_empty()
}

/// Returns how many records lost their text.
pub fn erase_text(log: &Path, tags: &TagSet) -> io::Result<u64> {
    let _lock = log.is_file().then(|| lock(log)).transpose()?;
    let (compressed, plain): (Vec<_>, Vec<_>) = files(log)?
        .into_iter()
        .partition(|path| is_compressed(path));
    let mut erased = 0;
    for path in plain {
        erased += erase_in(&path, tags)?;
    }
    match compressed.first() {
        None => Ok(erased),
        Some(path) => Err(io::Error::other(format!(
            "its copy {} is compressed, and may still hold erased text; unpack or delete that, and run this again",
            path.display()
        ))),
    }
}

/// The log, what a tool such as logrotate has made of it, and what a rotation that was killed left.
fn files(log: &Path) -> io::Result<Vec<PathBuf>> {
    let name = log.file_name().unwrap_or_default().to_string_lossy();
    let is_copy = |other: &str| match other.strip_prefix(&*name) {
        Some(rest) => rest.is_empty() || (rest.starts_with(['.', '-', '~']) && rest != ".lock"),
        None => other
            .strip_prefix(".tmp")
            .is_some_and(|rest| rest.len() == 6),
    };
    let entries = match log.parent().unwrap_or(log).read_dir() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        if is_copy(&entry.file_name().to_string_lossy()) && entry.path().is_file() {
            files.extend(entry.path().canonicalize());
        }
    }
    Ok(files)
}

fn is_compressed(path: &Path) -> bool {
    path.extension()
        .is_some_and(|own| COMPRESSED.iter().any(|kind| own == *kind))
}

fn erase_in(path: &Path, tags: &TagSet) -> io::Result<u64> {
    let mut erased = 0;
    each_line(path, |line| {
        erased += u64::from(without_text(line, tags).is_some());
        Ok(())
    })?;
    if erased == 0 {
        return Ok(0);
    }
    let next = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    let mut output = BufWriter::new(next.as_file());
    each_line(path, |line| {
        output.write_all(without_text(line, tags).as_deref().unwrap_or(line))?;
        output.write_all(b"\n")
    })?;
    output.into_inner()?.sync_all()?;
    // The host must still be able to write it when root has run the command.
    let old = path.metadata()?;
    if old.uid() != next.as_file().metadata()?.uid() {
        fchown(&next, Some(old.uid()), Some(old.gid()))?;
    }
    next.persist(path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()?;
    Ok(erased)
}

fn each_line(path: &Path, mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let file = match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        file => BufReader::new(file?),
    };
    file.split(b'\n').try_for_each(|line| visit(&line?))
}

/// None if the line has no text to lose.
fn without_text(line: &[u8], tags: &TagSet) -> Option<Vec<u8>> {
    let Ok(mut fields) = serde_json::from_slice::<Map<_, _>>(line) else {
        // A crash cut it short, so nothing can read its label.
        let text = memchr::memmem::find(line, br#","text"#)?;
        let is_record = line.starts_with(br#"{"version":"#);
        return line.get(..text).filter(|_| is_record).map(Vec::from);
    };
    may_quote(&label_of_text(&fields)?, tags).then_some(())?;
    fields.retain(|name, _| !TEXTS.contains(&name.as_str()));
    serde_json::to_vec(&fields).ok()
}

fn label_of_text(fields: &Map<String, Value>) -> Option<Label> {
    let has_text = TEXTS.iter().any(|name| fields.contains_key(*name));
    serde_json::from_value(fields.get("label").filter(|_| has_text)?.clone()).ok()
}
