//! The policies that stand in where a command is given a `.wasm` file instead of a policy.

use std::fmt::Write;
use std::path::Path;

use difc_error::Error;

use crate::document::is_name_char;
use crate::source::Source;
use crate::template::{toml_list, toml_string};

pub(crate) fn for_serving(path: &Path) -> Result<Source, Error> {
    let (name, domain) = domain(path)?;
    // A folder for each name keeps two bare components out of each other's bucket.
    let text = format!(
        "store.url = \"sqlite:.difc/{name}/store.db\"\n\
         audit.path = \".difc/{name}/audit.jsonl\"\n\
         [[route]]\npath = \"/...\"\ndomain = \"{name}\"\n\
         {domain}buckets = [\"default\"]\n"
    );
    source(path, &text)
}

/// Each of `mounts` is a folder of the host, and the guest's name for it.
pub(crate) fn for_running(
    path: &Path,
    mounts: &[(String, String)],
    variables: &[(String, String)],
) -> Result<Source, Error> {
    let (_, mut text) = domain(path)?;
    let _ = writeln!(text, "limits = {{ memory = \"4GiB\", handles = 1000000 }}");
    for (name, value) in variables {
        let _ = writeln!(text, "env.{} = {}", toml_string(name), toml_string(value));
    }
    let _ = writeln!(text, "mounts = {}", toml_list(1..=mounts.len()));
    for (number, (host, guest)) in (1..).zip(mounts) {
        let (host, guest) = (toml_string(host), toml_string(guest));
        let _ = writeln!(
            text,
            "[mount.{number}]\nhost = {host}\nguest = {guest}\nwritable = true"
        );
    }
    let mut source = source(path, &text)?;
    source.is_bare_command = true;
    Ok(source)
}

/// The domain's name, and the start of its table.
fn domain(path: &Path) -> Result<(String, String), Error> {
    let component = path
        .to_str()
        .ok_or_else(|| Error::invalid(format!("{} is not a UTF-8 path", path.display())))?;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|c| !is_name_char(c), "-");
    let table = format!(
        "[domain.\"{name}\"]\ncomponent = {}\n",
        toml_string(component)
    );
    Ok((name, table))
}

fn source(path: &Path, text: &str) -> Result<Source, Error> {
    let folder = std::env::current_dir()
        .map_err(|cause| Error::failed(format!("no working directory: {cause}")))?;
    let text = format!("version = 1\n{text}");
    Ok(Source::new(path.display().to_string(), &text, folder, None))
}
