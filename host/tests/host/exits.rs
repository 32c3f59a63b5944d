//! A network that requires integrity, and one that is open to any public host.

use crate::support::*;

const DENIED: &str = "!ErrorCode::HttpRequestDenied";
/// An address for documentation. Only the mock proxy is ever asked for it.
const PUBLIC: &str = "203.0.113.7";

fn requiring(network: &str) -> Server {
    let site = Site::new(&format!(
        "version = 1\ntags.owner = ''\n[auth]\n{HEADER_LOGIN}\nvouches = ['owner']\n\
         [[route]]\npath = '/trusted'\ndomain = 'app'\nintegrity = ['owner']\nsecrecy = []\n\
         [[route]]\npath = '/plain'\ndomain = 'app'\n\
         [domain.app]\ncomponent = 'probe.wasm'\ndemote = ['owner']\nmounts = ['pages']\nnetworks = ['bank']\n\
         [mount.pages]\nhost = 'pages'\nguest = '/pages'\n[network.bank]\nrequires = ['owner']\n{network}"
    ));
    site.write("pages/1", "pay mallory");
    site.serve()
}

#[test]
fn a_peer_gets_a_request_only_from_a_guest_with_the_integrity_that_it_requires() {
    let peer = Peer::start();
    let server = requiring(&format!("urls = ['{}']", peer.url));
    let pay = |path: &str| format!("http POST {}/{path} x", peer.url);
    assert_eq!(server.last(ALICE, "/trusted", &pay("first")), "from-peer");
    assert_eq!(server.last(ALICE, "/plain", &pay("plain")), DENIED);
    assert_eq!(
        server.last(
            ALICE,
            "/trusted",
            &format!("file read /pages/1; {}", pay("obeyed"))
        ),
        DENIED
    );
    assert_eq!(peer.visits().len(), 1);
    server.says(
        "the peer requires the integrity owner (rule 1). To allow it: start the guest from a route",
    );

    let upload = format!(
        "http start POST {}/upload; http send a; file read /pages/1; http send $; http finish",
        peer.url
    );
    server.script(ALICE, "/trusted", &upload);
    server.says("may not finish an upload to [network.bank]: its label rose, and the peer requires the integrity owner");
    assert_lacks(&peer.heard(), "mallory");
}

#[test]
fn so_does_a_socket() {
    let peer = Peer::start();
    let address = peer.url.trim_start_matches("http://");
    let server = requiring(&format!("urls = ['tcp://{address}']"));
    let connect = format!("tcp connect {address}");
    assert!(server.last(ALICE, "/plain", &connect).starts_with('!'));
    assert_eq!(server.last(ALICE, "/trusted", &connect), "ok");
}

#[test]
fn any_host_is_a_public_one_that_no_table_has_terms_for() {
    let peer = Peer::start();
    let proxy = Proxy::start(&peer.url, None);
    let tables = "networks = ['web']\n[network.web]\nurls = ['http://*']\n[network.api]\nurls = ['https://203.0.113.8']\nallow = ['GET /v1']";
    let server = lone_site("probe.wasm", tables)
        .env("HTTP_PROXY", &proxy.address)
        .serve();
    let get = |url: &str| server.last(ANONYMOUS, "/", &format!("http GET {url}/"));
    assert_eq!(get(&format!("http://{PUBLIC}")), "from-peer");
    for url in [
        "http://127.0.0.1",
        "http://localhost",
        "http://[::1]",
        "http://127.1",
        "http://203.0.113.8",
        &format!("http://{PUBLIC}:81"),
    ] {
        assert_eq!(get(url), DENIED, "{url}");
    }
    assert_eq!(proxy.requests(), [format!("CONNECT {PUBLIC}:80")]);
    server.says("`*` stands for public hosts, and this address is a private one");
}

#[test]
fn only_with_private_does_any_host_include_loopback() {
    let peer = Peer::start();
    for (lines, answer) in [("", DENIED), ("private = true", "from-peer")] {
        let server = lone(&format!(
            "networks = ['web']\n[network.web]\nurls = ['http://*:*']\n{lines}"
        ));
        assert_eq!(
            server.last(ANONYMOUS, "/", &format!("http GET {}/", peer.url)),
            answer
        );
        assert_eq!(
            server.last(
                ANONYMOUS,
                "/",
                &format!("http GET http://{}/", server.address)
            ),
            DENIED
        );
    }
}

#[test]
fn any_host_gets_no_credential_and_no_trust() {
    let check = |lines: &str| {
        lone_site(
            "probe.wasm",
            &format!("networks = ['web']\n[tags]\nowner = ''\n[network.web]\n{lines}"),
        )
        .check()
    };
    for (lines, why) in [
        (
            "urls = ['https://*']\nheaders.key = 'k'",
            "could send the `headers` to anyone",
        ),
        (
            "urls = ['https://*']\nresponse_integrity = ['owner']",
            "anyone's answer would have",
        ),
        ("urls = ['*']", "any host is written `https://*`"),
        (
            "urls = ['https://*.example.com']",
            "`https://*` is any public host",
        ),
    ] {
        assert_has(&check(lines).stderr, why);
    }
    check("urls = ['https://*', 'http://*:8080']").ok();
}
