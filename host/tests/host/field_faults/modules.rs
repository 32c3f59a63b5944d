//! Programs that use more of WebAssembly, or older parts of WASI, than most do.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::*;

/// Runs a module whose `_start` exits with the value of `body`. `d/file` has ten bytes.
fn run(wasi: &str, fields: &str, body: &str) -> Finished {
    let site = Site::new("");
    site.write("d/file", "0123456789");
    let module = format!(
        r#"(module (import "{wasi}" "proc_exit" (func $exit (param i32))) {fields}
          (func (export "_start") (call $exit (block (result i32) {body}))))"#
    );
    site.write("a.wat", module);
    site.run("run --dir d a.wat")
}

#[test]
fn atomic_instructions_run_on_a_plain_memory_and_a_shared_one_is_refused_by_name() {
    let add = "(drop (i32.atomic.rmw.add (i32.const 0) (i32.const 7))) (atomic.fence) (i32.atomic.load (i32.const 0))";
    let with = |memory| run("wasi_snapshot_preview1", memory, add);
    assert_eq!(with("(memory 1 1)").status, 7);
    for memory in [
        "(memory 1 1 shared)",
        r#"(import "env" "memory" (memory 1 1 shared))"#,
    ] {
        let refused = with(memory);
        assert_eq!(refused.status, 2);
        assert_has(
            &refused.stderr,
            "has a shared memory, and this host runs no threads",
        );
    }
    let site = lone_site("app.wasm", "");
    site.write(
        "app.wasm",
        silent_component("", "(memory 1 1 shared)", "", "0.2.0"),
    );
    assert_has(&site.check().stderr, "has a shared memory");
}

#[test]
fn each_snapshot_has_its_own_seeks_and_layouts() {
    // For each: the origins of a seek, where a file's size and a timer's clock are, and a subscription's size.
    for (wasi, [set, current, end], size_at, clock_at, stride) in [
        ("wasi_snapshot_preview1", [0, 1, 2], 32, 16, 48),
        ("wasi_unstable", [2, 0, 1], 24, 24, 56),
    ] {
        let fields = format!(
            r#"(import "{wasi}" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
            (import "{wasi}" "fd_seek" (func $seek (param i32 i64 i32 i32) (result i32)))
            (import "{wasi}" "fd_tell" (func $tell (param i32 i32) (result i32)))
            (import "{wasi}" "fd_filestat_get" (func $stat (param i32 i32) (result i32)))
            (import "{wasi}" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
            (memory (export "memory") 1) (data (i32.const 0) "file")"#
        );
        // The file becomes descriptor 4.
        let result = |calls: &str, at: u32| {
            let open = "(call $open (i32.const 3) (i32.const 0) (i32.const 0) (i32.const 4) (i32.const 0) \
                        (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 8)) drop";
            run(
                wasi,
                &fields,
                &format!("{open} {calls} (i32.load (i32.const {at}))"),
            )
            .status
        };
        let seek = |offset, origin| {
            format!(
                "(call $seek (i32.const 4) (i64.const {offset}) (i32.const {origin}) (i32.const 8)) drop "
            )
        };
        let tell = "(call $tell (i32.const 4) (i32.const 16)) drop";
        assert_eq!(
            result(&(seek(-1, end) + &seek(-2, current) + tell), 16),
            7,
            "{wasi}"
        );
        assert_eq!(result(&(seek(-1, end) + &seek(3, set)), 8), 3, "{wasi}");
        let stat = "(call $stat (i32.const 4) (i32.const 64)) drop";
        assert_eq!(result(stat, 64 + size_at), 10, "{wasi}");

        // Two timers, of which the second is due first.
        let timer = |at: u32, userdata, nanoseconds: u64| {
            let (clock, time) = (at + clock_at, at + clock_at + 8);
            format!(
                "(i64.store (i32.const {at}) (i64.const {userdata})) (i32.store (i32.const {clock}) (i32.const 1))
                (i64.store (i32.const {time}) (i64.const {nanoseconds}))"
            )
        };
        let poll = "(call $poll (i32.const 128) (i32.const 512) (i32.const 2) (i32.const 8)) drop";
        assert_eq!(
            result(
                &(timer(128, 1, 1 << 40) + &timer(128 + stride, 2, 1000) + poll),
                512
            ),
            2,
            "{wasi}"
        );
    }
}

#[test]
fn allocating_in_a_folder_is_a_bad_descriptor() {
    let import = r#"(import "wasi_snapshot_preview1" "fd_allocate" (func $allocate (param i32 i64 i64) (result i32)))
        (memory (export "memory") 1)"#;
    let allocate = "(call $allocate (i32.const 3) (i64.const 0) (i64.const 1))";
    assert_eq!(run("wasi_snapshot_preview1", import, allocate).status, 8);
}

#[test]
fn a_name_that_is_not_utf_8_hides_no_other_file() {
    let site = lone_site(
        "probe.wasm",
        "mounts = ['d']\n[mount.d]\nhost = 'd'\nguest = '/d'",
    );
    for name in ["a", "z", "\u{e9}"] {
        site.write(&format!("d/{name}"), "");
    }
    std::fs::write(site.path("d").join(OsStr::from_bytes(b"caf\xe9")), "").unwrap();
    assert_eq!(
        site.serve().script(ANONYMOUS, "/", "file list /d"),
        ["a,z,\u{e9}"]
    );

    // The module exits with the length of the listing: a head of 24 bytes for each entry, and its name.
    site.write(
        "list.wat",
        r#"(module
          (import "wasi_snapshot_preview1" "fd_readdir" (func $list (param i32 i32 i32 i64 i32) (result i32)))
          (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
          (memory (export "memory") 1)
          (func (export "_start")
            (drop (call $list (i32.const 3) (i32.const 8) (i32.const 1000) (i64.const 0) (i32.const 0)))
            (call $exit (i32.load (i32.const 0)))))"#,
    );
    let names = [".", "..", "a", "z", "\u{e9}"];
    let length: usize = names.iter().map(|name| 24 + name.len()).sum();
    assert_eq!(site.run("run --dir d list.wat").status as usize, length);
}
