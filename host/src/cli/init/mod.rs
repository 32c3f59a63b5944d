//! `difc-host init`: a policy that keeps users apart, for an app that exists already.
//!
//! `spin` and `component` each make a [`Plan`] from their input. `policy_text` words it, and `files`
//! puts it on disk. `mcp_servers` drafts a policy of another kind, for an agent's tools.

mod component;
mod files;
mod mcp_servers;
mod plan;
mod policy_text;
mod spin;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use difc_audit::terminal::printable;
use url::Url;

use crate::Error;
use plan::Plan;

const POLICY: &str = "policy.toml";
const EXAMPLES: &str = "\
Examples:
  difc-host init spin.toml
  difc-host init spin.toml --variable api_key=abc --trust-host https://api.example.com
  difc-host init app.wasm
  difc-host init mcp.json        Starts each server in it, to list its tools";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A Spin manifest, a component, or an MCP client's configuration. policy.toml is written beside it
    #[arg(value_name = "spin.toml|APP.wasm|mcp.json")]
    app: PathBuf,
    /// Give one of the app's variables a value
    #[arg(long = "variable", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<(String, String)>,
    /// Let the app send users' data to this host
    #[arg(long = "trust-host", value_name = "URL", value_parser = plan::origin)]
    trusted: Vec<Url>,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Error> {
    let app = match arguments.app.is_dir() {
        true => arguments.app.join("spin.toml"),
        false => arguments.app.clone(),
    };
    let policy = app.with_file_name(POLICY);
    if policy.symlink_metadata().is_ok() {
        let message = format!("{} exists already; move it away first", policy.display());
        return Err(Error::invalid(message));
    }
    let folder = app.parent().filter(|own| !own.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    if app
        .extension()
        .is_some_and(|kind| kind.eq_ignore_ascii_case("json"))
    {
        if !(arguments.variables.is_empty() && arguments.trusted.is_empty()) {
            return Err(Error::invalid(
                "`--variable` and `--trust-host` are not for MCP servers",
            ));
        }
        return mcp_servers::draft(&app, folder, &policy);
    }
    let plan = match super::is_wasm(&app) {
        true => component::plan(&app, folder, arguments)?,
        false => spin::plan(&app, folder, arguments)?,
    };
    files::write(&plan, folder, &policy)?;
    super::print(&report(&plan, &policy))
}

fn report(plan: &Plan, policy: &Path) -> String {
    let mut report = format!("Wrote {}.\n", policy.display());
    for (title, lines) in [("Not carried over", &plan.losses), ("To do", &plan.notes)] {
        if !lines.is_empty() {
            let _ = writeln!(report, "\n{title}:");
        }
        for line in lines {
            let _ = writeln!(report, "  - {}", printable(line));
        }
    }
    let build = if plan.needs_build { " --build" } else { "" };
    let _ = write!(
        report,
        "\nIn its folder, run:\n\n  difc-host user add {POLICY} alice\n  difc-host serve {POLICY}{build}\n"
    );
    if plan.needs_build {
        report.push_str(
            "\n`--build` runs the policy's `build` commands with no sandbox, so read them first.\n",
        );
    }
    report
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
