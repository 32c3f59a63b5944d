//! Under `serve`, each domain compiles within limits, and loads or fails by itself.

use crate::support::*;

const ADMIN: &str = "[server]\nadmin_addr = '127.0.0.1:0'";

fn readiness(server: &Server) -> String {
    server.admin("/readyz").ok()
}

#[test]
fn a_component_that_does_not_load_fails_with_its_callers_and_no_other() {
    let domains = [
        ("caller", "probe", "calls = ['bad', 'good']"),
        ("bad", "later", ""),
        ("good", "probe", ""),
    ];
    let site = town(&domains, ADMIN);
    site.write("later.wasm", "not yet");
    assert_eq!(site.check().status, 2);
    let server = site.serve();
    let statuses = || ["/caller", "/bad", "/good"].map(|path| server.get(BOB, path).status);
    assert_eq!(statuses(), [503, 503, 200]);
    server.says("later.wasm is not a WebAssembly component");
    server.says("[domain.caller] needs [domain.bad], which did not load");
    assert_eq!(
        readiness(&server),
        "ready\n[domain.bad] did not load\n[domain.caller] did not load\n"
    );
    assert!(!server.reload());
    site.edit("policy.toml", "later.wasm", "probe.wasm");
    assert!(server.reload());
    assert_eq!(
        (statuses(), readiness(&server)),
        ([200; 3], "ready\n".to_owned())
    );
}

#[test]
fn a_failed_init_fails_alone_and_a_start_fails_if_nothing_loads() {
    let site = town(
        &[
            ("bad", "missing", "init = '/'\nenv.SCRIPT = 'trap'"),
            ("good", "later", ""),
        ],
        "",
    );
    let start = || site.run("serve policy.toml --addr 127.0.0.1:0").status;
    assert_eq!((start(), site.path(".difc").exists()), (2, false));
    site.edit("policy.toml", "missing.wasm", "probe.wasm");
    assert_eq!(start(), 2);
    site.edit("policy.toml", "later.wasm", "probe.wasm");
    let server = site.serve();
    assert_eq!(
        ["/bad", "/good"].map(|path| server.get(BOB, path).status),
        [503, 200]
    );
}

#[test]
fn many_domains_load_while_the_host_serves_and_a_wanted_one_goes_first() {
    let names: Vec<_> = (0..12).map(|number| format!("d{number:02}")).collect();
    let mut domains: Vec<_> = names.iter().map(|name| (&**name, "probe", "")).collect();
    // Each of these holds the loading up until its file is there.
    let waits = |name| {
        format!(
            "init = '/'\nmounts = ['open']\nenv.SCRIPT = 'file await /open/{name}'\nlimits.timeout = '10m'"
        )
    };
    let (first, second) = (waits("first"), waits("second"));
    (domains[1].2, domains[2].2) = (&first, &second);
    let server = town(&domains, ADMIN).serve();
    assert_eq!(server.last(BOB, "/d00", "say hi"), "hi");
    assert_eq!(readiness(&server), "ready\n11 domains are loading\n");
    let mut waiting = server.connect();
    waiting.send_script(BOB, "/d11", "say hi");
    std::thread::sleep(std::time::Duration::from_secs(1));
    server.write("open/first", "");
    assert_eq!(waiting.response().lines(), ["hi"]);
    assert_eq!(readiness(&server), "ready\n9 domains are loading\n");
    server.write("open/second", "");
    server.says("Finished loading");
    assert_eq!(server.last(BOB, "/d05", "say hi"), "hi");
}

#[test]
fn compiling_has_limits_of_memory_and_time() {
    // One function with very many values that are live at once.
    let step = "(block (br_if 0 (local.get 0)) (local.set 0 (i32.add (local.get 0) (i32.load (local.get 0)))))";
    let huge = format!(
        "(module (memory 1) (func (export \"_start\") (local i32) {}))",
        step.repeat(100_000)
    );
    for (limit, why) in [
        (
            "compile_memory = '150MiB'",
            "more than 157286400 bytes (`compile_memory` in [server])",
        ),
        (
            "compile_timeout = '50ms'",
            "longer than 50ms (`compile_timeout` in [server])",
        ),
    ] {
        let site = lone_site("huge.wat", &format!("[server]\n{limit}"));
        site.write("huge.wat", &huge);
        let checked = site.check();
        assert_eq!(checked.status, 2);
        assert_has(&checked.stderr, why);
    }
    let site = town(
        &[("app", "later", "")],
        "[server]\ncompile_memory = '150MiB'",
    );
    site.write(
        "later.wasm",
        r#"(module (memory (export "memory") 1) (func (export "_start")))"#,
    );
    let server = site.serve();
    site.write("later.wasm", &huge);
    assert!(!server.reload());
    server.says("`compile_memory`");
    assert_eq!(server.get(BOB, "/nowhere").status, 404);
}

#[test]
fn a_start_with_many_domains_goes_on_until_one_has_loaded() {
    let names: Vec<_> = (0..9).map(|number| format!("d{number}")).collect();
    let mut domains: Vec<_> = (names.iter())
        .map(|name| (&**name, "probe", "init = '/'\nenv.SCRIPT = 'trap'"))
        .collect();
    let failed = town(&domains, "").run("serve policy.toml --addr 127.0.0.1:0");
    assert_eq!(failed.status, 1);
    assert_has(&failed.stderr, "no domain has loaded");
    domains[8].2 = "";
    assert_eq!(town(&domains, "").serve().last(BOB, "/d8", "say hi"), "hi");
}
