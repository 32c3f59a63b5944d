//! Measures difc-host beside its peers. `scripts/bench` builds what it needs and runs it.
//!
//! With no arguments it runs every part and rewrites the figures in `docs/reference/performance.md`. With
//! the names of parts it runs those, and only prints.

mod agents;
mod applications;
mod buckets;
mod calls;
mod channels;
mod checkpoints;
mod client;
mod commands;
mod documents;
mod files;
mod flows;
mod frameworks;
mod labels;
mod load;
mod micro;
mod pages;
mod plot;
mod report;
mod servers;
mod sql;
mod users;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use report::Report;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Part = fn(&mut Report) -> Result<()>;

const PARTS: &[(&str, Part)] = &[
    ("pages", pages::rust),
    ("users", users::measure),
    ("files", files::measure),
    ("languages", pages::other_languages),
    ("wasi-0.3", pages::wasi_3),
    ("workerd", pages::beside_workerd),
    ("frameworks", frameworks::measure),
    ("buckets", buckets::measure),
    ("documents", documents::measure),
    ("sql", sql::measure),
    ("sql-size", sql::size::measure),
    ("applications", applications::measure),
    ("calls", calls::measure),
    ("commands", commands::measure),
    ("gateway", agents::gateway),
    ("agentdojo", agents::agentdojo),
    ("flows", flows::measure),
    ("channels", channels::measure),
    ("checkpoints", checkpoints::measure),
    ("labels", labels::measure),
];

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(chosen: &[String]) -> Result<()> {
    let names: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!("no part `{unknown}`; the parts are {}", names.join(", ")).into());
    }
    let mut report = Report::default();
    for (name, measure) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|wanted| wanted == name) {
            eprintln!("bench: {name}");
            measure(&mut report)?;
        }
    }
    println!("{}", report.markdown());
    match chosen {
        [] => report.publish(&repository().join("docs/reference")),
        _ => Ok(()),
    }
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn guest(name: &str) -> PathBuf {
    repository().join(format!("target/guests/{name}.wasm"))
}

/// What `command` prints, if it succeeds.
fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// Rounds are paired, so that a slow spell of the machine cancels out.
fn median_ratio(ours: &[f64], theirs: &[f64]) -> f64 {
    median(ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs))
}
