//! What the host or the browser keeps from a reply. Each is a denial, so that none goes in silence.

use super::Page;
use crate::label::{Label, Member, Tag, TagSet};
use crate::monitor::{Monitor, explain};
use crate::policy::Route;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loss {
    Script,
    Form,
    Resource,
    /// A frame, a refresh, a resource hint or a connection.
    Frame,
    /// An SVG `<use>` of another file, or an animation of an address.
    HiddenLink,
    /// A link that is code or a document, or is too long to show.
    DeadLink,
    /// An attribute that would send something along with a click.
    Attribute,
    /// A tag that never ends, or is too long to check.
    Markup,
    Header,
    /// `ETag`, or another header with which a browser would ask again below the reply's label.
    Validator,
    Cookie,
    /// The reply is saved, and not shown.
    Display,
    /// JSON or a PDF is sent as text, so that the browser makes no links of it.
    Type,
    /// A page in a `Content-Encoding` that the host cannot read.
    Encoding,
    /// A reply that would make the browser repeat its request.
    Repeat,
}

impl Loss {
    /// For what a browser reports under a directive of `Content-Security-Policy`.
    pub(crate) fn of_directive(directive: &str) -> Self {
        match directive.split('-').next().unwrap_or_default() {
            "script" => Self::Script,
            "form" => Self::Form,
            "style" | "img" | "font" | "media" => Self::Resource,
            _ => Self::Frame,
        }
    }
}

impl Page<'_> {
    /// `what` is the reply's own text.
    pub(crate) fn report(&self, loss: Loss, what: &str) {
        (self.monitor).report_loss(self.route, self.secrecy_to_show(), loss, what);
    }

    /// A guest can spell a secret in a member's name, so this has only the family of a member that
    /// the host did not name itself.
    pub(crate) fn secrecy_to_show(&self) -> TagSet {
        let shown = |tag: &Tag| match tag.which_member() {
            Member::One(value) if !self.client.holds(value) => tag.family(),
            _ => None,
        };
        let tags = self.secrecy().iter();
        tags.map(|tag| shown(tag).unwrap_or_else(|| tag.clone()))
            .collect()
    }
}

impl Monitor {
    /// `what` is the page's text, and so has its `secrecy`.
    pub(crate) fn report_loss(&self, route: &Route, secrecy: TagSet, loss: Loss, what: &str) {
        if secrecy.iter().all(|tag| self.policy.glossary.allows(tag)) {
            let record = explain::lost(&self.policy, route, &Label::secret(secrecy), loss);
            self.record(record.with_text(what));
        }
    }

    pub(crate) fn report_unkept_cookies(&self, route: &Route, why: &str) {
        self.record(explain::unkept_cookies(route, why));
    }
}
