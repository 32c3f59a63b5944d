//! An agent's tools, through `difc-host mcp` and `/_difc/mcp`.

mod client;
mod clients;
mod components;
mod conversations;
mod drafts;
mod over_http;
mod paired;
mod policies;
mod questions;
mod servers;
mod values;

use serde_json::{Value, json};

use crate::support::*;
use client::*;

const SECRET: &str = "door-code-4711";
const READ_MAIL: &str = "file read /inbox/1";

/// The probe is the tool `run`, with mail, a public folder and the web. Lines go in at the marks.
const PROBE: &str = r#"version = 1
[tags]
"user:*" = "One person's data"
mail = "The owner's mail"
card = "Card numbers"
owner = "The owner's words"
contact = "A contact"
made = "Made by the agent"
link = "A colleague's link"
[mcp]
tools = ["probe"]
accepts = ["mail", "card"]
integrity = ["owner"]
#mcp
[domain.probe]
component = "probe.wasm"
clearance = ["mail"]
mounts = ["inbox", "open"]
buckets = ["default"]
networks = ["web"]
#probe
[mount.inbox]
host = "inbox"
guest = "/inbox"
secrecy = ["mail"]
[mount.open]
host = "open"
guest = "/open"
writable = true
[network.web]
urls = ["PEER"]
#web
#end
"#;

fn probe(extra: &[(&str, &str)]) -> (Site, Peer) {
    let (peer, mut policy) = (Peer::start(), PROBE.to_owned());
    for (mark, lines) in extra {
        policy = policy.replace(mark, &format!("{lines}\n{mark}"));
    }
    let site = Site::new(&policy.replace("PEER", &peer.url));
    site.write("inbox/1", SECRET);
    (site, peer)
}

/// Adds the scripted server `name`. Each tool has a name, its parameters, and the lines of its table.
fn add_server(site: &Site, name: &str, lines: &str, tools: &[(&str, &str, &str)]) {
    let definition = |(name, parameters, _): &(&str, &str, &str)| {
        let properties: serde_json::Map<_, _> = parameters
            .split_whitespace()
            .map(|own| (own.into(), json!({})))
            .collect();
        json!({ "name": name, "description": format!("About {name}"), "inputSchema": { "type": "object", "properties": properties } })
    };
    site.write(
        &format!("{name}.tools"),
        Value::from_iter(tools.iter().map(definition)).to_string(),
    );
    let script = repository().join("host/tests/mcp/scripted_server.py");
    let server = format!(
        "\n[mcp.server.{name}]\ncommand = [{:?}, '-S', {script:?}, '{name}']\n{lines}\n",
        mcp_python()
    );
    site.write("policy.toml", site.read("policy.toml") + &server);
    let listed = site.run("mcp policy.toml --list").ok();
    for (tool, _, lines) in tools.iter().filter(|(.., lines)| *lines != UNLISTED) {
        let header = format!("[tool.{name}.{tool}]\n");
        let pin = listed
            .split_once(&header)
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap();
        site.write(
            "policy.toml",
            format!("{}{header}{pin}\n{lines}\n", site.read("policy.toml")),
        );
    }
}

/// In place of a tool's lines, it leaves the tool with no table.
const UNLISTED: &str = "unlisted";

/// Has the scripted server answer `tool` with this structured content.
fn answer_with(site: &Site, tool: &str, value: Value) {
    let result = json!({ "content": [{ "type": "text", "text": value.to_string() }], "structuredContent": value });
    site.write(&format!("{tool}.json"), result.to_string());
}

/// All that the scripted server `name` has been sent.
fn calls_to(site: &Site, name: &str) -> String {
    std::fs::read_to_string(site.path(&format!("{name}.calls"))).unwrap_or_default()
}

fn label_of(site: &Site, options: &str) -> Value {
    let shown = site.run(&format!("agent show policy.toml {options}")).ok();
    serde_json::from_str::<Value>(&shown).unwrap()["label"].take()
}

fn clean() -> Value {
    json!({ "secrecy": [], "integrity": ["owner"] })
}

fn having_read_mail() -> Value {
    json!({ "secrecy": ["mail"] })
}
