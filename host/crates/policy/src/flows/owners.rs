//! The ways in the graph that only an owner can open. Consent is with the networks.

use super::graph::{Edge, Graph, Kind, name_of};
use crate::description::Browser;
use crate::tables::Route;

impl Graph<'_> {
    pub(super) fn add_owners(&mut self) {
        let policy = self.policy;
        for page in policy.routes.iter().filter(|route| !route.one_way) {
            let Some(reply) = self.find(&format!("replies of {}", name_of(page))) else {
                continue;
            };
            for share in &policy.shares {
                let (name, exit) = (share.location.path(), Kind::Exit(Some(&share.tags)));
                let readers = self.node(name, "whom an owner lets in", share.location.line, exit);
                self.edge(reply, readers, Edge::Agreed);
            }
            // A confined page also holds what other routes have answered it.
            let frame = (self.find(&name_of(page))).filter(|_| page.browser == Browser::Confined);
            let takes_forms = |route: &&Route| route.releases && route.shares_origin_with(page);
            for route in policy.routes.iter().filter(takes_forms) {
                if let Some(to) = self.find(&name_of(route)) {
                    (frame.into_iter().chain([reply]))
                        .for_each(|from| self.edge(from, to, Edge::Released));
                }
            }
        }
        if policy.has_ownable_tags() {
            self.add_export();
        }
    }

    fn add_export(&mut self) {
        let (policy, export) = (self.policy, self.node("export", "", None, Kind::Export));
        let logins = policy
            .auth
            .iter()
            .map(|auth| ("login", &auth.location, &auth.accepts));
        let anyone = (
            "anonymous",
            &policy.settings.server,
            &policy.settings.anonymous_accepts,
        );
        let roles =
            (policy.roles.iter()).map(|role| (role.location.path(), &role.location, &role.accepts));
        let shares = (policy.shares.iter())
            .map(|share| (share.location.path(), &share.location, &share.tags));
        let anyone = Some(anyone).filter(|(.., accepts)| !accepts.is_empty());
        for (name, location, accepts) in logins.chain(anyone).chain(roles).chain(shares) {
            let client = self.node(name, "", location.line, Kind::Exit(Some(accepts)));
            self.edge(export, client, Edge::Agreed);
        }
        let is_exported = |name: &str| {
            ["bucket.", "database.", "mount."]
                .iter()
                .any(|kind| name.starts_with(kind))
        };
        for store in self.select(|_, node| is_exported(&node.name)) {
            self.edge(store, export, Edge::Write);
        }
    }
}
