//! Like a SQLite connection, except that each label sees only the rows that may flow to it (rule 12).

use std::time::Instant;

use difc_monitor::{Activity, Event, LabelTracker};
use difc_store::sql::{Answer, Cell, GuardedSession, Limits, SqlError, may_write};

use super::error::{Error, Result};

pub async fn execute_sql(
    connection: &GuardedSession,
    tracker: &LabelTracker,
    sql: String,
    parameters: Vec<Cell>,
    deadline: Instant,
) -> Result<Answer> {
    let session = connection.unlock(tracker)?;
    if may_write(&sql) {
        tracker.note(Activity::Write);
    }
    let own = tracker.now().domain().limits;
    let limits = Limits {
        deadline,
        is_abandoned: None,
        memory: own.memory,
        storage: own.storage,
    };
    (session.execute(sql, parameters, limits).await).map_err(|error| match error {
        SqlError::Store(error) => Error::from_store(&tracker.now(), error),
        SqlError::Refused(why, table) => {
            let event = Event::RowRefused(connection.grant().clone(), why);
            tracker.now().deny_about(event, &table).into()
        }
        SqlError::Full(why) => {
            let summary = format!("met a limit of {}: {why}", connection.grant().location);
            tracker.now().failed(&summary, "");
            Error::Full
        }
        error => Error::Failed(error.to_string()),
    })
}
