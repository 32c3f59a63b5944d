//! Running a migration's statement as the untrusted code that it is: on a private copy of some
//! rows, with nothing else in reach, and within a guest's limits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{OptionalExtension, StatementStatus};

use super::Limits;
use crate::sql::SqlError;
use crate::sql::language::guard::{Guard, MAX_VALUE_BYTES, REFUSED_FUNCTIONS};
use crate::sql::language::statement::PRAGMAS;
use crate::sql::language::{costly, meter, row_work, words};
use crate::sql::pages::{PAGE_BYTES, PagedConnection, Pages};

/// Room for SQLite's caches, and for a schema, under even the smallest limits.
const SPARE_BYTES: u64 = 8 << 20;

/// Beside an app's own. They look at the private copy, or change only how statements treat it.
const PRAGMAS_THAT_RUN: [&str; 4] = [
    "integrity_check",
    "legacy_alter_table",
    "quick_check",
    "recursive_triggers",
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

pub(super) struct Sandbox {
    pub(super) database: PagedConnection,
    guard: Guard,
    limits: Limits,
    deadline: Instant,
    /// How much a statement may allocate.
    memory: usize,
    asked: Arc<Mutex<Asked>>,
}

/// What SQLite has asked leave for.
#[derive(Default)]
struct Asked {
    refusal: Option<String>,
    uses: Uses,
    /// Whether this file has turned foreign keys on.
    wants_foreign_keys: bool,
    /// Where in its statement the last error was.
    offset: usize,
}

/// What one statement, and the triggers that it fires, may do.
#[derive(Clone, Default)]
pub(super) struct Uses {
    pub(super) reads: BTreeSet<String>,
    pub(super) writes: BTreeSet<String>,
    /// Those that it sets.
    pub(super) columns: BTreeSet<String>,
    /// The table that it makes, drops, alters or indexes.
    pub(super) defines: Option<String>,
    pub(super) random: bool,
    pub(super) follows_keys: bool,
    pattern: bool,
    /// SQLite does not give the schema's spelling of a table of which no column is read.
    reads_as_written: Vec<String>,
}

impl Sandbox {
    /// `fill` runs first, with no limits.
    pub(super) fn open(
        pages: &Pages,
        limits: Limits,
        fill: impl FnOnce(&PagedConnection) -> Result<(), SqlError>,
    ) -> Result<Self, SqlError> {
        let mut database = PagedConnection::open(pages)?;
        let guard = Guard::install(&mut database)?;
        costly::prepare_thread();
        fill(&database)?;
        // A rebuild holds a table twice, and may sort all of it for an index.
        let room = 2 * pages.bytes() + SPARE_BYTES;
        let most_pages = (pages.bytes() + room + limits.storage) / PAGE_BYTES;
        database.execute_batch(&format!("PRAGMA max_page_count = {most_pages}"))?;
        // One INSERT may hold all of a table's first rows. Memory bounds its program.
        database.set_limit(Limit::SQLITE_LIMIT_VDBE_OP, i32::MAX)?;
        let asked = Arc::<Mutex<Asked>>::default();
        let judge = asked.clone();
        database.authorizer(Some(move |context: AuthContext<'_>| {
            judge.lock().authorize(context.action)
        }))?;
        Ok(Self {
            database,
            guard,
            limits,
            deadline: Instant::now() + limits.timeout,
            memory: limits.memory.saturating_add(room as usize),
            asked,
        })
    }

    pub(super) fn begin_file(&self) {
        self.asked.lock().wants_foreign_keys = false;
    }

    /// Where in its statement the last error was.
    pub(super) fn error_offset(&self) -> usize {
        self.asked.lock().offset
    }

    /// What a SELECT would use. It does not run.
    pub(super) fn uses_of(&self, select: &str) -> Result<Uses, SqlError> {
        self.asked.lock().uses = Uses::default();
        self.confined(|| self.database.prepare(select).map(drop))?;
        self.take_uses()
    }

    /// `before` is told what the statement uses, when that has yet to run.
    pub(super) fn run(
        &self,
        sql: &str,
        before: impl FnOnce(Uses) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let database = &self.database;
        let words = || words::tokens(sql, 0).filter(|token| !token.is_comment());
        let verb = words().next().map(|verb| verb.text.to_ascii_uppercase());
        let verb = verb.as_deref().unwrap_or_default();
        if Instant::now() > self.deadline {
            return Err(SqlError::Late);
        } else if verb == "VACUUM" {
            return match words().any(|word| word.is("INTO")) {
                true => Err(SqlError::sql("VACUUM INTO is not supported")),
                false => Ok(()),
            };
        }
        // Under foreign keys, the DROP TABLE of a rebuild would delete the table's children.
        let follows_keys =
            self.asked.lock().wants_foreign_keys && ["DELETE", "UPDATE", "WITH"].contains(&verb);
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, follows_keys)?;
        self.asked.lock().uses = Uses::default();
        let mut statement = self.confined(|| database.prepare(sql))?;
        let uses = self.take_uses()?;
        let bytes = statement.get_status(StatementStatus::MemUsed);
        let largest = match verb {
            // SQLite tries a new CHECK on the rows in a program that it does not list.
            "ALTER" => row_work::largest_value_by_words(words()),
            _ => self.confined(|| row_work::largest_value(database, sql, bytes, uses.pattern))?,
        };
        before(Uses {
            follows_keys,
            ..uses
        })?;
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, largest)?;
        let outcome = self.confined(|| {
            let mut rows = statement.raw_query();
            while rows.next()?.is_some() {}
            Ok(())
        });
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        outcome.map_err(|error| row_work::explain(error, largest))
    }

    fn take_uses(&self) -> Result<Uses, SqlError> {
        let mut uses = std::mem::take(&mut self.asked.lock().uses);
        let select =
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE";
        for written in std::mem::take(&mut uses.reads_as_written) {
            let name =
                (self.database.prepare_cached(select)?).query_row([written], |row| row.get(0));
            uses.reads.extend(name.optional()?);
        }
        Ok(uses)
    }

    fn confined<T>(&self, work: impl FnOnce() -> rusqlite::Result<T>) -> Result<T, SqlError> {
        self.guard.state().deadline = Some(self.deadline);
        let outcome = meter::within(self.memory, work);
        self.guard.state().deadline = None;
        outcome.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: rusqlite::Error) -> SqlError {
        let mut asked = self.asked.lock();
        if let rusqlite::Error::SqlInputError { offset, .. } = &error {
            asked.offset = usize::try_from(*offset).unwrap_or(0);
        }
        match (asked.refusal.take(), error.sqlite_error_code()) {
            (Some(refusal), _) => SqlError::Sql(refusal),
            (_, Some(rusqlite::ErrorCode::DiskFull)) => SqlError::Sql(self.limits.too_large()),
            _ => (self.guard.state().refusal.take()).unwrap_or_else(|| error.into()),
        }
    }
}

impl Asked {
    fn note(&mut self, action: &AuthAction<'_>) {
        let uses = &mut self.uses;
        match *action {
            AuthAction::Read {
                table_name,
                column_name: "",
            } => uses.reads_as_written.push(table_name.to_owned()),
            AuthAction::Read { table_name, .. } => drop(uses.reads.insert(table_name.to_owned())),
            AuthAction::Update {
                table_name,
                column_name,
            } => {
                uses.writes.insert(table_name.to_owned());
                uses.columns.insert(column_name.to_owned());
            }
            AuthAction::Insert { table_name } | AuthAction::Delete { table_name } => {
                uses.writes.insert(table_name.to_owned());
            }
            AuthAction::AlterTable { table_name, .. }
            | AuthAction::CreateIndex { table_name, .. }
            | AuthAction::CreateTable { table_name }
            | AuthAction::DropTable { table_name }
            | AuthAction::DropVtable { table_name, .. } => {
                uses.defines.get_or_insert_with(|| table_name.to_owned());
            }
            AuthAction::Function { function_name } => {
                uses.pattern |= row_work::takes_pattern(function_name);
                uses.random |= ["random", "randomblob"].contains(&function_name);
            }
            _ => {}
        }
    }

    fn authorize(&mut self, action: AuthAction<'_>) -> Authorization {
        self.note(&action);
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
                // FTS5 asks for these. No file of a migration's lasts, so they tell nothing.
                "data_version" | "page_size" if pragma_value.is_none() => {
                    return Authorization::Allow;
                }
                name if PRAGMAS_THAT_DO_NOTHING.contains(&name) => return Authorization::Ignore,
                name if pragma_runs(name) => return Authorization::Allow,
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
            AuthAction::CreateVtable { module_name, .. }
                if !module_name.eq_ignore_ascii_case("fts5") =>
            {
                "virtual tables other than FTS5's are".to_owned()
            }
            AuthAction::AlterTable { .. }
            | AuthAction::Analyze { .. }
            | AuthAction::CreateIndex { .. }
            | AuthAction::CreateTable { .. }
            | AuthAction::CreateTrigger { .. }
            | AuthAction::CreateView { .. }
            | AuthAction::CreateVtable { .. }
            | AuthAction::DropVtable { .. }
            | AuthAction::Function { .. }
            | AuthAction::Delete { .. }
            | AuthAction::DropIndex { .. }
            | AuthAction::DropTable { .. }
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

fn pragma_runs(name: &str) -> bool {
    PRAGMAS.contains(&name) || PRAGMAS_THAT_RUN.contains(&name)
}

fn is_refused_table(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let pragma = name.strip_prefix("pragma_");
    name == "dbstat" || pragma.is_some_and(|pragma| !pragma_runs(pragma))
}
