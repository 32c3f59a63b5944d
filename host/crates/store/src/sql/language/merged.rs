//! Reading more than a view's tables hold: rows whose key another label has too, and each row's tags.
//!
//! A table can hold only one row for a key, so the others are kept beside it. A statement that reads
//! such a table gets a WITH clause of the same name, which has all of them.

use std::collections::{BTreeSet, HashMap};

use super::clauses;
use super::words::{self, Word, quoted};
use crate::sql::SqlError;
use crate::sql::schema::bookkeeping::{IS_BESIDE, LABELS, OWNERS, SHARE};
use crate::sql::schema::{MARK, Object, Schema, Table, join};

/// The column that gives a row's secrecy.
const TAGS: &str = "difc_tags";
/// They would list the host's own tables.
const LISTINGS: [(&str, &str); 3] = [
    ("sqlite_master", "tbl_name"),
    ("sqlite_schema", "tbl_name"),
    ("pragma_table_list", "name"),
];
const MAX_VIEW_DEPTH: usize = 64;
const MAX_VIEW_BYTES: usize = 4 << 20;

pub(crate) struct Merger<'a> {
    schema: &'a Schema,
    /// The numbers of the tables that have rows beside them.
    beside: &'a BTreeSet<usize>,
    /// Each view's replacement, if it needs one.
    views: HashMap<String, Option<String>>,
    depth: usize,
}

/// The path of a table that is to be read alone, without the rows beside it.
pub(crate) fn alone(table: &Table) -> String {
    format!("main/*{MARK}*/.{}", quoted(&table.name))
}

impl<'a> Merger<'a> {
    pub(crate) fn new(schema: &'a Schema, beside: &'a BTreeSet<usize>) -> Self {
        Self {
            schema,
            beside,
            views: HashMap::new(),
            depth: 0,
        }
    }

    /// None if the statement needs no change.
    pub(crate) fn rewrite(&mut self, sql: &str) -> Result<Option<String>, SqlError> {
        // Where there is no such column, SQLite would take it for a string.
        let is_quoted_tags =
            |word: &Word<'_>| word.text.starts_with('"') && word.name().eq_ignore_ascii_case(TAGS);
        let all = words::split(sql);
        if all.iter().any(is_quoted_tags) {
            let mut bracketed = sql.to_owned();
            for word in all.iter().filter(|word| is_quoted_tags(word)) {
                bracketed.replace_range(word.start..word.end(), &format!("[{}]", word.name()));
            }
            return Ok(self.rewrite(&bracketed)?.or(Some(bracketed)));
        }
        let Some((verb, _)) = clauses::verb(&all) else {
            return Ok(None);
        };
        let lower = |word: &Word<'_>| word.name().to_ascii_lowercase();
        let own = all.iter().take(verb).filter(|word| word.depth == 0);
        let own: BTreeSet<_> = own.map(lower).collect();
        // Neither an INSERT's table nor a function's name is read as a table.
        let is_read = |at: usize| {
            let word = |at: Option<usize>, text| {
                at.and_then(|at| all.get(at))
                    .is_some_and(|word| word.is(text))
            };
            !word(at.checked_sub(1), "INTO") && !word(Some(at + 1), "(")
        };
        let named = all.iter().enumerate().filter(|(at, _)| is_read(*at));
        let names: BTreeSet<_> = named.map(|(_, word)| lower(word)).collect();
        let mut replaced = Vec::new();
        for name in names.difference(&own) {
            replaced.extend(self.replacement(name, &all, &names)?.map(|sql| (name, sql)));
        }
        if replaced.is_empty() {
            return Ok(None);
        }
        let (mut copied, with) = match all.as_slice() {
            [with, recursive, ..] if with.is("WITH") && recursive.is("RECURSIVE") => {
                (recursive.end(), ",")
            }
            [with, ..] if with.is("WITH") => (with.end(), ","),
            _ => (0, ""),
        };
        let definitions = join(replaced.iter().map(|(_, sql)| sql.clone()), ", ");
        let mut rewritten = format!("WITH {definitions}{with} ");
        for three in all.windows(3) {
            if let [main, dot, name] = three
                && dot.is(".")
                && lower(main) == "main"
                && !words::text(sql, three).contains(MARK)
                && replaced.iter().any(|(own, _)| **own == lower(name))
            {
                rewritten += sql.get(copied..main.start).unwrap_or_default();
                rewritten.push(' ');
                copied = dot.end();
            }
        }
        Ok(Some(rewritten + sql.get(copied..).unwrap_or_default()))
    }

    /// A trigger's text cannot be changed for one label, so it must not read what needs merging.
    pub(crate) fn check_trigger(&mut self, trigger: &Object) -> Result<(), SqlError> {
        for three in words::split(&trigger.sql).windows(3) {
            if let [first, second, name] = three
                && second.is_any(&["FROM", "JOIN", ",", "IN"])
                && !first.is("DELETE")
                && !self.beside.is_empty()
                && (self.schema.object(&name.name())).is_some()
                && (self.replacement(&name.name(), &[], &BTreeSet::new())?).is_some()
            {
                return Err(SqlError::Sql(format!(
                    "the trigger {} cannot read {}, in which rows of several labels have the same key",
                    trigger.name,
                    name.name()
                )));
            }
        }
        Ok(())
    }

    fn replacement(
        &mut self,
        name: &str,
        statement: &[Word<'_>],
        names: &BTreeSet<String>,
    ) -> Result<Option<String>, SqlError> {
        if let Some((_, column)) = LISTINGS.iter().find(|(listing, _)| *listing == name) {
            return Ok(Some(format!(
                "{name} AS (SELECT * FROM main.{name} WHERE {column} NOT BETWEEN '{MARK}' AND '\u{fdd1}')"
            )));
        }
        let object = self.schema.object(name);
        if let Some(view) = object.filter(|object| object.kind == "view") {
            return self.view(view);
        }
        let mut indexes = self.schema.search_indexes.iter();
        let index = indexes.find(|index| index.name.eq_ignore_ascii_case(name));
        let Some(table) = self.schema.find(index.map_or(name, |index| &index.content)) else {
            return Ok(None);
        };
        let has_beside = self.beside.contains(&table.number);
        if self.schema.is_search(name) && has_beside {
            return Err(SqlError::Sql(format!(
                "{name} cannot be searched, since rows of several labels in {} have the same key",
                table.name
            )));
        }
        let has_tags = names.contains(TAGS) && !table.has_column(TAGS);
        if self.schema.is_search(name) || !(has_beside || has_tags) {
            return Ok(None);
        }
        let has_star = statement.windows(2).any(|pair| {
            matches!(pair, [before, star] if star.is("*") && before.is_any(&["SELECT", "DISTINCT", "ALL", ",", "."]))
        });
        // `*` would list them, and must give the same columns whatever the rows are.
        let aliases = names
            .iter()
            .filter(|name| table.is_rowid(name) && !table.has_column(name));
        let aliases = aliases.filter(|_| has_tags || !has_star);
        Ok(Some(whole_table(table, aliases, has_tags, has_beside)))
    }

    fn view(&mut self, view: &Object) -> Result<Option<String>, SqlError> {
        if let Some(known) = self.views.get(&view.name) {
            return Ok(known.clone());
        }
        // SQLite itself refuses a view that reads itself.
        self.views.insert(view.name.clone(), None);
        let all = words::split(&view.sql);
        let at = all.iter().position(|word| word.depth == 0 && word.is("AS"));
        let (head, body) = all.split_at(at.map_or(all.len(), |at| at + 1));
        let columns = head.iter().position(|word| word.is("("));
        let columns = columns.and_then(|at| head.get(at..head.len() - 1));
        let too_large = || {
            SqlError::Sql(format!(
                "the view {} is too large, or too deeply nested",
                view.name
            ))
        };
        self.depth += 1;
        if self.depth > MAX_VIEW_DEPTH {
            return Err(too_large());
        }
        let body = self.rewrite(words::text(&view.sql, body))?;
        self.depth -= 1;
        if body
            .as_ref()
            .is_some_and(|body| body.len() > MAX_VIEW_BYTES)
        {
            return Err(too_large());
        }
        let columns = words::text(&view.sql, columns.unwrap_or_default());
        let replacement = body.map(|body| {
            format!(
                "{}{columns} AS NOT MATERIALIZED ({body}\n)",
                quoted(&view.name)
            )
        });
        self.views.insert(view.name.clone(), replacement.clone());
        Ok(replacement)
    }
}

fn whole_table<'a>(
    table: &Table,
    rowid_aliases: impl Iterator<Item = &'a String>,
    has_tags: bool,
    has_beside: bool,
) -> String {
    let rowid = quoted(table.rowid.as_deref().unwrap_or_default());
    let own = table.all_columns.iter().map(|column| quoted(&column.name));
    let columns = join(
        own.chain(rowid_aliases.map(|alias| format!("{rowid} AS {alias}"))),
        ", ",
    );
    let tags = |share: &str| match has_tags {
        // A row that the open transaction has inserted has no owner yet.
        true => format!(
            ", ifnull((SELECT l.tags FROM {LABELS} AS l WHERE l.share = {share}), difc_own_tags()) AS {TAGS}"
        ),
        false => String::new(),
    };
    let (number, key) = (table.number, table.key_sql("t."));
    let owner =
        format!("(SELECT o.share FROM {OWNERS} AS o WHERE o.tbl = {number} AND o.key = {key})");
    let mut rows = format!(
        "SELECT {columns}{} FROM {} AS t",
        tags(&owner),
        table.path()
    );
    if has_beside {
        let rivals = &table.sql().rivals.table;
        rows += &format!(
            " UNION ALL SELECT {columns}{} FROM {rivals} WHERE {IS_BESIDE}",
            tags(SHARE)
        );
    }
    format!("{} AS NOT MATERIALIZED ({rows})", quoted(&table.name))
}
