//! libpq's rules for a certificate's names, which are older and wider than the web's.

use std::net::IpAddr;

use rustls::pki_types::ServerName;
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// The Common Name counts only if there is no alternative name of the host's kind.
pub(super) fn is_for(certificate: &Certificate, host: &ServerName<'_>) -> bool {
    let Ok(names) = certificate.tbs_certificate.get::<SubjectAltName>() else {
        return false;
    };
    let names = names.map(|(_, names)| names.0).unwrap_or_default();
    let host = host.to_str();
    let address = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let matches = |name: &str| match name.strip_prefix("*.").zip(host.split_once('.')) {
        Some((parent, (_, own))) => address.is_none() && parent.eq_ignore_ascii_case(own),
        None => name.eq_ignore_ascii_case(&host),
    };
    let is_listed = names.iter().any(|name| match name {
        GeneralName::DnsName(name) => matches(name.as_str()),
        GeneralName::IpAddress(octets) => address.as_deref() == Some(octets.as_bytes()),
        _ => false,
    });
    let lists_its_kind = names.iter().any(|name| match name {
        GeneralName::DnsName(_) => address.is_none(),
        GeneralName::IpAddress(_) => address.is_some(),
        _ => false,
    });
    is_listed || (!lists_its_kind && common_name(certificate).is_some_and(matches))
}

fn common_name(certificate: &Certificate) -> Option<&str> {
    let parts = certificate.tbs_certificate.subject.0.iter();
    let name = (parts.flat_map(|part| part.0.iter())).find(|part| part.oid == COMMON_NAME)?;
    std::str::from_utf8(name.value.value()).ok()
}
