//! `[bucket.*]`: a `wasi:keyvalue` store.

use super::context::{Context, Use};
use crate::description::{self, Text};
use crate::problem::{Location, Problem};
use crate::syntax::template::Tags;

#[derive(Clone, Debug)]
pub struct Bucket {
    /// The name in the policy and in the store.
    pub name: String,
    pub location: Location,
    /// The name under which the guest opens the bucket.
    pub guest_name: String,
    pub writable: bool,
    /// With a fixed label the bucket is one object; with none, each entry has its writer's.
    pub secrecy: Option<Tags>,
    pub integrity: Tags,
}

impl Bucket {
    pub(crate) fn check(
        table: &description::Bucket,
        context: Context<'_>,
    ) -> Result<Self, Problem> {
        let is_fixed = table.secrecy.is_some() || table.integrity.is_some();
        Ok(Self {
            name: context.name.to_owned(),
            guest_name: table.name.as_deref().unwrap_or(context.name).to_owned(),
            writable: table.writable.unwrap_or(true),
            secrecy: is_fixed.then_some(context.tags(&table.secrecy, Use::Label)?),
            integrity: context.tags(&table.integrity, Use::Label)?,
            location: context.location,
        })
    }

    /// A bucket that a domain names and no table describes.
    pub(super) fn implied(name: &Text) -> Result<Self, Problem> {
        if name.contains(char::is_control) {
            return Err(name.problem("a bucket's name has no control characters"));
        }
        Ok(Self {
            name: name.value.clone(),
            location: Location {
                span: name.span.clone(),
                ..Location::titled(format!("[bucket.{}]", name.value))
            },
            guest_name: name.value.clone(),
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
