//! A named mailbox in the store: a bucket whose keys count up, and are taken from the front.

use std::sync::Arc;
use std::time::Duration;

use difc_label::Label;
use difc_monitor::{Permit, Post, Take};

use crate::transaction::{Transaction, WriteLock, digest};
use crate::{Backend, ClaimedEntry, Partition, Store, StoreError, admin_requests};

pub(crate) const MESSAGES: &str = "\tmessages";
const PLACE_DIGITS: usize = 20;
/// A waiter also polls, since a notification can be lost, and SQLite sends none between processes.
const LOOK_AGAIN_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct StoredMailbox {
    store: Arc<Store>,
    bucket: Arc<str>,
    label: Label,
}

/// Which hosts can take a message.
#[derive(Clone, Copy)]
pub enum ReceivableBy {
    AnyHost,
    /// The entry only marks the place of a message in this host's memory.
    ThisHost,
}

impl StoredMailbox {
    pub fn new(store: Arc<Store>, mailbox: &str, label: Label) -> Self {
        Self {
            store,
            bucket: format!("{mailbox}{MESSAGES}").into(),
            label,
        }
    }

    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// `fits` is given the number and the bytes of the messages that wait. Returns its answer.
    pub async fn post(
        &self,
        permit: Permit<Post>,
        message: Vec<u8>,
        receivable_by: ReceivableBy,
        fits: impl FnOnce(usize, usize) -> bool + Send + 'static,
    ) -> Result<bool, StoreError> {
        let post = move |own: &Self, tx: &dyn Transaction| {
            admin_requests::require_unerased(tx, permit.since(), &own.label)?;
            let mut partition = Partition::find_or_make(tx, &own.bucket, &own.label)?;
            let has_room = fits(partition.entries as usize, partition.bytes as usize);
            if has_room {
                let mut key = format!("{:0PLACE_DIGITS$}", next_place(tx, &partition)?);
                if let ReceivableBy::ThisHost = receivable_by {
                    key += &ClaimedEntry::ending(own.store.host);
                }
                partition.put(tx, key.as_bytes(), &message)?;
            }
            partition.save(tx).map(|()| (has_room, has_room))
        };
        self.change(post).await
    }

    /// Takes the oldest message, unless `admit` refuses it, which leaves it where it is.
    pub async fn take<T: Send + 'static, E: Send + 'static>(
        &self,
        permit: Permit<Take>,
        admit: impl FnOnce(&[u8], ReceivableBy) -> Result<T, E> + Send + 'static,
    ) -> Result<Option<Result<T, E>>, StoreError> {
        if !permit.sees(&self.label) {
            return Ok(None);
        }
        self.change(|own, tx| {
            let Some((mut partition, Some(key))) = own.front(tx)? else {
                return Ok((None, false));
            };
            let receivable_by = match key.len() {
                PLACE_DIGITS => ReceivableBy::AnyHost,
                _ => ReceivableBy::ThisHost,
            };
            let message = partition.value(tx, &key)?.flatten().unwrap_or_default();
            let admitted = admit(&message, receivable_by);
            let is_taken = admitted.is_ok() && partition.remove(tx, &key)?;
            Ok((Some(admitted), is_taken))
        })
        .await
    }

    /// Waits until `is_ready` says so of the number and the bytes of the messages, and of whether
    /// this host can take one. The wait goes on while the store is down.
    pub async fn wait(&self, is_ready: impl Fn(usize, usize, bool) -> bool) {
        let wakers = &self.store.wakers;
        loop {
            let (woken, own) = (wakers.for_mailbox(self.digest()).notified(), self.clone());
            let front = match &self.store.backend {
                // A guest's `ready` looks only once, and this read never waits for a writer.
                Backend::Sqlite(_) => self.store.read_now(|tx| own.front(tx)),
                Backend::Postgres(_) => {
                    self.store.hear_other_hosts();
                    self.store.read(move |tx| own.front(tx)).await
                }
            };
            let is_ready = front.is_ok_and(|front| match front {
                Some((partition, key)) => is_ready(
                    partition.entries as usize,
                    partition.bytes as usize,
                    key.is_some(),
                ),
                None => is_ready(0, 0, false),
            });
            if is_ready {
                return;
            }
            let _ = tokio::time::timeout(LOOK_AGAIN_EVERY, woken).await;
        }
    }

    /// The mailbox's partition, and the key of the oldest message that this host can take.
    fn front(&self, tx: &dyn Transaction) -> Result<Option<Front>, StoreError> {
        let Some(partition) = Partition::find(tx, &self.bucket, &self.label)? else {
            return Ok(None);
        };
        let oldest = tx.first(
            "SELECT key FROM entries WHERE share = ?1 AND (length(key) = 20 OR substr(key, 21) = ?2) ORDER BY key LIMIT 1",
            &[&partition.id, &ClaimedEntry::ending(self.store.host).as_bytes()],
        )?;
        Ok(Some((partition, oldest.map(|(key,)| key))))
    }

    /// `work` also says whether it changed the mailbox, which wakes the tasks that wait for it.
    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &dyn Transaction) -> Result<(T, bool), StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (own, digest) = (self.clone(), self.digest());
        let work = move |tx: &dyn Transaction| {
            let (outcome, has_changed) = work(&own, tx)?;
            if has_changed && own.is_shared() {
                let notify = "SELECT 1 FROM pg_notify('difc_mail', ?1)";
                tx.run(notify, &[&digest.to_string()])?;
            }
            Ok((outcome, has_changed))
        };
        let (outcome, has_changed) = self.store.write(WriteLock::Level(digest), work).await?;
        if has_changed {
            self.store.wakers.for_mailbox(digest).notify_waiters();
        }
        Ok(outcome)
    }

    fn digest(&self) -> i64 {
        digest(&self.bucket, &self.label)
    }
}

type Front = (Partition, Option<Vec<u8>>);

/// A place after every waiting message. It is never reused, since an archive may hold the old message.
fn next_place(tx: &dyn Transaction, partition: &Partition) -> Result<i64, StoreError> {
    let last: Option<(Vec<u8>,)> = tx.first(
        "SELECT key FROM entries WHERE share = ?1 ORDER BY key DESC LIMIT 1",
        &[&partition.id],
    )?;
    let last = last.and_then(|(key,)| str::from_utf8(key.get(..PLACE_DIGITS)?).ok()?.parse().ok());
    Ok(tx
        .next_sequence()?
        .max(last.map_or(0, |last: i64| last.saturating_add(1))))
}
