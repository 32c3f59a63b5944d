//! Waking the tasks that wait for a mailbox to change.

use tokio::sync::Notify;

/// Several mailboxes share each waker. A task that is woken for another mailbox just waits again.
const WAKERS: usize = 256;

pub(crate) struct MailboxWakers([Notify; WAKERS]);

impl MailboxWakers {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| Notify::new()))
    }

    pub(crate) fn for_mailbox(&self, digest: i64) -> &Notify {
        let [first, ..] = &self.0;
        self.0.get(digest as usize % WAKERS).unwrap_or(first)
    }

    pub(crate) fn wake_all(&self) {
        self.0.iter().for_each(Notify::notify_waiters);
    }
}
