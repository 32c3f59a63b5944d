//! One table's columns and keys.

use std::sync::OnceLock;

use rusqlite::{Connection, OptionalExtension};

use super::bookkeeping;
use super::{Object, join, rows, search};
use crate::sql::SqlError;
use crate::sql::cell::{Cell, Key, Row, decode, encode};
use crate::sql::language::words::{self, quoted};

const ROWID_NAMES: [&str; 3] = ["rowid", "_rowid_", "oid"];

pub(crate) struct Table {
    pub(crate) name: String,
    /// Its place in the schema.
    pub(crate) number: usize,
    /// As `*` lists them.
    pub(crate) all_columns: Vec<Column>,
    /// The names of those that are not generated, whose values are stored.
    pub(crate) columns: Vec<String>,
    /// A name for its row id, if it has one.
    pub(crate) rowid: Option<String>,
    /// Whether that is one of `columns`.
    pub(crate) has_id_column: bool,
    /// Places in `columns`. Empty if the key is the row id.
    pub(crate) primary: Vec<usize>,
    pub(crate) indexes: Vec<Index>,
    /// Whether it is an FTS5 table that holds its own text.
    pub(crate) is_search: bool,
    sql: OnceLock<TableSql>,
}

pub(crate) struct Column {
    pub(crate) name: String,
    /// Its affinity, its collation, and its default or its formula, with no constraint.
    pub(crate) definition: String,
    /// Its default, if it is NOT NULL.
    pub(super) instead_of_null: Option<String>,
}

/// A foreign key.
pub(crate) struct Reference {
    pub(crate) parent: String,
    /// True if the row `c` refers to the row `p`.
    pub(crate) condition: String,
}

pub(crate) struct Index {
    pub(crate) parts: Vec<IndexPart>,
    pub(crate) condition: Option<String>,
    pub(crate) is_unique: bool,
}

pub(crate) struct IndexPart {
    /// A quoted column, or an expression in parentheses.
    pub(crate) sql: String,
    pub(crate) collation: String,
}

/// Statements that run once for each row. Those that take a key take [`Table::key_values`].
pub(crate) struct TableSql {
    /// Gives the row id, or null, and then the stored columns.
    pub(crate) select: String,
    pub(crate) insert: String,
    /// By the row id, and by the primary key.
    select_one: [String; 2],
    delete: [String; 2],
    pub(crate) rivals: bookkeeping::RivalSql,
}

impl Table {
    pub(crate) fn of(
        database: &Connection,
        object: &Object,
        number: usize,
    ) -> Result<Self, SqlError> {
        let (name, is_search) = (object.name.as_str(), search::is_virtual(object));
        let written = words::split(&object.sql);
        let from_list = written.iter().position(|word| word.is("("));
        let list = from_list.and_then(|at| words::list(written.get(at..)?));
        let (definitions, options) = list.unwrap_or_default();
        let has_option = |option| options.iter().any(|word| word.is(option));
        let select = "SELECT name, type, dflt_value, pk, hidden > 0 FROM pragma_table_xinfo(?) WHERE hidden != 1";
        let all: Vec<(String, String, Option<String>, u32, bool)> = rows(database, select, name)?;
        let mut all_columns = Vec::new();
        for (at, (column, declared, default, _, is_generated)) in all.iter().enumerate() {
            let value = match (is_generated, default) {
                (true, _) => format!("AS {}", formula(&object.sql, definitions.get(at).copied())),
                (false, Some(word)) if words::split(word).len() == 1 => format!("DEFAULT {word}\n"),
                (false, Some(expression)) => format!("DEFAULT ({expression}\n)"),
                (false, None) => String::new(),
            };
            let (_, collation, is_required, ..) =
                database.column_metadata(None, name, column.as_str())?;
            let collation =
                collation.map_or("BINARY".into(), |name| name.to_string_lossy().into_owned());
            let affinity = affinity(declared, has_option("STRICT"));
            all_columns.push(Column {
                name: column.clone(),
                instead_of_null: default
                    .as_deref()
                    .filter(|_| is_required)
                    .map(default_value),
                definition: format!("{affinity} COLLATE {} {value}", quoted(&collation)),
            });
        }
        let stored: Vec<_> = all
            .iter()
            .filter(|(.., is_generated)| !is_generated)
            .collect();
        let in_key = (0..).zip(&stored).filter(|(_, (.., place, _))| *place > 0);
        let mut table = Self {
            name: name.to_owned(),
            number,
            all_columns,
            columns: stored.iter().map(|(column, ..)| column.clone()).collect(),
            rowid: None,
            has_id_column: false,
            primary: in_key.map(|(at, _)| at).collect(),
            indexes: Vec::new(),
            is_search,
            sql: OnceLock::new(),
        };
        let select = "SELECT name, \"unique\", origin = 'pk' FROM pragma_index_list(?)";
        let indexes: Vec<(String, bool, bool)> = rows(database, select, name)?;
        for (index, is_unique, _) in &indexes {
            table.indexes.push(Index::of(database, index, *is_unique)?);
        }
        if !has_option("WITHOUT") {
            table.find_rowid(indexes.iter().any(|(.., is_primary)| *is_primary))?;
        }
        Ok(table)
    }

    /// A primary key that has no index of its own is the row id.
    fn find_rowid(&mut self, has_key_index: bool) -> Result<(), SqlError> {
        let id_column = self.primary.pop_if(|_| !has_key_index);
        let id_column = id_column.and_then(|at| self.columns.get(at));
        let alias = ROWID_NAMES
            .into_iter()
            .find(|alias| !self.has_column(alias));
        let rowid = id_column.map(String::as_str).or(alias).ok_or_else(|| {
            SqlError::Sql(format!(
                "the table `{}` hides every name of its row id",
                self.name
            ))
        })?;
        self.indexes.push(Index {
            parts: vec![IndexPart {
                sql: quoted(rowid),
                collation: "BINARY".to_owned(),
            }],
            condition: None,
            is_unique: true,
        });
        (self.has_id_column, self.rowid) = (id_column.is_some(), Some(rowid.to_owned()));
        Ok(())
    }

    pub(crate) fn references(&self, database: &Connection) -> Result<Vec<Reference>, SqlError> {
        let select = "SELECT k.\"table\", group_concat(printf('p.\"%w\" = c.\"%w\"',
                ifnull(k.\"to\", (SELECT name FROM pragma_table_info(k.\"table\") WHERE pk = k.seq + 1)), k.\"from\"), ' AND ')
            FROM pragma_foreign_key_list(?) AS k GROUP BY k.id";
        let all = rows(database, select, &self.name)?.into_iter();
        Ok(all
            .map(|(parent, condition)| Reference { parent, condition })
            .collect())
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        (self.all_columns.iter()).any(|column| column.name.eq_ignore_ascii_case(name))
    }

    pub(crate) fn is_rowid(&self, name: &str) -> bool {
        let is_it = |other: &str| other.eq_ignore_ascii_case(name);
        let is_alias = ROWID_NAMES.into_iter().any(is_it) && !self.has_column(name);
        (self.rowid.as_deref()).is_some_and(|rowid| is_it(rowid) || is_alias)
    }

    pub(crate) fn path(&self) -> String {
        format!("main.{}", quoted(&self.name))
    }

    /// The row id if it is not one of `columns`.
    pub(crate) fn hidden_rowid(&self) -> Option<&String> {
        self.rowid.as_ref().filter(|_| !self.has_id_column)
    }

    /// SQL for a row's key. `row` is a prefix such as `NEW.`.
    pub(crate) fn key_sql(&self, row: &str) -> String {
        let primary = self
            .primary_columns()
            .map(|column| format!(", {row}{column}"));
        format!(
            "difc_key({}{})",
            self.rowid_sql(row),
            primary.collect::<String>()
        )
    }

    pub(crate) fn key_of(&self, row: &Row) -> Result<Vec<u8>, SqlError> {
        let primary = self.primary.iter().filter_map(|at| row.cells.get(*at));
        encode(&Key::of(row.rowid, primary.cloned()))
    }

    pub(crate) fn sql(&self) -> &TableSql {
        self.sql.get_or_init(|| {
            let (path, columns) = (self.path(), self.columns.iter().map(|name| quoted(name)));
            let select = format!(
                "SELECT {}, {} FROM {path}",
                self.rowid_sql(""),
                join(columns, ", ")
            );
            let by_key =
                |start: String| self.key_tests().map(|test| format!("{start} WHERE {test}"));
            TableSql {
                insert: self.insert_sql(&path, self.columns.len(), &[]),
                select_one: by_key(select.clone()),
                delete: by_key(format!("DELETE FROM {path}")),
                rivals: bookkeeping::RivalSql::of(self),
                select,
            }
        })
    }

    /// Takes [`Table::values`] of a row with `count` cells, and then one value for each of `more`.
    pub(crate) fn insert_sql(&self, path: &str, count: usize, more: &[&str]) -> String {
        let own = self.columns.iter().take(count).chain(self.hidden_rowid());
        let columns: Vec<_> = (own
            .map(String::as_str)
            .chain(more.iter().copied())
            .map(quoted))
        .collect();
        let places = vec!["?"; columns.len()].join(", ");
        format!(
            "INSERT OR IGNORE INTO {path} ({}) VALUES ({places})",
            columns.join(", ")
        )
    }

    pub(crate) fn values(&self, Row { rowid, mut cells }: Row) -> Vec<Cell> {
        cells.extend(rowid.filter(|_| !self.has_id_column).map(Cell::Integer));
        cells
    }

    /// Returns whether it went in, which it does not if another row has one of its unique values.
    pub(crate) fn insert(&self, database: &Connection, row: Row) -> Result<bool, SqlError> {
        let mut insert = match row.cells.len() {
            count if count == self.columns.len() => database.prepare_cached(&self.sql().insert)?,
            count => database.prepare_cached(&self.insert_sql(&self.path(), count, &[]))?,
        };
        Ok(insert.execute(rusqlite::params_from_iter(self.values(row)))? > 0)
    }

    pub(crate) fn delete(&self, database: &Connection, key: &[u8]) -> Result<(), SqlError> {
        let (sql, values) = Self::key_values(&self.sql().delete, key)?;
        (database.prepare_cached(sql)?).execute(rusqlite::params_from_iter(values))?;
        Ok(())
    }

    pub(crate) fn row(&self, database: &Connection, key: &[u8]) -> Result<Option<Row>, SqlError> {
        let (sql, values) = Self::key_values(&self.sql().select_one, key)?;
        let mut select = database.prepare_cached(sql)?;
        let row = select.query_row(rusqlite::params_from_iter(values), |row| self.read(row));
        Ok(row.optional()?)
    }

    /// `visit` is given each row's key, and the row as it is stored.
    pub(crate) fn each_row(
        &self,
        database: &Connection,
        mut visit: impl FnMut(Vec<u8>, Vec<u8>) -> Result<(), SqlError>,
    ) -> Result<(), SqlError> {
        let mut select = database.prepare(&self.sql().select)?;
        for row in select.query_map([], |row| self.read(row))? {
            let row = row?;
            visit(self.key_of(&row)?, encode(&row)?)?;
        }
        Ok(())
    }

    /// Of two statements that end in [`Table::key_tests`], the one for `key`, and its parameters.
    pub(crate) fn key_values<'a>(
        [by_rowid, by_columns]: &'a [String; 2],
        key: &[u8],
    ) -> Result<(&'a str, Vec<Cell>), SqlError> {
        Ok(match decode(key)? {
            Key::Rowid(rowid) => (by_rowid, vec![Cell::Integer(rowid)]),
            Key::Columns(cells) => (by_columns, cells),
        })
    }

    /// A column's first test uses the index, and its second tells apart what its collation does not.
    pub(super) fn key_tests(&self) -> [String; 2] {
        let tests = (1..).zip(self.primary_columns()).map(|(number, column)| {
            format!("{column} = ?{number} AND {column} = ?{number} COLLATE BINARY")
        });
        [format!("{} = ?1", self.rowid_sql("")), join(tests, " AND ")]
    }

    /// A column that is never null, and that has an index.
    pub(crate) fn locating_column(&self) -> String {
        (self.rowid.as_deref().map(quoted))
            .unwrap_or_else(|| self.primary_columns().take(1).collect())
    }

    pub(crate) fn locating_value(&self, row: Row) -> Option<Cell> {
        let first = || row.cells.get(*self.primary.first()?).cloned();
        row.rowid.map(Cell::Integer).or_else(first)
    }

    fn primary_columns(&self) -> impl Iterator<Item = String> {
        let columns = self.primary.iter().filter_map(|at| self.columns.get(*at));
        columns.map(|column| quoted(column))
    }

    fn rowid_sql(&self, row: &str) -> String {
        (self.rowid.as_ref()).map_or("NULL".to_owned(), |rowid| format!("{row}{}", quoted(rowid)))
    }

    fn read(&self, row: &rusqlite::Row<'_>) -> rusqlite::Result<Row> {
        let cells = (1..=self.columns.len()).map(|at| row.get_ref(at).map(Cell::from));
        Ok(Row {
            rowid: row.get(0)?,
            cells: cells.collect::<Result<_, _>>()?,
        })
    }
}

impl Index {
    fn of(database: &Connection, name: &str, is_unique: bool) -> Result<Self, SqlError> {
        let select = "SELECT name, coll FROM pragma_index_xinfo(?) WHERE key";
        let parts: Vec<(Option<String>, String)> = rows(database, select, name)?;
        let select = "SELECT ifnull(sql, '') FROM sqlite_schema WHERE name = ?";
        let (sql,): (String,) = rows(database, select, name)?.pop().unwrap_or_default();
        let all = words::split(&sql);
        let from_list = all.iter().position(|word| word.is("("));
        let (written, rest) =
            (from_list.and_then(|at| words::list(all.get(at..)?))).unwrap_or_default();
        let part = |(at, (column, collation)): (usize, (Option<String>, String))| {
            let expression = match written.get(at).copied().unwrap_or_default() {
                [expression @ .., order] if order.is("ASC") || order.is("DESC") => expression,
                expression => expression,
            };
            let expression = || format!("({})", words::text(&sql, expression));
            IndexPart {
                sql: column.map_or_else(expression, |column| quoted(&column)),
                collation,
            }
        };
        Ok(Self {
            parts: parts.into_iter().enumerate().map(part).collect(),
            condition: (rest.get(1..))
                .map(|condition| format!("({})", words::text(&sql, condition))),
            is_unique,
        })
    }
}

/// As an expression. In a column's definition, a bare name stands for that text.
fn default_value(default: &str) -> String {
    let keywords = [
        "NULL",
        "TRUE",
        "FALSE",
        "CURRENT_TIME",
        "CURRENT_DATE",
        "CURRENT_TIMESTAMP",
    ];
    match words::split(default).as_slice() {
        [word]
            if !word.is_any(&keywords) && !word.text.starts_with(|c: char| c.is_ascii_digit()) =>
        {
            format!("'{}'", word.name().replace('\'', "''"))
        }
        _ => format!("({default}\n)"),
    }
}

/// The part in parentheses after a generated column's `AS`.
fn formula<'a>(sql: &'a str, definition: Option<&[words::Word<'_>]>) -> &'a str {
    let find = |definition: &[words::Word<'_>]| {
        let at = definition
            .iter()
            .position(|word| word.depth == 1 && word.is("AS"))?;
        let rest = definition.get(at + 1..)?;
        let (_, after) = words::list(rest)?;
        Some(words::text(sql, rest.get(..rest.len() - after.len())?))
    };
    definition.and_then(find).unwrap_or_default()
}

/// By SQLite's rules.
fn affinity(declared: &str, is_strict: bool) -> &'static str {
    let declared = declared.to_ascii_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match () {
        () if has(&["INT"]) => "INT",
        () if has(&["CHAR", "CLOB", "TEXT"]) => "TEXT",
        () if has(&["BLOB"]) || declared.is_empty() || (is_strict && declared == "ANY") => "BLOB",
        () if has(&["REAL", "FLOA", "DOUB"]) => "REAL",
        () => "NUMERIC",
    }
}
