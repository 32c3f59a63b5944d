//! Typed reading of TOML, in which every value keeps its place in the file.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::problem::{Problem, Site, Span};
use crate::source::{Embedded, Source};

const MAX_DURATION: Duration = Duration::from_hours(365 * 24);
const SIZE_UNITS: [(&str, u64); 9] = [
    ("b", 1),
    ("kb", 1_000),
    ("mb", 1_000_000),
    ("gb", 1_000_000_000),
    ("tb", 1_000_000_000_000),
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
    ("tib", 1 << 40),
];

pub(crate) struct Table<'a> {
    source: &'a Source,
    /// Dotted: `domain.notes`.
    path: String,
    /// The last part of the path.
    pub(crate) name: &'a str,
    span: Span,
    entries: Option<&'a DeTable<'a>>,
    in_array: bool,
}

pub(crate) struct Value<'a> {
    source: &'a Source,
    path: String,
    pub(crate) key: &'a str,
    pub(crate) key_span: Span,
    value: &'a Spanned<DeValue<'a>>,
    in_array: bool,
}

pub(crate) fn parse(source: &Source) -> Result<DeTable<'_>, Problem> {
    DeTable::parse(&source.text)
        .map(Spanned::into_inner)
        .map_err(|error| {
            let message = format!("not valid TOML: {}", error.message());
            Problem::new(error.span().unwrap_or_default(), message)
        })
}

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || "-_".contains(c)
        || !(c.is_ascii() || c.is_whitespace() || c.is_control())
}

impl<'a> Table<'a> {
    pub(crate) fn root(source: &'a Source, entries: &'a DeTable<'a>) -> Self {
        Self {
            source,
            path: String::new(),
            name: "",
            span: 0..0,
            entries: Some(entries),
            in_array: false,
        }
    }

    pub(crate) fn only(&self, known: &[&str]) -> Result<(), Problem> {
        let Some(stray) = self.values().find(|value| !known.contains(&value.key)) else {
            return Ok(());
        };
        let place = match self.path.as_str() {
            "" => String::new(),
            _ => format!(" in {}", self.site()),
        };
        let key = stray.key;
        Err(
            Problem::new(stray.key_span, format!("unknown key `{key}`{place}"))
                .suggest(key, known.iter().copied()),
        )
    }

    pub(crate) fn site(&self) -> Site {
        Site {
            table: match self.in_array {
                true => format!("[[{}]]", self.path),
                false => format!("[{}]", self.path),
            },
            line: (self.entries.and(self.source.file.as_ref()))
                .map(|_| self.source.line_of(self.span.start)),
            span: self.span.clone(),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<Value<'a>> {
        let (key, value) = self.entries?.get_key_value(key)?;
        Some(self.value(key, value))
    }

    pub(crate) fn required(&self, key: &str) -> Result<Value<'a>, Problem> {
        self.get(key).ok_or_else(|| {
            let site = self.site();
            site.problem(format!("{site} needs the key `{key}`"))
        })
    }

    pub(crate) fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Value<'a>) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub(crate) fn flag(&self, key: &str, default: bool) -> Result<bool, Problem> {
        Ok(self.optional(key, Value::bool)?.unwrap_or(default))
    }

    /// Reads each item of the list `key`, which may be absent.
    pub(crate) fn each<T>(
        &self,
        key: &str,
        read: impl FnMut(&Value<'a>) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let items = self.optional(key, Value::list)?.unwrap_or_default();
        items.iter().map(read).collect()
    }

    /// The table `key`, empty if it is absent.
    pub(crate) fn table(&self, key: &'a str) -> Result<Self, Problem> {
        Ok(self.optional(key, Value::table)?.unwrap_or_else(|| Self {
            source: self.source,
            path: self.path_to(key),
            name: key,
            span: self.span.clone(),
            entries: None,
            in_array: false,
        }))
    }

    /// Reads each `[kind.NAME]`.
    pub(crate) fn named<T>(
        &self,
        kind: &'a str,
        read: impl Fn(&Table<'a>) -> Result<T, Problem>,
    ) -> Result<Vec<Arc<T>>, Problem> {
        let read_one = |value: Value<'a>| {
            if value.key.is_empty() || !value.key.chars().all(is_name_char) {
                let message = format!("a {kind}'s name is made of letters, digits, `-` and `_`");
                return Err(Problem::new(value.key_span, message));
            }
            let table = value.table().map_err(|problem| {
                problem.help(format!("give the table a name: `[{kind}.NAME]`"))
            })?;
            read(&table).map(Arc::new)
        };
        self.table(kind)?.values().map(read_one).collect()
    }

    /// In the order of the file.
    pub(crate) fn values(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let entries = self.entries.into_iter().flatten();
        let mut values: Vec<_> = entries.map(|(key, value)| self.value(key, value)).collect();
        values.sort_by_key(|value| value.key_span.start);
        values.into_iter()
    }

    /// For a domain's table.
    pub(crate) fn embedded_component(&self) -> Option<Embedded> {
        self.source.components.get(self.name).cloned()
    }

    pub(crate) fn is_bare_command(&self) -> bool {
        self.source.is_bare_command
    }

    /// A path of the host's choosing, relative to the policy.
    pub(crate) fn beside_policy(&self, path: &str) -> PathBuf {
        self.source.folder.join(path)
    }

    fn value(
        &self,
        key: &'a Spanned<toml::de::DeString<'a>>,
        value: &'a Spanned<DeValue<'a>>,
    ) -> Value<'a> {
        Value {
            source: self.source,
            path: self.path_to(key.get_ref()),
            key: key.get_ref(),
            key_span: key.span(),
            value,
            in_array: false,
        }
    }

    fn path_to(&self, key: &str) -> String {
        match self.path.as_str() {
            "" => key.to_owned(),
            path => format!("{path}.{key}"),
        }
    }
}

impl<'a> Value<'a> {
    pub(crate) fn span(&self) -> Span {
        self.value.span()
    }

    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.span(), message)
    }

    pub(crate) fn is_str(&self) -> bool {
        self.value.get_ref().is_str()
    }

    pub(crate) fn str(&self) -> Result<&'a str, Problem> {
        let text = self.value.get_ref().as_str();
        text.ok_or_else(|| self.must_be("a string in quotes"))
    }

    pub(crate) fn string(&self) -> Result<String, Problem> {
        self.str().map(str::to_owned)
    }

    /// Reads a string through `FromStr`; `what` names the form, with an example.
    pub(crate) fn parsed<T: std::str::FromStr>(&self, what: &str) -> Result<T, Problem> {
        let text = self.str()?;
        (text.parse()).map_err(|_| self.problem(format!("`{text}` is not {what}")))
    }

    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Problem> {
        let (key, text) = (self.key, self.str()?);
        match choices.iter().find(|(name, _)| *name == text) {
            Some((_, choice)) => Ok(*choice),
            None => Err(self
                .problem(format!("`{key}` cannot be `{text}`"))
                .suggest(text, choices.iter().map(|(name, _)| *name))),
        }
    }

    /// The one of `[kind.*]` that this string names.
    pub(crate) fn reference<T>(
        &self,
        kind: &str,
        tables: &[Arc<T>],
        name_of: impl Fn(&T) -> &str,
    ) -> Result<Arc<T>, Problem> {
        let name = self.str()?;
        let found = tables.iter().find(|table| name_of(table) == name);
        found.cloned().ok_or_else(|| {
            self.problem(format!("there is no [{kind}.{name}]"))
                .suggest(name, tables.iter().map(|table| name_of(table)))
        })
    }

    /// Absolute, resolved against the policy's folder.
    pub(crate) fn path(&self) -> Result<PathBuf, Problem> {
        self.resolve(self.str()?)
    }

    pub(crate) fn resolve(&self, path: &str) -> Result<PathBuf, Problem> {
        if path.is_empty() || path.contains('\0') {
            return Err(self.problem(format!("`{}` needs a path", self.key)));
        }
        Ok(self.source.folder.join(path))
    }

    pub(crate) fn bool(&self) -> Result<bool, Problem> {
        let flag = self.value.get_ref().as_bool();
        flag.ok_or_else(|| self.must_be("`true` or `false`"))
    }

    pub(crate) fn number(&self, range: RangeInclusive<u64>) -> Result<u64, Problem> {
        let integer = self.value.get_ref().as_integer();
        let integer = integer.ok_or_else(|| self.must_be("a whole number"))?;
        let number = u64::from_str_radix(integer.as_str(), integer.radix()).ok();
        self.within(number, &range, "")
    }

    /// Bytes, from a number or a string such as `"128MiB"`.
    pub(crate) fn size(&self, range: RangeInclusive<u64>) -> Result<u64, Problem> {
        if self.value.get_ref().is_integer() {
            return self.number(range);
        }
        let text = self.str()?.trim().to_ascii_lowercase();
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let count = text.strip_suffix(unit).and_then(|n| n.parse::<u64>().ok());
        let unit = SIZE_UNITS.iter().find(|(name, _)| *name == unit.trim());
        let (count, (_, unit)) = count.zip(unit).ok_or_else(|| {
            self.problem(format!("`{}` is not a size", self.key))
                .help("write a whole number and a unit, such as \"512KiB\" or \"128MiB\"")
        })?;
        self.within(count.checked_mul(*unit), &range, " bytes")
    }

    pub(crate) fn duration(&self) -> Result<Duration, Problem> {
        let text = self.value.get_ref().as_str();
        text.and_then(|text| text.trim().parse::<jiff::SignedDuration>().ok())
            .and_then(|duration| Duration::try_from(duration).ok())
            .filter(|duration| (Duration::from_millis(1)..=MAX_DURATION).contains(duration))
            .ok_or_else(|| {
                self.problem(format!("`{}` is not a time from 1ms to 8760h", self.key))
                    .help(
                        "write a number and a unit in quotes: \"100ms\", \"30s\", \"5m\" or \"2h\"",
                    )
            })
    }

    pub(crate) fn list(&self) -> Result<Vec<Self>, Problem> {
        let items = self.value.get_ref().as_array();
        let items = items.ok_or_else(|| match self.value.get_ref() {
            DeValue::Table(_) => {
                (self.must_be("a list")).help(format!("write the header as `[[{}]]`", self.path))
            }
            _ => self.must_be("a list in brackets"),
        })?;
        let item = |value| Self {
            path: self.path.clone(),
            key_span: self.key_span.clone(),
            value,
            in_array: true,
            ..*self
        };
        Ok(items.iter().map(item).collect())
    }

    pub(crate) fn table(&self) -> Result<Table<'a>, Problem> {
        let entries = self.value.get_ref().as_table();
        Ok(Table {
            source: self.source,
            path: self.path.clone(),
            name: self.key,
            span: self.span(),
            entries: Some(entries.ok_or_else(|| self.must_be("a table"))?),
            in_array: self.in_array,
        })
    }

    fn within(
        &self,
        number: Option<u64>,
        range: &RangeInclusive<u64>,
        unit: &str,
    ) -> Result<u64, Problem> {
        number.filter(|n| range.contains(n)).ok_or_else(|| {
            let (key, least, most) = (self.key, range.start(), range.end());
            self.problem(format!("`{key}` must be from {least} to {most}{unit}"))
        })
    }

    fn must_be(&self, what: &str) -> Problem {
        let each = if self.in_array { "each item of " } else { "" };
        let found = self.value.get_ref().type_str();
        self.problem(format!(
            "{each}`{}` must be {what}, but this is of type {found}",
            self.key
        ))
    }
}
