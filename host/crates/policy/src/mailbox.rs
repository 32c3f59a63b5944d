//! `[mailbox.*]`: a queue of messages with a fixed label.

use crate::document::Table;
use crate::problem::{Problem, Site};
use crate::tags::{Use, Vocabulary};
use crate::template::Tags;

pub const MAX_CAPACITY: u64 = 1 << 16;

#[derive(Debug)]
pub struct Mailbox {
    pub name: String,
    pub site: Site,
    /// With a placeholder, there is a mailbox for each value.
    pub secrecy: Tags,
    pub integrity: Tags,
    /// How many messages may wait in it.
    pub capacity: usize,
}

impl Mailbox {
    pub(crate) fn parse(table: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
        table.only(&["secrecy", "integrity", "capacity"])?;
        let capacity = table.optional("capacity", |count| count.number(1..=MAX_CAPACITY))?;
        Ok(Self {
            name: table.name.to_owned(),
            site: table.site(),
            secrecy: words.tags(table, "secrecy", Use::Label)?,
            integrity: words.tags(table, "integrity", Use::Label)?,
            capacity: capacity.unwrap_or(256) as usize,
        })
    }
}
