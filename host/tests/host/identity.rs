//! Who a client is, and what of that the guest sees.

use crate::support::*;

/// The headers that the host sets for every request.
const SPINS: &str = "spin-base-path,spin-client-addr,spin-component-route,spin-full-url,spin-matched-route,spin-path-info,spin-raw-component-route";

fn site(auth: &str, rest: &str) -> Site {
    let route = "[[route]]\npath = \"/...\"\ndomain = \"app\"\nsecrecy = [\"user:{auth.user}\"]\n";
    let preamble = PREAMBLE.replace("proxies = [\"127.0.0.1/32\"]", auth);
    Site::new(&format!(
        "{preamble}{route}[domain.app]\ncomponent = \"probe.wasm\"\n{rest}"
    ))
}

#[test]
fn an_identity_header_is_believed_only_from_a_proxy() {
    let stranger = site("proxies = [\"127.0.0.2/32\"]", "").serve();
    assert_eq!(stranger.get(ALICE, "/").status, 401);
    assert_has(
        &stranger.says("ignored an identity header"),
        r#"proxies = ["127.0.0.2/32", "127.0.0.1"]"#,
    );
    assert_eq!(
        site("proxies = [\"127.0.0.0/8\"]", "")
            .serve()
            .get(ALICE, "/")
            .status,
        200
    );
}

#[test]
fn a_public_route_can_ask_for_a_login_and_its_guest_is_then_told_the_user() {
    let routes = "[[route]]\npath = '/open'\ndomain = 'app'\n[[route]]\npath = '/in'\ndomain = 'app'\nlogin = true\nsecrecy = []";
    let server = site("proxies = ['127.0.0.1/32']", routes).serve();
    assert_eq!(
        ["/open", "/in"].map(|path| server.get(ANONYMOUS, path).status),
        [200, 401]
    );
    assert_eq!(server.script(ALICE, "/in", "header difc-user"), ["alice"]);
}

#[test]
fn an_empty_repeated_overlong_or_garbled_user_header_is_no_login() {
    let (server, _) = standard(&[]);
    let status = |lines: &[u8]| {
        let mut client = server.connect();
        client.send_raw(
            [
                b"GET /private HTTP/1.1\r\nhost: test\r\n",
                lines,
                b"\r\n\r\n",
            ]
            .concat(),
        );
        client.response().status
    };
    assert_eq!(status(b"x-forwarded-user:"), 401);
    assert_eq!(
        status(b"x-forwarded-user: bob\r\nx-forwarded-user: alice"),
        401
    );
    assert_eq!(status(b"x-forwarded-user: \xff"), 401);
    assert_eq!(
        status(format!("x-forwarded-user: {}", "a".repeat(1025)).as_bytes()),
        401
    );
    assert_eq!(status(b"X-Forwarded-User: alice"), 200);
}

#[test]
fn odd_names_each_get_data_of_their_own() {
    let (server, _) = standard(&[]);
    let (long, longer) = ("é".repeat(200), "é".repeat(201));
    let names = [
        "alice",
        "Alice",
        "%41lice",
        "*",
        "%2A",
        "..",
        ".",
        "a/b",
        "a",
        "a:b",
        "a, user:alice",
        "../alice",
        "{auth.user}",
        "zoë",
        "zoe\u{308}",
        "山田",
        "a b",
        "con",
        &long,
        &longer,
    ];
    for (number, name) in names.iter().enumerate() {
        let script = format!(
            "file list /home; kv keys default; file write /home/f {number}; kv set default k {number}"
        );
        assert_eq!(
            server.script(user(name), "/home", &script),
            ["", "", "ok", "ok"],
            "{name}"
        );
    }
    for (number, name) in names.iter().enumerate() {
        let found = server.script(
            user(name),
            "/home",
            "file read /home/f; kv get default k; header difc-user",
        );
        assert_eq!(found, [&*number.to_string(), &number.to_string(), name]);
    }
    let mut folders: Vec<_> = server
        .list("users")
        .iter()
        .map(|name| name.to_lowercase())
        .collect();
    folders.sort();
    folders.dedup();
    assert_eq!(folders.len(), names.len());
    assert_eq!(server.read("users/alice/f"), "0");
}

#[test]
fn the_guest_sees_no_credential_and_no_forged_host_header() {
    let server = site("proxies = [\"127.0.0.1\"]\nclaims = { org = \"x-org\" }\nstrip_cookies = [\"session\", \"_proxy*\"]\npass_cookies = [\"*\"]", "").serve();
    let headers = "authorization: Bearer t\r\nx-org: acme\r\ndifc-user: root\r\ndifc-label: x\r\ndifc_user: root\r\n\
                   cookie: session=1; theme=dark; _proxy_0=2\r\ncookie: session=3\r\n\
                   x-script: headers; header difc-user; header cookie\r\n";
    let seen = server.connect().ask(ALICE, "GET", "/", headers, "").lines();
    assert_eq!(
        seen,
        [
            &format!("content-length,cookie,difc-user,{SPINS},x-script"),
            "alice",
            "theme=dark"
        ]
    );

    server.edit(
        "policy.toml",
        "[domain.app]",
        "browser = 'scripts'\n[domain.app]",
    );
    assert!(server.reload());
    let set = server.try_script(
        ALICE,
        "/",
        "reply header set-cookie session=evil; reply header set-cookie theme=light",
    );
    assert_lacks(&set.head, "evil");
    assert_eq!(set.header("set-cookie"), Some("theme=light"));
}

#[test]
fn a_public_route_does_not_learn_who_is_asking() {
    let (server, _) = standard(&[]);
    let seen = server.script(ALICE, "/public", "headers; header spin-client-addr");
    assert_eq!(seen, [&format!("{SPINS},x-script"), "0.0.0.0:0"]);
}

#[test]
fn with_no_login_the_app_keeps_its_own_authorization_header() {
    let headers = "authorization: mine\r\ndifc-user: root\r\nx-script: header authorization; header difc-user\r\n";
    assert_eq!(
        lone("")
            .connect()
            .ask(ANONYMOUS, "GET", "/", headers, "")
            .lines(),
        ["mine", "none"]
    );
}

#[test]
fn a_claim_names_a_tag_and_its_absence_is_a_refusal() {
    let policy = r#"version = 1
        tags."org:*" = "One customer's data"
        [auth]
        kind = "header"
        user = "x-login"
        claims = { org = "x-org" }
        proxies = ["127.0.0.1"]
        accepts = ["org:{claim.org}"]
        [[route]]
        path = "/..."
        domain = "app"
        secrecy = ["org:{claim.org}"]
        [domain.app]
        component = "probe.wasm"
        buckets = ["default"]"#;
    let server = Site::new(policy).serve();
    let ask = |login: &str| {
        server.connect().ask(
            ANONYMOUS,
            "GET",
            "/",
            &format!("{login}x-script: kv add default n 1\r\n"),
            "",
        )
    };
    assert_eq!(ask("x-login: a\r\nx-org: acme\r\n").ok(), "1");
    assert_eq!(ask("x-login: b\r\nx-org: acme\r\n").ok(), "2");
    assert_eq!(ask("x-login: a\r\nx-org: other\r\n").ok(), "1");
    assert_eq!(ask("x-login: a\r\n").status, 403);
    assert_eq!(ask("x-org: acme\r\n").status, 401);
}
