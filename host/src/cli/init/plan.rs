//! What `init` will write. Paths are relative to the policy's folder.

use std::path::{Path, PathBuf};

use url::Url;

#[derive(Default)]
pub(super) struct Plan {
    pub(super) routes: Vec<Route>,
    pub(super) domains: Vec<Domain>,
    pub(super) networks: Vec<Network>,
    /// Each one's name, and its folder of migrations.
    pub(super) databases: Vec<(String, String)>,
    /// Those that must exist once the policy does.
    pub(super) folders: Vec<PathBuf>,
    /// Each file, and where its copy goes.
    pub(super) copies: Vec<(PathBuf, PathBuf)>,
    /// What the app asks for and the policy does not give it.
    pub(super) losses: Vec<String>,
    /// What is left for the operator to do.
    pub(super) notes: Vec<String>,
    pub(super) needs_build: bool,
}

pub(super) struct Route {
    pub(super) path: String,
    pub(super) target: Target,
}

pub(super) enum Target {
    Domain(String),
    Folder(String),
}

#[derive(Default)]
pub(super) struct Domain {
    pub(super) name: String,
    pub(super) component: String,
    pub(super) sha256: Option<String>,
    pub(super) build: Option<String>,
    pub(super) mounts: Vec<Mount>,
    pub(super) networks: Vec<String>,
    pub(super) buckets: Vec<String>,
    pub(super) databases: Vec<String>,
    pub(super) calls: Vec<String>,
    pub(super) env: Vec<(String, String)>,
    pub(super) config: Vec<(String, String)>,
}

pub(super) struct Mount {
    pub(super) host: String,
    pub(super) guest: String,
    /// Whether each user has a writable folder inside `host`. Otherwise it is public and read-only.
    pub(super) is_per_user: bool,
}

pub(super) struct Network {
    pub(super) name: String,
    pub(super) url: Url,
    /// Whether the operator lets users' data go there.
    pub(super) is_trusted: bool,
}

impl Plan {
    /// The name of the network for `url`, which is added if it is new.
    pub(super) fn network(&mut self, url: &Url, is_trusted: bool) -> String {
        if let Some(network) = self.networks.iter().find(|own| own.url == *url) {
            return network.name.clone();
        }
        let host = plain_name(url.host_str().unwrap_or_default());
        let name = unused(&host, |name| {
            self.networks.iter().any(|own| own.name == name)
        });
        if !is_trusted {
            self.notes.push(format!(
                "{} accepts no user's data, so every request to it is denied. If you trust it with that data, uncomment the lines in [network.{name}]",
                spelt(url)
            ));
        }
        self.networks.push(Network {
            name: name.clone(),
            url: url.clone(),
            is_trusted,
        });
        name
    }

    /// Declares each database that a domain lists. A lone one takes the app's `migrations` folder.
    pub(super) fn declare_databases(&mut self, folder: &Path) {
        let mut names: Vec<_> = self.domains.iter().flat_map(|own| &own.databases).collect();
        names.sort();
        names.dedup();
        for name in &names {
            let migrations = match names.len() {
                1 => "migrations".to_owned(),
                _ => format!("migrations/{name}"),
            };
            let entries = folder.join(&migrations).read_dir();
            if !entries.is_ok_and(|mut entries| entries.next().is_some()) {
                self.notes.push(format!(
                    "The database `{name}` has no tables, and only a migration can make one. If the app uses it, put its CREATE statements in {migrations}/1_tables.sql, even those that it runs itself"
                ));
            }
            self.folders.push(migrations.clone().into());
            self.databases.push(((*name).clone(), migrations));
        }
    }
}

/// A scheme, a host and a port, as `urls` takes them.
pub(super) fn origin(text: &str) -> Result<Url, &'static str> {
    let is_origin = |url: &Url| {
        matches!(url.scheme(), "http" | "https" | "tcp" | "udp")
            && url
                .host_str()
                .is_some_and(|host| !host.contains(['*', '{']))
            && url.port_or_known_default().is_some_and(|port| port != 0)
            && url.username().is_empty()
            && matches!(url.path(), "" | "/")
            && url.password().or(url.query()).or(url.fragment()).is_none()
    };
    (text.parse().ok().filter(is_origin))
        .ok_or("write a scheme, a host and a port, and no more: https://api.example.com")
}

pub(super) fn spelt(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

/// A name for a table, which TOML takes without quotes.
pub(super) fn plain_name(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}

/// `name`, or else `name-2`, `name-3` and so on.
pub(super) fn unused(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..u64::MAX).map(|number| format!("{name}-{number}"));
    let mut names = std::iter::once(name.to_owned()).chain(numbered);
    names.find(|name| !is_taken(name)).unwrap_or_default()
}
