//! `[origin.*]`: a site whose pages may call routes. It is an exit.

use url::Url;

use super::context::{Context, Use};
use crate::description::{self, Text};
use crate::problem::{Location, Problem};
use crate::syntax::template::Tags;

#[derive(Debug)]
pub struct WebOrigin {
    pub name: String,
    pub location: Location,
    /// As a browser spells it in `Origin`. None stands for every site.
    pub url: Option<String>,
    pub accepts: Tags,
}

impl WebOrigin {
    pub(crate) fn check(
        table: &description::WebOrigin,
        context: Context<'_>,
    ) -> Result<Self, Problem> {
        let url = (table.url.value != "*").then(|| parse_origin(&table.url));
        let url = url
            .transpose()?
            .map(|url| url.origin().ascii_serialization());
        let accepts = context.tags(&table.accepts, Use::Login)?;
        if let (None, Some((tag, span))) = (&url, accepts.iter().next()) {
            let message = format!("`{tag}` would go to every site that a user visits");
            return Err(Problem::new(span.clone(), message).help("name the one site in `url`"));
        }
        Ok(Self {
            name: context.name.to_owned(),
            location: context.location,
            url,
            accepts,
        })
    }
}

/// Reads a scheme, a host and perhaps a port.
pub(super) fn parse_origin(text: &Text) -> Result<Url, Problem> {
    let is_bare = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !text.contains('*')
            && url.as_str() == format!("{}/", url.origin().ascii_serialization())
    };
    Url::parse(text).ok().filter(is_bare).ok_or_else(|| {
        let message = format!("`{}` is not an origin", text.value);
        (text.problem(message))
            .help("give a scheme, a host and perhaps a port, such as \"https://app.example.com\"")
    })
}
