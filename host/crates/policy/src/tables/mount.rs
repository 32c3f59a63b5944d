//! `[mount.*]`: a folder of the host, and the label of what is in it.

use super::context::{Context, Use};
use crate::description::{self, Text};
use crate::problem::{Location, Problem};
use crate::syntax::host_path::{HostPath, Segment};
use crate::syntax::template::Tags;

#[derive(Debug)]
pub struct Mount {
    pub name: String,
    pub location: Location,
    pub host: HostPath,
    pub guest: String,
    pub secrecy: Tags,
    pub integrity: Tags,
    pub files: FileLabels,
    pub writable: bool,
}

/// Where a regular file's label comes from. Names, folders and links always have the mount's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileLabels {
    Mount,
    /// `file_labels = true`.
    Stored,
    /// `integrity_from = "mode"`.
    Mode,
}

impl Mount {
    pub(crate) fn check(table: &description::Mount, context: Context<'_>) -> Result<Self, Problem> {
        let stored = table.file_labels.as_ref().filter(|flag| flag.value);
        let mount = Self {
            name: context.name.to_owned(),
            host: host(&table.host, &context)?,
            guest: match context.source.is_standalone {
                true => table.guest.value.clone(),
                false => guest(&table.guest)?,
            },
            secrecy: context.tags(&table.secrecy, Use::Label)?,
            integrity: context.tags(&table.integrity, Use::Label)?,
            files: match (stored, &table.integrity_from) {
                (Some(flag), Some(_)) => {
                    let message = "a mount has either `file_labels` or `integrity_from`, not both";
                    return Err(flag.problem(message));
                }
                (Some(_), None) => FileLabels::Stored,
                (None, Some(_)) => FileLabels::Mode,
                (None, None) => FileLabels::Mount,
            },
            writable: table.writable.unwrap_or(false),
            location: context.location,
        };
        let location = &mount.location;
        if let Some(mode) = &table.integrity_from
            && mount.integrity.is_empty()
        {
            let message = format!("{location} has no `integrity` for a file's mode to give");
            return Err(mode.problem(message));
        }
        let lists = [&mount.secrecy, &mount.integrity];
        for (placeholder, span) in lists.into_iter().flat_map(Tags::placeholders) {
            if !(mount.host.below).contains(&Segment::Filled(placeholder.clone())) {
                let message =
                    format!("{location} would give one folder a label for each {placeholder}");
                return Err(Problem::new(span.clone(), message)
                    .related(&mount.host.span, "the same folder for all of them")
                    .help(format!("make `{placeholder}` a whole segment of `host`")));
            }
        }
        Ok(mount)
    }
}

fn host(value: &Text, context: &Context<'_>) -> Result<HostPath, Problem> {
    let segments: Vec<_> = value.split('/').collect();
    let is_filled = |part: &&str| part.contains(['{', '}']) && !context.source.is_standalone;
    let first_filled = segments.iter().position(is_filled);
    let (fixed, below) = segments.split_at(first_filled.unwrap_or(segments.len()));
    let root = match first_filled {
        Some(0) => context.source.folder.clone(),
        Some(_) => context.path(&value.with(fixed.join("/") + "/"))?,
        None => context.path(value)?,
    };
    let mut folder = HostPath::new(&root, value.span.clone());
    for part in below.iter().filter(|part| !matches!(**part, "" | ".")) {
        folder.below.push(match *part {
            ".." => return Err(value.problem("`..` cannot follow a placeholder")),
            part if part.contains(['{', '}']) => {
                Segment::Filled(context.placeholder(part, value, Use::Label)?)
            }
            name => Segment::Name(name.into()),
        });
    }
    Ok(folder)
}

fn guest(value: &Text) -> Result<String, Problem> {
    match value.as_str() {
        path if path.contains(['{', '}']) => {
            Err(value.problem("`guest` is the same for everyone, so it has no placeholder"))
        }
        path @ ("/" | ".") => Ok(path.to_owned()),
        path if path.starts_with('/') => Ok(path.trim_end_matches('/').to_owned()),
        _ => Err(value.problem("`guest` is an absolute path, such as \"/data\", or \".\"")),
    }
}
