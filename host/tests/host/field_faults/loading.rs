//! Reading a policy, and compiling and linking what it names.

use crate::support::*;

#[test]
fn the_drafts_of_keyvalue_and_config_link_and_another_version_names_those_offered() {
    // The probe imports both drafts of each.
    let server = lone("buckets = [\"b\"]\nconfig.k = \"v\"");
    assert_eq!(
        server.script(
            ANONYMOUS,
            "/",
            "kv1 set b k v; kv get b k; config k; config"
        )[1..3],
        ["v", "v"]
    );
    for (import, offered) in [
        (
            "wasi:keyvalue/store@0.2.0-draft3",
            "0.2.0-draft and 0.2.0-draft2",
        ),
        (
            "wasi:config/store@0.2.0",
            "0.2.0-draft and 0.2.0-draft-2024-09-27 and 0.2.0-rc.1",
        ),
        ("wasi:cli/environment@0.1.0", "0.2.x and 0.3.x"),
    ] {
        let site = lone_site("app.wasm", "");
        site.write(
            "app.wasm",
            wat::parse_str(format!(
                "(component (import \"{import}\" (instance (export \"f\" (func)))))"
            ))
            .unwrap(),
        );
        assert_has(
            &site.check().stderr,
            &format!("`{import}` (only {offered} here)"),
        );
    }
}

#[test]
fn wasi_links_at_any_0_2_version() {
    for version in ["0.2.0", "0.2.3", "0.2.99"] {
        let site = lone_site("app.wasm", "");
        let import = format!(
            "(import \"wasi:random/random@{version}\" (instance (export \"get-random-u64\" (func (result u64)))))"
        );
        site.write("app.wasm", silent_component(&import, "", "", version));
        let server = site.serve();
        server.get(ANONYMOUS, "/");
        server.says("returned without a response");
    }
}

#[test]
fn little_address_space_falls_back_from_the_pooling_allocator() {
    let server = lone_site("probe.wasm", "")
        .under("ulimit -v 3000000")
        .serve();
    server.says("not using the pooling allocator");
    assert_eq!(
        server.script(ANONYMOUS, "/", "allocate 50; say alive"),
        ["ok", "alive"]
    );
    assert_lacks(&lone("").terminal(), "pooling allocator");
}

#[test]
fn a_guest_with_223_pages_and_25000_table_entries_runs_with_default_settings() {
    let site = lone_site("app.wasm", "");
    site.write(
        "app.wasm",
        silent_component("", "(memory 223) (table 25000 funcref)", "", "0.2.0"),
    );
    let server = site.serve();
    server.get(ANONYMOUS, "/");
    server.says("returned without a response");
}

#[test]
fn a_second_start_takes_a_python_guest_from_the_compile_cache() {
    let site = lone_site("counter-python.wasm", "").env("DIFC_HOST_CACHE", "cache");
    assert_has(&site.serve().terminal(), "Compiled app");
    let second = site.serve();
    assert_lacks(&second.terminal(), "Compiled app");
    assert_eq!(second.get(ANONYMOUS, "/count").ok(), "1");
}

#[test]
fn a_long_compile_shows_progress_on_a_terminal_and_nowhere_else() {
    let site = Site::new("").env("RAYON_NUM_THREADS", "1");
    let uncached = |folder| site.clone().env("DIFC_HOST_CACHE", folder);
    let function = format!(
        "(func (param i32) {})",
        "(br_if 0 (i32.load (local.get 0)))".repeat(50)
    );
    let module = format!(
        "(module (memory 1) (func (export \"_start\")) {})",
        function.repeat(8000)
    );
    site.write("large.wasm", wat::parse_str(module).unwrap());

    let watched = uncached("first").start_on_terminal("run large.wasm");
    let piped = uncached("second").run("run large.wasm");
    assert_eq!((piped.status, piped.stderr.as_str()), (0, ""));
    let shown = Finished::of(watched.wait_with_output().unwrap()).ok();
    assert!(shown.starts_with("Compiling large..."), "{shown}");
    assert_has(&shown, "Compiled large in ");
}

#[test]
fn a_character_pasted_from_a_web_page_is_named() {
    for (pasted, place, named) in [
        ("reuse\u{a0}= 'label'", ":7:6", "a no-break space (U+00A0)"),
        ("reuse =\u{a0}'label'", ":7:8", "a no-break space (U+00A0)"),
        (
            "\u{a0}\u{a0}reuse = 'label'",
            ":7:1",
            "a no-break space (U+00A0)",
        ),
        ("\u{a0}", ":7:1", "a no-break space (U+00A0)"),
        (
            "buckets = [\n\u{a0}'a',\n\u{a0}'b']",
            ":8:1",
            "a no-break space (U+00A0)",
        ),
        (
            "reuse = 'label'\u{200b}",
            ":7:16",
            "a zero-width space (U+200B)",
        ),
        (
            "reuse = \u{201c}label\u{201d}",
            ":7:9",
            "a curly quote (U+201C)",
        ),
        ("reuse = 'label\u{a0}'", ":7:9", "a no-break space (U+00A0)"),
    ] {
        let refused = lone_site("probe.wasm", pasted).check();
        assert_eq!(refused.status, 2, "{pasted}");
        assert_has(&refused.stderr, named);
        assert_has(&refused.stderr, &format!("policy.toml{place}"));
    }
    let harmless = "env.A = 'a\u{a0}b' # \u{201c}quoted\u{201d}";
    lone_site("probe.wasm", harmless).check().ok();
    let other_mistake = lone_site("probe.wasm", &harmless.replace('=', "")).check();
    assert_has(&other_mistake.stderr, "not valid TOML");
    assert_lacks(&other_mistake.stderr, "U+");
}
