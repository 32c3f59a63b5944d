//! `[network.*]`: peers that a domain may reach, or be reached by.

use std::fmt;
use std::net::SocketAddr;

use http::{HeaderName, HeaderValue, Method, Uri};

use crate::document::{Table, Value};
use crate::pattern::{Pattern, RequestPath};
use crate::problem::{Problem, Site, Span};
use crate::socket::{SocketUrl, Transport};
use crate::tags::{Use, Vocabulary};
use crate::template::Tags;

/// Headers that frame or address a request, which the host sets itself.
const RESERVED_HEADERS: [&str; 5] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
];

#[derive(Debug)]
pub struct Network {
    pub name: String,
    pub site: Site,
    pub origins: Vec<Origin>,
    pub sockets: Vec<SocketUrl>,
    pub listen: Vec<(Transport, SocketAddr)>,
    pub accepts: Tags,
    /// None allows every method and path.
    pub allow: Option<Vec<Allowed>>,
    pub credentials: Vec<Credential>,
    pub response_secrecy: Tags,
    /// An empty `response_secrecy` that is written out is no oversight.
    pub(crate) is_response_secrecy_written: bool,
    pub response_integrity: Tags,
    /// Whether a name in `urls` may resolve to a private address.
    pub private: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub tls: bool,
    /// Lower case; an IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
}

#[derive(Debug)]
pub struct Allowed {
    pub written: String,
    /// None for `*`.
    method: Option<Method>,
    path: Pattern,
}

/// A header that the host adds to each request. The guest never holds it.
#[derive(Debug)]
pub struct Credential {
    pub header: HeaderName,
    prefix: String,
    variable: Option<String>,
    span: Span,
}

impl Network {
    pub(crate) fn parse(table: &Table<'_>, words: &Vocabulary) -> Result<Self, Problem> {
        table.only(&[
            "urls",
            "accepts",
            "allow",
            "headers",
            "response_secrecy",
            "response_integrity",
            "listen",
            "private",
        ])?;
        let listen = table.each("listen", SocketUrl::parse_listener)?;
        if listen.is_empty() {
            table.required("urls")?;
        }
        let sockets: Vec<_> = table
            .each("urls", SocketUrl::parse)?
            .into_iter()
            .flatten()
            .collect();
        if let Some(for_http) = table.get("allow").or(table.get("headers"))
            && sockets.len() + listen.len() > 0
        {
            return Err(for_http
                .problem(format!(
                    "`{}` applies to HTTP alone, and {} has sockets",
                    for_http.key,
                    table.site()
                ))
                .help("give the sockets a network of their own"));
        }
        let headers = table.table("headers")?.values();
        Ok(Self {
            name: table.name.to_owned(),
            site: table.site(),
            origins: table
                .each("urls", Origin::parse)?
                .into_iter()
                .flatten()
                .collect(),
            sockets,
            listen,
            accepts: words.tags(table, "accepts", Use::Grant)?,
            allow: table.optional("allow", |_| table.each("allow", Allowed::parse))?,
            credentials: headers.map(Credential::parse).collect::<Result<_, _>>()?,
            response_secrecy: words.tags(table, "response_secrecy", Use::Label)?,
            is_response_secrecy_written: table.get("response_secrecy").is_some(),
            response_integrity: words.tags(table, "response_integrity", Use::Label)?,
            private: table.flag("private", false)?,
        })
    }
}

impl Origin {
    /// None unless `uri` is HTTP or HTTPS with a host, a valid port and no user.
    pub fn of(uri: &Uri) -> Option<Self> {
        let (tls, default_port) = match uri.scheme_str()? {
            "https" => (true, 443),
            "http" => (false, 80),
            _ => return None,
        };
        let authority = uri.authority()?;
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" => default_port,
            port => port.strip_prefix(':')?.parse().ok()?,
        };
        Some(Self {
            tls,
            host: authority.host().to_ascii_lowercase(),
            port,
        })
    }

    /// None for a socket.
    fn parse(value: &Value<'_>) -> Result<Option<Self>, Problem> {
        let url: url::Url = value.parsed("a URL, such as https://api.example.com")?;
        if matches!(url.scheme(), "tcp" | "udp") {
            return Ok(None);
        }
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err(value
                .problem("`urls` takes a scheme, a host and a port, and no more")
                .help("limit paths with `allow = [\"GET /v1/...\"]`"));
        }
        let uri = url.as_str().parse().ok();
        let origin = uri.as_ref().and_then(Self::of);
        let origin = origin.filter(|origin| !origin.host.contains(['*', '{']));
        origin.map(Some).ok_or_else(|| {
            value
                .problem("a URL here is http://, https://, tcp:// or udp://, with no user, wildcard or placeholder")
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.tls, self.port) {
            (true, 443) => write!(f, "https://{}", self.host),
            (false, 80) => write!(f, "http://{}", self.host),
            (true, port) => write!(f, "https://{}:{port}", self.host),
            (false, port) => write!(f, "http://{}:{port}", self.host),
        }
    }
}

impl Allowed {
    pub fn matches(&self, method: &Method, path: &str) -> bool {
        self.method.as_ref().is_none_or(|allowed| allowed == method)
            && RequestPath::parse(path)
                .is_some_and(|path| !path.hides_dots() && self.path.matches(&path))
    }

    fn parse(value: &Value<'_>) -> Result<Self, Problem> {
        let malformed = || value.problem("write a method or `*`, then a path: \"GET /v1/...\"");
        let (method, path) = value.str()?.trim().split_once(' ').ok_or_else(malformed)?;
        Ok(Self {
            written: value.string()?,
            method: match method {
                "*" => None,
                method => Some(
                    method
                        .to_ascii_uppercase()
                        .parse()
                        .map_err(|_| malformed())?,
                ),
            },
            path: Pattern::parse(path.trim()).map_err(|cause| value.problem(cause))?,
        })
    }
}

impl Credential {
    /// Reads the value from the host's environment.
    pub fn value(&self) -> Result<HeaderValue, Problem> {
        let header = &self.header;
        let problem = |message| Problem::new(self.span.clone(), message);
        let secret = match &self.variable {
            None => String::new(),
            Some(name) => std::env::var(name).map_err(|_| {
                problem(format!(
                    "the header `{header}` needs the environment variable {name}"
                ))
            })?,
        };
        let mut value = HeaderValue::try_from(format!("{}{}", self.prefix, secret.trim()))
            .map_err(|_| problem(format!("the value of `{header}` has a control character")))?;
        value.set_sensitive(true);
        Ok(value)
    }

    fn parse(value: Value<'_>) -> Result<Self, Problem> {
        let header = value.key.parse::<HeaderName>().ok();
        let header = header.filter(|name| !RESERVED_HEADERS.contains(&name.as_str()));
        let header = header.ok_or_else(|| {
            let message = format!("`{}` is not a header that a policy can set", value.key);
            Problem::new(value.key_span.clone(), message)
        })?;
        let (prefix, variable) = if value.is_str() {
            (value.string()?, None)
        } else {
            let table = value.table()?;
            table.only(&["env", "prefix"])?;
            let prefix = table.optional("prefix", Value::string)?.unwrap_or_default();
            (prefix, Some(table.required("env")?.string()?))
        };
        Ok(Self {
            header,
            prefix,
            variable,
            span: value.span(),
        })
    }
}
