//! A plan as a policy file. All text from the app is quoted, so none can add a key.

use std::fmt::{Result, Write};

use difc_audit::terminal::printable;

use super::plan::{Domain, Mount, Network, Plan, Target, spelt};

const USER: &str = r#"["user:{auth.user}"]"#;
const HEAD: &str = r#"version = 1

[tags]
"user:*" = "One person's data"

[auth]
kind = "accounts"                # `difc-host user add` makes one
accepts = ["user:{auth.user}"]   # what a logged-in client may be sent
"#;

pub(super) fn of(plan: &Plan) -> String {
    let mut text = HEAD.to_owned();
    let _never_fails = tables(&mut text, plan);
    text
}

fn tables(text: &mut String, plan: &Plan) -> Result {
    for route in &plan.routes {
        writeln!(text, "\n[[route]]\npath = {}", quoted(&route.path))?;
        match &route.target {
            Target::Domain(name) => writeln!(text, "domain = {}\nsecrecy = {USER}", quoted(name))?,
            Target::Folder(folder) => writeln!(text, "dir = {}\nlogin = true", quoted(folder))?,
        }
    }
    plan.domains.iter().try_for_each(|own| domain(text, own))?;
    (plan.networks.iter()).try_for_each(|own| network(text, own))?;
    for (name, migrations) in &plan.databases {
        writeln!(text, "\n[database.{}]", key(name))?;
        writeln!(text, "migrations = {}", quoted(migrations))?;
    }
    if !plan.losses.is_empty() {
        writeln!(text, "\n# Not carried over:")?;
    }
    (plan.losses.iter()).try_for_each(|loss| writeln!(text, "# - {}", printable(loss)))
}

fn domain(text: &mut String, domain: &Domain) -> Result {
    writeln!(text, "\n[domain.{}]", key(&domain.name))?;
    for (name, value) in [
        ("component", Some(&domain.component)),
        ("sha256", domain.sha256.as_ref()),
        ("build", domain.build.as_ref()),
    ] {
        (value.iter()).try_for_each(|value| writeln!(text, "{name} = {}", quoted(value)))?;
    }
    let mount_name = |number| format!("{}-{number}", domain.name);
    let mounts: Vec<_> = (1..=domain.mounts.len()).map(mount_name).collect();
    for (name, items) in [
        ("mounts", &mounts),
        ("networks", &domain.networks),
        ("buckets", &domain.buckets),
        ("databases", &domain.databases),
        ("calls", &domain.calls),
    ] {
        let mut seen = std::collections::HashSet::new();
        let items = items.iter().filter(|item| seen.insert(*item));
        let items: Vec<_> = items.map(|item| quoted(item)).collect();
        if !items.is_empty() {
            writeln!(text, "{name} = [{}]", items.join(", "))?;
        }
    }
    for (table, pairs) in [("env", &domain.env), ("config", &domain.config)] {
        for (name, value) in pairs {
            writeln!(text, "{table}.{} = {}", key(name), quoted(value))?;
        }
    }
    (mounts.iter().zip(&domain.mounts)).try_for_each(|(name, own)| mount(text, name, own))
}

fn mount(text: &mut String, name: &str, mount: &Mount) -> Result {
    let (host, rest) = match mount.is_per_user {
        true => (
            format!("{}/{{auth.user}}", mount.host),
            format!("secrecy = {USER}\nwritable = true\n"),
        ),
        false => (mount.host.clone(), String::new()),
    };
    let (name, host, guest) = (key(name), quoted(&host), quoted(&mount.guest));
    write!(
        text,
        "\n[mount.{name}]\nhost = {host}\nguest = {guest}\n{rest}"
    )
}

fn network(text: &mut String, network: &Network) -> Result {
    let (name, url) = (key(&network.name), quoted(spelt(&network.url)));
    writeln!(text, "\n[network.{name}]\nurls = [{url}]")?;
    let mark = if network.is_trusted { "" } else { "# " };
    writeln!(
        text,
        "{mark}accepts = {USER}\n{mark}response_secrecy = {USER}"
    )?;
    let host = network.url.host_str().unwrap_or_default();
    if host == "localhost" || host.ends_with(".localhost") {
        writeln!(text, "{mark}private = true")?;
    }
    Ok(())
}

pub(super) fn key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    match !name.is_empty() && name.chars().all(is_bare) {
        true => name.to_owned(),
        false => quoted(name),
    }
}

/// TOML reads JSON's strings, but also needs DEL escaped.
pub(super) fn quoted(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    json.replace('\u{7f}', "\\u007f")
}
