//! Files with what one large label sees. The views at and above that label share its pages, and a
//! host that starts finds them ready.
//!
//! A file never changes. It holds the pages, then a JSON [`Trailer`], then the trailer's length.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use difc_label::Label;
use difc_monitor::is_visible;
use difc_system::private_file;
use hashlink::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::engine::Engine;
use super::loader::{Loaded, Progress};
use crate::sql::SqlError;
use crate::sql::catalog::{Catalog, Share};
use crate::sql::pages::{Heap, Pages};

/// A snapshot is a cache, so a file of any other version is simply deleted.
const VERSION: u32 = 1;
/// Fewer of other labels' bytes are quicker to load than to share.
const LEAST_SHARED_BYTES: i64 = 16 << 10;
/// Fewer of a reader's own are quick enough to load after a start.
pub(crate) const LEAST_OWN_BYTES: i64 = 1 << 20;
/// Loading an entry takes about as long as copying this much.
const BYTES_PER_ENTRY: i64 = 32 << 10;
const MAX_CANDIDATES: usize = 8;
const MAX_REMEMBERED: usize = 256;

/// One era's snapshots, in a folder for each label.
pub(crate) struct Snapshots {
    folder: PathBuf,
    heap: Arc<Heap>,
    latest: Mutex<LruCache<Label, Latest>>,
}

type Latest = Arc<Mutex<Option<Snapshot>>>;

struct Snapshot {
    path: Arc<Path>,
    trailer: Trailer,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    version: u32,
    page_bytes: u64,
    /// The sum of its shares' `writes`.
    writes: i64,
    progress: Progress,
}

/// How far a snapshot may lag before a new one is made.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    /// A snapshot that is newer than the catalog's transaction makes that stale.
    Usual,
    /// Such a snapshot is replaced, and so is one that lags by more than a few entries.
    Exact,
}

impl Snapshots {
    pub(crate) fn new(
        root: &Path,
        catalog: &Catalog<'_>,
        heap: &Arc<Heap>,
    ) -> Result<Self, SqlError> {
        Ok(Self {
            folder: era_folder(root, catalog)?,
            heap: heap.clone(),
            latest: Mutex::new(LruCache::new(MAX_REMEMBERED)),
        })
    }

    /// What a new view of `visible` starts from.
    pub(crate) fn start(
        &self,
        catalog: &Catalog<'_>,
        engine: &Engine,
        reader: &Label,
        visible: &[Share],
        freshness: Freshness,
    ) -> Result<Loaded, SqlError> {
        let Some((label, shares)) = choose(reader, visible) else {
            return Ok(engine.empty());
        };
        let latest = self
            .latest
            .lock()
            .entry(label.clone())
            .or_insert_with(Latest::default)
            .clone();
        let (mut latest, folder) = (latest.lock(), self.folder.join(digest(label.to_string())));
        if latest
            .as_ref()
            .is_none_or(|snapshot| !snapshot.path.exists())
        {
            *latest = snapshots_in(&folder).max_by_key(|snapshot| snapshot.trailer.writes);
        }
        let writes: i64 = shares.iter().map(|share| share.writes).sum();
        let lag = latest
            .as_ref()
            .map(|snapshot| writes - snapshot.trailer.writes);
        if freshness == Freshness::Usual && lag.is_some_and(|lag| lag < 0) {
            return Err(SqlError::Stale);
        }
        let usable =
            (latest.as_ref()).filter(|snapshot| snapshot.trailer.progress.leads_to(&shares));
        let allowed =
            32 + i64::from(freshness == Freshness::Usual) * total_bytes(&shares) / BYTES_PER_ENTRY;
        let mut rows = match usable {
            Some(snapshot) => snapshot.copy(&self.heap)?,
            None => engine.empty(),
        };
        if usable.is_some() && lag.is_some_and(|lag| lag <= allowed) {
            return Ok(rows);
        }
        engine.load(&mut rows, |loading| loading.catch_up(catalog, &shares))?;
        let new = Snapshot::write(&folder, rows, writes)?;
        // The one before stays, for the views that lie over it.
        let kept = [Some(&new), usable].map(|snapshot| snapshot.map(|own| &*own.path));
        for path in paths_in(&folder).filter(|path| !kept.contains(&Some(path))) {
            let _ = fs::remove_file(path);
        }
        latest.insert(new).copy(&self.heap)
    }
}

/// Deletes all in `root` that is of another era, or that holds what the catalog no longer does.
pub(crate) fn sweep(root: &Path, catalog: &Catalog<'_>) -> Result<(), SqlError> {
    let current = era_folder(root, catalog)?;
    for past in paths_in(root).filter(|path| *path != current) {
        ignore_missing(fs::remove_dir_all(past))?;
    }
    for path in paths_in(&current).flat_map(|folder| paths_in(&folder)) {
        let mut is_sound = false;
        if let Ok(Snapshot { trailer, .. }) = Snapshot::read(&path) {
            let labels = trailer.progress.seen.values();
            let shares = labels.filter_map(|(label, _)| catalog.share_of(label).transpose());
            is_sound = (trailer.progress).leads_to(&shares.collect::<Result<Vec<_>, _>>()?);
        }
        if !is_sound {
            ignore_missing(fs::remove_file(&path))?;
            let _ = path.parent().map(fs::remove_dir);
        }
    }
    Ok(())
}

/// The label whose snapshot serves `reader` best, and the shares in that. A label gets one only if
/// a quarter of what it sees is in no lower one, so none costs over four times its own rows in copies.
fn choose(reader: &Label, visible: &[Share]) -> Option<(Label, Vec<Share>)> {
    let mut large: Vec<_> = (visible.iter())
        .filter(|share| share.bytes >= LEAST_SHARED_BYTES / 4 && share.label != *reader)
        .collect();
    large.sort_by_key(|share| -share.bytes);
    let lower = large.into_iter().take(MAX_CANDIDATES).filter_map(|top| {
        let below = visible
            .iter()
            .filter(|share| is_visible(&share.label, &top.label));
        let below: Vec<_> = below.cloned().collect();
        (top.bytes * 4 >= total_bytes(&below)).then(|| (top.label.clone(), below))
    });
    let lower = lower.max_by_key(|(_, shares)| total_bytes(shares));
    let shared = lower.as_ref().map_or(0, |(_, shares)| total_bytes(shares));
    let rest = total_bytes(visible) - shared;
    match rest >= LEAST_OWN_BYTES && rest * 3 >= shared {
        true => Some((reader.clone(), visible.to_vec())),
        false => lower.filter(|_| shared >= LEAST_SHARED_BYTES && shared * 16 >= rest),
    }
}

impl Snapshot {
    fn read(path: &Path) -> io::Result<Self> {
        let (file, mut length) = (File::open(path)?, [0; 8]);
        let invalid = || io::Error::from(io::ErrorKind::InvalidData);
        let end = (file.metadata()?.len().checked_sub(8)).ok_or_else(invalid)?;
        file.read_exact_at(&mut length, end)?;
        let start = (end.checked_sub(u64::from_le_bytes(length))).ok_or_else(invalid)?;
        let mut text = vec![0; (end - start) as usize];
        file.read_exact_at(&mut text, start)?;
        let trailer: Trailer = serde_json::from_slice(&text)?;
        match (trailer.version, trailer.page_bytes) == (VERSION, start) {
            true => Ok(Self {
                path: path.into(),
                trailer,
            }),
            false => Err(invalid()),
        }
    }

    /// It gets its name only once it is on disk.
    fn write(folder: &Path, rows: Loaded, writes: i64) -> Result<Self, SqlError> {
        let trailer = Trailer {
            version: VERSION,
            page_bytes: rows.pages.bytes(),
            writes,
            progress: rows.progress,
        };
        let path = folder.join(format!("{:032x}", rand::random::<u128>()));
        let write = || {
            private_file::create_folder(folder)?;
            let file = tempfile::NamedTempFile::new_in(folder)?;
            let (mut output, text) = (
                BufWriter::with_capacity(1 << 20, &file),
                serde_json::to_vec(&trailer)?,
            );
            rows.pages.copy_to(&mut output)?;
            output.write_all(&text)?;
            output.write_all(&(text.len() as u64).to_le_bytes())?;
            output.flush()?;
            drop(output);
            file.as_file().sync_data()?;
            file.persist(&path).map_err(io::Error::from)
        };
        write().map_err(stale_if_missing)?;
        Ok(Self {
            path: path.into(),
            trailer,
        })
    }

    fn copy(&self, heap: &Arc<Heap>) -> Result<Loaded, SqlError> {
        let pages = Pages::over_file(heap, self.path.clone(), self.trailer.page_bytes);
        pages.open_base().map_err(stale_if_missing)?;
        Ok(Loaded {
            pages,
            progress: self.trailer.progress.clone(),
        })
    }
}

fn era_folder(root: &Path, catalog: &Catalog<'_>) -> Result<PathBuf, SqlError> {
    let era = (catalog.salt()?, catalog.era, catalog.generation);
    // The pages hold the host's own tables, and the schema as this SQLite wrote it.
    Ok(root.join(digest(format!("{era:?} {VERSION} {}", rusqlite::version()))))
}

fn snapshots_in(folder: &Path) -> impl Iterator<Item = Snapshot> {
    let is_named = |path: &PathBuf| path.file_name().is_some_and(|name| name.len() == 32);
    (paths_in(folder).filter(is_named)).filter_map(|path| Snapshot::read(&path).ok())
}

fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn total_bytes(shares: &[Share]) -> i64 {
    shares.iter().map(|share| share.bytes).sum()
}

fn digest(text: String) -> String {
    hex::encode(Sha256::digest(text))
}

/// Another process may sweep the folder at any time.
fn stale_if_missing(cause: io::Error) -> SqlError {
    match cause.kind() {
        io::ErrorKind::NotFound => SqlError::Stale,
        _ => cause.into(),
    }
}

fn ignore_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|cause| {
        (cause.kind() == io::ErrorKind::NotFound)
            .then_some(())
            .ok_or(cause)
    })
}
