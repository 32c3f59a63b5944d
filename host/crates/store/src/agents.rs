//! The records of agents. A label is public to the host, so that no erasure lowers it. What an agent's
//! user and tools have said is kept at the label that it has.

use std::sync::Arc;

use difc_label::Label;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::partitions::EntryAt;
use crate::records::{self, decode, encode, spell};
use crate::transaction::{Transaction, WriteLock};
use crate::{Result, Store};

const AGENTS: &str = "\tagents";

/// One transaction on those records.
pub struct AgentRecords<'a>(&'a dyn Transaction);

impl Store {
    pub async fn read_agents<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&AgentRecords<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.read(|tx| read(&AgentRecords(tx))).await
    }

    pub async fn write_agents<T: Send + 'static>(
        self: &Arc<Self>,
        write: impl FnOnce(&AgentRecords<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let lock = WriteLock::of(AGENTS, &Label::default());
        self.write(lock, |tx| write(&AgentRecords(tx))).await
    }
}

impl AgentRecords<'_> {
    pub fn get<T: DeserializeOwned>(&self, label: &Label, key: &[&str]) -> Result<Option<T>> {
        let stored = EntryAt(AGENTS, label, &spell(key)).get(self.0)?;
        stored.flatten().as_deref().map(decode).transpose()
    }

    /// The public records whose keys begin with `start`, in order.
    pub fn under<T: DeserializeOwned>(&self, start: &[&str]) -> Result<Vec<T>> {
        records::under(self.0, AGENTS, start)
    }

    pub fn put(&self, label: &Label, key: &[&str], record: &impl Serialize) -> Result<()> {
        EntryAt(AGENTS, label, &spell(key)).put(self.0, Some(&encode(record)?))
    }

    pub fn remove(&self, label: &Label, key: &[&str]) -> Result<()> {
        EntryAt(AGENTS, label, &spell(key)).remove(self.0).map(drop)
    }
}
