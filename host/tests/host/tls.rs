//! TLS and HTTP/2.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::support::embedded::block_on;
use crate::support::*;

/// Writes a new certificate, and returns a client that trusts it alone.
fn certify(site: &Site) -> rustls::ClientConfig {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    site.write("cert.pem", made.cert.pem());
    site.write("key.pem", made.signing_key.serialize_pem());
    let mut roots = rustls::RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "the provider that the host uses")]
    let builder = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth()
}

fn site() -> Site {
    let site = personal_site(
        "probe.wasm",
        "reuse = 'connection'\n[server]\ntls = { cert = 'cert.pem', key = 'key.pem' }",
    );
    site.edit("policy.toml", "[auth]", "[auth]\npass_cookies = ['*']");
    site
}

async fn connect(
    server: &Server,
    client: &rustls::ClientConfig,
    protocol: &str,
) -> std::io::Result<TlsStream<TcpStream>> {
    let mut client = client.clone();
    client.alpn_protocols = vec![protocol.into()];
    tokio_rustls::TlsConnector::from(Arc::new(client))
        .connect(
            "localhost".try_into().unwrap(),
            TcpStream::connect(&server.address).await?,
        )
        .await
}

async fn start_http2(
    stream: impl tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin + Send + 'static,
) -> SendRequest<Full<Bytes>> {
    let (sender, connection) = handshake(TokioExecutor::new(), TokioIo::new(stream))
        .await
        .unwrap();
    tokio::spawn(connection);
    sender
}

async fn ask(
    mut sender: SendRequest<Full<Bytes>>,
    user: &str,
    script: &str,
    body: Vec<u8>,
) -> String {
    let request = http::Request::post("https://localhost/")
        .header("x-forwarded-user", user)
        .header("x-script", script);
    let request = request
        .header("cookie", "a=1")
        .header("cookie", "b=2")
        .body(Full::from(body));
    let body = sender
        .send_request(request.unwrap())
        .await
        .unwrap()
        .into_body();
    String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap()
}

#[test]
fn the_streams_of_one_connection_belong_to_different_users() {
    let site = site();
    let (client, server) = (certify(&site), site.serve());
    server.says("Serving HTTP on https://");
    block_on(async {
        let sender = start_http2(connect(&server, &client, "h2").await.unwrap()).await;
        // Her guest never reads her upload, which must not hold up his.
        let waiting = tokio::spawn(ask(
            sender.clone(),
            "alice",
            "remember hers; file write /home/waiting 1; file await /home/go; recall",
            vec![b'a'; 4 << 20],
        ));
        tokio::task::block_in_place(|| server.await_file("users/alice/waiting"));
        let his = ask(
            sender.clone(),
            "bob",
            "recall; header difc-user; header cookie; body",
            vec![b'b'; 2 << 20],
        )
        .await;
        assert!(
            his == format!("\nbob\na=1; b=2\n{}", "b".repeat(2 << 20)),
            "{his:.80}"
        );
        server.write("users/alice/go", "");
        assert_eq!(waiting.await.unwrap(), "ok\nok\nok\nhers");
    });
}

#[test]
fn http_1_works_over_tls_and_http_2_without_it() {
    let site = site();
    let (client, server, plain) = (
        certify(&site),
        site.serve(),
        personal_site("probe.wasm", "").serve(),
    );
    block_on(async {
        let (mut stream, mut answer) = (
            connect(&server, &client, "http/1.1").await.unwrap(),
            String::new(),
        );
        stream.write_all(b"GET /a HTTP/1.1\r\nhost: localhost\r\nx-forwarded-user: alice\r\nconnection: close\r\n\r\n").await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(
            answer.starts_with("HTTP/1.1 200") && answer.contains("/a"),
            "{answer}"
        );
        assert_eq!(
            ask(
                start_http2(TcpStream::connect(&plain.address).await.unwrap()).await,
                "bob",
                "say hi",
                Vec::new()
            )
            .await,
            "hi"
        );
    });
    assert_ne!(server.get(ALICE, "/").status, 200);
}

#[test]
fn a_reload_takes_a_new_certificate_and_keeps_open_connections() {
    let site = site();
    let (old, server) = (certify(&site), site.serve());
    block_on(async {
        let sender = start_http2(connect(&server, &old, "h2").await.unwrap()).await;
        assert_eq!(ask(sender.clone(), "bob", "count", Vec::new()).await, "1");
        let (key, new) = (site.read("key.pem"), certify(&site));
        assert!(tokio::task::block_in_place(|| server.reload()));
        assert!(connect(&server, &old, "h2").await.is_err());
        site.write("key.pem", key);
        assert!(!tokio::task::block_in_place(|| server.reload()));
        assert!(connect(&server, &new, "h2").await.is_ok());
        assert_eq!(ask(sender, "bob", "count", Vec::new()).await, "2");
    });
    server.says("cannot use");
}

#[test]
fn a_key_that_is_missing_or_mounted_is_refused() {
    let site = site();
    assert_has(&site.check().stderr, "cert.pem as PEM");
    site.edit("policy.toml", "'key.pem'", "'salaries/key.pem'");
    assert_has(&site.check().stderr, "[mount.salaries] holds the TLS key");
}
