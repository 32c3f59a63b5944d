//! `fermyon:spin/sqlite@2.0.0` and `spin:sqlite/sqlite@3.0.0`, to which 3.1.0 adds async functions.

use difc_resources::objects::{Error, execute_sql};
use difc_store::sql::{Answer, Cell, GuardedSession, SavedSession};
use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Linker, LinkerInstance, Lower, Resource};

use super::answers::Unread;
use crate::Guest;
use crate::functions::functions;
use crate::link::{held, resource};
use crate::tasks::HeapSize;

type This = Resource<GuardedSession>;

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

#[derive(ComponentType, Lift, Lower)]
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

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
enum WireError {
    #[component(name = "no-such-database")]
    NoSuchDatabase,
    #[component(name = "access-denied")]
    AccessDenied,
    /// It never occurs, since a handle that is not valid traps.
    #[component(name = "invalid-connection")]
    InvalidConnection,
    #[component(name = "database-full")]
    DatabaseFull,
    #[component(name = "io")]
    Io(String),
}

pub(crate) fn link_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    link_connection(&mut linker.instance(name)?)
}

pub(crate) fn link_3(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    link_counting_connection(&mut linker.instance(name)?)
}

#[rustfmt::skip]
pub(crate) fn link_3_1(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut sqlite = linker.instance(name)?;
    link_counting_connection(&mut sqlite)?;
    held!(sqlite, "[static]connection.open-async", async |guest, name: String| open(guest, &name)?)?;
    held!(sqlite, "[method]connection.execute-async", async |guest, this: This, sql: String, values: Vec<WireValue>| {
        match execute(guest, this, sql, values).await? {
            Ok(WireAnswer { columns, rows }) => {
                Ok((guest.calls.keep_result(&columns)?, columns, Unread::new(guest, rows)?))
            }
            Err(error) => Err(WireError::from(error)),
        }
    }, then |accessor, answer| match answer {
        Ok((_charge, columns, rows)) => {
            let (rows, outcome) = rows.open::<WireError>(accessor, Ok(()))?;
            Ok((columns, rows, outcome))
        }
        Err(error) => Err(error),
    })?;
    // These wait their turn too, so that they count the statements that were sent before them.
    held!(sqlite, "[method]connection.last-insert-rowid-async", async |guest, this: This| {
        guest.table.get(&this)?.counts().last_rowid
    })?;
    held!(sqlite, "[method]connection.changes-async", async |guest, this: This| {
        guest.table.get(&this)?.counts().changes
    })
}

fn link_counting_connection(sqlite: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    link_connection(sqlite)?;
    functions! { sqlite, WireError;
        "[method]connection.last-insert-rowid" => infallible |guest, this: This| {
            guest.table.get(&this)?.counts().last_rowid
        }
        "[method]connection.changes" => infallible |guest, this: This| {
            guest.table.get(&this)?.counts().changes
        }
    }
    Ok(())
}

fn link_connection(sqlite: &mut LinkerInstance<'_, Guest>) -> Result<()> {
    resource::<GuardedSession>(sqlite, "connection")?;
    functions! { sqlite, WireError;
        "[static]connection.open" => infallible |guest, name: String| { open(guest, &name)? }
        "[method]connection.execute" => async |guest, this: This, sql: String, values: Vec<WireValue>| {
            Ok(execute(guest, this, sql, values).await??)
        }
    }
    Ok(())
}

fn open(guest: &mut Guest, name: &str) -> Result<Result<This, WireError>> {
    Ok(match open_session(guest, name) {
        Ok(session) => Ok(guest.table.push(session)?),
        Err(error) => Err(error),
    })
}

fn open_session(guest: &mut Guest, name: &str) -> Result<GuardedSession, WireError> {
    let granted = guest.subject().database(name).map_err(Error::from)?;
    let (databases, saved) = (guest.host.databases.read(), SavedSession::default());
    let session = (guest.sessions).open(&databases, granted, saved, &guest.tracker);
    session.ok_or(WireError::NoSuchDatabase)
}

async fn execute(
    guest: &mut Guest,
    this: This,
    sql: String,
    values: Vec<WireValue>,
) -> Result<Result<WireAnswer, Error>> {
    let (session, values) = (guest.table.get(&this)?, values.into_iter().map(Cell::from));
    let answer = execute_sql(
        session,
        &guest.tracker,
        sql,
        values.collect(),
        guest.deadline(),
    );
    Ok(answer.await.map(WireAnswer::from))
}

impl HeapSize for WireValue {
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Blob(bytes) => bytes.len(),
            Self::Integer(_) | Self::Real(_) | Self::Null => 0,
        }
    }
}

impl HeapSize for WireRow {
    fn heap_bytes(&self) -> usize {
        self.values.heap_bytes()
    }
}

impl From<Error> for WireError {
    fn from(error: Error) -> Self {
        match error {
            Error::Full => Self::DatabaseFull,
            error => error.into_text().map_or(Self::AccessDenied, Self::Io),
        }
    }
}

impl From<Answer> for WireAnswer {
    fn from(Answer { columns, rows }: Answer) -> Self {
        let row = |cells: Vec<Cell>| WireRow {
            values: cells.into_iter().map(WireValue::from).collect(),
        };
        let rows = rows.into_iter().map(row).collect();
        Self { columns, rows }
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
            Cell::Text(bytes) => Self::Text(String::from_utf8_lossy(&bytes).into_owned()),
            Cell::Blob(bytes) => Self::Blob(bytes),
            Cell::Null => Self::Null,
        }
    }
}
