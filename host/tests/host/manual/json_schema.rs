//! As much of JSON Schema as the policy's schema uses. A keyword that is not here fails the test.

use serde_json::Value;

use crate::support::Site;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// Required keys may be missing.
    Fragment,
}

/// As the command prints it.
pub fn printed_schema() -> Value {
    serde_json::from_str(&Site::new("").run("schema").ok()).unwrap()
}

pub fn as_json(policy: &str) -> Value {
    serde_json::to_value(policy.parse::<toml::Table>().unwrap()).unwrap()
}

/// The error names the first place that does not fit.
pub fn validate(schema: &Value, value: &Value, extent: Extent) -> Result<(), String> {
    for (keyword, rule) in schema.as_object().unwrap() {
        let fitting = || {
            let fits = |option: &&Value| validate(option, value, extent).is_ok();
            each(rule).iter().filter(fits).count()
        };
        let holds = match keyword.as_str() {
            "$schema" | "title" | "description" => true,
            // Below, with the values that they apply to.
            "properties" | "additionalProperties" | "items" => true,
            "type" => each(rule).iter().any(|name| name == type_of(value)),
            "enum" => each(rule).contains(value),
            "minimum" => value.as_i64().is_none_or(|n| Some(n) >= rule.as_i64()),
            "maximum" => value.as_i64().is_none_or(|n| Some(n) <= rule.as_i64()),
            "minItems" => {
                (value.as_array()).is_none_or(|items| Some(items.len() as u64) >= rule.as_u64())
            }
            "required" if extent == Extent::Fragment || !value.is_object() => true,
            "required" => (each(rule).iter()).all(|key| value.get(key.as_str().unwrap()).is_some()),
            "oneOf" if extent == Extent::Whole => fitting() == 1,
            "oneOf" | "anyOf" => fitting() >= 1,
            other => panic!("the tests do not know the keyword `{other}`"),
        };
        if !holds {
            return Err(format!("{value} breaks `{keyword}`"));
        }
    }
    for (key, inner, rule) in members(schema, value) {
        match rule {
            Value::Null => {}
            Value::Bool(false) => return Err(format!("unknown key `{key}`")),
            rule => validate(rule, inner, extent).map_err(|why| format!("{key}: {why}"))?,
        }
    }
    Ok(())
}

/// Each entry or item of `value`, with its key and its schema.
fn members<'a>(schema: &'a Value, value: &'a Value) -> Vec<(String, &'a Value, &'a Value)> {
    let of_key = |key| (schema["properties"].get(key)).unwrap_or(&schema["additionalProperties"]);
    match value {
        Value::Object(entries) => (entries.iter())
            .map(|(key, inner)| (key.clone(), inner, of_key(key)))
            .collect(),
        Value::Array(items) => (items.iter().enumerate())
            .map(|(index, inner)| (index.to_string(), inner, &schema["items"]))
            .collect(),
        _ => Vec::new(),
    }
}

fn each(rule: &Value) -> &[Value] {
    rule.as_array()
        .map_or(std::slice::from_ref(rule), Vec::as_slice)
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
