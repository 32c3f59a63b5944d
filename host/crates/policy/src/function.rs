//! `[function.*]`: a function of the embedding program, which is an exit.

use crate::document::{Table, Value};
use crate::problem::{Problem, Site};
use crate::tags::{Use, Vocabulary};
use crate::template::Tags;

#[derive(Debug)]
pub struct Function {
    /// As the policy and the program know it.
    pub name: String,
    pub site: Site,
    /// As the guest imports it: `function` in any interface, or `interface#function`.
    pub guest_name: String,
    pub accepts: Tags,
    pub response_secrecy: Tags,
    /// An empty `response_secrecy` that is written out is no oversight.
    pub(crate) is_response_secrecy_written: bool,
    pub response_integrity: Tags,
}

impl Function {
    pub(crate) fn parse(table: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
        table.only(&["name", "accepts", "response_secrecy", "response_integrity"])?;
        let guest_name = table.optional("name", Value::string)?;
        Ok(Self {
            name: table.name.to_owned(),
            site: table.site(),
            guest_name: guest_name.unwrap_or_else(|| table.name.to_owned()),
            accepts: words.tags(table, "accepts", Use::Grant)?,
            response_secrecy: words.tags(table, "response_secrecy", Use::Label)?,
            is_response_secrecy_written: table.get("response_secrecy").is_some(),
            response_integrity: words.tags(table, "response_integrity", Use::Label)?,
        })
    }
}
