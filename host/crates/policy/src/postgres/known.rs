//! Each of libpq's parameters, with its environment variable and the values that the host takes.

pub(super) struct Known {
    pub(super) name: &'static str,
    pub(super) variable: Option<&'static str>,
    takes: Takes,
}

enum Takes {
    Text,
    File,
    Number,
    Ports,
    Addresses,
    OneOf(&'static [&'static str]),
    /// libpq takes more values than these, and the text says why the host does not.
    Only(&'static [&'static str], &'static str),
}

use Takes::{Addresses, File, Number, OneOf, Only, Ports, Text};

const TLS_VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const SSL_MODES: &[&str] = &[
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];

#[rustfmt::skip]
pub(super) const KNOWN: &[Known] = &[
    known("service", "PGSERVICE", Text),
    known("servicefile", "PGSERVICEFILE", File),
    known("host", "PGHOST", Text),
    known("hostaddr", "PGHOSTADDR", Addresses),
    known("port", "PGPORT", Ports),
    known("dbname", "PGDATABASE", Text),
    known("user", "PGUSER", Text),
    known("password", "PGPASSWORD", Text),
    known("passfile", "PGPASSFILE", File),
    known("options", "PGOPTIONS", Text),
    known("application_name", "PGAPPNAME", Text),
    known("fallback_application_name", "", Text),
    known("connect_timeout", "PGCONNECT_TIMEOUT", Number),
    known("keepalives", "", Number),
    known("keepalives_idle", "", Number),
    known("keepalives_interval", "", Number),
    known("keepalives_count", "", Number),
    // Not libpq's, but earlier releases took it for `keepalives_count`.
    known("keepalives_retries", "", Number),
    known("tcp_user_timeout", "", Number),
    known("load_balance_hosts", "PGLOADBALANCEHOSTS", OneOf(&["disable", "random"])),
    known("target_session_attrs", "PGTARGETSESSIONATTRS", Only(&["any", "read-write", "primary"], "the host must write to its store")),
    known("channel_binding", "PGCHANNELBINDING", OneOf(&["disable", "prefer", "require"])),
    known("sslmode", "PGSSLMODE", OneOf(SSL_MODES)),
    known("sslnegotiation", "PGSSLNEGOTIATION", OneOf(&["postgres", "direct"])),
    known("sslrootcert", "PGSSLROOTCERT", File),
    known("sslcrl", "PGSSLCRL", File),
    known("sslcrldir", "PGSSLCRLDIR", File),
    known("sslcert", "PGSSLCERT", File),
    known("sslkey", "PGSSLKEY", File),
    known("sslcertmode", "PGSSLCERTMODE", Only(&["disable", "allow"], "the host cannot tell whether the server asked for a certificate")),
    known("sslsni", "PGSSLSNI", OneOf(&["0", "1"])),
    known("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", OneOf(TLS_VERSIONS)),
    known("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Only(&["TLSv1.2", "TLSv1.3"], "the host has no older TLS")),

    // These ask for what the host cannot do. `requirepeer` does so only for a Unix socket.
    known("requirepeer", "PGREQUIREPEER", Text),
    known("require_auth", "PGREQUIREAUTH", Only(&[], "the host cannot limit how it logs in, except to SCRAM with `channel_binding=require`")),
    known("gssencmode", "PGGSSENCMODE", Only(&["disable", "prefer"], "the host encrypts with TLS, and has no GSSAPI")),
    known("replication", "", Only(&["0", "false", "no", "off"], "the host needs an ordinary connection")),
    known("min_protocol_version", "PGMINPROTOCOLVERSION", Only(&["3.0"], "the host speaks no later protocol")),
    known("scram_client_key", "", Only(&[], "the host needs the password itself")),
    known("scram_server_key", "", Only(&[], "the host needs the password itself")),

    // The host ignores these: each tunes something that it never does, or that it fixes itself.
    known("client_encoding", "", Text),
    known("max_protocol_version", "", Text),
    known("sslcompression", "", Text),
    known("sslkeylogfile", "", Text),
    known("sslpassword", "", Text),
    known("krbsrvname", "", Text),
    known("gsslib", "", Text),
    known("gssdelegation", "", Text),
    known("oauth_issuer", "", Text),
    known("oauth_client_id", "", Text),
    known("oauth_client_secret", "", Text),
    known("oauth_scope", "", Text),
];

impl Known {
    pub(super) fn is_file(&self) -> bool {
        matches!(self.takes, File)
    }

    /// The error follows the parameter's name. It never has the value, which in a mistyped URL may
    /// be part of the password.
    pub(super) fn check(&self, value: &str) -> Result<(), String> {
        let each = |is_valid: fn(&str) -> bool| {
            (value.split(',')).all(|item| item.is_empty() || is_valid(item))
        };
        let choices = |values: &[&str]| format!("must be `{}`", values.join("` or `"));
        Err(match self.takes {
            _ if value.is_empty() => return Ok(()),
            Number if value.trim().parse::<i32>().is_err() => "must be a whole number".to_owned(),
            Ports if !each(|port| port.trim().parse::<u16>().is_ok_and(|port| port > 0)) => {
                "must be a number from 1 to 65535".to_owned()
            }
            Addresses if !each(|address| address.parse::<std::net::IpAddr>().is_ok()) => {
                "must be an IP address".to_owned()
            }
            OneOf(values) if !values.contains(&value) => choices(values),
            Only([], why) => format!("is not supported: {why}"),
            Only(values, why) if !values.contains(&value) => format!("{}: {why}", choices(values)),
            _ => return Ok(()),
        })
    }
}

const fn known(name: &'static str, variable: &'static str, takes: Takes) -> Known {
    Known {
        name,
        variable: match variable.is_empty() {
            true => None,
            false => Some(variable),
        },
        takes,
    }
}
