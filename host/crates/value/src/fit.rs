//! Fitting what serde can serialize to a WIT type.
//!
//! The values may be secret, so an error names types and fields, and quotes no value.

use serde::Serialize;
use serde_value::Value as SerdeValue;

use crate::{MAX_MESSAGE_BYTES, RawValue, Signature, WitType, is_same_name};

/// Converts values, and counts down the bytes that one message may still take.
struct Fitter(usize);

/// `arguments` is a tuple or a list, with an item for each parameter.
pub fn fit_arguments(
    arguments: &impl Serialize,
    signature: &Signature,
) -> Result<Vec<RawValue>, String> {
    let items = match to_serde_value(arguments)? {
        SerdeValue::Unit => Vec::new(),
        SerdeValue::Seq(items) => items,
        _ => return Err("the arguments must be a tuple, such as `(name,)`".to_owned()),
    };
    let (given, wanted) = (items.len(), signature.parameters.len());
    if given != wanted {
        return Err(format!(
            "it takes {wanted} argument(s), and {given} were given"
        ));
    }
    let mut fitter = Fitter(MAX_MESSAGE_BYTES);
    let fit_one = |(item, (name, ty)): (SerdeValue, &(String, WitType))| {
        fitter.fit(item, ty).map_err(within(name))
    };
    items
        .into_iter()
        .zip(&signature.parameters)
        .map(fit_one)
        .collect()
}

/// `ty` is None where there must be no value.
pub fn fit(value: SerdeValue, ty: Option<&WitType>) -> Result<Option<RawValue>, String> {
    Fitter(MAX_MESSAGE_BYTES).fit_optional(value, ty)
}

fn to_serde_value(value: &impl Serialize) -> Result<SerdeValue, String> {
    serde_value::to_value(value).map_err(|cause| cause.to_string())
}

impl Fitter {
    fn fit(&mut self, value: SerdeValue, ty: &WitType) -> Result<RawValue, String> {
        self.spend(size_of::<RawValue>())?;
        let mismatch = || format!("expected {ty}");
        Ok(match (value, ty) {
            (SerdeValue::Newtype(inner), _) => self.fit(*inner, ty)?,
            (SerdeValue::Unit | SerdeValue::Option(None), WitType::Option(_)) => {
                RawValue::Case(0, None)
            }
            (SerdeValue::Option(Some(inner)), WitType::Option(ty)) => {
                self.case(1, *inner, Some(ty))?
            }
            (value, WitType::Option(ty)) => self.case(1, value, Some(ty))?,
            (SerdeValue::String(text), WitType::String) => {
                self.spend(text.len()).map(|()| RawValue::Text(text))?
            }
            (SerdeValue::Bytes(bytes), WitType::List(item)) if **item == WitType::U8 => {
                self.spend(bytes.len()).map(|()| RawValue::Bytes(bytes))?
            }
            (SerdeValue::Seq(items), WitType::List(item)) if **item == WitType::U8 => {
                self.spend(items.len())?;
                let bytes = items.iter().map(|byte| u8::try_from(integer(byte)?).ok());
                RawValue::Bytes(bytes.collect::<Option<_>>().ok_or_else(mismatch)?)
            }
            (SerdeValue::Seq(items), WitType::List(item)) => {
                self.items(items, std::iter::repeat(&**item))?
            }
            (SerdeValue::Seq(items), WitType::Tuple(types)) if items.len() == types.len() => {
                self.items(items, types)?
            }
            (SerdeValue::Map(entries), WitType::Record(fields)) => {
                self.record(entries.into_iter().collect(), fields)?
            }
            (SerdeValue::Seq(set), WitType::Flags(names)) => {
                let bit = |name: &SerdeValue| Some(1_u64 << position(name, names.iter())?);
                let bits = set.iter().try_fold(0, |bits, name| Some(bits | bit(name)?));
                RawValue::Bits(bits.ok_or_else(mismatch)?)
            }
            (value, WitType::Enum(_) | WitType::Variant(_) | WitType::Result(..)) => {
                let (name, payload) = match value {
                    SerdeValue::Map(mut entry) if entry.len() == 1 => {
                        entry.pop_first().ok_or_else(mismatch)?
                    }
                    name => (name, SerdeValue::Unit),
                };
                let (index, ty) = find_case(&name, ty).ok_or_else(mismatch)?;
                self.case(index, payload, ty)?
            }
            (value, _) => RawValue::Bits(bits(&value, ty).ok_or_else(mismatch)?),
        })
    }

    fn fit_optional(
        &mut self,
        value: SerdeValue,
        ty: Option<&WitType>,
    ) -> Result<Option<RawValue>, String> {
        match (value, ty) {
            (value, Some(ty)) => self.fit(value, ty).map(Some),
            (SerdeValue::Unit, None) => Ok(None),
            (_, None) => Err("expected no value".to_owned()),
        }
    }

    fn case(
        &mut self,
        index: usize,
        payload: SerdeValue,
        ty: Option<&WitType>,
    ) -> Result<RawValue, String> {
        Ok(RawValue::Case(
            index as u32,
            self.fit_optional(payload, ty)?.map(Box::new),
        ))
    }

    fn items<'a>(
        &mut self,
        items: Vec<SerdeValue>,
        types: impl IntoIterator<Item = &'a WitType>,
    ) -> Result<RawValue, String> {
        let fitted = items
            .into_iter()
            .zip(types)
            .map(|(item, ty)| self.fit(item, ty));
        fitted.collect::<Result<_, _>>().map(RawValue::Items)
    }

    fn record(
        &mut self,
        mut entries: Vec<(SerdeValue, SerdeValue)>,
        fields: &[(String, WitType)],
    ) -> Result<RawValue, String> {
        let mut data = Vec::with_capacity(fields.len());
        for (name, ty) in fields {
            let at = entries
                .iter()
                .position(|(key, _)| position(key, [name].into_iter()).is_some());
            let value = match at {
                Some(at) => entries.swap_remove(at).1,
                None if matches!(ty, WitType::Option(_)) => SerdeValue::Unit,
                None => return Err(format!("the field `{name}` is missing")),
            };
            data.push(self.fit(value, ty).map_err(within(name))?);
        }
        match entries.first() {
            Some((SerdeValue::String(name), _)) => Err(format!("there is no field `{name}`")),
            Some(_) => Err("a record's fields have names".to_owned()),
            None => Ok(RawValue::Items(data)),
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        let too_large = || format!("it is larger than the limit of {MAX_MESSAGE_BYTES} bytes");
        self.0 = self.0.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

fn find_case<'a>(name: &SerdeValue, ty: &'a WitType) -> Option<(usize, Option<&'a WitType>)> {
    match ty {
        WitType::Enum(names) => Some((position(name, names.iter())?, None)),
        WitType::Variant(cases) => {
            let index = position(name, cases.iter().map(|(name, _)| name))?;
            Some((index, cases.get(index)?.1.as_ref()))
        }
        WitType::Result(ok, err) => match position(name, ["ok", "err"].into_iter())? {
            0 => Some((0, ok.as_deref())),
            _ => Some((1, err.as_deref())),
        },
        _ => None,
    }
}

fn position(
    wanted: &SerdeValue,
    names: impl Iterator<Item = impl AsRef<str>> + Clone,
) -> Option<usize> {
    let SerdeValue::String(wanted) = wanted else {
        return None;
    };
    (names.clone().position(|name| name.as_ref() == wanted)).or_else(|| {
        names
            .clone()
            .position(|name| is_same_name(name.as_ref(), wanted))
    })
}

fn bits(value: &SerdeValue, ty: &WitType) -> Option<u64> {
    let float = || match *value {
        SerdeValue::F32(number) => Some(number.into()),
        SerdeValue::F64(number) => Some(number),
        _ => integer(value).map(|number| number as f64),
    };
    Some(match (value, ty) {
        (SerdeValue::Bool(flag), WitType::Bool) => (*flag).into(),
        (SerdeValue::Char(letter), WitType::Char) => (*letter).into(),
        (SerdeValue::String(letter), WitType::Char) => letter.parse::<char>().ok()?.into(),
        (_, WitType::F32) => (float()? as f32).to_bits().into(),
        (_, WitType::F64) => float()?.to_bits(),
        (_, WitType::U8) => u8::try_from(integer(value)?).ok()?.into(),
        (_, WitType::U16) => u16::try_from(integer(value)?).ok()?.into(),
        (_, WitType::U32) => u32::try_from(integer(value)?).ok()?.into(),
        (_, WitType::U64) => u64::try_from(integer(value)?).ok()?,
        (_, WitType::S8) => i8::try_from(integer(value)?).ok()?.cast_unsigned().into(),
        (_, WitType::S16) => i16::try_from(integer(value)?).ok()?.cast_unsigned().into(),
        (_, WitType::S32) => i32::try_from(integer(value)?).ok()?.cast_unsigned().into(),
        (_, WitType::S64) => i64::try_from(integer(value)?).ok()?.cast_unsigned(),
        _ => return None,
    })
}

fn integer(value: &SerdeValue) -> Option<i128> {
    Some(match *value {
        SerdeValue::U8(number) => number.into(),
        SerdeValue::U16(number) => number.into(),
        SerdeValue::U32(number) => number.into(),
        SerdeValue::U64(number) => number.into(),
        SerdeValue::I8(number) => number.into(),
        SerdeValue::I16(number) => number.into(),
        SerdeValue::I32(number) => number.into(),
        SerdeValue::I64(number) => number.into(),
        _ => return None,
    })
}

fn within(name: &str) -> impl Fn(String) -> String {
    move |fault| format!("in `{name}`: {fault}")
}
