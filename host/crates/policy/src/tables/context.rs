//! What the check of one table knows: where the table is, and what the policy declares.

use std::path::PathBuf;
use std::sync::Arc;

use difc_label::Tag;

use super::declarations::Declarations;
use crate::description::{List, Map, Spanned, Text, each, in_order};
use crate::problem::{Location, Problem, Span};
use crate::source::Source;
use crate::syntax::is_name;
use crate::syntax::template::{Placeholder, TagTemplate, Tags};

pub(crate) struct Context<'a> {
    pub(crate) source: &'a Source,
    pub(crate) declared: &'a Declarations,
    /// The `NAME` of a `[kind.NAME]`, and otherwise empty.
    pub(crate) name: &'a str,
    pub(crate) location: Location,
}

/// What a list of tags is for, which decides what it may hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Label,
    /// A route's secrecy.
    Request,
    /// A privilege, or what a peer accepts.
    Grant,
    /// What a logged-in client accepts.
    Login,
    /// What a client with no login accepts.
    Anonymous,
    /// What the terminal accepts.
    Terminal,
}

/// The one of the `[kind.*]` tables that has this `name`.
pub(super) fn find<T>(
    name: &Text,
    kind: &str,
    tables: &[Arc<T>],
    name_of: impl Fn(&T) -> &str,
) -> Result<Arc<T>, Problem> {
    let found = tables.iter().find(|table| name_of(table) == name.value);
    found.cloned().ok_or_else(|| {
        name.problem(format!("there is no [{kind}.{}]", name.value))
            .suggest(name, tables.iter().map(|table| name_of(table)))
    })
}

impl Context<'_> {
    /// Runs `check` in the context of the table with this `header`.
    pub(crate) fn table<T>(
        &self,
        header: &str,
        span: &Span,
        check: impl FnOnce(Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let is_in_file = self.source.file.is_some() && !span.is_empty();
        let location = Location {
            line: is_in_file.then(|| self.source.line_of(span.start)),
            span: span.clone(),
            ..Location::titled(header)
        };
        check(Self { location, ..*self }).map_err(|problem| problem.in_table(header))
    }

    /// Checks each `[kind.NAME]`.
    pub(crate) fn named<Written, T>(
        &self,
        kind: &str,
        tables: &Map<Spanned<Written>>,
        check: impl Fn(&Written, Context<'_>) -> Result<T, Problem>,
    ) -> Result<Vec<Arc<T>>, Problem> {
        let check_one = |(name, table): (&Text, &Spanned<Written>)| {
            let header = format!("[{kind}.{}]", name.value);
            self.table(&header, &table.span, |context| match is_name(name) {
                true => check(table, Context { name, ..context }).map(Arc::new),
                false => Err(Problem::new(
                    name.span.clone(),
                    format!("a {kind}'s name is made of letters, digits, `-` and `_`"),
                )),
            })
        };
        in_order(tables).map(check_one).collect()
    }

    /// For a key that other keys of the table make necessary.
    pub(super) fn required<'v, T>(
        &self,
        key: &str,
        value: &'v Option<T>,
    ) -> Result<&'v T, Problem> {
        let Location { span, table, .. } = &self.location;
        (value.as_ref()).ok_or_else(|| Problem::missing_key(span.clone(), table, key))
    }

    /// Makes a path absolute, from the policy's folder.
    pub(super) fn path(&self, path: &Text) -> Result<PathBuf, Problem> {
        if path.is_empty() || path.contains('\0') {
            return Err(path.problem(format!("`{}` needs a path", path.key)));
        }
        Ok(self.source.folder.join(&path.value))
    }

    pub(super) fn tags(&self, list: &List, usage: Use) -> Result<Tags, Problem> {
        each(list, |item| Ok((self.tag(item, usage)?, item.span.clone()))).map(Tags::new)
    }

    /// Parses `text`, a placeholder in its braces, which is part of `value`.
    pub(super) fn placeholder(
        &self,
        text: &str,
        value: &Text,
        usage: Use,
    ) -> Result<Placeholder, Problem> {
        let (placeholder, location) = (self.declared.placeholder(text, value)?, &self.location);
        let refusal = match (&placeholder, usage) {
            (Placeholder::Readable, _) if usage != Use::Request => {
                "it stands for all that a user may read, and only a route's `secrecy` may have that"
            }
            (Placeholder::Groups, Use::Label | Use::Request) => {
                "it stands for any number of groups; \
                 name one team with `{path.NAME}`, and keep `{auth.groups}` for `accepts`"
            }
            (_, Use::Terminal) => "the terminal is the same for every request; use a wildcard",
            (Placeholder::Path(_), Use::Login | Use::Anonymous) => {
                "a client chooses its path, so it could ask for any member of the family"
            }
            (login, Use::Anonymous) if login.needs_login() => {
                "this list is for clients with no login; move the tag to `accepts` in [auth]"
            }
            (login, _) if login.needs_login() && !self.declared.has_auth => {
                "it needs a login, and the policy has no [auth]"
            }
            _ => return Ok(placeholder),
        };
        let message = format!("`{text}` cannot be used in `{}` of {location}", value.key);
        Err(value.problem(message).help(refusal))
    }

    fn tag(&self, item: &Text, usage: Use) -> Result<TagTemplate, Problem> {
        let text = item.as_str();
        if text == "*" {
            return match usage {
                Use::Label | Use::Request => Err(item
                    .problem("a label cannot hold `*`")
                    .help("name the tags; a whole family is written `user:*`")),
                _ => Ok(TagTemplate::Everything),
            };
        }
        let parse = |tag: &str| {
            let parsed = tag.parse::<Tag>();
            let tag = parsed.map_err(|cause| item.problem(format!("`{text}` is {cause}")))?;
            self.declared.tag(tag, item)
        };
        match text.split_once(':') {
            Some((family, member)) if member.starts_with('{') => Ok(TagTemplate::Filled(
                parse(&format!("{family}:*"))?.name().clone(),
                self.placeholder(member, item, usage)?,
            )),
            None if text.starts_with('{') => Err(item
                .problem("a placeholder names a member of a family, not a whole tag")
                .help(format!(
                    "write it as \"user:{text}\", and declare \"user:*\""
                ))),
            _ => parse(text).map(TagTemplate::Fixed),
        }
    }
}
