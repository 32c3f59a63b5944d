//! A function's arguments as one JSON object, and the JSON Schema of each type.

use serde_json::{Map, Value as Json, json};

use crate::{Signature, Value, WitType, fit_arguments};

impl Signature {
    pub fn schema_of_arguments(&self) -> Json {
        record(&self.parameters)
    }

    /// The arguments in the parameters' order. An `option` may be left out.
    pub fn in_order(&self, arguments: &Map<String, Json>) -> Result<Vec<Json>, String> {
        let is_known = |name: &&String| self.parameters.iter().any(|(own, _)| own == *name);
        if let Some(name) = arguments.keys().find(|name| !is_known(name)) {
            return Err(format!("there is no parameter `{name}`"));
        }
        let argument = |(name, ty): &(String, WitType)| match (arguments.get(name), ty) {
            (Some(given), _) => Ok(given.clone()),
            (None, WitType::Option(_)) => Ok(Json::Null),
            (None, _) => Err(format!("the argument `{name}` is missing")),
        };
        self.parameters.iter().map(argument).collect()
    }

    /// The arguments as the function would get them. Several spellings can fit one value.
    pub fn tidy(&self, arguments: &Map<String, Json>) -> Result<Map<String, Json>, String> {
        let fitted = fit_arguments(&self.in_order(arguments)?, self)?;
        let values = Value::of_each(fitted, self.parameter_types()).unwrap_or_default();
        let names = self.parameters.iter().map(|(name, _)| name.clone());
        Ok(names.zip(values.iter().map(Value::to_json)).collect())
    }
}

impl Value {
    /// By way of text, in which an `f32` keeps its short form.
    #[doc(hidden)]
    pub fn to_json(&self) -> Json {
        let text = serde_json::to_string(self);
        text.and_then(|text| serde_json::from_str(&text))
            .unwrap_or_default()
    }
}

impl WitType {
    /// It describes what serde makes of a [`Value`].
    pub fn schema(&self) -> Json {
        let integer =
            |min: i64, max: u64| json!({ "type": "integer", "minimum": min, "maximum": max });
        let one_of = |names: &[String]| json!({ "type": "string", "enum": names });
        match self {
            Self::Bool => json!({ "type": "boolean" }),
            Self::S8 => integer(i8::MIN.into(), i8::MAX as u64),
            Self::U8 => integer(0, u8::MAX.into()),
            Self::S16 => integer(i16::MIN.into(), i16::MAX as u64),
            Self::U16 => integer(0, u16::MAX.into()),
            Self::S32 => integer(i32::MIN.into(), i32::MAX as u64),
            Self::U32 => integer(0, u32::MAX.into()),
            Self::S64 => json!({ "type": "integer" }),
            Self::U64 => json!({ "type": "integer", "minimum": 0 }),
            Self::F32 | Self::F64 => json!({ "type": "number" }),
            Self::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
            Self::String | Self::Stream => json!({ "type": "string" }),
            Self::List(item) => json!({ "type": "array", "items": item.schema() }),
            Self::Record(fields) => record(fields),
            Self::Tuple(types) => {
                let (items, count) = (Vec::from_iter(types.iter().map(Self::schema)), types.len());
                json!({ "type": "array", "prefixItems": items, "minItems": count, "maxItems": count })
            }
            Self::Variant(all) => cases(all.iter().map(|(name, ty)| (name.as_str(), ty.as_ref()))),
            Self::Enum(names) => one_of(names),
            Self::Option(ty) => json!({ "anyOf": [ty.schema(), { "type": "null" }] }),
            Self::Result(ok, err) => cases([("ok", ok.as_deref()), ("err", err.as_deref())]),
            Self::Flags(names) => json!({ "type": "array", "items": one_of(names) }),
        }
    }
}

fn record(fields: &[(String, WitType)]) -> Json {
    let properties: Map<_, _> = fields
        .iter()
        .map(|(name, ty)| (name.clone(), ty.schema()))
        .collect();
    let required = fields
        .iter()
        .filter(|(_, ty)| !matches!(ty, WitType::Option(_)));
    let required: Vec<_> = required.map(|(name, _)| name).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn cases<'a>(cases: impl IntoIterator<Item = (&'a str, Option<&'a WitType>)>) -> Json {
    let case = |(name, payload): (&str, Option<&WitType>)| match payload {
        Some(ty) => json!({
            "type": "object", "properties": { name: ty.schema() }, "required": [name], "additionalProperties": false,
        }),
        None => json!({ "type": "string", "enum": [name] }),
    };
    json!({ "anyOf": Vec::from_iter(cases.into_iter().map(case)) })
}
