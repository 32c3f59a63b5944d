//! `[bucket.*]`: a `wasi:keyvalue` store.

use crate::document::{Table, Value};
use crate::problem::{Problem, Site};
use crate::tags::{Use, Vocabulary};
use crate::template::Tags;

#[derive(Clone, Debug)]
pub struct Bucket {
    /// As the policy and the store know it.
    pub name: String,
    pub site: Site,
    /// As the guest opens it.
    pub guest_name: String,
    pub writable: bool,
    /// With a fixed label the bucket is one object; with none, each entry has its writer's.
    pub secrecy: Option<Tags>,
    pub integrity: Tags,
}

impl Bucket {
    pub(crate) fn parse(table: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
        table.only(&["name", "writable", "secrecy", "integrity"])?;
        let is_fixed = table.get("secrecy").or(table.get("integrity")).is_some();
        let secrecy = words.tags(table, "secrecy", Use::Label)?;
        Ok(Self {
            name: table.name.to_owned(),
            site: table.site(),
            guest_name: table
                .optional("name", Value::string)?
                .unwrap_or_else(|| table.name.to_owned()),
            writable: table.flag("writable", true)?,
            secrecy: is_fixed.then_some(secrecy),
            integrity: words.tags(table, "integrity", Use::Label)?,
        })
    }

    /// A bucket that a domain names and no table describes.
    pub(crate) fn implied(name: &Value<'_>) -> Result<Self, Problem> {
        if name.str()?.contains(char::is_control) {
            return Err(name.problem("a bucket's name has no control characters"));
        }
        Ok(Self {
            name: name.string()?,
            site: Site {
                table: format!("[bucket.{}]", name.str()?),
                line: None,
                span: name.span(),
            },
            guest_name: name.string()?,
            writable: true,
            secrecy: None,
            integrity: Tags::default(),
        })
    }

    /// Where privileges are stored beside this bucket. No policy can give a bucket its name.
    pub fn for_privileges(&self) -> Self {
        Self {
            name: format!("{}\tprivileges", self.name),
            ..self.clone()
        }
    }
}
