//! TLS, with certificates that `openssl` makes as PostgreSQL's manual says to.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection};

use super::Client;
use crate::support::*;

const NEW_KEY: &str = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
const NAMED: &str = "subjectAltName=DNS:db.test";
const WRONG_NAME: &str = "not valid for name";
const BY_TLS: &str = "hostssl all all 127.0.0.0/8 scram-sha-256";

impl Client {
    #[track_caller]
    fn openssl(&self, arguments: &str) {
        let mut openssl = Command::new("openssl");
        openssl.args(arguments.split_whitespace());
        let made = openssl.current_dir(self.site.path("")).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }

    /// Makes `FILE.crt` and `FILE.key`. It is marked as an issuer.
    fn self_sign(&self, file: &str, name: &str, more: &str) {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -subj /CN={name} -out {file}.crt -keyout {file}.key {more}"
        ));
    }

    /// With no extensions, OpenSSL before 3.2 makes a version 1 certificate.
    fn issue(&self, file: &str, name: &str, issuer: &str, extensions: &str) {
        self.issue_for(30, file, name, issuer, extensions);
    }

    fn issue_for(&self, days: i32, file: &str, name: &str, issuer: &str, extensions: &str) {
        self.openssl(&format!(
            "req -new {NEW_KEY} -subj /CN={name} -out {file}.csr -keyout {file}.key"
        ));
        self.site.write("extensions", extensions);
        let extend = if extensions.is_empty() {
            ""
        } else {
            "-extfile extensions"
        };
        self.openssl(&format!(
            "x509 -req -in {file}.csr -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial \
             -days {days} -out {file}.crt {extend}"
        ));
    }

    /// From now on the server takes only TLS, with this certificate.
    fn install(&self, postgres: &mut Postgres, file: &str, settings: &str, access: &str) {
        postgres.write("data/server.crt", &self.site.read(&format!("{file}.crt")));
        postgres.write("data/server.key", &self.site.read(&format!("{file}.key")));
        postgres.restart_with(&format!("ssl = on\n{settings}"), access);
    }
}

/// The client has the issuer `ca`, and an impostor of the same name.
fn with_issuer() -> (Postgres, Client) {
    let client = Client::new();
    client.self_sign("ca", "issuer", "");
    client.self_sign("impostor", "issuer", "");
    (Postgres::start(), client)
}

/// The server under a name that is not this machine's.
fn url(postgres: &Postgres, host: &str, parameters: &str) -> String {
    let (ip, port) = (postgres.address.ip(), postgres.address.port());
    format!("postgres://difc:{PASSWORD}@{host}:{port}/postgres?hostaddr={ip}&{parameters}")
}

fn verified(postgres: &Postgres, host: &str, mode: &str, root: &str) -> String {
    url(
        postgres,
        host,
        &format!("sslmode={mode}&sslrootcert={root}.crt"),
    )
}

#[test]
fn only_verify_ca_takes_a_certificate_for_another_name() {
    let (mut postgres, client) = with_issuer();
    client.issue("server", "other.test", "ca", NAMED);
    client.install(&mut postgres, "server", "", BY_TLS);
    let at = |host, mode, root| verified(&postgres, host, mode, root);
    client.both_connect(&at("other.test", "verify-ca", "ca"));
    client.both_refuse(&at("other.test", "verify-ca", "impostor"), "certificate");
    client.both_refuse(&at("other.test", "verify-full", "ca"), WRONG_NAME);
    client.both_connect(&at("db.test", "verify-full", "ca"));
    for mode in ["allow", "prefer", "require"] {
        client.only_psql_connects(&at("other.test", mode, "ca"), WRONG_NAME);
        let unchecked = url(&postgres, "db.test", &format!("sslmode={mode}"));
        client.only_psql_connects(&unchecked, "name that in `sslrootcert`");
        client.both_connect(&at("db.test", mode, "ca"));
    }

    // The system's issuers would vouch for anyone's server.
    let public = client.with("SSL_CERT_FILE", "ca.crt");
    for roots in ["", "&sslrootcert=system"] {
        let parameters = format!("sslmode=verify-ca{roots}");
        public.host_refuses(&url(&postgres, "other.test", &parameters), WRONG_NAME);
        public.host_connects(&url(&postgres, "db.test", &parameters));
    }
}

#[test]
fn another_machine_is_never_reached_in_plain_text_unless_the_url_says_so() {
    let (postgres, client) = (Postgres::start(), Client::new());
    client.only_psql_connects(&url(&postgres, "db.test", ""), "add `sslmode=disable`");
    client.both_connect(&url(&postgres, "db.test", "sslmode=disable"));
}

#[test]
fn the_root_certificate_comes_from_the_url_the_environment_or_the_home_folder() {
    let (mut postgres, client) = with_issuer();
    let names = format!("{NAMED},IP:{}", postgres.address.ip());
    client.issue("server", "server", "ca", &names);
    client.install(&mut postgres, "server", "", BY_TLS);
    let bare = url(&postgres, "db.test", "sslmode=verify-full");
    client.both_refuse(&bare, "name that in `sslrootcert`");
    client.with("PGSSLROOTCERT", "ca.crt").both_connect(&bare);
    let wrong = client.with("PGSSLROOTCERT", "impostor.crt");
    wrong.both_refuse(&bare, "certificate");
    wrong.both_connect(&format!(
        "{bare}&sslrootcert=ca.crt&channel_binding=require"
    ));
    for (file, cause) in [("absent", "No such file"), ("ca.key", "none in PEM")] {
        client.both_refuse(&format!("{bare}&sslrootcert={file}"), cause);
    }
    client.only_psql_connects(&postgres.url(), "no encryption; with TLS");
    (client.site).write(".postgresql/root.crt", client.site.read("ca.crt"));
    client.both_connect(&bare);
    client.both_connect(&postgres.url());
}

#[test]
fn a_self_signed_certificate_is_trusted_if_it_is_the_one_named() {
    let (mut postgres, client) = (Postgres::start(), Client::new());
    client.self_sign("own", "db.test", "");
    client.self_sign("impostor", "db.test", "");
    client.install(&mut postgres, "own", "", BY_TLS);
    let at = |host, mode, root| verified(&postgres, host, mode, root);
    for mode in ["require", "verify-ca", "verify-full"] {
        client.both_connect(&at("db.test", mode, "own"));
        client.both_refuse(&at("db.test", mode, "impostor"), "a copy of itself");
    }
    client.both_connect(&at("other.test", "verify-ca", "own"));
    client.both_refuse(&at("other.test", "verify-full", "own"), WRONG_NAME);
    client.only_psql_connects(&at("other.test", "require", "own"), WRONG_NAME);

    client.openssl("x509 -in own.crt -signkey own.key -days -1 -out old.crt");
    client.write("old.key", &client.site.read("own.key"), 0o600);
    client.install(&mut postgres, "old", "", BY_TLS);
    client.both_refuse(
        &verified(&postgres, "db.test", "verify-ca", "old"),
        "Expired",
    );
}

#[test]
fn a_certificate_with_no_extensions_is_checked_like_any_other() {
    let (mut postgres, client) = with_issuer();
    client.issue("server", "db.test", "ca", "");
    client.install(&mut postgres, "server", "", BY_TLS);
    for version in ["TLSv1.2", "TLSv1.3"] {
        let client = client.with("PGSSLMAXPROTOCOLVERSION", version);
        client.both_connect(&verified(&postgres, "db.test", "verify-full", "ca"));
    }
    client.both_refuse(
        &verified(&postgres, "other.test", "verify-full", "ca"),
        WRONG_NAME,
    );
    client.both_refuse(
        &verified(&postgres, "db.test", "verify-ca", "impostor"),
        "certificate",
    );

    client.issue("middle", "middle", "ca", "basicConstraints=CA:TRUE");
    client.issue("below", "db.test", "middle", "");
    client.install(&mut postgres, "below", "", BY_TLS);
    let issuers = client.site.read("ca.crt") + &client.site.read("middle.crt");
    client.site.write("both.crt", issuers);
    client.both_connect(&verified(&postgres, "db.test", "verify-full", "both"));

    client.issue_for(-1, "old", "db.test", "ca", "");
    client.install(&mut postgres, "old", "", BY_TLS);
    client.both_refuse(&verified(&postgres, "db.test", "verify-ca", "ca"), "xpired");
}

/// PostgreSQL would not start with another's key, so this server is a mock.
#[test]
fn a_server_must_have_the_key_of_its_certificate() {
    let client = Client::new();
    client.self_sign("ca", "issuer", "");
    client.issue("server", "db.test", "ca", "");
    let shakes_hands = |key: &str, version: &str| {
        let provider = difc_system::tls::provider();
        let chain = vec![CertificateDer::from_pem_file(client.site.path("server.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(client.site.path(key)).unwrap();
        let key = CertifiedKey::new(chain, provider.key_provider.load_private_key(key).unwrap());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
        let listener = TcpListener::bind(free_address()).unwrap();
        let url = format!(
            "postgres://difc@{}/app?sslmode=verify-ca&sslrootcert=ca.crt&ssl_max_protocol_version={version}",
            listener.local_addr().unwrap()
        );
        let server = std::thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            socket.read_exact(&mut [0; 8]).unwrap();
            socket.write_all(b"S").unwrap();
            let mut tls = ServerConnection::new(config.into()).unwrap();
            tls.complete_io(&mut socket).is_ok()
        });
        client.host_refuses(&url, "cannot open the store");
        server.join().unwrap()
    };
    for version in ["TLSv1.2", "TLSv1.3"] {
        assert!(shakes_hands("server.key", version));
        assert!(!shakes_hands("ca.key", version));
    }
}

#[test]
fn the_common_name_counts_only_under_an_own_issuer_that_may_vouch_for_it() {
    let (mut postgres, client) = with_issuer();
    let no_names = "basicConstraints=CA:FALSE";
    client.issue("server", "*.db.test", "ca", no_names);
    client.install(&mut postgres, "server", "", BY_TLS);
    client.both_connect(&verified(&postgres, "a.DB.test", "verify-full", "ca"));
    for host in ["db.test", "a.b.db.test"] {
        client.both_refuse(&verified(&postgres, host, "verify-full", "ca"), WRONG_NAME);
    }
    let public = client.with("SSL_CERT_FILE", "ca.crt");
    public.host_refuses(&url(&postgres, "a.db.test", ""), WRONG_NAME);

    let limit = "-addext nameConstraints=critical,permitted;DNS:other.test";
    client.self_sign("limited", "limited", limit);
    for extensions in [no_names, ""] {
        client.issue("server", "db.test", "limited", extensions);
        client.install(&mut postgres, "server", "", BY_TLS);
        client.both_refuse(
            &verified(&postgres, "db.test", "verify-full", "limited"),
            "certificate",
        );
    }
    client.issue(
        "server",
        "server",
        "limited",
        "subjectAltName=DNS:other.test",
    );
    client.install(&mut postgres, "server", "", BY_TLS);
    client.both_connect(&verified(&postgres, "other.test", "verify-full", "limited"));
}

#[test]
fn a_revoked_certificate_is_refused() {
    let (mut postgres, client) = with_issuer();
    client.issue("server", "server", "ca", NAMED);
    client.install(&mut postgres, "server", "", BY_TLS);
    let config = "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncrlnumber=number\n\
        default_md=sha256\ndefault_crl_days=30";
    for (file, text) in [
        ("ca.cnf", config),
        ("index", ""),
        ("number", "01\n"),
        ("lists/a", ""),
    ] {
        client.site.write(file, text);
    }
    let ca = "ca -config ca.cnf -cert ca.crt -keyfile ca.key";
    let with =
        |parameter: &str| verified(&postgres, "other.test", "verify-ca", "ca") + "&" + parameter;
    let publish = || {
        client.openssl(&format!("{ca} -gencrl -out lists/ca.crl"));
        client.openssl("rehash lists");
    };
    client.both_refuse(&with("sslcrldir=lists"), "it has no lists");
    client.only_psql_connects(&with("sslcrl=absent"), "cannot use `sslcrl`");
    publish();
    client.both_connect(&with("sslcrl=lists/ca.crl"));
    client.both_connect(&with("sslcrldir=lists"));
    client.openssl(&format!("{ca} -revoke server.crt"));
    publish();
    client.both_refuse(&with("sslcrl=lists/ca.crl"), "Revoked");
    client.both_refuse(&with("sslcrldir=lists"), "Revoked");
    client.both_connect(&with(""));
    (client.site).write(".postgresql/root.crl", client.site.read("lists/ca.crl"));
    client.both_refuse(&with(""), "Revoked");
}

#[test]
fn the_lowest_version_of_tls_is_honoured() {
    let (mut postgres, client) = with_issuer();
    client.issue("server", "server", "ca", NAMED);
    client.install(
        &mut postgres,
        "server",
        "ssl_max_protocol_version = 'TLSv1.2'",
        BY_TLS,
    );
    let url = verified(&postgres, "db.test", "verify-full", "ca");
    client.both_connect(&format!("{url}&ssl_min_protocol_version=TLSv1.2"));
    client.both_refuse(
        &format!("{url}&ssl_min_protocol_version=TLSv1.3"),
        "ProtocolVersion",
    );
}

#[test]
fn a_client_certificate_logs_the_host_in() {
    let (mut postgres, client) = with_issuer();
    client.issue("server", "server", "ca", NAMED);
    client.issue("own", "difc", "ca", "");
    client.issue("modern", "difc", "ca", "extendedKeyUsage=clientAuth");
    client.issue("forged", "difc", "impostor", "");
    postgres.write("data/ca.crt", &client.site.read("ca.crt"));
    let access = "hostssl all all 127.0.0.0/8 cert";
    client.install(&mut postgres, "server", "ssl_ca_file = 'ca.crt'", access);
    let bare = verified(&postgres, "db.test", "verify-full", "ca").replace(PASSWORD, "");
    let with = |certificate: &str, key: &str| format!("{bare}&sslcert={certificate}&sslkey={key}");

    client.both_refuse(&bare, "requires a valid client certificate");
    client.both_refuse(&with("absent", "own.key"), "absent, does not exist");
    client.both_refuse(&with("own.crt", ""), "name its key in `sslkey`");
    client.both_refuse(&with("own.crt", "modern.key"), "not the key of `sslcert`");
    client.both_refuse(&with("forged.crt", "forged.key"), "cannot open the store");
    client.both_connect(&with("modern.crt", "modern.key"));
    let host = client.site(&with("own.crt", "own.key")).serve();
    assert_eq!(host.last(ANONYMOUS, "/", "kv add default n 1"), "1");

    client.openssl("pkey -in own.key -outform DER -out own.der");
    client.both_connect(&with("own.crt", "own.der"));
    client.chmod("own.der", 0o644);
    client.both_refuse(&with("own.crt", "own.der"), "`chmod 600` it");
    client.openssl("pkey -in own.key -aes128 -passout pass:word -out locked.key");
    let locked = with("own.crt", "locked.key") + "&sslpassword=word";
    client.only_psql_connects(&locked, "`sslpassword` is not supported");

    (client
        .with("PGSSLCERT", "own.crt")
        .with("PGSSLKEY", "own.key"))
    .both_connect(&bare);
    for kind in ["crt", "key"] {
        let text = client.site.read(&format!("own.{kind}"));
        client.write(&format!(".postgresql/postgresql.{kind}"), &text, 0o600);
    }
    client.both_connect(&bare);
    client.host_refuses(&format!("{bare}&sslcertmode=disable"), "client certificate");
}
