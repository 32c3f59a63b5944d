//! The tags, vars and claims that a policy declares. Other tables may name only these, so that a
//! typo cannot become a new secret.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use difc_label::{Member, Tag};

use crate::description::{self, Description, Spanned, Text, TextOr, in_order};
use crate::problem::{Problem, closest};
use crate::syntax::is_name;
use crate::syntax::template::Placeholder;

const PLACEHOLDERS: &str =
    "{auth.user} {auth.groups} {auth.readable} {claim.NAME} {path.NAME} {var.NAME} {connection}";

/// The tags of a checked policy.
#[derive(Debug)]
pub struct DeclaredTags {
    /// The keys of `[tags]`, each with what it protects.
    declared: BTreeMap<Tag, String>,
    /// The tags that other tables spell out, such as a member of a declared family.
    written: BTreeSet<Tag>,
}

/// A `{var.NAME}` placeholder, whose value the embedding program gives.
#[derive(Debug)]
pub struct Var {
    pub name: Arc<str>,
    pub default: Option<Arc<str>>,
}

/// What tables may name, while they are being checked.
pub(crate) struct Declarations {
    pub(crate) tags: RefCell<DeclaredTags>,
    pub(crate) vars: Vec<Var>,
    pub(super) has_auth: bool,
    claims: Vec<String>,
}

impl DeclaredTags {
    /// Whether a guest or the embedding program may name `tag`.
    pub fn allows(&self, tag: &Tag) -> bool {
        tag.is_made() || self.meaning(tag).is_some()
    }

    /// What `[tags]` says of `tag`, or of its family.
    pub fn meaning(&self, tag: &Tag) -> Option<&str> {
        let of_family = || self.declared.get(&tag.family()?);
        let meaning = self.declared.get(tag).or_else(of_family);
        meaning.map(String::as_str)
    }

    /// The members of families that the policy names itself.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        let tags = self.declared().chain(&self.written);
        tags.filter_map(|tag| match tag.which_member() {
            Member::One(value) => Some(&**value),
            _ => None,
        })
    }

    /// Whether the policy has this very tag in it, and not only its family.
    pub fn spells(&self, tag: &Tag) -> bool {
        self.declared.contains_key(tag) || self.written.contains(tag)
    }

    pub(crate) fn declared(&self) -> impl Iterator<Item = &Tag> {
        self.declared.keys()
    }
}

impl Declarations {
    pub(crate) fn check(policy: &Description) -> Result<Self, Problem> {
        let declare = |(name, meaning): (&Text, &String)| {
            let fault = match name.parse::<Tag>() {
                Ok(tag) if tag.is_made() => "the name of tags that are made at run time".to_owned(),
                Ok(tag) => return Ok((tag, meaning.clone())),
                Err(cause) => cause.to_string(),
            };
            Err(name.problem(format!("`{}` is {fault}", name.value)))
        };
        let claims = policy.auth.iter().flat_map(|auth| &auth.claims);
        Ok(Self {
            vars: (in_order(&policy.vars).map(check_var))
                .collect::<Result<_, _>>()
                .map_err(|problem| problem.in_table("[vars]"))?,
            tags: RefCell::new(DeclaredTags {
                declared: (in_order(&policy.tags).map(declare)).collect::<Result<_, _>>()?,
                written: BTreeSet::new(),
            }),
            has_auth: policy.auth.is_some(),
            claims: (claims
                .flat_map(in_order)
                .map(|(name, _)| name.value.clone()))
            .collect(),
        })
    }

    /// Refuses a `tag` that is not declared. `item` is where the policy names it.
    pub(super) fn tag(&self, tag: Tag, item: &Text) -> Result<Tag, Problem> {
        let mut tags = self.tags.borrow_mut();
        if tags.meaning(&tag).is_some() {
            tags.written.insert(tag.clone());
            return Ok(tag);
        }
        let wanted = tag.family().unwrap_or_else(|| tag.clone());
        let declared: Vec<_> = tags.declared().map(Tag::to_string).collect();
        let near = |text: String| closest(&text, declared.iter().map(String::as_str));
        let help = match near(wanted.to_string()).or_else(|| near(tag.to_string())) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("add `\"{wanted}\" = \"what it protects\"` to [tags]"),
        };
        let message = format!("the tag `{tag}` is not declared in [tags]");
        Err(item.problem(message).help(help))
    }

    /// Parses `text`, a placeholder in its braces, which is part of `value`.
    pub(super) fn placeholder(&self, text: &str, value: &Text) -> Result<Placeholder, Problem> {
        let inner = text.strip_prefix('{').and_then(|t| t.strip_suffix('}'));
        let inner = inner.filter(|inner| !inner.contains(['{', '}']));
        let inner = inner.ok_or_else(|| {
            value.problem(format!("`{text}` must be one placeholder and nothing else"))
        })?;
        match inner.split_once('.').unwrap_or((inner, "")) {
            ("auth", "user") => Ok(Placeholder::User),
            ("auth", "groups") => Ok(Placeholder::Groups),
            ("auth", "readable") => Ok(Placeholder::Readable),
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
                .suggest(text, PLACEHOLDERS.split(' '))),
        }
    }
}

/// A var is `name = "default"`, `name = { default = "…" }`, or `name = {}`.
fn check_var((name, var): (&Text, &Spanned<TextOr<description::Var>>)) -> Result<Var, Problem> {
    if !is_name(name) {
        return Err(name.problem("a var's name is made of letters, digits, `-` and `_`"));
    }
    let default = match &var.value {
        TextOr::Text(text) => Some(var.with(text.clone())),
        TextOr::Other(table) => table.default.clone(),
    };
    match default {
        Some(empty) if empty.is_empty() => Err(empty
            .problem("a default cannot be empty")
            .help("`{}` declares a var with no default")),
        default => Ok(Var {
            name: name.as_str().into(),
            default: default.map(|text| text.value.into()),
        }),
    }
}
