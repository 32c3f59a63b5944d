//! The arguments and results of typed calls. Pure: no I/O and no Wasmtime.
//!
//! Between two guests a value is a nameless [`RawValue`]. The embedding program's values are fitted
//! to a [`WitType`] on the way in, and get their names from it on the way out.

#![allow(missing_docs, reason = "only difc-host has a public interface")]

mod deserialize;
mod fit;
mod json;
mod wit_type;

use serde::ser::{Serialize, Serializer};

pub use deserialize::deserialize;
pub use fit::{fit, fit_arguments};
pub use wit_type::{Signature, WitType};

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
pub enum RawValue {
    /// The bits of a number, a `bool`, a `char` or flags, with zeros above them.
    Bits(u64),
    Text(String),
    Bytes(Vec<u8>),
    /// The items of a list, a record or a tuple.
    Items(Vec<RawValue>),
    /// The index and payload of a case of a variant, an enum, an option or a result.
    Case(u32, Option<Box<RawValue>>),
}

impl Value {
    /// None if `raw` is not of that type.
    pub fn of(raw: RawValue, ty: &WitType) -> Option<Self> {
        let payload = |raw: Option<Box<RawValue>>, ty: Option<&WitType>| match raw.zip(ty) {
            Some((raw, ty)) => Self::of(*raw, ty).map(|value| Some(Box::new(value))),
            None => Some(None),
        };
        Some(match (raw, ty) {
            (RawValue::Bits(bits), _) => Self::of_bits(bits, ty)?,
            (RawValue::Text(text), _) => Self::String(text),
            (RawValue::Bytes(bytes), _) => Self::Bytes(bytes),
            (RawValue::Items(items), WitType::List(ty)) => {
                Self::List(Self::of_each(items, std::iter::repeat(&**ty))?)
            }
            (RawValue::Items(items), WitType::Tuple(types)) => {
                Self::Tuple(Self::of_each(items, types)?)
            }
            (RawValue::Items(items), WitType::Record(fields)) => {
                let values = Self::of_each(items, fields.iter().map(|(_, ty)| ty))?;
                Self::Record(
                    fields
                        .iter()
                        .map(|(name, _)| name.clone())
                        .zip(values)
                        .collect(),
                )
            }
            (RawValue::Case(index, _), WitType::Enum(names)) => {
                Self::Enum(names.get(index as usize)?.clone())
            }
            (RawValue::Case(index, raw), WitType::Variant(cases)) => {
                let (name, ty) = cases.get(index as usize)?;
                Self::Variant(name.clone(), payload(raw, ty.as_ref())?)
            }
            (RawValue::Case(_, raw), WitType::Option(ty)) => Self::Option(payload(raw, Some(ty))?),
            (RawValue::Case(0, raw), WitType::Result(ok, _)) => {
                Self::Result(Ok(payload(raw, ok.as_deref())?))
            }
            (RawValue::Case(_, raw), WitType::Result(_, err)) => {
                Self::Result(Err(payload(raw, err.as_deref())?))
            }
            _ => return None,
        })
    }

    pub fn of_each<'a>(
        data: Vec<RawValue>,
        types: impl IntoIterator<Item = &'a WitType>,
    ) -> Option<Vec<Self>> {
        data.into_iter()
            .zip(types)
            .map(|(raw, ty)| Self::of(raw, ty))
            .collect()
    }

    fn of_bits(bits: u64, ty: &WitType) -> Option<Self> {
        Some(match ty {
            WitType::Bool => Self::Bool(bits != 0),
            WitType::S8 => Self::S8(bits as i8),
            WitType::U8 => Self::U8(bits as u8),
            WitType::S16 => Self::S16(bits as i16),
            WitType::U16 => Self::U16(bits as u16),
            WitType::S32 => Self::S32(bits as i32),
            WitType::U32 => Self::U32(bits as u32),
            WitType::S64 => Self::S64(bits as i64),
            WitType::U64 => Self::U64(bits),
            WitType::F32 => Self::F32(f32::from_bits(bits as u32)),
            WitType::F64 => Self::F64(f64::from_bits(bits)),
            WitType::Char => Self::Char(char::from_u32(bits as u32)?),
            WitType::Flags(names) => {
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
