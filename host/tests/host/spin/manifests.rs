//! `difc-host init`: how it reads a manifest, and what it says of the parts that it leaves out.

use super::*;

/// The component is not built yet, so nothing is compiled.
fn unbuilt(lines: &str) -> String {
    manifest("unbuilt", &format!("build.command = 'make'\n{lines}"))
}

/// The report, and the policy.
fn init(manifest: impl AsRef<[u8]>, arguments: &str) -> (String, String) {
    let site = app("");
    site.write("spin.toml", manifest);
    let report = site.run(&format!("init spin.toml {arguments}")).ok();
    site.run("check policy.toml --policy-only").ok();
    (report, site.read("policy.toml"))
}

fn table(policy: &str, name: &str) -> toml::Table {
    let mut policy: toml::Table = toml::from_str(policy).unwrap();
    policy
        .remove(name)
        .map(|own| own.try_into().unwrap())
        .unwrap_or_default()
}

#[test]
fn each_part_that_is_left_out_is_named() {
    let route = |route: &str, lines: &str| format!("[[trigger.http]]\nroute = '{route}'\n{lines}");
    let other = |source: &str| {
        route(
            "/b",
            &format!("component = 'b'\n[component.b]\nsource = {source}"),
        )
    };
    for (lines, loss) in [
        (
            "ai_models = ['llama2-chat']".to_owned(),
            "`app`: the key `ai_models`",
        ),
        (
            "allowed_outbound_hosts = ['redis://a.invalid']".into(),
            "no interface for redis",
        ),
        (
            "allowed_outbound_hosts = ['https://*:*']".into(),
            "add each with `--trust-host URL`",
        ),
        (
            "allowed_outbound_hosts = ['a.invalid']".into(),
            "it has no scheme",
        ),
        (
            "variables.a = '{{ b }}'\n[variables]\nb.required = true".into(),
            "`--variable b=VALUE`",
        ),
        ("variables.a = '{{ b }}'".into(), "does not declare `b`"),
        ("variables.a = '{{ b'".into(), "is never closed"),
        (
            "[[trigger.redis]]\ncomponent = 'app'".into(),
            "the `redis` triggers",
        ),
        (
            "[component.b]\nsource = 'b.wasm'".into(),
            "no route or other component leads to it",
        ),
        (route("/_difc/x", "component = 'app'"), "the host's own"),
        (route("/a/*/b", "component = 'app'"), "the route `/a/*/b`"),
        (
            route("app/*", "component = 'app'"),
            "a later route matches the same requests",
        ),
        (route("/b", "static_response.body = 'x'"), "static_response"),
        (
            route(
                "/b",
                "component = 'app'\ndependencies.middleware = [{ path = 'a.wasm' }]",
            ),
            "it has middleware",
        ),
        (route("/b", "component = 'b'"), "there is no such component"),
        (other("'b.wasm'"), "b.wasm does not exist"),
        (other("'spin.toml'"), "spin.toml is not WebAssembly"),
        (
            other("'b.wasm'\nsqlite_databases = ['../x']"),
            "`../x` is not a name",
        ),
        (
            other("{ url = 'https://a.invalid/b' }"),
            "download https://a.invalid/b as b.wasm",
        ),
    ] {
        let (report, policy) = init(unbuilt(&lines), "");
        assert_has(&report, loss);
        assert_has(&policy, loss);
        assert_eq!(policy.matches("[[route]]").count(), 1, "{policy}");
    }
    assert_lacks(
        &init(unbuilt("description = 'x'\nai_models = []"), "").0,
        "Not carried",
    );
}

#[test]
fn only_a_host_that_the_operator_trusts_accepts_a_tag() {
    let hosts = "allowed_outbound_hosts = ['https://A.invalid/', '*://b.invalid:443', \
                 'https://*.c.invalid', 'http://localhost:8000..8010']";
    let networks = |arguments| {
        let networks = table(&init(unbuilt(hosts), arguments).1, "network");
        let keys = |own: &toml::Value| own.as_table().unwrap().len();
        Vec::from_iter(
            networks
                .values()
                .map(|own| (own["urls"][0].as_str().unwrap().to_owned(), keys(own))),
        )
    };
    let (a, b) = (
        "https://a.invalid".to_owned(),
        "https://b.invalid".to_owned(),
    );
    assert_eq!(networks(""), [(a.clone(), 1), (b.clone(), 1)]);
    assert_eq!(
        networks(
            "--trust-host https://b.invalid --trust-host https://x.c.invalid --trust-host http://localhost:8009"
        ),
        [
            (a, 1),
            (b, 3),
            ("http://localhost:8009".into(), 4),
            ("https://x.c.invalid".into(), 3)
        ]
    );
    for url in [
        "https://xc.invalid",
        "http://a.invalid",
        "https://a.invalid:444",
        "http://localhost:8010",
    ] {
        let refused = app(&unbuilt(hosts)).run(&format!("init spin.toml --trust-host {url}"));
        assert_has(
            &refused.stderr,
            &format!("no component's `allowed_outbound_hosts` allows {url}"),
        );
    }
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved_and_in_either_version() {
    let clean = unbuilt(
        "key_value_stores = ['default']\nvariables.a = '''\nb\nc'''\nallowed_http_hosts = ['a.invalid']",
    );
    let wanted = init(&clean, "");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    assert_eq!(init(&windows, ""), wanted);
    assert_eq!(
        init(
            Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)),
            ""
        ),
        wanted
    );
    let first = r#"spin_manifest_version = "1"
        name = "test"
        trigger = { type = "http", base = "/app" }
        [[component]]
        id = "app"
        source = "unbuilt.wasm"
        key_value_stores = ["default"]
        allowed_http_hosts = ["a.invalid"]
        config.a = "b\nc"
        trigger.route = "/..."
        build.command = "make""#;
    assert_eq!(init(first, ""), wanted);
}

#[test]
fn a_bad_manifest_gets_its_cause_and_no_policy() {
    let good = unbuilt("sqlite_databases = ['default']");
    for (manifest, arguments, cause) in [
        (String::new(), "", "it has no `spin_manifest_version`"),
        (good.replace("= 2", "= 3"), "", "its version is 3"),
        (good.replace("name = 'test'", "name = 'test"), "", "line 3"),
        (
            good.replace("['default']", "'default'"),
            "",
            "expected a sequence",
        ),
        (
            good.replace("trigger.http", "trigger.cron"),
            "",
            "has no route to a component",
        ),
        (
            good.replace("'unbuilt.wasm'", "{ path = 'a', digest = 'sha256:x' }"),
            "",
            "nothing was written",
        ),
        (" ".repeat(5 << 20), "", "larger than the limit of 4 MiB"),
        (
            good.clone(),
            "--variable a=b",
            "the manifest has no variable `a`",
        ),
        (
            good.clone(),
            "--trust-host https://a.invalid/x",
            "a scheme, a host and a port",
        ),
    ] {
        let site = app(&manifest);
        let refused = site.run(&format!("init spin.toml {arguments}"));
        assert_eq!(refused.status, 2, "{cause}");
        assert_has(&refused.stderr, cause);
        assert!(!site.path("policy.toml").exists() && !site.path("migrations").exists());
    }
}

#[test]
fn a_build_runs_in_its_own_folder_and_makes_a_component() {
    let site = app(&manifest(
        "it is/wasm32-wasip1/app",
        "build.workdir = 'it is'\n\
         build.command = ['echo cargo build --target wasm32-wasip1 >log', 'mkdir wasm32-wasip1', 'cp ../spin_rust_5.wasm wasm32-wasip1/app.wasm']",
    ));
    site.write("it is/log", "");
    assert_has(
        &site.run("init spin.toml").ok(),
        "serve policy.toml --build",
    );
    assert_eq!(site.read("it is/log"), "");
    site.serve_with("policy.toml --build");
    assert_eq!(
        site.read("it is/log"),
        "cargo build --target wasm32-wasip2\n"
    );
}
