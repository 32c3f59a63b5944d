//! What the host or the browser keeps from a reply. Each is a denial, so that none goes in silence.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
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
    /// A confined page's request to another origin, or a frame within it.
    Outward,
    /// A confined route's page is served without its scripts.
    Unconfinable,
    /// An item of `localStorage` or a cookie that the host could not keep.
    Storage,
}

impl Loss {
    /// For what a browser reports under a directive of `Content-Security-Policy`.
    pub fn of_directive(directive: &str) -> Self {
        match directive.split('-').next().unwrap_or_default() {
            "script" => Self::Script,
            "form" => Self::Form,
            "style" | "img" | "font" | "media" => Self::Resource,
            _ => Self::Frame,
        }
    }
}
