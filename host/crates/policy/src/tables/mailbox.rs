//! `[mailbox.*]`: a queue of messages with a fixed label.

use super::context::{Context, Use};
use crate::description;
use crate::problem::{Location, Problem};
use crate::syntax::template::Tags;

#[derive(Debug)]
pub struct Mailbox {
    pub name: String,
    pub location: Location,
    /// With a placeholder, there is a mailbox for each value.
    pub secrecy: Tags,
    pub integrity: Tags,
    /// How many messages may wait in it.
    pub capacity: usize,
}

impl Mailbox {
    pub(crate) fn check(
        table: &description::Mailbox,
        context: Context<'_>,
    ) -> Result<Self, Problem> {
        Ok(Self {
            name: context.name.to_owned(),
            secrecy: context.tags(&table.secrecy, Use::Label)?,
            integrity: context.tags(&table.integrity, Use::Label)?,
            capacity: table.capacity.map_or(256, |count| count.0) as usize,
            location: context.location,
        })
    }
}
