//! A host that lives holds an advisory lock, which PostgreSQL frees when the host's session ends.
//! A host that serves, as opposed to one that runs a command, holds a second lock in that session.

use std::collections::HashSet;

use super::connection::Connection;
use super::{Postgres, StoreError};
use crate::liveness::OtherHosts;
use crate::transaction::{Transaction, WriteLock};

/// So that the lock of a machine that has vanished is free after about a minute.
pub(super) const KEEP_ALIVE: &str =
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3";

/// A lock's key is its host's id inverted, and so is negative, as no writer's key is.
const HELD_KEYS: &str = "SELECT (classid::bigint << 32) | objid::bigint FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1 AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// "HOST". The second lock's key is this, and part of the host's id.
const SERVING: i64 = 0x484f_5354;
/// A running host sends this on its lock's session, several times a second.
const HEARTBEAT: &str = "SELECT 1";
/// For each other session that serves, the microsecond of its last heartbeat, or 0 if that is hidden.
const LAST_HEARTBEATS: &str = "SELECT coalesce((
        SELECT (extract(epoch FROM query_start) * 1000000)::bigint FROM pg_stat_activity
        WHERE pg_stat_activity.pid = pg_locks.pid AND query = ?3), 0)
    FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 2 AND classid::bigint = ?1 AND objid::bigint <> ?2
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

#[derive(Default)]
pub(super) struct HostLocks {
    session: Option<Connection>,
    is_serving: bool,
}

impl Postgres {
    /// Takes the locks, or takes them again if their session has been lost. True if it took them.
    pub(crate) fn hold_host_lock(&self, host: i64) -> Result<bool, StoreError> {
        let mut locks = self.host_locks.lock();
        (locks.session).take_if(|connection| connection.execute(HEARTBEAT).is_err());
        let was_lost = locks.session.is_none();
        if was_lost {
            locks.session = Some(self.pool.start(&take_locks(host, locks.is_serving))?);
        }
        Ok(was_lost)
    }

    pub(crate) fn release_host_lock(&self) {
        if let Some(connection) = std::mem::take(&mut *self.host_locks.lock()).session {
            let _ = connection.execute("SELECT pg_advisory_unlock_all()");
        }
    }

    pub(crate) fn locked_hosts(&self) -> Result<HashSet<i64>, StoreError> {
        let keys: Vec<(i64,)> = self.read(|tx| tx.all(HELD_KEYS, &[]))?;
        let hosts = keys.into_iter().map(|(key,)| !key);
        Ok(hosts.filter(|host| *host >= 0).collect())
    }

    pub(crate) fn other_hosts(&self, host: i64) -> Result<Option<OtherHosts>, StoreError> {
        self.read(|tx| other_hosts(tx, host))
    }

    pub(crate) fn begin_serving(
        &self,
        host: i64,
        only_alone: bool,
    ) -> Result<Option<OtherHosts>, StoreError> {
        self.hold_host_lock(host)?;
        // Hosts take turns, so that of two that start together exactly one is alone.
        self.write(WriteLock::Level(SERVING), |tx| {
            let others = other_hosts(tx, host)?.filter(|_| only_alone);
            let mut locks = self.host_locks.lock();
            if others.is_none() && !locks.is_serving {
                let session = locks.session.as_ref().ok_or_else(StoreError::stopped)?;
                session.execute(&take_locks(host, true))?;
                locks.is_serving = true;
            }
            Ok(others)
        })
    }
}

/// They are shared, since the server may not have noticed that the last session is gone.
fn take_locks(host: i64, is_serving: bool) -> String {
    let alive = format!("{KEEP_ALIVE}; SELECT pg_advisory_lock_shared({})", !host);
    match is_serving {
        true => format!(
            "{alive}, pg_advisory_lock_shared({SERVING}, {})",
            short(host)
        ),
        false => alive,
    }
}

fn other_hosts(tx: &dyn Transaction, host: i64) -> Result<Option<OtherHosts>, StoreError> {
    let beats: Vec<(i64,)> = tx.all(LAST_HEARTBEATS, &[&SERVING, &short(host), &HEARTBEAT])?;
    let last = beats.into_iter().max();
    Ok(last.map(|(last_heartbeat,)| OtherHosts { last_heartbeat }))
}

/// As much of an id as fits in half of a lock's key.
fn short(host: i64) -> i64 {
    host & i64::from(i32::MAX)
}
