//! `[[schedule]]`: a domain that runs at set times, once or for each member of a family.

use std::sync::Arc;

use croner::Cron;
use difc_label::Tag;
use http::uri::PathAndQuery;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::context::{Context, find};
use super::domain::Domain;
use crate::description::{self, Reuse, Text};
use crate::problem::{Location, Problem};
use crate::syntax::template::Tags;

#[derive(Debug)]
pub struct Schedule {
    pub location: Location,
    /// The same on every host, and after a reload.
    pub identity: String,
    pub domain: Arc<Domain>,
    /// None to run the domain as a command.
    pub path: Option<PathAndQuery>,
    pub family: Option<Tag>,
    /// `family`, for the flow report.
    pub(crate) secrecy: Tags,
    pub(crate) integrity: Tags,
    cron: Cron,
}

impl Schedule {
    pub(crate) fn check(
        table: &description::Schedule,
        context: Context<'_>,
        domains: &[Arc<Domain>],
    ) -> Result<Self, Problem> {
        let (name, written) = (
            context.required("domain", &table.domain)?,
            context.required("cron", &table.cron)?,
        );
        let domain = find(name, "domain", domains, |domain| &domain.name)?;
        let cron = written.parse().map_err(|cause| {
            (written.problem(format!("`{}` is not a cron expression: {cause}", written.value)))
                .help("give the minute, hour, day, month and weekday, such as \"30 3 * * *\" for 03:30 UTC each day")
        })?;
        let family = table
            .each
            .as_ref()
            .map(|each| family_of(each, &context))
            .transpose()?;
        if let Some(each) = table
            .each
            .as_ref()
            .filter(|_| domain.reuse == Reuse::Singleton)
        {
            return Err(each.problem(format!(
                "{} is a singleton, so it has only one label",
                domain.location
            )));
        }
        let parse_path = |path: &Text| {
            let parsed = path.parse().ok().filter(|_| path.starts_with('/'));
            parsed.ok_or_else(|| path.problem("`path` needs a path, such as \"/nightly\""))
        };
        let words = [&table.domain, &table.cron, &table.each, &table.path];
        let schedule = Self {
            identity: Vec::from_iter(words.into_iter().flatten().map(|word| word.as_str()))
                .join("\t"),
            path: table.path.as_ref().map(parse_path).transpose()?,
            secrecy: Tags::default().with(family.clone()),
            integrity: Tags::default(),
            location: context.location,
            domain,
            family,
            cron,
        };
        match schedule.next_after(Timestamp::now()) {
            Some(_) => Ok(schedule),
            None => Err(written.problem(format!(
                "`{}` names no time that is yet to come",
                written.value
            ))),
        }
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole = Timestamp::from_second(time.as_second()).ok()?;
        let next = self
            .cron
            .find_next_occurrence(&whole.to_zoned_datetime(TimeZone::UTC), false);
        Some(next.ok()?.timestamp())
    }
}

fn family_of(each: &Text, context: &Context<'_>) -> Result<Tag, Problem> {
    let is_declared = |tag: &Tag| tag.is_family() && context.declared.tags.borrow().allows(tag);
    (each.parse().ok().filter(is_declared)).ok_or_else(|| {
        each.problem("`each` needs a family that [tags] declares, such as \"user:*\"")
    })
}
