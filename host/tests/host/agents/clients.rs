//! MCP's official SDKs, as clients and as a server.

use super::over_http::{served, token_of};
use super::*;

const CALLS: &str = r#"[["run", {"script": "say first"}], ["run", {"script": "say second"}]]"#;

/// Runs each SDK in each of its revisions, and gives `check` what it printed.
fn each_client(site: &Site, user: &str, server: &[&str], check: impl Fn(&str)) {
    let modules = repository().join("target/tools/mcp-node/node_modules");
    let site = site.clone().env("NODE_PATH", modules.to_str().unwrap());
    for (program, script) in [
        (mcp_python(), "sdk_client.py"),
        ("node".into(), "sdk_client.cjs"),
    ] {
        for (mode, version) in [("auto", NEWEST), ("legacy", "2025-11-25")] {
            site.run(&format!("agent reset policy.toml {user}")).ok();
            let script = repository().join("host/tests/mcp").join(script);
            let printed = site
                .run_program(
                    &program,
                    &[&[script.to_str().unwrap(), mode, CALLS], server].concat(),
                    "",
                )
                .ok();
            assert_has(
                &printed,
                &format!("version: {version}\ntools: run\nresult: first\n"),
            );
            check(&printed);
        }
    }
}

#[test]
fn over_stdio_they_call_a_tool_and_ask_their_user() {
    let (site, _) = probe(&[("#end", "[tool.probe.run]\nrequires = ['owner']")]);
    each_client(&site, "", &["BINARY", "mcp", "policy.toml"], |printed| {
        assert_has(printed, "asked: \"The agent wants to call run");
        assert_has(printed, "\nresult: second\n");
    });
}

#[test]
fn over_http_they_call_a_tool_and_cannot_agree() {
    let (server, _) = served(HEADER_LOGIN);
    let (url, token) = (
        format!("http://{}/_difc/mcp", server.address),
        token_of(&server, "alice"),
    );
    each_client(&server, "--user alice", &[&url, &token], |printed| {
        assert_has(printed, "\nerror: difc-host denied");
        assert_eq!(
            printed.contains("asked: \"The agent needs your agreement"),
            printed.contains(NEWEST)
        );
    });
}

#[test]
fn init_guards_the_python_sdks_server_by_command_and_by_url() {
    let (script, address) = (
        repository().join("host/tests/mcp/sdk_server.py"),
        free_address(),
    );
    let mut command = std::process::Command::new(mcp_python());
    let quiet = std::process::Stdio::null;
    let mut far = command
        .arg(&script)
        .arg(address.to_string())
        .stdout(quiet())
        .stderr(quiet())
        .spawn()
        .unwrap();
    let called = std::panic::catch_unwind(|| {
        eventually("the server listens", || {
            std::net::TcpStream::connect(address).is_ok()
        });
        let servers = json!({ "near": { "command": mcp_python(), "args": [script] }, "far": { "url": format!("http://{address}/mcp") } });
        let site = super::drafts::drafted(&json!({ "mcpServers": servers }).to_string()).0;
        let mut agent = Agent::with(&site, "", NEWEST, Some(allow()));
        let sums =
            ["near_add", "far_add"].map(|tool| agent.call(tool, json!({ "a": 2, "b": 3 })).ok());
        (sums, agent.questions.clone())
    });
    far.kill().unwrap();
    far.wait().unwrap();
    let (sums, questions) = called.unwrap();
    assert_eq!((sums, questions.len()), (["5", "5"].map(String::from), 1));
    assert_has(&questions[0], "the tool does not accept near");
}
