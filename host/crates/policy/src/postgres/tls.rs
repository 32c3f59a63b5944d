//! What the parameters ask of TLS. Labelled data crosses this connection, so unlike libpq the host
//! never falls back to plain text or to a server that it has not checked.

use std::path::PathBuf;

use super::parameters::{Parameters, in_home};

#[derive(Clone)]
pub struct PostgresTls {
    /// A file of certificates to trust in place of the system's.
    pub roots: Option<PathBuf>,
    pub checks_name: bool,
    pub revocation_file: Option<PathBuf>,
    pub revocation_folder: Option<PathBuf>,
    /// The host's own certificate, and its key.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub allows_1_2: bool,
    pub allows_1_3: bool,
    pub sends_name: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encryption {
    Never,
    /// Plain text, unless the server refuses that.
    IfServerInsists,
    Always,
}

impl PostgresTls {
    pub(super) fn new(given: &Parameters) -> Result<Self, String> {
        let file = |name, default| (given.path(name)).or_else(|| in_home(default));
        let roots = file("sslrootcert", ".postgresql/root.crt")
            .filter(|_| !given.is("sslrootcert", "system"));
        let certificate = file("sslcert", ".postgresql/postgresql.crt")
            .filter(|_| !given.is("sslcertmode", "disable"));
        let revocation_folder = given.path("sslcrldir");
        let tls = Self {
            // Anyone can get a certificate for some name from the system's issuers.
            checks_name: !given.is("sslmode", "verify-ca") || roots.is_none(),
            revocation_file: match revocation_folder {
                Some(_) => given.path("sslcrl"),
                None => file("sslcrl", ".postgresql/root.crl"),
            },
            key: file("sslkey", ".postgresql/postgresql.key"),
            allows_1_2: !given.is("ssl_min_protocol_version", "TLSv1.3"),
            allows_1_3: !given.is("ssl_max_protocol_version", "TLSv1.2"),
            sends_name: !given.is("sslsni", "0"),
            roots,
            revocation_folder,
            certificate,
        };
        match tls.allows_1_2 || tls.allows_1_3 {
            true => Ok(tls),
            false => Err("`ssl_min_protocol_version` is above `ssl_max_protocol_version`".into()),
        }
    }
}

impl Encryption {
    /// For a server that is reached over TCP.
    pub(super) fn new(given: &Parameters, is_this_machine: bool) -> Self {
        let asks_for_tls = given.get("sslrootcert").is_some()
            || given.path("sslcert").is_some_and(|file| file.exists())
            || given.is("channel_binding", "require")
            || given.is("sslnegotiation", "direct");
        match given.get("sslmode") {
            Some("disable") => Self::Never,
            None | Some("allow" | "prefer") if is_this_machine && !asks_for_tls => {
                Self::IfServerInsists
            }
            _ => Self::Always,
        }
    }
}
