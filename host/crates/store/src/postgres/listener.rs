//! Listens for other hosts' writes and changes to mailboxes. It has a connection of its own, since
//! the pool drops notifications.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::connector::Connector;
use super::failure::{ANSWER_WAIT, within};
use crate::Store;

const PAUSE: Duration = Duration::from_secs(1);

pub(super) fn listen(connector: Arc<Connector>, store: Weak<Store>) {
    tokio::spawn(async move {
        while store.strong_count() > 0 {
            wake_until_disconnected(&connector, &store).await;
            tokio::time::sleep(PAUSE).await;
        }
    });
}

async fn wake_until_disconnected(connector: &Connector, store: &Weak<Store>) -> Option<()> {
    let mut session = connector.connect().await.ok()?;
    let subscribe = (session.client).batch_execute("LISTEN difc_mail; LISTEN difc_writes");
    within(ANSWER_WAIT, subscribe).await.ok()?;
    // Anything may have changed while this host was not listening.
    store.upgrade()?.wakers.wake_all();
    store.upgrade()?.watchers.tell_all();
    while store.strong_count() > 0 {
        if let Ok(change) = tokio::time::timeout(PAUSE, session.notifications.recv()).await {
            let (change, store) = (change?, store.upgrade()?);
            if change.channel() == "difc_writes" {
                store.hear(change.payload()).await;
            } else {
                let mailbox = change.payload().parse().unwrap_or_default();
                store.wakers.for_mailbox(mailbox).notify_waiters();
            }
        }
    }
    None
}
