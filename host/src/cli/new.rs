//! `difc-host new`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use difc_audit::terminal::say_now;

use super::templates::Language;
use crate::Error;

const EXAMPLES: &str = "\
Example:
  difc-host new my-app --lang python";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A folder that is empty, or does not exist yet
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The language of the app: Python gets Flask, and JavaScript gets Hono
    #[arg(long = "lang", value_name = "LANGUAGE")]
    language: Language,
}

pub(super) fn run(Arguments { folder, language }: &Arguments) -> Result<(), Error> {
    let name = folder.display();
    match folder.read_dir().map(|mut entries| entries.next()) {
        Ok(None) => {}
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
        Ok(Some(_)) => {
            return Err(Error::invalid(format!(
                "{name} is not empty; choose a new folder"
            )));
        }
        Err(cause) => {
            return Err(Error::invalid(format!(
                "cannot use {name} as a folder: {cause}"
            )));
        }
    }
    for (path, text) in language.files().iter().copied().flatten() {
        let path = folder.join(path);
        write(&path, text)
            .map_err(|cause| Error::failed(format!("cannot write {}: {cause}", path.display())))?;
    }
    super::print(&format!(
        "Wrote {name}. In that folder, run:\n\n  difc-host serve policy.toml --build\n\nREADME.md says how to try it as two users.\n"
    ))?;
    // The script is the one place that knows what the build needs.
    let checked = Command::new("sh")
        .args(["build.sh", "--check"])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output();
    if let Some(lack) = checked.ok().filter(|output| !output.status.success()) {
        say_now(&format!(
            "\nwarning: {}",
            String::from_utf8_lossy(&lack.stderr).trim_end()
        ));
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}
