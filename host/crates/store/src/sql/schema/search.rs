//! FTS5 tables. Each view builds its own index, so ranks and snippets come from visible rows alone.
//!
//! A table that holds its own text is stored like any other. One with `content = 'notes'` stores
//! nothing: the host keeps it equal to the rows of `notes`.

use rusqlite::Connection;

use super::{MARK, Object, Schema, join, rows};
use crate::sql::SqlError;
use crate::sql::language::search_module;
use crate::sql::language::words::{self, quoted};

/// An FTS5 table over another table's rows.
pub(crate) struct SearchIndex {
    pub(crate) name: String,
    pub(crate) content: String,
    /// The temporary triggers that keep it equal to `content`.
    pub(crate) triggers: String,
}

pub(super) struct Content {
    table: String,
    rowid: String,
}

impl SearchIndex {
    pub(super) fn of(
        database: &Connection,
        schema: &Schema,
        object: &Object,
        content: &Content,
    ) -> Result<Self, SqlError> {
        let refused = |why: &str| SqlError::Sql(format!("the table `{}` {why}", object.name));
        let table = (schema.find(&content.table).filter(|table| !table.is_search))
            .ok_or_else(|| refused("has a `content` that is not an ordinary table"))?;
        let rowid = (table
            .rowid
            .as_ref()
            .filter(|_| table.is_rowid(&content.rowid)))
        .ok_or_else(|| refused("has a `content_rowid` that is not its content's row id"))?;
        let select = "SELECT name FROM pragma_table_info(?)";
        let columns: Vec<(String,)> = rows(database, select, &object.name)?;
        if let Some((name,)) = columns.iter().find(|(name,)| !table.has_column(name)) {
            return Err(refused(&format!(
                "has the column `{name}`, which its content lacks"
            )));
        }
        let list = |prefix: &str| {
            let columns = columns
                .iter()
                .map(|(name,)| prefix.to_owned() + &quoted(name));
            join(columns, ", ")
        };
        let (name, path, rowid) = (quoted(&object.name), table.path(), quoted(rowid));
        let trigger = |when: &str| quoted(&format!("{MARK}{} {when}", object.name));
        let triggers = format!(
            "CREATE TEMP TRIGGER {} AFTER INSERT ON {path} BEGIN
                 INSERT INTO {name} (rowid, {}) VALUES (NEW.{rowid}, {}); END;
             CREATE TEMP TRIGGER {} AFTER DELETE ON {path} BEGIN
                 INSERT INTO {name} ({name}, rowid, {}) VALUES ('delete', OLD.{rowid}, {}); END;",
            trigger("insert"),
            list(""),
            list("NEW."),
            trigger("delete"),
            list(""),
            list("OLD."),
        );
        Ok(Self {
            name: object.name.clone(),
            content: table.name.clone(),
            triggers,
        })
    }
}

pub(super) fn is_virtual(object: &Object) -> bool {
    object.sql.starts_with("CREATE VIRTUAL TABLE")
}

/// Its definition, as a view has it.
pub(crate) fn with_guarded_module(object: &Object) -> String {
    let (mut sql, all) = (object.sql.clone(), words::tokens(&object.sql, 0));
    let mut from_module = all
        .filter(|word| !word.is_comment())
        .skip_while(|word| !word.is("USING"));
    if let Some(module) = is_virtual(object).then(|| from_module.nth(1)).flatten() {
        sql.replace_range(
            module.start..module.end(),
            &search_module::NAME.to_string_lossy(),
        );
    }
    sql
}

/// The table that `object` indexes, if it is an FTS5 table that holds no text of its own.
pub(crate) fn searched_table(object: &Object) -> Option<String> {
    is_virtual(object)
        .then(|| option(object, "content"))
        .flatten()
}

/// The tables in which FTS5 keeps `object`.
pub(super) fn shadow_tables(object: &Object) -> Vec<String> {
    if !is_virtual(object) {
        return Vec::new();
    }
    let option = |name| option(object, name);
    let has_content = option("content").is_none();
    let has_sizes = option("columnsize").is_none_or(|size| size != "0");
    let all = [
        ("data", true),
        ("idx", true),
        ("config", true),
        ("content", has_content),
        ("docsize", has_sizes),
    ];
    let made = all.iter().filter(|(_, is_made)| *is_made);
    (made.map(|(suffix, _)| format!("{}_{suffix}", object.name))).collect()
}

/// None unless `object` indexes another table. It refuses the kinds that the host cannot rebuild.
pub(super) fn content_of(object: &Object) -> Result<Option<Content>, SqlError> {
    if !is_virtual(object) {
        return Ok(None);
    }
    let refused = |why: &str| Err(SqlError::Sql(format!("the table `{}` {why}", object.name)));
    let all = words::split(&object.sql);
    let mut from_module = all.iter().skip_while(|word| !word.is("USING"));
    if !(from_module.nth(1)).is_some_and(|module| module.name().eq_ignore_ascii_case("fts5")) {
        return refused("is virtual, and the only virtual tables that are supported are FTS5's");
    }
    match option(object, "content") {
        _ if option(object, "locale").is_some_and(|locale| locale != "0") => {
            refused("has `locale`, which is not supported")
        }
        Some(table) if table.is_empty() => refused(
            "keeps no text, so its index cannot be built for each label; remove `content = ''`",
        ),
        table => Ok(table.map(|table| Content {
            table,
            rowid: option(object, "content_rowid").unwrap_or_else(|| "rowid".to_owned()),
        })),
    }
}

/// FTS5 takes any start of an option's name, and gives a start that two share to the first of them.
fn option(object: &Object, name: &str) -> Option<String> {
    const OPTIONS: [&str; 10] = [
        "prefix",
        "tokenize",
        "content",
        "contentless_delete",
        "contentless_unindexed",
        "content_rowid",
        "columnsize",
        "locale",
        "detail",
        "tokendata",
    ];
    let all = words::split(&object.sql);
    let (arguments, _) = words::list(all.get(all.iter().position(|word| word.is("("))?..)?)?;
    arguments.into_iter().find_map(|argument| match argument {
        [key, equals, value @ ..] if equals.is("=") => {
            let key = key.text.to_ascii_lowercase();
            let meant = OPTIONS.iter().find(|option| option.starts_with(&key));
            (meant == Some(&name)).then(|| value.first().map(words::Word::name).unwrap_or_default())
        }
        _ => None,
    })
}
