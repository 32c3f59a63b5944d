//! `[share.*]`: a family of tags whose members users make, own and share.

use std::sync::Arc;

use difc_label::Tag;

use super::auth::Role;
use super::context::{Context, find};
use crate::description::{self, each};
use crate::problem::{Location, Problem};
use crate::syntax::template::Tags;

#[derive(Debug)]
pub struct Share {
    /// The family's.
    pub name: String,
    pub location: Location,
    /// The whole family, which some client may come to accept any member of.
    pub(crate) tags: Tags,
    /// Whoever makes a member must be in one of these, unless there are none.
    pub roles: Vec<Arc<Role>>,
}

impl Share {
    pub(crate) fn check(
        table: &description::Share,
        context: Context<'_>,
        roles: &[Arc<Role>],
    ) -> Result<Self, Problem> {
        let (name, location) = (context.name, context.location);
        let is_declared = |family: &Tag| context.declared.tags.borrow().allows(family);
        let Some(family) = format!("{name}:*").parse().ok().filter(is_declared) else {
            return Err(location
                .problem(format!("the family `{name}:*` is not declared in [tags]"))
                .help(format!(
                    "add `\"{name}:*\" = \"what it protects\"` to [tags]"
                )));
        };
        Ok(Self {
            name: name.to_owned(),
            tags: Tags::default().with(Some(family)),
            roles: each(&table.roles, |name| {
                find(name, "role", roles, |role| &role.name)
            })?,
            location,
        })
    }
}
