//! `[vars]`: the `{var.NAME}` placeholders, whose values the embedding program gives.

use std::sync::Arc;

use crate::document::{Table, Value, is_name_char};
use crate::problem::Problem;

#[derive(Clone, Debug)]
pub struct Var {
    pub name: Arc<str>,
    pub default: Option<Arc<str>>,
}

/// Each is `name = "default"`, `name = { default = "…" }`, or `name = {}`.
pub(crate) fn parse_all(root: &Table<'_>) -> Result<Vec<Var>, Problem> {
    let text = |value: &Value<'_>| match value.str()? {
        "" => Err(value
            .problem("a default cannot be empty")
            .help("`{}` declares a var with no default")),
        text => Ok(text.into()),
    };
    let parse = |value: Value<'_>| {
        if value.key.is_empty() || !value.key.chars().all(is_name_char) {
            let message = "a var's name is made of letters, digits, `-` and `_`";
            return Err(Problem::new(value.key_span, message));
        }
        let default = match value.is_str() {
            true => Some(text(&value)?),
            false => {
                let table = value.table()?;
                table.only(&["default"])?;
                table.optional("default", text)?
            }
        };
        Ok(Var {
            name: value.key.into(),
            default,
        })
    };
    root.table("vars")?.values().map(parse).collect()
}
