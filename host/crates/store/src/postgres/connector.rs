//! How to reach PostgreSQL, with TLS where the address asks for it, and how its failures are worded.

use std::path::Path;
use std::time::Duration;

use deadpool_postgres::{HookError, Manager, PoolError};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::StoreError;
use difc_policy::PostgresAddress;
use difc_system::tls;

pub(super) const CONNECT_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Connector {
    pub(super) config: tokio_postgres::Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Connector {
    pub(super) fn new(address: &PostgresAddress) -> Result<Self, StoreError> {
        let roots = match &address.root_certificates {
            _ if !address.uses_tls() => RootCertStore::empty(),
            None => tls::system_roots(),
            Some(file) => roots_in(file)?,
        };
        let tls = MakeRustlsConnect::new(tls::client(roots).map_err(StoreError::unavailable)?);
        let mut config = address.config.clone();
        config.keepalives_idle(Duration::from_secs(30));
        if config.get_application_name().is_none() {
            config.application_name("difc-host");
        }
        Ok(Self { config, tls })
    }

    pub(super) fn manager(&self) -> Manager {
        Manager::new(self.config.clone(), self.tls.clone())
    }
}

pub(super) async fn within<T>(
    wait: Duration,
    work: impl Future<Output = Result<T, impl Into<PoolError>>>,
) -> Result<T, StoreError> {
    let why = match tokio::time::timeout(wait, work).await {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => describe(error.into()),
        Err(_) => format!("PostgreSQL did not answer in {} s", wait.as_secs()),
    };
    Err(StoreError::Unavailable(why))
}

fn roots_in(file: &Path) -> Result<RootCertStore, StoreError> {
    let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.map_err(|cause| {
        let file = file.display();
        StoreError::Unavailable(format!("cannot read `sslrootcert`, {file}: {cause}"))
    })?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(all);
    Ok(roots)
}

/// Leaves out the server's details, which can quote a row.
fn describe(error: PoolError) -> String {
    let (PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error))) = &error
    else {
        return error.to_string();
    };
    let cause = std::error::Error::source(error)
        .map(|cause| format!(": {cause}"))
        .unwrap_or_default();
    let help = match error.as_db_error() {
        Some(reply) => return format!("PostgreSQL says: {}", reply.message()),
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
