//! What an agent is told of a tool. A model obeys that text too, so a server's must match its pin.

use std::sync::Arc;

use difc_runtime::Export;
use difc_value::WitType;
use rmcp::model::Tool;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// It has nothing that its digest does not cover.
#[derive(Clone)]
pub struct Definition(Tool, [u8; 32]);

impl Definition {
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn description(&self) -> &str {
        self.0.description.as_deref().unwrap_or_default()
    }

    pub fn arguments(&self) -> Value {
        self.0.schema_as_json_value()
    }

    /// The server's own claim that the tool changes nothing, and talks to nobody else.
    pub fn claims_to_only_read(&self) -> bool {
        (self.0.annotations.as_ref()).is_some_and(|own| {
            own.read_only_hint == Some(true) && own.open_world_hint == Some(false)
        })
    }

    pub fn sha256(&self) -> [u8; 32] {
        self.1
    }

    /// The start of the table that would offer it, with what it says as comments.
    pub fn as_table(&self, server: &str) -> String {
        let comment = |line: &str| {
            format!("# {}", difc_audit::terminal::printable(line))
                .trim_end()
                .to_owned()
                + "\n"
        };
        let said: String = self.description().trim().lines().map(comment).collect();
        let arguments = comment(&format!(
            "Arguments: {}",
            json!(self.0.input_schema.get("properties"))
        ));
        let key = match self.name().is_ascii() && difc_policy::is_name(self.name()) {
            true => self.name().to_owned(),
            false => Value::from(self.name())
                .to_string()
                .replace('\u{7f}', "\\u007f"),
        };
        format!(
            "{said}{arguments}[tool.{server}.{key}]\nsha256 = \"{}\"\n",
            hex::encode(self.sha256())
        )
    }

    pub(crate) fn new(mut tool: Tool) -> Self {
        (tool.icons, tool.meta) = (None, None);
        let Tool {
            name,
            title,
            description,
            input_schema,
            output_schema,
            annotations,
            ..
        } = &tool;
        let mut pinned = json!([
            name,
            title,
            description,
            input_schema,
            output_schema,
            annotations
        ]);
        pinned.sort_all_objects();
        Self(tool, Sha256::digest(pinned.to_string()).into())
    }

    pub(crate) fn of_export(export: &Export) -> Self {
        let object = |schema: Value| Arc::new(serde_json::from_value(schema).unwrap_or_default());
        let described = (export.docs.clone())
            .unwrap_or_else(|| format!("{}: {}", export.path, export.signature));
        let mut tool = Tool::new(
            export.tool.name.clone(),
            described,
            object(export.signature.schema_of_arguments()),
        );
        tool.output_schema = structured_type(export).map(|ty| {
            object(json!({ "type": "object", "properties": { "result": ty.schema() }, "required": ["result"] }))
        });
        Self::new(tool)
    }

    pub(crate) fn has_argument(&self, name: &str) -> bool {
        (self.0.input_schema.get("properties")).is_some_and(|all| all.get(name).is_some())
    }

    /// Under the name and any description that the policy gives it.
    pub(crate) fn offered(&self, name: &str, table: &difc_policy::Tool) -> Tool {
        let mut tool = self.0.clone();
        tool.name = name.to_owned().into();
        tool.description = table
            .description
            .clone()
            .map(Into::into)
            .or(tool.description);
        tool
    }
}

/// The type of what a successful call returns, unless that is nothing or only text.
pub(crate) fn structured_type(export: &Export) -> Option<&WitType> {
    let returned = match export.signature.result.as_ref()? {
        WitType::Result(ok, _) => ok.as_deref()?,
        plain => plain,
    };
    Some(returned).filter(|ty| **ty != WitType::String)
}
