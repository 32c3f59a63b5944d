//! A host that lives holds an advisory lock, which PostgreSQL frees when the host's session ends.

use std::collections::HashSet;

use super::{Postgres, StoreError};

/// So that the lock of a machine that has vanished is free after about a minute.
const KEEP_ALIVE: &str =
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3";

/// A lock's key is its host's id inverted, and so is negative, as no writer's key is.
const HELD_KEYS: &str = "SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1 AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

impl Postgres {
    /// Takes the lock, or takes it again if its session has been lost.
    pub(crate) fn hold_host_lock(&self, host: i64) -> Result<(), StoreError> {
        let mut session = self.lock_session.lock();
        session.take_if(|connection| connection.execute("SELECT 1").is_err());
        if session.is_none() {
            // Shared, since the server may not have noticed that the last session is gone.
            let lock = format!("{KEEP_ALIVE}; SELECT pg_advisory_lock_shared({})", !host);
            *session = Some(self.pool.start(&lock)?);
        }
        Ok(())
    }

    pub(crate) fn release_host_lock(&self) {
        if let Some(connection) = self.lock_session.lock().take() {
            let _ = connection.execute("SELECT pg_advisory_unlock_all()");
        }
    }

    pub(crate) fn locked_hosts(&self) -> Result<HashSet<i64>, StoreError> {
        let keys: Vec<(i64,)> = self.read(|tx| tx.all(HELD_KEYS, &[]))?;
        let hosts = keys.into_iter().map(|(key,)| !key);
        Ok(hosts.filter(|host| *host >= 0).collect())
    }
}
