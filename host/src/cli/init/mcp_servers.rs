//! A policy for the servers in an MCP client's configuration. Each server gets a tag of its own, so
//! nothing goes from one to another unless the user agrees.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use difc_audit::terminal::{printable, say_now};
use difc_mcp::tools_of_server;
use difc_policy::decode_text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::policy_text::{key, quoted};
use crate::{Error, Policy};

const OWNER: &str = "owner";

#[derive(Deserialize)]
struct Configuration {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, Server>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Server {
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, Value>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: BTreeMap<String, Value>,
    #[serde(rename = "type")]
    transport: String,
    disabled: bool,
    cwd: Option<String>,
}

pub(super) fn draft(file: &Path, folder: &Path, target: &Path) -> Result<(), Error> {
    let (mut tags, mut tables, mut losses) = (Vec::new(), String::new(), Vec::new());
    for (written, server) in read(file)?.servers {
        let name = unused_name(&written, &tags);
        match server.unfit() {
            Some(why) => losses.push(format!("{written}: {why}")),
            None => {
                tables += &server.table(&name);
                losses.extend(
                    server
                        .cwd
                        .map(|_| format!("{written}: its `cwd`; it runs in the policy's folder")),
                );
                tags.push(name);
            }
        }
    }
    if tags.is_empty() {
        let losses = losses.iter().map(|loss| format!("; {}", printable(loss)));
        let losses: String = losses.collect();
        return Err(Error::invalid(format!(
            "{} has no server to guard{losses}",
            file.display()
        )));
    }
    let mut text = head(&tags) + &tables;
    // Only its owner can read it, since `env` often holds keys.
    let failed = |cause| Error::failed(format!("cannot write {}: {cause}", target.display()));
    let draft = tempfile::Builder::new()
        .prefix("policy-")
        .suffix(".toml")
        .tempfile_in(folder)
        .map_err(failed)?;
    let load = |text: &str| {
        std::fs::write(draft.path(), text)
            .map_err(failed)
            .and_then(|()| Policy::load(draft.path()))
    };
    let policy = load(&text)?;
    for server in &policy.require_mcp()?.servers {
        say_now(&format!("Asking {} for its tools", server.name));
        match crate::cli::block_on(tools_of_server(&policy, server)) {
            Ok(tools) => tools
                .iter()
                .for_each(|tool| text += &tool_table(tool, &server.name)),
            Err(cause) => {
                let cause = cause.to_string().replace("error: ", "");
                let cause = cause.lines().next().unwrap_or_default();
                losses.push(format!(
                    "{}: its tools, since it did not start ({cause})",
                    server.name
                ));
            }
        }
    }
    load(&text)?;
    draft
        .persist_noclobber(target)
        .map_err(|cause| failed(cause.error))?;
    crate::cli::print(&report(target, &losses))
}

impl Server {
    fn unfit(&self) -> Option<&'static str> {
        let mut words = self.command.iter().chain(&self.args).chain(&self.url);
        if self.disabled {
            Some("it is disabled")
        } else if self.command.is_some() == self.url.is_some() {
            Some("it needs either a `command` or a `url`")
        } else if self.transport == "sse" {
            Some("the host speaks streamable HTTP, and not the older SSE")
        } else if (self.command.as_ref()).is_some_and(|own| own.ends_with("difc-host")) {
            Some("it is difc-host itself")
        } else if words.any(|word| word.contains("${"))
            || (self.env.values().chain(self.headers.values())).any(|own| secret(own).is_none())
        {
            Some("only its client can fill in its `${...}`; write the value out")
        } else {
            None
        }
    }

    fn table(&self, name: &str) -> String {
        let mut table = format!("\n[mcp.server.{name}]\n");
        let (first, values) = match &self.url {
            Some(url) => (format!("url = {}", quoted(url)), ("headers", &self.headers)),
            None => {
                let words: Vec<_> = self
                    .command
                    .iter()
                    .chain(&self.args)
                    .map(|own| quoted(own))
                    .collect();
                (
                    format!("command = [{}]", words.join(", ")),
                    ("env", &self.env),
                )
            }
        };
        let _ = writeln!(table, "{first}");
        for (name, value) in values.1 {
            let _ = writeln!(
                table,
                "{}.{} = {}",
                values.0,
                key(name),
                secret(value).unwrap_or_default()
            );
        }
        table
    }
}

fn read(file: &Path) -> Result<Configuration, Error> {
    let bytes = std::fs::read(file).map_err(|cause| cause.to_string());
    let text = bytes.and_then(|bytes| decode_text(&bytes));
    let parsed = text.and_then(|text| {
        serde_json::from_str(&text).map_err(|cause| match cause.is_syntax() {
            true => format!("{cause}; JSON has no comments, and no comma after a last item"),
            false => cause.to_string(),
        })
    });
    parsed.map_err(|cause| {
        Error::invalid(format!(
            "cannot read {} as an MCP client's configuration: {cause}",
            file.display()
        ))
    })
}

/// It names the server's tag too.
fn unused_name(written: &str, taken: &[String]) -> String {
    let mut name = written.replace(|own: char| !own.is_ascii_alphanumeric() && own != '_', "-");
    while name.is_empty() || name == OWNER || taken.contains(&name) {
        name += "_";
    }
    name
}

/// A value that ends in `${NAME}` stays in the environment. None if it has any other `${`.
fn secret(value: &Value) -> Option<String> {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let Some((prefix, rest)) = text.split_once("${") else {
        return Some(quoted(&text));
    };
    let name = rest.strip_suffix('}')?.trim_start_matches("env:");
    name.chars()
        .all(|own| own.is_ascii_alphanumeric() || own == '_')
        .then(|| match prefix {
            "" => format!("{{ env = {} }}", quoted(name)),
            _ => format!("{{ env = {}, prefix = {} }}", quoted(name), quoted(prefix)),
        })
}

fn head(tags: &[String]) -> String {
    let declared: String = tags
        .iter()
        .map(|tag| format!("{tag} = \"What the server {tag} returns\"\n"))
        .collect();
    format!(
        "version = 1\n\n[tags]\n{OWNER} = \"Follows from the user's words alone\"\n{declared}\n\
         [mcp]\naccepts = {}\nintegrity = [\"{OWNER}\"]\n",
        difc_policy::toml_list(tags)
    )
}

fn tool_table(tool: &difc_mcp::Definition, server: &str) -> String {
    let requires = match tool.claims_to_only_read() {
        true => "# The server says that this tool only reads.\n# requires",
        false => "requires",
    };
    format!(
        "\n{}accepts = [\"{server}\"]\nresponse_secrecy = [\"{server}\"]\n{requires} = [\"{OWNER}\"]\n",
        tool.as_table(server)
    )
}

fn report(policy: &Path, losses: &[String]) -> String {
    let mut report = format!("Wrote {}.\n", policy.display());
    if !losses.is_empty() {
        report += "\nNot carried over:\n";
    }
    for loss in losses {
        let _ = writeln!(report, "  - {}", printable(loss));
    }
    let path = std::path::absolute(policy).unwrap_or_else(|_| policy.to_owned());
    let entry =
        json!({ "guarded": { "command": "difc-host", "args": ["mcp", path.to_string_lossy()] } });
    let _ = write!(
        report,
        "\nRead each tool's description there, since your agent will obey it, and delete the tools that you do not need.\n\
         Then replace the servers in your client's configuration with this one:\n\n{entry:#}\n"
    );
    report
}
