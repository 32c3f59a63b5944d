//! Making a connection to PostgreSQL, with TLS where the address asks for it.

use std::time::Duration;

use difc_policy::PostgresAddress;
use difc_system::tls;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Config, Connection, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::StoreError;

const CONNECT_WAIT: Duration = Duration::from_secs(5);

pub(super) type Link = Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

pub(super) struct Connector {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Connector {
    pub(super) fn new(address: &PostgresAddress) -> Result<Self, StoreError> {
        let roots = match &address.root_certificates {
            _ if !address.uses_tls() => RootCertStore::empty(),
            None => tls::system_roots(),
            Some(file) => {
                let all = CertificateDer::pem_file_iter(file)
                    .and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let all = all.map_err(|cause| {
                    StoreError::Unavailable(format!(
                        "cannot read `sslrootcert`, {}: {cause}",
                        file.display()
                    ))
                })?;
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(all);
                roots
            }
        };
        let tls = tls::client(roots).map_err(|cause| StoreError::Unavailable(cause.to_string()))?;
        let mut config = address.config.clone();
        config.keepalives_idle(Duration::from_secs(30));
        if config.get_application_name().is_none() {
            config.application_name("difc-host");
        }
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls),
        })
    }

    pub(super) async fn dial(&self) -> Result<(tokio_postgres::Client, Link), StoreError> {
        within(CONNECT_WAIT, self.config.connect(self.tls.clone())).await
    }
}

pub(super) async fn within<T>(
    wait: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, StoreError> {
    let late =
        |_| StoreError::Unavailable(format!("PostgreSQL did not answer in {} s", wait.as_secs()));
    tokio::time::timeout(wait, work)
        .await
        .map_err(late)?
        .map_err(|error| StoreError::Unavailable(describe(&error)))
}

/// Leaves out the server's details, which can quote a row.
fn describe(error: &tokio_postgres::Error) -> String {
    let cause = std::error::Error::source(error)
        .map(|cause| format!(": {cause}"))
        .unwrap_or_default();
    let help = match error.as_db_error() {
        Some(told) => return format!("PostgreSQL says: {}", told.message()),
        None if cause.contains("certificate") => {
            "; if its issuer is your own, name that in `sslrootcert`"
        }
        None if cause.contains("does not support TLS") => {
            "; if the network is safe, add `sslmode=disable`"
        }
        None => "",
    };
    format!("{error}{cause}{help}")
}
