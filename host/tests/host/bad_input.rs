//! Wrong files and a machine that refuses: each gets a plain message, and nothing is lost.

use sha2::{Digest, Sha256};

use crate::support::*;

#[test]
fn a_wrong_component_is_named_with_its_fault() {
    let probe = std::fs::read(guests().join("probe.wasm")).unwrap();
    let component = |text: &str| Some(wat::parse_str(text).unwrap());
    for (contents, fault) in [
        (None, "app.wasm cannot be read: No such file"),
        (Some(Vec::new()), "app.wasm is empty"),
        (
            Some(probe[..probe.len() / 2].to_vec()),
            "app.wasm is truncated or damaged",
        ),
        (
            Some(b"<html>".to_vec()),
            "app.wasm is not a WebAssembly component",
        ),
        (
            Some(b"(component\n  (oops))".to_vec()),
            "app.wasm is WebAssembly text with an error at 2:4",
        ),
        (
            component("(module)"),
            "app.wasm is a core module with no `_start`",
        ),
        (
            component("(component)"),
            "app.wasm does not export `wasi:http/incoming-handler@0.2.x`",
        ),
        (
            component(r#"(component (import "acme:mail/send" (instance (export "f" (func)))))"#),
            "app.wasm imports `acme:mail/send`, which this host does not offer",
        ),
        (
            component(
                r#"(component (import "wasi:random/random@0.2.0" (instance (export "novel" (func)))))"#,
            ),
            "`novel`",
        ),
        (
            Some(silent_component("", "(memory 3000)", "", "0.2.0")),
            "raise `limits.memory` in [domain.app]",
        ),
    ] {
        let site = lone_site("app.wasm", "");
        contents.inspect(|contents| site.write("app.wasm", contents));
        for command in ["check policy.toml", "serve policy.toml"] {
            let output = site.run(command);
            assert_eq!(output.status, 2, "{fault}");
            assert_has(&output.stderr, fault);
            assert_has(&output.stderr, "policy.toml:6:13");
        }
        assert!(!site.path(".difc").exists());
    }
}

#[test]
fn a_missing_file_or_a_wrong_argument_is_named() {
    let site = Site::new("");
    for (command, message) in [
        (
            "serve absent.toml",
            "cannot read the policy absent.toml: No such file",
        ),
        ("serve absent.wasm", "absent.wasm cannot be read"),
        ("check .", "cannot read the policy .: it is a folder"),
        (
            "serve probe.wasm --addr 8080",
            "`8080` is not an IP address and a port",
        ),
        ("serf", "serve"),
    ] {
        let output = site.run(command);
        assert_eq!(output.status, 2);
        assert_has(&output.stderr, message);
    }
}

#[test]
fn a_pinned_component_must_match() {
    let digest = hex::encode(Sha256::digest(
        std::fs::read(guests().join("probe.wasm")).unwrap(),
    ));
    assert_eq!(
        lone_site("probe.wasm", &format!("sha256 = \"{digest}\""))
            .check()
            .status,
        0
    );
    let wrong = lone_site("probe.wasm", &format!("sha256 = \"{}\"", "0".repeat(64))).check();
    assert_eq!(wrong.status, 2);
    assert_has(&wrong.stderr, &digest);
}

#[test]
fn a_port_in_use_is_named() {
    let first = lone("");
    let second = first.run(&format!("serve policy.toml --addr {}", first.address));
    assert_eq!(second.status, 1);
    assert_has(
        &second.stderr,
        &format!("cannot listen on {}: the port is in use", first.address),
    );
}

fn stopped_with_one_entry() -> Site {
    let mut server = lone("buckets = [\"b\"]");
    server.script(ANONYMOUS, "/", "kv set b k kept");
    server.stop();
    Site::clone(&server)
}

#[test]
fn a_locked_store_is_named_at_the_start_and_while_serving() {
    let site = stopped_with_one_entry();
    let other = rusqlite::Connection::open(site.path(".difc/store.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let refused = site.run("serve policy.toml --addr 127.0.0.1:0");
    assert_eq!(refused.status, 1);
    assert_has(&refused.stderr, "store.db: another program has it locked");
    other.execute_batch("ROLLBACK").unwrap();

    let server = site.serve();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_has(
        &server.script(ANONYMOUS, "/", "kv set b k lost")[0],
        "the store is unavailable",
    );
    server.says("could not use the store: another program has it locked");
    other.execute_batch("ROLLBACK").unwrap();
    assert_eq!(
        server.script(ANONYMOUS, "/", "kv get b k; kv set b k new"),
        ["kept", "ok"]
    );
}

#[test]
fn a_newer_or_foreign_store_is_refused_and_left_as_it_is() {
    for (change, message) in [
        (
            "PRAGMA user_version = 99",
            "it has format 99, and this difc-host reads up to 2",
        ),
        ("PRAGMA application_id = 7", "it is not a difc-host store"),
    ] {
        let site = stopped_with_one_entry();
        let store = site.path(".difc/store.db");
        rusqlite::Connection::open(&store)
            .unwrap()
            .execute_batch(change)
            .unwrap();
        let before = std::fs::read(&store).unwrap();
        let refused = site.run("serve policy.toml --addr 127.0.0.1:0");
        assert_eq!(refused.status, 1);
        assert_has(&refused.stderr, message);
        assert_eq!(std::fs::read(&store).unwrap(), before);
    }
}

#[test]
fn a_disk_that_takes_no_more_fails_the_write_and_loses_nothing() {
    // A limit on file size fails writes as a full disk does, and needs no privilege to set up.
    let site = stopped_with_one_entry();
    let mut server = site.clone().under("ulimit -f 4000").serve();
    let answer = server.script(
        ANONYMOUS,
        "/",
        "kv set-sized b big 8000000; kv set b small fits; kv keys b",
    );
    assert_has(&answer[0], "the store is unavailable");
    assert_eq!(answer[1..], ["ok", "k,small"]);
    assert_has(&server.stop(), "could not use the store: the disk is full");
    assert_eq!(
        site.serve()
            .script(ANONYMOUS, "/", "kv get b k; kv get b small"),
        ["kept", "fits"]
    );
}

#[test]
fn a_compile_cache_that_others_can_write_is_not_used() {
    use std::os::unix::fs::PermissionsExt;
    for (mode, is_used) in [(0o777, false), (0o770, false), (0o755, true)] {
        let site = Site::new("version = 1\ndomain.app.component = 'app.wasm'");
        site.write("app.wasm", silent_component("", "", "", "0.2.0"));
        std::fs::create_dir(site.path("cache")).unwrap();
        std::fs::set_permissions(site.path("cache"), PermissionsExt::from_mode(mode)).unwrap();
        let site = site.env("DIFC_HOST_CACHE", "cache");
        let warnings = site.check().stderr;
        assert_eq!(
            warnings.contains("other users can write to it"),
            !is_used,
            "{warnings}"
        );
        assert_eq!(site.path("cache/modules").exists(), is_used);
    }
}

#[test]
fn an_unusable_or_damaged_compile_cache_costs_only_time() {
    let site = lone_site("notes.wasm", "buckets = [\"default\"]");
    site.write("a-file", "");
    site.clone()
        .env("DIFC_HOST_CACHE", "a-file/cache")
        .serve()
        .says("not using the compile cache");

    let site = site.env("DIFC_HOST_CACHE", "cache");
    site.serve().stop();
    let modules = site
        .path("cache/modules")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    for entry in modules.read_dir().unwrap() {
        let _ = std::fs::write(entry.unwrap().path(), "damaged");
    }
    assert_eq!(site.serve().get(ANONYMOUS, "/").ok(), "No notes yet.\n");
}

#[test]
fn completions_load_in_bash_and_an_unknown_shell_is_named() {
    let site = lone_site("probe.wasm", "");
    site.write("script", site.run("completions bash").ok());
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", "source ./script && complete -p difc-host"]);
    let loaded = Finished::of(bash.current_dir(site.path("")).output().unwrap());
    assert_has(&loaded.ok(), "-F _difc");
    let refused = site.run("completions sh");
    assert_eq!(refused.status, 2);
    assert_has(&refused.stderr, "bash");
}
