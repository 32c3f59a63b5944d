//! `[tags]`, and reading lists of tags against it, so that a typo cannot become a new secret.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use difc_label::Tag;

use crate::document::{Table, Value};
use crate::problem::{Problem, closest};
use crate::template::{Placeholder, TagTemplate, Tags};
use crate::vars::Var;

/// The tags and placeholders that a policy has declared.
pub(crate) struct Vocabulary {
    /// Each with what it protects.
    tags: BTreeMap<Tag, String>,
    has_auth: bool,
    claims: Vec<String>,
    vars: Vec<Var>,
    /// Each tag that a list has spelt out so far.
    written: RefCell<BTreeSet<Tag>>,
}

/// The tags of a policy that has been read.
#[derive(Debug)]
pub struct Glossary {
    declared: BTreeMap<Tag, String>,
    written: BTreeSet<Tag>,
}

impl Glossary {
    /// Whether a guest or the embedding program may name `tag`.
    pub fn allows(&self, tag: &Tag) -> bool {
        tag.is_made() || is_declared(&self.declared, tag)
    }

    pub(crate) fn declared(&self) -> impl Iterator<Item = &Tag> {
        self.declared.keys()
    }

    /// What `[tags]` says of it, or of its family.
    pub fn meaning(&self, tag: &Tag) -> Option<&str> {
        let of_family = || self.declared.get(&tag.family()?);
        self.declared
            .get(tag)
            .or_else(of_family)
            .map(String::as_str)
    }

    /// The members that the policy names itself.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.declared()
            .chain(&self.written)
            .filter_map(|tag| match tag.which_member() {
                difc_label::Member::One(value) => Some(&**value),
                _ => None,
            })
    }

    pub fn spells(&self, tag: &Tag) -> bool {
        self.declared.contains_key(tag) || self.written.contains(tag)
    }
}

fn is_declared(declared: &BTreeMap<Tag, String>, tag: &Tag) -> bool {
    declared.contains_key(tag) || tag.family().is_some_and(|all| declared.contains_key(&all))
}

/// What a list of tags is for, which decides what it may hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    Label,
    /// A privilege, or what a peer accepts.
    Grant,
    /// What a logged-in client accepts.
    Login,
    /// What a client with no login accepts.
    Anonymous,
    Terminal,
}

impl Vocabulary {
    pub(crate) fn parse(root: &Table<'_>, vars: &[Var]) -> Result<Self, Problem> {
        let declare = |entry: Value<'_>| {
            let meaning = entry.string()?;
            let fault = match entry.key.parse::<Tag>() {
                Ok(tag) if tag.is_made() => "the name of tags that are made at run time".to_owned(),
                Ok(tag) => return Ok((tag, meaning)),
                Err(cause) => cause.to_string(),
            };
            Err(Problem::new(
                entry.key_span,
                format!("`{}` is {fault}", entry.key),
            ))
        };
        let claims = root.table("auth")?.table("claims")?.values();
        Ok(Self {
            tags: (root.table("tags")?.values().map(declare)).collect::<Result<_, _>>()?,
            has_auth: root.get("auth").is_some(),
            claims: claims.map(|claim| claim.key.to_owned()).collect(),
            vars: vars.to_vec(),
            written: RefCell::default(),
        })
    }

    pub(crate) fn into_glossary(self) -> Glossary {
        Glossary {
            declared: self.tags,
            written: self.written.into_inner(),
        }
    }

    /// Reads the list `key`, which may be absent.
    pub(crate) fn tags(&self, table: &Table<'_>, key: &str, usage: Use) -> Result<Tags, Problem> {
        let read = |item: &Value<'_>| Ok((self.tag(item, table, usage)?, item.span()));
        table.each(key, read).map(Tags::new)
    }

    /// Reads a tag that has no placeholder.
    pub(crate) fn one_tag(&self, value: &Value<'_>) -> Result<Tag, Problem> {
        let tag = value.parsed("a tag or a family, such as \"payroll\" or \"user:*\"")?;
        self.declared(&tag, value).map(|()| tag)
    }

    /// Reads `text`, a placeholder in its braces, which stands in `value`.
    pub(crate) fn placeholder(
        &self,
        text: &str,
        value: &Value<'_>,
        table: &Table<'_>,
        usage: Use,
    ) -> Result<Placeholder, Problem> {
        let placeholder = self.known_placeholder(text, value)?;
        let site = table.site();
        let refusal = match (&placeholder, usage) {
            (Placeholder::Groups, Use::Label) => {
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
            (login, _) if login.needs_login() && !self.has_auth => {
                "it needs a login, and the policy has no [auth]"
            }
            _ => return Ok(placeholder),
        };
        let message = format!("`{text}` cannot be used in `{}` of {site}", value.key);
        Err(value.problem(message).help(refusal))
    }

    fn known_placeholder(&self, text: &str, value: &Value<'_>) -> Result<Placeholder, Problem> {
        let inner = text.strip_prefix('{').and_then(|t| t.strip_suffix('}'));
        let inner = inner.filter(|inner| !inner.contains(['{', '}']));
        let inner = inner.ok_or_else(|| {
            value.problem(format!("`{text}` must be one placeholder and nothing else"))
        })?;
        match inner.split_once('.').unwrap_or((inner, "")) {
            ("auth", "user") => Ok(Placeholder::User),
            ("auth", "groups") => Ok(Placeholder::Groups),
            ("connection", "") => Ok(Placeholder::Connection),
            ("path", name) if !name.is_empty() => Ok(Placeholder::Path(name.into())),
            ("claim", name) if self.claims.iter().any(|claim| claim == name) => {
                Ok(Placeholder::Claim(name.into()))
            }
            ("claim", name) => Err(value
                .problem(format!("`claims` in [auth] has no `{name}`"))
                .suggest(name, self.claims.iter().map(String::as_str))),
            ("var", name) if self.vars.iter().any(|var| *var.name == *name) => {
                Ok(Placeholder::Var(name.into()))
            }
            ("var", name) => Err(value
                .problem(format!("[vars] has no `{name}`"))
                .help(format!("add `{name} = {{}}` to [vars]"))
                .suggest(name, self.vars.iter().map(|var| &*var.name))),
            _ => Err(value
                .problem(format!("unknown placeholder `{text}`"))
                .suggest(
                    text,
                    [
                        "{auth.user}",
                        "{auth.groups}",
                        "{claim.NAME}",
                        "{path.NAME}",
                        "{var.NAME}",
                        "{connection}",
                    ],
                )),
        }
    }

    fn tag(&self, item: &Value<'_>, table: &Table<'_>, usage: Use) -> Result<TagTemplate, Problem> {
        let text = item.str()?;
        if text == "*" {
            return match usage {
                Use::Label => Err(item
                    .problem("a label cannot hold `*`")
                    .help("name the tags; a whole family is written `user:*`")),
                _ => Ok(TagTemplate::Everything),
            };
        }
        let parse = |tag: &str| {
            let parsed = tag.parse::<Tag>();
            let tag = parsed.map_err(|cause| item.problem(format!("`{text}` is {cause}")))?;
            self.declared(&tag, item).map(|()| tag)
        };
        match text.split_once(':') {
            Some((family, member)) if member.starts_with('{') => Ok(TagTemplate::Filled(
                parse(&format!("{family}:*"))?.name().clone(),
                self.placeholder(member, item, table, usage)?,
            )),
            None if text.starts_with('{') => Err(item
                .problem("a placeholder names a member of a family, not a whole tag")
                .help(format!(
                    "write it as \"user:{text}\", and declare \"user:*\""
                ))),
            _ => parse(text).map(TagTemplate::Fixed),
        }
    }

    fn declared(&self, tag: &Tag, item: &Value<'_>) -> Result<(), Problem> {
        if is_declared(&self.tags, tag) {
            self.written.borrow_mut().insert(tag.clone());
            return Ok(());
        }
        let wanted = tag.family().unwrap_or_else(|| tag.clone());
        let declared: Vec<_> = self.tags.keys().map(Tag::to_string).collect();
        let near = |text: String| closest(&text, declared.iter().map(String::as_str));
        let help = match near(wanted.to_string()).or_else(|| near(tag.to_string())) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("add `\"{wanted}\" = \"what it protects\"` to [tags]"),
        };
        let message = format!("the tag `{tag}` is not declared in [tags]");
        Err(item.problem(message).help(help))
    }
}
