//! Spin's `sqlite`, except that each label sees only the rows that may flow to it (rule 12).

use std::sync::Arc;

use difc_monitor::{Activity, Denied, Object};
use difc_policy::Database;
use difc_store::sql::{Answer, Cell, Limits, Memo, Session, SqlError};
use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Linker, LinkerInstance, Lower, Resource};

use crate::link::{import, resource};
use crate::{Guest, keyvalue};

pub(crate) struct SqlConnection {
    pub(crate) database: Object<Database>,
    pub(crate) session: Arc<Session>,
}

type This = Resource<SqlConnection>;

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
enum WireValue {
    #[component(name = "integer")]
    Integer(i64),
    #[component(name = "real")]
    Real(f64),
    #[component(name = "text")]
    Text(String),
    #[component(name = "blob")]
    Blob(Vec<u8>),
    #[component(name = "null")]
    Null,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct WireRow {
    values: Vec<WireValue>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct WireAnswer {
    columns: Vec<String>,
    rows: Vec<WireRow>,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum WireError {
    #[component(name = "no-such-database")]
    NoSuchDatabase,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "invalid-connection")]
    #[expect(
        dead_code,
        reason = "a handle that is not valid traps before it gets here"
    )]
    InvalidConnection,
    #[component(name = "database-full")]
    DatabaseFull,
    #[component(name = "io")]
    Io(String),
}

pub(crate) fn link_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    link_common(&mut linker.instance(name)?)
}

pub(crate) fn link_3(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut sqlite = linker.instance(name)?;
    link_common(&mut sqlite)?;
    import!(
        sqlite,
        "[method]connection.last-insert-rowid",
        async |guest, this: This| guest.table.get(&this)?.session.counts().last_rowid
    )?;
    import!(
        sqlite,
        "[method]connection.changes",
        async |guest, this: This| guest.table.get(&this)?.session.counts().changes
    )
}

fn link_common(sqlite: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<SqlConnection>(sqlite, "connection")?;
    import!(
        sqlite,
        "[static]connection.open",
        async |guest, name: String| {
            match guest.subject().database(&name) {
                Ok(database) => guest
                    .connect_to(database, Memo::default())?
                    .ok_or(WireError::NoSuchDatabase),
                Err(denied) => Err(denied.into()),
            }
        }
    )?;
    let name = "[method]connection.execute";
    import!(
        sqlite,
        name,
        async |guest, this: This, sql: String, values: Vec<WireValue>| {
            let SqlConnection { database, session } = guest.table.get(&this)?;
            let (database, session) = (database.clone(), session.clone());
            guest.execute(&database, &session, sql, values).await
        }
    )
}

impl Guest {
    pub(crate) fn connect_to(
        &mut self,
        database: Object<Database>,
        memo: Memo,
    ) -> Result<Option<This>> {
        let Some(opened) = self
            .host
            .databases
            .read()
            .get(&database.grant().name)
            .cloned()
        else {
            return Ok(None);
        };
        let session = Arc::new(Session::new(opened, memo));
        self.tracker.register(Arc::clone(&session), &self.subject());
        self.sessions.retain(|session| session.strong_count() > 0);
        self.sessions.push(Arc::downgrade(&session));
        Ok(Some(self.table.push(SqlConnection { database, session })?))
    }

    /// An idle instance must not keep its label's other requests waiting.
    pub(crate) fn roll_back_transactions(&self) {
        for session in self.sessions.iter().filter_map(std::sync::Weak::upgrade) {
            if session.cut() {
                self.subject()
                    .warn("left a transaction open, which was rolled back", "");
            }
        }
    }

    async fn execute(
        &mut self,
        database: &Object<Database>,
        session: &Session,
        sql: String,
        values: Vec<WireValue>,
    ) -> Result<WireAnswer, WireError> {
        let (permit, own) = (
            self.tracker.access(database, "")?,
            self.subject().domain().limits,
        );
        // Only running it would tell what any other statement does.
        if !(sql.trim_start().get(..6)).is_some_and(|verb| verb.eq_ignore_ascii_case("select")) {
            self.tracker.note(Activity::Write);
        }
        let limits = Limits {
            deadline: self.deadline,
            memory: own.memory,
            storage: own.storage,
        };
        match session
            .execute(
                permit,
                sql,
                values.into_iter().map(Cell::from).collect(),
                limits,
            )
            .await
        {
            Ok(Answer { columns, rows }) => {
                let row = |cells: Vec<Cell>| WireRow {
                    values: cells.into_iter().map(WireValue::from).collect(),
                };
                Ok(WireAnswer {
                    columns,
                    rows: rows.into_iter().map(row).collect(),
                })
            }
            Err(SqlError::Store(error)) => {
                Err(WireError::Io(keyvalue::report(&self.subject(), error)))
            }
            Err(SqlError::Full(why)) => {
                self.subject().failed(
                    &format!("met a limit of {}: {why}", database.grant().site),
                    "",
                );
                Err(WireError::DatabaseFull)
            }
            Err(error) => Err(WireError::Io(error.to_string())),
        }
    }
}

impl From<Denied> for WireError {
    fn from(_: Denied) -> Self {
        Self::AccessDenied
    }
}

impl From<WireValue> for Cell {
    fn from(value: WireValue) -> Self {
        match value {
            WireValue::Integer(integer) => Self::Integer(integer),
            WireValue::Real(real) => Self::Real(real),
            WireValue::Text(text) => Self::Text(text.into()),
            WireValue::Blob(bytes) => Self::Blob(bytes),
            WireValue::Null => Self::Null,
        }
    }
}

impl From<Cell> for WireValue {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Integer(integer) => Self::Integer(integer),
            Cell::Real(real) => Self::Real(real),
            Cell::Text(bytes) => {
                Self::Text(String::from_utf8(bytes).unwrap_or_else(|broken| {
                    String::from_utf8_lossy(broken.as_bytes()).into_owned()
                }))
            }
            Cell::Blob(bytes) => Self::Blob(bytes),
            Cell::Null => Self::Null,
        }
    }
}
