//! Imports that the host does not offer.

use super::*;

/// A command that calls `f` of `interface`, which has `types` and the type `ty`. It succeeds if the
/// result is an error whose case has the number `case`.
fn command(interface: &str, types: &str, result: &str, case: u8) -> String {
    format!(
        r#"(component
          (import "wasi:io/poll@0.2.0" (instance $poll (export "pollable" (type (sub resource)))))
          (alias export $poll "pollable" (type $pollable))
          (import "{interface}" (instance $stub
            (alias outer 1 $pollable (type $shared))
            (export "pollable" (type (eq $shared)))
            (export "own-resource" (type (sub resource)))
            {types}
            (export "f" (func (result {result})))))
          (core module $heap
            (memory (export "memory") 1)
            (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024))
          (core instance $heap (instantiate $heap))
          (alias core export $heap "memory" (core memory $memory))
          (core func $f (canon lower (func $stub "f") (memory $memory) (realloc (core func $heap "realloc"))))
          (core module $app
            (import "host" "f" (func $f (param i32)))
            (import "host" "memory" (memory 1))
            (func (export "run") (result i32)
              (call $f (i32.const 0))
              (i32.or
                (i32.ne (i32.load8_u (i32.const 0)) (i32.const 1))
                (i32.ne (i32.load8_u (i32.const 4)) (i32.const {case})))))
          (core instance $app (instantiate $app
            (with "host" (instance (export "f" (func $f)) (export "memory" (memory $memory))))))
          (func $run (result (result)) (canon lift (core func $app "run")))
          (instance $run (export "run" (func $run)))
          (export "wasi:cli/run@0.2.0" (instance $run)))"#
    )
}

fn with_error(interface: &str, error: &str, case: u8) -> String {
    let types = format!(r#"(type $own {error}) (export "error" (type $error (eq $own)))"#);
    command(interface, &types, "(result u32 (error $error))", case)
}

fn run(component: &str) -> Finished {
    let site = Site::new("");
    site.write("app.wat", component);
    site.run("run app.wat")
}

fn importing(names: &[&str]) -> String {
    let import = |name: &&str| format!(r#"(import "{name}" (instance (export "f" (func))))"#);
    format!(
        "(component {})",
        String::from_iter(names.iter().map(import))
    )
}

#[test]
fn a_stub_returns_the_case_of_its_own_error_that_fits() {
    for (interface, error, case) in [
        (
            "spin:redis/redis@9.0.0",
            r#"(variant (case "invalid-address") (case "other" string))"#,
            1,
        ),
        (
            "fermyon:spin/redis",
            r#"(enum "success" "too-many" "error")"#,
            2,
        ),
        (
            "wasi:keyvalue/store@0.2.0-draft3",
            r#"(variant (case "other" u32) (case "access-denied"))"#,
            1,
        ),
        (
            "wasi:cli/environment@0.1.0",
            r#"(variant (case "a") (case "other" (option string)))"#,
            1,
        ),
    ] {
        let finished = run(&with_error(interface, error, case));
        assert_eq!(finished.status, 0, "{}", finished.stderr);
        assert_has(
            &finished.stderr,
            &format!("may not call an import ({interface}#f)"),
        );
        assert_has(&finished.stderr, "15");
        assert_eq!(run(&with_error(interface, error, 0)).status, 1);
    }
}

#[test]
fn a_stub_with_no_fitting_error_traps_and_says_why() {
    for component in [
        with_error("spin:mqtt/mqtt@3.0.0", r#"(enum "success" "too-many")"#, 0),
        command("spin:mqtt/mqtt@3.0.0", "", "(tuple u32 u32)", 0),
    ] {
        let finished = run(&component);
        assert!(finished.status > 1, "{}", finished.stderr);
        assert_has(
            &finished.stderr,
            "spin:mqtt/mqtt@3.0.0#f: app may not call an import",
        );
    }
}

#[test]
fn which_stub_a_labelled_guest_called_is_labelled() {
    // The second function is async.
    for (guest, interface) in [
        ("spin_rust_5.wasm", "fermyon:spin/redis@2.0.0"),
        ("spin_rust_7.wasm", "spin:redis/redis@3.0.0"),
    ] {
        let mut server = personal_site(guest, "").serve();
        let answer = server.post(ALICE, "/run", "redis redis://cache.invalid");
        assert_has(&answer.ok(), "this host does not offer its interface");
        assert_lacks(&server.says("may not call an import"), "redis");
        server.stop();
        let shown = server.run("audit policy.toml --show user:alice").ok();
        assert_has(&shown, &format!("{interface}#[static]connection.open"));
    }
}

#[test]
fn every_import_that_is_not_offered_is_named_before_anything_is_compiled() {
    let policy =
        "version = 1\ndomain.first.component = 'first.wat'\ndomain.second.component = 'second.wat'";
    let site = Site::new(policy).env("DIFC_HOST_CACHE", "cache");
    site.write(
        "first.wat",
        importing(&["wasi:nn/graph@0.2.0", "fermyon:spin/llm@2.0.0"]),
    );
    site.write(
        "second.wat",
        importing(&[
            "acme:a/b",
            "spin:x/y",
            "difc:host/labels@9.0.0",
            "wasix:c/d",
        ]),
    );
    let refused = site.check();
    assert_eq!(refused.status, 2);
    assert_has(
        &refused.stderr,
        "denied: `wasi:nn/graph@0.2.0`, `fermyon:spin/llm@2.0.0`\n",
    );
    assert_has(
        &refused.stderr,
        "imports `acme:a/b`, `difc:host/labels@9.0.0` (only 0.1.0 here), `wasix:c/d`, which this host does not offer",
    );
    assert_lacks(&refused.stderr, "Compiled");

    site.write("second.wat", importing(&["spin:x/y"]));
    assert_has(
        &site.check().ok(),
        "  spin:x/y: this host does not offer it",
    );
}

#[test]
fn an_interface_that_the_policy_provides_is_no_stub() {
    let callee = r#"(component
        (core module $m (func (export "f")))
        (core instance $m (instantiate $m))
        (func $f (canon lift (core func $m "f")))
        (instance $i (export "f" (func $f)))
        (export "wasi:logging/logging@0.1.5" (instance $i)))"#;
    for (lines, is_stub) in [
        ("", true),
        ("calls = ['logger']", false),
        ("functions = ['f']\n[function.f]", false),
    ] {
        let site = Site::new(&format!(
            "version = 1\n[domain.logger]\ncomponent = 'logger.wat'\n[domain.app]\ncomponent = 'app.wat'\n{lines}"
        ));
        site.write("logger.wat", callee);
        site.write("app.wat", importing(&["wasi:logging/logging@0.1.0"]));
        assert_eq!(
            site.check().ok().contains("does not offer"),
            is_stub,
            "{lines}"
        );
    }
}
