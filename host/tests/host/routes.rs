//! Finding a route, and who may use it.

use crate::support::*;

/// Each route gets a domain of its own, which knows its name from `env`.
fn serve(routes: &[(&str, &str)], rest: &str) -> Server {
    let table = |(name, keys): &(&str, &str)| {
        format!(
            "[[route]]\ndomain = \"{name}\"\n{keys}\n\
             [domain.{name}]\ncomponent = \"probe.wasm\"\nenv.NAME = \"{name}\"\nbuckets = [\"default\"]\n"
        )
    };
    Site::new(&format!(
        "{PREAMBLE}{}{rest}",
        routes.iter().map(table).collect::<String>()
    ))
    .serve()
}

#[test]
fn the_most_specific_route_wins_whatever_the_order() {
    let routes = [
        ("all", "path = \"/...\""),
        ("below", "path = \"/a/...\""),
        ("named", "path = \"/a/{x}\""),
        ("exact", "path = \"/a/b\""),
        ("accented", "path = \"/café\""),
        ("virtual", "path = \"/...\"\nhostname = \"Other.Example\""),
    ];
    let server = serve(&routes, "");
    for (path, domain) in [
        ("/", "all"),
        ("/ab", "all"),
        ("/a", "below"),
        ("/a/b/c", "below"),
        ("/a/c", "named"),
        ("/a/b", "exact"),
        ("/a/%62?q", "exact"),
        ("//a//b/", "exact"),
        ("/a/b%2Fc", "named"),
        ("/caf%C3%A9", "accented"),
    ] {
        assert_eq!(
            server.script(ANONYMOUS, path, "env NAME"),
            [domain],
            "{path}"
        );
    }
    let headers = "host: other.example:8080\r\nx-script: env NAME\r\n";
    assert_eq!(
        server
            .connect()
            .ask(ANONYMOUS, "GET", "/a/b", headers, "")
            .ok(),
        "virtual"
    );
}

#[test]
fn a_request_with_no_route_or_an_ambiguous_path_reaches_no_guest() {
    let server = serve(&[("app", "path = \"/app/...\"")], "");
    for (path, status) in [
        ("/other", 404),
        ("/app/../x", 400),
        ("/app/%2e%2E/x", 400),
        ("*", 400),
        ("/app/..x", 200),
    ] {
        assert_eq!(server.get(ANONYMOUS, path).status, status, "{path}");
    }
    for head in [
        "GET /app HTTP/1.1\r\n\r\n",
        "GET /app HTTP/1.1\r\nhost: a\r\nhost: b\r\n\r\n",
        "nonsense\r\n\r\n",
    ] {
        let mut client = server.connect();
        client.send_raw(head);
        assert_eq!(client.response().status, 400, "{head}");
    }
}

#[test]
fn strip_prefix_leaves_the_rest_of_the_path_and_the_query() {
    let server = serve(
        &[
            ("cut", "path = \"/cut/{id}/...\"\nstrip_prefix = true"),
            ("whole", "path = \"/whole/...\""),
        ],
        "",
    );
    for (path, seen) in [
        ("/cut/7/a%20b/?q=1", "/a%20b/?q=1"),
        ("/cut/7", "/"),
        ("/cut/7?q", "/?q"),
        ("/whole/a", "/whole/a"),
    ] {
        assert_eq!(server.get(ANONYMOUS, path).ok(), seen);
    }
}

#[test]
fn a_team_named_in_the_path_is_open_to_its_members_alone() {
    let server = serve(
        &[(
            "board",
            "path = \"/teams/{team}/...\"\nsecrecy = [\"team:{path.team}\"]",
        )],
        "",
    );
    let member = |name, groups| Who {
        user: Some(name),
        groups,
    };
    server.script(
        member("alice", "red, blue"),
        "/teams/red",
        "kv set default plan attack",
    );
    assert_eq!(
        server.script(member("bob", "red"), "/teams/red", "kv get default plan"),
        ["attack"]
    );
    assert_eq!(
        server.script(
            member("alice", "red, blue"),
            "/teams/blue",
            "kv get default plan"
        ),
        ["none"]
    );
    assert_eq!(server.get(member("eve", "blue"), "/teams/red").status, 403);
    assert_eq!(server.get(member("eve", "*"), "/teams/red").status, 403);
    assert_eq!(
        server.script(member("eve", "*"), "/teams/*", "kv get default plan"),
        ["none"]
    );
    assert_eq!(server.get(ANONYMOUS, "/teams/red").status, 401);
    assert_has(
        &server.says("the client does not accept team:red (rule 1)"),
        "put them in the group `red`",
    );
}

#[test]
fn a_route_with_roles_admits_their_users_and_groups() {
    let server = serve(
        &[(
            "admin",
            "path = \"/...\"\nroles = [\"hr\", \"ops\"]\nsecrecy = []",
        )],
        "[role.ops]\nusers = [\"alice\"]",
    );
    let statuses =
        [ANONYMOUS, BOB, user("hr"), ALICE, HANNAH].map(|who| server.get(who, "/").status);
    assert_eq!(statuses, [401, 403, 403, 200, 200]);
}

#[test]
fn each_connection_can_have_a_label_of_its_own_with_no_login() {
    let server = serve(
        &[("app", "path = \"/...\"\nsecrecy = [\"conn:{connection}\"]")],
        "[server]\naccepts = [\"conn:{connection}\"]",
    );
    server.edit("policy.toml", HEADER_LOGIN, "kind = 'accounts'");
    assert!(server.reload());
    let (mut first, mut second) = (server.connect(), server.connect());
    let count = |client: &mut Connection| {
        client
            .script(ANONYMOUS, "/", "kv add default n 1")
            .remove(0)
    };
    assert_eq!(
        [count(&mut first), count(&mut first), count(&mut second)],
        ["1", "2", "1"]
    );
}

#[test]
fn a_static_folder_is_served_under_its_routes_label() {
    let folders = "[[route]]\npath = \"/static/...\"\ndir = \"public\"\n\
                   [[route]]\npath = \"/hr/...\"\ndir = \"reports\"\nsecrecy = [\"payroll\"]\n";
    let site = Site::new(&format!(
        "{PREAMBLE}{folders}[domain.app]\ncomponent = \"probe.wasm\""
    ));
    site.write("public/site é.css", "body {}");
    site.write("public/docs/index.html", "<p>docs");
    site.write("reports/q1.txt", SALARY);
    let server = site.serve();

    let style = server.get(ANONYMOUS, "/static/site%20%C3%A9.css");
    assert_eq!(
        (style.header("content-type"), &*style.body),
        (Some("text/css"), "body {}")
    );
    assert_eq!(
        server.get(ANONYMOUS, "/static/docs").header("location"),
        Some("./docs/")
    );
    assert_eq!(server.get(ANONYMOUS, "/static/docs/").ok(), "<p>docs");
    for path in [
        "/static/absent",
        "/static/docs%2Findex.html",
        "/static/..%2freports/q1.txt",
        "/static/%2f..%2fpolicy.toml",
        "/static/a%00",
    ] {
        assert_eq!(server.get(ANONYMOUS, path).status, 404, "{path}");
    }
    assert_eq!(
        [ANONYMOUS, ALICE].map(|who| server.get(who, "/hr/q1.txt").status),
        [401, 403]
    );
    let report = server.get(HANNAH, "/hr/q1.txt");
    assert_eq!(
        (report.header("cache-control"), &*report.body),
        (Some("private, no-store"), SALARY)
    );
}

#[test]
fn a_guest_has_the_policys_environment_and_config_and_none_of_the_hosts() {
    let site = lone_site(
        "probe.wasm",
        "env = { GREETING = \"héllo {x}\" }\nconfig = { colour = \"red\" }",
    );
    let server = site.env("HOST_ONLY", "secret").serve();
    let answer = server.script(
        ANONYMOUS,
        "/",
        "env; env GREETING; config colour; config absent; config; stdin",
    );
    assert_eq!(
        answer,
        [
            "GREETING",
            "héllo {x}",
            "red",
            "none",
            r#"[("colour", "red")]"#,
            ""
        ]
    );
}

#[test]
fn a_bare_component_is_public_with_a_default_bucket_and_nothing_else() {
    let site = Site::new("");
    let peer = Peer::start();
    let script = format!(
        "kv add default n 1; kv get other k; file mounts; http GET {}/",
        peer.url
    );
    for count in ["1", "2"] {
        let answer = site
            .serve_with("probe.wasm")
            .script(ANONYMOUS, "/any/path", &script);
        assert_eq!(
            answer,
            [
                count,
                "!Error::AccessDenied",
                "",
                "!ErrorCode::HttpRequestDenied"
            ]
        );
    }
}

#[test]
fn the_policy_chooses_the_address_the_store_and_the_audit_log() {
    let tables = "buckets = [\"b\"]\n[server]\naddr = \"localhost:0\"\n[store]\nurl = \"sqlite:var/é.db\"\n[audit]\npath = \"log/a.jsonl\"";
    let mut server = lone(tables);
    server.script(ANONYMOUS, "/", "kv set b k v; tcp connect 127.0.0.1:9");
    server.stop();
    assert!(server.path("var/é.db").exists() && !server.path(".difc").exists());
    assert_has(&server.read("log/a.jsonl"), "may not open a socket");
}

#[test]
fn build_runs_only_when_asked_for() {
    let site = lone_site("built.wasm", "build = \"cp probe.wasm built.wasm\"");
    assert_has(&site.run("serve policy.toml").stderr, "`--build` runs");
    assert_eq!(
        site.serve_with("policy.toml --build")
            .get(ANONYMOUS, "/x")
            .ok(),
        "/x"
    );
    let failed = lone_site("built.wasm", "build = \"exit 3\"").run("serve policy.toml --build");
    assert_eq!(failed.status, 1);
    assert_has(
        &failed.stderr,
        "the `build` of [domain.app] failed: exit status: 3",
    );
}
