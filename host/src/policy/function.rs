//! `[function.*]`: a function of the embedding program, which is an exit.

use super::document::{Table, Value};
use super::problem::{Problem, Site};
use super::tags::{Use, Vocabulary};
use super::template::Tags;

#[derive(Debug)]
pub(crate) struct Function {
    /// As the policy and the program know it.
    pub(crate) name: String,
    pub(crate) site: Site,
    /// As the guest imports it: `function` in any interface, or `interface#function`.
    pub(crate) guest_name: String,
    pub(crate) accepts: Tags,
    pub(crate) response_secrecy: Tags,
    /// An empty `response_secrecy` that is written out is no oversight.
    pub(super) is_response_secrecy_written: bool,
    pub(crate) response_integrity: Tags,
}

impl Function {
    pub(super) fn parse(table: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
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
