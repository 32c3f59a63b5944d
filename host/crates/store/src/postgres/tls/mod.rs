//! Turns the certificates and keys that an address names into TLS settings.

mod common_name;
mod verifier;

use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use difc_policy::PostgresTls;
use difc_system::tls::provider;
use rustls::ClientConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};

use verifier::Verifier;

pub(super) fn client(tls: &PostgresTls) -> Result<ClientConfig, String> {
    let roots = tls.roots.as_ref().map(|file| read_all("sslrootcert", file));
    let verifier = Verifier::new(roots.transpose()?, revocations(tls)?, tls.checks_name)?;
    let versions = [
        tls.allows_1_3.then_some(&TLS13),
        tls.allows_1_2.then_some(&TLS12),
    ];
    let builder = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&Vec::from_iter(versions.into_iter().flatten()))
        .map_err(|cause| cause.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match tls.certificate.as_ref().filter(|file| file.exists()) {
        Some(file) => {
            let own = own_certificate(file, tls.key.as_deref())?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own)))
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = tls.sends_name;
    // `sslnegotiation=direct` needs it.
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(config)
}

fn revocations(tls: &PostgresTls) -> Result<Vec<CertificateRevocationListDer<'static>>, String> {
    let mut lists = Vec::new();
    if let Some(file) = &tls.revocation_file {
        lists.extend(read_all("sslcrl", file)?);
    }
    if let Some(folder) = &tls.revocation_folder {
        let files = rehashed_lists(folder).map_err(|cause| unusable("sslcrldir", folder, cause))?;
        if files.is_empty() && lists.is_empty() {
            let why = "it has no lists; run `openssl rehash` on it";
            return Err(unusable("sslcrldir", folder, why));
        }
        for file in files {
            lists.extend(read_all("sslcrldir", &file)?);
        }
    }
    Ok(lists)
}

/// `openssl rehash` names them `HASH.r0`, `HASH.r1` and so on.
fn rehashed_lists(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let number = |file: &Path| {
        (file
            .extension()?
            .to_str()?
            .strip_prefix('r')?
            .parse::<u32>())
        .ok()
    };
    let files = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| number(file).is_some());
    Ok(files)
}

fn own_certificate(file: &Path, key_file: Option<&Path>) -> Result<CertifiedKey, String> {
    let chain: Vec<CertificateDer<'_>> = read_all("sslcert", file)?;
    let key_file = key_file.ok_or_else(|| unusable("sslcert", file, "name its key in `sslkey`"))?;
    let key = read_key(key_file).map_err(|cause| unusable("sslkey", key_file, cause))?;
    let key = (provider().key_provider.load_private_key(key))
        .map_err(|cause| unusable("sslkey", key_file, cause))?;
    // rustls would compare them itself, but it cannot read a version 1 certificate.
    match (chain.first().and_then(verifier::public_key)).zip(key.public_key()) {
        Some((certified, own)) if certified != own => Err(unusable(
            "sslkey",
            key_file,
            "it is not the key of `sslcert`",
        )),
        _ => Ok(CertifiedKey::new(chain, key.clone())),
    }
}

fn read_key(file: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let metadata = file.metadata().map_err(|cause| cause.to_string())?;
    // As in libpq, root may share a key with a group.
    let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
    if metadata.mode() & forbidden != 0 {
        return Err("other users have access to it; `chmod 600` it".to_owned());
    }
    let bytes = std::fs::read(file).map_err(|cause| cause.to_string())?;
    if String::from_utf8_lossy(&bytes).contains("ENCRYPTED") {
        let why =
            "it is encrypted, and `sslpassword` is not supported; decrypt it with `openssl pkey`";
        return Err(why.to_owned());
    }
    (PrivateKeyDer::from_pem_slice(&bytes))
        .or_else(|_| PrivateKeyDer::try_from(bytes))
        .map_err(|_| "it is not a private key in PEM or DER".to_owned())
}

/// Never empty.
fn read_all<T: PemObject>(parameter: &str, file: &Path) -> Result<Vec<T>, String> {
    let items = T::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match items {
        Ok(items) if items.is_empty() => Err(unusable(parameter, file, "it holds none in PEM")),
        Ok(items) => Ok(items),
        Err(pem::Error::Io(cause)) => Err(unusable(parameter, file, cause)),
        Err(cause) => Err(unusable(parameter, file, cause)),
    }
}

fn unusable(parameter: &str, file: &Path, cause: impl Display) -> String {
    format!("cannot use `{parameter}`, {}: {cause}", file.display())
}
