//! The JSON Schema of a policy file, generated from the description's types and their comments.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

use super::tables::{AuthKind, Description};

/// The schema for editors, as indented JSON.
pub fn json_schema() -> String {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(adapt_to_toml));
    // Taplo reads draft 4, and the schema uses no later keyword.
    settings.meta_schema = Some("http://json-schema.org/draft-04/schema#".into());
    settings.inline_subschemas = true;
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<Description>();
    if let Some(Value::Object(auth)) = schema.pointer_mut("/properties/auth") {
        split_by_kind(auth);
    }
    format!("{:#}\n", schema.as_value())
}

/// TOML has no null, and the reader refuses unknown keys.
fn adapt_to_toml(schema: &mut Schema) {
    schema.remove("default");
    for keyword in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(options)) = schema.get_mut(keyword) {
            options.retain(|one| {
                !(one.is_null() || one == "null" || *one == json!({ "type": "null" }))
            });
        }
    }
    if let Some(types) = schema.get_mut("type")
        && let Some([only]) = types.as_array().map(Vec::as_slice)
    {
        *types = only.clone();
    }
    if schema.get("properties").and(schema.get("type")).is_some() {
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// Each kind of `[auth]` takes only its own keys.
fn split_by_kind(auth: &mut Map<String, Value>) {
    let Some(Value::Object(properties)) = auth.remove("properties") else {
        return;
    };
    let table = std::mem::take(auth);
    let of_kind = |kind: AuthKind| {
        let (mut own, mut table) = (properties.clone(), table.clone());
        own.retain(|key, _| kind.keys().contains(&key.as_str()));
        if let Some(Value::Object(choice)) = own.get_mut("kind") {
            choice.insert("enum".into(), json!([kind]));
        }
        table.insert("required".into(), kind.required_keys().into());
        table.insert("properties".into(), own.into());
        table
    };
    auth.insert("anyOf".into(), json!(AuthKind::ALL.map(of_kind)));
    auth.insert("description".into(), json!(table.get("description")));
}
