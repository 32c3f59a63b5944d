//! Running migrations as the untrusted code that they are: on a private copy of what one label
//! sees, with nothing else in reach, and within a guest's limits.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::StatementStatus;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

use super::Limits;
use super::script::Migration;
use crate::sql::guard::{MAX_VALUE_BYTES, REFUSED_FUNCTIONS};
use crate::sql::schema::NOTES;
use crate::sql::tables::Tables;
use crate::sql::{SqlError, costly, meter, row_work, words};

/// Room for SQLite's caches, and for a schema, under even the smallest limits.
const SPARE_BYTES: u64 = 8 << 20;
/// How long past its time the host waits for a row to end.
const GRACE: Duration = Duration::from_secs(1);

/// They look at the private copy, or change only how statements treat it.
const PRAGMAS_THAT_RUN: [&str; 12] = [
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "legacy_alter_table",
    "quick_check",
    "recursive_triggers",
    "table_info",
    "table_list",
    "table_xinfo",
];
/// They tune a file or a connection, and neither outlasts the migration.
const PRAGMAS_THAT_DO_NOTHING: [&str; 24] = [
    "analysis_limit",
    "application_id",
    "auto_vacuum",
    "automatic_index",
    "busy_timeout",
    "cache_size",
    "cache_spill",
    "defer_foreign_keys",
    "encoding",
    "fullfsync",
    "incremental_vacuum",
    "journal_mode",
    "journal_size_limit",
    "locking_mode",
    "mmap_size",
    "optimize",
    "page_size",
    "secure_delete",
    "synchronous",
    "temp_store",
    "trusted_schema",
    "user_version",
    "wal_autocheckpoint",
    "wal_checkpoint",
];

struct Sandbox {
    tables: Tables,
    limits: Limits,
    deadline: Instant,
    seen: Arc<Mutex<Seen>>,
}

/// What SQLite has asked leave for.
#[derive(Default)]
struct Seen {
    refusal: Option<String>,
    has_pattern: bool,
    /// Whether this file has turned foreign keys on.
    wants_foreign_keys: bool,
    /// The running migration's number, and the statement's offset in it.
    place: (usize, usize),
}

/// Gives the copy to `then`, which counts towards the same limits. The error may quote the rows in
/// `tables`, and where it happened may depend on them.
pub(super) fn run<T: Send + 'static>(
    tables: Tables,
    migrations: &Arc<[Migration]>,
    limits: Limits,
    then: fn(Tables) -> Result<T, SqlError>,
) -> Result<T, SqlError> {
    let seen = Arc::<Mutex<Seen>>::default();
    let sandbox = Sandbox {
        tables,
        limits,
        deadline: Instant::now() + limits.timeout,
        seen: seen.clone(),
    };
    let (all, (finish, finished)) = (migrations.clone(), mpsc::channel());
    // SQLite stops only between rows, so the host must be able to stop waiting.
    difc_system::threads::spawn("migration", move || {
        drop(finish.send(sandbox.run(&all, then)))
    })
    .map_err(|cause| SqlError::Sql(cause.to_string()))?;
    let cause = match finished.recv_timeout(limits.timeout + GRACE) {
        Ok(Ok(migrated)) => return Ok(migrated),
        Ok(Err(SqlError::Late)) | Err(RecvTimeoutError::Timeout) => limits.too_slow(),
        Ok(Err(cause)) => cause.to_string(),
        Err(RecvTimeoutError::Disconnected) => return Err(SqlError::damaged()),
    };
    let (number, offset) = seen.lock().place;
    Err(SqlError::Sql(match migrations.get(number) {
        Some(migration) => format!("{}: {cause}", migration.place(offset)),
        None => cause,
    }))
}

impl Sandbox {
    fn run<T>(
        mut self,
        migrations: &[Migration],
        then: fn(Tables) -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        let memory = self.confine()?;
        costly::prepare_thread();
        self.tables.guard.state().deadline = Some(self.deadline);
        meter::within(memory, || {
            for (number, migration) in migrations.iter().enumerate() {
                self.run_file(number, migration)?;
            }
            self.seen.lock().place = (migrations.len(), 0);
            self.tables.guard.state().deadline = None;
            then(self.tables)
        })
    }

    /// Returns how much memory the migrations may use.
    fn confine(&mut self) -> Result<usize, SqlError> {
        let database = &mut self.tables.database;
        let watchers: Vec<String> = database
            .prepare("SELECT name FROM sqlite_temp_schema WHERE type = 'trigger'")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        for name in watchers {
            database.execute_batch(&format!("DROP TRIGGER temp.{}", words::quoted(&name)))?;
        }
        let (pages, page_bytes): (u32, u32) = database.query_row(
            "SELECT * FROM pragma_page_count, pragma_page_size",
            [],
            |row| row.try_into(),
        )?;
        // A rebuild holds a table twice, and may sort all of it for an index.
        let room = 2 * u64::from(pages) * u64::from(page_bytes) + SPARE_BYTES;
        let most_pages = u64::from(pages) + (room + self.limits.storage) / u64::from(page_bytes);
        // Temporary tables and sorts stay in memory, where they are counted.
        database.execute_batch(&format!(
            "DROP TABLE temp.\"{NOTES}\"; PRAGMA temp_store = MEMORY; PRAGMA max_page_count = {most_pages}"
        ))?;
        database.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        // One INSERT may hold all of a table's first rows. Memory bounds its program.
        database.set_limit(Limit::SQLITE_LIMIT_VDBE_OP, i32::MAX)?;
        let seen = self.seen.clone();
        database.authorizer(Some(move |context: AuthContext<'_>| {
            seen.lock().authorize(context.action)
        }))?;
        Ok(self.limits.memory.saturating_add(room as usize))
    }

    fn run_file(&self, number: usize, migration: &Migration) -> Result<(), SqlError> {
        self.seen.lock().wants_foreign_keys = false;
        for (offset, sql) in migration.statements() {
            self.seen.lock().place = (number, offset);
            if Instant::now() > self.deadline {
                return Err(SqlError::Late);
            }
            self.run_statement(sql)?;
        }
        if !self.tables.database.is_autocommit() {
            self.tables.database.execute_batch("COMMIT")?;
        }
        Ok(())
    }

    fn run_statement(&self, sql: &str) -> Result<(), SqlError> {
        let database = &self.tables.database;
        let words = || words::tokens(sql, 0).filter(|token| !token.is_comment());
        let verb = words().next().map(|verb| verb.text.to_ascii_uppercase());
        let verb = verb.as_deref().unwrap_or_default();
        if verb == "VACUUM" {
            return match words().any(|word| word.is("INTO")) {
                true => Err(SqlError::Sql("VACUUM INTO is not supported".to_owned())),
                false => Ok(()),
            };
        }
        // Under foreign keys, the DROP TABLE of a rebuild would delete the table's children.
        let follows_keys =
            self.seen.lock().wants_foreign_keys && ["DELETE", "UPDATE", "WITH"].contains(&verb);
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, follows_keys)?;
        self.seen.lock().has_pattern = false;
        let mut largest = MAX_VALUE_BYTES;
        let outcome = database.prepare(sql).and_then(|mut statement| {
            let has_pattern = self.seen.lock().has_pattern;
            let bytes = statement.get_status(StatementStatus::MemUsed);
            largest = match verb {
                // SQLite tries a new CHECK on the rows in a program that it does not list.
                "ALTER" => row_work::largest_value_by_words(words()),
                _ => row_work::largest_value(database, sql, bytes, has_pattern)?,
            };
            database.set_limit(Limit::SQLITE_LIMIT_LENGTH, largest)?;
            let mut rows = statement.raw_query();
            while rows.next()?.is_some() {}
            Ok(())
        });
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        outcome.map_err(|error| row_work::explain(self.explain(error), largest))
    }

    fn explain(&self, error: rusqlite::Error) -> SqlError {
        let mut seen = self.seen.lock();
        if let rusqlite::Error::SqlInputError { offset, .. } = &error {
            seen.place.1 += usize::try_from(*offset).unwrap_or(0);
        }
        match (seen.refusal.take(), error.sqlite_error_code()) {
            (Some(refusal), _) => SqlError::Sql(refusal),
            (_, Some(rusqlite::ErrorCode::DiskFull)) => {
                SqlError::Sql(format!("{}, or the disk is full", self.limits.too_large()))
            }
            _ => (self.tables.guard.state().refusal.take()).unwrap_or_else(|| error.into()),
        }
    }
}

impl Seen {
    fn authorize(&mut self, action: AuthAction<'_>) -> Authorization {
        let refused = match action {
            AuthAction::Pragma {
                pragma_name,
                pragma_value,
            } => match pragma_name.to_ascii_lowercase().as_str() {
                "foreign_keys" => {
                    if let Some(value) = pragma_value.map(str::to_ascii_lowercase) {
                        self.wants_foreign_keys = ["1", "on", "true", "yes"].contains(&&*value);
                    }
                    return Authorization::Ignore;
                }
                name if PRAGMAS_THAT_DO_NOTHING.contains(&name) => return Authorization::Ignore,
                name if PRAGMAS_THAT_RUN.contains(&name) => return Authorization::Allow,
                name => format!("PRAGMA {name} is"),
            },
            AuthAction::Read { table_name, .. } if is_refused_table(table_name) => {
                format!("{table_name} is")
            }
            AuthAction::Function { function_name }
                if REFUSED_FUNCTIONS.contains(&function_name) =>
            {
                format!("{function_name} is")
            }
            AuthAction::Function { function_name } => {
                self.has_pattern |= row_work::takes_pattern(function_name);
                return Authorization::Allow;
            }
            AuthAction::AlterTable { .. }
            | AuthAction::Analyze { .. }
            | AuthAction::CreateIndex { .. }
            | AuthAction::CreateTable { .. }
            | AuthAction::CreateTempIndex { .. }
            | AuthAction::CreateTempTable { .. }
            | AuthAction::CreateTempTrigger { .. }
            | AuthAction::CreateTempView { .. }
            | AuthAction::CreateTrigger { .. }
            | AuthAction::CreateView { .. }
            | AuthAction::Delete { .. }
            | AuthAction::DropIndex { .. }
            | AuthAction::DropTable { .. }
            | AuthAction::DropTempIndex { .. }
            | AuthAction::DropTempTable { .. }
            | AuthAction::DropTempTrigger { .. }
            | AuthAction::DropTempView { .. }
            | AuthAction::DropTrigger { .. }
            | AuthAction::DropView { .. }
            | AuthAction::Insert { .. }
            | AuthAction::Read { .. }
            | AuthAction::Recursive
            | AuthAction::Reindex { .. }
            | AuthAction::Savepoint { .. }
            | AuthAction::Select
            | AuthAction::Transaction { .. }
            | AuthAction::Update { .. } => return Authorization::Allow,
            AuthAction::CreateVtable { .. } => "virtual tables, such as FTS, are".to_owned(),
            // SQLite gives no name for a file that an expression names.
            AuthAction::Attach { .. }
            | AuthAction::Unknown {
                code: rusqlite::ffi::SQLITE_ATTACH,
                ..
            } => "ATTACH is".to_owned(),
            _ => "that statement is".to_owned(),
        };
        self.refusal = Some(format!("{refused} not supported"));
        Authorization::Deny
    }
}

fn is_refused_table(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let pragma = name.strip_prefix("pragma_");
    name == "dbstat" || pragma.is_some_and(|pragma| !PRAGMAS_THAT_RUN.contains(&pragma))
}
