//! One connection to PostgreSQL, used from a thread that may block.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use bytes::BytesMut;
use rusqlite::types::{Value, ValueRef};
use tokio::runtime::Runtime;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Row, Statement};

use super::StoreError;
use super::dial::{Connector, within};
use crate::transaction::{Parameter, Transaction};

const ANSWER_WAIT: Duration = Duration::from_secs(15);
/// A write is acknowledged only once it is on disk, whatever the server's default is.
const SETTINGS: &str = "SET search_path = difc;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) struct Connection {
    /// It drives the connection only while its user waits. None once dropped.
    runtime: Option<Runtime>,
    client: tokio_postgres::Client,
    statements: RefCell<HashMap<&'static str, Statement>>,
    /// After a failure it is not used again, which also rolls its transaction back.
    has_failed: Cell<bool>,
}

#[derive(Debug)]
struct Bound<'a>(ValueRef<'a>);

impl Connection {
    pub(super) fn connect(connector: &Connector) -> Result<Self, StoreError> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.map_err(|cause| StoreError::Unavailable(cause.to_string()))?;
        let (client, link) = match runtime.block_on(connector.dial()) {
            Ok(connected) => connected,
            Err(cause) => {
                runtime.shutdown_background();
                return Err(cause);
            }
        };
        runtime.spawn(link);
        let client = Self {
            runtime: Some(runtime),
            client,
            statements: RefCell::default(),
            has_failed: Cell::new(false),
        };
        client.batch(SETTINGS).map(|()| client)
    }

    pub(super) fn batch(&self, sql: &str) -> Result<(), StoreError> {
        self.wait(self.client.batch_execute(sql))
    }

    fn wait<T>(
        &self,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, StoreError> {
        let runtime = self
            .runtime
            .as_ref()
            .filter(|_| !self.has_failed.get())
            .ok_or_else(StoreError::stopped)?;
        runtime
            .block_on(within(ANSWER_WAIT, work))
            .inspect_err(|_| self.has_failed.set(true))
    }

    fn prepared(&self, sql: &'static str) -> Result<Statement, StoreError> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.wait(self.client.prepare(&sql.replace('?', "$")))?;
        self.statements.borrow_mut().insert(sql, statement.clone());
        Ok(statement)
    }
}

impl Transaction for Connection {
    fn run(
        &self,
        sql: &'static str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<Vec<Value>>, StoreError> {
        let parameters: Vec<_> = parameters
            .iter()
            .map(|parameter| Bound(parameter.value()))
            .collect();
        let parameters: Vec<_> = parameters
            .iter()
            .map(|value| value as &(dyn ToSql + Sync))
            .collect();
        let rows = self.wait(self.client.query(&self.prepared(sql)?, &parameters))?;
        rows.iter()
            .map(values)
            .collect::<Result<_, _>>()
            .map_err(|cause| StoreError::Unavailable(cause.to_string()))
    }

    fn next_sequence(&self) -> Result<i64, StoreError> {
        let next = (self as &dyn Transaction).first("SELECT nextval('clock')", &[])?;
        next.map(|(sequence,)| sequence)
            .ok_or_else(StoreError::stopped)
    }
}

impl Drop for Connection {
    /// The last owner may be an async task, where a runtime may not wait for its threads.
    fn drop(&mut self) {
        self.runtime
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}

fn values(row: &Row) -> Result<Vec<Value>, tokio_postgres::Error> {
    let value = |(at, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::INT4 => row.try_get::<_, Option<i32>>(at).map(Value::from),
        Type::INT8 => row.try_get::<_, Option<i64>>(at).map(Value::from),
        Type::TEXT => row.try_get::<_, Option<String>>(at).map(Value::from),
        _ => row.try_get::<_, Option<Vec<u8>>>(at).map(Value::from),
    };
    row.columns().iter().enumerate().map(value).collect()
}

impl ToSql for Bound<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        match self.0 {
            ValueRef::Null => return Ok(IsNull::Yes),
            ValueRef::Integer(integer) => out.extend_from_slice(&integer.to_be_bytes()),
            ValueRef::Real(real) => out.extend_from_slice(&real.to_be_bytes()),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => out.extend_from_slice(bytes),
        }
        Ok(IsNull::No)
    }

    fn accepts(kind: &Type) -> bool {
        [Type::INT8, Type::TEXT, Type::BYTEA].contains(kind)
    }

    to_sql_checked!();
}
