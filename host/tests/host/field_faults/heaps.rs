//! Guests that use GC objects or exceptions, which Wasmtime keeps in a heap of their own.
//!
//! These guests never answer. One that "returned without a response" has passed its own checks.

use crate::support::*;

const RETURNED: &str = "returned without a response";

fn serve(lines: &str, fields: &str, body: &str) -> Server {
    let site = lone_site("app.wasm", lines);
    site.write(
        "app.wasm",
        silent_component("", &format!("(memory 1) {fields}"), body, "0.2.0"),
    );
    site.serve()
}

#[test]
fn cycles_are_collected_and_live_objects_count_against_the_memory_limit() {
    let types = "(type $bytes (array i8)) (type $node (struct (field (mut (ref null $node))) (field (ref $bytes))))";
    // Each of 1,000 nodes has 64 KiB, and points to itself or to the one before it.
    let nodes = |next| {
        let body = format!(
            "(local $made i32) (local $last (ref null $node)) (local $new (ref null $node))
            (loop
              (local.set $new (struct.new $node (ref.null $node) (array.new_default $bytes (i32.const 65536))))
              (struct.set $node 0 (local.get $new) (local.get {next}))
              (local.set $last (local.get $new))
              (br_if 0 (i32.lt_u (local.tee $made (i32.add (local.get $made) (i32.const 1))) (i32.const 1000))))"
        );
        let server = serve("limits.memory = '8MiB'", types, &body);
        server.get(ANONYMOUS, "/");
        server.says("failed: ")
    };
    assert_has(&nodes("$new"), RETURNED);
    assert_has(&nodes("$last"), "(`limits.memory`)");
}

#[test]
fn a_heap_takes_no_slot_of_its_own() {
    let throw = "(block $caught (try_table (catch_all $caught) (throw $oops)) unreachable)";
    let server = serve("[server]\nmax_instances = 1", "(tag $oops)", throw);
    assert_eq!(server.get(ANONYMOUS, "/").status, 500);
    server.says(RETURNED);
}

#[test]
fn a_guest_whose_objects_change_is_never_captured() {
    let fields = "(type $cell (struct (field (mut i32)))) (global $cell (ref $cell) (struct.new_default $cell))";
    let count = "(struct.set $cell 0 (global.get $cell) (i32.add (struct.get $cell 0 (global.get $cell)) (i32.const 1)))
        (if (i32.eq (struct.get $cell 0 (global.get $cell)) (i32.const 3)) (then unreachable))";
    let server = serve(&format!("reuse = 'label'\n{PARK_AT_ONCE}"), fields, count);
    assert_has(&server.terminal(), "cannot be captured");
    (0..3).for_each(|_| drop(server.get(ANONYMOUS, "/")));
    server.says("`unreachable`");
}

#[test]
fn a_heap_does_not_tell_a_guest_whether_it_was_parked() {
    let fields = "(type $bytes (array i8)) (type $constant (struct (field i32)))
        (global $seven (ref $constant) (struct.new $constant (i32.const 7))) (global $turn (mut i32) (i32.const 0))";
    // The first request leaves 2 MiB of garbage. The second traps in one way if 7 MiB are still free,
    // and in another if they are not.
    let body =
        "(if (i32.ne (struct.get $constant 0 (global.get $seven)) (i32.const 7)) (then return))
        (global.set $turn (i32.add (global.get $turn) (i32.const 1)))
        (if (i32.eq (global.get $turn) (i32.const 1))
          (then (drop (array.new_default $bytes (i32.const 0x200000))) return))
        (if (i32.lt_s (memory.grow (i32.const 112)) (i32.const 0)) (then unreachable))
        (drop (i32.div_u (i32.const 1) (i32.const 0)))";
    for parking in ["", PARK_AT_ONCE] {
        let server = serve(
            &format!("reuse = 'label'\nlimits.memory = '8MiB'\n{parking}"),
            fields,
            body,
        );
        server.get(ANONYMOUS, "/");
        server.says(RETURNED);
        server.get(ANONYMOUS, "/");
        assert_has(&server.says("trapped"), "divide by zero");
        assert_lacks(&server.terminal(), "capture");
    }
}
