//! Values that the host holds for a peer, and that may come from the host's environment.

use http::{HeaderName, HeaderValue};

use crate::description::{HeaderVariable, Spanned, Text, TextOr};
use crate::problem::{Problem, Span};

/// Headers that frame or address a request, which the host sets itself.
const RESERVED_HEADERS: [&str; 5] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
];

pub(crate) type Written<'a> = (&'a Text, &'a Spanned<TextOr<HeaderVariable>>);

/// A string, or a prefix and the environment variable that holds the rest.
#[derive(Debug)]
pub struct Secret {
    prefix: String,
    variable: Option<String>,
    span: Span,
}

/// A header that the host adds to each request. The guest never holds it.
#[derive(Debug)]
pub struct Credential {
    pub header: HeaderName,
    secret: Secret,
}

impl Secret {
    /// `user` names what needs the value.
    pub fn read(&self, user: &str) -> Result<String, Problem> {
        let Some(name) = &self.variable else {
            return Ok(self.prefix.clone());
        };
        let rest = std::env::var(name).map_err(|_| {
            let message = format!("{user} needs the environment variable {name}");
            Problem::new(self.span.clone(), message)
        })?;
        Ok(format!("{}{}", self.prefix, rest.trim()))
    }

    pub(crate) fn of(value: &Spanned<TextOr<HeaderVariable>>) -> Self {
        let (prefix, variable) = match value.value.clone() {
            TextOr::Text(text) => (text, None),
            TextOr::Other(table) => (table.prefix.unwrap_or_default(), Some(table.env)),
        };
        Self {
            prefix,
            variable,
            span: value.span.clone(),
        }
    }
}

impl Credential {
    /// Reads the value from the host's environment.
    pub fn value(&self) -> Result<HeaderValue, Problem> {
        let header = &self.header;
        let text = self.secret.read(&format!("the header `{header}`"))?;
        let mut value = HeaderValue::try_from(text).map_err(|_| {
            let message = format!("the value of `{header}` has a control character");
            Problem::new(self.secret.span.clone(), message)
        })?;
        value.set_sensitive(true);
        Ok(value)
    }

    pub(crate) fn check((name, value): Written<'_>) -> Result<Self, Problem> {
        let header = name.parse::<HeaderName>().ok();
        let header = header.filter(|name| !RESERVED_HEADERS.contains(&name.as_str()));
        let header = header.ok_or_else(|| {
            name.problem(format!(
                "`{}` is not a header that a policy can set",
                name.value
            ))
        })?;
        let secret = Secret::of(value);
        Ok(Self { header, secret })
    }
}
