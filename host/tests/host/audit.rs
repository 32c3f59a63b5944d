//! Denials explain themselves, and a flood of them harms nothing.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_denial_is_explained_once_on_the_terminal_and_counted_in_the_log() {
    let (mut server, _) = standard(&[]);
    for who in [ALICE, ALICE, ALICE, BOB] {
        server.script(who, "/private", "kv set board k v");
    }
    let terminal = server.stop();
    let denials: Vec<_> = terminal
        .lines()
        .filter(|line| line.starts_with("denied:"))
        .collect();
    let expected = "denied: app may not write to [bucket.board]: that label lacks user:alice (rule 8). \
        To allow it: have the guest use a place with its own label, such as a bucket with no `secrecy`. \
        No edit is offered, since `check` would then say: [[route]] /public/... needs a login but has no `secrecy`";
    assert_eq!(denials, [expected]);

    let audit = server.run("audit policy.toml").stdout;
    assert_has(&audit, expected);
    assert_has(&audit, "3 times since");
    assert_has(&audit, "once, label {user:bob}");
}

#[test]
fn the_log_and_the_store_are_for_their_owner_alone() {
    let (server, _) = standard(&[]);
    server.script(ALICE, "/private", "kv set default k v");
    for name in server.list(".difc") {
        let mode = server
            .path(".difc")
            .join(&name)
            .metadata()
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o077, 0, "{name}");
    }
}

#[test]
fn a_log_of_format_1_is_read_and_filtered() {
    let site = lone_site("probe.wasm", "");
    site.write(
        ".difc/audit.jsonl",
        format!("{}{{\"half a li", include_str!("fixtures/audit-1.jsonl")),
    );
    let domains = |flags: &str| {
        let output = site.run(&format!("audit policy.toml --json {flags}"));
        assert_has(&output.stderr, "passed over 1 line(s)");
        let domain = |line| {
            serde_json::from_str::<serde_json::Value>(line).unwrap()["domain"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        output
            .stdout
            .lines()
            .map(domain)
            .collect::<Vec<_>>()
            .join(",")
    };
    assert_eq!(domains(""), "app,totals");
    assert_eq!(domains("--domain totals"), "totals");
    assert_eq!(domains("--tag payroll"), "app");
    assert_eq!(domains("--tag user:*"), "totals");
    assert_eq!(domains("--since 2026-12-02"), "totals");
    assert_eq!(domains("--until 2026-12-01T10:30:00Z"), "app");
    assert_eq!(site.run("audit policy.toml --since yesterday").status, 2);

    let mut server = site.serve();
    server.script(ANONYMOUS, "/", "tcp connect 127.0.0.1:9");
    server.stop();
    assert_eq!(
        domains("--domain app --since 1h").split(',').next_back(),
        Some("app")
    );
    assert_has(
        &site.run("audit policy.toml").stdout,
        "may not open a socket",
    );
}

#[test]
fn a_flood_neither_fills_the_disk_nor_hides_another_domain() {
    let (mut server, _) = standard(&[]);
    server.script(ALICE, "/home", "tcp connect 127.0.0.1:9");
    let log = server.path(".difc/audit.jsonl");
    let (mut round, mut largest, mut was_rotated) = (0, 0, false);
    eventually("the log rotates", || {
        round += 1;
        server.script(user(&format!("u{round}")), "/private", "open-buckets 300");
        server.script(ANONYMOUS, "/public", "open-buckets 300");
        let size = log.metadata().unwrap().len();
        was_rotated |= size < largest;
        largest = largest.max(size);
        was_rotated
    });
    server.script(ALICE, "/home", "file read /salaries/ceo");
    let terminal = server.stop();
    assert!(largest < 3 << 20, "{largest} bytes");
    assert!(terminal.matches("may not open a bucket").count() <= 40);
    assert_has(&terminal, "homely may not read [mount.salaries]");
    let others = server.run("audit policy.toml --domain homely").stdout;
    assert_has(&others, "may not open a socket");
    assert_has(&others, "may not read [mount.salaries]");
}
