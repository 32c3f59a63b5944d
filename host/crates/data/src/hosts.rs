//! Sending an admin request to the running hosts, and waiting for them.

use std::time::{Duration, Instant};

use difc_audit::terminal::say_now;
use difc_error::Error;
use difc_store::AdminRequestKind;

use crate::StoredData;

const ANSWER_WAIT: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(25);

impl StoredData<'_> {
    /// Returns how many instances the hosts kept under the tags.
    pub(crate) fn send_admin_request(&self, kind: AdminRequestKind) -> Result<u64, Error> {
        let (request, asked) = (
            self.store.post_admin_request(kind, &self.tags)?,
            Instant::now(),
        );
        loop {
            let (answered, silent): (Vec<_>, Vec<_>) = self
                .store
                .hosts()?
                .into_iter()
                .partition(|(_, heard, _)| *heard >= request);
            if !silent.is_empty() && asked.elapsed() < ANSWER_WAIT {
                std::thread::sleep(LOOK_EVERY);
                continue;
            }
            let live = self.store.live_hosts()?;
            let (stuck, gone): (Vec<_>, Vec<_>) = silent
                .into_iter()
                .partition(|(host, ..)| live.contains(host));
            if !gone.is_empty() {
                say_now(&format!(
                    "warning: {} host(s) did not answer, and may have been killed; one that is only cut off catches up when it is back",
                    gone.len()
                ));
            }
            gone.iter()
                .try_for_each(|(host, ..)| self.store.forget_host(*host))?;
            match (stuck.len(), kind) {
                (0, _) => {}
                (count, AdminRequestKind::Count) => {
                    say_now(&format!("warning: {count} running host(s) did not answer"))
                }
                (count, _) => {
                    return Err(Error::failed(format!(
                        "{count} running host(s) did not answer, and may still hold the data; stop them, or run this again"
                    )));
                }
            }
            return Ok(answered
                .iter()
                .map(|(.., instances)| instances.unsigned_abs())
                .sum());
        }
    }
}
