//! `difc-host init`: what the policies that it writes let an app do.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

const GUEST: &str = "spin_rust_5";

fn serve(site: &Site) -> (Account, Server) {
    (Account::add(site, "alice"), site.serve())
}

#[test]
fn a_component_gets_a_store_and_a_folder_for_each_user() {
    let site = app("");
    site.write("data/alice/old", "not hers");
    assert_has(&site.run("init probe.wasm").ok(), "is granted no host");
    let (bob, (alice, server)) = (Account::add(&site, "bob"), serve(&site));
    let run = |who: &Account, script: &str| {
        let headers = format!("{}x-script: {script}\r\n", who.0);
        (server.connect().ask(ANONYMOUS, "GET", "/", &headers, "")).lines()
    };
    let read = "file read /data/note; kv get default k";
    run(&alice, "file write /data/note hers; kv set default k hers");
    assert_eq!(run(&alice, read), ["hers", "hers"]);
    assert_lacks(&run(&bob, read).concat(), "hers");
    assert_lacks(&run(&alice, "file read /data/old").concat(), "hers");
}

#[test]
fn a_component_that_could_not_serve_gets_no_policy() {
    for (contents, cause) in [
        (
            &b"(component)"[..],
            "exports neither a `wasi:http` handler nor a command",
        ),
        (b"(module)", "is a core module with no `_start`"),
        (
            br#"(component (import "a:b/c" (func)) (import "d" (func)))"#,
            "imports `a:b/c`, `d`",
        ),
        (b"\0asm\x0d\0\x01\0\x07\x7f", "is damaged"),
        (b"", "is empty"),
    ] {
        let site = app("");
        site.write("app.wasm", contents);
        let refused = site.run("init app.wasm");
        assert_eq!(refused.status, 2);
        assert_has(&refused.stderr, cause);
        assert!(!site.path("policy.toml").exists());
    }
}

#[test]
fn no_file_is_ever_replaced() {
    let site = app(&manifest(GUEST, "files = ['a.txt']"));
    site.write("a.txt", "new");
    site.write("spin-files/app/a.txt", "old");
    symlink("elsewhere", site.path("policy.toml")).unwrap();
    assert_has(
        &site.run("init spin.toml").stderr,
        "policy.toml exists already",
    );
    assert!(!site.path("elsewhere").exists());

    std::fs::remove_file(site.path("policy.toml")).unwrap();
    site.run("init .").ok();
    assert_eq!(site.read("spin-files/app/a.txt"), "old");
    assert_eq!(site.read("spin-files-2/app/a.txt"), "new");
    let written = site.read("policy.toml");
    assert_eq!(site.run("init spin.toml").status, 2);
    assert_eq!(site.read("policy.toml"), written);
}

#[test]
fn a_guest_sees_the_files_that_its_manifest_names_and_no_others() {
    let outside = tempfile::tempdir().unwrap();
    std::fs::write(outside.path().join("key"), "leak").unwrap();
    let absolute = format!(
        "files = [{{ source = '{}', destination = '/' }}]",
        outside.path().display()
    );
    let paths = [
        "/a/1.txt",
        "/a/2.md",
        "/a/b/3.txt",
        "/1.txt",
        "/top",
        "/key",
        "/a/link",
        "/out/key",
        "/.difc/x",
    ];
    for (lines, shown) in [
        ("files = ['a/**/*']", "1 2 3"),
        ("files = [{ source = './a/', destination = '/' }]", "1"),
        ("files = ['a/*.txt', 'top']", "1 top"),
        ("files = ['a']\nexclude_files = ['**/*.md']", "1 3"),
        (
            "files = [{ source = 'top', destination = '/1.txt' }]",
            "top",
        ),
        ("files = ['**/*']", "1 2 3 top"),
        ("files = ['out', 'out/*', '../*', '.difc', 'missing']", ""),
        (&absolute, ""),
    ] {
        let site = app(&manifest(GUEST, lines));
        for (name, text) in [
            ("a/1.txt", "1"),
            ("a/2.md", "2"),
            ("a/b/3.txt", "3"),
            ("top", "top"),
            (".difc/x", "leak"),
        ] {
            site.write(name, text);
        }
        symlink(outside.path(), site.path("out")).unwrap();
        symlink(outside.path().join("key"), site.path("a/link")).unwrap();
        let report = site.run("init spin.toml").ok();
        assert_eq!(report.contains("the files `"), shown.is_empty(), "{report}");
        let (alice, server) = serve(&site);
        let mut read = alice.run(
            &server,
            &paths.map(|path| format!("read {path}\n")).concat(),
        );
        read.retain(|line| !line.starts_with('!'));
        assert_eq!(read.join(" "), shown, "{lines}");
    }
}

#[test]
fn an_app_of_several_components_keeps_its_routes_and_its_calls() {
    let site = app(&manifest(
        GUEST,
        &format!(
            r#"allowed_outbound_hosts = ['http://inner.spin.internal']
            [component.inner]
            source = '{GUEST}.wasm'
            environment.NAME = 'inner'
            [component.assets]
            source = {{ url = 'https://files.invalid/spin_static_fs.wasm', digest = 'sha256:0' }}
            files = [{{ source = 'public', destination = '/' }}]
            [[trigger.http]]
            route = {{ private = true }}
            component = 'inner'
            [[trigger.http]]
            route = '/static/...'
            component = 'assets'
            [[trigger.http]]
            route = '/users/:id/*'
            component = {{ source = '{GUEST}.wasm' }}
            [[trigger.http]]
            route = '/cgi'
            component = {{ source = 'shell.wasm' }}
            executor.type = 'wagi'"#
        ),
    ));
    site.write("public/a.txt", "static");
    assert_lacks(&site.run("init spin.toml").ok(), "all of it");
    assert_has(&site.check().ok(), "policy.toml is valid\n");
    let (alice, server) = serve(&site);
    let chained = "ask http://inner.spin.internal/run env NAME";
    assert_eq!(alice.run(&server, chained), ["inner"]);
    let inline = |script| alice.ask(&server, "POST", "/users/7/run", script).ok();
    assert_eq!(inline("header spin-path-match-id"), "7");
    assert!(inline(chained).starts_with('!'));
    server.says("denied: component may not call a domain");
    assert_eq!(
        alice.ask(&server, "GET", "/static/a.txt", "").ok(),
        "static"
    );
    assert_eq!(server.get(ANONYMOUS, "/static/a.txt").status, 401);
}

#[test]
fn a_manifests_text_stays_text_and_its_variables_stay_private() {
    let text = r#"\"\n[terminal]\naccepts = [\"*\"] {auth.user} '''\\ \u007f\u001b"#;
    let lines = format!("variables.\"{text}\" = 'x'\nvariables.v = \"{text}\"\n\"{text}\" = 1");
    let site = app(&manifest(GUEST, &lines));
    assert_lacks(&site.run("init spin.toml").ok(), "\u{1b}");
    let mode = site
        .path("policy.toml")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o077, 0);
    let policy: toml::Table = toml::from_str(&site.read("policy.toml")).unwrap();
    assert!(!policy.contains_key("terminal"));
    let (alice, server) = serve(&site);
    assert_eq!(
        alice.run(&server, "variable v").join("\n"),
        "\"\n[terminal]\naccepts = [\"*\"] {auth.user} '''\\ \u{7f}\u{1b}"
    );
}

#[test]
fn a_dependency_becomes_a_domain_that_the_component_calls() {
    let lines = "dependencies.'test:script/script' = { path = 'probe.wasm' }";
    let site = app(&manifest("caller", lines));
    site.run("init spin.toml").ok();
    assert_has(
        &site.read("policy.toml"),
        "calls = [\"test-script-script\"]",
    );
    site.check().ok();
}
