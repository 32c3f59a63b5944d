//! One pooled connection to PostgreSQL, used from a thread that may block.

use std::cell::Cell;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use deadpool::managed::{self, Metrics, QueueMode, RecycleError, RecycleResult};
use deadpool_postgres::ClientWrapper;
use rusqlite::types::{Value, ValueRef};
use tokio::runtime::Runtime;
use tokio_postgres::Row;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::connector::Connector;
use super::failure::{ANSWER_WAIT, within};
use super::liveness::KEEP_ALIVE;
use crate::StoreError;
use crate::transaction::{Parameter, Transaction};

/// The store's workers, and a few more for the host's own threads.
const MAX_CONNECTIONS: usize = crate::MAX_WORKERS + 6;
/// A write is acknowledged only once it is on disk, whatever the server's default is.
const SETTINGS: &str = "SET search_path = difc;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// Like deadpool's pool, except that its callers block.
pub(super) struct Pool {
    connections: managed::Pool<Manager>,
    connect_wait: Duration,
    /// It has no thread of its own: whichever caller is waiting drives all of the connections, so
    /// a lone query never changes threads. None once the pool is dropped.
    runtime: Option<Runtime>,
}

/// Dropping a connection closes it, which ends its transaction and frees its locks. Only
/// [`Connection::release`] returns it to the pool.
pub(super) struct Connection {
    pool: Arc<Pool>,
    /// None once the connection has been released.
    client: Option<Object>,
    /// After a failure the connection refuses every statement, so nothing half done is committed.
    has_failed: Cell<bool>,
}

struct Manager(Arc<Connector>);

type Object = managed::Object<Manager>;

impl Pool {
    pub(super) fn new(connector: &Arc<Connector>) -> Result<Arc<Self>, StoreError> {
        let connections = managed::Pool::builder(Manager(connector.clone()))
            .max_size(MAX_CONNECTIONS)
            .queue_mode(QueueMode::Lifo)
            .build()
            .map_err(StoreError::unavailable)?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(StoreError::unavailable)?;
        Ok(Arc::new(Self {
            connections,
            connect_wait: connector.longest_wait(),
            runtime: Some(runtime),
        }))
    }

    /// A connection that has run `sql`.
    pub(super) fn start(self: &Arc<Self>, sql: &str) -> Result<Connection, StoreError> {
        let mut connection = self.get()?;
        let mut started = connection.execute(sql);
        if started.is_err() && connection.was_idle() {
            // An idle connection may have died unnoticed, and then the other idle ones have too.
            drop((connection, self.connections.retain(|_, _| false)));
            connection = self.get()?;
            started = connection.execute(sql);
        }
        started.map(|()| connection)
    }

    fn get(self: &Arc<Self>) -> Result<Connection, StoreError> {
        Ok(Connection {
            client: Some(self.block_on(within(self.connect_wait, self.connections.get()))?),
            pool: self.clone(),
            has_failed: Cell::new(false),
        })
    }

    fn block_on<T>(
        &self,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let runtime = self.runtime.as_ref().ok_or_else(StoreError::stopped)?;
        runtime.block_on(work)
    }
}

impl Connection {
    /// Runs one or more statements that have no parameters.
    pub(super) fn execute(&self, sql: &str) -> Result<(), StoreError> {
        self.wait(async |client| client.batch_execute(sql).await)
    }

    /// Returns the connection to the pool. It must hold no transaction and no lock.
    pub(super) fn release(mut self) {
        self.client = None;
    }

    fn was_idle(&self) -> bool {
        (self.client.as_ref()).is_some_and(|client| Object::metrics(client).recycle_count > 0)
    }

    fn wait<T>(
        &self,
        work: impl AsyncFnOnce(&Object) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, StoreError> {
        let client = self.client.as_ref().filter(|_| !self.has_failed.get());
        let client = client.ok_or_else(StoreError::stopped)?;
        (self.pool.block_on(within(ANSWER_WAIT, work(client))))
            .inspect_err(|_| self.has_failed.set(true))
    }
}

impl Transaction for Connection {
    fn run(
        &self,
        sql: &'static str,
        parameters: &[&dyn Parameter],
    ) -> Result<Vec<Vec<Value>>, StoreError> {
        let bound: Vec<_> = parameters.iter().map(|one| Bound(one.value())).collect();
        let bound: Vec<_> = bound.iter().map(|one| one as &(dyn ToSql + Sync)).collect();
        self.wait(async |client| {
            let statement = client.prepare_cached(&sql.replace('?', "$")).await?;
            let rows = client.query(&statement, &bound).await?;
            rows.iter().map(values).collect()
        })
    }

    fn next_sequence(&self) -> Result<i64, StoreError> {
        let next = (self as &dyn Transaction).first("SELECT nextval('clock')", &[])?;
        next.map(|(sequence,)| sequence)
            .ok_or_else(StoreError::stopped)
    }
}

impl managed::Manager for Manager {
    type Type = ClientWrapper;
    type Error = StoreError;

    async fn create(&self) -> Result<ClientWrapper, StoreError> {
        let client = self.0.connect().await?.client;
        client
            .batch_execute(&format!("{SETTINGS}; {KEEP_ALIVE}"))
            .await?;
        Ok(client)
    }

    async fn recycle(&self, client: &mut ClientWrapper, _: &Metrics) -> RecycleResult<StoreError> {
        match client.is_closed() {
            true => Err(RecycleError::message("it is closed")),
            false => Ok(()),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        drop(self.client.take().map(Object::take));
    }
}

impl Drop for Pool {
    /// The last owner may be an async task, where a runtime may not wait for its threads.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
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

/// A parameter in PostgreSQL's binary format.
#[derive(Debug)]
struct Bound<'a>(ValueRef<'a>);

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
