//! Where PostgreSQL is and how to log in, read from the same places as `psql` reads them.

mod known;
mod parameters;
mod service_file;
mod tls;
mod url;

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{
    ChannelBinding, LoadBalanceHosts, SslNegotiation, TargetSessionAttrs,
};

pub(crate) use parameters::Parameters;
pub use tls::{Encryption, PostgresTls};

/// libpq's default is chosen when it is built. Its other usual choice, `/tmp`, is open to impostors.
const SOCKET_FOLDER: &str = "/var/run/postgresql";
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_KEEPALIVE_SECONDS: u32 = 30;

/// It is displayed without its password.
#[derive(Clone)]
pub struct PostgresAddress {
    /// The first that takes the connection is used.
    pub servers: Vec<PostgresServer>,
    /// Where to look for a password, if none is given.
    pub password_file: Option<PathBuf>,
    pub tls: PostgresTls,
    service_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct PostgresServer {
    /// Its name, its IP address or the folder of its socket.
    host: String,
    pub port: u16,
    /// It has this one host, a user and a database.
    pub config: Config,
    pub encryption: Encryption,
}

impl PostgresAddress {
    /// Reads the environment and the service file.
    pub(crate) fn new(of_url: Parameters) -> Result<Self, String> {
        let given = of_url.complete()?;
        Ok(Self {
            servers: servers(&given)?,
            password_file: (given.path("passfile"))
                .or_else(|| parameters::in_home(".pgpass"))
                .filter(|_| given.get("password").is_none()),
            tls: PostgresTls::new(&given)?,
            service_file: given.service_file,
        })
    }

    /// The files with which a guest could log in to the store.
    pub(crate) fn secret_files(&self) -> impl Iterator<Item = &Path> {
        let files = [&self.password_file, &self.service_file, &self.tls.key];
        files.into_iter().filter_map(Option::as_deref)
    }

    /// The files that decide which server is believed, and whom the host logs in as.
    pub(crate) fn trusted_files(&self) -> impl Iterator<Item = &Path> {
        let tls = &self.tls;
        let files = [
            &tls.roots,
            &tls.revocation_file,
            &tls.revocation_folder,
            &tls.certificate,
        ];
        files.into_iter().filter_map(Option::as_deref)
    }
}

impl PostgresServer {
    /// The name under which the password file lists it.
    pub fn listed_as(&self) -> &str {
        match &*self.host {
            SOCKET_FOLDER => "localhost",
            host => host,
        }
    }

    fn new(
        given: &Parameters,
        host: Option<&str>,
        address: Option<IpAddr>,
        port: u16,
    ) -> Result<Self, String> {
        let host = (host.map(str::to_owned))
            .or_else(|| address.map(|address| address.to_string()))
            .unwrap_or_else(|| SOCKET_FOLDER.to_owned());
        let is_socket = address.is_none() && host.starts_with(['/', '@']);
        if is_socket && given.get("requirepeer").is_some() {
            return Err(
                "`requirepeer` is not supported: the host cannot tell who runs the server; \
                 keep its socket in a folder that only that user can write"
                    .to_owned(),
            );
        }
        let mut config = common_config(given)?;
        match host.strip_prefix('@') {
            // Linux's abstract namespace.
            Some(name) => config.host_path(format!("\0{name}")),
            None => config.host(&host),
        };
        config.port(port);
        if let Some(address) = address {
            config.hostaddr(address);
        }
        let is_this_machine = address.is_none_or(|address| address.is_loopback())
            && (host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()));
        Ok(Self {
            encryption: match is_socket {
                true => Encryption::Never,
                false => Encryption::new(given, is_this_machine),
            },
            host,
            port,
            config,
        })
    }
}

fn servers(given: &Parameters) -> Result<Vec<PostgresServer>, String> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| given.list(name));
    let count = hosts.len().max(addresses.len()).max(1);
    if ![0, count].contains(&hosts.len()) || ![0, count].contains(&addresses.len()) {
        return Err("`host` and `hostaddr` list different numbers of servers".to_owned());
    }
    if ![0, 1, count].contains(&ports.len()) {
        return Err("`port` must list one port, or one for each host".to_owned());
    }
    let server = |at: usize| {
        let host = hosts.get(at).copied().filter(|host| !host.is_empty());
        let address = addresses.get(at).and_then(|address| address.parse().ok());
        let port = (ports.get(at).or(ports.first())).and_then(|port| port.trim().parse().ok());
        PostgresServer::new(given, host, address, port.unwrap_or(DEFAULT_PORT))
    };
    (0..count).map(server).collect()
}

/// What is the same for each server.
fn common_config(given: &Parameters) -> Result<Config, String> {
    let user = match given.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|_| "it needs a `user`")?,
    };
    let application = (given.get("application_name")).or(given.get("fallback_application_name"));
    let seconds = |count: u32| Duration::from_secs(count.into());
    let idle = (given.positive("keepalives_idle")).unwrap_or(DEFAULT_KEEPALIVE_SECONDS);
    let mut config = Config::new();
    config
        .dbname(given.get("dbname").unwrap_or(&user))
        .user(user)
        .application_name(application.unwrap_or("difc-host"))
        .keepalives(!given.is("keepalives", "0"))
        .keepalives_idle(seconds(idle))
        .channel_binding(match given.get("channel_binding") {
            Some("disable") => ChannelBinding::Disable,
            Some("require") => ChannelBinding::Require,
            _ => ChannelBinding::Prefer,
        });
    if let Some(password) = given.get("password") {
        config.password(password);
    }
    if let Some(options) = given.get("options") {
        config.options(options);
    }
    if let Some(timeout) = given.positive("connect_timeout") {
        config.connect_timeout(seconds(timeout));
    }
    if let Some(interval) = given.positive("keepalives_interval") {
        config.keepalives_interval(seconds(interval));
    }
    if let Some(count) =
        (given.positive("keepalives_count")).or(given.positive("keepalives_retries"))
    {
        config.keepalives_retries(count);
    }
    if let Some(timeout) = given.positive("tcp_user_timeout") {
        config.tcp_user_timeout(Duration::from_millis(timeout.into()));
    }
    if given.is("sslnegotiation", "direct") {
        config.ssl_negotiation(SslNegotiation::Direct);
    }
    if given.is("load_balance_hosts", "random") {
        config.load_balance_hosts(LoadBalanceHosts::Random);
    }
    // A primary that only reads would be of no use either.
    if let Some("read-write" | "primary") = given.get("target_session_attrs") {
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
    Ok(config)
}

impl fmt::Display for PostgresAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers: Vec<_> = self.servers.iter().map(ToString::to_string).collect();
        let database = (self.servers.first()).and_then(|server| server.config.get_dbname());
        let (servers, database) = (servers.join(","), database.unwrap_or_default());
        write!(f, "postgres://{servers}/{database}")
    }
}

impl fmt::Display for PostgresServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
