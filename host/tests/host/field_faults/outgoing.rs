//! The requests that a guest sends.

use crate::support::*;

#[test]
fn an_outgoing_request_has_exactly_one_host_header() {
    let (server, peer) = standard(&[]);
    let head = server
        .script(ANONYMOUS, "/public", &format!("http GET {}/head", peer.url))
        .remove(0);
    let hosts: Vec<_> = head
        .split('|')
        .filter(|line| line.to_lowercase().starts_with("host:"))
        .collect();
    assert_eq!(hosts, [peer.url.replace("http://", "host: ")]);
    let own = server.script(
        ANONYMOUS,
        "/public",
        &format!("http with host elsewhere GET {}/head", peer.url),
    );
    assert_eq!(own, ["!HeaderError::Forbidden"]);
}

#[test]
fn an_empty_request_declares_its_length_if_its_method_expects_a_body() {
    let (server, peer) = standard(&[]);
    let (url, authority) = (&peer.url, peer.url.trim_start_matches("http://"));
    for (method, declares) in [
        ("POST", true),
        ("PUT", true),
        ("PATCH", true),
        ("GET", false),
        ("DELETE", false),
    ] {
        // With no body at all, and with one that is opened and then finished empty.
        let script = format!("http bodiless {method} {authority} /head; http {method} {url}/head");
        for head in server.script(ANONYMOUS, "/public", &script) {
            assert!(head.starts_with(method), "{head}");
            assert_eq!(head.contains("|content-length: 0|"), declares, "{head}");
            assert_lacks(&head, "transfer-encoding");
        }
    }
    server.script(ANONYMOUS, "/public", &format!("http POST {url}/full text"));
    assert_eq!(peer.visit("/full", |_| true).body, "text");
}

#[test]
fn a_request_reaches_its_peer_even_if_its_body_has_not_begun() {
    let (server, peer) = standard(&[]);
    let script = format!("http start POST {}/early; sleep 1000000", peer.url);
    let mut client = server.connect();
    client.send_script(ANONYMOUS, "/public", &script);
    assert_has(
        &peer.visit("/early", |_| true).head,
        "transfer-encoding: chunked",
    );
}

#[test]
fn a_body_that_is_never_sent_takes_writes_up_to_drain_and_the_response_says_why() {
    let (server, _) = standard(&[("#app", "limits.drain = '1MiB'")]);
    let denied = Peer::start();
    let upload = |size| {
        let script = format!(
            "http start POST {}/x; http send-sized {size}; http finish; http await",
            denied.url
        );
        server.script(ANONYMOUS, "/public", &script)
    };
    assert_eq!(
        upload(1_000_000),
        ["ok", "ok", "ok", "!ErrorCode::HttpRequestDenied"]
    );
    assert!(upload(2_000_000)[1].starts_with('!'));
    assert_eq!(denied.connections(), 0);
}

#[test]
fn javascript_downloads_10_mb_and_catches_a_denied_upload_as_it_does_a_failed_one() {
    let (peer, denied, down) = (
        Peer::start(),
        Peer::start(),
        format!("http://{}", free_address()),
    );
    let lines = format!(
        "networks = ['n']\n[network.n]\nurls = ['{}', '{down}']",
        peer.url
    );
    let server = lone_site("counter-js.wasm", &lines).serve();
    let ask = |verb: &str, word: String| {
        let word = word.replace('/', "%2F").replace(' ', "%20");
        server.get(ANONYMOUS, &format!("/{verb}/{word}")).ok()
    };
    assert_eq!(
        ask("download", format!("{}/size/10000000", peer.url)),
        "10000000"
    );
    for size in [1, 3_000_000] {
        let upload = |url: &str| ask("upload", format!("{size} {url}/x"));
        assert_eq!(upload(&peer.url), "from-peer");
        assert_has(&upload(&down), "caught TypeError: NetworkError");
        assert_eq!(upload(&denied.url), upload(&down));
    }
    assert_eq!(denied.connections(), 0);
}
