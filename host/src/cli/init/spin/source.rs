//! Where a component's WebAssembly is, and how it is built.

use std::path::Path;

use toml::Value;

use super::manifest::{Build, Commands, Component};
use crate::cli::init::plan::{Domain, Plan};

/// Spin makes a component of what these targets give. Rust makes one itself for the last.
const MODULE_TARGETS: [&str; 2] = ["wasm32-wasip1", "wasm32-wasi"];
const COMPONENT_TARGET: &str = "wasm32-wasip2";

/// A domain with no grants yet. The error says why the component cannot be had.
pub(super) fn domain(
    name: &str,
    component: &Component,
    root: &Path,
    is_wagi: bool,
    plan: &mut Plan,
) -> Result<Domain, String> {
    let mut domain = located(name, &component.source, root)?;
    domain.build = component.build.as_ref().and_then(command);
    if let Some(build) = domain.build.as_mut().filter(|_| !is_wagi)
        && let Some(old) =
            (MODULE_TARGETS.iter()).find(|old| domain.component.contains(&format!("{old}/")))
        && build.contains("cargo build")
        && build.contains(old)
    {
        *build = build.replace(old, COMPONENT_TARGET);
        domain.component = domain.component.replace(old, COMPONENT_TARGET);
        plan.notes.push(format!(
            "`{name}` is built for {COMPONENT_TARGET} instead of {old}, so run `rustup target add {COMPONENT_TARGET}`"
        ));
    }
    match root.join(&domain.component).exists() {
        false if domain.build.is_none() => Err(format!("{} does not exist", domain.component)),
        _ => Ok(domain),
    }
}

/// `source` is a path, or a table with a `path`, a `url` or a `package`. `init` downloads nothing.
pub(super) fn located(name: &str, source: &Value, root: &Path) -> Result<Domain, String> {
    let text = |key| source.get(key).and_then(Value::as_str);
    let downloaded = format!("{name}.wasm");
    let component = match source.as_str().or(text("path")) {
        Some(path) => path.to_owned(),
        None if root.join(&downloaded).is_file() => downloaded,
        None => {
            let from = text("url").or(text("package")).unwrap_or("it");
            return Err(format!(
                "download {from} as {downloaded}, and run `init` again"
            ));
        }
    };
    let digest = text("digest").and_then(|digest| digest.strip_prefix("sha256:"));
    Ok(Domain {
        name: name.to_owned(),
        sha256: digest.map(str::to_owned),
        component,
        ..Domain::default()
    })
}

/// Whether it is Spin's own file server, whose work a route's `dir` does.
pub(super) fn is_file_server(component: &Component) -> bool {
    let url = component.source.get("url").and_then(Value::as_str);
    url.is_some_and(|url| url.ends_with("/spin_static_fs.wasm"))
}

fn command(build: &Build) -> Option<String> {
    let commands = match &build.command {
        Commands::One(command) => command.clone(),
        Commands::Several(commands) => {
            Vec::from_iter(commands.iter().map(|own| format!("({own})"))).join(" && ")
        }
    };
    (!commands.trim().is_empty()).then(|| match &build.workdir {
        Some(folder) => format!(
            "cd -- '{}' || exit; {commands}",
            folder.replace('\'', r"'\''")
        ),
        None => commands,
    })
}
