//! The keys in the files that a policy names.

use std::sync::Arc;

use difc_error::Error;
use difc_login::{Issuer, Provider};
use difc_policy::{AuthKind, Policy, Problem};
use difc_system::tls;
use rustls::ServerConfig;

/// A policy's certificate, and the issuer or the provider that logs its clients in.
pub struct Credentials {
    pub tls: Option<Arc<ServerConfig>>,
    pub issuer: Option<Issuer>,
    pub provider: Option<Provider>,
}

impl Credentials {
    /// Blocks.
    pub(crate) fn read(policy: &Policy, old: Option<&Self>) -> Result<Self, Error> {
        let certificate = |files: &difc_policy::Tls| {
            tls::server(&files.cert, &files.key)
                .map_err(|cause| Problem::new(files.span.clone(), cause))
        };
        let issuer = match policy.auth.as_ref().map(|auth| &auth.kind) {
            Some(AuthKind::Jwt(terms)) if !policy.is_narrowed => {
                Some(Issuer::new(terms, old.and_then(|old| old.issuer.as_ref())))
            }
            _ => None,
        };
        let provider = match policy.auth.as_ref().map(|auth| &auth.kind) {
            Some(AuthKind::Oidc(terms)) if !policy.is_narrowed => Some(Provider::new(
                terms,
                old.and_then(|old| old.provider.as_ref()),
            )),
            _ => None,
        };
        let tls = policy
            .settings
            .tls
            .as_ref()
            .filter(|_| !policy.is_narrowed)
            .map(certificate);
        let refused = |problem| policy.refusal(&problem);
        Ok(Self {
            tls: tls.transpose().map_err(refused)?,
            issuer: issuer.transpose().map_err(refused)?,
            provider: provider.transpose().map_err(refused)?,
        })
    }
}
