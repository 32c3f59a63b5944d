//! Writing an archive. The store and each database are read at one moment, and files as they come.

use std::io::{Read, Write};

use cap_primitives::fs::MetadataExt;
use difc_error::Error;
use difc_store::StoredEntry;
use difc_store::archive::{Bytes, ItemKind, ItemRecord, Record, Writer};
use difc_store::sql::{Snapshot, StoredDatabase};

use crate::mounts::{self, Item};
use crate::progress::Progress;
use crate::{StoredData, database_error, path_error};

const CHUNK_BYTES: u64 = 1 << 20;

struct Export<W: Write> {
    archive: Writer<W>,
    progress: Progress,
}

impl StoredData<'_> {
    /// Returns how many items were written.
    pub fn export(&self, output: impl Write) -> Result<u64, Error> {
        let mut export = Export {
            archive: Writer::begin(output)?,
            progress: self.progress("Exporting", None),
        };
        self.store.with_snapshot(|store| {
            for partition in store.partitions()? {
                if self.shows_partition(&partition) {
                    store.each_entry(&partition, |entry, order| {
                        export.entry(entry, self.order_to_show(order))
                    })?;
                }
            }
            Ok::<_, Error>(())
        })?;
        for (name, database) in &self.databases {
            export.database(name, database, Some(self))?;
        }
        let folders = mounts::folders(self.policy, &self.tags)?;
        mounts::walk(&folders, &self.tags, |item| {
            match self.shows(&item.label) && !self.hides(&item) {
                true => export.item(item),
                false => Ok(()),
            }
        })?;
        export.archive.end().map(|()| export.progress.done)
    }
}

/// An archive of one whole database.
pub(crate) fn export_database(
    name: &str,
    database: &StoredDatabase,
    output: impl Write,
) -> Result<(), Error> {
    let mut export = Export {
        archive: Writer::begin(output)?,
        progress: Progress::new("Reading", None),
    };
    export.database(name, database, None)?;
    export.archive.end()
}

impl<W: Write> Export<W> {
    /// With no `selection`, all of it.
    fn database(
        &mut self,
        name: &str,
        database: &StoredDatabase,
        selection: Option<&StoredData<'_>>,
    ) -> Result<(), Error> {
        (database.look(|snapshot| self.rows(name, snapshot, selection)))
            .map_err(database_error(name))?
    }

    /// Only a full backup has the rows that migrations inserted, and they do not count as items.
    fn rows(
        &mut self,
        name: &str,
        database: &Snapshot<'_>,
        selection: Option<&StoredData<'_>>,
    ) -> Result<(), Error> {
        let mut shares = database.shares().map_err(database_error(name))?;
        shares.retain(|share| match share.is_seeds() {
            true => selection.is_none_or(|own| own.tags.is_everything()),
            false => selection.is_none_or(|own| own.shows(&share.label)),
        });
        if shares
            .iter()
            .all(|share| share.is_seeds() && share.rows == 0)
        {
            return Ok(());
        }
        self.archive.add(&Record::Database {
            name: name.to_owned(),
            migrations: database.history().map_err(database_error(name))?,
            passed_over: database.passed_over().map_err(database_error(name))?,
        })?;
        for share in shares {
            let items = u64::from(!share.is_seeds());
            let mut written = self.archive.add(&Record::Share {
                label: share.label.clone(),
                slot: share.slot,
                last_ids: share.last_ids,
            });
            let visit = |row, order| {
                if written.is_ok() {
                    self.progress.advance(items);
                    let order = selection.map_or(order, |own| own.order_to_show(order));
                    written = self.archive.add(&Record::from_row(row, order));
                }
                written.is_ok()
            };
            (database.each_row(&share.label, visit)).map_err(database_error(name))?;
            written?;
        }
        Ok(())
    }

    fn entry(&mut self, entry: StoredEntry, order: i64) -> Result<(), Error> {
        if entry.is_passing() || entry.is_placeholder() {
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
