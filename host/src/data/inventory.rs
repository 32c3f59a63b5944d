//! How much each label keeps in each place.

use std::collections::{BTreeMap, BTreeSet};

use difc_audit::log as audit;
use difc_error::Error;
use difc_label::{Label, Tag};
use difc_store::AdminRequestKind;
use serde::Serialize;

use super::progress::Progress;
use super::{StoredData, database_error, mounts};

#[derive(Default, Serialize)]
pub(crate) struct Inventory {
    #[serde(rename = "holdings")]
    pub(crate) usage: Vec<Usage>,
    /// Kept and parked instances, and checkpoints, on running hosts.
    pub(crate) instances: u64,
    /// Labels such as `user:*`, which are not under the tags but may hold copies of their data.
    pub(crate) wider: BTreeSet<String>,
    /// Tags that were not selected, hold data, and may be the same person's.
    pub(crate) similar: BTreeSet<String>,
    /// How many records of the audit log quote a guest that may have held the tags.
    pub(crate) audit_records: usize,
}

#[derive(Serialize)]
pub(crate) struct Usage {
    pub(crate) label: Label,
    /// `bucket`, `privileges`, `mailbox`, `requests`, `database`, `mount` or `host`.
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    pub(crate) items: u64,
    pub(crate) bytes: u64,
}

impl StoredData<'_> {
    pub(crate) fn inventory(&self) -> Result<Inventory, Error> {
        let (mut found, mut wider) = (BTreeMap::new(), BTreeSet::new());
        let mut progress = Progress::new("Counting", None);
        let mut add = |label: &Label, kind, name: &str, items, bytes| {
            if label.is_under(&self.tags) {
                let usage = || Usage {
                    label: label.clone(),
                    kind,
                    name: name.to_owned(),
                    items: 0,
                    bytes: 0,
                };
                let usage = found
                    .entry((label.to_string(), kind, name.to_owned()))
                    .or_insert_with(usage);
                (usage.items, usage.bytes) = (usage.items + items, usage.bytes + bytes);
                progress.advance(items);
            } else if !label.secrecy().intersection(&self.tags).is_empty() {
                wider.insert(label.to_string());
            }
        };
        let (partitions, queued) = self.store.list_for(&self.tags)?;
        for partition in partitions {
            let (kind, name) = place_of(&partition.bucket);
            let [items, bytes] = [partition.entries, partition.bytes].map(i64::unsigned_abs);
            add(&partition.label, kind, name, items, bytes);
        }
        for entry in queued {
            let (kind, name) = place_of(&entry.partition.bucket);
            add(&entry.label, kind, name, 1, entry.bytes);
        }
        for (name, database) in &self.databases {
            for share in database.shares().map_err(database_error(name))? {
                let [rows, bytes] = [share.rows, share.bytes].map(i64::unsigned_abs);
                add(&share.label, "database", name, rows, bytes);
            }
        }
        let folders = mounts::folders(self.policy, &self.tags)?;
        // An empty folder still tells its owner's name.
        for folder in folders
            .iter()
            .filter(|folder| folder.mount.host.root != folder.path())
        {
            add(&folder.label, "mount", &folder.mount.name, 0, 0);
        }
        mounts::walk(&folders, &self.tags, |item| {
            let bytes = if item.metadata.is_file() {
                item.metadata.len()
            } else {
                0
            };
            add(&item.label, "mount", &item.folder.mount.name, 1, bytes);
            Ok(())
        })?;
        let quoted = self.quoted_labels()?.into_iter();
        Ok(Inventory {
            audit_records: quoted
                .filter(|label| audit::may_quote(label, &self.tags))
                .count(),
            similar: self.resolved.similar.iter().map(Tag::to_string).collect(),
            usage: found.into_values().collect(),
            instances: self.send_admin_request(AdminRequestKind::Count)?,
            wider,
        })
    }
}

fn place_of(bucket: &str) -> (&'static str, &str) {
    match bucket.split_once('\t') {
        Some(("", name)) => ("host", name),
        Some((name, "privileges")) => ("privileges", name),
        Some((name, "messages")) => ("mailbox", name),
        Some((name, "requests")) => ("requests", name),
        _ => ("bucket", bucket),
    }
}

impl Inventory {
    pub(crate) fn items(&self) -> u64 {
        self.usage.iter().map(|usage| usage.items).sum()
    }
}
