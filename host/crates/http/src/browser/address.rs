//! Where an address that a reply has written leads, read as a browser reads it.

use std::path::Path;

use difc_policy::{
    Bindings, Destination, DestinationKind, OWN_SEGMENT, Policy, RequestPath, Route, Target,
};
use encoding_rs::Encoding;
use http::Uri;
use url::{Position, Url};

use crate::request::{Client, routing};
use crate::static_files;

/// The address of a reply.
pub(crate) struct Base(Url);

impl Base {
    pub(crate) fn of(client: &Client, uri: &Uri) -> Option<Self> {
        let scheme = if client.is_secure { "https" } else { "http" };
        let text = format!("{scheme}://{}{}", client.authority, uri.path_and_query()?);
        Url::parse(&text).ok().map(Self)
    }

    pub(super) fn url(&self) -> &Url {
        &self.0
    }

    /// A browser spells a query in its page's `encoding`.
    pub(super) fn join(&self, written: &str, encoding: &'static Encoding) -> Option<Url> {
        Url::options()
            .base_url(Some(&self.0))
            .encoding_override(Some(&|query| encoding.encode(query).0))
            .parse(written)
            .ok()
    }

    /// As `locate`, and finds out whether it is a file of a `dir`, which takes a look at the disk.
    pub(crate) fn locate_link<'a>(
        &self,
        policy: &'a Policy,
        client: Bindings,
        url: &Url,
    ) -> Destination<'a> {
        self.locate_with(policy, client, url, static_files::has_file_without_links)
    }

    /// `client` has the values that are the same in each of its requests.
    pub(super) fn locate<'a>(
        &self,
        policy: &'a Policy,
        client: Bindings,
        url: &Url,
    ) -> Destination<'a> {
        self.locate_with(policy, client, url, |_, _| false)
    }

    fn locate_with<'a>(
        &self,
        policy: &'a Policy,
        mut client: Bindings,
        url: &Url,
        has_file: fn(&Path, &str) -> bool,
    ) -> Destination<'a> {
        let is_own = (url.host(), url.port()) == (self.0.host(), self.0.port())
            && matches!(url.scheme(), "http" | "https");
        if !is_own {
            return Destination {
                address: url.to_string(),
                kind: DestinationKind::OtherSite,
            };
        }
        let hostname = self.0.host_str().unwrap_or_default();
        let kind = match RequestPath::parse(url.path()) {
            Some(path) if path.starts_with(OWN_SEGMENT) => DestinationKind::Host,
            Some(path) => match routing::find(policy, hostname, &path, &mut client) {
                Ok(route) => {
                    let is_bare =
                        url.query().or(url.fragment()).is_none() && path.is_spelt(url.path());
                    DestinationKind::Route {
                        route,
                        bindings: client,
                        is_exact: is_bare && is_routes_own(route, &path, url.path(), has_file),
                        is_root: is_bare && route.pattern.ends_at(&path),
                    }
                }
                Err(_) => DestinationKind::Unrouted,
            },
            None => DestinationKind::Unrouted,
        };
        Destination {
            // Two slashes would name another site.
            address: format!("/{}", url[Position::BeforePath..].trim_start_matches('/')),
            kind,
        }
    }
}

fn is_routes_own(
    route: &Route,
    path: &RequestPath<'_>,
    written: &str,
    has_file: fn(&Path, &str) -> bool,
) -> bool {
    match &route.target {
        Target::Domain(_) => route.pattern.is_exactly(path),
        Target::Folder(folder) => {
            !route.pattern.has_captures()
                && has_file(&folder.root, route.pattern.remainder(written))
        }
    }
}
