//! Health, metrics, the access log and static files.

use rustix::process::Signal;

use crate::support::*;

fn with_server(lines: &str) -> Server {
    standard(&[("#end", &format!("[server]\n{lines}"))]).0
}

#[test]
fn metrics_count_requests_and_denials_and_hold_no_labelled_text() {
    let server = with_server("admin_addr = '127.0.0.1:0'");
    server.script(
        ALICE,
        "/private/her-secret",
        "file write /open/her-secret x",
    );
    server.script(ANONYMOUS, "/public/a", "say hi");
    server.get(ANONYMOUS, "/private");
    eventually("the denial", || {
        server
            .admin("/metrics")
            .ok()
            .contains(r#"difc_audit_events_total{domain="app",kind="denial"} 1"#)
    });
    let metrics = server.admin("/metrics").ok();
    for line in [
        r#"difc_requests_total{route="/private/...",status="labelled"} 1"#,
        r#"difc_requests_total{route="/private/...",status="401"} 1"#,
        r#"difc_request_seconds_count{route="/public/..."} 1"#,
        "\ndifc_instances 0\n",
    ] {
        assert_has(&metrics, line);
    }
    assert!(!metrics.contains("secret") && !metrics.contains("alice"));
    assert_eq!(server.get(ANONYMOUS, "/metrics").status, 404);
}

#[test]
fn a_host_is_not_ready_while_its_store_is_down_or_it_is_stopping() {
    let mut postgres = Postgres::start();
    postgres.choose();
    let mut server = with_server("admin_addr = '127.0.0.1:0'");
    let statuses = || ["/healthz", "/readyz"].map(|path| server.admin(path).status);
    assert_eq!(statuses(), [200, 200]);
    postgres.crash();
    assert_eq!(statuses(), [200, 503]);
    postgres.resume();
    assert_eq!(statuses(), [200, 200]);
    let mut slow = server.connect();
    slow.send_script(
        ANONYMOUS,
        "/public",
        "file write /open/waiting 1; file await /open/go",
    );
    server.await_file("open/waiting");
    server.signal(Signal::TERM);
    eventually("it is stopping", || statuses() == [200, 503]);
    server.write("open/go", "");
    assert_eq!(slow.response().lines(), ["ok"; 2]);
    assert!(server.wait().success());
    assert_eq!(postgres.query("SELECT count(*) FROM difc.hosts"), "0");
}

#[test]
fn the_access_log_names_the_route_and_nothing_that_a_labelled_page_chose() {
    let text = with_server("access_log = 'text'");
    text.script(user("a\" b"), "/private/her-secret?her-secret", "say hi");
    assert_has(
        &text.says(" GET "),
        r#" 127.0.0.1 "a\" b" GET /private/... labelled "#,
    );
    assert_lacks(&text.terminal(), "her-secret");

    let json = with_server("access_log = 'json'\nproxies = ['127.0.0.1', '10.0.0.0/8']");
    json.connect().ask(
        ANONYMOUS,
        "HER-SECRET",
        "/public/x",
        "x-forwarded-for: 192.0.2.1, 192.0.2.2, 10.0.0.1\r\n",
        "",
    );
    let line: serde_json::Value = serde_json::from_str(&json.says("\"route\"")).unwrap();
    assert_eq!(
        ["client", "method", "route", "status"].map(|key| line[key].as_str().unwrap()),
        ["192.0.2.2", "OTHER", "/public/...", "200"]
    );
}

#[test]
fn static_files_have_media_types_validators_and_ranges() {
    let server = pages_site(HEADER_LOGIN, "strict").serve();
    let get = |headers: &str| {
        server
            .connect()
            .ask(ANONYMOUS, "GET", "/static/style.css", headers, "")
    };
    let whole = get("");
    assert_eq!(whole.header("content-type"), Some("text/css"));
    assert_eq!(
        get(&format!(
            "if-modified-since: {}\r\n",
            whole.header("last-modified").unwrap()
        ))
        .status,
        304
    );
    assert_eq!(
        get(&format!(
            "if-none-match: {}\r\n",
            whole.header("etag").unwrap()
        ))
        .status,
        304
    );
    let part = get("range: bytes=0-1\r\n");
    assert_eq!((part.status, &*part.body), (206, "h1"));
}
