use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Escaping all else keeps a tag's text unambiguous, and harmless on a terminal.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'@');

/// The family of tags that are made at run time. No policy can name it.
const MADE: &str = "#";

/// A kind of secret or of trust: `payroll`, `user:alice`, or the whole family `user:*`.
///
/// In the text form a member is percent-encoded, so the user called `*` is `user:%2A`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag {
    name: Arc<str>,
    member: Member,
}

/// The order of the variants keeps a family's members together, right after its wildcard.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Member {
    None,
    Every,
    One(Arc<str>),
}

/// Text that is not a tag.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InvalidTag(&'static str);

impl Tag {
    /// One member of `family`. The value is data: `*` makes the tag of whoever is called `*`.
    ///
    /// # Errors
    /// If `family` is not a name, or `value` is empty.
    pub fn member(family: &str, value: &str) -> Result<Self, InvalidTag> {
        match (format!("{family}:*").parse::<Self>()?, value) {
            (_, "") => Err(InvalidTag("nothing follows the colon")),
            (all, _) if all.is_family() => Ok(Self::filled(all.name, value)),
            _ => Err(InvalidTag("a family's name has no colon")),
        }
    }

    /// As `member`, for a family that is known to be valid.
    #[doc(hidden)]
    pub fn filled(family: Arc<str>, value: &str) -> Self {
        Self {
            name: family,
            member: Member::One(value.into()),
        }
    }

    #[doc(hidden)]
    pub fn made(unguessable: u128) -> Self {
        Self::filled(MADE.into(), &format!("{unguessable:032x}"))
    }

    #[doc(hidden)]
    pub fn is_made(&self) -> bool {
        &*self.name == MADE
    }

    #[doc(hidden)]
    pub fn bytes(&self) -> usize {
        match &self.member {
            Member::One(value) => self.name.len() + value.len(),
            Member::None | Member::Every => self.name.len(),
        }
    }

    #[doc(hidden)]
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    #[doc(hidden)]
    pub fn which_member(&self) -> &Member {
        &self.member
    }

    #[doc(hidden)]
    pub fn is_family(&self) -> bool {
        self.member == Member::Every
    }

    /// A bound that sorts after every member of `family`, and before every later tag.
    pub(crate) fn after_family(family: &Self) -> Self {
        Self {
            name: format!("{}\0", family.name).into(),
            member: Member::None,
        }
    }

    /// The wildcard that stands for this tag and its siblings, if it is a member.
    #[doc(hidden)]
    pub fn family(&self) -> Option<Self> {
        matches!(self.member, Member::One(_)).then(|| Self {
            name: self.name.clone(),
            member: Member::Every,
        })
    }
}

impl FromStr for Tag {
    type Err = InvalidTag;

    fn from_str(text: &str) -> Result<Self, InvalidTag> {
        let (name, member) = match text.split_once(':') {
            None => (text, Member::None),
            Some((name, "*")) => (name, Member::Every),
            Some((_, "")) => return Err(InvalidTag("nothing follows the colon")),
            Some((_, value)) if value.contains(['*', '{', '}']) => {
                return Err(InvalidTag(
                    "a wildcard or a placeholder must be all that follows the colon",
                ));
            }
            Some((name, value)) => {
                let value = percent_decode_str(value)
                    .decode_utf8()
                    .map_err(|_| InvalidTag("its percent-escapes are not UTF-8"))?;
                (name, Member::One(value.into()))
            }
        };
        let fits = |c: char| {
            c.is_ascii_alphanumeric()
                || "-_.".contains(c)
                || !(c.is_ascii() || c.is_whitespace() || c.is_control())
        };
        let is_made = name == MADE && member != Member::None;
        if !is_made && (name.is_empty() || !name.chars().all(fits)) {
            return Err(InvalidTag(
                "a name is made of letters, digits, `-`, `_` and `.`",
            ));
        }
        Ok(Self {
            name: name.into(),
            member,
        })
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        match &self.member {
            Member::None => Ok(()),
            Member::Every => f.write_str(":*"),
            Member::One(value) => write!(f, ":{}", utf8_percent_encode(value, ESCAPED)),
        }
    }
}

impl fmt::Debug for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for InvalidTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not a tag: {}", self.0)
    }
}

impl std::error::Error for InvalidTag {}
