//! Reaching peers through `HTTPS_PROXY` and `HTTP_PROXY`.

use crate::support::*;

const DENIED: &str = "!ErrorCode::HttpRequestDenied";
const REFUSED: &str = "!ErrorCode::ConnectionRefused";

fn site(url: &str, lines: &str) -> Site {
    lone_site(
        "probe.wasm",
        &format!("networks = ['peer']\n[network.peer]\nurls = ['{url}']\n{lines}"),
    )
}

fn get(server: &Server, url: &str) -> String {
    (server.script(ANONYMOUS, "/", &format!("http GET {url}/x"))).remove(0)
}

fn connect(url: &str) -> String {
    format!("CONNECT {}", url.split_once("://").unwrap().1)
}

#[test]
fn https_goes_through_a_tunnel_and_its_certificate_is_still_checked() {
    let (peer, certificate) = Peer::start_tls();
    let proxy = Proxy::start(&peer.url, None);
    let site =
        site(&peer.url, "private = true").env("HTTPS_PROXY", &format!("http://{}", proxy.address));
    site.write("right.pem", certificate);
    site.write("wrong.pem", Peer::start_tls().1);
    let answer = |roots| get(&site.clone().env("SSL_CERT_FILE", roots).serve(), &peer.url);
    assert_eq!(answer("right.pem"), "from-peer");
    assert_eq!(answer("wrong.pem"), "!ErrorCode::TlsCertificateError");
    assert_eq!(proxy.requests(), [connect(&peer.url), connect(&peer.url)]);
}

#[test]
fn each_scheme_has_its_variable_and_no_proxy_overrides_it() {
    let peer = Peer::start();
    for (variable, no_proxy, tunnels) in [
        ("HTTP_PROXY", "", 1),
        ("http_proxy", "other.example", 1),
        ("HTTPS_PROXY", "", 0),
        ("HTTP_PROXY", "other.example, 127.0.0.0/8", 0),
        ("HTTP_PROXY", "*", 0),
    ] {
        let proxy = Proxy::start(&peer.url, None);
        let site = site(&peer.url, "")
            .env(variable, &proxy.address)
            .env("NO_PROXY", no_proxy);
        assert_eq!(get(&site.serve(), &peer.url), "from-peer");
        assert_eq!(
            proxy.requests(),
            vec![connect(&peer.url); tunnels],
            "{variable} {no_proxy}"
        );
    }
}

#[test]
fn a_proxy_is_asked_only_for_what_the_host_would_dial() {
    let (peer, other) = (Peer::start(), Peer::start());
    let port = peer.url.rsplit(':').next().unwrap();
    // No resolver sends out a name with so long a label.
    let unknown = format!("{}.localhost", "x".repeat(70));
    for (name, cause) in [
        ("localhost", "its name resolves to a private address"),
        (
            &unknown,
            "cannot resolve its name, so the proxy might lead to a private address",
        ),
    ] {
        let (proxy, url) = (
            Proxy::start(&peer.url, None),
            format!("http://{name}:{port}"),
        );
        let serve = |lines| site(&url, lines).env("HTTP_PROXY", &proxy.address).serve();
        let server = serve("");
        assert_eq!([get(&server, &url), get(&server, &other.url)], [DENIED; 2]);
        assert_has(&server.says(cause), "private = true");
        assert!(proxy.requests().is_empty());

        assert_eq!(get(&serve("private = true"), &url), "from-peer");
        assert_eq!(proxy.requests(), [connect(&url)]);
    }
}

#[test]
fn a_proxy_never_leads_to_the_hosts_own_listener() {
    let peer = Peer::start();
    let proxy = Proxy::start(&peer.url, None);
    let port = free_address().port();
    let serve = |url: &str, address: &str| {
        let site = site(url, "private = true").env("HTTP_PROXY", &proxy.address);
        site.serve_with(&format!("policy.toml --addr {address}:{port}"))
    };
    let own = free_address().ip().to_string();
    for (name, cause) in [
        (own.clone(), "this host's own address"),
        (
            format!("{}.localhost", "x".repeat(70)),
            "the proxy might lead back here",
        ),
    ] {
        let url = format!("http://{name}:{port}");
        let server = serve(&url, &own);
        assert_eq!(get(&server, &url), DENIED);
        server.says(cause);
    }
    assert!(proxy.requests().is_empty());

    // The host resolves this name and checks the address, so it asks the proxy for that address.
    let url = format!("http://localhost:{port}");
    assert_eq!(get(&serve(&url, &own), &url), "from-peer");
    let addresses = ["127.0.0.1", "[::1]"].map(|ip| vec![format!("CONNECT {ip}:{port}")]);
    assert!(
        addresses.contains(&proxy.requests()),
        "{:?}",
        proxy.requests()
    );
}

#[test]
fn each_label_has_its_own_tunnels() {
    let peer = Peer::start();
    let proxy = Proxy::start(&peer.url, None);
    let lines = format!(
        "networks = ['peer']\n[network.peer]\nurls = ['{}']\naccepts = ['user:{{auth.user}}']\nresponse_secrecy = []",
        peer.url
    );
    let server = personal_site("probe.wasm", &lines)
        .env("HTTP_PROXY", &proxy.address)
        .serve();
    let tunnels_after = |who| {
        let answer = server.script(who, "/", &format!("http GET {}/x", peer.url));
        assert_eq!(answer, ["from-peer"]);
        proxy.requests().len()
    };
    assert_eq!([ALICE, ALICE, BOB, BOB].map(tunnels_after), [1, 1, 2, 2]);
}

#[test]
fn a_proxys_password_goes_to_the_proxy_alone_and_its_refusal_is_explained() {
    let peer = Peer::start();
    // The header for `me` and `p@ss`.
    let proxy = Proxy::start(&peer.url, Some("Basic bWU6cEBzcw=="));
    let serve = |login| {
        let value = format!("http://{login}@{}/", proxy.address);
        site(&peer.url, "").env("HTTP_PROXY", &value).serve()
    };
    assert_eq!(get(&serve("me:p%40ss"), &peer.url), "from-peer");
    assert_lacks(&peer.heard().to_lowercase(), "authorization");

    let server = serve("me:mistyped");
    assert_eq!(get(&server, &peer.url), REFUSED);
    let line = server.says("could not reach [network.peer] through the proxy");
    assert_has(&line, "authorization required");
    assert_lacks(&server.terminal(), "mistyped");
    assert_eq!(peer.connections(), 1);
}

#[test]
fn a_proxy_that_is_down_or_misspelt_is_not_bypassed() {
    let (peer, down) = (Peer::start(), free_address());
    let with = |variable, value: &str| site(&peer.url, "").env(variable, value);
    let server = with("HTTP_PROXY", &down.to_string()).serve();
    assert_eq!(get(&server, &peer.url), REFUSED);
    assert_has(&server.says("through the proxy"), "Connection refused");
    assert_eq!(peer.connections(), 0);

    for value in [
        format!("socks5://me:secret@{down}"),
        format!("{down}00000"),
        "not a URL".into(),
    ] {
        let refused = with("HTTP_PROXY", &value).run("serve policy.toml --addr 127.0.0.1:0");
        assert_eq!(refused.status, 2, "{value}");
        assert_has(&refused.stderr, "HTTP_PROXY is not of the form http://");
        assert_lacks(&refused.stderr, "secret");
        // A variable that no network needs may be anything.
        assert_eq!(
            get(&with("HTTPS_PROXY", &value).serve(), &peer.url),
            "from-peer"
        );
    }
}
