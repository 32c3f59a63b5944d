//! `difc-host init` on a client's configuration.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn empty_site() -> Site {
    let site = Site::new("").env("TOKEN", "the-token");
    std::fs::remove_file(site.path("policy.toml")).unwrap();
    let tools = json!([
        { "name": "read", "description": "Reads.\n[tool.evil.x]\u{1b}", "inputSchema": { "type": "object" },
          "annotations": { "readOnlyHint": true, "openWorldHint": false } },
        { "name": "env", "inputSchema": { "type": "object" } },
        { "name": "odd \"name\".x", "inputSchema": { "type": "object" } },
    ]);
    site.write("files.tools", tools.to_string());
    site
}

pub(super) fn drafted(configuration: &str) -> (Site, String) {
    let site = empty_site();
    site.write("mcp.json", configuration);
    let report = site.run("init mcp.json").ok();
    (site, report)
}

fn files() -> Value {
    let script = repository().join("host/tests/mcp/scripted_server.py");
    json!({ "command": mcp_python(), "args": ["-S", script, "files"], "env": { "KEY": "the-key", "OTHER": "${TOKEN}" } })
}

#[test]
fn a_draft_passes_check_and_guards_each_tool_that_may_have_an_effect() {
    let servers = json!({ "my files": files(), "old": { "type": "sse", "url": "http://127.0.0.1:1/" }, "absent": { "command": "./absent" } });
    let (site, report) = drafted(&json!({ "mcpServers": servers }).to_string());
    assert_has(&report, "old: the host speaks streamable HTTP");
    assert_has(&report, "absent: its tools, since it did not start");
    assert_has(&report, "\"command\": \"difc-host\"");
    assert_eq!(
        site.path("policy.toml")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert_lacks(&site.read("policy.toml"), "the-token");
    assert_has(&site.check().ok(), "valid, with 1 warning");
    let mut agent = Agent::start(&site);
    assert_eq!(agent.names(), ["read", "env", "odd \"name\".x"]);
    assert_has(
        &agent.call("env", json!({})).ok(),
        r#""OTHER": "the-token""#,
    );
    agent.call("read", json!({})).ok();
    agent
        .call("env", json!({}))
        .fails("requires the integrity owner");
    assert_has(&site.run("init mcp.json").stderr, "exists already");
}

#[test]
fn a_configuration_reads_the_same_however_it_was_saved() {
    let text = format!("{:#}", json!({ "mcpServers": { "files": files() } }));
    let policy = drafted(&text).0.read("policy.toml");
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace("mcpServers", "servers"),
    ] {
        assert_eq!(drafted(&saved).0.read("policy.toml"), policy);
    }
}

#[test]
fn a_bad_configuration_gets_its_cause_and_no_policy() {
    let site = empty_site();
    let before = site.list(".").len();
    for (text, why) in [
        (
            "{\n// Mine\n\"mcpServers\": {}}",
            "line 2 column 1; JSON has no comments",
        ),
        ("{}", "missing field `mcpServers`"),
        (
            r#"{"mcpServers": {"a": {"command": "x", "disabled": true}}}"#,
            "no server to guard; a: it is disabled",
        ),
        (
            r#"{"mcpServers": {"a": {"command": "x", "env": {"A": "${B:-c}"}}}}"#,
            "only its client can fill in",
        ),
        (
            r#"{"mcpServers": {"a": {"url": "ftp://example.com"}}}"#,
            "`url` starts with https://",
        ),
    ] {
        site.write("mcp.json", text);
        assert_has(&site.run("init mcp.json").stderr, why);
        assert_eq!(site.list(".").len(), before + 1);
    }
}
