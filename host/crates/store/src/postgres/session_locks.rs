//! Advisory locks that outlast a transaction. They all share one session, so any number can be held
//! without emptying the pool, and PostgreSQL frees them if the host dies.

use std::sync::Arc;

use parking_lot::Mutex;

use super::connection::Connection;
use super::liveness::KEEP_ALIVE;
use super::{Postgres, StoreError};
use crate::transaction::Transaction;

pub(super) type LockSession = Arc<Mutex<Option<Connection>>>;

/// It only spares other hosts a wasted attempt: it is lost with its session, and nobody is told.
pub(crate) struct SessionLock {
    session: LockSession,
    /// None once it is released.
    key: Option<i64>,
}

impl Postgres {
    /// None if another host holds it.
    pub(crate) fn try_session_lock(&self, key: i64) -> Result<Option<SessionLock>, StoreError> {
        let try_lock = |connection: &Connection| {
            let tx: &dyn Transaction = connection;
            let taken = tx.run("SELECT 1 WHERE pg_try_advisory_lock(?1)", &[&key]);
            taken.map(|rows| !rows.is_empty())
        };
        let mut session = self.session_locks.lock();
        let is_taken = match session.as_ref().map(try_lock) {
            Some(Ok(is_taken)) => is_taken,
            _ => {
                *session = None;
                try_lock(session.insert(self.pool.start(KEEP_ALIVE)?))?
            }
        };
        Ok(is_taken.then(|| SessionLock {
            session: self.session_locks.clone(),
            key: Some(key),
        }))
    }
}

impl SessionLock {
    /// Blocks, which dropping it does not.
    pub(crate) fn release(mut self) {
        if let Some(key) = self.key.take() {
            unlock(&self.session, key);
        }
    }
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        if let Some(key) = self.key.take() {
            let session = self.session.clone();
            let _ = difc_system::threads::spawn("unlock", move || unlock(&session, key));
        }
    }
}

/// If this fails, ending the session frees the lock.
fn unlock(session: &LockSession, key: i64) {
    let unlock = "SELECT 1 WHERE pg_advisory_unlock(?1)";
    (session.lock()).take_if(|connection| connection.run(unlock, &[&key]).is_err());
}
