//! `difc-host audit`.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::PathBuf;

use difc_audit::terminal::say_now;
use difc_audit::{Line, Record, log as audit};
use difc_store::Store;
use jiff::{SignedDuration, Timestamp};

use crate::{Error, Policy, Tag, TagSet};
use difc_data::ResolvedTags;

const EXAMPLES: &str = "\
Examples:
  difc-host audit policy.toml --since 10m              What was just refused, and why
  difc-host audit policy.toml --domain app --show '*'  With the paths and messages that it chose";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The policy file, or the component, that was served
    #[arg(value_name = "POLICY|APP.wasm")]
    policy: PathBuf,
    /// Only this domain's records
    #[arg(long)]
    domain: Option<String>,
    /// Only records that involve this tag; `user:*` matches the whole family
    #[arg(long)]
    tag: Option<TagSet>,
    /// Only records since a time (2026-01-31T12:00:00Z), a date, or this long ago (15m, 2h)
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Only records up to a time, a date, or this long ago
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Also print text that guests chose while they held this tag; `*` prints all of it
    #[arg(long, value_name = "TAG")]
    show: Vec<TagSet>,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Error> {
    let policy = super::load(&arguments.policy)?;
    let path = &policy.settings.audit;
    let contents = match audit::read(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Default::default(),
        read => read.map_err(|cause| {
            Error::failed(format!(
                "cannot read the audit log {}: {cause}",
                path.display()
            ))
        })?,
    };
    let in_use = contents.lines.iter().flat_map(|line| tags_of(&line.record));
    let in_use: HashSet<_> = in_use.cloned().collect();
    let resolve =
        |typed: &TagSet| ResolvedTags::resolve(&policy, typed, &in_use, || Store::open(&policy));
    let selected = arguments.tag.as_ref().map(resolve).transpose()?;
    let shown = shown_with(&policy, &arguments.show, &in_use)?;

    let mut report = String::new();
    for mut line in contents
        .lines
        .into_iter()
        .filter(|line| arguments.selects(line, selected.as_ref().map(|resolved| &resolved.tags)))
    {
        if arguments.json {
            line.record = line.record.redacted(&shown);
            let _ = writeln!(
                report,
                "{}",
                serde_json::to_string(&line).map_err(Error::failed)?
            );
        } else {
            let times = match line.count {
                1 => "once".to_owned(),
                count => format!("{count} times since {:.0}", line.first),
            };
            let (last, label) = (line.last, &line.record.label);
            let _ = writeln!(
                report,
                "{last:.0}, {times}, label {label}\n  {}",
                line.record.explain(&shown)
            );
        }
    }
    if report.is_empty() {
        say_now(&format!("No such records in {}", path.display()));
        if let Some(likely_mistake) = selected.and_then(|resolved| resolved.likely_mistake) {
            say_now(&format!("warning: {likely_mistake}"));
        }
        let is_known = |name: &&String| policy.domains.iter().any(|own| own.name == **name);
        if let Some(name) = arguments.domain.as_ref().filter(|name| !is_known(name)) {
            say_now(&format!(
                "warning: {} has no [domain.{name}]",
                policy.name()
            ));
        }
    }
    if !contents.unreadable.is_empty() {
        let count = contents.unreadable.len();
        say_now(&format!(
            "warning: passed over {count} line(s) that are damaged or from a newer difc-host"
        ));
    }
    super::print(&report)
}

impl Arguments {
    fn selects(&self, line: &Line, tags: Option<&TagSet>) -> bool {
        let record = &line.record;
        let involves = |tag: &TagSet| {
            audit::may_quote(&record.label, tag) || !record.tags.intersection(tag).is_empty()
        };
        self.domain
            .as_ref()
            .is_none_or(|name| *name == record.domain)
            && tags.is_none_or(involves)
            && self.since.is_none_or(|since| line.last >= since)
            && self.until.is_none_or(|until| line.first <= until)
    }
}

/// What the terminal accepts, and each `--show`. `in_use` has the tags of what may be printed.
pub(super) fn shown_with(
    policy: &Policy,
    show: &[TagSet],
    in_use: &HashSet<Tag>,
) -> Result<TagSet, Error> {
    let asked = show
        .iter()
        .fold(TagSet::default(), |all, more| all.union(more));
    let asked = ResolvedTags::resolve(policy, &asked, in_use, || Store::open(policy))?;
    Ok(policy.terminal_accepts().union(&asked.tags))
}

fn tags_of(record: &Record) -> impl Iterator<Item = &Tag> {
    record.tags.iter().chain(record.label.tags())
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || {
        Timestamp::now()
            .checked_sub(text.parse::<SignedDuration>().ok()?.abs())
            .ok()
    };
    (text.parse().ok())
        .or_else(|| format!("{text}T00:00:00Z").parse().ok())
        .or_else(ago)
        .ok_or("give a time such as 2026-01-31T12:00:00Z, a date, or a span such as 15m or 2h")
}
