//! The types of a policy's values: text that knows its place, ranged numbers, sizes and times.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::problem::{Problem, Span};

const MAX_TIME: Duration = Duration::from_hours(365 * 24);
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

pub(crate) type Text = Spanned<String>;
/// A list of strings, or None if its key is not written.
pub(crate) type List = Option<Vec<Text>>;
/// A table whose keys the policy's author chooses.
pub(crate) type Map<T> = BTreeMap<Text, T>;

/// A value with its place in the policy. Comparisons look at the value alone.
#[derive(Clone, Default)]
pub(crate) struct Spanned<T> {
    /// Empty if no file has the value.
    pub(crate) span: Span,
    /// The key that has the value, or that has the list which holds it.
    pub(crate) key: String,
    pub(crate) value: T,
}

/// A string, or else a `T`.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename = "ByType")]
#[schemars(untagged, inline, description = "")]
pub(crate) enum TextOr<T> {
    #[serde(rename = "string")]
    Text(String),
    Other(T),
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Number<const MIN: u64, const MAX: u64>(pub(crate) u64);

/// Bytes, written as a number or as a string such as `"128MiB"`.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Size<const MIN: u64, const MAX: u64>(pub(crate) u64);

/// A length of time, written as a string such as `"30s"`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Time(pub(crate) Duration);

/// A component that the embedding program gave in place of a file.
#[derive(Clone, PartialEq)]
pub struct ComponentBytes(pub Arc<[u8]>);

/// The entries in the file's order, or for a policy that has no file, in alphabetical order.
pub(crate) fn in_order<T>(map: &Map<T>) -> impl Iterator<Item = (&Text, &T)> {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_by_key(|(key, _)| key.span.start);
    entries.into_iter()
}

/// Checks each item of a list.
pub(crate) fn each<T>(
    list: &List,
    check: impl FnMut(&Text) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    list.iter().flatten().map(check).collect()
}

pub(crate) fn strings(list: &List) -> Vec<String> {
    let items = list.iter().flatten();
    items.map(|item| item.value.clone()).collect()
}

impl<T> Spanned<T> {
    /// A value that no file has.
    pub(crate) fn new(key: &str, value: impl Into<T>) -> Self {
        Self {
            span: 0..0,
            key: key.to_owned(),
            value: value.into(),
        }
    }

    /// Another value in the same place.
    pub(crate) fn with<U>(&self, value: U) -> Spanned<U> {
        Spanned {
            span: self.span.clone(),
            key: self.key.clone(),
            value,
        }
    }

    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.span.clone(), message).in_key(&self.key)
    }
}

impl Text {
    /// `what` names the form that the text must have, with an example.
    pub(crate) fn parsed<T: FromStr>(&self, what: &str) -> Result<T, Problem> {
        (self.parse()).map_err(|_| self.problem(format!("`{}` is not {what}", self.value)))
    }

    pub(crate) fn one_of(&self, choices: &[&'static str]) -> Result<&'static str, Problem> {
        let found = choices.iter().find(|choice| **choice == self.value);
        found.copied().ok_or_else(|| {
            self.problem(format!("`{}` cannot be `{}`", self.key, self.value))
                .suggest(self, choices.iter().copied())
        })
    }
}

impl fmt::Debug for ComponentBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.value.cmp(&other.value)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        let (start, end, key, value): (i128, i128, _, _) = Deserialize::deserialize(reader)?;
        let span = start as usize..end as usize;
        Ok(Self { span, key, value })
    }
}

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Number<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        within(i128::deserialize(reader)?, MIN, MAX, "").map(Self)
    }
}

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Size<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        enum ByType {
            #[serde(rename = "integer")]
            Bytes(i128),
            Text(String),
        }
        let text = match ByType::deserialize(reader)? {
            ByType::Bytes(bytes) => return within(bytes, MIN, MAX, "").map(Self),
            ByType::Text(text) => text.trim().to_ascii_lowercase(),
        };
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let count = text.strip_suffix(unit).and_then(|n| n.parse::<u64>().ok());
        let unit = SIZE_UNITS.iter().find(|(name, _)| *name == unit.trim());
        let (count, (_, unit)) = count.zip(unit).ok_or_else(|| {
            D::Error::custom(
                "is not a size\nwrite a whole number and a unit, such as \"512KiB\" or \"128MiB\"",
            )
        })?;
        within(i128::from(count) * i128::from(*unit), MIN, MAX, " bytes").map(Self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        let time = match TextOr::deserialize(reader)? {
            TextOr::Text(text) => text.trim().parse::<jiff::SignedDuration>().ok(),
            TextOr::Other(IgnoredAny) => None,
        };
        let time = time.and_then(|time| Duration::try_from(time).ok());
        let time = time.filter(|time| (Duration::from_millis(1)..=MAX_TIME).contains(time));
        time.map(Self).ok_or_else(|| {
            D::Error::custom(
                "is not a time from 1ms to 8760h\n\
                 write a number and a unit in quotes: \"100ms\", \"30s\", \"5m\" or \"2h\"",
            )
        })
    }
}

impl<T: Serialize> Serialize for Spanned<T> {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(writer)
    }
}

impl<T: Serialize> Serialize for TextOr<T> {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(writer),
            Self::Other(other) => other.serialize(writer),
        }
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        writer.collect_str(&format_args!("{}ns", self.0.as_nanos()))
    }
}

/// Gives a type a schema that is written out wherever the type is used.
macro_rules! schema {
    ([$($generics:tt)*] $type:ty, |$generator:pat_param| $schema:expr) => {
        impl<$($generics)*> JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

schema!([T: JsonSchema] Spanned<T>, |generator| T::json_schema(generator));
schema!([] Time, |generator| String::json_schema(generator));
schema!([const MIN: u64, const MAX: u64] Number<MIN, MAX>, |_| {
    json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX })
});
schema!([const MIN: u64, const MAX: u64] Size<MIN, MAX>, |_| {
    json_schema!({ "type": ["string", "integer"], "minimum": MIN, "maximum": MAX })
});

fn within<E: Error>(number: i128, min: u64, max: u64, unit: &str) -> Result<u64, E> {
    let number = u64::try_from(number).ok();
    let number = number.filter(|number| (min..=max).contains(number));
    number.ok_or_else(|| E::custom(format!("must be from {min} to {max}{unit}")))
}
