//! Writing an archive. The store and each database are read at one moment, and files as they come.

use std::io::{Read, Write};

use cap_primitives::fs::MetadataExt;
use difc_error::Error;
use difc_store::StoredEntry;
use difc_store::archive::{Bytes, ItemKind, ItemRecord, Record, Writer};
use difc_store::sql::DatabaseFile;

use super::mounts::{self, Item};
use super::progress::Progress;
use super::{StoredData, database_error, path_error};

const CHUNK_BYTES: u64 = 1 << 20;

struct Export<W: Write> {
    archive: Writer<W>,
    progress: Progress,
}

impl StoredData<'_> {
    /// Returns how many items were written.
    pub(crate) fn export(&self, output: impl Write) -> Result<u64, Error> {
        let mut export = Export {
            archive: Writer::begin(output)?,
            progress: Progress::new("Exporting", None),
        };
        self.store.with_snapshot(|store| {
            for partition in store.partitions()? {
                if partition.label.is_under(&self.tags) {
                    store.each_entry(&partition, |entry, order| export.entry(entry, order))?;
                }
            }
            Ok::<_, Error>(())
        })?;
        for (name, database) in &self.databases {
            database
                .look(|| self.export_rows(name, database, &mut export))
                .map_err(database_error(name))??;
        }
        let folders = mounts::folders(self.policy, &self.tags)?;
        mounts::walk(&folders, &self.tags, |item| export.item(item))?;
        export.archive.end().map(|()| export.progress.done)
    }

    fn export_rows(
        &self,
        name: &str,
        database: &DatabaseFile,
        export: &mut Export<impl Write>,
    ) -> Result<(), Error> {
        let mut shares = database.shares().map_err(database_error(name))?;
        shares.retain(|share| share.label.is_under(&self.tags));
        if !shares.is_empty() {
            export.archive.add(&Record::Database {
                name: name.to_owned(),
                migrations: database.history().map_err(database_error(name))?,
            })?;
        }
        for share in shares {
            let mut written = export.archive.add(&Record::Share {
                label: share.label.clone(),
                slot: share.slot,
                last_ids: share.last_ids,
            });
            let visit = |row, order| {
                if written.is_ok() {
                    written = export.add(&Record::from_row(row, order));
                }
                written.is_ok()
            };
            database
                .each_row(&share.label, visit)
                .map_err(database_error(name))?;
            written?;
        }
        Ok(())
    }
}

impl<W: Write> Export<W> {
    fn entry(&mut self, entry: StoredEntry, order: i64) -> Result<(), Error> {
        // An import would bring back a login that has been logged out since.
        if entry.is_browser_login() || entry.is_placeholder() {
            return Ok(());
        }
        self.add(&Record::from_entry(entry, order))
    }

    fn add(&mut self, record: &Record) -> Result<(), Error> {
        self.progress.advance(1);
        self.archive.add(record)
    }

    fn item(&mut self, mut item: Item<'_>) -> Result<(), Error> {
        let path = item.full_path();
        let failed = |cause| path_error(&path, &cause);
        let (kind, file) = match item.metadata.file_type() {
            kind if kind.is_dir() => (ItemKind::Folder, None),
            kind if kind.is_file() => {
                let (own_label, file) = (item.own.take(), item.open().map_err(failed)?);
                (ItemKind::File { own_label }, Some(file))
            }
            kind if kind.is_symlink() => {
                let to = item.link_target().map_err(failed)?.into();
                (ItemKind::Link { to }, None)
            }
            // No guest can open a device or a socket.
            _ => return Ok(()),
        };
        let modified = item.metadata.modified().map_err(failed)?;
        self.add(&Record::Item(ItemRecord {
            mount: item.folder.mount.name.clone(),
            path: item.folder.below.join(&item.path).into(),
            label: item.label,
            kind,
            mode: item.metadata.mode() & 0o777,
            modified: modified.into_std().try_into().unwrap_or_default(),
        }))?;
        while let Some(file) = &file {
            let mut bytes = Vec::new();
            let read = file.take(CHUNK_BYTES).read_to_end(&mut bytes);
            let is_last = (read.map_err(failed)? as u64) < CHUNK_BYTES;
            self.archive.add(&Record::Contents {
                bytes: Bytes(bytes),
                is_last,
            })?;
            self.progress.advance(0);
            if is_last {
                break;
            }
        }
        Ok(())
    }
}
