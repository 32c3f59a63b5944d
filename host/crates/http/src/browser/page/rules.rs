//! What each element of a labelled page may keep.

use difc_audit::Loss;

use super::tag::{Tag, is_among};

const HREF: [&str; 2] = ["href", "xlink:href"];
/// Each of these only names something that the page's policy lets it load, or that nothing loads.
const RELATIONS: [&str; 5] = [
    "stylesheet",
    "icon",
    "shortcut",
    "apple-touch-icon",
    "alternate",
];
const HARMLESS_PRAGMAS: [&str; 3] = ["content-type", "content-language", "x-ua-compatible"];

/// What a page writes an address for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Link,
    Form,
    Resource,
    /// A `srcset`.
    Resources,
}

pub(super) trait AddressChecker {
    /// What the page gets in place of `written`. None if that stays.
    fn replace(&mut self, usage: Use, written: &[u8]) -> Option<String>;
    fn report(&mut self, loss: Loss, what: &[u8]);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Element {
    Anchor,
    Base,
    Control,
    Media,
    Symbol,
    Animation,
    Link,
    Meta,
    /// It is renamed, and so does nothing.
    Frame,
    Script,
    Math,
}

impl Element {
    pub(super) const LONGEST_NAME: usize = "fencedframe".len();

    /// `name` is in lower case.
    pub(super) fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"a" | b"area" => Self::Anchor,
            b"base" => Self::Base,
            b"form" | b"button" | b"input" => Self::Control,
            b"img" | b"image" | b"video" | b"audio" | b"source" => Self::Media,
            b"use" => Self::Symbol,
            b"set" | b"animate" => Self::Animation,
            b"link" => Self::Link,
            b"meta" => Self::Meta,
            b"iframe" | b"frame" | b"fencedframe" | b"portal" | b"object" | b"embed"
            | b"install" => Self::Frame,
            b"script" => Self::Script,
            b"math" => Self::Math,
            _ => return None,
        })
    }

    /// Within MathML, a browser may take any element with an `href` for a link.
    pub(super) fn check(
        self,
        tag: &mut Tag<'_>,
        may_be_math: bool,
        checker: &mut impl AddressChecker,
    ) {
        match self {
            Self::Base => check_target(tag, checker),
            Self::Control => {
                check_target(tag, checker);
                tag.replace(&["action", "formaction"], |to| {
                    checker.replace(Use::Form, to)
                });
                tag.replace(&["src"], |from| checker.replace(Use::Resource, from));
            }
            // The browser would not load them, but its menu offers to open them.
            Self::Media => {
                tag.replace(&["src", "poster", "href", "xlink:href"], |from| {
                    checker.replace(Use::Resource, from)
                });
                // It adds the place of a click to its link's address.
                if tag.values("ismap").next().is_some() {
                    checker.report(Loss::Attribute, b"ismap");
                    tag.remove(&["ismap"]);
                }
                tag.replace(&["srcset"], |from| checker.replace(Use::Resources, from));
            }
            Self::Symbol => tag.replace(&HREF, |from| {
                (!from.starts_with(b"#")).then(|| {
                    checker.report(Loss::HiddenLink, from);
                    "#".to_owned()
                })
            }),
            Self::Animation => tag.replace(&["attributename"], |name| {
                let is_word = name.iter().all(|c| c.is_ascii_alphanumeric() || *c == b'-');
                (!is_word || is_among(name, &["href", "target"])).then(|| {
                    checker.report(Loss::HiddenLink, name);
                    String::new()
                })
            }),
            Self::Link => check_link(tag, checker),
            Self::Meta => check_meta(tag, checker),
            Self::Anchor | Self::Frame | Self::Script | Self::Math => {}
        }
        if self == Self::Anchor || may_be_math {
            check_anchor(tag, checker);
        }
    }
}

fn check_anchor(tag: &mut Tag<'_>, checker: &mut impl AddressChecker) {
    let mut is_asked_about = false;
    tag.replace(&HREF, |to| {
        let new = checker.replace(Use::Link, to)?;
        is_asked_about |= new.starts_with(crate::own_pages::LEAVING_PAGE);
        Some(new)
    });
    if is_asked_about {
        // The browser would save the host's question.
        tag.remove(&["download"]);
    }
    check_target(tag, checker);
    let mut keep_only = |name: &str, usual: &str, also: &str| {
        tag.replace(&[name], |value| {
            (!is_among(value, &[usual, also])).then(|| {
                checker.report(Loss::Attribute, name.as_bytes());
                usual.to_owned()
            })
        });
    };
    keep_only("ping", "", "");
    keep_only("attributionsrc", "", "");
    keep_only("referrerpolicy", "same-origin", "no-referrer");
    // Firefox would open a file of that name as soon as it is saved.
    tag.replace(&["download"], |name| {
        let may_be_pdf =
            name.contains(&b'&') || name.windows(3).any(|part| is_among(part, &["pdf"]));
        may_be_pdf.then(|| {
            checker.report(Loss::Attribute, b"download");
            String::new()
        })
    });
}

/// A window keeps its name, and a later site in it can read that.
fn check_target(tag: &mut Tag<'_>, checker: &mut impl AddressChecker) {
    tag.replace(&["target", "formtarget"], |name| {
        (!is_among(name, &["", "_blank", "_parent", "_self", "_top"])).then(|| {
            checker.report(Loss::Attribute, b"target");
            "_blank".to_owned()
        })
    });
}

fn check_link(tag: &mut Tag<'_>, checker: &mut impl AddressChecker) {
    let is_harmless = |words: &[u8]| {
        let mut words = words.split(u8::is_ascii_whitespace);
        words.all(|word| word.is_empty() || is_among(word, &RELATIONS))
    };
    let hint = tag
        .values("rel")
        .find(|words| !is_harmless(words))
        .map(<[u8]>::to_vec);
    match hint {
        Some(hint) => {
            checker.report(Loss::Frame, &hint);
            tag.remove_all();
        }
        None => tag.replace(&HREF, |from| checker.replace(Use::Resource, from)),
    }
}

fn check_meta(tag: &mut Tag<'_>, checker: &mut impl AddressChecker) {
    let pragmas = tag
        .values("http-equiv")
        .filter(|name| !is_among(name, &HARMLESS_PRAGMAS));
    let may_be_referrer =
        |name: &&[u8]| name.contains(&b'&') || is_among(name.trim_ascii(), &["referrer"]);
    let command = pragmas
        .chain(tag.values("name").filter(may_be_referrer))
        .next();
    if let Some(command) = command.map(<[u8]>::to_vec) {
        checker.report(Loss::Frame, &command);
        tag.remove_all();
    }
}
