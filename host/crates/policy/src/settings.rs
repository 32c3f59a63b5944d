//! The tables that a policy has one of: `[server]`, `[store]`, `[terminal]` and `[audit]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use crate::document::{Table, Value};
use crate::front::{self, Front};
use crate::problem::{Problem, Site};
use crate::store::StoreAt;
use crate::tags::{Use, Vocabulary};
use crate::template::Tags;

const DEFAULT_PORT: u16 = 8080;

#[derive(Debug)]
pub struct Settings {
    pub server: Site,
    pub addr: SocketAddr,
    /// What every client may be sent, with a login or without.
    pub anonymous_accepts: Tags,
    pub max_body: u64,
    pub max_instances: u32,
    /// How many of one client's requests may run at once.
    pub max_per_client: usize,
    pub front: Front,
    pub queue_timeout: Duration,
    /// How many kept instances may stay live while they are not in use.
    pub warm_instances: usize,
    /// Past this many bytes, parked instances go to disk.
    pub parked_memory: usize,
    pub terminal: Site,
    pub terminal_accepts: Tags,
    pub store: StoreAt,
    pub store_site: Site,
    /// The SQLite store, or where it would be. This host's other files go beside it.
    pub store_file: PathBuf,
    pub audit: PathBuf,
    /// None if the user has no home to keep it in.
    pub compile_cache: Option<PathBuf>,
}

impl Settings {
    pub(crate) fn parse(root: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
        let server = root.table("server")?;
        let keys = [
            "addr",
            "accepts",
            "max_body",
            "max_instances",
            "max_per_client",
            "queue_timeout",
            "warm_instances",
            "parked_memory",
        ];
        server.only(&[&keys, front::KEYS].concat())?;
        let max_instances = server
            .optional("max_instances", |count| count.number(1..=10_000))?
            .unwrap_or(1000);
        let terminal = root.table("terminal")?;
        terminal.only(&["accepts"])?;
        let store = StoreAt::parse(&root.table("store")?)?;
        let audit = root.table("audit")?;
        audit.only(&["path"])?;

        Ok(Self {
            server: server.site(),
            addr: server
                .optional("addr", listen_address)?
                .unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
            anonymous_accepts: words.tags(&server, "accepts", Use::Anonymous)?,
            max_body: server
                .optional("max_body", |size| size.size(0..=u64::MAX))?
                .unwrap_or(64 << 20),
            max_instances: max_instances as u32,
            max_per_client: server
                .optional("max_per_client", |count| count.number(1..=10_000))?
                .unwrap_or((max_instances / 4).max(16)) as usize,
            front: Front::parse(&server)?,
            queue_timeout: server
                .optional("queue_timeout", Value::duration)?
                .unwrap_or(Duration::from_secs(5)),
            warm_instances: server
                .optional("warm_instances", |count| count.number(0..=10_000))?
                .unwrap_or(256) as usize,
            parked_memory: server
                .optional("parked_memory", |size| size.size(0..=1 << 50))?
                .unwrap_or(1 << 30) as usize,
            terminal: terminal.site(),
            terminal_accepts: words.tags(&terminal, "accepts", Use::Terminal)?,
            store_file: match &store {
                StoreAt::Sqlite(file) => file.clone(),
                StoreAt::Postgres(_) => root.beside_policy(super::store::DEFAULT_FILE),
            },
            store,
            store_site: root.table("store")?.site(),
            audit: audit
                .optional("path", Value::path)?
                .unwrap_or_else(|| root.beside_policy(".difc/audit.jsonl")),
            compile_cache: compile_cache(),
        })
    }

    pub fn databases_folder(&self) -> PathBuf {
        self.store_file.with_extension("databases")
    }

    pub fn database_file(&self, name: &str) -> PathBuf {
        self.databases_folder()
            .join(format!("{}.db", super::directory_name(name)))
    }

    /// Reads `IP:PORT` or `localhost:PORT`.
    pub fn parse_addr(text: &str) -> Result<SocketAddr, String> {
        let numeric = text.replacen("localhost:", "127.0.0.1:", 1);
        numeric.parse().map_err(|_| {
            format!("`{text}` is not an IP address and a port, such as 127.0.0.1:{DEFAULT_PORT}")
        })
    }
}

pub(crate) fn listen_address(addr: &Value<'_>) -> Result<SocketAddr, Problem> {
    Settings::parse_addr(addr.str()?).map_err(|message| addr.problem(message))
}

fn compile_cache() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let folder = variable("DIFC_HOST_CACHE").map(PathBuf::from).or_else(|| {
        let caches = variable("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = caches.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        Some(caches?.join("difc-host"))
    });
    std::path::absolute(folder?).ok()
}
