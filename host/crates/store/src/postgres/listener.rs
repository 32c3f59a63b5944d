//! Hearing that another host has changed a mailbox.

use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio_postgres::AsyncMessage;

use super::dial::Connector;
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
    let (client, mut link) = connector.dial().await.ok()?;
    let subscribe = async {
        client.batch_execute("LISTEN difc_mail").await.ok()?;
        // For what changed while nobody listened.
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
