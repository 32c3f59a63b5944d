//! A named mailbox in the store: a bucket whose keys count up, and are taken from the front.

use std::sync::Arc;
use std::time::Duration;

use difc_label::Label;
use difc_monitor::{Permit, Post, Take};

use crate::ledger::{Ledger, Scope, digest};
use crate::{Backend, Owned, Share, Store, StoreError, errands};

pub(crate) const MESSAGES: &str = "\tmessages";
const PLACE_DIGITS: usize = 20;
/// For a notification that is lost, and for another process on one SQLite file.
const LOOK_AGAIN_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Pigeonhole {
    store: Arc<Store>,
    bucket: Arc<str>,
    label: Label,
}

/// Who can take an entry.
#[derive(Clone, Copy)]
pub enum Reach {
    AnyHost,
    /// It marks the place of a message in this host's memory.
    ThisHost,
}

impl Pigeonhole {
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

    /// `fits` is given the number and the bytes of the messages that wait. Returns what it said.
    pub async fn post(
        &self,
        permit: Permit<Post>,
        message: Vec<u8>,
        reach: Reach,
        fits: impl FnOnce(usize, usize) -> bool + Send + 'static,
    ) -> Result<bool, StoreError> {
        let post = move |own: &Self, ledger: &dyn Ledger| {
            errands::require_unerased(ledger, permit.since(), &own.label)?;
            let mut share = Share::find_or_make(ledger, &own.bucket, &own.label)?;
            let has_room = fits(share.entries as usize, share.bytes as usize);
            if has_room {
                let mut key = format!("{:0PLACE_DIGITS$}", next_place(ledger, &share)?);
                if let Reach::ThisHost = reach {
                    key += &Owned::ending(own.store.host);
                }
                share.put(ledger, key.as_bytes(), Some(&message))?;
            }
            share.save(ledger).map(|()| (has_room, has_room))
        };
        self.change(post).await
    }

    /// Takes the oldest message, unless `admit` refuses it, which leaves it where it is.
    pub async fn take<T: Send + 'static, E: Send + 'static>(
        &self,
        _: Permit<Take>,
        admit: impl FnOnce(&[u8], Reach) -> Result<T, E> + Send + 'static,
    ) -> Result<Option<Result<T, E>>, StoreError> {
        self.change(|own, ledger| {
            let Some((mut share, Some(key))) = own.front(ledger)? else {
                return Ok((None, false));
            };
            let reach = match key.len() {
                PLACE_DIGITS => Reach::AnyHost,
                _ => Reach::ThisHost,
            };
            let message = share.value(ledger, &key)?.flatten().unwrap_or_default();
            let admitted = admit(&message, reach);
            let is_taken = admitted.is_ok() && share.remove(ledger, &key)?;
            Ok((Some(admitted), is_taken))
        })
        .await
    }

    /// Waits until `is_ready` says so of the number and the bytes of the messages, and of whether
    /// this host can take one. While the store is down it goes on waiting.
    pub async fn wait(&self, is_ready: impl Fn(usize, usize, bool) -> bool) {
        let bells = &self.store.bells;
        loop {
            let (rung, own) = (bells.bell(self.digest()).notified(), self.clone());
            let front = match &self.store.backend {
                // A guest's `ready` looks only once, and this read never waits for a writer.
                Backend::Sqlite(_) => self.store.read_now(|ledger| own.front(ledger)),
                Backend::Postgres(server) => {
                    server.ring_for_changes(bells);
                    self.store.read(move |ledger| own.front(ledger)).await
                }
            };
            let is_ready = front.is_ok_and(|front| match front {
                Some((share, key)) => {
                    is_ready(share.entries as usize, share.bytes as usize, key.is_some())
                }
                None => is_ready(0, 0, false),
            });
            if is_ready {
                return;
            }
            let _ = tokio::time::timeout(LOOK_AGAIN_EVERY, rung).await;
        }
    }

    /// Its share, and the key of the oldest message that this host can take.
    fn front(&self, ledger: &dyn Ledger) -> Result<Option<Front>, StoreError> {
        let Some(share) = Share::find(ledger, &self.bucket, &self.label)? else {
            return Ok(None);
        };
        let oldest = ledger.first(
            "SELECT key FROM entries WHERE share = ?1 AND (length(key) = 20 OR substr(key, 21) = ?2) ORDER BY key LIMIT 1",
            &[&share.id, &Owned::ending(self.store.host).as_bytes()],
        )?;
        Ok(Some((share, oldest.map(|(key,)| key))))
    }

    /// `work` also says whether it changed the mailbox, which wakes those who wait for it.
    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, &dyn Ledger) -> Result<(T, bool), StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (own, digest) = (self.clone(), self.digest());
        let work = move |ledger: &dyn Ledger| {
            let (outcome, has_changed) = work(&own, ledger)?;
            if has_changed && own.is_shared() {
                let notify = "SELECT 1 FROM pg_notify('difc_mail', ?1)";
                ledger.run(notify, &[&digest.to_string()])?;
            }
            Ok((outcome, has_changed))
        };
        let (outcome, has_changed) = self.store.write(Scope::Level(digest), work).await?;
        if has_changed {
            self.store.bells.bell(digest).notify_waiters();
        }
        Ok(outcome)
    }

    fn digest(&self) -> i64 {
        digest(&self.bucket, &self.label)
    }
}

type Front = (Share, Option<Vec<u8>>);

/// After every message that waits, and none that an earlier one had, which an archive may still hold.
fn next_place(ledger: &dyn Ledger, share: &Share) -> Result<i64, StoreError> {
    let last: Option<(Vec<u8>,)> = ledger.first(
        "SELECT key FROM entries WHERE share = ?1 ORDER BY key DESC LIMIT 1",
        &[&share.id],
    )?;
    let last = last.and_then(|(key,)| str::from_utf8(key.get(..PLACE_DIGITS)?).ok()?.parse().ok());
    Ok(ledger
        .next_sequence()?
        .max(last.map_or(0, |last: i64| last.saturating_add(1))))
}
