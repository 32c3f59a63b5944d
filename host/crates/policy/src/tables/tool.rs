//! `[tool.*.*]`: one tool of an agent, which is an exit.

use serde_json::Value;

use super::context::{Context, Use};
use super::domain::digest;
use crate::description::{self, List, Map, each, in_order};
use crate::problem::{Location, Problem};
use crate::syntax::field::Field;
use crate::syntax::template::Tags;

#[derive(Debug, Default)]
pub struct Tool {
    /// Its domain or its server.
    pub source: String,
    pub name: String,
    pub location: Location,
    pub is_of_server: bool,
    pub description: Option<String>,
    pub sha256: Option<[u8; 32]>,
    /// None for a component that may be called at any label, since the sandbox holds it.
    pub accepts: Option<Tags>,
    pub to: Vec<Vouched>,
    pub requires: Tags,
    pub steers: Vec<Vouched>,
    pub response_secrecy: Tags,
    pub response_integrity: Tags,
    pub readers: Vec<Field>,
    pub vouches: Vec<Vouched>,
}

/// A field, and the integrity tags that its values have, or need one of.
#[derive(Debug)]
pub struct Vouched {
    pub field: Field,
    pub tags: Tags,
}

impl Tool {
    /// A component's function that has no table.
    pub fn unlisted(domain: &str, function: &str) -> Self {
        Self {
            source: domain.to_owned(),
            name: function.to_owned(),
            location: Location::titled(format!("[tool.{domain}.{function}]")),
            ..Self::default()
        }
    }

    /// A mistyped name would leave the real argument unguarded.
    pub fn check_arguments(&self, schema: &Value) -> Result<(), Problem> {
        let mut fields = self.to.iter().chain(&self.steers).map(|own| &own.field);
        let Some(Field { written, span, .. }) = fields.find(|field| !field.fits(schema)) else {
            return Ok(());
        };
        let names = schema.get("properties").and_then(Value::as_object);
        let names = names.into_iter().flatten().map(|(name, _)| name.as_str());
        let message = format!("the tool of {} has no argument `{written}`", self.location);
        Err(Problem::new(span.clone(), message).suggest(written, names))
    }

    pub(crate) fn tag_lists(&self) -> impl Iterator<Item = &Tags> {
        (self.accepts.iter().chain([&self.response_secrecy])).chain(self.integrity_lists())
    }

    pub(crate) fn integrity_lists(&self) -> impl Iterator<Item = &Tags> {
        let vouched = self.to.iter().chain(&self.steers).chain(&self.vouches);
        (vouched.map(|own| &own.tags)).chain([&self.requires, &self.response_integrity])
    }

    pub(crate) fn check(
        table: &description::Tool,
        context: Context<'_>,
        source: &str,
        is_of_server: bool,
    ) -> Result<Self, Problem> {
        let vouched = |fields: &Option<Map<List>>| {
            let check = |(field, tags)| {
                let (field, tags) = (Field::parse(field)?, context.tags(tags, Use::Label)?);
                Ok(Vouched { field, tags })
            };
            let fields = fields.iter().flat_map(in_order);
            fields.map(check).collect::<Result<Vec<_>, Problem>>()
        };
        let accepts = context.tags(&table.accepts, Use::Grant)?;
        let tool = Self {
            source: source.to_owned(),
            name: context.name.to_owned(),
            is_of_server,
            description: table.description.clone(),
            sha256: (table.sha256.as_ref().map(digest).transpose()?).map(|(own, _)| own),
            accepts: (is_of_server || table.accepts.is_some()).then_some(accepts),
            to: vouched(&table.to)?,
            requires: context.tags(&table.requires, Use::Label)?,
            steers: vouched(&table.steers)?,
            response_secrecy: context.tags(&table.response_secrecy, Use::Label)?,
            response_integrity: context.tags(&table.response_integrity, Use::Label)?,
            readers: each(&table.readers, Field::parse)?,
            vouches: vouched(&table.vouches)?,
            location: context.location,
        };
        let location = &tool.location;
        if let (Some(pin), false) = (&table.sha256, is_of_server) {
            return Err((pin.problem(format!(
                "{location} is a component's tool, so it has no `sha256`"
            )))
            .help(format!(
                "pin the component, with `sha256` in [domain.{source}]"
            )));
        }
        if let (Some(first), true) = (tool.steers.first(), tool.requires.is_empty()) {
            let message = format!("{location} requires no integrity, so `steers` guards nothing");
            return Err(Problem::new(first.field.span.clone(), message)
                .help("add `requires`, with the `integrity` of [mcp]"));
        }
        if let Some(links) = tool.readers.iter().find(|field| field.wants_links()) {
            return Err(Problem::new(links.span.clone(), "a link is not a reader"));
        }
        Ok(tool)
    }
}
