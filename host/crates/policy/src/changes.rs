//! What differs between a running policy and the one that is to replace it.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use difc_error::Error;
use toml::{Table, Value};

use crate::{AuthKind, Domain, Jwks, Policy};

const NEED_A_RESTART: [(&str, &str); 9] = [
    ("server", "addr"),
    ("server", "admin_addr"),
    ("server", "max_connections"),
    ("server", "max_instances"),
    ("server", "queue_timeout"),
    ("server", "warm_instances"),
    ("server", "parked_memory"),
    ("store", "url"),
    ("audit", "path"),
];
const GRANTS: [(&str, &str); 7] = [
    ("mounts", "mount"),
    ("networks", "network"),
    ("buckets", "bucket"),
    ("databases", "database"),
    ("sends", "mailbox"),
    ("receives", "mailbox"),
    ("functions", "function"),
];
const PRIVILEGES: [&str; 4] = ["clearance", "declassify", "endorse", "demote"];

/// Changes when a file does. None if there is no such file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(Option<(u64, u64, i64, i64)>);

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self(
            path.metadata()
                .ok()
                .map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec())),
        )
    }
}

impl Policy {
    /// The domains whose tables and grants are as they were in `old`.
    pub fn unchanged_since(&self, old: &Self) -> Result<HashSet<String>, Error> {
        let (own, theirs) = (self.tables(), old.tables());
        let differs =
            |(table, key): &&(&str, &str)| find(&own, table, key) != find(&theirs, table, key);
        if let Some((table, key)) = NEED_A_RESTART.iter().find(differs) {
            return Err(Error::invalid(format!(
                "`{key}` in [{table}] has changed, which takes a restart"
            )));
        }
        if self.settings.front.tls.is_some() != old.settings.front.tls.is_some() {
            return Err(Error::invalid("turning `tls` on or off takes a restart"));
        }
        let are_privileges_same = privileges(&own) == privileges(&theirs);
        let is_same = |domain: &&std::sync::Arc<Domain>| {
            // A message may have brought it a privilege that the sender no longer has.
            let may_have_gained = domain.mailboxes().next().is_some() && !are_privileges_same;
            !may_have_gained && definition(&own, &domain.name) == definition(&theirs, &domain.name)
        };
        Ok(self
            .domains
            .iter()
            .filter(is_same)
            .map(|domain| domain.name.clone())
            .collect())
    }

    /// Those that a reload reads.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = self
            .domains
            .iter()
            .map(|domain| domain.component.clone())
            .collect();
        files.extend(self.source.file.clone());
        let entries = |folder: &PathBuf| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            entries.map(|entry| entry.path()).collect::<Vec<_>>()
        };
        for database in &self.databases {
            let top = entries(&database.migrations);
            files.extend(top.iter().flat_map(entries));
            files.extend(top);
            files.push(database.migrations.clone());
        }
        files.extend(
            self.settings
                .front
                .tls
                .iter()
                .flat_map(|tls| [tls.cert.clone(), tls.key.clone()]),
        );
        files.extend(self.jwks_file().map(Path::to_owned));
        files
    }

    pub(crate) fn jwks_file(&self) -> Option<&Path> {
        match &self.auth.as_ref()?.kind {
            AuthKind::Jwt(jwt) => match &jwt.jwks {
                Jwks::File(file) => Some(file),
                Jwks::Url(_) => None,
            },
            _ => None,
        }
    }

    fn tables(&self) -> Table {
        self.source.text.parse().unwrap_or_default()
    }
}

impl Domain {
    /// Whether the two, whose tables are the same, also lead to the same files.
    pub fn has_same_files(&self, old: &Self) -> bool {
        let mut mounts = self.mounts.iter().zip(&old.mounts);
        (&self.component, self.stamp) == (&old.component, old.stamp)
            && self.embedded.as_ref().map(|bytes| &bytes.0)
                == old.embedded.as_ref().map(|bytes| &bytes.0)
            && mounts.all(|(own, theirs)| own.host.root == theirs.host.root)
    }
}

fn find<'a>(root: &'a Table, table: &str, key: &str) -> Option<&'a Value> {
    root.get(table)?.get(key)
}

/// A domain's table, and each table that it names.
fn definition<'a>(root: &'a Table, name: &str) -> Vec<Option<&'a Value>> {
    let domain = find(root, "domain", name);
    let granted = GRANTS.iter().flat_map(|(key, kind)| {
        let names = domain
            .and_then(|domain| domain.get(key)?.as_array())
            .into_iter()
            .flatten();
        names.map(|name| find(root, kind, name.as_str()?))
    });
    // A command's activation does not end, so it would go on printing under the old terms.
    let terminal = domain
        .and_then(|domain| domain.get("start"))
        .and(root.get("terminal"));
    granted
        .chain([domain, root.get("vars"), terminal])
        .collect()
}

fn privileges(root: &Table) -> Vec<(&String, &str, &Value)> {
    let domains = root
        .get("domain")
        .and_then(Value::as_table)
        .into_iter()
        .flatten();
    domains
        .flat_map(|(name, domain)| {
            PRIVILEGES
                .into_iter()
                .filter_map(move |key| Some((name, key, domain.get(key)?)))
        })
        .collect()
}
