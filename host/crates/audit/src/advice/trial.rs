//! Trying edits on a copy of a policy, to learn whether they are safe to offer and what they open.

use std::collections::HashSet;

use difc_policy::{Flows, Route};

use super::edit::{Edit, Original};
use super::summary::{list_briefly, summary};

/// What a policy allows before any edit.
pub(super) struct Baseline {
    original: Original,
    flows: Flows,
    open_routes: HashSet<String>,
}

impl Baseline {
    pub(super) fn of(original: &Original) -> Result<Self, String> {
        let policy = original.edited(&[]).map_err(refused_by_check)?;
        let open_routes = policy.routes.iter().filter(|route| !route.needs_login);
        Ok(Self {
            original: original.clone(),
            open_routes: open_routes.map(Route::title).collect(),
            flows: policy.flows(),
        })
    }

    pub(super) fn is_of(&self, original: &Original) -> bool {
        self.original == *original
    }

    /// Sentences on what else `edits` change, or else why nobody should make them. It takes about
    /// as long as `check` does.
    pub(super) fn try_edits(&self, edits: &[Edit]) -> Result<Vec<String>, String> {
        let edited = self.original.edited(edits).map_err(refused_by_check)?;
        if let Some(failure) = edited.first_failed_assertion() {
            return Err(refused_by_check(failure));
        }
        let mut opened = edited.flows();
        opened.keep_new(&self.flows);
        if let Some(danger) = released_family(&opened).or_else(|| misled_endorser(&opened, edits)) {
            return Err(danger);
        }
        let closed: Vec<_> = (edited.routes.iter())
            .filter(|route| route.needs_login)
            .map(Route::title)
            .filter(|title| self.open_routes.contains(title))
            .collect();
        let closed = (!closed.is_empty())
            .then(|| format!("Closes {} to clients with no login", list_briefly(&closed)));
        let opened = summary(&opened).map(|flows| format!("Opens: {flows}"));
        Ok(opened.into_iter().chain(closed).collect())
    }
}

fn refused_by_check(message: String) -> String {
    format!("`check` would then say: {message}")
}

/// Each member of a family is somebody's own data, which a denial is no reason to give away.
fn released_family(opened: &Flows) -> Option<String> {
    let mut members = opened
        .secrecy
        .iter()
        .filter(|flows| flows.tag.contains(':'));
    members.find_map(|flows| {
        let path = flows.exits.iter().find(|path| path.is_declassified)?;
        Some(format!(
            "`{}` could then reach {}, declassified",
            flows.tag, path.party
        ))
    })
}

/// A domain that endorses is trusted with the inputs that it has, and not with new ones.
fn misled_endorser(opened: &Flows, edits: &[Edit]) -> Option<String> {
    opened.integrity.iter().find_map(|flows| {
        flows.influenced_by.iter().find_map(|path| {
            let endorser = &path.steps.last()?.at;
            (edits.iter().any(|edit| edit.table.path() == endorser)).then(|| {
                format!(
                    "{endorser} could then endorse what comes from {} as `{}`",
                    path.party, flows.tag
                )
            })
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use difc_policy::{Policy, Table};

    #[test]
    fn an_edit_of_a_route_changes_that_route_wherever_the_file_has_it() {
        let paths = ["/...", "/b", "/a/b"];
        let start = Policy::builder()
            .table("auth", Table::new().set("kind", "embedded"))
            .named("domain", "d", Table::new().set("component", "d.wasm"));
        let route = |path| {
            Table::new()
                .set("path", path)
                .set("domain", "d")
                .set("secrecy", [""; 0])
        };
        let policy = paths
            .map(route)
            .into_iter()
            .fold(start, |policy, route| policy.route(route));
        let policy = policy.build().unwrap();
        for route in &policy.routes {
            let edit = Edit::of_table(&policy, &route.location, "login = true");
            let outcome = Baseline::of(&edit.original).unwrap().try_edits(&[edit]);
            let closed = format!("Closes {} to clients with no login", route.title());
            assert_eq!(outcome, Ok(vec![closed]));
        }
    }
}
