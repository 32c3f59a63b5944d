//! `[mount.*]`: a folder of the host, and the label of what is in it.

use std::fmt::Write;

use sha2::{Digest, Sha256};

use crate::document::{Table, Value};
use crate::place::{Place, Segment};
use crate::problem::{Problem, Site};
use crate::tags::{Use, Vocabulary};
use crate::template::Tags;

/// File systems allow 255 bytes.
const MAX_DIRECTORY_NAME: usize = 200;

#[derive(Debug)]
pub struct Mount {
    pub name: String,
    pub site: Site,
    pub host: Place,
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
    pub(crate) fn parse(table: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
        table.only(&[
            "host",
            "guest",
            "secrecy",
            "integrity",
            "integrity_from",
            "file_labels",
            "writable",
        ])?;
        let mount = Self {
            name: table.name.to_owned(),
            site: table.site(),
            host: host(&table.required("host")?, table, words)?,
            guest: match table.is_bare_command() {
                true => table.required("guest")?.string()?,
                false => guest(&table.required("guest")?)?,
            },
            secrecy: words.tags(table, "secrecy", Use::Label)?,
            integrity: words.tags(table, "integrity", Use::Label)?,
            files: FileLabels::parse(table)?,
            writable: table.flag("writable", false)?,
        };
        if mount.files == FileLabels::Mode && mount.integrity.is_empty() {
            let message = format!(
                "{} has no `integrity` for a file's mode to give",
                mount.site
            );
            return Err(table.required("integrity_from")?.problem(message));
        }
        for (placeholder, span) in mount
            .secrecy
            .placeholders()
            .chain(mount.integrity.placeholders())
        {
            if !(mount.host.below).contains(&Segment::Filled(placeholder.clone())) {
                let site = &mount.site;
                let message =
                    format!("{site} would give one folder a label for each {placeholder}");
                return Err(Problem::new(span.clone(), message)
                    .related(&mount.host.span, "the same folder for all of them")
                    .help(format!("make `{placeholder}` a whole segment of `host`")));
            }
        }
        Ok(mount)
    }
}

impl FileLabels {
    fn parse(table: &Table<'_>) -> Result<Self, Problem> {
        let from = table.optional("integrity_from", |from| {
            from.choice(&[("mode", Self::Mode)])
        })?;
        match (table.flag("file_labels", false)?, from) {
            (true, Some(_)) => Err(table
                .required("file_labels")?
                .problem("a mount has either `file_labels` or `integrity_from`, not both")),
            (true, None) => Ok(Self::Stored),
            (false, from) => Ok(from.unwrap_or(Self::Mount)),
        }
    }
}

/// The folder for a placeholder's value. No two values share one, even where case is ignored.
pub fn directory_name(value: &str) -> String {
    let mut name = String::new();
    for (at, byte) in value.bytes().enumerate() {
        let plain = matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'@');
        if plain || (byte == b'.' && at > 0) {
            name.push(byte.into());
        } else {
            let _ = write!(name, "%{byte:02x}");
        }
    }
    match name.len() {
        1..=MAX_DIRECTORY_NAME => name,
        _ => format!("%%{}", hex::encode(Sha256::digest(value))),
    }
}

/// The value whose folder this is, unless it is too long to be spelt in the name.
pub fn directory_value(name: &str) -> Option<String> {
    let value = percent_encoding::percent_decode_str(name)
        .decode_utf8()
        .ok()?;
    (directory_name(&value) == name).then(|| value.into_owned())
}

fn host(value: &Value<'_>, table: &Table<'_>, words: &Vocabulary) -> Result<Place, Problem> {
    let text = value.str()?;
    let segments: Vec<_> = text.split('/').collect();
    let is_filled = |part: &&str| part.contains(['{', '}']) && !table.is_bare_command();
    let first_filled = segments.iter().position(is_filled);
    let (fixed, below) = segments.split_at(first_filled.unwrap_or(segments.len()));
    let root = match first_filled {
        Some(0) => value.resolve(".")?,
        Some(_) => value.resolve(&format!("{}/", fixed.join("/")))?,
        None => value.path()?,
    };
    let mut place = Place::new(&root, value.span());
    for part in below.iter().filter(|part| !matches!(**part, "" | ".")) {
        place.below.push(match *part {
            ".." => return Err(value.problem("`..` cannot follow a placeholder")),
            part if part.contains(['{', '}']) => {
                Segment::Filled(words.placeholder(part, value, table, Use::Label)?)
            }
            name => Segment::Name(name.into()),
        });
    }
    Ok(place)
}

fn guest(value: &Value<'_>) -> Result<String, Problem> {
    match value.str()? {
        path if path.contains(['{', '}']) => {
            Err(value.problem("`guest` is the same for everyone, so it has no placeholder"))
        }
        path @ ("/" | ".") => Ok(path.to_owned()),
        path if path.starts_with('/') => Ok(path.trim_end_matches('/').to_owned()),
        _ => Err(value.problem("`guest` is an absolute path, such as \"/data\", or \".\"")),
    }
}
