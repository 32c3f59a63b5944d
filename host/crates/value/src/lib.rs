//! The arguments and results of typed calls. Pure: no I/O and no Wasmtime.
//!
//! Between two guests a value is a nameless [`Datum`]. The embedding program's values are fitted
//! to a [`Form`] on the way in, and get their names from it on the way out.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod deserialize;
mod fit;
mod form;

use serde::ser::{Serialize, Serializer};

pub use deserialize::deserialize;
pub use fit::{fit, fit_arguments};
pub use form::{Form, Signature};

/// The most memory that one call's arguments, or its result, may take on the host.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// A WIT value, for a program that learns its plugins' types at run time.
///
/// As an argument it need only fit: any integer will do for a `u8` if it is in range, and a
/// `String` for an enum's case.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is the WIT type of its name")]
pub enum Value {
    Bool(bool),
    S8(i8),
    U8(u8),
    S16(i16),
    U16(u16),
    S32(i32),
    U32(u32),
    S64(i64),
    U64(u64),
    F32(f32),
    F64(f64),
    Char(char),
    String(String),
    /// A `list<u8>`.
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Record(Vec<(String, Value)>),
    Tuple(Vec<Value>),
    Variant(String, Option<Box<Value>>),
    Enum(String),
    Option(Option<Box<Value>>),
    Result(Result<Option<Box<Value>>, Option<Box<Value>>>),
    /// The flags that are set.
    Flags(Vec<String>),
}

/// A value whose type is known elsewhere.
#[derive(Debug)]
pub enum Datum {
    /// The bits of a number, a `bool`, a `char` or flags, with zeros above them.
    Bits(u64),
    Text(String),
    Bytes(Vec<u8>),
    /// The items of a list, a record or a tuple.
    Items(Vec<Datum>),
    /// The index and payload of a case of a variant, an enum, an option or a result.
    Case(u32, Option<Box<Datum>>),
}

impl Value {
    /// None if `datum` is not of that form.
    pub fn of(datum: Datum, form: &Form) -> Option<Self> {
        let payload = |datum: Option<Box<Datum>>, form: Option<&Form>| match datum.zip(form) {
            Some((datum, form)) => Self::of(*datum, form).map(|value| Some(Box::new(value))),
            None => Some(None),
        };
        Some(match (datum, form) {
            (Datum::Bits(bits), _) => Self::of_bits(bits, form)?,
            (Datum::Text(text), _) => Self::String(text),
            (Datum::Bytes(bytes), _) => Self::Bytes(bytes),
            (Datum::Items(items), Form::List(form)) => {
                Self::List(Self::of_each(items, std::iter::repeat(&**form))?)
            }
            (Datum::Items(items), Form::Tuple(forms)) => Self::Tuple(Self::of_each(items, forms)?),
            (Datum::Items(items), Form::Record(fields)) => {
                let values = Self::of_each(items, fields.iter().map(|(_, form)| form))?;
                Self::Record(
                    fields
                        .iter()
                        .map(|(name, _)| name.clone())
                        .zip(values)
                        .collect(),
                )
            }
            (Datum::Case(index, _), Form::Enum(names)) => {
                Self::Enum(names.get(index as usize)?.clone())
            }
            (Datum::Case(index, datum), Form::Variant(cases)) => {
                let (name, form) = cases.get(index as usize)?;
                Self::Variant(name.clone(), payload(datum, form.as_ref())?)
            }
            (Datum::Case(_, datum), Form::Option(form)) => {
                Self::Option(payload(datum, Some(form))?)
            }
            (Datum::Case(0, datum), Form::Result(ok, _)) => {
                Self::Result(Ok(payload(datum, ok.as_deref())?))
            }
            (Datum::Case(_, datum), Form::Result(_, err)) => {
                Self::Result(Err(payload(datum, err.as_deref())?))
            }
            _ => return None,
        })
    }

    pub fn of_each<'a>(
        data: Vec<Datum>,
        forms: impl IntoIterator<Item = &'a Form>,
    ) -> Option<Vec<Self>> {
        data.into_iter()
            .zip(forms)
            .map(|(datum, form)| Self::of(datum, form))
            .collect()
    }

    fn of_bits(bits: u64, form: &Form) -> Option<Self> {
        Some(match form {
            Form::Bool => Self::Bool(bits != 0),
            Form::S8 => Self::S8(bits as i8),
            Form::U8 => Self::U8(bits as u8),
            Form::S16 => Self::S16(bits as i16),
            Form::U16 => Self::U16(bits as u16),
            Form::S32 => Self::S32(bits as i32),
            Form::U32 => Self::U32(bits as u32),
            Form::S64 => Self::S64(bits as i64),
            Form::U64 => Self::U64(bits),
            Form::F32 => Self::F32(f32::from_bits(bits as u32)),
            Form::F64 => Self::F64(f64::from_bits(bits)),
            Form::Char => Self::Char(char::from_u32(bits as u32)?),
            Form::Flags(names) => {
                let set = names
                    .iter()
                    .zip(0..u64::BITS)
                    .filter(|(_, bit)| bits >> bit & 1 == 1);
                Self::Flags(set.map(|(name, _)| name.clone()).collect())
            }
            _ => return None,
        })
    }
}

/// In serde's usual shapes: a record is a map, and a case is its name or a map of one entry.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (case, payload) = match self {
            Self::Bool(value) => return value.serialize(serializer),
            Self::S8(value) => return value.serialize(serializer),
            Self::U8(value) => return value.serialize(serializer),
            Self::S16(value) => return value.serialize(serializer),
            Self::U16(value) => return value.serialize(serializer),
            Self::S32(value) => return value.serialize(serializer),
            Self::U32(value) => return value.serialize(serializer),
            Self::S64(value) => return value.serialize(serializer),
            Self::U64(value) => return value.serialize(serializer),
            Self::F32(value) => return value.serialize(serializer),
            Self::F64(value) => return value.serialize(serializer),
            Self::Char(value) => return value.serialize(serializer),
            Self::String(text) | Self::Enum(text) => return text.serialize(serializer),
            Self::Bytes(bytes) => return serializer.serialize_bytes(bytes),
            Self::List(items) | Self::Tuple(items) => return items.serialize(serializer),
            Self::Record(fields) => {
                return serializer.collect_map(fields.iter().map(|(name, value)| (name, value)));
            }
            Self::Option(value) => return value.serialize(serializer),
            Self::Flags(names) => return names.serialize(serializer),
            Self::Variant(case, payload) => (case.as_str(), payload),
            Self::Result(Ok(payload)) => ("ok", payload),
            Self::Result(Err(payload)) => ("err", payload),
        };
        match payload {
            Some(payload) => serializer.collect_map([(case, payload)]),
            None => case.serialize(serializer),
        }
    }
}

macro_rules! from {
    ($($variant:ident($type:ty)),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(
    Bool(bool),
    S8(i8),
    U8(u8),
    S16(i16),
    U16(u16),
    S32(i32),
    U32(u32),
    S64(i64),
    U64(u64)
);
from!(
    F32(f32),
    F64(f64),
    Char(char),
    String(String),
    String(&str),
    Bytes(Vec<u8>)
);

/// WIT's `first-name` is Rust's `first_name` and `FirstName`.
fn is_same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        let letters = name.bytes().filter(|byte| !matches!(byte, b'-' | b'_'));
        letters.map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}
