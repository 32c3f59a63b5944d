//! The records of what owners have decided. Who may do what is public to the host, as accounts are.
//! A document's name, and each event in a tag's history, has the label that it is about.

use difc_label::Label;
use difc_monitor::{Permit, Read};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::partitions::EntryAt;
use crate::records::{self, decode, encode, spell};
use crate::transaction::{Transaction, WriteLock, listed};
use crate::{Partition, Result, Store};

const DECISIONS: &str = "\towners";
const NAMES: &str = "\tdocument names";
const HISTORY: &str = "\thistory";
pub(crate) const CHANGES: &str = "\tchanges of owners";
const EVENTS_PER_LABEL: i64 = 200;

/// One transaction on those records. A key is a list of words.
pub struct OwnerRecords<'a>(&'a dyn Transaction);

impl Store {
    /// Blocks.
    pub fn read_owners<T>(&self, read: impl FnOnce(&OwnerRecords<'_>) -> Result<T>) -> Result<T> {
        self.read_now(|tx| read(&OwnerRecords(tx)))
    }

    /// Blocks. An error undoes all of it.
    pub fn write_owners<T: Send + 'static>(
        &self,
        write: impl FnOnce(&OwnerRecords<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write_now(WriteLock::of(DECISIONS, &Label::default()), |tx| {
            write(&OwnerRecords(tx))
        })
    }
}

impl Partition {
    /// The host's other buckets hold several users' cookies, storage and requests under one label.
    pub fn is_for_owners(&self) -> bool {
        !self.bucket.contains('\t') || [NAMES, HISTORY].contains(&self.bucket.as_str())
    }
}

impl OwnerRecords<'_> {
    /// It differs after each change of a decision.
    pub fn stamp(&self) -> Result<Vec<u8>> {
        let stamp = EntryAt(CHANGES, &Label::default(), b"last").get(self.0)?;
        Ok(stamp.flatten().unwrap_or_default())
    }

    pub fn get<T: DeserializeOwned>(&self, key: &[&str]) -> Result<Option<T>> {
        let stored = EntryAt(DECISIONS, &Label::default(), &spell(key)).get(self.0)?;
        stored.flatten().as_deref().map(decode).transpose()
    }

    /// The records whose keys begin with `start`, in order.
    pub fn under<T: DeserializeOwned>(&self, start: &[&str]) -> Result<Vec<T>> {
        records::under(self.0, DECISIONS, start)
    }

    /// The records that are there, of those with these keys.
    pub fn among<T: DeserializeOwned>(&self, keys: &[[&str; 3]]) -> Result<Vec<T>> {
        let (keys, partition) = (keys.iter().map(|key| spell(key)), self.partition()?);
        let mut rows: Vec<(Vec<u8>,)> = Vec::new();
        if self.0.is_sqlite() {
            let select = "SELECT value FROM entries WHERE share = ?1 AND key = ?2";
            for key in keys {
                rows.append(&mut self.0.all(select, &[&partition, &key])?);
            }
        } else {
            let select = "SELECT value FROM entries WHERE share = ?1
                AND key = ANY (ARRAY(SELECT decode(own, 'hex') FROM unnest(string_to_array(?2, ',')) AS own))";
            rows = self
                .0
                .all(select, &[&partition, &listed(keys.map(hex::encode))])?;
        }
        rows.iter().map(|(value,)| decode(value)).collect()
    }

    pub fn put(&self, key: &[&str], record: &impl Serialize) -> Result<()> {
        EntryAt(DECISIONS, &Label::default(), &spell(key)).put(self.0, Some(&encode(record)?))?;
        self.restamp()
    }

    pub fn remove(&self, key: &[&str]) -> Result<()> {
        EntryAt(DECISIONS, &Label::default(), &spell(key)).remove(self.0)?;
        self.restamp()
    }

    /// None also if `sight` does not reach `document`.
    pub fn name(&self, sight: &Permit<Read>, document: &Label) -> Result<Option<String>> {
        let stored = EntryAt(NAMES, document, b"name").get(self.0)?.flatten();
        (stored.filter(|_| sight.sees(document)).as_deref())
            .map(decode)
            .transpose()
    }

    pub fn set_name(&self, document: &Label, name: &str) -> Result<()> {
        EntryAt(NAMES, document, b"name").put(self.0, Some(&encode(&name)?))
    }

    /// Each label keeps its latest events, whatever happens at any other.
    pub fn add_event(&self, label: &Label, event: &impl Serialize) -> Result<()> {
        let key = format!("{:024}", jiff::Timestamp::now().as_nanosecond());
        let mut partition = Partition::find_or_make(self.0, HISTORY, label)?;
        partition.put(self.0, key.as_bytes(), &encode(event)?)?;
        let excess = (partition.entries - EVENTS_PER_LABEL).max(0);
        partition.remove_first(self.0, excess).map(drop)
    }

    /// The events that `sight` reaches, of the labels that are wanted.
    pub fn events<T: DeserializeOwned>(
        &self,
        sight: &Permit<Read>,
        is_wanted: impl Fn(&Label) -> bool,
    ) -> Result<Vec<T>> {
        let mut events = Vec::new();
        for partition in Partition::within(self.0, HISTORY, sight.view().secrecy())? {
            if sight.sees(&partition.label) && is_wanted(&partition.label) {
                let select = "SELECT value FROM entries WHERE share = ?1 ORDER BY key";
                for (value,) in self.0.all::<(Vec<u8>,)>(select, &[&partition.id])? {
                    events.push(decode(&value)?);
                }
            }
        }
        Ok(events)
    }

    fn restamp(&self) -> Result<()> {
        EntryAt(CHANGES, &Label::default(), b"last").put(self.0, Some(&rand::random::<[u8; 16]>()))
    }

    fn partition(&self) -> Result<i64> {
        let partition = Partition::find(self.0, DECISIONS, &Label::default())?;
        Ok(partition.map_or(-1, |partition| partition.id))
    }
}
