//! Entries that one running host is responsible for: one-way requests, and the places of messages that
//! wait in its memory. Each key names that host, so other hosts can take over if it dies.

use std::sync::Arc;

use difc_label::Label;
use difc_monitor::{Permit, Post};

use crate::partitions::EntryAt;
use crate::transaction::{Transaction, WriteLock, digest};
use crate::{Partition, Result, Store, StoreError, StoredEntry, admin_requests, visibility};

pub(crate) const REQUESTS: &str = "\trequests";

/// The address of such an entry. Its key is `PLACE.RERUNS@HOST`.
#[derive(Clone)]
pub struct ClaimedEntry {
    bucket: String,
    /// Orders the entry within its bucket.
    place: String,
    pub label: Label,
    /// How often a request has begun after its first host ended.
    pub reruns: u32,
    pub host: i64,
}

impl ClaimedEntry {
    pub fn is_request(&self) -> bool {
        self.bucket.ends_with(REQUESTS)
    }

    /// The name of its domain, or of its mailbox.
    pub fn name(&self) -> &str {
        self.bucket.split('\t').next().unwrap_or_default()
    }

    /// What follows the place in the key of a host's new entry.
    pub(crate) fn ending(host: i64) -> String {
        format!(".0@{host}")
    }

    fn parse(bucket: String, label: Label, key: &[u8]) -> Option<Self> {
        let (place, rest) = str::from_utf8(key).ok()?.split_once('.')?;
        let (reruns, host) = rest.split_once('@')?;
        Some(Self {
            bucket,
            place: place.to_owned(),
            label,
            reruns: reruns.parse().ok()?,
            host: host.parse().ok()?,
        })
    }

    fn key(&self) -> Vec<u8> {
        format!("{}.{}@{}", self.place, self.reruns, self.host).into()
    }

    fn value(&self, tx: &dyn Transaction) -> Result<Option<Vec<u8>>> {
        let entry = EntryAt(&self.bucket, &self.label, &self.key()).get(tx)?;
        Ok(entry.flatten())
    }

    fn exists(&self, tx: &dyn Transaction) -> Result<bool> {
        let partition =
            Partition::find(tx, &self.bucket, &self.label)?.map_or(-1, |partition| partition.id);
        let select = "SELECT 1 FROM entries WHERE share = ?1 AND key = ?2";
        Ok(!tx.run(select, &[&partition, &self.key()])?.is_empty())
    }

    fn put(&self, tx: &dyn Transaction, value: &[u8]) -> Result<()> {
        EntryAt(&self.bucket, &self.label, &self.key()).put(tx, Some(value))
    }

    fn remove(&self, tx: &dyn Transaction) -> Result<bool> {
        EntryAt(&self.bucket, &self.label, &self.key()).remove(tx)
    }
}

impl Store {
    /// Keeps a one-way request to `domain`, at the permit's label.
    pub async fn add_request(
        self: &Arc<Self>,
        permit: Permit<Post>,
        domain: &str,
        request: Vec<u8>,
    ) -> Result<ClaimedEntry> {
        let (bucket, host) = (format!("{domain}{REQUESTS}"), self.host);
        self.write(WriteLock::of(&bucket, permit.label()), move |tx| {
            admin_requests::require_unerased(tx, permit.since(), permit.label())?;
            // An archive can bring in another store's sequences.
            let unique: u32 = rand::random();
            let entry = ClaimedEntry {
                bucket,
                place: format!("{:020}{unique:08x}", tx.next_sequence()?),
                label: permit.label().clone(),
                reruns: 0,
                host,
            };
            entry.put(tx, &request).map(|()| entry)
        })
        .await
    }

    /// Every host's claimed entries, oldest first.
    pub async fn claimed_entries(self: &Arc<Self>) -> Result<Vec<ClaimedEntry>> {
        let select = "SELECT bucket, secrecy, integrity, key FROM shares CROSS JOIN entries
            WHERE share = id AND (bucket LIKE '%\trequests' OR bucket LIKE '%\tmessages') AND length(key) > 20
            ORDER BY key";
        let rows: Vec<(String, String, String, Vec<u8>)> =
            self.read(move |tx| tx.all(select, &[])).await?;
        let mut entries = Vec::new();
        for (bucket, secrecy, integrity, key) in rows {
            let label = visibility::parse_label(&secrecy, &integrity)?;
            entries.extend(ClaimedEntry::parse(bucket, label, &key));
        }
        Ok(entries)
    }

    pub async fn claimed_value(self: &Arc<Self>, entry: ClaimedEntry) -> Result<Option<Vec<u8>>> {
        self.read(move |tx| entry.value(tx)).await
    }

    pub async fn has_claimed(self: &Arc<Self>, entry: ClaimedEntry) -> Result<bool> {
        self.read(move |tx| entry.exists(tx)).await
    }

    /// Returns whether the entry was there.
    pub async fn remove_claimed(self: &Arc<Self>, entry: ClaimedEntry) -> Result<bool> {
        let lock = WriteLock::of(&entry.bucket, &entry.label);
        self.write(lock, move |tx| entry.remove(tx)).await
    }

    /// Blocks. Gives an entry another label, host or count, and returns whether it now has those.
    /// If either label has been erased since the admin request `since`, the entry is removed instead.
    pub fn move_claimed(&self, from: ClaimedEntry, to: ClaimedEntry, since: i64) -> Result<bool> {
        let [one, other] = [&from, &to].map(|entry| digest(&entry.bucket, &entry.label));
        let _one_at_a_time = self.is_shared().then(|| self.moving.lock());
        self.write_now(WriteLock::Levels(one, other), move |tx| {
            // An earlier try may have been committed, though it ended in an error.
            let Some(value) = from.value(tx)? else {
                return to.exists(tx);
            };
            from.remove(tx)?;
            let unerased =
                |entry: &ClaimedEntry| admin_requests::require_unerased(tx, since, &entry.label);
            match unerased(&from).and_then(|()| unerased(&to)) {
                Err(StoreError::Refused(_)) => Ok(false),
                allowed => allowed.and_then(|()| to.put(tx, &value)).map(|()| true),
            }
        })
    }
}

impl StoredEntry {
    /// Whether the entry only marks the place of a message that is in a host's memory.
    pub fn is_placeholder(&self) -> bool {
        self.bucket.ends_with(super::mail::MESSAGES) && self.key.contains(&b'@')
    }
}
