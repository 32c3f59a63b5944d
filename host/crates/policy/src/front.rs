//! The keys of `[server]` that say how it meets clients.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;

use crate::auth::network;
use crate::document::{Table, Value};
use crate::problem::{Problem, Span};
use crate::settings::listen_address;

pub(crate) const KEYS: &[&str] = &[
    "tls",
    "admin_addr",
    "access_log",
    "proxies",
    "client_timeout",
    "max_connections",
];

#[derive(Debug)]
pub struct Front {
    pub tls: Option<Tls>,
    pub admin_addr: Option<SocketAddr>,
    pub access_log: Option<LogFormat>,
    /// Their `X-Forwarded-For` is believed.
    pub proxies: Vec<IpNet>,
    /// How long a client may keep the host waiting.
    pub client_timeout: Duration,
    pub max_connections: usize,
}

#[derive(Debug)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum LogFormat {
    Text,
    Json,
}

impl Front {
    pub(crate) fn parse(server: &Table<'_>) -> Result<Self, Problem> {
        let formats = [("text", LogFormat::Text), ("json", LogFormat::Json)];
        Ok(Self {
            tls: server.optional("tls", Tls::parse)?,
            admin_addr: server.optional("admin_addr", listen_address)?,
            access_log: server.optional("access_log", |format| format.choice(&formats))?,
            proxies: server.each("proxies", network)?,
            client_timeout: server
                .optional("client_timeout", Value::duration)?
                .unwrap_or(Duration::from_secs(75)),
            max_connections: server
                .optional("max_connections", |count| count.number(1..=10_000_000))?
                .unwrap_or(50_000) as usize,
        })
    }
}

impl Tls {
    fn parse(value: &Value<'_>) -> Result<Self, Problem> {
        let table = value.table()?;
        table.only(&["cert", "key"])?;
        Ok(Self {
            cert: table.required("cert")?.path()?,
            key: table.required("key")?.path()?,
            span: value.span(),
        })
    }
}
