//! The thread on which migrations' statements run. SQLite stops only between rows, so the host must
//! be able to stop waiting.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;

use super::Limits;
use super::script::Migration;
use super::stage::Place;
use crate::sql::{SqlError, pages};

/// How long past its time the host waits for a row to end.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    jobs: mpsc::Sender<Box<dyn FnOnce() + Send>>,
    migrations: Arc<[Migration]>,
    limits: Limits,
}

impl Worker {
    /// Every label's run happens at the same `'now'`, as one database's would.
    pub(super) fn start(migrations: Arc<[Migration]>, limits: Limits) -> Result<Self, SqlError> {
        let (jobs, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        difc_system::threads::spawn("migration", move || {
            pages::stop_clock(jiff::Timestamp::now());
            queue.into_iter().for_each(|job| job());
        })
        .map_err(|cause| SqlError::Sql(cause.to_string()))?;
        Ok(Self {
            jobs,
            migrations,
            limits,
        })
    }

    /// `job` keeps its argument at the statement that is running. The error may quote the job's
    /// rows, and where it happened may depend on them.
    pub(super) fn run<T: Send + 'static>(
        &self,
        time: Duration,
        job: impl FnOnce(&Mutex<Place>) -> Result<T, SqlError> + Send + 'static,
    ) -> Result<T, String> {
        let place = Arc::new(Mutex::new((self.migrations.len(), 0)));
        let (own, (finish, finished)) = (place.clone(), mpsc::channel());
        let _ = self
            .jobs
            .send(Box::new(move || drop(finish.send(job(&own)))));
        let cause = match finished.recv_timeout(time + GRACE) {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(SqlError::Late)) | Err(RecvTimeoutError::Timeout) => self.limits.too_slow(),
            Ok(Err(cause)) => cause.to_string(),
            Err(RecvTimeoutError::Disconnected) => SqlError::damaged().to_string(),
        };
        let (number, offset) = *place.lock();
        Err(match self.migrations.get(number) {
            Some(migration) => format!("{}: {cause}", migration.place(offset)),
            None => cause,
        })
    }
}
