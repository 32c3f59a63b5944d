//! The `spin-*` request headers, and Spin's ways for one component to reach another.

use super::*;

const NAMES: [&str; 8] = [
    "full-url",
    "path-info",
    "matched-route",
    "raw-component-route",
    "component-route",
    "base-path",
    "client-addr",
    "path-match-team-id",
];

fn site(lines: &str) -> Site {
    Site::new(&format!(
        r#"{PREAMBLE}
        [[route]]
        path = "/..."
        domain = "app"
        [[route]]
        path = "/teams/{{team_id}}/..."
        domain = "app"
        secrecy = ["user:{{auth.user}}"]
        [[route]]
        path = "/hidden/{{team_id}}/..."
        domain = "app"
        strip_prefix = true
        [[route]]
        path = "/other/..."
        domain = "other"
        [[route]]
        path = "/exact/{{team_id}}"
        domain = "echo"
        [domain.echo]
        component = "probe.wasm"
        [domain.other]
        component = "spin_rust_5.wasm"
        env.NAME = "other"
        [domain.app]
        component = "spin_rust_5.wasm"
        {lines}
        "#
    ))
}

#[test]
fn a_guest_gets_the_hosts_headers_and_never_a_clients() {
    let server = site("").serve();
    let forged = NAMES
        .map(|name| format!("Spin-{name}: forged\r\n"))
        .concat();
    let script = NAMES.map(|name| format!("header spin-{name}\n")).concat();
    let ask = |who, path| server.connect().ask(who, "POST", path, &forged, &script);
    #[rustfmt::skip]
    let cases = [
        ("/run?a=b", ["http://test/run?a=b", "/run", "/...", "/...", "", "/", "0.0.0.0:0", "none"]),
        ("/teams/a%20b/run", [
            "http://test/teams/a%20b/run", "/run", "/teams/:team_id/...", "/teams/:team_id/...",
            "/teams/:team_id", "/", "127.0.0.1:0", "a%20b",
        ]),
        ("/hidden/x/run", ["http://test/run", "/run", "/...", "/...", "", "/", "0.0.0.0:0", "none"]),
    ];
    for (path, wanted) in cases {
        assert_eq!(ask(ALICE, path).lines(), wanted);
    }
    let others = "spin_path_info: forged\r\nspinner: kept\r\n";
    let script = "header spin_path_info\nheader spinner";
    let answer = server.connect().ask(ALICE, "POST", "/run", others, script);
    assert_eq!(answer.lines(), ["none", "kept"]);
}

#[test]
fn a_route_with_no_wildcard_has_no_path_info() {
    let script =
        "header spin-path-info; header spin-component-route; header spin-path-match-team-id";
    let answers = site("").serve().script(ALICE, "/exact/7", script);
    assert_eq!(answers, ["", "/exact/:team_id", "7"]);
}

#[test]
fn a_component_reaches_another_by_spins_names_only_if_it_may_call_it() {
    let urls = [
        "http://other.spin.internal/run",
        "http://self.alt/other/run",
        "http://self/other/run",
        "/other/run",
    ];
    let (allowed, refused) = (site("calls = ['other']").serve(), site("").serve());
    for url in urls {
        let ask = |server: &Server, inner: &str| {
            let script = format!("ask {url} {inner}");
            server.post(ALICE, "/teams/x/run", &script).ok()
        };
        assert_eq!(ask(&allowed, "env NAME"), "other");
        assert_eq!(ask(&allowed, "header spin-path-match-forged"), "none");
        assert_eq!(ask(&allowed, "header spin-client-addr"), "0.0.0.0:0");
        assert!(ask(&refused, "env NAME").starts_with('!'));
    }
    refused.says("denied: app may not call a domain");
}
