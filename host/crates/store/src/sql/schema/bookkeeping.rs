//! The tables and triggers that the host adds to a view. No guest can name them.

use super::table::{Column, Index, IndexPart};
use super::{MARK, Schema, Table, join};
use crate::sql::language::words::quoted;

/// Each share's secrecy, as text.
pub(crate) const LABELS: &str = "\u{fdd0}labels";
/// Which entry each row of the app's tables came from.
pub(crate) const OWNERS: &str = "\u{fdd0}owners";
/// The entries that have a key or a unique value in common with another label's.
pub(crate) const RIVALS: &str = "\u{fdd0}rivals";
/// Each rival's key and unique values, in an order in which the highest comes last.
pub(crate) const CLAIMS: &str = "\u{fdd0}claims";
/// The key of each row that a transaction has changed, or that it may have replaced.
pub(crate) const NOTES: &str = "\u{fdd0}notes";
/// What a note says of its key. An update leaves one key, and then moves into the same or another.
const AT_RISK: u8 = 0;
pub(crate) const LEFT: u8 = 1;
pub(crate) const MOVED_IN: u8 = 2;
pub(crate) const INSERTED: u8 = 3;

/// The columns that a table's rival rows have beyond its own.
pub(crate) const KEY: &str = "\u{fdd0}key";
pub(crate) const SHARE: &str = "\u{fdd0}share";
pub(crate) const IS_BESIDE: &str = "\u{fdd0}is_beside";

/// Statements about one table's rival rows. A rival is named by `?1` and `?2`, its key and its share.
pub(crate) struct RivalSql {
    /// A copy of the table, with no constraints, that holds the rival rows.
    pub(crate) table: String,
    /// Gives a rival's claim in each unique index, or null.
    pub(crate) claims: String,
    /// The same, for a row of the table itself.
    pub(crate) claims_in_table: [String; 2],
    /// Gives, for each unique index, the key of the table's row that clashes with a rival, or null.
    pub(crate) clashing: String,
    /// Copies a row of the table to the rivals. Its key and share follow the key's values.
    pub(crate) copy_out: [String; 2],
    pub(crate) copy_in: String,
    /// Sets whether a rival is read beside the table to `?3`.
    pub(crate) set_beside: String,
    pub(crate) delete: String,
}

impl RivalSql {
    pub(super) fn of(table: &Table) -> Self {
        let (rivals, path) = (format!("{MARK}{}", table.number), table.path());
        let (name, test) = (quoted(&table.name), format!("{KEY} = ?1 AND {SHARE} = ?2"));
        let unique = || table.indexes.iter().filter(|index| index.is_unique);
        let claims = join(unique().zip(1..).map(claim), ", ");
        let clashing = unique().map(|index| {
            let (key, clash) = (table.key_sql(""), clash(table, index));
            format!("(SELECT {key} FROM {path} WHERE {clash})")
        });
        let stored = table.columns.iter().chain(table.hidden_rowid());
        let stored = join(stored.map(|name| quoted(name)), ", ");
        let by_key = |start: String| {
            table
                .key_tests()
                .map(|test| format!("{start} WHERE {test}"))
        };
        let [by_rowid, by_columns] = table.key_tests();
        let copy_out = [(by_rowid, 1), (by_columns, table.primary.len())].map(|(test, count)| {
            format!(
                "INSERT INTO {rivals} ({stored}, {KEY}, {SHARE}) SELECT {stored}, ?{}, ?{} FROM {path} WHERE {test}",
                count + 1,
                count + 2
            )
        });
        Self {
            claims: format!("SELECT {claims} FROM {rivals} AS {name} WHERE {test}"),
            claims_in_table: by_key(format!("SELECT {claims} FROM {path}")),
            clashing: format!(
                "SELECT {} FROM {rivals} AS NEW WHERE {test}",
                join(clashing, ", ")
            ),
            copy_out,
            copy_in: format!(
                "INSERT OR IGNORE INTO {path} ({stored}) SELECT {stored} FROM {rivals} WHERE {test}"
            ),
            set_beside: format!("UPDATE {rivals} SET {IS_BESIDE} = ?3 WHERE {test}"),
            delete: format!("DELETE FROM {rivals} WHERE {test}"),
            table: rivals,
        }
    }
}

/// Makes the tables that every view has.
pub(crate) fn tables(schema: &Schema) -> String {
    format!(
        "CREATE TABLE {LABELS} (share INTEGER PRIMARY KEY, tags);
         CREATE TABLE {OWNERS} (tbl, key, share, sequence, bytes, PRIMARY KEY (tbl, key)) WITHOUT ROWID;
         CREATE TABLE {RIVALS} (tbl, key, share, sequence, bytes, state, claims, PRIMARY KEY (tbl, key, share)) WITHOUT ROWID;
         CREATE TABLE {CLAIMS} (tbl, claim, height, level, sequence, share, key,
             PRIMARY KEY (tbl, claim, height, level, sequence, share, key)) WITHOUT ROWID;{}",
        schema.tables.iter().map(rival_table).collect::<String>()
    )
}

/// Makes [`NOTES`] and its triggers, for one connection.
pub(crate) fn notes(schema: &Schema) -> String {
    let ordinary = schema.tables.iter().filter(|table| !table.is_search);
    format!(
        "CREATE TEMP TABLE {NOTES} (tbl, key, is_changed);{}",
        ordinary.map(triggers).collect::<String>()
    )
}

/// It has the table's indexes, so that a query of both costs little more than one of the table.
fn rival_table(table: &Table) -> String {
    let rivals = &table.sql().rivals.table;
    let columns = (table.all_columns.iter())
        .map(|column| format!("{} {}, ", quoted(&column.name), column.definition));
    let rowid = table
        .hidden_rowid()
        .map(|rowid| format!("{} INT, ", quoted(rowid)));
    let indexes = table
        .indexes
        .iter()
        .enumerate()
        .filter_map(|(number, index)| {
            let columns = index.parts.iter().take_while(|part| !part.is_expression());
            let columns =
                columns.map(|part| format!("{} COLLATE {}", part.sql, quoted(&part.collation)));
            let columns = Some(join(columns, ", ")).filter(|list| !list.is_empty())?;
            Some(format!(
                "CREATE INDEX {rivals}_{number} ON {rivals} ({columns}) WHERE {IS_BESIDE};"
            ))
        });
    format!(
        "CREATE TABLE {rivals} ({}{KEY}, {SHARE}, {IS_BESIDE} DEFAULT 0, PRIMARY KEY ({KEY}, {SHARE})) WITHOUT ROWID;{}",
        columns.chain(rowid).collect::<String>(),
        indexes.collect::<String>()
    )
}

fn triggers(table: &Table) -> String {
    let (number, path) = (table.number, table.path());
    let note = |row: &str, is_changed: u8| {
        format!(
            "INSERT INTO {NOTES} SELECT {number}, {}, {is_changed}",
            table.key_sql(row)
        )
    };
    // SQLite runs no trigger for a row that REPLACE removes.
    let unique = table.indexes.iter().filter(|index| index.is_unique);
    let at_risk = unique.map(|index| {
        format!(
            "{} FROM {path} WHERE {};",
            note("", AT_RISK),
            clash(table, index)
        )
    });
    let at_risk: String = at_risk.collect();
    let sizes = (table.columns.iter())
        .map(|column| format!("SELECT difc_spend(octet_length(NEW.{}));", quoted(column)));
    let old = format!("{};", note("OLD.", LEFT));
    let sizes: String = sizes.collect();
    let new = |what| format!("{}; {sizes}", note("NEW.", what));
    let triggers = [
        ("BEFORE INSERT", at_risk.clone()),
        ("BEFORE UPDATE", at_risk),
        ("AFTER INSERT", new(INSERTED)),
        ("AFTER UPDATE", old.clone() + &new(MOVED_IN)),
        ("AFTER DELETE", old),
    ];
    let trigger = |(when, body)| {
        format!("CREATE TEMP TRIGGER \"{MARK}{number} {when}\" {when} ON {path} BEGIN {body} END;")
    };
    triggers.map(trigger).concat()
}

/// True of each row that has the same value as `NEW` in `index`, and perhaps of others.
fn clash(table: &Table, index: &Index) -> String {
    let new = table
        .all_columns
        .iter()
        .map(|column| format!("{} AS {}", column.new_value(), quoted(&column.name)));
    let new = format!("(SELECT {}) AS {}", join(new, ", "), quoted(&table.name));
    // An index's expression may fail on a row that its condition leaves out.
    let condition = index.condition.as_deref().unwrap_or("1");
    let test = |part: &IndexPart| {
        let (sql, collation) = (&part.sql, quoted(&part.collation));
        let column = (table.all_columns.iter()).find(|column| quoted(&column.name) == *sql);
        let value = match part.is_expression() {
            true => format!("(SELECT CASE WHEN {condition} THEN {sql} END FROM {new})"),
            false => column.map_or_else(|| format!("NEW.{sql}"), Column::new_value),
        };
        format!("{sql} = {value} COLLATE {collation}")
    };
    join(
        index
            .condition
            .iter()
            .cloned()
            .chain(index.parts.iter().map(test)),
        " AND ",
    )
}

/// Bytes that are equal for two rows just if `index` cannot hold both.
fn claim((index, number): (&Index, u32)) -> String {
    let part =
        |part: &IndexPart| format!(", '{}', {}", part.collation.to_ascii_uppercase(), part.sql);
    format!(
        "CASE WHEN {} THEN difc_claim({number}{}) END",
        index.condition.as_deref().unwrap_or("1"),
        index.parts.iter().map(part).collect::<String>()
    )
}

impl IndexPart {
    fn is_expression(&self) -> bool {
        self.sql.starts_with('(')
    }
}

impl Column {
    /// REPLACE puts the default in the place of a null only after the triggers that run before it.
    fn new_value(&self) -> String {
        let value = format!("NEW.{}", quoted(&self.name));
        (self.instead_of_null.as_ref()).map_or(value.clone(), |default| {
            format!("ifnull({value}, {default})")
        })
    }
}
