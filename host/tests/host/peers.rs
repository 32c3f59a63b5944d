//! Outgoing HTTP: grants, credentials, pooling, addresses, and labelled answers.

use crate::support::*;

const DENIED: &str = "!ErrorCode::HttpRequestDenied";

fn network_site(url: &str, lines: &str) -> Site {
    lone_site(
        "probe.wasm",
        &format!("networks = [\"peer\"]\n[network.peer]\nurls = [\"{url}\"]\n{lines}"),
    )
}

fn ask(server: &Server, request: &str) -> String {
    server
        .script(ANONYMOUS, "/", &format!("http {request}"))
        .remove(0)
}

#[test]
fn only_a_granted_origin_is_reached() {
    let (granted, other) = (Peer::start(), Peer::start());
    let server = network_site(&granted.url, "").serve();
    assert_eq!(ask(&server, &format!("GET {}/x", granted.url)), "from-peer");
    let disguised = format!(
        "{}@{}",
        granted.url,
        other.url.trim_start_matches("http://")
    );
    for url in [
        &other.url,
        &granted.url.replace("http:", "https:"),
        &disguised,
    ] {
        assert_eq!(ask(&server, &format!("GET {url}/x")), DENIED, "{url}");
    }
    assert_eq!((granted.connections(), other.connections()), (1, 0));
    let fix = format!("urls = [\"{}\"]", other.url);
    assert_has(&server.says(&fix), "networks = [\"peer\", \"new-peer\"]");
}

#[test]
fn a_peer_gets_the_tags_that_it_accepts_and_no_others() {
    let (server, peer) = standard(&[("#peer", "accepts = [\"user:alice\"]")]);
    let send = format!("http POST {}/x private", peer.url);
    assert_eq!(server.script(ALICE, "/private", &send), ["from-peer"]);
    assert_eq!(server.script(BOB, "/private", &send), [DENIED]);
    assert_has(
        &server.says("the peer does not accept user:bob (rule 1)"),
        "To allow it: have the guest send it in a request that does not start with user:*",
    );
}

#[test]
fn allow_limits_methods_and_paths_however_they_are_spelt() {
    let peer = Peer::start();
    let server = network_site(&peer.url, r#"allow = ["GET /v1/...", "* /ping"]"#).serve();
    let attempt = |request: &str| {
        ask(
            &server,
            &request.replacen(' ', &format!(" {}", peer.url), 1),
        )
    };
    for refused in [
        "POST /v1/a",
        "GET /v2/a",
        "GET /v10",
        "GET /v1/../admin",
        "GET /v1/%2e%2e/admin",
        "GET /v1/..%2fadmin",
        "GET /v1/%252e%252e/a",
        "CONNECT /ping",
    ] {
        assert_eq!(attempt(refused), DENIED, "{refused}");
    }
    assert_eq!(peer.connections(), 0);
    for allowed in ["GET /v1", "GET /v1/a/b?q=..", "DELETE /ping"] {
        assert_eq!(attempt(allowed), "from-peer", "{allowed}");
    }
    server.says(r#"allow = ["GET /v1/...", "* /ping", "POST /v1/a"]"#);
}

#[test]
fn the_host_adds_credentials_that_the_guest_never_holds() {
    let peer = Peer::start();
    let headers = "headers.authorization = { env = \"PEER_KEY\", prefix = \"Bearer \" }\nheaders.x-plan = \"gold\"";
    let site = network_site(&peer.url, headers);
    let missing = site.run("serve policy.toml");
    assert_eq!(missing.status, 2);
    assert_has(&missing.stderr, "needs the environment variable PEER_KEY");

    let server = site.env("PEER_KEY", "s3cret").serve();
    assert_eq!(
        ask(
            &server,
            &format!("with authorization forged GET {}/x", peer.url)
        ),
        "from-peer"
    );
    let heard = peer.heard();
    assert_has(&heard, "authorization: Bearer s3cret");
    assert_has(&heard, "x-plan: gold");
    assert_lacks(&heard, "forged");
    assert_eq!(
        server.script(ANONYMOUS, "/", "env; scan-for-reversed terc3s"),
        ["", "false"]
    );
    assert_eq!(ask(&server, &format!("TRACE {}/head", peer.url)), DENIED);
}

#[test]
fn connections_are_pooled_across_instances() {
    let peer = Peer::start();
    let server = network_site(&peer.url, "").serve();
    for _ in 0..20 {
        assert_eq!(ask(&server, &format!("GET {}/x", peer.url)), "from-peer");
    }
    assert!(
        peer.connections() < 10,
        "{} connections",
        peer.connections()
    );
}

#[test]
fn a_connection_that_one_label_opened_is_not_offered_to_another() {
    let (server, peer) = standard(&[("#peer", "accepts = [\"user:*\"]\nresponse_secrecy = []")]);
    let fetch = format!("http GET {}/x", peer.url);
    for number in 1..=5 {
        server.script(user(&format!("u{number}")), "/private", &fetch);
        assert_eq!(peer.connections(), number);
    }
}

#[test]
fn a_peer_hears_one_spelling_of_its_name() {
    let peer = Peer::start();
    let server = network_site(&peer.url, "").serve();
    let padded = peer.url.replace("1:", "1:00");
    let head = ask(&server, &format!("GET {padded}/head"));
    assert_has(&head, &peer.url.replace("http://", "host: "));
}

#[test]
fn a_path_past_64_kib_is_refused_when_it_is_set() {
    let peer = Peer::start();
    let server = network_site(&peer.url, "").serve();
    let with_path = |length| ask(&server, &format!("GET {}/{}", peer.url, "x".repeat(length)));
    assert_eq!(with_path(70_000), "!not a valid request");
    assert_eq!(with_path(60_000), "from-peer");
}

#[test]
fn https_checks_the_certificate() {
    let (peer, certificate) = Peer::start_tls();
    let site = network_site(&peer.url, "private = true");
    site.write("right.pem", certificate);
    site.write("wrong.pem", Peer::start_tls().1);
    let answer = |roots| {
        ask(
            &site.clone().env("SSL_CERT_FILE", roots).serve(),
            &format!("GET {}/x", peer.url),
        )
    };
    assert_eq!(answer("wrong.pem"), "!ErrorCode::TlsCertificateError");
    assert_eq!(answer("right.pem"), "from-peer");
}

#[test]
fn a_name_leads_to_a_private_address_only_if_the_policy_says_so() {
    let peer = Peer::start();
    let url = peer.url.replace("127.0.0.1", "localhost");
    let server = network_site(&url, "").serve();
    assert_eq!(ask(&server, &format!("GET {url}/x")), DENIED);
    assert_has(
        &server.says("resolves to a private address"),
        "private = true",
    );
    assert_eq!(peer.connections(), 0);
    assert_eq!(
        ask(
            &network_site(&url, "private = true").serve(),
            &format!("GET {url}/x")
        ),
        "from-peer"
    );
}

#[test]
fn the_hosts_own_listener_is_never_reached() {
    let address = lone("").address.clone();
    let url = format!("http://{address}");
    let server =
        network_site(&url, "private = true").serve_with(&format!("policy.toml --addr {address}"));
    assert_eq!(
        ask(&server, &format!("with x-forwarded-user alice GET {url}/")),
        DENIED
    );
    server.says("this host's own address");
    // Another host may reach it.
    assert_eq!(
        ask(&network_site(&url, "").serve(), &format!("GET {url}/hello")),
        "/hello"
    );
}

#[test]
fn the_first_look_at_a_labelled_answer_is_a_read() {
    let (server, peer) = standard(&[("#peer", "response_secrecy = [\"payroll\"]")]);
    let url = &peer.url;
    let poll = format!(
        "http start GET {url}/gate/x; http finish; file write /open/a x; http poll; file write /open/b x"
    );
    assert_eq!(
        server.script(HANNAH, "/public", &poll),
        ["ok", "ok", "ok", "ok", "!access"]
    );
    peer.open_gate();
    let fetch = format!("http GET {url}/x; file write /open/c x");
    assert_eq!(
        server.script(HANNAH, "/public", &fetch),
        ["from-peer", "!access"]
    );
    assert_eq!(server.script(BOB, "/public", &fetch), [DENIED, "ok"]);
}

#[test]
fn a_peer_whose_answer_is_labelled_cannot_signal_by_hanging_up() {
    for (secrecy, is_noticed) in [("response_secrecy = [\"payroll\"]", false), ("", true)] {
        let (server, peer) = standard(&[("#peer", secrecy)]);
        let script = format!(
            "http start POST {}/deaf; http send-sized 15000000; http finish",
            peer.url
        );
        assert_eq!(
            server.script(BOB, "/public", &script)[1].starts_with('!'),
            is_noticed
        );
    }
}

#[test]
fn large_bodies_stream_both_ways() {
    let peer = Peer::start();
    let server = network_site(&peer.url, "").serve();
    let script = format!(
        "http start POST {}/size/20000000; http send-sized 20000000; http finish; http await-size",
        peer.url
    );
    assert_eq!(
        server.script(ANONYMOUS, "/", &script),
        ["ok", "ok", "ok", "20000000"]
    );
    assert_eq!(peer.visits()[0].body.len(), 20_000_000);
}

#[test]
fn an_instance_has_a_limited_number_of_requests_in_flight() {
    let peer = Peer::start();
    let server = network_site(&peer.url, "").serve();
    let many = |command: String| server.script(ANONYMOUS, "/", &vec![command; 65].join(";"));
    assert_eq!(many(format!("http GET {}/x", peer.url)), ["from-peer"; 65]);
    let stall = format!("http start GET {}/never; http finish;", peer.url);
    let one_more = |stalled| {
        let script = format!("{} http GET {}/x", stall.repeat(stalled), peer.url);
        server.script(ANONYMOUS, "/", &script).pop().unwrap()
    };
    assert_eq!(one_more(63), "from-peer");
    assert_eq!(one_more(64), "!ErrorCode::ConnectionLimitReached");
}
