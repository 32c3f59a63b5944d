//! How long PostgreSQL may take, and how its failures are worded.

use std::time::Duration;

use deadpool::managed::PoolError;

use crate::StoreError;

pub(super) const ANSWER_WAIT: Duration = Duration::from_secs(15);

pub(super) async fn within<T>(
    wait: Duration,
    work: impl Future<Output = Result<T, impl Into<StoreError>>>,
) -> Result<T, StoreError> {
    match tokio::time::timeout(wait, work).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(StoreError::Unavailable(format!(
            "PostgreSQL did not answer in {} s",
            wait.as_secs()
        ))),
    }
}

impl From<tokio_postgres::Error> for StoreError {
    /// Leaves out the server's details, which can quote a row.
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(reply) = error.as_db_error() {
            return Self::Unavailable(format!("PostgreSQL says: {}", reply.message()));
        }
        let cause = std::error::Error::source(&error)
            .map(|cause| format!(": {cause}"))
            .unwrap_or_default();
        let help = (HELP.iter()).find(|(symptom, _)| cause.contains(symptom));
        let help = help.map(|(_, help)| format!("; {help}"));
        Self::Unavailable(format!("{error}{cause}{}", help.unwrap_or_default()))
    }
}

impl From<PoolError<Self>> for StoreError {
    fn from(error: PoolError<Self>) -> Self {
        match error {
            PoolError::Backend(error) => error,
            error => Self::unavailable(error),
        }
    }
}

/// The first whose symptom is in the cause applies.
const HELP: [(&str, &str); 7] = [
    (
        "password missing",
        "give one in the URL, in PGPASSWORD or in ~/.pgpass",
    ),
    (
        "does not support TLS",
        "if the network is safe, add `sslmode=disable`",
    ),
    (
        "not valid for name",
        "if the issuer in `sslrootcert` serves only your databases, add `sslmode=verify-ca`",
    ),
    (
        "UnsupportedCertVersion",
        "a version 1 certificate needs its own issuer in `sslrootcert`, and no `sslcrl`",
    ),
    (
        "CaUsedAsEndEntity",
        "a self-signed certificate needs a copy of itself in `sslrootcert`, and no `sslcrl`",
    ),
    ("UnknownIssuer", OWN_ISSUER),
    ("BadSignature", OWN_ISSUER),
];
const OWN_ISSUER: &str = "if its issuer is your own, name that in `sslrootcert`";
