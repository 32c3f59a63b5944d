//! No file is reachable under two labels, and none of the host's own is reachable at all.

use std::path::Path;
use std::sync::Arc;

use difc_label::Tag;

use crate::policy::Policy;
use crate::postgres::PostgresAddress;
use crate::problem::Problem;
use crate::syntax::host_path::{HostPath, Segment, directory_name};
use crate::syntax::template::{Placeholder, TagTemplate, Tags};
use crate::tables::{FileLabels, Reached, Route, StoreUrl, Target};

/// A mount, or a static folder, which is read under its route's label.
struct Folder<'a> {
    title: String,
    path: &'a HostPath,
    secrecy: &'a Tags,
    /// None for a static folder, whose clients ask for none.
    integrity: Option<&'a Tags>,
    files: FileLabels,
    writable: bool,
    /// None for a mount.
    route: Option<&'a Route>,
}

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    if policy.is_standalone() {
        return Ok(());
    }
    let folders = folders(policy);
    let (mut secret, mut trusted) = (secret_files(policy), trusted_files(policy));
    if let Some(address) = postgres_address(policy) {
        let (login, tls) = (address.secret_files(), address.trusted_files());
        secret.extend(login.map(|file| described("the store's login", file)));
        trusted.extend(tls.map(|file| described("the store's certificates", file)));
    }
    for (index, outer) in folders.iter().enumerate() {
        let holds = |what: &str, help: &str| {
            let message = format!("{} holds {what}", outer.title);
            Problem::new(outer.path.span.clone(), message).help(help)
        };
        let overlaps =
            |(_, file): &&(_, HostPath)| outer.reaches(file) || file.may_hold(outer.path);
        if let Some((what, _)) = secret.iter().find(overlaps) {
            return Err(holds(
                what,
                "it has data of every label; keep the two apart",
            ));
        }
        if let Some((what, _)) = trusted.iter().filter(|_| outer.writable).find(overlaps) {
            let help = "the mount is writable, so a guest could replace it";
            return Err(holds(what, help));
        }
        check_outside_migrations(policy, outer)?;
        let others = folders.iter().enumerate().filter(|(at, _)| *at != index);
        for (_, inner) in others {
            check_pair(outer, inner)?;
        }
    }
    Ok(())
}

/// The host reads the subfolders of migrations too, and its errors quote what it finds there.
fn check_outside_migrations(policy: &Policy, folder: &Folder<'_>) -> Result<(), Problem> {
    if folder.secrecy.is_empty() && folder.files == FileLabels::Mount {
        return Ok(());
    }
    let mut databases = policy.databases.iter();
    match databases.find(|own| HostPath::new(&own.migrations, 0..0).may_hold(folder.path)) {
        Some(database) => Err(Problem::new(
            database.migrations_span.clone(),
            format!(
                "{} has a label and lies within the migrations of {}",
                folder.title, database.location
            ),
        )
        .help("keep the two apart")),
        None => Ok(()),
    }
}

fn check_pair(outer: &Folder<'_>, inner: &Folder<'_>) -> Result<(), Problem> {
    if !outer.reaches(inner.path) {
        return Ok(());
    }
    let (a, b) = (&outer.title, &inner.title);
    let (message, help) = if outer.writable && inner.route.is_some() {
        (
            format!("{a} is writable and holds the folder of {b}"),
            "a guest could change what the host serves; keep the two apart",
        )
    } else if outer.route.is_some() && inner.writable {
        (
            format!("the folder of {a} holds {b}, which is writable"),
            "a guest could plant a link for the host to follow; keep the two apart",
        )
    } else if outer.writable && outer.path.may_redirect(inner.path) {
        (
            format!("{a} is writable and holds {b}"),
            "a guest could move the inner folder or swap it for a link; \
             make the outer mount read-only, or keep the two apart",
        )
    } else if let Some(others) = outer.route.zip(inner.route).and_then(also_admitted) {
        (
            format!("{a} serves the folder of {b} to clients {others}"),
            "keep the two folders apart",
        )
    } else if outer.files != inner.files
        && !(outer.ignores_modes(inner) || inner.ignores_modes(outer))
    {
        (
            format!(
                "{a} and {b} can reach one file, and only one of them reads the file's own label"
            ),
            "give both the same `file_labels` and `integrity_from`, or keep them apart",
        )
    } else if !outer.covers(inner) {
        (
            format!("{a} and {b} can reach one file under different labels"),
            "give them one label, or keep them apart, \
             or make the outer one read-only with a label that covers the inner one's",
        )
    } else {
        return Ok(());
    };
    Err(Problem::new(outer.path.span.clone(), message)
        .related(&inner.path.span, b.clone())
        .help(help))
}

/// The clients that `outer` lets in and `inner` does not, if there are any.
fn also_admitted((outer, inner): (&Route, &Route)) -> Option<&'static str> {
    let is_shared = |role| inner.roles.iter().any(|other| Arc::ptr_eq(role, other));
    let has_its_roles = !outer.roles.is_empty() && outer.roles.iter().all(is_shared);
    let mut vouched = inner.integrity.iter();
    if !inner.roles.is_empty() && !has_its_roles {
        Some("outside its `roles`")
    } else if inner.needs_login && !outer.needs_login {
        Some("that are not logged in")
    } else if !vouched.all(|(tag, _)| outer.integrity.always_covers(tag)) {
        Some("that do not vouch for its `integrity`")
    } else {
        None
    }
}

impl Folder<'_> {
    fn reaches(&self, path: &HostPath) -> bool {
        self.path.may_hold(path) || (self.writable && self.path.may_redirect(path))
    }

    /// Whether this label covers `inner`'s on every folder that the two share.
    fn covers(&self, inner: &Self) -> bool {
        let (own, theirs) = (self.path.segments(), inner.path.segments());
        let none = Tags::default();
        let [vouched, inner_vouched] = [self, inner].map(|side| side.integrity.unwrap_or(&none));
        covers(
            with_folder_names(self.secrecy, &self.title, &own, &theirs),
            with_folder_names(inner.secrecy, &inner.title, &theirs, &own),
        ) && covers(
            with_folder_names(inner_vouched, &inner.title, &theirs, &own),
            with_folder_names(vouched, &self.title, &own, &theirs),
        )
    }

    /// Whether this folder is only read, and claims no integrity, so that `other`'s modes are nothing to it.
    fn ignores_modes(&self, other: &Self) -> bool {
        (self.files, other.files) == (FileLabels::Mount, FileLabels::Mode)
            && !self.writable
            && self.integrity.is_none_or(Tags::is_empty)
    }
}

fn covers(
    held: impl Iterator<Item = TagTemplate>,
    mut tags: impl Iterator<Item = TagTemplate>,
) -> bool {
    let held = Tags::new(held.map(|tag| (tag, 0..0)).collect());
    tags.all(|tag| held.always_covers(&tag))
}

/// Rewrites each placeholder as the folder that it stands for where two paths meet: the other
/// path's name there, or else the depth, so that equal tags mean the same folder.
fn with_folder_names<'a>(
    tags: &'a Tags,
    title: &'a str,
    path: &'a [Segment],
    other: &'a [Segment],
) -> impl Iterator<Item = TagTemplate> + 'a {
    tags.iter().map(move |(tag, _)| {
        let TagTemplate::Filled(family, placeholder) = tag else {
            return tag.clone();
        };
        let depth = (path.iter()).position(|part| *part == Segment::Filled(placeholder.clone()));
        let name = match depth.and_then(|depth| other.get(depth)) {
            Some(Segment::Name(name)) => name.to_str().filter(|n| directory_name(n) == *n),
            _ => None,
        };
        let unknown = match depth {
            Some(depth) => format!("depth {depth}"),
            // A static route's label does not follow its folder, so it matches nothing else.
            None => title.to_owned(),
        };
        match name {
            Some(name) => TagTemplate::Fixed(Tag::filled(family.clone(), name)),
            None => TagTemplate::Filled(family.clone(), Placeholder::Path(unknown.into())),
        }
    })
}

fn folders(policy: &Policy) -> Vec<Folder<'_>> {
    let mounts = policy.mounts.iter().map(|mount| Folder {
        title: mount.location.to_string(),
        path: &mount.host,
        secrecy: &mount.secrecy,
        integrity: Some(&mount.integrity),
        files: mount.files,
        writable: mount.writable,
        route: None,
    });
    let folders = (policy.routes.iter()).filter_map(|route| match &route.target {
        Target::Domain(_) => None,
        Target::Folder(path) => Some(Folder {
            title: route.title(),
            path,
            secrecy: &route.secrecy,
            integrity: None,
            files: FileLabels::Mount,
            writable: false,
            route: Some(route),
        }),
    });
    mounts.chain(folders).collect()
}

/// Files that no guest or client may read.
fn secret_files(policy: &Policy) -> Vec<(String, HostPath)> {
    let settings = &policy.settings;
    let mut files = vec![
        described("the store", &settings.store_file),
        described("the store's databases", &settings.databases_folder()),
        described("the audit log", &settings.audit),
    ];
    let (tls, cache) = (settings.tls.iter(), settings.compile_cache.iter());
    files.extend(tls.map(|tls| described("the TLS key", &tls.key)));
    files.extend(cache.map(|cache| described("the compile cache", cache)));
    files
}

/// Files that no guest may write.
fn trusted_files(policy: &Policy) -> Vec<(String, HostPath)> {
    let own = policy.source().file.iter();
    let mut files: Vec<_> = own.map(|file| described("the policy", file)).collect();
    for domain in &policy.domains {
        let what = format!("the component of {}", domain.location);
        files.push(described(&what, &domain.component));
        let what = format!("the `wit` of {}", domain.location);
        files.extend(domain.wit.iter().map(|(wit, _)| described(&what, wit)));
    }
    for server in policy.mcp.iter().flat_map(|mcp| &mcp.servers) {
        if let Reached::ByCommand {
            program, arguments, ..
        } = &server.reached
        {
            let words = arguments.iter().map(Path::new).chain([program.as_path()]);
            let paths = words.map(|word| policy.folder().join(word));
            let what = format!("a file of the `command` of {}", server.location);
            files.extend(
                paths
                    .filter(|own| own.is_file())
                    .map(|own| described(&what, &own)),
            );
        }
    }
    for database in &policy.databases {
        let what = format!("the migrations of {}", database.location);
        files.push(described(&what, &database.migrations));
    }
    files.extend(policy.jwks_file().map(|file| described("the `jwks`", file)));
    files
}

/// None also if the address is not valid, in which case no host starts.
fn postgres_address(policy: &Policy) -> Option<PostgresAddress> {
    match &policy.settings.store {
        StoreUrl::Postgres(url) => url.address().ok(),
        StoreUrl::Sqlite(_) => None,
    }
}

fn described(what: &str, file: &Path) -> (String, HostPath) {
    let path = HostPath::new(file, 0..0);
    (format!("{what}, {}", path.root.display()), path)
}
