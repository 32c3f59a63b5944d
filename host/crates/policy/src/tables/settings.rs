//! The tables that a policy has one of: `[server]`, `[store]`, `[terminal]` and `[audit]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use ipnet::IpNet;
use url::Url;

use super::auth::ip_range;
use super::context::{Context, Use};
use super::store::{self, StoreUrl};
use super::web_origin::parse_origin;
use crate::description::{self, Description, LogFormat, Spanned, Text, each};
use crate::problem::{Location, Problem, Span};
use crate::syntax::host_path::directory_name;
use crate::syntax::template::Tags;

const DEFAULT_PORT: u16 = 8080;

static MACHINE_BYTES: LazyLock<u64> = LazyLock::new(difc_system::machine::memory_bytes);

#[derive(Debug)]
pub struct Settings {
    pub server: Location,
    pub addr: SocketAddr,
    /// What every client may be sent, with a login or without.
    pub anonymous_accepts: Tags,
    pub max_body: u64,
    pub max_instances: u32,
    pub max_memory: usize,
    pub compile_memory: u64,
    pub compile_timeout: Duration,
    /// How many of one client's requests may run at once.
    pub max_per_client: usize,
    pub max_connections: usize,
    pub tls: Option<Tls>,
    pub admin_addr: Option<SocketAddr>,
    /// Where confined pages run. Without it they run only on localhost.
    pub frame_origin: Option<Url>,
    pub frame_addr: Option<SocketAddr>,
    pub access_log: Option<LogFormat>,
    /// The addresses whose `X-Forwarded-For` is believed.
    pub proxies: Vec<IpNet>,
    /// How long a client may keep the host waiting.
    pub client_timeout: Duration,
    pub queue_timeout: Duration,
    /// How many kept instances may stay live while they are not in use.
    pub warm_instances: usize,
    /// Past this many bytes, parked instances go to disk.
    pub parked_memory: usize,
    pub terminal: Location,
    pub terminal_accepts: Tags,
    pub store: StoreUrl,
    pub store_location: Location,
    /// The tables whose state each host is meant to keep for itself, or `*`.
    pub per_host: Vec<String>,
    /// The SQLite store, or where it would be. This host's other files go beside it.
    pub store_file: PathBuf,
    pub audit: PathBuf,
    /// None if the user has no home folder.
    pub compile_cache: Option<PathBuf>,
    /// Set by `--build`, whose components are likely to come back with small changes.
    pub expects_rebuilds: bool,
    /// Set by the command, which can run itself as the compiler.
    pub compiles_apart: bool,
}

#[derive(Debug)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub span: Span,
}

impl Settings {
    pub(crate) fn check(policy: &Description, root: &Context<'_>) -> Result<Self, Problem> {
        let (store, store_location) = root.table("[store]", &policy.store.span, |context| {
            Ok((StoreUrl::check(&policy.store, &context)?, context.location))
        })?;
        let (terminal_accepts, terminal) =
            root.table("[terminal]", &policy.terminal.span, |context| {
                Ok((
                    context.tags(&policy.terminal.accepts, Use::Terminal)?,
                    context.location,
                ))
            })?;
        let audit = match &policy.audit.path {
            Some(path) => root
                .path(path)
                .map_err(|problem| problem.in_table("[audit]"))?,
            None => root.source.folder.join(".difc/audit.jsonl"),
        };
        let store_file = match &store {
            StoreUrl::Sqlite(file) => file.clone(),
            StoreUrl::Postgres(_) => root.source.folder.join(store::DEFAULT_FILE),
        };
        let table = &policy.server;
        // A program that runs with no policy shares the process with nothing.
        let usual_memory = if root.source.is_standalone {
            u64::MAX / 2
        } else {
            *MACHINE_BYTES / 2
        };
        let max_instances = table.max_instances.map_or(1000, |count| count.0);
        let max_per_client = table.max_per_client.map(|count| count.0);
        root.table("[server]", &table.span, |context| {
            Ok(Self {
                addr: listen_address(&table.addr)?
                    .unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
                anonymous_accepts: context.tags(&table.accepts, Use::Anonymous)?,
                max_body: table.max_body.map_or(64 << 20, |size| size.0),
                max_instances: max_instances as u32,
                max_memory: table.max_memory.map_or(usual_memory, |size| size.0) as usize,
                compile_memory: table
                    .compile_memory
                    .map_or_else(|| *MACHINE_BYTES / 4, |size| size.0),
                compile_timeout: table
                    .compile_timeout
                    .map_or(Duration::from_mins(10), |time| time.0),
                max_per_client: max_per_client.unwrap_or((max_instances / 4).max(16)) as usize,
                max_connections: table.max_connections.map_or(50_000, |count| count.0) as usize,
                tls: (table.tls.as_ref().map(|tls| Tls::check(tls, &context))).transpose()?,
                admin_addr: listen_address(&table.admin_addr)?,
                frame_origin: frame_origin(table)?,
                frame_addr: listen_address(&table.frame_addr)?,
                access_log: table.access_log,
                proxies: each(&table.proxies, ip_range)?,
                client_timeout: table
                    .client_timeout
                    .map_or(Duration::from_secs(75), |time| time.0),
                queue_timeout: table
                    .queue_timeout
                    .map_or(Duration::from_secs(5), |time| time.0),
                warm_instances: table.warm_instances.map_or(256, |count| count.0) as usize,
                parked_memory: table.parked_memory.map_or(1 << 30, |size| size.0) as usize,
                server: context.location,
                terminal,
                terminal_accepts,
                store,
                store_location,
                per_host: each(&policy.store.per_host, |name| Ok(name.value.clone()))?,
                store_file,
                audit,
                compile_cache: compile_cache(),
                expects_rebuilds: false,
                compiles_apart: false,
            })
        })
    }

    pub fn is_per_host(&self, table: &Location) -> bool {
        (self.per_host.iter()).any(|name| name == "*" || name == table.path())
    }

    /// What guests have printed. It is beside the audit log, so what keeps mounts from that keeps them from this.
    pub fn output_file(&self) -> PathBuf {
        self.audit.with_extension("output.db")
    }

    pub fn databases_folder(&self) -> PathBuf {
        self.store_file.with_extension("databases")
    }

    pub fn database_file(&self, name: &str) -> PathBuf {
        self.databases_folder()
            .join(format!("{}.db", directory_name(name)))
    }

    /// The folder of a database's snapshots, which are only a cache.
    pub fn database_cache(&self, name: &str) -> PathBuf {
        self.database_file(name).with_extension("snapshots")
    }

    /// Reads `IP:PORT` or `localhost:PORT`.
    pub fn parse_addr(text: &str) -> Result<SocketAddr, String> {
        let numeric = text.replacen("localhost:", "127.0.0.1:", 1);
        numeric.parse().map_err(|_| {
            format!("`{text}` is not an IP address and a port, such as 127.0.0.1:{DEFAULT_PORT}")
        })
    }
}

impl Tls {
    fn check(table: &Spanned<description::Tls>, context: &Context<'_>) -> Result<Self, Problem> {
        Ok(Self {
            cert: context.path(&table.cert)?,
            key: context.path(&table.value.key)?,
            span: table.span.clone(),
        })
    }
}

fn listen_address(addr: &Option<Text>) -> Result<Option<SocketAddr>, Problem> {
    let parse = |addr: &Text| Settings::parse_addr(addr).map_err(|message| addr.problem(message));
    addr.as_ref().map(parse).transpose()
}

fn frame_origin(table: &description::Server) -> Result<Option<Url>, Problem> {
    let Some(text) = &table.frame_origin else {
        return table.frame_addr.as_ref().map_or(Ok(None), |addr| {
            Err(addr.problem("`frame_addr` needs a `frame_origin`, which is how browsers name it"))
        });
    };
    let url = parse_origin(text)?;
    let is_local = match url.host() {
        Some(url::Host::Domain(name)) => name.rsplit('.').next() == Some("localhost"),
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() == "https" || is_local {
        true => Ok(Some(url)),
        false => Err(text.problem("a browser confines a page only over HTTPS, or on localhost")),
    }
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
