//! `[function.*]`: a function of the embedding program, which is an exit.

use super::context::{Context, Use};
use crate::description;
use crate::problem::{Location, Problem};
use crate::syntax::template::Tags;

#[derive(Debug)]
pub struct Function {
    /// The name in the policy, under which the program offers the function.
    pub name: String,
    pub location: Location,
    /// What the guest imports: `function` in any interface, or `interface#function`.
    pub guest_name: String,
    pub accepts: Tags,
    pub requires: Tags,
    pub response_secrecy: Tags,
    /// An empty `response_secrecy` that is written out is no oversight.
    pub(crate) is_response_secrecy_written: bool,
    pub response_integrity: Tags,
}

impl Function {
    pub(crate) fn check(
        table: &description::Function,
        context: Context<'_>,
    ) -> Result<Self, Problem> {
        Ok(Self {
            name: context.name.to_owned(),
            guest_name: table.name.as_deref().unwrap_or(context.name).to_owned(),
            accepts: context.tags(&table.accepts, Use::Grant)?,
            requires: context.tags(&table.requires, Use::Label)?,
            response_secrecy: context.tags(&table.response_secrecy, Use::Label)?,
            is_response_secrecy_written: table.response_secrecy.is_some(),
            response_integrity: context.tags(&table.response_integrity, Use::Label)?,
            location: context.location,
        })
    }
}
