//! Listens for other hosts' changes to mailboxes. It has a connection of its own, since the pool
//! drops notifications.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::connector::Connector;
use super::failure::{ANSWER_WAIT, within};
use crate::wakers::MailboxWakers;

const PAUSE: Duration = Duration::from_secs(1);

pub(super) fn listen(connector: Arc<Connector>, wakers: Weak<MailboxWakers>) {
    tokio::spawn(async move {
        while wakers.strong_count() > 0 {
            wake_until_disconnected(&connector, &wakers).await;
            tokio::time::sleep(PAUSE).await;
        }
    });
}

async fn wake_until_disconnected(
    connector: &Connector,
    wakers: &Weak<MailboxWakers>,
) -> Option<()> {
    let mut session = connector.connect().await.ok()?;
    let subscribe = session.client.batch_execute("LISTEN difc_mail");
    within(ANSWER_WAIT, subscribe).await.ok()?;
    // A mailbox may have changed while this host was not listening.
    wakers.upgrade()?.wake_all();
    while wakers.strong_count() > 0 {
        if let Ok(change) = tokio::time::timeout(PAUSE, session.notifications.recv()).await {
            let mailbox = change?.payload().parse().unwrap_or_default();
            wakers.upgrade()?.for_mailbox(mailbox).notify_waiters();
        }
    }
    None
}
