//! What differs between a running policy and the one that is to replace it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::description::{Description, List, Map, Text};
use crate::policy::Policy;
use crate::tables::Domain;
use difc_error::Error;

#[doc(hidden)]
impl Policy {
    /// The domains whose tables and grants are as they were in `old`.
    pub fn unchanged_since(&self, old: &Self) -> Result<HashSet<String>, Error> {
        let (own, theirs) = (&self.written.description, &old.written.description);
        if let Some((table, key)) = changed_startup_key(own, theirs) {
            return Err(Error::invalid(format!(
                "`{key}` in [{table}] has changed, which takes a restart"
            )));
        }
        if self.settings.tls.is_some() != old.settings.tls.is_some() {
            return Err(Error::invalid("turning `tls` on or off takes a restart"));
        }
        let are_privileges_same = privileges(own).eq(privileges(theirs));
        let is_same = |domain: &&std::sync::Arc<Domain>| {
            // A message may have brought the domain a privilege that the sender no longer has.
            let may_have_gained = domain.mailboxes().next().is_some() && !are_privileges_same;
            !may_have_gained && is_defined_alike(&domain.name, own, theirs)
        };
        let unchanged = self.domains.iter().filter(is_same);
        Ok(unchanged.map(|domain| domain.name.clone()).collect())
    }

    /// The files that a reload reads.
    pub fn files(&self) -> Vec<PathBuf> {
        let components = self.domains.iter().map(|domain| domain.component.clone());
        let mut files: Vec<_> = components.collect();
        files.extend(self.source().file.clone());
        files.extend((self.domains.iter()).filter_map(|domain| Some(domain.wit.clone()?.0)));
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
        if let Some(tls) = &self.settings.tls {
            files.extend([tls.cert.clone(), tls.key.clone()]);
        }
        files.extend(self.jwks_file().map(Path::to_owned));
        files
    }
}

impl Domain {
    /// Whether two domains whose tables are the same also lead to the same files.
    pub fn has_same_files(&self, old: &Self) -> bool {
        let mut mounts = self.mounts.iter().zip(&old.mounts);
        (&self.component, self.component_version) == (&old.component, old.component_version)
            && mounts.all(|(own, theirs)| own.host.root == theirs.host.root)
    }
}

/// The first key that differs, of those that the host reads only when it starts.
fn changed_startup_key(
    new: &Description,
    old: &Description,
) -> Option<(&'static str, &'static str)> {
    let (a, b) = (&new.server, &old.server);
    let server = [
        ("addr", a.addr != b.addr),
        ("admin_addr", a.admin_addr != b.admin_addr),
        ("frame_addr", a.frame_addr != b.frame_addr),
        // Pages that are open would go on sending their requests to the old one.
        (
            "frame_origin",
            b.frame_origin.is_some() && a.frame_origin != b.frame_origin,
        ),
        ("max_connections", a.max_connections != b.max_connections),
        ("max_instances", a.max_instances != b.max_instances),
        ("max_memory", a.max_memory != b.max_memory),
        ("compile_memory", a.compile_memory != b.compile_memory),
        ("compile_timeout", a.compile_timeout != b.compile_timeout),
        ("queue_timeout", a.queue_timeout != b.queue_timeout),
        ("warm_instances", a.warm_instances != b.warm_instances),
        ("parked_memory", a.parked_memory != b.parked_memory),
    ];
    (server.into_iter())
        .find_map(|(key, differs)| differs.then_some(("server", key)))
        .or((new.store.url != old.store.url).then_some(("store", "url")))
        .or((new.audit.path != old.audit.path).then_some(("audit", "path")))
}

/// Whether a domain's table, and each table that it names, is the same in both policies.
fn is_defined_alike(name: &str, new: &Description, old: &Description) -> bool {
    fn same<T: PartialEq>(names: &List, new: &Map<T>, old: &Map<T>) -> bool {
        (names.iter().flatten()).all(|name| new.get(name) == old.get(name))
    }
    new.domain.get(name).is_some_and(|domain| {
        old.domain.get(name) == Some(domain)
            && new.vars == old.vars
            && same(&domain.mounts, &new.mount, &old.mount)
            && same(&domain.networks, &new.network, &old.network)
            && same(&domain.buckets, &new.bucket, &old.bucket)
            && same(&domain.databases, &new.database, &old.database)
            && same(&domain.sends, &new.mailbox, &old.mailbox)
            && same(&domain.receives, &new.mailbox, &old.mailbox)
            && same(&domain.functions, &new.function, &old.function)
            // A command's activation does not end, so it would go on printing under the old terms.
            && (domain.start != Some(true) || new.terminal == old.terminal)
    })
}

/// Each domain that has a privilege which a message can carry, with those privileges.
fn privileges(policy: &Description) -> impl Iterator<Item = (&Text, [&List; 4])> {
    let domains = policy.domain.iter();
    domains
        .map(|(name, own)| {
            (
                name,
                [&own.clearance, &own.declassify, &own.endorse, &own.demote],
            )
        })
        .filter(|(_, lists)| lists.iter().any(|list| list.is_some()))
}
