//! `difc-host new`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use difc_audit::terminal::say_now;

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
    /// The language of the app
    #[arg(long = "lang", value_name = "LANGUAGE")]
    language: Language,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
    C,
    Go,
}

type Files = &'static [(&'static str, &'static str)];

/// Each file's place in the project, and its place in this crate.
macro_rules! files {
    ($($name:literal: $source:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../", $source)))),*]
    };
}

const COMMON: Files = files! {
    "README.md": "templates/README.md",
    "policy.toml": "templates/policy.toml",
    ".gitignore": "templates/gitignore",
};

const WIT: Files = files! {
    "wit/app.wit": "templates/app.wit",
    "wit/deps/difc-host.wit": "wit/host.wit",
    "wit/deps/wasi-clocks.wit": "wit/deps/wasi-clocks.wit",
    "wit/deps/wasi-filesystem.wit": "wit/deps/wasi-filesystem.wit",
    "wit/deps/wasi-http.wit": "wit/deps/wasi-http.wit",
    "wit/deps/wasi-io.wit": "wit/deps/wasi-io.wit",
};

impl Language {
    fn files(self) -> [Files; 2] {
        match self {
            Self::Rust => [
                files! {
                    "build.sh": "templates/rust/build.sh",
                    "Cargo.toml": "templates/rust/Cargo.toml.in",
                    "src/lib.rs": "templates/rust/lib.rs",
                },
                &[],
            ],
            Self::Python => [
                files! { "build.sh": "templates/python/build.sh", "app.py": "templates/python/app.py" },
                WIT,
            ],
            Self::Js => [
                files! {
                    "build.sh": "templates/js/build.sh",
                    "package.json": "templates/js/package.json",
                    "bundle.js": "templates/js/bundle.js",
                    "app.js": "templates/js/app.js",
                },
                WIT,
            ],
            Self::C => [
                files! { "build.sh": "templates/c/build.sh", "app.c": "templates/c/app.c" },
                &[],
            ],
            Self::Go => [
                files! {
                    "build.sh": "templates/go/build.sh",
                    "go.mod": "templates/go/go.mod",
                    "main.go": "templates/go/main.go",
                },
                &[],
            ],
        }
    }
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
    for (path, text) in language.files().into_iter().chain([COMMON]).flatten() {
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
