//! Hearing that another host has changed a mailbox.

use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio_postgres::AsyncMessage;

use super::dial::Dialler;
use crate::bells::Bells;

const PAUSE: Duration = Duration::from_secs(1);

pub(super) fn listen(dialler: Arc<Dialler>, bells: Weak<Bells>) {
    tokio::spawn(async move {
        while bells.strong_count() > 0 {
            ring_until_lost(&dialler, &bells).await;
            tokio::time::sleep(PAUSE).await;
        }
    });
}

async fn ring_until_lost(dialler: &Dialler, bells: &Weak<Bells>) -> Option<()> {
    let (client, mut link) = dialler.dial().await.ok()?;
    let subscribe = async {
        client.batch_execute("LISTEN difc_mail").await.ok()?;
        // For what changed while nobody listened.
        bells.upgrade()?.ring_all();
        while bells.strong_count() > 0 {
            tokio::time::sleep(PAUSE).await;
        }
        None
    };
    let ring = async {
        loop {
            if let AsyncMessage::Notification(change) =
                poll_fn(|context| link.poll_message(context)).await?.ok()?
            {
                bells
                    .upgrade()?
                    .bell(change.payload().parse().unwrap_or_default())
                    .notify_waiters();
            }
        }
    };
    tokio::select! {
        ended = subscribe => ended,
        ended = ring => ended,
    }
}
