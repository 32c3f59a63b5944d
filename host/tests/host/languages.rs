//! `difc-host new`, and the SDKs and typed calls of other languages.

use difc_host::Table;

use crate::support::embedded::*;
use crate::support::*;

/// The functions of the pipeline guests' `checks.py` and `checks.js`.
const SDK_CHECKS: [&str; 10] = [
    "labels",
    "privileges",
    "endpoints",
    "cells",
    "seals",
    "mailboxes",
    "children",
    "buckets",
    "databases",
    "checkpoint",
];

/// With the toolchains that `scripts/setup` installs.
pub fn workshop() -> Site {
    let tools = repository().join("target/tools");
    let path = format!(
        "{0}/python/bin:{0}/node/node_modules/.bin:{1}",
        tools.display(),
        std::env::var("PATH").unwrap()
    );
    Site::new("")
        .env("PATH", &path)
        .env("CARGO_NET_OFFLINE", "true")
}

fn makes_builds_and_serves(language: &str) {
    let site = workshop();
    let made = site.run(&format!("new my-app --lang {language}"));
    assert_eq!((made.status, &*made.stderr), (0, ""));
    let server = site.serve_with("my-app/policy.toml --build");
    assert_eq!(server.post(ALICE, "/", "buy a ring").ok(), "buy a ring\n");
    assert_eq!(server.get(BOB, "/").ok(), "");
    let long = "é".repeat(10_000);
    assert_eq!(
        server.post(ALICE, "/", &long).ok(),
        format!("buy a ring\n{long}\n")
    );
    assert_eq!(server.get(ANONYMOUS, "/").status, 401);
    assert_lacks(&server.terminal(), "warning");
}

#[test]
fn a_new_rust_project_builds_and_serves() {
    makes_builds_and_serves("rust");
}

#[test]
fn a_new_c_project_builds_and_serves() {
    makes_builds_and_serves("c");
}

#[test]
fn a_new_go_project_builds_and_serves() {
    makes_builds_and_serves("go");
}

#[test]
fn a_missing_toolchain_gets_the_command_that_installs_it() {
    let site = Site::new("").under("mkdir -p bin; ln -sf /bin/sh bin/; PATH=$PWD/bin");
    for (language, command) in [
        ("rust", "rustup"),
        ("python", "install python3"),
        ("js", "install nodejs"),
        ("c", "install clang"),
        ("go", "install golang"),
    ] {
        let made = site.run(&format!("new {language} --lang {language}"));
        let served = site.run(&format!("serve {language}/policy.toml --build"));
        assert_eq!([made.status, served.status], [0, 1]);
        assert_has(&made.stderr, command);
        assert_has(&served.stderr, command);
    }
}

#[test]
fn new_writes_over_nothing() {
    let site = workshop();
    site.write("mine/policy.toml", "mine");
    for (folder, cause) in [("mine", "is not empty"), ("mine/policy.toml", "cannot use")] {
        let refused = site.run(&format!("new {folder} --lang c"));
        assert_eq!(refused.status, 2);
        assert_has(&refused.stderr, cause);
    }
    assert_eq!(site.read("mine/policy.toml"), "mine");
    assert_has(
        &site.run("new other --lang cobol").stderr,
        "rust, python, js, c, go",
    );
}

#[test]
fn three_languages_call_each_other_and_each_uses_its_sdk() {
    block_on(async {
        let (policy, folder) = policy();
        std::fs::create_dir(folder.path().join("migrations")).unwrap();
        let schema = "CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT UNIQUE, value)";
        std::fs::write(folder.path().join("migrations/1.sql"), schema).unwrap();
        let database = Table::new().set("migrations", "migrations");
        let files = Table::new()
            .set("host", "files")
            .set("guest", "/files")
            .set("secrecy", ["t"])
            .set("file_labels", true)
            .set("writable", true);
        let mut policy = policy
            .tag("u", "")
            .named("mailbox", "jobs", Table::new().set("secrecy", ["t"]))
            .named("database", "default", database)
            .named("mount", "files", files);
        for (name, calls) in [("python", &["js"][..]), ("js", &["c"]), ("c", &[])] {
            let stage = domain(&format!("pipeline-{name}"))
                .set("calls", calls)
                .set("spawns", if name == "python" { calls } else { &[] })
                .set("buckets", ["default"])
                .set("databases", ["default"])
                .set("repeat_random", true)
                .set("declassify", ["t"])
                .set("sends", ["jobs"])
                .set("receives", ["jobs"])
                .set("mounts", ["files"]);
            policy = policy.named("domain", name, stage);
        }
        let host = quietly(policy).start().await.unwrap();
        let call = |domain, export| {
            host.call(domain, export)
                .label("t".parse::<difc_host::Tag>().unwrap())
        };
        let summary: String = call("python", "summarise")
            .typed(("one größer 日本",))
            .await
            .unwrap();
        assert_eq!(summary, "one=3 größer=8 日本=6");
        for name in ["python", "js", "c"] {
            let report: String = call(name, "test:pipeline/sdk#use-it")
                .typed((name,))
                .await
                .unwrap();
            let denial = format!(
                "rule 3: {name} may not change its label: it has no clearance for u (rule 3)"
            );
            assert_eq!(
                report,
                format!(r#"t|{{"from":"{name}"}} at t|no more|t,u|{denial}|public"#)
            );
        }
        let mut failures = Vec::new();
        for (name, check) in SDK_CHECKS
            .iter()
            .flat_map(|check| [("python", check), ("js", check)])
        {
            let outcome = call(name, "test:pipeline/checks#run-check")
                .typed((check,))
                .await;
            match outcome.map_err(|error| error.to_string()) {
                Ok::<String, _>(text) if text == "ok" => {}
                Ok(why) | Err(why) => failures.push(format!("{name}, {check}: {why}")),
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    });
}
