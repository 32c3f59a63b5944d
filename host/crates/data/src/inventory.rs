//! How much each label keeps in each place.

use std::collections::{BTreeMap, BTreeSet};

use difc_audit::log as audit;
use difc_error::Error;
use difc_label::{Label, Tag};
use difc_store::AdminRequestKind;
use serde::Serialize;

use crate::{StoredData, database_error, mounts};

#[derive(Default, Serialize)]
pub struct Inventory {
    #[serde(rename = "holdings")]
    pub usage: Vec<Usage>,
    /// Kept and parked instances, and checkpoints, on running hosts.
    pub instances: u64,
    /// Labels such as `user:*`, which are not under the tags but may hold copies of their data.
    pub wider: BTreeSet<String>,
    /// Tags that were not selected, hold data, and may be the same person's.
    pub similar: BTreeSet<String>,
    /// How many records of the audit log quote a guest that may have held the tags.
    pub audit_records: usize,
}

#[derive(Serialize)]
pub struct Usage {
    pub label: Label,
    /// `bucket`, `privileges`, `mailbox`, `requests`, `database`, `mount` or `host`.
    pub kind: &'static str,
    pub name: String,
    pub items: u64,
    pub bytes: u64,
}

impl StoredData<'_> {
    pub fn inventory(&self) -> Result<Inventory, Error> {
        let (usage, wider) = self.count()?;
        let quoted = self.quoted_labels()?.into_iter();
        Ok(Inventory {
            audit_records: quoted
                .filter(|label| audit::may_quote(label, &self.tags))
                .count(),
            similar: self.resolved.similar.iter().map(Tag::to_string).collect(),
            instances: self.send_admin_request(AdminRequestKind::Count)?,
            usage,
            wider,
        })
    }

    /// The part of an inventory that an owner may see.
    pub fn usage(&self) -> Result<Vec<Usage>, Error> {
        self.count().map(|(usage, _)| usage)
    }

    /// Also returns the wider labels.
    fn count(&self) -> Result<(Vec<Usage>, BTreeSet<String>), Error> {
        let (mut found, mut wider) = (BTreeMap::new(), BTreeSet::new());
        let mut progress = self.progress("Counting", None);
        let mut add = |label: &Label, kind, name: &str, items, bytes| {
            if self.shows(label) {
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
        let (mut partitions, mut queued) = self.store.list_for(&self.tags)?;
        if self.sight.is_some() {
            partitions.retain(|partition| self.shows_partition(partition));
            queued.clear();
        }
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
            if !self.hides(&item) {
                add(&item.label, "mount", &item.folder.mount.name, 1, bytes);
            }
            Ok(())
        })?;
        Ok((found.into_values().collect(), wider))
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
    pub fn items(&self) -> u64 {
        self.usage.iter().map(|usage| usage.items).sum()
    }
}
