mod browser;
mod browsing;
mod canned;
mod client;
pub mod embedded;
mod mouse;
mod pages;
mod peer;
mod pgbouncer;
mod postgres;
mod proxy;
mod site;
mod sql;
mod town;
mod watchdog;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub use browser::{Browser, Engine};
pub use canned::Canned;
pub use client::{ALICE, ANONYMOUS, BOB, Connection, HANNAH, Response, Who, user};
pub use pages::{HEADER_LOGIN, pages_site};
pub use peer::Peer;
pub use pgbouncer::PgBouncer;
pub use postgres::{PASSWORD, Postgres, on_sqlite};
pub use proxy::Proxy;
pub use site::{Finished, Server, Site, collect};
pub use sql::*;
pub use town::{CLEARED, HOME_MOUNT, ROOT, town};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Tags, a login by header, and a role that may see the payroll.
pub const PREAMBLE: &str = r#"version = 1
[tags]
"user:*" = "One person's data"
"team:*" = "Shared inside a team"
"conn:*" = "One connection's data"
payroll = "Salaries"
[auth]
kind = "header"
groups = "x-forwarded-groups"
proxies = ["127.0.0.1/32"]
accepts = ["user:{auth.user}", "team:{auth.groups}"]
[role.hr]
groups = ["hr"]
accepts = ["payroll"]
"#;

/// One probe behind `/public` and `/private`, with every kind of exit. PEER is a peer's URL.
pub const STANDARD: &str = r#"
[[route]]
path = "/public/..."
domain = "app"
[[route]]
path = "/private/..."
domain = "app"
secrecy = ["user:{auth.user}"]
[[route]]
path = "/home/..."
domain = "homely"
secrecy = []

[domain.app]
component = "probe.wasm"
clearance = ["payroll"]
mounts = ["open", "salaries"]
buckets = ["default", "board", "vault"]
networks = ["peer"]
#app

[domain.homely]
component = "probe.wasm"
clearance = ["user:*", "payroll"]
mounts = ["open", "salaries", "home"]
buckets = ["default", "board"]
networks = ["peer"]

[mount.open]
host = "open"
guest = "/open"
writable = true
[mount.salaries]
host = "salaries"
guest = "/salaries"
secrecy = ["payroll"]
writable = true
[mount.home]
host = "users/{auth.user}"
guest = "/home"
secrecy = ["user:{auth.user}"]
writable = true
[bucket.board]
secrecy = []
[bucket.vault]
secrecy = ["payroll"]
[network.peer]
urls = ["PEER"]
#peer
"#;

pub const SALARY: &str = "ceo-earns-777";
pub const READ_SALARY: &str = "file read /salaries/ceo";

/// Serves [`STANDARD`], with `extra` lines put in at its `#app` and `#peer` marks, or at its end.
pub fn standard(extra: &[(&str, &str)]) -> (Server, Peer) {
    standard_of("probe.wasm", extra)
}

/// As [`standard`], with another component for `app`.
pub fn standard_of(component: &str, extra: &[(&str, &str)]) -> (Server, Peer) {
    let peer = Peer::start();
    let mut policy = format!("{PREAMBLE}{STANDARD}#end\n").replacen("probe.wasm", component, 1);
    for (mark, lines) in extra {
        policy = policy.replace(mark, &format!("{lines}\n{mark}"));
    }
    let site = Site::new(&policy.replace("PEER", &peer.url));
    site.write("salaries/ceo", SALARY);
    (site.serve(), peer)
}

pub fn reusing(mode: &str) -> (Server, Peer) {
    standard(&[("#app", &format!("reuse = \"{mode}\""))])
}

/// Serves one public domain, `app`, with `lines` in its table and after it.
pub fn lone(lines: &str) -> Server {
    lone_site("probe.wasm", lines).serve()
}

pub fn lone_site(component: &str, lines: &str) -> Site {
    Site::new(&format!(
        "version = 1\n[[route]]\npath = \"/...\"\ndomain = \"app\"\n\
         [domain.app]\ncomponent = \"{component}\"\n{lines}\n"
    ))
}

/// The guest of `counter.wit`, in each language.
pub const COUNTERS: [&str; 4] = [
    "counter.wasm",
    "counter-c.wasm",
    "counter-python.wasm",
    "counter-js.wasm",
];

/// A `[server]` table under which every instance is parked as soon as its request ends.
pub const PARK_AT_ONCE: &str = "[server]\nwarm_instances = 0";

/// Each user has a label and a folder. `lines` go into `[domain.app]` and after it.
pub fn personal_site(component: &str, lines: &str) -> Site {
    let site = Site::new(&format!(
        r#"{PREAMBLE}
        [[route]]
        path = "/..."
        domain = "app"
        secrecy = ["user:{{auth.user}}"]
        [mount.home]
        host = "users/{{auth.user}}"
        guest = "/home"
        secrecy = ["user:{{auth.user}}"]
        writable = true
        [mount.salaries]
        host = "salaries"
        guest = "/salaries"
        secrecy = ["payroll"]
        [domain.app]
        component = "{component}"
        clearance = ["payroll"]
        mounts = ["home", "salaries"]
        {lines}
        "#
    ));
    site.write("salaries/ceo", SALARY);
    site
}

/// A port that was free a moment ago, on an address that no other test process uses.
pub fn free_address() -> std::net::SocketAddr {
    let [.., high, low] = std::process::id().to_be_bytes();
    std::net::TcpListener::bind((std::net::Ipv4Addr::new(127, 1, high, low), 0))
        .unwrap()
        .local_addr()
        .unwrap()
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A Python that has MCP's SDK.
pub fn mcp_python() -> PathBuf {
    repository().join("target/tools/mcp/bin/python")
}

/// The folder of built guests, unless `DIFC_GUESTS` names one. A missing toolchain fails the test.
pub fn guests() -> &'static Path {
    static BUILT: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let built = BUILT.get_or_init(|| {
        if let Some(built) = std::env::var_os("DIFC_GUESTS") {
            return Ok(built.into());
        }
        let script = repository().join("scripts/build-guests");
        let output = Command::new(script).arg("all").output().unwrap();
        match output.status.success() {
            true => Ok(repository().join("target/guests")),
            false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        }
    });
    watchdog::watch_this_test();
    built.as_ref().unwrap_or_else(|why| {
        panic!("cannot build the guests; has `scripts/setup test` run?\n{why}")
    })
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "`{unwanted}` is in:\n{text}");
}

/// A handler that runs `body` and never answers. `imports` and `fields` go into the component and
/// its core module.
pub fn silent_component(imports: &str, fields: &str, body: &str, version: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
          (import "wasi:http/types@{version}" (instance $types
            (export "incoming-request" (type (sub resource)))
            (export "response-outparam" (type (sub resource)))))
          {imports}
          (alias export $types "incoming-request" (type $request))
          (alias export $types "response-outparam" (type $outparam))
          (core module $app {fields} (func (export "handle") (param i32 i32) {body}))
          (core instance $app (instantiate $app))
          (func $handle (param "request" (own $request)) (param "response-out" (own $outparam))
            (canon lift (core func $app "handle")))
          (instance $handler (export "handle" (func $handle)))
          (export "wasi:http/incoming-handler@{version}" (instance $handler)))"#
    );
    wat::parse_str(text).unwrap()
}
