//! Checks the server's certificate as a browser would. Under the operator's own issuers, it also
//! takes what the recipes in PostgreSQL's manual make, as libpq does: a self-signed certificate that
//! is marked as an issuer, a version 1 certificate, and a name that is only in the Common Name.

use std::sync::{Arc, LazyLock};

use difc_system::tls::{provider, system_roots};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::verify_tls13_signature_with_raw_key;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SignatureVerificationAlgorithm,
    SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::NameConstraints;
use x509_cert::{Certificate, Version};

use super::common_name;

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| system_roots().into());

#[derive(Debug)]
pub(super) struct Verifier {
    web: Arc<WebPkiServerVerifier>,
    /// Empty if the system's issuers are trusted.
    own_roots: Vec<CertificateDer<'static>>,
    checks_revocation: bool,
    checks_name: bool,
}

impl Verifier {
    pub(super) fn new(
        own_roots: Option<Vec<CertificateDer<'static>>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
    ) -> Result<Self, String> {
        let roots = match &own_roots {
            None => SYSTEM_ROOTS.clone(),
            Some(own) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(own.iter().cloned());
                roots.into()
            }
        };
        if roots.is_empty() {
            return Err("no issuer is trusted; name one in `sslrootcert`".to_owned());
        }
        Ok(Self {
            checks_revocation: !revocations.is_empty(),
            web: WebPkiServerVerifier::builder_with_provider(roots, provider())
                .with_crls(revocations)
                .enforce_revocation_expiration()
                .build()
                .map_err(|cause| format!("cannot use `sslcrl` or `sslcrldir`: {cause}"))?,
            own_roots: own_roots.unwrap_or_default(),
            checks_name,
        })
    }

    /// Whether the certificate is trusted with no chain to build, and so with none of the
    /// extensions that could limit one.
    fn trusts_directly(&self, der: &CertificateDer<'_>, certificate: &Certificate) -> bool {
        let own = &certificate.tbs_certificate;
        let is_root = own.issuer == own.subject && self.own_roots.iter().any(|root| root == der);
        let is_version_1 = own.version == Version::V1 && own.extensions.is_none();
        let mut roots = self.own_roots.iter();
        !self.checks_revocation
            && (is_root || (is_version_1 && roots.any(|root| has_issued(root, certificate))))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let refusal = match (self.web).verify_server_cert(der, intermediates, name, ocsp, now) {
            Err(refusal) if !self.own_roots.is_empty() => refusal,
            verdict => return verdict,
        };
        let Ok(certificate) = Certificate::from_der(der) else {
            return Err(refusal);
        };
        let wrong_name = match refusal {
            // The name is checked last, so the chain is good.
            Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => refusal,
            _ if self.trusts_directly(der, &certificate) => {
                check_dates(&certificate, now)?;
                let name = name.to_str();
                Error::General(format!("the certificate is not valid for name \"{name}\""))
            }
            _ => return Err(refusal),
        };
        // An issuer's limits on names have not been applied to the Common Name.
        let is_named = common_name::is_for(&certificate, name)
            && !(self.own_roots.iter().chain(intermediates)).any(may_limit_names);
        match is_named || !self.checks_name {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(wrong_name),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(key) = version_1_key(der) else {
            return self.web.verify_tls12_signature(message, der, signed);
        };
        let mut schemes = provider().signature_verification_algorithms.mapping.iter();
        match schemes.find(|(scheme, _)| *scheme == signed.scheme) {
            Some((_, algorithms)) if has_signed(&key, algorithms, message, signed.signature()) => {
                Ok(HandshakeSignatureValid::assertion())
            }
            _ => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = provider().signature_verification_algorithms;
        match version_1_key(der) {
            Some(key) => verify_tls13_signature_with_raw_key(message, &key, signed, &algorithms),
            None => self.web.verify_tls13_signature(message, der, signed),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.web.supported_verify_schemes()
    }
}

pub(super) fn public_key(der: &CertificateDer<'_>) -> Option<SubjectPublicKeyInfoDer<'static>> {
    let own = Certificate::from_der(der).ok()?.tbs_certificate;
    Some(own.subject_public_key_info.to_der().ok()?.into())
}

/// The key of a certificate that rustls cannot read.
fn version_1_key(der: &CertificateDer<'_>) -> Option<SubjectPublicKeyInfoDer<'static>> {
    let version = Certificate::from_der(der).ok()?.tbs_certificate.version;
    public_key(der).filter(|_| version == Version::V1)
}

fn has_issued(root: &CertificateDer<'_>, certificate: &Certificate) -> bool {
    let own = &certificate.tbs_certificate;
    let (Ok(issuer), Some(key), Ok(message), Some(signature)) = (
        Certificate::from_der(root),
        public_key(root),
        own.to_der(),
        certificate.signature.as_bytes(),
    ) else {
        return false;
    };
    let algorithms = provider().signature_verification_algorithms.all;
    issuer.tbs_certificate.subject == own.issuer
        && !may_limit_names(root)
        && has_signed(&key, algorithms, &message, signature)
}

fn has_signed(
    key: &SubjectPublicKeyInfoDer<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    webpki::RawPublicKeyEntity::try_from(key).is_ok_and(|key| {
        (algorithms.iter()).any(|one| key.verify_signature(*one, message, signature).is_ok())
    })
}

fn may_limit_names(issuer: &CertificateDer<'_>) -> bool {
    let limits = Certificate::from_der(issuer)
        .and_then(|issuer| issuer.tbs_certificate.get::<NameConstraints>());
    !matches!(limits, Ok(None))
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => {
            Err(CertificateError::NotValidYet)
        }
        now if now > validity.not_after.to_unix_duration().as_secs() => {
            Err(CertificateError::Expired)
        }
        _ => Ok(()),
    }
}
