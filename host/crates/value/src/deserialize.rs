//! Reading a [`Value`] into a Rust type, whose names may be in Rust's own style.

use serde::de::value::{Error, MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use crate::{Value, is_same_name};

/// A serde deserializer of one value. None is the unit value.
struct Reader(Option<Value>);

pub fn deserialize<T: DeserializeOwned>(value: Option<Value>) -> Result<T, Error> {
    T::deserialize(Reader(value))
}

impl Reader {
    fn unboxed(value: Option<Box<Value>>) -> Self {
        Self(value.map(|value| *value))
    }

    /// The name and payload of a case, or else the reader again.
    fn into_case(self) -> Result<(String, Self), Self> {
        match self.0 {
            Some(Value::Enum(name) | Value::String(name)) => Ok((name, Self(None))),
            Some(Value::Variant(name, payload)) => Ok((name, Self::unboxed(payload))),
            Some(Value::Result(Ok(payload))) => Ok(("ok".to_owned(), Self::unboxed(payload))),
            Some(Value::Result(Err(payload))) => Ok(("err".to_owned(), Self::unboxed(payload))),
            other => Err(Self(other)),
        }
    }
}

fn renamed(name: String, known: &[&str]) -> String {
    let exact = known.iter().find(|known| **known == name);
    let alike = exact.or_else(|| known.iter().find(|known| is_same_name(known, &name)));
    alike.map_or(name, |known| (*known).to_owned())
}

impl<'de> Deserializer<'de> for Reader {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Some(value) = self.0 else {
            return visitor.visit_unit();
        };
        match value {
            Value::Bool(value) => visitor.visit_bool(value),
            Value::S8(value) => visitor.visit_i8(value),
            Value::U8(value) => visitor.visit_u8(value),
            Value::S16(value) => visitor.visit_i16(value),
            Value::U16(value) => visitor.visit_u16(value),
            Value::S32(value) => visitor.visit_i32(value),
            Value::U32(value) => visitor.visit_u32(value),
            Value::S64(value) => visitor.visit_i64(value),
            Value::U64(value) => visitor.visit_u64(value),
            Value::F32(value) => visitor.visit_f32(value),
            Value::F64(value) => visitor.visit_f64(value),
            Value::Char(value) => visitor.visit_char(value),
            Value::String(text) | Value::Enum(text) | Value::Variant(text, None) => {
                visitor.visit_string(text)
            }
            Value::Bytes(bytes) => SeqDeserializer::new(bytes.into_iter()).deserialize_any(visitor),
            Value::Flags(names) => {
                SeqDeserializer::new(names.into_iter().map(|name| Self(Some(Value::Enum(name)))))
                    .deserialize_any(visitor)
            }
            Value::List(items) | Value::Tuple(items) => {
                SeqDeserializer::new(items.into_iter().map(|item| Self(Some(item))))
                    .deserialize_any(visitor)
            }
            Value::Record(fields) => {
                Self(Some(Value::Record(fields))).deserialize_struct("", &[], visitor)
            }
            Value::Option(None) => visitor.visit_none(),
            Value::Option(value) => visitor.visit_some(Self::unboxed(value)),
            Value::Variant(..) | Value::Result(_) => {
                MapDeserializer::new(Self(Some(value)).into_case().into_iter())
                    .deserialize_any(visitor)
            }
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        known: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Some(Value::Record(fields)) = self.0 else {
            return self.deserialize_any(visitor);
        };
        let fields = fields
            .into_iter()
            .map(|(name, value)| (renamed(name, known), Self(Some(value))));
        MapDeserializer::new(fields).deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        known: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.into_case() {
            Ok((name, payload)) => {
                let case = MapDeserializer::new(std::iter::once((renamed(name, known), payload)));
                visitor.visit_enum(MapAccessDeserializer::new(case))
            }
            Err(reader) => reader.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Some(Value::Bytes(bytes)) => visitor.visit_byte_buf(bytes),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_byte_buf(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    /// A function with no parameters has an empty tuple of them.
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.0 {
            Some(Value::Tuple(items)) if items.is_empty() => visitor.visit_unit(),
            _ => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string option unit_struct
        seq tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Reader {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
