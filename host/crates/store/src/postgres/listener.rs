//! Listens for other hosts' changes to mailboxes. It has a connection of its own, since the pool
//! drops notifications.

use std::future::poll_fn;
use std::sync::Weak;
use std::time::Duration;

use tokio_postgres::AsyncMessage;

use super::connector::{CONNECT_WAIT, Connector, within};
use crate::wakers::MailboxWakers;

const PAUSE: Duration = Duration::from_secs(1);

pub(super) fn listen(connector: Connector, wakers: Weak<MailboxWakers>) {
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
    let connect = connector.config.connect(connector.tls.clone());
    let (client, mut link) = within(CONNECT_WAIT, connect).await.ok()?;
    let subscribe = async {
        client.batch_execute("LISTEN difc_mail").await.ok()?;
        // A mailbox may have changed while this host was not listening.
        wakers.upgrade()?.wake_all();
        while wakers.strong_count() > 0 {
            tokio::time::sleep(PAUSE).await;
        }
        None
    };
    let wake = async {
        loop {
            if let AsyncMessage::Notification(change) =
                poll_fn(|context| link.poll_message(context)).await?.ok()?
            {
                wakers
                    .upgrade()?
                    .for_mailbox(change.payload().parse().unwrap_or_default())
                    .notify_waiters();
            }
        }
    };
    tokio::select! {
        ended = subscribe => ended,
        ended = wake => ended,
    }
}
