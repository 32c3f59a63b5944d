//! A serde deserializer for the description. Unlike `toml`'s own, it words each mistake for a
//! policy's author, suggests the key that was meant, and also reads tables that code has built.
//!
//! The types of the description can rely on four things:
//! - A struct takes no unknown key. Its `expecting` text is the help for a value that is no table.
//! - A tuple is given the value's start, end and key, then the value.
//! - An enum named `ByType` takes its first variant if that is named for the value's type, and
//!   otherwise its second.
//! - A custom error continues a sentence that starts with the key. Its second line is the help.

use std::fmt;
use std::ops::RangeInclusive;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use toml::de::{DeTable, DeValue};

use super::tables::{AuthKind, Description, VERSION};
use super::values::{Number, Text};
use crate::lookalikes::Lookalike;
use crate::problem::{Problem, Span};

/// Reads the text of a policy file.
pub(crate) fn from_text(text: &str) -> Result<Description, Problem> {
    let root = DeTable::parse(text).map_err(|error| not_toml(text, &error))?;
    let root = Node::parsed(toml::Spanned::new(0..0, DeValue::Table(root.into_inner())));
    let root = Reader::of(&root, "", "");
    // Another version may have other keys, so its number is the first thing to report.
    if let Some(version) = root.get("version")
        && let Number::<0, { u64::MAX }>(other) = version.read()?
        && other != VERSION
    {
        let message = format!("this difc-host reads policies of version {VERSION}, not {other}");
        return Err(version.problem(message));
    }
    root.read()
}

/// Reads a table that code has built. Messages call it `[path]`, and the root's `path` is empty.
pub(crate) fn from_table<T: DeserializeOwned>(
    path: &str,
    table: toml::Table,
) -> Result<T, Problem> {
    Reader::of(&Node::built(table.into()), "", path).read()
}

fn not_toml(text: &str, error: &toml::de::Error) -> Problem {
    let span = error.span().unwrap_or_default();
    let is_cured = |plain: &str, line: RangeInclusive<usize>| {
        let (_, errors) = DeTable::parse_recoverable(plain);
        let mut places = errors.iter().filter_map(toml::de::Error::span);
        !places.any(|place| line.contains(&place.start))
    };
    match Lookalike::to_blame(text, span.start, is_cured) {
        Some((found, place)) => {
            Problem::new(place, format!("not valid TOML: this is {found}")).help(found.remedy())
        }
        None => Problem::new(span, format!("not valid TOML: {}", error.message())),
    }
}

/// A value that has no type of the description yet.
struct Node(Span, Data);

enum Data {
    String(String),
    Integer(i128),
    Boolean(bool),
    Array(Vec<Node>),
    /// Each key with its span, in the order of the file.
    Table(Vec<(String, Span, Node)>),
    /// The name of a type that no key takes.
    Other(&'static str),
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    /// The dotted path of the table that has `key`.
    table: &'a str,
    key: &'a str,
    /// Whether the node is one item of the key's list.
    is_item: bool,
}

struct Entries<'a> {
    table: &'a str,
    rest: &'a [(String, Span, Node)],
}

/// serde reports two kinds of mistake without a place, which the reader then adds.
#[derive(Debug)]
enum Mistake {
    Located(Problem),
    MissingKey(&'static str),
    WrongValue(String),
}

impl Node {
    fn parsed(value: toml::Spanned<DeValue<'_>>) -> Self {
        let span = value.span();
        let data = match value.into_inner() {
            DeValue::String(text) => Data::String(text.into_owned()),
            DeValue::Integer(n) => {
                Data::Integer(i128::from_str_radix(n.as_str(), n.radix()).unwrap_or(i128::MAX))
            }
            DeValue::Boolean(flag) => Data::Boolean(flag),
            DeValue::Array(items) => Data::Array(items.into_iter().map(Self::parsed).collect()),
            DeValue::Table(entries) => {
                let mut entries: Vec<_> = (entries.into_iter())
                    .map(|(key, value)| {
                        (key.get_ref().to_string(), key.span(), Self::parsed(value))
                    })
                    .collect();
                entries.sort_by_key(|(_, span, _)| span.start);
                Data::Table(entries)
            }
            other => Data::Other(other.type_str()),
        };
        Self(span, data)
    }

    fn built(value: toml::Value) -> Self {
        let entry = |(key, value)| (key, 0..0, Self::built(value));
        let data = match value {
            toml::Value::String(text) => Data::String(text),
            toml::Value::Integer(number) => Data::Integer(number.into()),
            toml::Value::Boolean(flag) => Data::Boolean(flag),
            toml::Value::Array(items) => Data::Array(items.into_iter().map(Self::built).collect()),
            toml::Value::Table(entries) => Data::Table(entries.into_iter().map(entry).collect()),
            other => Data::Other(other.type_str()),
        };
        Self(0..0, data)
    }

    fn type_name(&self) -> &'static str {
        match self.1 {
            Data::String(_) => "string",
            Data::Integer(_) => "integer",
            Data::Boolean(_) => "boolean",
            Data::Array(_) => "array",
            Data::Table(_) => "table",
            Data::Other(name) => name,
        }
    }
}

impl<'a> Reader<'a> {
    fn of(node: &'a Node, table: &'a str, key: &'a str) -> Self {
        Self {
            node,
            table,
            key,
            is_item: false,
        }
    }

    fn read<T: DeserializeOwned>(self) -> Result<T, Problem> {
        T::deserialize(self).map_err(|mistake| self.locate(mistake))
    }

    /// For the root and the tables directly under it.
    fn get(self, wanted: &str) -> Option<Self> {
        let (key, _, node) = (self.entries().ok()?.iter()).find(|(key, ..)| key == wanted)?;
        Some(Self::of(node, self.key, key))
    }

    fn entries(self) -> Result<&'a [(String, Span, Node)], Problem> {
        match &self.node.1 {
            Data::Table(entries) => Ok(entries),
            _ => Err(self.must_be("a table")),
        }
    }

    /// Two tables have keys that depend on another of their keys.
    fn known_keys(self, name: &str, fields: &[&'static str]) -> Result<Vec<&'static str>, Problem> {
        Ok(match (name, self.get("kind"), self.get("never_mix")) {
            ("Auth", Some(kind), _) => kind.read::<AuthKind>()?.keys(),
            ("Assertion", _, Some(_)) => vec!["never_mix"],
            _ => fields.to_vec(),
        })
    }

    fn path(self) -> String {
        match self.table {
            "" => self.key.to_owned(),
            table => format!("{table}.{}", self.key),
        }
    }

    fn header(self) -> String {
        match self.is_item {
            true => format!("[[{}]]", self.path()),
            false => format!("[{}]", self.path()),
        }
    }

    fn locate(self, mistake: Mistake) -> Problem {
        match mistake {
            Mistake::Located(problem) => problem,
            Mistake::MissingKey(key) => {
                Problem::missing_key(self.node.0.clone(), &self.header(), key)
            }
            Mistake::WrongValue(text) => match text.split_once('\n') {
                Some((text, help)) => self.problem(format!("`{}` {text}", self.key)).help(help),
                None => self.problem(format!("`{}` {text}", self.key)),
            },
        }
    }

    fn must_be(self, what: &str) -> Problem {
        let each = if self.is_item { "each item of " } else { "" };
        let (key, found) = (self.key, self.node.type_name());
        self.problem(format!(
            "{each}`{key}` must be {what}, but this is of type {found}"
        ))
    }

    fn problem(self, message: String) -> Problem {
        let problem = Problem::new(self.node.0.clone(), message);
        match self.table {
            "" => problem,
            "route" | "assert" => problem.in_table(&format!("[[{}]]", self.table)),
            table => problem.in_table(&format!("[{table}]")),
        }
    }
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Mistake;

    /// Every other type that the description uses has a method below.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.node.1 {
            Data::String(text) => visitor.visit_str(text),
            _ => Err(self.must_be("a string in quotes").into()),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.node.1 {
            Data::Boolean(flag) => visitor.visit_bool(flag),
            _ => Err(self.must_be("`true` or `false`").into()),
        }
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.node.1 {
            Data::Integer(number) => visitor.visit_i128(number),
            _ => Err(self.must_be("a whole number").into()),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let item = |node| Self {
            node,
            is_item: true,
            ..self
        };
        match &self.node.1 {
            Data::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.iter().map(item))),
            Data::Table(_) => {
                let help = format!("write the header as `[[{}]]`", self.path());
                Err(self.must_be("a list").help(help).into())
            }
            _ => Err(self.must_be("a list in brackets").into()),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let (table, rest) = (&self.path(), self.entries()?);
        let read = visitor.visit_map(Entries { table, rest });
        read.map_err(|mistake| self.locate(mistake).into())
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let entries = self.entries().map_err(|problem| {
            match (&visitor as &dyn de::Expected).to_string() {
                usual if usual.starts_with("struct ") => problem,
                help => problem.help(help),
            }
        })?;
        let known = self.known_keys(name, fields)?;
        let Some((key, span, _)) = entries.iter().find(|(key, ..)| !known.contains(&&**key)) else {
            return self.deserialize_map(visitor);
        };
        let message = match self.path().is_empty() {
            true => format!("unknown key `{key}`"),
            false => format!("unknown key `{key}` in {}", self.header()),
        };
        Err(Problem::new(span.clone(), message)
            .suggest(key, known)
            .into())
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        if let ("ByType", &[first, second]) = (name, variants) {
            let is_first = first == self.node.type_name();
            let entry = (if is_first { first } else { second }, self);
            let entries = MapDeserializer::new(std::iter::once(entry));
            return visitor.visit_enum(MapAccessDeserializer::new(entries));
        }
        visitor.visit_enum(self.read::<Text>()?.one_of(variants)?.into_deserializer())
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Mistake> {
        let Span { start, end } = self.node.0;
        let [start, end] = [start, end].map(|at| Data::Integer(at as i128));
        let place = [start, end, Data::String(self.key.to_owned())].map(|data| Node(0..0, data));
        let place = place.iter().map(|node| Reader::of(node, "", ""));
        visitor.visit_seq(SeqDeserializer::new(place.chain([self])))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_some(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple_struct identifier
    }
}

impl IntoDeserializer<'_, Mistake> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Mistake;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mistake> {
        let read = |(key, span, _): &(String, Span, _)| {
            let node = Node(span.clone(), Data::String(key.clone()));
            seed.deserialize(Reader::of(&node, self.table, key))
        };
        self.rest.first().map(read).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mistake> {
        let entry = self.rest.split_off_first();
        let (key, _, node) = entry.ok_or_else(|| Mistake::WrongValue("has no more keys".into()))?;
        let reader = Reader::of(node, self.table, key);
        (seed.deserialize(reader)).map_err(|mistake| reader.locate(mistake).into())
    }
}

impl From<Problem> for Mistake {
    fn from(problem: Problem) -> Self {
        Self::Located(problem)
    }
}

impl de::Error for Mistake {
    fn custom<T: fmt::Display>(text: T) -> Self {
        Self::WrongValue(text.to_string())
    }

    fn missing_field(key: &'static str) -> Self {
        Self::MissingKey(key)
    }
}

impl std::error::Error for Mistake {}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
