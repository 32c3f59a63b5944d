//! The tables that the migrations made, and the SQL that the host needs for each.

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, OptionalExtension};

use super::SqlError;
use super::words::{self, quoted};

/// Where the host's triggers note the key of each row that is changed, or that may be replaced.
pub(super) const NOTES: &str = "difc notes";

pub(super) struct Schema {
    /// What makes it, in order.
    pub(super) statements: Vec<String>,
    /// Of its tables, indexes, views and triggers.
    pub(super) names: Vec<String>,
    pub(super) tables: Vec<Table>,
}

pub(super) struct Table {
    pub(super) name: String,
    /// Those that are not generated.
    pub(super) columns: Vec<String>,
    generated: Vec<String>,
    /// A name for its row id, if it has one.
    pub(super) rowid: Option<String>,
    /// Whether that is one of `columns`.
    pub(super) has_id_column: bool,
    /// Places in `columns`. Empty if the key is the row id.
    pub(super) primary: Vec<usize>,
    /// For each unique index, when a row clashes with `NEW`.
    clashes: Vec<String>,
}

impl Schema {
    pub(super) fn of_statements(statements: &[String]) -> Result<Self, SqlError> {
        let database = Connection::open_in_memory()?;
        statements
            .iter()
            .try_for_each(|statement| define(&database, statement))?;
        Self::of(&database)
    }

    pub(super) fn statements_of(database: &Connection) -> Result<Vec<String>, SqlError> {
        let all = definitions(database)?.into_iter();
        Ok(all.map(|(.., sql)| sql).collect())
    }

    fn of(database: &Connection) -> Result<Self, SqlError> {
        let all = definitions(database)?;
        let tables = all.iter().filter(|(kind, ..)| kind == "table");
        Ok(Self {
            tables: tables
                .map(|(_, name, _)| Table::of(database, name))
                .collect::<Result<_, _>>()?,
            names: all.iter().map(|(_, name, _)| name.clone()).collect(),
            statements: all.into_iter().map(|(.., sql)| sql).collect(),
        })
    }

    pub(super) fn find(&self, name: &str) -> Option<(usize, &Table)> {
        self.tables
            .iter()
            .enumerate()
            .find(|(_, table)| table.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn table(&self, number: usize) -> Result<&Table, SqlError> {
        self.tables.get(number).ok_or_else(SqlError::damaged)
    }

    /// Makes [`NOTES`] and its triggers.
    pub(super) fn watch(&self) -> String {
        let triggers = self
            .tables
            .iter()
            .enumerate()
            .map(|(number, table)| table.triggers(number));
        format!(
            "CREATE TEMP TABLE \"{NOTES}\" (tbl, key, is_changed);{}",
            triggers.collect::<String>()
        )
    }
}

impl Table {
    fn of(database: &Connection, name: &str) -> Result<Self, SqlError> {
        let refused = |why: &str| SqlError::Sql(format!("the table `{name}` {why}"));
        let kinds: Vec<(String, bool)> = rows(
            database,
            "SELECT type, wr FROM pragma_table_list(?) WHERE schema = 'main'",
            name,
        )?;
        let [(kind, lacks_rowid)] = kinds.as_slice() else {
            return Err(SqlError::damaged());
        };
        if kind != "table" {
            return Err(refused(
                "is virtual, and virtual tables, such as FTS, are not supported",
            ));
        }
        let all: Vec<(String, u32, bool)> = rows(
            database,
            "SELECT name, pk, hidden > 0 FROM pragma_table_xinfo(?)",
            name,
        )?;
        let (generated, stored): (Vec<_>, Vec<_>) =
            all.iter().partition(|(.., is_generated)| *is_generated);
        let indexes: Vec<(String, String)> = rows(
            database,
            "SELECT name, origin FROM pragma_index_list(?) WHERE \"unique\"",
            name,
        )?;
        let mut primary: Vec<_> = (0..)
            .zip(&stored)
            .filter(|(_, (_, place, _))| *place > 0)
            .map(|(at, _)| at)
            .collect();
        let is_indexed = indexes.iter().any(|(_, origin)| origin == "pk");
        let id_column = stored
            .iter()
            .find(|(_, place, _)| *place > 0 && !is_indexed);
        let is_free = |alias: &&str| {
            all.iter()
                .all(|(column, ..)| !column.eq_ignore_ascii_case(alias))
        };
        let rowid = match id_column {
            _ if *lacks_rowid => None,
            Some((column, ..)) => {
                primary.clear();
                Some(column.as_str())
            }
            None => Some(
                ["rowid", "_rowid_", "oid"]
                    .into_iter()
                    .find(is_free)
                    .ok_or_else(|| refused("hides every name of its row id"))?,
            ),
        };
        let names = |columns: &[&(String, u32, bool)]| {
            columns.iter().map(|(column, ..)| column.clone()).collect()
        };
        let mut table = Self {
            name: name.to_owned(),
            columns: names(&stored),
            generated: names(&generated),
            rowid: rowid.map(str::to_owned),
            has_id_column: id_column.is_some(),
            primary,
            clashes: Vec::new(),
        };
        for (index, _) in indexes {
            table.clashes.push(table.clash(database, &index)?);
        }
        table.clashes.extend(
            rowid
                .map(quoted)
                .map(|rowid| format!("{rowid} = NEW.{rowid}")),
        );
        Ok(table)
    }

    /// Gives the row id, or null, and then `columns`.
    pub(super) fn select(&self) -> String {
        let columns = self.columns.iter().map(|column| quoted(column));
        format!(
            "SELECT {}, {} FROM {}",
            self.rowid_of(""),
            join(columns, ", "),
            self.path()
        )
    }

    pub(super) fn path(&self) -> String {
        format!("main.{}", quoted(&self.name))
    }

    pub(super) fn has_rowid(&self) -> String {
        format!("{} = ?1", self.rowid_of(""))
    }

    /// The first test uses the index, and the second tells apart what its collation does not.
    pub(super) fn has_primary_key(&self) -> String {
        let tests = (1..).zip(self.primary_columns()).map(|(number, column)| {
            format!("{column} = ?{number} AND {column} = ?{number} COLLATE BINARY")
        });
        join(tests, " AND ")
    }

    /// Takes the first `count` columns, and then the row id if that is not one of them.
    pub(super) fn replace(&self, count: usize) -> String {
        let hidden = self.rowid.iter().filter(|_| !self.has_id_column);
        let columns: Vec<_> = self
            .columns
            .iter()
            .take(count)
            .chain(hidden)
            .map(|column| quoted(column))
            .collect();
        format!(
            "REPLACE INTO {} ({}) VALUES ({})",
            self.path(),
            columns.join(", "),
            vec!["?"; columns.len()].join(", ")
        )
    }

    fn triggers(&self, number: usize) -> String {
        let note = |row: &str, is_changed: u8| {
            let key = [self.rowid_of(row)].into_iter().chain(
                self.primary_columns()
                    .map(|column| format!("{row}{column}")),
            );
            format!(
                "INSERT INTO \"{NOTES}\" SELECT {number}, difc_key({}), {is_changed}",
                join(key, ", ")
            )
        };
        // SQLite runs no trigger for a row that REPLACE removes.
        let at_risk = self
            .clashes
            .iter()
            .map(|clash| format!("{} FROM {} WHERE {clash};", note("", 0), self.path()));
        let at_risk: String = at_risk.collect();
        let sizes = self
            .columns
            .iter()
            .map(|column| format!("SELECT difc_spend(octet_length(NEW.{}));", quoted(column)));
        let (old, new) = (
            format!("{};", note("OLD.", 1)),
            format!("{}; {}", note("NEW.", 1), sizes.collect::<String>()),
        );
        let triggers = [
            ("BEFORE INSERT", at_risk.clone()),
            ("BEFORE UPDATE", at_risk),
            ("AFTER INSERT", new.clone()),
            ("AFTER UPDATE", old.clone() + &new),
            ("AFTER DELETE", old),
        ];
        let trigger = |(when, body)| {
            format!(
                "CREATE TEMP TRIGGER \"difc {number} {when}\" {when} ON {} BEGIN {body} END;",
                self.path()
            )
        };
        triggers.map(trigger).concat()
    }

    fn clash(&self, database: &Connection, index: &str) -> Result<String, SqlError> {
        let parts: Vec<(Option<String>, String)> = rows(
            database,
            "SELECT name, coll FROM pragma_index_xinfo(?) WHERE key",
            index,
        )?;
        let sql = database.query_row(
            "SELECT ifnull(sql, '') FROM sqlite_schema WHERE name = ?",
            [index],
            |row| row.get(0),
        );
        let sql: String = sql.optional()?.unwrap_or_default();
        let all = words::split(&sql);
        let from_list = all
            .iter()
            .position(|word| word.is("("))
            .and_then(|at| all.get(at..));
        let (written, condition) = from_list.and_then(words::list).unwrap_or_default();
        let new = self
            .columns
            .iter()
            .chain(&self.generated)
            .map(|column| format!("NEW.{0} AS {0}", quoted(column)));
        let new = format!("(SELECT {}) AS {}", join(new, ", "), quoted(&self.name));
        let test = |(at, (column, collation)): (usize, &(Option<String>, String))| match column {
            Some(column) => format!(
                "{0} = NEW.{0} COLLATE {1}",
                quoted(column),
                quoted(collation)
            ),
            None => {
                let expression = match written.get(at).copied().unwrap_or_default() {
                    [expression @ .., order] if order.is("ASC") || order.is("DESC") => expression,
                    expression => expression,
                };
                format!(
                    "({0}) = (SELECT {0} FROM {new}) COLLATE {1}",
                    words::text(&sql, expression),
                    quoted(collation)
                )
            }
        };
        let partial = condition
            .get(1..)
            .map(|condition| format!("({})", words::text(&sql, condition)));
        Ok(join(
            parts.iter().enumerate().map(test).chain(partial),
            " AND ",
        ))
    }

    fn primary_columns(&self) -> impl Iterator<Item = String> {
        self.primary
            .iter()
            .filter_map(|at| self.columns.get(*at))
            .map(|column| quoted(column))
    }

    fn rowid_of(&self, row: &str) -> String {
        self.rowid
            .as_ref()
            .map_or("NULL".to_owned(), |rowid| format!("{row}{}", quoted(rowid)))
    }
}

/// Runs one of a schema's statements. Like SQLite, it ignores whatever follows the first.
pub(super) fn define(database: &Connection, sql: &str) -> rusqlite::Result<()> {
    let statement = Batch::new(database, sql).next()?;
    statement.map_or(Ok(()), |mut statement| statement.execute([]).map(drop))
}

/// The type, the name and the statement of each table, index, view and trigger.
fn definitions(database: &Connection) -> rusqlite::Result<Vec<(String, String, String)>> {
    rows(
        database,
        "SELECT type, name, sql FROM main.sqlite_schema WHERE name NOT LIKE ? ESCAPE '!'
         ORDER BY type = 'trigger', type != 'table', rowid",
        "sqlite!_%",
    )
}

fn rows<T>(database: &Connection, sql: &str, parameter: &str) -> rusqlite::Result<Vec<T>>
where
    T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
{
    database
        .prepare(sql)?
        .query_map([parameter], |row| row.try_into())?
        .collect()
}

fn join(items: impl Iterator<Item = String>, between: &str) -> String {
    items.collect::<Vec<_>>().join(between)
}
