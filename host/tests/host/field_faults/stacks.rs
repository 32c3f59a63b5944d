//! Programs whose calls nest deeply.

use crate::support::*;

/// 100,000 calls take a few MiB.
const NESTS: &str = "(memory (export \"memory\") 1) (func $nest (param i32) (result i32)
    (if (result i32) (local.get 0)
      (then (i32.xor (call $nest (i32.sub (local.get 0) (i32.const 1))) (local.get 0)))
      (else (i32.const 0))))";
const DEEPLY: &str = "(i32.store (i32.const 0) (call $nest (i32.const 100000)))";

#[test]
fn a_trap_names_the_limit_and_raising_it_takes_a_restart() {
    let site = lone_site("app.wasm", "");
    site.write("app.wasm", silent_component("", NESTS, DEEPLY, "0.2.0"));
    let server = site.serve();
    assert_eq!(server.get(ANONYMOUS, "/").status, 500);
    server.says("nested too deeply (`limits.stack`)");

    site.write(
        "policy.toml",
        site.read("policy.toml") + "limits.stack = '8MiB'",
    );
    assert!(!server.reload());
    server.says("raising it takes a restart");
    drop(server);
    let server = site.serve();
    server.get(ANONYMOUS, "/");
    assert_has(&server.says("failed: "), "returned without a response");
}

#[test]
fn a_program_with_no_policy_has_the_stack_of_a_native_one() {
    let site = Site::new("");
    site.write(
        "deep.wat",
        format!("(module {NESTS} (func (export \"_start\") {DEEPLY}))"),
    );
    site.run("run deep.wat").ok();
    site.edit("deep.wat", "100000", "100000000");
    assert_has(&site.run("run deep.wat").stderr, "`limits.stack`");
}
