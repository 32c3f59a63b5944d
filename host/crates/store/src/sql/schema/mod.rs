//! The tables that the migrations made, and the SQL that the host needs for each.
//!
//! | Module | Job |
//! |---|---|
//! | `table` | One table's columns and keys |
//! | `search` | FTS5 tables |
//! | `bookkeeping` | The tables and triggers that the host adds to a view |

pub(super) mod bookkeeping;
mod search;
mod table;

use std::collections::HashMap;

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection};

pub(super) use search::{SearchIndex, searched_table, with_guarded_module};
pub(super) use table::Table;

use super::SqlError;
use super::language::math;

/// It starts the name of each of the host's own tables, whose numbers depend on other labels. SQL has
/// no way to spell a name without its characters, so refusing this one keeps all of them out of reach.
/// Unicode sets it aside for a program's own use.
pub(super) const MARK: char = '\u{fdd0}';

pub(super) struct Schema {
    pub(super) objects: Vec<Object>,
    /// Those whose rows are stored.
    pub(super) tables: Vec<Table>,
    pub(super) search_indexes: Vec<SearchIndex>,
    /// Places in `objects` and in `tables`, by name in lower case.
    object_numbers: HashMap<String, usize>,
    table_numbers: HashMap<String, usize>,
}

/// A table, an index, a view or a trigger.
#[derive(Clone, PartialEq)]
pub(super) struct Object {
    pub(super) kind: String,
    pub(super) name: String,
    /// The table that it belongs to, or its own name.
    pub(super) table: String,
    pub(super) sql: String,
}

impl Schema {
    pub(super) fn of_statements(statements: &[String]) -> Result<Self, SqlError> {
        let database = Connection::open_in_memory()?;
        math::install(&database)?;
        for statement in statements {
            refuse_mark(statement)?;
            define(&database, statement)?;
        }
        let objects = objects_of(&database)?;
        let (mut tables, mut indexing) = (Vec::new(), Vec::new());
        for object in objects.iter().filter(|object| object.kind == "table") {
            match search::content_of(object)? {
                Some(content) => indexing.push((object, content)),
                None => tables.push(Table::of(&database, object, tables.len())?),
            }
        }
        let lower = |name: &String| name.to_ascii_lowercase();
        let named = objects.iter().zip(0..);
        let mut schema = Self {
            // A trigger may have the name of a table.
            object_numbers: (named.collect::<Vec<_>>().into_iter().rev())
                .map(|(object, number)| (lower(&object.name), number))
                .collect(),
            table_numbers: (tables
                .iter()
                .map(|table| (lower(&table.name), table.number)))
            .collect(),
            search_indexes: Vec::new(),
            objects: objects.clone(),
            tables,
        };
        for (object, content) in indexing {
            let index = SearchIndex::of(&database, &schema, object, &content)?;
            schema.search_indexes.push(index);
        }
        Ok(schema)
    }

    /// What makes it, in order.
    pub(super) fn statements(&self) -> Vec<String> {
        (self.objects.iter().map(|object| object.sql.clone())).collect()
    }

    pub(super) fn object(&self, name: &str) -> Option<&Object> {
        (self.objects).get(*self.object_numbers.get(&name.to_ascii_lowercase())?)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Table> {
        (self.tables).get(*self.table_numbers.get(&name.to_ascii_lowercase())?)
    }

    pub(super) fn table(&self, number: usize) -> Result<&Table, SqlError> {
        self.tables.get(number).ok_or_else(SqlError::damaged)
    }

    /// Whether it is an FTS5 table.
    pub(super) fn is_search(&self, name: &str) -> bool {
        self.object(name).is_some_and(search::is_virtual)
    }

    /// Whether it is an FTS5 table, or the content of one.
    pub(super) fn is_searched(&self, name: &str) -> bool {
        let mut indexes = self.search_indexes.iter();
        self.is_search(name) || indexes.any(|index| index.content.eq_ignore_ascii_case(name))
    }
}

pub(super) fn refuse_mark(sql: &str) -> Result<(), SqlError> {
    match sql.contains(MARK) {
        true => Err(SqlError::sql(
            "the character U+FDD0 is reserved in a statement's text; pass it as a parameter",
        )),
        false => Ok(()),
    }
}

/// Runs one of a schema's statements. Like SQLite, it ignores whatever follows the first.
pub(super) fn define(database: &Connection, sql: &str) -> rusqlite::Result<()> {
    let statement = Batch::new(database, sql).next()?;
    statement.map_or(Ok(()), |mut statement| statement.execute([]).map(drop))
}

/// In an order in which they can be made. It leaves out the tables that SQLite makes by itself.
pub(super) fn objects_of(database: &Connection) -> rusqlite::Result<Vec<Object>> {
    let all = rows(
        database,
        "SELECT type, name, tbl_name, sql FROM main.sqlite_schema WHERE name NOT LIKE ? ESCAPE '!'
         ORDER BY type = 'trigger', type != 'table', rowid",
        "sqlite!_%",
    )?;
    let object = |(kind, name, table, sql)| Object {
        kind,
        name,
        table,
        sql,
    };
    let mut all: Vec<_> = all.into_iter().map(object).collect();
    let shadows: Vec<_> = all.iter().flat_map(search::shadow_tables).collect();
    all.retain(|object| !shadows.contains(&object.table));
    Ok(all)
}

fn rows<T>(database: &Connection, sql: &str, parameter: &str) -> rusqlite::Result<Vec<T>>
where
    T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
{
    let mut select = database.prepare_cached(sql)?;
    let rows = select.query_map([parameter], |row| row.try_into())?;
    rows.collect()
}

pub(super) fn join(items: impl IntoIterator<Item = String>, between: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(between)
}
