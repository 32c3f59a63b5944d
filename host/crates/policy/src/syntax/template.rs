//! Placeholders, their values for one activation, and tags that are written with them.

use std::fmt;
use std::sync::Arc;

use difc_label::{Member, Tag, TagSet};
use serde::{Deserialize, Serialize};

use super::rights::{Attached, Rights};
use crate::problem::Span;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Placeholder {
    User,
    Groups,
    Claim(Arc<str>),
    Path(Arc<str>),
    Connection,
    Var(Arc<str>),
    /// Every member of a family that the client accepts. It has no entry in [`Bindings`].
    Readable,
}

/// The values of the placeholders. Only `{auth.groups}` has more than one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bindings(Vec<(Placeholder, Arc<str>)>, #[serde(skip)] Attached);

/// One item of a list of tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TagTemplate {
    Everything,
    Fixed(Tag),
    Filled(Arc<str>, Placeholder),
}

/// A list of tags as the policy writes it.
#[derive(Clone, Debug, Default)]
pub struct Tags {
    written: Vec<(TagTemplate, Span)>,
    fixed: TagSet,
    filled: Vec<(Arc<str>, Placeholder)>,
}

impl Placeholder {
    pub(crate) fn needs_login(&self) -> bool {
        matches!(
            self,
            Self::User | Self::Groups | Self::Claim(_) | Self::Readable
        )
    }
}

impl Bindings {
    pub fn bind(&mut self, placeholder: Placeholder, value: Arc<str>) {
        self.0.push((placeholder, value));
    }

    pub fn get(&self, placeholder: &Placeholder) -> Option<&Arc<str>> {
        let bound = self.0.iter().find(|(name, _)| name == placeholder);
        bound.map(|(_, value)| value)
    }

    pub fn all<'a>(&'a self, placeholder: &'a Placeholder) -> impl Iterator<Item = &'a Arc<str>> {
        let bound = self.0.iter().filter(move |(name, _)| name == placeholder);
        bound.map(|(_, value)| value)
    }

    /// The values of `placeholders` alone, in an order that makes equal values compare equal.
    pub fn only(&self, placeholders: &[Placeholder]) -> Self {
        let kept = (self.0.iter()).filter(|(name, _)| placeholders.contains(name));
        let mut kept: Vec<_> = kept.cloned().collect();
        kept.sort();
        kept.dedup();
        Self(kept, Attached::default())
    }

    /// The user's name, and no other value.
    pub fn only_user(&self) -> Self {
        let mut user = Self::default();
        if let Some(name) = self.get(&Placeholder::User) {
            user.bind(Placeholder::User, name.clone());
        }
        user
    }

    /// The values that are the same in each of a client's requests.
    pub fn lasting(&self) -> Self {
        let lasts = |(name, _): &&(Placeholder, _)| {
            !matches!(name, Placeholder::Path(_) | Placeholder::Connection)
        };
        Self(
            self.0.iter().filter(lasts).cloned().collect(),
            self.1.clone(),
        )
    }

    /// None until they have been read. They are never stored with the values, since they change.
    pub fn rights(&self) -> Option<&Arc<Rights>> {
        self.1.0.as_ref()
    }

    pub fn set_rights(&mut self, rights: Arc<Rights>) {
        self.1 = Attached(Some(rights));
    }

    /// About how much memory the values take.
    pub fn bytes(&self) -> usize {
        let values: usize = self.0.iter().map(|(_, value)| value.len()).sum();
        values + size_of_val(self.0.as_slice())
    }

    pub fn holds(&self, value: &str) -> bool {
        self.0.iter().any(|(_, own)| **own == *value)
    }

    /// `tag` as a policy would write it for every client: `user:{auth.user}` for `user:alice`.
    fn generalise(&self, tag: &Tag) -> TagTemplate {
        let bound = self.0.iter().filter(|(name, value)| {
            *name != Placeholder::Groups
                && matches!(tag.which_member(), Member::One(member) if member == value)
        });
        match bound.map(|(name, _)| name).min() {
            Some(name) => TagTemplate::Filled(tag.name().clone(), name.clone()),
            None => TagTemplate::Fixed(tag.clone()),
        }
    }
}

impl TagTemplate {
    pub(crate) fn placeholder(&self) -> Option<&Placeholder> {
        match self {
            Self::Filled(_, placeholder) => Some(placeholder),
            _ => None,
        }
    }

    pub(crate) fn overlaps(&self, tag: &Tag) -> bool {
        let is_in_family = |tag: &Tag| *tag.which_member() != Member::None;
        match self {
            Self::Everything => true,
            Self::Filled(family, _) => family == tag.name() && is_in_family(tag),
            Self::Fixed(own) => {
                own.name() == tag.name()
                    && (own == tag
                        || (own.is_family() && is_in_family(tag))
                        || (tag.is_family() && is_in_family(own)))
            }
        }
    }

    /// Whether this covers `tag` whatever the placeholders hold.
    fn always_covers(&self, tag: &Self) -> bool {
        match (self, tag) {
            (Self::Everything, _) => true,
            (Self::Fixed(own), Self::Fixed(tag)) => {
                own == tag || tag.family().as_ref() == Some(own)
            }
            (Self::Fixed(own), Self::Filled(family, _)) => own.is_family() && own.name() == family,
            _ => self == tag,
        }
    }

    /// Whether this covers `tag` for some values of the placeholders.
    fn may_cover(&self, tag: &Self) -> bool {
        match (self, tag) {
            (Self::Filled(own, _), Self::Filled(family, _)) => own == family,
            (Self::Filled(family, _), Self::Fixed(member))
            | (Self::Fixed(member), Self::Filled(family, _))
                if member.family().is_some() =>
            {
                member.name() == family
            }
            _ => self.always_covers(tag),
        }
    }
}

impl Tags {
    pub(crate) fn new(written: Vec<(TagTemplate, Span)>) -> Self {
        let mut tags = Self::default();
        for (template, _) in &written {
            match template.clone() {
                TagTemplate::Everything => tags.fixed = TagSet::everything(),
                TagTemplate::Fixed(tag) => tags.fixed = tags.fixed.union(&tag.into()),
                TagTemplate::Filled(family, placeholder) => tags.filled.push((family, placeholder)),
            }
        }
        Self { written, ..tags }
    }

    /// The list with `tag` added. None adds `*`.
    pub(crate) fn with(&self, tag: Option<Tag>) -> Self {
        let more = tag.map_or(TagTemplate::Everything, TagTemplate::Fixed);
        Self::new(self.iter().cloned().chain([(more, 0..0)]).collect())
    }

    /// The tags as a label. None if a placeholder has no value, since leaving its tag out would
    /// lower the label.
    pub fn as_label(&self, bindings: &Bindings) -> Option<TagSet> {
        let bound = |(_, placeholder): &(_, _)| match placeholder {
            Placeholder::Readable => bindings.rights().is_some(),
            _ => bindings.get(placeholder).is_some(),
        };
        (self.filled.iter().all(bound)).then(|| self.as_allowance(bindings))
    }

    /// The tags as a privilege or as what an exit accepts. One with no value is left out.
    pub fn as_allowance(&self, bindings: &Bindings) -> TagSet {
        let mut tags = self.fixed.clone();
        for (family, placeholder) in &self.filled {
            if let (Placeholder::Readable, Some(rights)) = (placeholder, bindings.rights()) {
                tags = tags.union(&rights.readable_of(family));
            }
            for value in bindings.all(placeholder) {
                tags.insert(&Tag::filled(family.clone(), value));
            }
        }
        tags
    }

    /// Every tag that the list can have, whatever its placeholders hold.
    pub fn at_widest(&self) -> TagSet {
        let members = self
            .filled
            .iter()
            .map(|(family, _)| Tag::filled(family.clone(), "any"));
        self.fixed.union(&members.collect::<TagSet>().families())
    }

    /// The line `key = [...]` with `more` added.
    pub fn line_with(&self, key: &str, more: &TagSet, bindings: &Bindings) -> String {
        let more = more.iter().map(|tag| bindings.generalise(tag));
        let all = self.iter().map(|(tag, _)| tag.clone()).chain(more);
        format!("{key} = {}", toml_list(all))
    }

    /// Whether the list can have `tag`, or if `tag` is a family, a member of that.
    pub fn may_hold(&self, tag: &Tag) -> bool {
        self.iter().any(|(own, _)| own.overlaps(tag))
    }

    /// The items that can be `tag` or a member of it, as they are written.
    pub(crate) fn holding<'a>(&'a self, tag: &'a Tag) -> impl Iterator<Item = String> + 'a {
        self.iter()
            .filter(|(own, _)| own.overlaps(tag))
            .map(|(own, _)| own.to_string())
    }

    /// The families that `placeholder` picks a member of.
    pub fn families_of<'a>(
        &'a self,
        placeholder: &'a Placeholder,
    ) -> impl Iterator<Item = &'a Arc<str>> {
        let filled = self.filled.iter();
        filled.filter_map(move |(family, own)| (own == placeholder).then_some(family))
    }

    /// How many of the tags have a placeholder.
    pub fn filled(&self) -> usize {
        self.filled.len()
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(TagTemplate, Span)> {
        self.written.iter()
    }

    pub(crate) fn placeholders(&self) -> impl Iterator<Item = (&Placeholder, &Span)> {
        self.iter()
            .filter_map(|(tag, span)| Some((tag.placeholder()?, span)))
    }

    pub(crate) fn always_covers(&self, tag: &TagTemplate) -> bool {
        self.iter().any(|(own, _)| own.always_covers(tag))
    }

    pub(crate) fn may_cover(&self, tag: &TagTemplate) -> bool {
        self.iter().any(|(own, _)| own.may_cover(tag))
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str("{auth.user}"),
            Self::Groups => f.write_str("{auth.groups}"),
            Self::Readable => f.write_str("{auth.readable}"),
            Self::Claim(name) => write!(f, "{{claim.{name}}}"),
            Self::Path(name) => write!(f, "{{path.{name}}}"),
            Self::Var(name) => write!(f, "{{var.{name}}}"),
            Self::Connection => f.write_str("{connection}"),
        }
    }
}

impl fmt::Display for TagTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("*"),
            Self::Fixed(tag) => tag.fmt(f),
            Self::Filled(family, placeholder) => write!(f, "{family}:{placeholder}"),
        }
    }
}

/// A TOML list of strings, for messages. TOML reads the escapes that JSON writes.
pub fn toml_list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let quoted = |item: String| serde_json::Value::from(item).to_string();
    let items = items.into_iter().map(|item| quoted(item.to_string()));
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}
