//! Listing and reading a folder of migrations. Its names and links are the app's, so it is untrusted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use difc_policy::decode_text;
use serde::Deserialize;

use super::names::{self, Kind};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_TOTAL_BYTES: u64 = 256 << 20;
const MAX_ENTRIES: usize = 100_000;
const MAX_DEPTH: usize = 16;
pub(super) const JOURNAL: &str = "meta/_journal.json";
const LEADS_OUT: &str = "is a link that leads out of the folder";

pub(super) struct Folder {
    /// By their paths from the folder.
    pub(super) files: BTreeMap<String, File>,
    /// The names that Drizzle's journal lists, in its order.
    pub(super) journal: Option<Vec<String>>,
}

pub(super) struct File {
    pub(super) kind: Kind,
    path: PathBuf,
}

#[derive(Deserialize)]
struct Journal {
    entries: Vec<JournalEntry>,
}

#[derive(Deserialize)]
struct JournalEntry {
    tag: String,
}

impl Folder {
    pub(super) fn list(folder: &Path) -> Result<Self, String> {
        let root = folder.canonicalize().map_err(unreadable(folder))?;
        let (mut files, mut journal) = (BTreeMap::new(), None);
        let (mut waiting, mut entries, mut bytes) = (vec![String::new()], 0, 0);
        while let Some(prefix) = waiting.pop() {
            let inner = root.join(&prefix);
            for entry in inner.read_dir().map_err(unreadable(&inner))? {
                let entry = entry.map_err(unreadable(&inner))?;
                entries += 1;
                if entries > MAX_ENTRIES {
                    return Err(format!("the folder has more than {MAX_ENTRIES} entries"));
                }
                let (own, path) = (entry.file_name(), entry.path());
                if own.as_encoded_bytes().starts_with(b".") {
                    continue;
                }
                let name = format!("{prefix}{}", own.to_string_lossy());
                // A link could make the host run, or quote, a file that has a label.
                let leads_out = path
                    .canonicalize()
                    .is_ok_and(|target| !target.starts_with(&root));
                let kind = match (path.is_dir(), leads_out) {
                    (true, true) => Some(Kind::Unsure(LEADS_OUT)),
                    (true, false) if name.split('/').count() > MAX_DEPTH => {
                        Some(Kind::Unsure("is a folder more than 16 deep"))
                    }
                    (true, false) => {
                        waiting.push(format!("{name}/"));
                        continue;
                    }
                    (false, true) if name == JOURNAL => Some(Kind::Unsure(LEADS_OUT)),
                    (false, false) if name == JOURNAL => {
                        journal = Some(read_journal(&path)?);
                        continue;
                    }
                    (false, true) => names::kind(&name).map(|_| Kind::Unsure(LEADS_OUT)),
                    (false, false) => names::kind(&name),
                };
                if let Some(kind) = kind {
                    bytes += path.metadata().map_or(0, |file| file.len());
                    files.insert(name, File { kind, path });
                }
            }
        }
        match bytes > MAX_TOTAL_BYTES {
            true => Err("the files are together larger than the limit of 256 MiB".to_owned()),
            false => Ok(Self { files, journal }),
        }
    }
}

impl File {
    pub(super) fn text(&self) -> Result<String, String> {
        read(&self.path)
    }
}

fn read_journal(path: &Path) -> Result<Vec<String>, String> {
    let journal: Journal = serde_json::from_str(&read(path)?).map_err(unreadable(path))?;
    let names = journal.entries.iter();
    Ok(names.map(|entry| format!("{}.sql", entry.tag)).collect())
}

fn read(path: &Path) -> Result<String, String> {
    let file = path.metadata().map_err(unreadable(path))?;
    if !file.is_file() {
        return Err(unreadable(path)("it is not a plain file"));
    }
    if file.len() > MAX_FILE_BYTES {
        return Err(unreadable(path)("it is larger than the limit of 64 MiB"));
    }
    let bytes = std::fs::read(path).map_err(unreadable(path))?;
    let text = decode_text(&bytes).map_err(unreadable(path))?;
    Ok(text.replace("\r\n", "\n"))
}

fn unreadable<Cause: std::fmt::Display>(path: &Path) -> impl Fn(Cause) -> String {
    move |cause| format!("cannot read {}: {cause}", path.display())
}
